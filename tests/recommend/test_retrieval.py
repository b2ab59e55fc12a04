"""The first stage against exact scoring."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import whyrec
from tests import samples
from whyrec.context import RunContext
from whyrec.evaluation.holdout import RANKED_PAIR_BUDGET
from whyrec.evaluation.top_k import select_top_k_lists
from whyrec.models.policy import Policy
from whyrec.run import store_run
from whyrec.run_statistics import ranker, retrieval
from whyrec.run_statistics.ranker import Rank

USER_COUNT, ITEM_COUNT = 400, 700


@pytest.fixture(scope="module")
def exact_run():
    rng = np.random.default_rng(0)
    users = pd.DataFrame(
        {"user_id": range(USER_COUNT), "plan": rng.choice(list("abc"), USER_COUNT)}
    )
    items = pd.DataFrame(
        {"item_id": range(ITEM_COUNT), "shelf": rng.choice(list("xyz"), ITEM_COUNT)}
    )
    utility = rng.normal(size=(USER_COUNT, 3)) @ rng.normal(size=(3, ITEM_COUNT))
    positives = np.argsort(-utility - rng.gumbel(size=utility.shape))[:, :12]
    log = pd.DataFrame({"user_id": users["user_id"].repeat(12), "item_id": positives.ravel()})
    with pytest.MonkeyPatch.context() as patch:
        for part in RANKED_PAIR_BUDGET:
            patch.setitem(RANKED_PAIR_BUDGET, part, ITEM_COUNT)
        config = samples.QUICK_CONFIG | {"refit": False}
        return whyrec.train(whyrec.from_frames(log, users, items), config=config, store=False)


@pytest.fixture
def run(exact_run, monkeypatch):
    """The same weights, with limits that make this catalogue a large one."""
    monkeypatch.setattr(ranker, "MIN_RETRIEVAL_TARGETS", 300)
    monkeypatch.setattr(ranker, "_RANK_HEAD_SIZE", 250)
    monkeypatch.setattr(ranker, "_RANK_STRATUM_COUNT", 150)
    monkeypatch.setattr(retrieval, "ANCHOR_PAIRS", 24 * ITEM_COUNT)
    monkeypatch.setattr(retrieval, "MAX_DEPTH_SHARE", 0.8)
    monkeypatch.setattr("whyrec.run_statistics.item_means.MAX_EXACT_PAIRS", 0)
    return whyrec.Run(exact_run.context.metadata, exact_run.context.model)


def rank_exactly(run, user_id):
    item_ids = run.data.items.index
    scores = pd.Series(run.predict(user_id, item_ids), item_ids)
    return scores.sort_values(ascending=False, kind="stable")


def test_lists_have_the_exact_items_and_scores_from_a_fraction_of_the_pairs(run, monkeypatch):
    user_ids = run.data.users.index[:40]
    run.recommend(user_ids[0])
    model, pair_counts = run.context.model, []
    score = model.score
    with monkeypatch.context() as patch:
        patch.setattr(model, "score", lambda u, i: pair_counts.append(len(i)) or score(u, i))
        lists = run.recommend_all(users=user_ids)
    assert 0 < sum(pair_counts) < len(user_ids) * ITEM_COUNT / 4
    for user_id, entries in lists.groupby("user_id"):
        expected = rank_exactly(run, user_id).drop(run.history(user_id)["item_id"]).head(10)
        assert list(entries["item_id"]) == list(expected.index)
        np.testing.assert_allclose(entries["score"], expected, atol=1e-5)
        assert list(run.recommend(user_id)["item_id"]) == list(expected.index)


def test_filters_policies_and_audiences_match_exact_scoring(run, exact_run, monkeypatch):
    def compute_results(run):
        policy = {"popularity_penalty": 0.5, "max_per_value": {"shelf": 4}, "boost": {"5": 9}}
        context = run.context.with_policy(Policy.from_arguments(**policy))
        profile = context.model.get_profile("user", 3)
        return [
            list(run.recommend("3", 20, where={"shelf": "x"})["item_id"]),
            list(run.recommend(None, add_history=run.history("3")["item_id"][:2], k=2)["item_id"]),
            list(run.audience("7", 5)["user_id"]),
            list(context.ranker.select_top_items(profile, np.ones(ITEM_COUNT, bool), 10)[0]),
        ]

    actual = compute_results(run)
    assert all(
        retriever.get_index().expansion for retriever in run.context.ranker.retrievers.values()
    )
    monkeypatch.undo()
    exact_run.context.ranker.item_means = run.context.ranker.item_means
    assert actual == compute_results(exact_run)


def test_a_shallow_rank_is_exact_and_a_deep_one_is_marked_as_estimated(run):
    order, context = rank_exactly(run, "3").index, run.context
    profile = context.model.get_profile("user", 3)
    ranks = {
        position: context.ranker.compute_rank(
            profile, run.data.items.index.get_loc(order[position - 1])
        )
        for position in (1, 5, 500)
    }
    assert ranks[1] == Rank(1) and ranks[5] == Rank(5)
    assert ranks[500].is_estimated and ranks[500].position == pytest.approx(500, rel=0.1)


def test_a_first_stage_that_fails_its_check_is_not_used(run, monkeypatch):
    rng = np.random.default_rng(0)
    monkeypatch.setattr(
        run.context.model,
        "compute_retrieval_vectors",
        lambda side, profiles: rng.normal(size=(len(profiles), 4)),
    )
    monkeypatch.setattr(retrieval, "MAX_DEPTH_SHARE", 0.06)
    expected = rank_exactly(run, "3").head(10).index
    assert list(run.recommend("3", include_seen=True)["item_id"]) == list(expected)
    assert run.context.ranker.retrievers["user"].get_index().expansion is None


def test_the_check_widens_the_search_as_the_first_stage_gets_noisier():
    rng = np.random.default_rng(0)
    outputs, noise = rng.normal(size=(2, 48, 4_000))
    results = [
        retrieval.select_expansion(outputs + std * noise, outputs) for std in (0.05, 0.45, 5)
    ]
    assert results[0] == (retrieval.EXPANSIONS[0], 1)
    assert results[1][0] > results[0][0] and results[1][1] >= retrieval.MIN_RECALL
    assert results[2][0] is None


def test_the_anchors_are_stored_with_the_run(run, home, monkeypatch):
    stored = store_run(run.context.metadata, run.context.model)
    expected = stored.recommend("3")
    monkeypatch.setattr(retrieval.Retriever, "_score_anchors", None)
    pd.testing.assert_frame_equal(whyrec.load_run(stored.id).recommend("3"), expected)


def test_estimated_item_means_are_close_to_the_outputs_for_everyone(run):
    context = RunContext(run.context.metadata, run.context.model)
    items = np.arange(0, ITEM_COUNT, 35)
    profiles = (context.model.get_profile("item", item) for item in items)
    expected = [context.baseline.compute_item_mean(profile) for profile in profiles]
    errors = np.abs(context.ranker.item_means[items] - expected)
    assert errors.mean() < 0.1 * context.baseline.output_std


@given(st.integers(0, 99), st.integers(1, 12), st.floats(0, 1))
def test_a_first_stage_without_error_gives_the_exact_lists(seed, k, density):
    rng = np.random.default_rng(seed)
    outputs, mask = rng.normal(size=(3, 80)), rng.random((3, 80)) < density
    actual = retrieval.search_top_k(outputs, mask, k, 4, lambda rows, items: outputs[rows, items])
    np.testing.assert_equal(actual, select_top_k_lists(outputs, mask, k))
