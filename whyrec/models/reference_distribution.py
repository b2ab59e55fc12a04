"""The distribution of a mechanism's weights over background pairs, for outlier detection."""

from typing import NamedTuple

import numpy as np
import pandas as pd

OUTLIER_RATE = 0.1
"""A pair is an outlier if at most this fraction of background pairs has as large a z-score."""
_MIN_Z_SCORE = 2.0


class Deviation(NamedTuple):
    """One pair's weights compared with the reference means, cell by cell."""

    means: np.ndarray
    """NaN where no background pair has a cell of that group."""
    outlier: tuple[int, ...] | None
    """The index of the cell with the largest z-score, if the pair is an outlier."""

    def scale_means(self, factor: float | np.ndarray) -> Deviation:
        return self._replace(means=self.means * factor)


class ReferenceDistribution:
    """The mean and standard deviation of weights per cell group, such as "age × brand".

    To correct for multiple comparisons, a pair's maximum z-score is compared with the maximum of
    each background pair.

    Args:
        groups: [pairs, ...] each cell's group number; negative where a pair has no cell.
        weights: The cells' weights, of the same shape.
        min_std: A lower bound, so that a nearly constant weight is not an outlier.
    """

    def __init__(self, groups: np.ndarray, weights: np.ndarray, min_std: float) -> None:
        cells = pd.Series(weights[groups >= 0], dtype=float).groupby(groups[groups >= 0])
        self._means, self._stds = cells.mean(), cells.std(ddof=0).clip(lower=min_std)
        maxima = self._compute_z_scores(groups, weights).reshape(len(groups), -1).max(1, initial=0)
        self._threshold = max(_MIN_Z_SCORE, float(np.quantile(maxima, 1 - OUTLIER_RATE)))

    def _compute_z_scores(self, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
        distances = np.abs(weights - _lookup_groups(self._means, groups))
        return np.nan_to_num(distances / _lookup_groups(self._stds, groups))

    def compute_deviation(self, groups: np.ndarray, weights: np.ndarray) -> Deviation:
        """Compare one pair's `weights`, whose cells are in `groups`, with the distribution."""
        z_scores, outlier = self._compute_z_scores(groups, weights), None
        if z_scores.max(initial=0) > self._threshold:
            outlier = tuple(map(int, np.unravel_index(z_scores.argmax(), z_scores.shape)))
        return Deviation(_lookup_groups(self._means, groups), outlier)


def _lookup_groups(statistic: pd.Series, groups: np.ndarray) -> np.ndarray:
    return statistic.reindex(groups.ravel()).to_numpy().reshape(groups.shape)
