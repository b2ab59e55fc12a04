"""EASE (Steck, WWW 2019): a ridge regression of each item on all the others.

With the users × items matrix X and P = (XᵀX + λI)⁻¹, the weights are B[j, i] = −P[j, i] / P[i, i],
and the diagonal is zero.
"""

from functools import cached_property

import numpy as np
import torch
from scipy import sparse

from whyrec.errors import WhyRecError
from whyrec.models.item_similarity.term import SimilarityTerm

MAX_ITEMS = 20_000
"""The matrix then takes 1.6 GB, and fitting it about three times as much."""
MAX_RECOMPUTED_ITEMS = 4_096
"""A smaller matrix is not stored, since fitting it again takes at most a few seconds."""
_GRAM_BLOCK_SIZE = 1_024


def select_items(items: np.ndarray, max_count: int | None) -> np.ndarray:
    """Return the distinct `items` in ascending order; at most the `max_count` most frequent."""
    counts = np.bincount(items)
    distinct_count = np.count_nonzero(counts)
    if max_count is None and distinct_count > MAX_ITEMS:
        raise WhyRecError(
            f"Item-to-item weights are limited to {MAX_ITEMS:,} items, and this data has "
            f"{distinct_count:,}. Set similarity_items={MAX_ITEMS} or less to fit them on the "
            "most frequent items, or choose another model."
        )
    order = np.argsort(-counts, kind="stable")[:distinct_count]
    return np.sort(order[:max_count])


class EaseTerm(SimilarityTerm):
    """Fitted on the stored histories at first use, unless `solution` has been assigned."""

    penalty: float
    device: torch.device
    excludes_own_interaction: bool
    """Score a training pair with the weights of a fit without its interaction."""

    @cached_property
    def solution(self) -> tuple[np.ndarray, np.ndarray]:
        """B, and the diagonal of P."""
        histories, item_count = self.stored_histories, len(self.items)
        transposed = sparse.csr_array(histories.T)
        # In blocks, since the sparse form of a nearly dense product is three times as large.
        gram = np.empty((item_count, item_count), np.float32)
        for start in range(0, item_count, _GRAM_BLOCK_SIZE):
            block = slice(start, start + _GRAM_BLOCK_SIZE)
            gram[block] = (transposed[block] @ histories).toarray()
        gram[np.diag_indices(item_count)] += self.penalty
        factor, status = torch.linalg.cholesky_ex(torch.from_numpy(gram).to(self.device))
        if status.item():
            raise WhyRecError(f"similarity_penalty={self.penalty:g} is too small for this data.")
        del gram
        precision = torch.cholesky_inverse(factor)
        diagonal = precision.diagonal().clone()
        # P is symmetric, so its transpose is the same matrix in row-major order.
        weights = precision.T.contiguous().div_(-diagonal).fill_diagonal_(0)
        return weights.cpu().numpy(), diagonal.cpu().numpy()

    @property
    def matrix(self) -> np.ndarray:
        return self.solution[0]

    def get_arrays(self) -> dict[str, np.ndarray]:
        if len(self.items) <= MAX_RECOMPUTED_ITEMS:
            return {}
        return dict(zip(("matrix", "diagonal"), self.solution, strict=True))

    def _remove_leakage(
        self,
        scores: np.ndarray,
        histories: sparse.csr_array,
        rows: np.ndarray,
        users: np.ndarray,
        targets: np.ndarray,
    ) -> None:
        """Zeroing X[u, i] changes B[j, i] by −X[u, i] (v[j] + B[j, i] v[i]), with v = P X[u]."""
        pairs = np.flatnonzero(targets >= 0)
        if not self.excludes_own_interaction or not len(pairs):
            return
        pairs = pairs[self.stored_histories[users[pairs], targets[pairs]] != 0]
        pairs = pairs[np.argsort(users[pairs], kind="stable")]
        matrix, diagonal = self.solution
        user_starts = np.unique(users[pairs], return_index=True)[1]
        for group in np.split(pairs, user_starts)[1:]:
            stored = self.stored_histories[users[group[:1]]]
            x = stored.toarray()[0]
            v = diagonal * (x - (stored @ matrix)[0])
            distinct_rows, row_positions = np.unique(rows[group], return_inverse=True)
            columns = targets[group]
            history_sums = (histories[distinct_rows] @ v)[row_positions]
            history_sums -= histories[rows[group], columns] * v[columns]
            scores[group] -= x[columns] * (history_sums + scores[group] * v[columns])
