"""Exact top-k selection. Tied outputs are ordered by index, so every ranking is reproducible."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from whyrec.errors import WhyRecError
from whyrec.models.policy import ListConstraints

type GridScorer = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Maps user indices and a [users, items] candidate mask to outputs, like `Scorer.score_grid`."""

PADDING_INDEX = -1
"""Fills a list that has fewer than k candidates."""
_MAX_BLOCK_PAIRS = 2_000_000


class TopKLists(NamedTuple):
    """The top-k lists of several users, in descending order of output."""

    items: np.ndarray
    """[users, k] item indices, padded with `PADDING_INDEX`."""
    outputs: np.ndarray
    """[users, k], padded with NaN."""


def validate_k(k: int) -> None:
    """Raise a WhyRecError unless `k` is a positive integer."""
    if isinstance(k, bool) or not isinstance(k, int | np.integer):
        raise WhyRecError(f"k must be a whole number, not {k!r}.")
    if k < 1:
        raise WhyRecError(f"k must be at least 1, not {k}.")


def sort_candidates(
    items: np.ndarray, outputs: np.ndarray, k: int, constraints: ListConstraints | None = None
) -> np.ndarray:
    """Return the positions of the top `k` of `items`, skipping those that exceed a value limit."""
    order = np.lexsort((items, -outputs))
    if constraints is None or not constraints.value_indices.size:
        return order[:k]
    values, remaining = constraints.value_indices[items[order]], constraints.limits.copy()
    positions = []
    while len(positions) < k and len(order):
        positions.append(order[0])
        remaining[values[0]] -= 1
        is_available = (remaining[values[1:]] > 0).all(1)
        order, values = order[1:][is_available], values[1:][is_available]
    return np.array(positions, int)


def select_top_k(
    outputs: np.ndarray,
    candidate_mask: np.ndarray,
    k: int,
    constraints: ListConstraints | None = None,
) -> np.ndarray:
    """Return the indices of the `k` highest `outputs` within `candidate_mask`."""
    candidates = np.flatnonzero(candidate_mask)
    if constraints is not None:
        candidates = candidates[constraints.eligible_mask[candidates]]
    if len(candidates) > k and (constraints is None or not constraints.value_indices.size):
        kth_output = np.partition(outputs[candidates], -k)[-k]
        candidates = candidates[outputs[candidates] >= kth_output]
    return candidates[sort_candidates(candidates, outputs[candidates], k, constraints)]


def select_top_k_lists(
    outputs: np.ndarray,
    candidate_mask: np.ndarray,
    k: int,
    constraints: ListConstraints | None = None,
) -> TopKLists:
    """Apply `select_top_k` to each row of `candidate_mask`; `outputs` is broadcast to its shape."""
    shape = (len(candidate_mask), k)
    lists = TopKLists(np.full(shape, PADDING_INDEX), np.full(shape, np.nan))
    for row, row_outputs in enumerate(np.broadcast_to(outputs, candidate_mask.shape)):
        items = select_top_k(row_outputs, candidate_mask[row], k, constraints)
        lists.items[row, : len(items)] = items
        lists.outputs[row, : len(items)] = row_outputs[items]
    return lists


def rank_catalogue(
    score_grid: GridScorer,
    users: np.ndarray,
    candidate_mask: np.ndarray,
    k: int,
    constraints: ListConstraints | None = None,
) -> TopKLists:
    """Score all candidates of one block of `users`, and return each user's top `k`."""
    return select_top_k_lists(score_grid(users, candidate_mask), candidate_mask, k, constraints)


def split_into_blocks(
    users: np.ndarray, pairs_per_user: int, max_users: int = 32
) -> list[np.ndarray]:
    """Split `users` so that the memory of a block's output grid is bounded."""
    size = int(np.clip(_MAX_BLOCK_PAIRS // pairs_per_user, 1, max_users))
    return [users[start : start + size] for start in range(0, len(users), size)]
