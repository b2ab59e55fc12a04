"""Id embeddings as neighbour sums, checked against the plain equation and against what-ifs."""

import numpy as np
import pandas as pd
import pytest
import torch

import whyrec
from tests import samples
from whyrec.errors import WhyRecError
from whyrec.models.id_regression import fit_ridge_coefficients


@pytest.fixture(params=["gnna2", "lnnsr"])
def run(request, trained):
    return trained(request.param)


def compute_id_embedding(model, side, index, excluded):
    other = "item" if side == "user" else "user"
    pairs = dict(zip(("user", "item"), model.split.data.pairs, strict=True))
    rows = [r for r in model.id_rows if pairs[side][r] == index and pairs[other][r] != excluded]
    terms = model.terms[model.id_tokens[other][pairs[other][rows]]]
    return 2 * terms.sum(0) / np.sqrt(len(rows) + 1)


def test_a_pairs_own_record_is_in_neither_id(run):
    model = run.model
    for row in model.id_rows[::60]:
        user, item = (side[row] for side in run.data.pairs)
        if (
            min(len(model.get_history("user", user)[0]), len(model.get_history("item", item)[0]))
            == 1
        ):
            continue  # Without its only interaction it is a cold-start entity.
        sides = model.get_profiles("user", user[None]), model.get_profiles("item", item[None])
        users, items = (inputs.id_vectors[0, :8] for inputs in model.build_pair_inputs(*sides))
        torch.testing.assert_close(users, compute_id_embedding(model, "user", user, item))
        torch.testing.assert_close(items, compute_id_embedding(model, "item", item, user))
        ids = run.data.users.index[user], run.data.items.index[item]
        forgotten = run.what_if(*ids, remove_history=[ids[1]])
        assert forgotten.output == pytest.approx(run.explain(*ids).output, abs=1e-6)


def test_a_records_effect_is_what_forgetting_it_does(run):
    explanation = run.explain("u3", "i5")
    assert (
        len(explanation.history_effects) > 3
        and explanation.history_effects["effect"].abs().min() > 0
    )
    for item, effect in explanation.history_effects[["item_id", "effect"]].to_numpy():
        after = run.what_if("u3", "i5", remove_history=[item])
        assert explanation.output - after.output == pytest.approx(effect, abs=1e-5)
    assert run.explain("u0", "i5").history_effects.empty


def test_records_group_by_what_they_share_with_the_item(run):
    kinds, groups = run.data.items["kind"], 0
    for item in kinds.index[1:9]:
        explanation = run.explain("u3", item)
        for group in explanation.history_groups.query("field == 'kind'").itertuples():
            matching_items = [
                other
                for other in explanation.history_effects["item_id"]
                if kinds[other] == kinds[item]
            ]
            after = run.what_if("u3", item, remove_history=matching_items)
            assert (group.value, group.records) == (kinds[item], len(matching_items))
            assert group.effect == pytest.approx(explanation.output - after.output, abs=1e-5)
            groups += 1
    assert groups


def test_forgetting_every_record_leaves_a_newcomer(run):
    values = [("user", field, value) for field, value in run.data.users.loc["u3"].items()]
    item = run.recommend("u3", 1)["item_id"][0]
    history_items = run.explain("u3", item).history_effects["item_id"]
    cold_start_output = run.what_if(None, item, add=values).output
    assert run.what_if("u3", item, remove_history=history_items).output == pytest.approx(
        cold_start_output, abs=1e-5
    )
    switched_off = run.what_if(
        "u3", item, [("user", "history", "history")], remove_history=history_items[:1]
    )
    assert switched_off.output == pytest.approx(cold_start_output, abs=1e-5)


def test_the_prediction_leaves_known_pairs_as_they_were(shop):
    config = samples.QUICK_CONFIG | {"calibrate": False}
    split, whole = (
        whyrec.train(shop, config=config | {"predicted_ids": on}, store=False) for on in (1, 0)
    )
    liked = shop.interactions.query("rating >= 4").groupby("item_id").filter(lambda r: len(r) > 1)
    pairs = liked["user_id"].iloc[0], liked["item_id"].unique()
    np.testing.assert_allclose(split.predict(*pairs), whole.predict(*pairs), atol=1e-5)
    assert split.predict("u0", "i5") != whole.predict("u0", "i5")


def test_the_prediction_is_a_ridge_regression_that_ignores_noise():
    from sklearn.linear_model import Ridge

    random = np.random.default_rng(0)
    values = np.stack([random.integers(1, 21, 300), random.integers(21, 41, 300)], 1)
    targets = random.normal(size=(41, 3))[values[:, 0]] + random.normal(size=(300, 3))
    table = fit_ridge_coefficients(values, np.repeat([-1, 0, 1], [1, 20, 20]), targets)
    indicators = np.eye(41)[values[:, 0]]
    fits = [Ridge(alpha).fit(indicators, targets).predict(indicators) for alpha in (0.5, 2.5)]
    assert min(np.abs(table[0] + table[values[:, 0]] - fit).max() for fit in fits) < 1e-3
    assert not table[21:].any()


def test_each_fields_embeddings_are_centred(run):
    for side in ("user", "item"):
        tokens = run.model.get_attribute_tokens(side)[
            run.data.pairs[side == "item"][run.model.rows]
        ]
        for field in np.unique(run.model.vocabulary.field_indices[tokens[tokens > 0]]):
            vectors = run.model.get_embeddings()[
                tokens[run.model.vocabulary.field_indices[tokens] == field]
            ]
            assert np.abs(vectors.mean(0)).max() < 1e-4 < np.abs(vectors).max()


def test_a_list_starts_from_items_or_ratings(run):
    top_items = run.recommend(None, 40, add_history=["i1", "i3"])
    assert len(top_items) == 38 and not {"i1", "i3"} & set(top_items["item_id"])
    assert top_items.equals(run.recommend(None, 40, add_history={"i1": 5, "i3": 5}))
    best = top_items.iloc[0]
    explanation = run.what_if(None, best["item_id"], add_history=["i1", "i3"])
    assert (best["score"], best["for_everyone"]) == pytest.approx(
        (explanation.score, run.scale.to_score(explanation.for_everyone)), abs=1e-5
    )
    disliked = run.recommend(None, 40, add_history={"i1": 1, "i3": 1})
    assert np.abs(disliked["score"] - top_items["score"]).max() > 1e-3
    with pytest.raises(WhyRecError, match="edits of the user alone"):
        run.recommend(None, add=[("item", "kind", "toy")])


def test_a_dislike_is_never_a_positive(trained):
    explanation = trained("gnna2").what_if(None, "i5", add_history={"i1": 1})
    assert explanation.output == trained("gnna2").explain(None, "i5").output
    assert "reads only what was liked" in explanation.notes[-1]


def test_a_label_of_zero_is_not_already_had():
    log = samples.make_shop_frames(users=12, items=8, per_user=8)[0]
    log["label"] = (log.pop("rating") > 3).astype(int)
    run = whyrec.train(whyrec.from_frames(log), "fm", config=samples.QUICK_CONFIG, store=False)
    shown = log.query("user_id == 'u3' and label == 0")["item_id"]
    assert set(run.recommend("u3")["item_id"]) == set(shown) != set()


def test_an_updated_value_does_what_a_what_if_said(run, home):
    items = run.data.items
    old, sheet = items.at["i5", "kind"], items.loc[["i5"]].reset_index().assign(kind="tool")
    what_if = run.what_if("u3", "i5", [("item", "kind", old)], [("item", "kind", "tool")])
    updated = whyrec.load_run(run.with_sheet("item", sheet).id)
    assert old != "tool" and updated.explain("u3", "i5").output == pytest.approx(
        what_if.output, 1e-5
    )


@pytest.mark.parametrize("split", ["time", "cutoff"])
def test_unsold_stock_does_not_gain_from_last_weeks_novelties(split):
    log, users, items = samples.make_shop_frames()
    log = log.drop(columns="rating").assign(timestamp=1_700_000_000 + np.arange(len(log)))
    for day in range(1, 7):
        novel = users.assign(item_id=[f"new{day}-{n % 9}" for n in range(len(users))])
        log = pd.concat([log, novel[["user_id", "item_id"]].assign(timestamp=1_800_000_000 + day)])
    config = samples.QUICK_CONFIG | {"split": split, "refit": True}
    run = whyrec.train(whyrec.from_frames(log, users, items), "fm", config=config, store=False)
    assert run.model.holdout_model.split.method == split and run.model.new_item_weight <= 0
