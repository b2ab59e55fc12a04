"""The overview's lanes, and the graph of the edges between them, pruned by weight."""

from itertools import product
from typing import NamedTuple

import networkx as nx

from whyrec.data.dataset import SIDES, Side
from whyrec.models.inspector import Node
from whyrec.views.diagram.frame import HEIGHT
from whyrec.views.diagram.gnna2.nodes import NodeSelector, get_node_key

MAX_ROW_COUNT, MAX_COLUMN_COUNT = 15, 6
SIDE_GAP = 1.25
"""Rows between the two sides. The table has the item nodes' linear weights there."""
_TOP, _MAX_PITCH = 60, 44
_NEAR_MAXIMUM = 0.85


class Lane(NamedTuple):
    key: str
    side: Side
    label: str
    indices: list[int]
    """The side's nodes in this lane: one, or all that are not drawn separately."""
    node: Node | None
    y: float


def create_lanes(selector: NodeSelector) -> tuple[dict[Side, list[Lane]], float]:
    """Each side's lanes from the top down, and the distance between two."""
    diagram = selector.diagram
    item_count = min(selector.count_nodes("item"), MAX_COLUMN_COUNT)
    user_count = min(selector.count_nodes("user"), MAX_ROW_COUNT - item_count)
    row_count, height = user_count + item_count + SIDE_GAP, HEIGHT - _TOP - 6
    pitch = min(_MAX_PITCH, height / row_count)
    y = _TOP + (height - pitch * row_count) / 3 + pitch / 2
    lanes: dict[Side, list[Lane]] = {}
    for side, count in zip(SIDES, (user_count, item_count), strict=True):
        nodes, lanes[side] = selector.sides[side].nodes, []
        selected = selector.select_nodes(side, count - (len(nodes) > count))
        for index in selected:
            node, label = nodes[index], nodes[index].format_label(diagram.names)
            lanes[side].append(Lane(get_node_key(node), side, label, [index], node, y))
            y += pitch
        if rest := [index for index in range(len(nodes)) if index not in selected]:
            lanes[side].append(
                Lane(f"{side}-rest", side, f"{len(rest)} more values", rest, None, y)
            )
            y += pitch
        y += SIDE_GAP * pitch
    return lanes, pitch


def build_edge_graph(selector: NodeSelector, lanes: list[Lane]) -> nx.DiGraph:
    """An edge's `weight` is what its target takes from its source.

    `is_drawn` marks each side's maximum spanning tree, each node's strongest fusion edges, and
    the muted edges. Self-attention is symmetric, and has one edge per pair of nodes. A folded
    lane is only a source of fusion edges, with the sum of its nodes' weights.
    """
    graph = nx.DiGraph()
    graph.add_nodes_from((lane.key, {"lane": lane}) for lane in lanes)
    for source, target in product(lanes, lanes):
        values, is_cross = selector.sides[target.side], source.side != target.side
        if not target.node or not (source.node or is_cross):
            continue
        table = values.fusion if is_cross else values.edge_weights
        weight = float(table[target.indices[0], source.indices].sum())
        if is_cross or source.y < target.y:
            data = {"weight": weight, "is_cross": is_cross, "is_drawn": not weight}
            graph.add_edge(source.key, target.key, **data)
    inner_edges = [edge for edge in graph.edges(data=True) if not edge[2]["is_cross"]]
    forest = nx.maximum_spanning_tree(nx.Graph(inner_edges))
    for side in SIDES:
        edges = [edge for edge in inner_edges if graph.nodes[edge[0]]["lane"].side == side]
        # Equal weights have no strongest edges, so then all are drawn.
        is_uniform = len({round(data["weight"], 6) for *_, data in edges} - {0}) == 1
        for source_key, target_key, data in edges:
            data["is_drawn"] |= is_uniform or forest.has_edge(source_key, target_key)
    for key in graph:
        incoming = [data for data in graph.pred[key].values() if data["is_cross"]]
        largest = max((data["weight"] for data in incoming), default=0)
        for data in incoming:
            data["is_drawn"] |= data["weight"] >= _NEAR_MAXIMUM * largest
    return graph
