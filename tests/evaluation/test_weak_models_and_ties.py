"""Intervals against SciPy, the weak-model test, and ranks with ties."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import whyrec
from tests import samples
from tests.recommend import synthetic_market
from whyrec.evaluation.significance import compute_critical_value, compute_mean_difference
from whyrec.views.run_summary import describe_caveats


def test_intervals_match_scipy():
    differences = np.random.default_rng(0).normal(0.3, size=15)
    low, high = stats.ttest_1samp(differences, 0).confidence_interval()
    actual = compute_mean_difference(np.append(differences, np.nan))
    assert (actual.value - actual.margin, actual.value + actual.margin) == pytest.approx(
        (low, high)
    )
    assert compute_critical_value(test_count=10) == pytest.approx(stats.norm.isf(0.0025))


def test_random_factors_on_random_data_are_weak_for_every_seed(home):
    rng = np.random.default_rng(0)
    pairs = {"user_id": rng.integers(100, size=1_500), "item_id": rng.integers(50, size=1_500)}
    data = whyrec.from_frames(pd.DataFrame(pairs).drop_duplicates())
    lucky_runs = []
    for seed in range(20):
        tables = (
            pd.DataFrame(rng.normal(size=(len(t), 4)), t.index) for t in (data.users, data.items)
        )
        run = whyrec.from_factors(
            *tables, data, held_out=data.interactions.sample(300, random_state=seed)
        )
        assert "does not beat popularity" in describe_caveats(run.context)[0]
        if run.metrics["catalogue_ndcg@10"] > run.context.metadata.popularity["catalogue_ndcg@10"]:
            lucky_runs.append(run)
    assert len(lucky_runs) >= 5
    assert "sampling error" in describe_caveats(whyrec.load_run(lucky_runs[0].id).context)[0]


def test_a_small_but_consistent_gain_is_not_weak(demo):
    assert not demo("gnna2").context.is_weak_model and not demo("lnnsr").context.is_weak_model
    log, users, items, utility = synthetic_market.generate_market()
    scores = 0.05 * utility + 0.95 * utility.mean(0)

    def score(users, items):
        return scores[users["user_id"].str[1:].astype(int), items["item_id"].str[1:].astype(int)]

    assert not whyrec.wrap(score, log, users, items).context.is_weak_model


@pytest.mark.parametrize(
    ("transform", "kind", "tie_count"),
    [
        (lambda index: np.zeros(len(index)), "score", 39),
        (lambda index: np.where(index % 2, -1e9, index / 100), "score", 19),
        (lambda index: 10.0 ** (-30 + index / 4), "probability", 0),
        (lambda index: 1e6 + index / 100, "score", 0),
    ],
    ids=["constant", "masked", "tiny probabilities", "large offset"],
)
def test_ranks_are_the_positions_in_the_list_and_ties_are_counted(transform, kind, tie_count):
    def score(users, items):
        return transform(items["item_id"].str[1:].astype(int).to_numpy())

    run = whyrec.wrap(score, *samples.make_shop_frames(), kind=kind)
    item_ids = run.recommend("u1", 40, include_seen=True)["item_id"]
    assert list(item_ids) == [f"i{i}" for i in np.argsort(-transform(np.arange(40)), kind="stable")]
    assert [run.explain("u1", item_id).rank for item_id in item_ids] == list(range(1, 41))
    profile = run.context.model.get_profile("user", 1)
    assert run.context.ranker.compute_rank(profile, 7).tie_count == tie_count
