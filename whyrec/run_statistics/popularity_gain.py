"""Whether a run beats the popularity baseline by more than sampling error."""

import numpy as np

from whyrec.data.splits import Split
from whyrec.evaluation.metrics import LOWER_IS_BETTER
from whyrec.evaluation.significance import compute_mean_difference
from whyrec.store.run_metadata import RunMetadata
from whyrec.training.trainer import evaluate_popularity

ALPHA = 0.01
"""Stricter than a comparison's 0.05, because a run that passes asserts personal reasons."""


def compute_gain(metadata: RunMetadata, metric: str) -> float:
    """Return by how much the run's `metric` is better than the popularity baseline's."""
    difference = metadata.metrics[metric] - metadata.popularity[metric]
    return -difference if metric in LOWER_IS_BETTER else difference


def has_significant_gain(metadata: RunMetadata, split: Split, metric: str) -> bool:
    """Test the gain in `metric`, paired over the folds of users in the held-out part of `split`."""
    gain, folds = compute_gain(metadata, metric), np.array(metadata.folds.get(metric, []), float)
    if gain <= 0:
        return False
    # A run stores only its own folds. The paired margin is at most the sum of both runs' margins,
    # so a gain far above the run's own margin needs no evaluation of the baseline.
    if gain > 2 * compute_mean_difference(folds, ALPHA).margin:
        return True
    baseline_folds = np.array(evaluate_popularity(split).folds.get(metric, []), float)
    differences = folds - baseline_folds if len(folds) == len(baseline_folds) else np.empty(0)
    return gain > compute_mean_difference(differences, ALPHA).margin
