"""Which of a pair's nodes are drawn, and their labels and edges."""

from typing import Any

import numpy as np

from whyrec.data.dataset import SIDES, Side
from whyrec.models.gnna2.inspector import GnnA2Inspector
from whyrec.models.inspector import Node
from whyrec.models.intervention import create_edge_key
from whyrec.views.diagram.frame import Diagram
from whyrec.views.diagram.matrices import Label
from whyrec.views.diagram.state import create_navigation, create_toggle


def get_node_key(node: Node) -> str:
    return f"{node.side}-{node.token}"


class NodeSelector:
    """Ranks nodes on the `original` inspector, so that an intervention does not reorder them."""

    def __init__(
        self, diagram: Diagram, inspector: GnnA2Inspector, original: GnnA2Inspector
    ) -> None:
        self.diagram, self.inspector, self.sides = diagram, inspector, inspector.sides
        magnitudes = np.abs(original.match_table)
        self._priorities = {}
        for side, totals in zip(SIDES, (magnitudes.sum(1), magnitudes.sum(0)), strict=True):
            values = original.sides[side]
            is_id = [not node.token for node in values.nodes]
            self._priorities[side] = np.where(is_id, np.inf, totals + np.abs(values.linear_weights))

    def count_nodes(self, side: Side) -> int:
        return len(self.sides[side].nodes)

    def select_nodes(self, side: Side, max_count: int) -> list[int]:
        """The indices of the id and of the nodes that add most to the output, ascending."""
        return sorted(np.argsort(-self._priorities[side], kind="stable")[:max_count].tolist())

    def split_limit(self, max_count: int) -> dict[Side, int]:
        """Divide `max_count` rows between the sides; one side's unused rows go to the other."""
        item_count = min(
            self.count_nodes("item"), max(max_count // 2, max_count - self.count_nodes("user"))
        )
        return {"user": max_count - item_count, "item": item_count}

    def create_labels(self, side: Side, indices: list[int], module: str) -> list[Label]:
        """Each label opens the equation of `module` for its node."""
        nodes = [self.sides[side].nodes[index] for index in indices]
        return [
            Label(
                get_node_key(node),
                side,
                node.format_label(self.diagram.names),
                create_navigation(module, get_node_key(node)),
            )
            for node in nodes
        ]

    def describe_selection(self, count: int) -> str:
        total = len(self.inspector.nodes)
        return f" The {count} of {total} nodes that add most are drawn." if count < total else ""

    def create_edge_control(
        self, source: Node, target: Node, weight: float, description: str, key: str
    ) -> dict[str, Any]:
        """The attributes of a mark that mutes or restores the edge of `source` and `target`."""
        edge = create_edge_key(source.key, target.key)
        hint = "Click to mute this edge." if weight else "It is muted; click to restore it."
        return self.diagram.create_control(
            key, description, create_toggle("mute", edge), hint, tab_stop=False
        )
