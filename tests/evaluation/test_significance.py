from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from whyrec.evaluation.significance import compute_paired_difference


def test_the_paired_interval_matches_scipy_and_includes_seed_noise():
    def create_run(folds):
        return SimpleNamespace(metrics={"auc": np.mean(folds)}, folds={"auc": list(folds)})

    random = np.random.default_rng(0)
    first = 0.8 + random.normal(0, 0.05, 20)
    second = first + random.normal(0.01, 0.002, 20)
    one_seed = compute_paired_difference([create_run(second)], [create_run(first)], "auc")
    interval = one_seed.value - one_seed.margin, one_seed.value + one_seed.margin
    assert interval == pytest.approx(stats.ttest_rel(second, first).confidence_interval())
    assert one_seed.is_significant and not one_seed.counts_seeds
    seeds = [[create_run(folds + shift) for shift in (-0.02, 0, 0.02)] for folds in (second, first)]
    assert not compute_paired_difference(*seeds, "auc").is_significant
