"""The item-to-item term: score(user, target) = Σⱼ weight(user, j) · matrix[j, target]."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse

from whyrec.models.interaction_index import InteractionIndex, expand_ranges
from whyrec.models.profiles import UNKNOWN_INDEX, Profiles, count_pairs

type Matrix = np.ndarray | sparse.csr_array

_MAX_BATCH_SIZE = 20_000
_LOOKUP_COST = 16
"""The cost of looking up one matrix entry, relative to that of one entry in a matrix product."""


class SimilarityTerm(ABC):
    """A matrix over a subset of the items, bound to the users' histories.

    Args:
        items: The item index of each row and column of the matrix.
        item_count: The number of items in the dataset. Those outside `items` contribute 0.
        interactions: The stored histories of the users.
        compute_weights: Maps the ratings of interactions to their weights.
    """

    def __init__(
        self,
        items: np.ndarray,
        item_count: int,
        interactions: InteractionIndex,
        compute_weights: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        self.items, self.interactions, self.compute_weights = items, interactions, compute_weights
        # The extra entry gives UNKNOWN_INDEX (−1) no column.
        self.columns = np.full(item_count + 1, -1)
        self.columns[items] = np.arange(len(items))

    @property
    @abstractmethod
    def matrix(self) -> Matrix:
        """[past item, target], with a zero diagonal."""

    @abstractmethod
    def get_arrays(self) -> dict[str, np.ndarray]:
        """Return what a stored run needs to restore the matrix."""

    @cached_property
    def stored_histories(self) -> sparse.csr_array:
        """[users + 1, columns] weights. The last row, that of UNKNOWN_INDEX, is empty."""
        interactions = self.interactions
        weights = self.compute_weights(interactions.ratings)
        row_count = len(interactions.counts)
        return self._build_rows(interactions.owners, interactions.neighbours, weights, row_count)

    def _build_rows(
        self, rows: np.ndarray, items: np.ndarray, weights: np.ndarray, row_count: int
    ) -> sparse.csr_array:
        columns = self.columns[items]
        mask = (columns >= 0) & (weights != 0)
        entries = weights[mask].astype(np.float32), (rows[mask], columns[mask])
        return sparse.csr_array(entries, shape=(row_count, len(self.items)))

    def build_histories(self, users: Profiles) -> tuple[sparse.csr_array, np.ndarray]:
        """Return the distinct edited histories of `users`, and each profile's row among them."""
        keys = users.index * len(users.edits) + users.edit
        _, first_rows, rows = np.unique(keys, return_index=True, return_inverse=True)
        distinct = users.take(first_rows)
        histories = self.stored_histories[distinct.index]
        if distinct.edit.any():
            no_exclusions = np.full(len(distinct), UNKNOWN_INDEX)
            changes = self.interactions.compute_changes(distinct, no_exclusions)
            weights = changes.sign * self.compute_weights(changes.rating)
            edits = self._build_rows(changes.history, changes.neighbour, weights, len(distinct))
            histories = sparse.csr_array(histories + edits)
        return histories, rows

    def score(self, users: Profiles, items: Profiles) -> np.ndarray:
        """Return each pair's term, without the interaction with the item's `origin`."""
        pair_count = count_pairs(users, items)
        histories, rows = self.build_histories(users)
        rows, origin_users, targets, excluded = (
            np.broadcast_to(array, pair_count)
            for array in (rows, users.origin, self.columns[items.index], self.columns[items.origin])
        )
        scores = np.zeros(pair_count)
        scored = np.flatnonzero(targets >= 0)
        for start in range(0, len(scored), _MAX_BATCH_SIZE):
            batch = scored[start : start + _MAX_BATCH_SIZE]
            scores[batch] = self._sum_entries(histories, rows[batch], targets[batch])
        # The diagonal is zero, so only an origin other than the target needs to be subtracted.
        if len(batch := np.flatnonzero((targets >= 0) & (excluded >= 0) & (excluded != targets))):
            weights = histories[rows[batch], excluded[batch]]
            scores[batch] -= weights * self.matrix[excluded[batch], targets[batch]]
        self._remove_leakage(scores, histories, rows, origin_users, targets)
        return scores

    def _sum_entries(
        self, histories: sparse.csr_array, rows: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        distinct_rows, row_positions = np.unique(rows, return_inverse=True)
        if len(distinct_rows) * len(self.items) < _LOOKUP_COST * len(rows):
            return self._multiply(histories[distinct_rows])[row_positions, targets]
        keys, inverse = np.unique(rows * len(self.items) + targets, return_inverse=True)
        rows, targets = np.divmod(keys, len(self.items))
        pairs, entries = expand_ranges(histories.indptr[rows], np.diff(histories.indptr)[rows])
        if not len(entries):
            return np.zeros(len(inverse))
        addends = histories.data[entries] * self.matrix[histories.indices[entries], targets[pairs]]
        return np.bincount(pairs, addends, len(keys))[inverse]

    def _multiply(self, histories: sparse.csr_array) -> np.ndarray:
        product = histories @ self.matrix
        return product if isinstance(product, np.ndarray) else product.toarray()

    def _remove_leakage(
        self,
        scores: np.ndarray,
        histories: sparse.csr_array,
        rows: np.ndarray,
        users: np.ndarray,
        targets: np.ndarray,
    ) -> None:
        """Correct `scores` in place where the matrix was fitted on the pair (user, target)."""
        return

    def score_grid(self, users: np.ndarray) -> np.ndarray:
        """Return [users, all items] terms. Pairs with an interaction are not corrected."""
        scores = np.zeros((len(users), len(self.columns) - 1), np.float32)
        scores[:, self.items] = self._multiply(self.stored_histories[users])
        return scores


class StoredTerm(SimilarityTerm):
    """A sparse matrix that was fitted outside WhyRec."""

    def set_matrix(self, data: np.ndarray, indices: np.ndarray, indptr: np.ndarray) -> None:
        self._matrix = sparse.csr_array((data, indices, indptr), shape=(len(self.items),) * 2)
        self._matrix.check_format(full_check=True)

    @property
    def matrix(self) -> sparse.csr_array:
        return self._matrix

    def get_arrays(self) -> dict[str, np.ndarray]:
        matrix = self._matrix
        return {
            "items": self.items,
            "data": matrix.data,
            "indices": matrix.indices,
            "indptr": matrix.indptr,
        }
