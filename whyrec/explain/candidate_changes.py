"""The single changes that the counterfactual search can make, with their plausibility."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from whyrec.data.dataset import SIDES, Side
from whyrec.explain.edits import Edits, resolve_rating
from whyrec.explain.history import get_pair_history
from whyrec.explain.pair import ScoredPair
from whyrec.models.contract import Scorer
from whyrec.models.profiles import Pair, Profile

MAX_CANDIDATE_VALUES = 2_000
"""Per field; the most frequent values are tried."""
MAX_CANDIDATE_ITEMS = 2_500
"""The most popular items are tried as additions to the history."""
_MAX_ENTITIES = 50_000
_PLAUSIBILITY = {"remove_value": 0.2, "add_history": 0.3, "remove_history": 0.5}


class Change(NamedTuple):
    kind: Literal["value", "remove_history", "add_history"]
    side: Side
    field: str
    old: int
    new: int
    """For a value, `old` and `new` are tokens or 0. For the history, both are the item's index."""
    plausibility: float
    """From 0 to 1."""
    rating: float = np.nan

    @property
    def target(self) -> tuple[str, str]:
        """The side, and the field or kind of history change."""
        return self.side, self.field or self.kind

    def is_compatible_with(self, other: Change) -> bool:
        """Whether both can be applied together."""
        if self.target != other.target:
            return True
        return self.old != other.old and not (self.kind == "value" and self.new and other.new)


def list_candidate_changes(scored: ScoredPair) -> list[Change]:
    """Every single change of a value or of the user's history, within the limits above."""
    model = scored.context.model
    changes = [
        change
        for side, profile in zip(SIDES, scored.pair, strict=True)
        if model.reads_attributes or (side == "user" and side in scored.cold_start_sides)
        for change in _iterate_value_changes(model, side, profile)
    ]
    return [*changes, *_iterate_history_changes(scored)] if model.reads_history else changes


def _iterate_history_changes(scored: ScoredPair) -> Iterator[Change]:
    context, history_items = scored.context, get_pair_history(scored).neighbours.tolist()
    for item in history_items:
        yield Change("remove_history", "user", "", item, item, _PLAUSIBILITY["remove_history"])
    is_unseen = context.ranker.get_unseen_mask(scored.indexes[0], scored.edits)
    counts = context.item_statistics.item_user_counts * is_unseen
    excluded, rating = (
        {scored.pair.item.origin, *history_items},
        resolve_rating(context.model, None),
    )
    for item in np.argsort(-counts, kind="stable")[:MAX_CANDIDATE_ITEMS].tolist():
        if counts[item] and item not in excluded and not context.model.is_cold("item", item):
            yield Change(
                "add_history", "user", "", item, item, _PLAUSIBILITY["add_history"], rating
            )


def _iterate_value_changes(model: Scorer, side: Side, profile: Profile) -> Iterator[Change]:
    """Remove a value, replace it, or add one to an empty or multi-valued field."""
    values, vocabulary = model.get_attribute_tokens(side)[:_MAX_ENTITIES], model.vocabulary
    counts = np.bincount(values.ravel(), minlength=len(vocabulary))
    cooccurrences = {
        token: np.bincount(values[(values == token).any(1)].ravel(), minlength=len(vocabulary))
        for token in profile.values
        if token < len(counts) and counts[token]
    }
    for field_index, (field_side, field) in enumerate(vocabulary.attribute_fields):
        if field_side != side:
            continue
        current = [token for token in profile.values if model.get_player(token).field == field]
        candidates = np.flatnonzero(vocabulary.field_indices == field_index)
        by_frequency = np.argsort(-counts[candidates], kind="stable")
        candidates = candidates[by_frequency[:MAX_CANDIDATE_VALUES]]
        # Plausibility is the lowest lift with any value of the other fields, capped at 1.
        priors = counts[candidates].clip(min=1) / len(values)
        lifts = [
            joint_counts[candidates] / joint_counts[token] / priors
            for token, joint_counts in cooccurrences.items()
            if token not in current
        ]
        plausibilities = np.min([np.ones(len(candidates)), *lifts], 0)
        is_multi_valued = (vocabulary.field_indices[values] == field_index).sum(1).max() > 1
        replaceable = [*current, 0] if not current or is_multi_valued else current
        for old in current if model.accepts_unknown else ():
            yield Change("value", side, field, old, 0, _PLAUSIBILITY["remove_value"])
        for new, plausibility in zip(candidates.tolist(), plausibilities.tolist(), strict=True):
            for old in replaceable if new not in current else ():
                yield Change("value", side, field, old, new, plausibility)


def apply_changes(pair: Pair, changes: Sequence[Change]) -> Pair:
    """The profiles after `changes`."""
    profiles = dict(zip(SIDES, pair, strict=True))
    for change in changes:
        profile = profiles[change.side]
        values, history_edits = profile.values, profile.history_edits
        if change.kind == "value":
            values = tuple(token for token in (*values, change.new) if token not in (0, change.old))
        elif change.kind == "remove_history":
            history_edits = history_edits.remove_neighbours([change.old])
        else:
            added = (*history_edits.added, (change.new, change.rating))
            history_edits = history_edits._replace(added=added)
        profiles[change.side] = replace(profile, values=values, history_edits=history_edits)
    return Pair(profiles["user"], profiles["item"])


def convert_to_edits(scored: ScoredPair, changes: Sequence[Change]) -> Edits:
    """The pair's edits, followed by `changes`."""
    model, edits = scored.context.model, scored.edits
    remove, add = list(edits.remove), list(edits.add)
    remove_history, add_history = list(edits.remove_history), dict(edits.add_history)
    stored_items = model.get_history("user", scored.pair.user.index).neighbours
    for change in changes:
        if change.kind == "value":
            for token, opposite, same in ((change.old, add, remove), (change.new, remove, add)):
                if token and (player := model.get_player(token)) in opposite:
                    opposite.remove(player)
                elif token:
                    same.append(player)
            continue
        item_id = scored.context.data.items.index[change.old]
        if change.kind == "add_history":
            add_history[item_id] = None
        else:
            add_history.pop(item_id, None)
            if change.old in stored_items:
                remove_history.append(item_id)
    return Edits.from_arguments(
        remove, add, remove_history, add_history, remove_interests=edits.remove_interests
    )
