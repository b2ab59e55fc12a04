"""Whether two items have more users in common than chance would give."""

import numpy as np
from scipy import sparse

_STRATUM_COUNT = 6


class Cooccurrence:
    """Users are stratified by activity, since the most active ones have almost any two items."""

    def __init__(self, users: np.ndarray, items: np.ndarray, shape: tuple[int, int]) -> None:
        self._item_users = sparse.csr_array(
            (np.ones(len(users), np.float32), (items, users)), shape[::-1]
        )
        lengths = np.bincount(users, minlength=shape[0])
        quantiles = np.linspace(0, 1, _STRATUM_COUNT + 1)[1:-1]
        # The strata have equal numbers of interactions, not of users.
        strata = np.searchsorted(
            np.quantile(lengths[users], quantiles) if len(users) else [], lengths
        )
        self._stratum_sizes = np.bincount(strata[lengths > 0], minlength=_STRATUM_COUNT).clip(min=1)
        cells = items * _STRATUM_COUNT + strata[users]
        self._counts = np.bincount(cells, minlength=shape[1] * _STRATUM_COUNT).reshape(shape[1], -1)

    def count_common_users(self, target: int, items: np.ndarray) -> np.ndarray:
        """Per item of `items`, the number of users who also have `target`."""
        return self._item_users[items] @ self._item_users[[target]].toarray()[0]

    def compute_z_scores(self, target: int, items: np.ndarray) -> np.ndarray:
        """The Mantel–Haenszel z-score of `target`'s co-occurrence with each of `items`."""
        observed = self.count_common_users(target, items)
        target_counts, rates = self._counts[target], self._counts[items] / self._stratum_sizes
        variances = (rates * (1 - rates)) @ (
            target_counts * (1 - target_counts / self._stratum_sizes)
        )
        # The continuity correction keeps one shared user from counting for rare items.
        return (observed - rates @ target_counts - 1) / np.sqrt(variances.clip(min=0) + 0.1)
