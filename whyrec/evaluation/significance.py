"""Confidence intervals and significance thresholds."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import stdtrit

ALPHA = 0.05
"""The two-sided significance level of a single test, which matches a 95% interval."""


class Difference(NamedTuple):
    """An estimated difference with its 95% confidence interval."""

    value: float
    margin: float
    """The half-width of the interval."""
    counts_seeds: bool = False
    """Whether the interval includes the variance between seeds, which needs two on each side."""

    @property
    def is_significant(self) -> bool:
        return bool(abs(self.value) > self.margin)


class FoldedMetrics(Protocol):
    """Metrics on all held-out rows and on each fixed fold of users, as in `RunMetadata`."""

    @property
    def metrics(self) -> Mapping[str, float]: ...

    @property
    def folds(self) -> Mapping[str, Sequence[float | None]]: ...


def compute_critical_value(
    degrees_of_freedom: Any = np.inf, test_count: int = 1, alpha: float = ALPHA
) -> Any:
    """Return the two-sided t threshold, Bonferroni-corrected for `test_count` tests.

    `degrees_of_freedom` may be an array. Its default gives the normal distribution's threshold.
    """
    return stdtrit(degrees_of_freedom, 1 - alpha / 2 / max(test_count, 1))


def compute_mean_difference(differences: np.ndarray, alpha: float = ALPHA) -> Difference:
    """Return the mean of paired `differences` with Student's interval, ignoring NaN."""
    differences = differences[~np.isnan(differences)]
    if len(differences) < 2:
        return Difference(float(differences.sum()), np.inf)
    return Difference(float(differences.mean()), _compute_welch_margin([differences], alpha))


def compute_paired_difference(
    runs: Sequence[FoldedMetrics], reference_runs: Sequence[FoldedMetrics], metric: str
) -> Difference:
    """Return the mean `metric` of `runs` minus that of `reference_runs`; each has one per seed.

    The interval adds the variance of the test rows, from the paired folds, to that of the seeds.
    """
    sides = (runs, reference_runs)
    values, reference_values = (np.array([run.metrics[metric] for run in side]) for side in sides)
    folds, reference_folds = (
        np.array([run.folds[metric] for run in side], float).mean(0) for side in sides
    )
    fold_differences = folds - reference_folds
    samples = [fold_differences[~np.isnan(fold_differences)], values, reference_values]
    return Difference(
        float(values.mean() - reference_values.mean()),
        _compute_welch_margin(samples),
        counts_seeds=min(map(len, sides)) > 1,
    )


def _compute_welch_margin(samples: Sequence[np.ndarray], alpha: float = ALPHA) -> float:
    """Return the margin of a sum of the means of independent `samples`."""
    samples = [sample for sample in samples if len(sample) > 1]
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in samples])
    if not variances.any():
        return 0.0 if samples else np.inf
    sample_degrees = np.array([len(sample) - 1 for sample in samples])
    degrees_of_freedom = variances.sum() ** 2 / (variances**2 / sample_degrees).sum()
    return float(compute_critical_value(degrees_of_freedom, alpha=alpha) * np.sqrt(variances.sum()))
