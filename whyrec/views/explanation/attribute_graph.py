"""A pair as a graph: the reasons are its nodes, and the model's weights are on its edges."""

from collections.abc import Iterator
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from whyrec.data.dataset import ID, SIDES, Side
from whyrec.data.vocabulary import Player, lookup_indices
from whyrec.errors import UnknownNameError
from whyrec.explain.history import find_shared_values
from whyrec.explain.reasons import HISTORY_KINDS, Reason, is_history_reason
from whyrec.models.inspector import AttentionEdge
from whyrec.views.explanation.pair_view import PairView

if TYPE_CHECKING:
    import networkx as nx

EDGE_WEIGHTS = ("attention", "interactions")
_MIN_HISTORY_NODES = 4
"""Besides the named reasons, the largest ones get nodes until the history has this many."""


class Node(NamedTuple):
    """One reason, or the sum of the history's smaller ones. The waterfall draws the same nodes."""

    label: str
    kind: str
    effect: float
    error: float
    player: Player
    is_named: bool = False
    reason: Reason | None = None


def build_step_nodes(view: PairView, side: Side) -> list[Node]:
    """The nodes of one step, by descending absolute effect, with the history's sum last."""
    reasons, selection = view.explainer.get_step_reasons(side), view.explainer.selection
    named = selection.user_reasons if side == "user" else selection.item_reasons
    history = [reason for reason in reasons if is_history_reason(reason)]
    smaller = [
        reason
        for position, reason in enumerate(history)
        if reason not in named and reason.kind != "activity"
        if position >= _MIN_HISTORY_NODES or abs(reason.effect) < selection.min_effect
    ]
    smaller = smaller if len(smaller) > 1 else []
    nodes = [
        Node(view.phraser.format_bar_label(r), r.kind, r.effect, r.error, r.player, r in named, r)
        for r in reasons
        if r not in smaller
    ]
    if smaller:
        kinds = {reason.kind for reason in smaller}
        noun = "interests" if kinds == {"interest"} else f"parts of {view.phraser.their} history"
        effect = sum(reason.effect for reason in smaller)
        error = float(np.linalg.norm([reason.error for reason in smaller]))
        nodes.append(
            Node(f"{len(smaller)} smaller {noun}", "smaller", effect, error, history[0].player)
        )
    return nodes


def has_attention(view: PairView, weights: str) -> bool:
    """Whether the edges that `weights` selects are attention, and not measured interactions."""
    if weights not in EDGE_WEIGHTS:
        raise UnknownNameError("edge weights", weights, EDGE_WEIGHTS)
    return weights == "attention" and bool(view.mechanism_view.analysis.edges)


def build_networkx_graph(view: PairView, weights: str = "attention") -> nx.Graph:
    """The graph of `Explanation.to_networkx`."""
    import networkx as nx

    explainer = view.explainer
    nodes = _order_nodes(view, [node for side in SIDES for node in build_step_nodes(view, side)])
    graph = nx.Graph(
        base=explainer.base, for_everyone=explainer.for_everyone, output=explainer.output
    )
    for index, node in enumerate(nodes):
        graph.add_node(
            index,
            label=node.label,
            side=node.player.side,
            kind=node.kind,
            field=node.player.field,
            effect=node.effect,
            error=node.error,
            in_summary=node.is_named,
        )
    uses_attention = has_attention(view, weights)
    edges = (
        view.mechanism_view.analysis.edges if uses_attention else _iterate_interaction_edges(view)
    )
    for edge in (*edges, *_iterate_history_edges(view, nodes)):
        graph.add_edge(
            int(edge.source),
            int(edge.target),
            kind=edge.kind,
            note=edge.note,
            weight=float(edge.weight),
            strength=float(edge.strength),
        )
    return graph


def _order_nodes(view: PairView, nodes: list[Node]) -> list[Node]:
    """One node per player, then the history's and a policy's. The user's id has the remainder."""
    players = view.explainer.players
    history = [node for node in nodes if node.player[:2] == ("user", ID)]
    policy = [node for node in nodes if node.kind == "policy"]
    by_player = {node.player: node for node in nodes if node not in policy}
    if history:
        label = f"{view.phraser.their.capitalize()} history"
        remainders = [node for node in history[::-1] if node.kind not in HISTORY_KINDS]
        center = next(iter(remainders), Node(label, "taste", 0.0, 0.0, players[0]))
        by_player[players[0]] = center._replace(kind="taste")
        history = [node for node in history if node is not center]
    return [*(by_player[player] for player in players), *history, *policy]


def _iterate_history_edges(view: PairView, nodes: list[Node]) -> Iterator[AttentionEdge]:
    explainer, players, item = view.explainer, view.explainer.players, view.explainer.indexes[1]
    item_interest = None
    if item is not None and explainer.sides[1].has_id and explainer.has_history:
        item_interest = view.context.interests.item_interests[item]
    for index, node in enumerate(nodes[len(players) :], len(players)):
        if node.kind == "policy":
            continue
        note = f"part of {view.phraser.their} past"
        yield AttentionEdge(index, 0, node.effect, "record", note, 0.5)
        reason = node.reason
        if reason and reason.item_id:
            items = lookup_indices(view.context.data, "item", [reason.item_id])
            shared = [p for p, mask in find_shared_values(explainer, items).items() if mask[0]]
            for player in shared[:1]:
                yield AttentionEdge(index, players.index(player), 1, "shares", "has this too", 0.3)
        elif reason and reason.kind == "interest" and reason.interest == item_interest:
            note = f"this {view.names.get_noun('item')} is one of them"
            yield AttentionEdge(index, len(explainer.sides[0]), 1, "shares", note, 0.3)


def _iterate_interaction_edges(view: PairView) -> Iterator[AttentionEdge]:
    included, matrix = view.explainer.interaction_matrix
    largest = np.abs(matrix).max(initial=0) or 1.0
    for a, b in combinations(range(len(included)), 2):
        value = float(matrix[a, b])
        note, strength = f"together {value:+.3f}", abs(value) / largest
        yield AttentionEdge(included[a], included[b], value, "interaction", note, strength)
