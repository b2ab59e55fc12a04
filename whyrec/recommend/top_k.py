"""One user's top-k list."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from whyrec.context import RunContext
from whyrec.data.filters import Filter, compute_filter_mask
from whyrec.data.vocabulary import lookup_indices
from whyrec.errors import UnknownNameError, WhyRecError
from whyrec.evaluation.top_k import validate_k
from whyrec.explain.edits import Edits, build_profile
from whyrec.models.policy import COLD_START_PENALTY, BoundPolicy, Rule, compute_popularity_offsets
from whyrec.progress import ProgressCallback, ignore_progress

ORDERS = ("score", "personal")
PERSONAL_CANDIDATE_COUNT = 100
"""For a known user, the order `personal` sorts this many of their highest outputs."""
_SCREENING_SIZES = (32, 128)
_SCREENING_Z = 3.5


@dataclass(frozen=True)
class ListQuery:
    """A request for one list. The fields are the arguments of `Run.recommend`."""

    user: str | None
    edits: Edits = field(default_factory=Edits)
    k: int = 10
    include_seen: bool = False
    where: Filter | None = None
    candidates: Iterable[object] | None = None
    order: str | None = None

    def __post_init__(self) -> None:
        validate_k(self.k)
        if self.order is not None and self.order not in ORDERS:
            raise UnknownNameError("order", self.order, ORDERS)
        if any(player.side == "item" for player in (*self.edits.add, *self.edits.remove)):
            raise WhyRecError("A list takes edits of the user alone. To select items, use `where`.")

    @property
    def is_from_items(self) -> bool:
        """Whether the list starts from a few items, and not from a user of the dataset."""
        return self.user is None and bool(self.edits.add_history)

    @property
    def resolved_order(self) -> str:
        return self.order or ("personal" if self.is_from_items else "score")


class Exclusions(NamedTuple):
    """The conditions that exclude an item from a list, whatever its score."""

    is_seen: bool
    failed_filter: Filter
    rules: list[Rule]
    """The policy's rules that exclude it, or the value limits that keep it out."""


def _get_unseen_mask(context: RunContext, query: ListQuery) -> np.ndarray:
    user = None if query.user is None else lookup_indices(context.data, "user", [query.user])[0]
    return context.ranker.get_unseen_mask(user, query.edits)


def recommend_items(
    context: RunContext, query: ListQuery, progress: ProgressCallback = ignore_progress
) -> pd.DataFrame:
    """Return item_id, name, score and seen for each entry of the list."""
    profile = build_profile(context.model, "user", query.user, query.edits)
    unseen_mask = _get_unseen_mask(context, query)
    candidate_mask = compute_filter_mask(context.data, "item", query.where or {})
    candidate_mask &= unseen_mask | query.include_seen
    if query.candidates is not None:
        candidates = lookup_indices(context.data, "item", query.candidates)
        candidate_mask &= np.bincount(candidates, minlength=len(candidate_mask)) > 0
    select_items = partial(context.ranker.select_top_items, profile, candidate_mask)
    if query.resolved_order == "score":
        items, outputs = select_items(query.k, progress)
    elif query.user is None:
        offsets = compute_popularity_offsets(context.ranker.item_means, COLD_START_PENALTY)
        items, outputs = select_items(query.k, progress, offsets)
    else:
        items, outputs = select_items(max(query.k, PERSONAL_CANDIDATE_COUNT), progress)
        positions = _select_highest_lifts(context, items, outputs, query.k)
        items, outputs = items[positions], outputs[positions]
    table = context.names.build_name_table("item", items)
    return table.assign(score=context.scale.to_score(outputs), seen=~unseen_mask[items])


def _select_highest_lifts(
    context: RunContext, items: np.ndarray, outputs: np.ndarray, k: int
) -> np.ndarray:
    """Return the positions of the `k` `outputs` that most exceed their items' mean outputs.

    Items that a few background users already rule out are not scored for the others.
    """
    model, users = context.model, context.baseline.background.users
    positions = np.arange(len(items))
    for size in _SCREENING_SIZES:
        if len(positions) <= k or size >= len(users):
            break
        paired_users = np.tile(users[:size], len(positions))
        sample = model.score_pairs(paired_users, items[positions].repeat(size)).reshape(-1, size)
        # A user's mean over the items does not change their order, so it is subtracted.
        lifts = outputs[positions, None] - (sample - sample.mean(0))
        margins = _SCREENING_Z * lifts.std(1) * np.sqrt(1 / size - 1 / len(users))
        kth_lower_bound = np.sort(lifts.mean(1) - margins)[-k]
        positions = positions[lifts.mean(1) + margins >= kth_lower_bound]
    profiles = (model.get_profile("item", item) for item in items[positions])
    means = np.array([context.baseline.compute_item_mean(profile) for profile in profiles])
    return positions[np.argsort(means - outputs[positions], kind="stable")[:k]]


def find_exclusions(context: RunContext, query: ListQuery, item_id: str) -> Exclusions:
    """Return what excludes `item_id` from the list of `query`."""
    item = lookup_indices(context.data, "item", [item_id])[0]
    failed_filter = {
        name: values
        for name, values in (query.where or {}).items()
        if not compute_filter_mask(context.data, "item", {name: values})[item]
    }
    is_seen = not query.include_seen and not _get_unseen_mask(context, query)[item]
    rules = []
    if policy := context.model.policy:
        rules = [rule for rule in policy.find_rules(item) if rule.kind == "exclude"]
        if policy.limit_rules and not (rules or is_seen or failed_filter):
            rules = _find_blocking_limits(context, query, item, policy)
    return Exclusions(is_seen, failed_filter, rules)


def _find_blocking_limits(
    context: RunContext, query: ListQuery, item: int, policy: BoundPolicy
) -> list[Rule]:
    """Return the limits that entries with higher outputs have used up, if `item` beats the last."""
    items = lookup_indices(context.data, "item", recommend_items(context, query)["item_id"])
    profile = build_profile(context.model, "user", query.user, query.edits)
    outputs = context.ranker.score_items(profile, np.append(items, item))
    is_ahead = outputs[:-1] >= outputs[-1]
    if item in items or (len(items) == query.k and is_ahead.all()):
        return []
    return policy.find_reached_limits(item, items[is_ahead])
