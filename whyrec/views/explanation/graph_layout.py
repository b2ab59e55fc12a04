"""Node positions: two facing arcs, with the history's nodes in a ring around the user's id."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from whyrec.data.dataset import SIDES

if TYPE_CHECKING:
    import networkx as nx

_SLOTS_PER_LINE, _GAP_SLOTS = 4, 2
_ARC_DEPTH, _RING_DEPTH = 0.14, 0.42
"""The inward offset of an arc's ends, and of the user's id within its ring."""
_MAX_LINES_PER_NODE = 3.2
"""Keeps a short column compact."""


class Layout(NamedTuple):
    positions: dict[int, np.ndarray]
    """Within ±1."""
    line_count: float
    """The height of the taller side, in lines of text."""


def compute_layout(graph: nx.Graph, line_counts: dict[int, int]) -> Layout:
    """Attributes keep their fields' order. `line_counts` has the height of each node's label."""
    import networkx as nx

    ring = _order_ring(graph)
    user_nodes, item_nodes = ([n for n, s in graph.nodes("side") if s == side] for side in SIDES)
    columns = {-1: list(dict.fromkeys([*ring, *user_nodes])), 1: item_nodes}
    # NetworkX spaces a column evenly, so each node takes as many slots as its label needs.
    slots = {
        sign: [(n, k) for n in column for k in range(line_counts[n] * _SLOTS_PER_LINE + _GAP_SLOTS)]
        for sign, column in columns.items()
        if column
    }
    max_lines, positions = max(map(len, slots.values())) / _SLOTS_PER_LINE, {}
    for sign, column_slots in slots.items():
        slot_positions = nx.multipartite_layout(nx.empty_graph(column_slots), {0: column_slots})
        lines = max(len(column_slots) / _SLOTS_PER_LINE, _MAX_LINES_PER_NODE * len(columns[sign]))
        for node in columns[sign]:
            y = -np.mean([slot_positions[slot][1] for slot in column_slots if slot[0] == node])
            y *= min(1.0, lines / max_lines)
            positions[node] = np.array([sign * (1 - _ARC_DEPTH * y**2), y])
    if ring:
        radius = max(abs(positions[node][1] - positions[0][1]) for node in ring)
        for node in ring:
            sine = 0.8 * (positions[node][1] - positions[0][1]) / radius
            positions[node][0] = -1 + _RING_DEPTH * (1 - np.sqrt(1 - sine**2) if node else 1)
    return Layout(positions, max_lines)


def select_overflow_nodes(
    graph: nx.Graph, line_counts: dict[int, int], max_lines: float
) -> list[int]:
    """The weakest unnamed attributes, without which each side fits in `max_lines`."""
    nodes, overflow = graph.nodes, []
    for side in SIDES:
        heights = {
            node: line_counts[node] + _GAP_SLOTS / _SLOTS_PER_LINE
            for node, node_side in nodes("side")
            if node_side == side
        }
        optional = [
            n for n in heights if nodes[n]["kind"] == "attribute" and not nodes[n].get("in_summary")
        ]
        # The strongest one always stays.
        for node in sorted(optional, key=lambda node: abs(nodes[node]["effect"]))[:-1]:
            if sum(heights.values()) > max_lines:
                overflow.append(node)
                del heights[node]
    return overflow


def _order_ring(graph: nx.Graph) -> list[int]:
    """The history's nodes, with the user's id, node 0, in their middle; empty if there are none."""
    history = [max(a, b) for a, b, kind in graph.edges(data="kind") if kind == "record"]
    middle = (len(history) + 1) // 2
    return [*history[:middle], 0, *history[middle:]] if history else []
