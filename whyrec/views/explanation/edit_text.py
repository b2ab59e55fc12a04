"""Edits and counterfactuals as text."""

from dataclasses import dataclass
from typing import NamedTuple

from whyrec.context import RunContext
from whyrec.data.dataset import HISTORY, ID
from whyrec.data.names import capitalize_first, join_with_and
from whyrec.explain.candidate_changes import Change
from whyrec.explain.contrast import split_edits
from whyrec.explain.counterfactuals import Counterfactual, search_counterfactuals
from whyrec.explain.edits import Edits
from whyrec.explain.pair import ScoredPair


@dataclass(frozen=True)
class Suggestion:
    """Edits that reach a goal, and the model's result after them.

    Attributes:
        changes: The number of single changes.
        rank: Among the items that are new to the user; for a seen item, among all.
        is_plausible: Whether the new values co-occur in the dataset with the unchanged ones.
    """

    edits: Edits
    text: str
    changes: int
    output: float
    score: float
    rank: int
    is_plausible: bool


class Suggestions(NamedTuple):
    solutions: list[Suggestion]
    closest: Suggestion | None
    """If there are no solutions, the edits that come nearest to the goal."""


def suggest_changes(scored: ScoredPair, goal: str, max_count: int = 3) -> Suggestions:
    """The result of `search_counterfactuals`, with text."""
    solutions, closest = search_counterfactuals(scored, goal, max_count)
    return Suggestions(
        [_build_suggestion(solution) for solution in solutions],
        _build_suggestion(closest) if closest else None,
    )


def _build_suggestion(counterfactual: Counterfactual) -> Suggestion:
    changes, result, is_plausible = counterfactual
    context = result.context
    clauses = [_describe_value_change(context, c) for c in changes if c.kind == "value"]
    actions = {
        "remove_history": "forget",
        "add_history": f"suppose they {context.item_statistics.verb}",
    }
    for kind, action in actions.items():
        item_ids = context.data.items.index[[c.old for c in changes if c.kind == kind]]
        if titles := [f"“{context.names.format_entity('item', item_id)}”" for item_id in item_ids]:
            clauses.append(f"{action} {join_with_and(titles)}")
    return Suggestion(
        edits=result.edits,
        text=capitalize_first("; ".join(clauses)),
        changes=len(changes),
        output=result.output,
        score=result.score,
        rank=result.list_rank,
        is_plausible=is_plausible,
    )


def _describe_value_change(context: RunContext, change: Change) -> str:
    names, get_player = context.names, context.model.get_player
    if not change.old:
        field = names.format_field(change.side, change.field)
        return f"add {get_player(change.new).value} to the {names.get_noun(change.side)}'s {field}"
    old_phrase = names.format_player_phrase(get_player(change.old))
    if not change.new:
        return f"remove {old_phrase}"
    return f"change {old_phrase} to {get_player(change.new).value}"


def describe_edit(context: RunContext, edits: Edits) -> str:
    """One group of `split_edits`, such as "the user's age changed from 45-54 to 19-24"."""
    names = context.names
    if edits.remove_interests:
        return f"the records in {edits.remove_interests[0]} forgotten"
    if edits.remove_history:
        return f"“{names.format_entity('item', edits.remove_history[0])}” forgotten"
    if edits.add_history:
        item_id, rating = edits.add_history[0]
        action = context.item_statistics.verb if rating is None else names.format_rating(rating)
        return f"“{names.format_entity('item', item_id)}” {action}"
    side, field, _ = (*edits.remove, *edits.add)[0]
    noun = names.get_noun(side)
    field_name = names.format_field(side, field).removeprefix(f"{noun} ")
    if field in (ID, HISTORY):
        return f"the {field_name} left out"
    old, new = (", ".join(p.value for p in players) for players in (edits.remove, edits.add))
    if old and new:
        return f"the {noun}'s {field_name} changed from {old} to {new}"
    return f"the {noun}'s {field_name} ({old or new}) {'left out' if old else 'added'}"


def describe_edits(context: RunContext, edits: Edits) -> str:
    """All `edits` in one sentence."""
    return f"With {join_with_and(describe_edit(context, group) for group in split_edits(edits))}."
