"""Starter picks for a user who is not in the data, and how much the data says about their picks."""

from typing import NamedTuple

import numpy as np
from cachetools.func import lru_cache
from scipy import sparse

from whyrec.context import RunContext
from whyrec.data.vocabulary import lookup_indices
from whyrec.explain.edits import Edits
from whyrec.recommend.top_k import ListQuery, recommend_items

STARTER_COUNT = 6
MIN_PICK_USERS = 20
"""Picks that fewer users have than this say little."""
MIN_LIFT = 1.15
"""So do picks whose users choose the listed items less than this many times as often as others."""
_STARTER_CANDIDATE_COUNT, _NEIGHBOUR_COUNT = 600, 10
_MAX_SAMPLED_USERS, _MAX_CHECKED_STARTERS = 20_000, 12


class PickSupport(NamedTuple):
    user_count: int
    """The number of users who have any of the picks."""
    lift: float
    """The median over the listed items of observed to expected co-occurrence with the picks."""

    @property
    def has_few_users(self) -> bool:
        return self.user_count < MIN_PICK_USERS

    @property
    def is_weak(self) -> bool:
        return self.has_few_users or self.lift < MIN_LIFT


@lru_cache(maxsize=4)
def _get_positives(context: RunContext) -> tuple[sparse.csc_array, np.ndarray]:
    """Return the [users, items] matrix of positives, and each user's share of them."""
    data, is_positive = context.data, context.item_statistics.positive_mask
    users, items = (side[is_positive] for side in data.pairs)
    shape = (len(data.users), len(data.items))
    matrix = sparse.csc_array((np.ones(len(users)), (users, items)), shape=shape)
    return matrix, np.bincount(users, minlength=shape[0]) / max(len(users), 1)


def measure_pick_support(context: RunContext, picks: np.ndarray, items: np.ndarray) -> PickSupport:
    """Measure how far the data links the `picks` to the listed `items`; both are indices."""
    matrix, activity_shares = _get_positives(context)
    pick_counts = matrix[:, picks].sum(axis=1)
    # The expectation allows for activity: active users have more of every item.
    expected = context.item_statistics.item_user_counts[items] * (pick_counts @ activity_shares)
    lifts = (pick_counts @ matrix[:, items]) / expected.clip(min=1e-9)
    return PickSupport(int(np.count_nonzero(pick_counts)), float(np.median(lifts)))


@lru_cache(maxsize=4)
def suggest_starter_items(context: RunContext) -> list[str]:
    """Return the ids of well-known items that each predict a different group of other items."""
    matrix, activity_shares = _get_positives(context)
    counts = context.item_statistics.item_user_counts
    items = np.argsort(-counts, kind="stable")[:_STARTER_CANDIDATE_COUNT]
    items = np.array([i for i in items if counts[i] and not context.model.is_cold("item", i)], int)
    users = np.argsort(-activity_shares, kind="stable")[:_MAX_SAMPLED_USERS]
    columns = matrix[:, items].tocsr()[users]
    observed = (columns.T @ columns).toarray()
    activity = (activity_shares[users] / (activity_shares[users].sum() or 1)) @ columns
    expected = np.sqrt(np.outer(activity, observed.diagonal()))
    expected = (expected * expected.T).clip(min=1)
    z_scores = (observed - expected) / np.sqrt(expected)
    np.fill_diagonal(z_scores, 0)
    starters: list[int] = []
    is_untried = np.ones(len(items), bool)
    while len(starters) < STARTER_COUNT and is_untried.any():
        # The next starter gets no credit for the items that an earlier one predicts already.
        covered = z_scores[starters].max(0, initial=0)
        strengths = np.sort(z_scores - covered, axis=1)[:, -_NEIGHBOUR_COUNT:].sum(1)
        candidate = int(np.where(is_untried, strengths, -np.inf).argmax())
        is_untried[candidate] = False
        has_tries_left = np.count_nonzero(~is_untried) <= _MAX_CHECKED_STARTERS
        if not has_tries_left or _has_supported_list(context, items[candidate]):
            starters.append(candidate)
    return list(context.data.items.index[items[starters]])


def _has_supported_list(context: RunContext, item: int) -> bool:
    item_ids = context.data.items.index
    query = ListQuery(None, Edits.from_arguments(add_history=[item_ids[item]]))
    listed_items = lookup_indices(context.data, "item", recommend_items(context, query)["item_id"])
    return not measure_pick_support(context, np.array([item]), listed_items).is_weak
