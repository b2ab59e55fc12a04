"""Policies against plain equations and a planted buried item."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import whyrec
from tests import samples
from tests.recommend import synthetic_market
from tests.recommend.synthetic_market import BURIED_ITEM
from whyrec.analysis.audit.fixes import suggest_boost
from whyrec.evaluation.top_k import select_top_k
from whyrec.models.policy import ListConstraints

POLICY = {
    "popularity_penalty": 0.3,
    "boost": {"i3": 2.0, "tags": {"a": -0.5}},
    "exclude": {"item_id": ["i5"]},
    "max_per_value": {"kind": 2},
}


@pytest.fixture(scope="module")
def planted():
    return synthetic_market.wrap_oracle(planted=True)[0]


@pytest.mark.parametrize("model", ["gnna2", "lnnsr", "popularity"])
def test_outputs_follow_the_equation_and_the_policy_has_its_own_bar(trained, model):
    run = trained(model)
    fixed = run.with_policy(**POLICY, store=False)
    tags = samples.make_shop_frames()[2].set_index("item_id")["tags"].fillna("")
    for item_id in ("i3", "i8"):
        before, after = run.explain("u7", item_id), fixed.explain("u7", item_id)
        offset = -0.3 * before.for_everyone + 2 * (item_id == "i3") - 0.5 * ("a" in tags[item_id])
        assert after.output == pytest.approx(before.output + offset, abs=1e-4)
        reasons = after.reasons
        assert reasons["effect"].sum() == pytest.approx(after.output - after.base, abs=1e-4)
        # The bar is relative to a typical item, like every other bar of the item's step.
        bars = reasons[reasons["kind"] == "policy"]
        assert bars["effect"].sum() == pytest.approx(offset - (after.base - before.base), abs=1e-4)
        assert bars["label"].str.startswith("Policy").all()
        other_bars, expected_bars = reasons[reasons["kind"] != "policy"], before.reasons
        item_effects = [
            sorted(t["effect"][t["side"] == "item"]) for t in (other_bars, expected_bars)
        ]
        np.testing.assert_allclose(*item_effects, atol=0.02)


def test_lists_obey_the_constraints_and_why_not_names_the_rule(trained):
    fixed = trained("gnna2").with_policy(**POLICY, store=False)
    lists = fixed.recommend_all(5)
    kinds = lists["item_id"].map(fixed.data.items["kind"])
    assert "i5" not in set(lists["item_id"])
    assert kinds.groupby(lists["user_id"]).value_counts().max() == 2
    assert fixed.audit(5).lists.equals(lists.drop(columns="score"))
    assert list(fixed.recommend("u0", 5)["item_id"]) == list(lists["item_id"][:5])
    assert "the policy excludes “" in fixed.why_not("u0", "i5").attrs["left_out"]
    assert fixed.audience("i5").empty
    scores = pd.Series(fixed.predict("u0", fixed.data.items.index), fixed.data.items.index)
    skipped = scores.drop([*lists["item_id"][:5], "i5"]).idxmax()
    assert scores[skipped] > lists["score"][4]
    assert (
        "allows at most 2 of the items whose kind is"
        in fixed.why_not("u0", skipped, 5).attrs["left_out"]
    )


@pytest.mark.parametrize(("user", "picks"), [("u7", None), (None, ["i1", "i3"])])
@pytest.mark.parametrize("policy", [None, POLICY])
def test_the_stated_rank_is_the_position_in_the_list(trained, user, picks, policy):
    run = trained("fm").with_policy(**policy, store=False) if policy else trained("fm")
    listed_ids = list(run.recommend(user, 40, add_history=picks)["item_id"])
    for item_id in run.data.items.index:
        view = run.what_if(user, item_id, add_history=picks).get_view()
        if item_id in listed_ids:
            assert view.list_rank_text.startswith(f"#{listed_ids.index(item_id) + 1} ")
        elif view.explainer.is_new_to_user:
            assert view.list_rank_text.startswith("Kept out of")


def test_a_policy_run_is_stored_saved_and_compared(shop, home, tmp_path):
    run = whyrec.train(shop, "fm", config=samples.QUICK_CONFIG)
    fixed = run.with_policy(**POLICY)
    assert fixed.id != run.id and fixed.id == run.with_policy(**POLICY).id
    assert whyrec.load_run("shop/fm").id == run.id
    expected = fixed.recommend_all(3)
    for name in (fixed.id, fixed.save(tmp_path / "fixed.zip")):
        pd.testing.assert_frame_equal(whyrec.load_run(name).recommend_all(3), expected)
    assert fixed.metrics["catalogue_ndcg@10"] == pytest.approx(fixed.audit().metrics["ndcg@10"])
    assert fixed.metrics["recall@10"] != run.metrics["recall@10"]
    assert whyrec.compare(run, fixed).metrics["run"].nunique() == 2
    stacked = fixed.with_policy(exclude=["i6"], store=False)
    assert not {"i5", "i6"} & set(stacked.recommend_all(30)["item_id"])


def test_the_suggested_boost_brings_a_buried_item_into_lists(planted):
    audit = planted.audit()
    boost = suggest_boost(audit.item(BURIED_ITEM).analysis)
    with synthetic_market.limit_evaluation():
        fixed = planted.with_policy(boost={BURIED_ITEM: boost})
    before, after = (a.items.set_index("item_id").loc[BURIED_ITEM] for a in (audit, fixed.audit()))
    assert before["buried"] and before["shown"] == 0
    assert not after["buried"] and after["shown"] == pytest.approx(before["expected"], rel=0.25)
    explanation = fixed.explain(fixed.audience(BURIED_ITEM)["user_id"][0], BURIED_ITEM)
    reasons = explanation.reasons
    assert reasons["effect"].sum() == pytest.approx(explanation.output - explanation.base)
    assert reasons["effect"][reasons["kind"] == "policy"].sum() == pytest.approx(boost, rel=0.05)


def test_the_tradeoff_curve_has_each_penaltys_audit(trained):
    run = trained("gnna2")
    curve = run.audit(5).tradeoff.set_index("penalty")
    for penalty, audited_run in ((0, run), (0.6, run.with_policy(0.6, store=False))):
        metrics = audited_run.audit(5).metrics
        expected = [metrics["coverage"], metrics["recall@5"], metrics["ndcg@5"]]
        assert list(curve.loc[penalty]) == pytest.approx(expected)


@given(st.integers(0, 999), st.integers(1, 3), st.integers(1, 8))
def test_limits_match_a_greedy_loop(seed, limit, k):
    rng = np.random.default_rng(seed)
    outputs, is_eligible = rng.integers(5, size=20).astype(float), rng.random(20) < 0.8
    values = np.stack([rng.integers(-1, 3, 20), rng.choice([-1, 3, 4], 20)], 1)
    expected, counts = [], Counter()
    for item in sorted(np.flatnonzero(is_eligible), key=lambda item: -outputs[item]):
        if all(counts[value] < limit for value in values[item] if value >= 0):
            expected.append(item)
            counts.update(values[item])
    constraints = ListConstraints(is_eligible, values, np.array([limit] * 5 + [np.inf]))
    assert list(select_top_k(outputs, np.ones(20, bool), k, constraints)) == expected[:k]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "at least one rule"),
        ({"popularity_penalty": 1.5}, "popularity_penalty is 1.5"),
        ({"popularity_penalty": float("nan")}, "popularity_penalty is nan"),
        ({"popularity_penalty": "high"}, "popularity_penalty is 'high'"),
        ({"boost": {"i1": "lots"}}, r"boost\['i1'\] is 'lots'"),
        ({"boost": ["i1"]}, "boost is"),
        ({"boost": {"nothing": 1}}, "Unknown item 'nothing'"),
        ({"boost": {("kind", "rocket"): 1}}, "Unknown value of kind 'rocket'"),
        ({"exclude": {"colour": "red"}}, "Unknown item field 'colour'"),
        ({"exclude": [f"i{index}" for index in range(40)]}, "every item"),
        ({"max_per_value": {"kind": 0}}, r"max_per_value\['kind'\] is 0"),
        ({"max_per_value": {"colour": 2}}, "Unknown item field 'colour'"),
        ({"penalty": 0.3}, "Unknown argument 'penalty'"),
    ],
)
def test_a_bad_policy_is_refused_and_nothing_is_stored(trained, home, arguments, message):
    with pytest.raises(whyrec.WhyRecError, match=message):
        trained("popularity").with_policy(**arguments)
    assert not list(home.glob("runs/*"))
