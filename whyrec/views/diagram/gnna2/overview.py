"""GNN-A² in one picture: a lane per node, from its embedding to the table of the score."""

from collections.abc import Iterator

import numpy as np

from whyrec.data.dataset import SIDES
from whyrec.views.charts.style import format_signed
from whyrec.views.diagram.elements import (
    Box,
    Element,
    compute_colour_limit,
    create_cell,
    create_element,
    create_formula,
    create_group,
    create_label,
    create_node_marker,
    create_rect,
    create_ribbon,
    create_text,
    create_vector,
    format_curve,
    get_sign_class,
)
from whyrec.views.diagram.frame import Scene
from whyrec.views.diagram.gnna2.layout import SIDE_GAP, Lane, build_edge_graph, create_lanes
from whyrec.views.diagram.gnna2.nodes import NodeSelector
from whyrec.views.diagram.score import ScoreColumn
from whyrec.views.diagram.state import create_navigation

_VECTOR_COLUMNS = {
    "graphs": ("embedding", "e"),
    "self_attention": ("inner", "q"),
    "fusion": ("cross", "z"),
    "broad_attention": ("gate", "g"),
    "update": ("updated", "ê"),
}
"""By module: the trace's attribute that is drawn at its right, and that one's symbol."""


class Overview:
    def __init__(self, selector: NodeSelector, score: ScoreColumn) -> None:
        self.selector, self.score, self.diagram = selector, score, selector.diagram
        self.inspector, self.sides = selector.inspector, selector.sides
        self.boxes = {key: module.boxes[0] for key, module in self.diagram.modules.items()}
        self.lanes, self.pitch = create_lanes(selector)
        self.graph = build_edge_graph(selector, self.lanes["user"] + self.lanes["item"])

    def build_scene(self) -> Scene:
        marks = [*self._create_headings(), *self._create_tracks()]
        edges = sorted(self.graph.edges(data=True), key=lambda edge: edge[2]["weight"])
        edge_marks = [self._create_edge(*edge) for edge in edges]
        marks += [curve for curve, _ in edge_marks]
        marks += [*self._create_nodes(), *self._create_table(), *self.score.create_marks()]
        marks += [label for _, labels in edge_marks for label in labels]
        return Scene(marks, self._write_caption())

    def _write_caption(self) -> str:
        drawn = [
            data | {"count": len(self.graph.nodes[source]["lane"].indices)}
            for source, _, data in self.graph.edges(data=True)
            if data["is_drawn"]
        ]
        user_count, item_count = map(self.selector.count_nodes, SIDES)
        inner_count = sum(count * (count - 1) // 2 for count in (user_count, item_count))
        fusion = [data["weight"] for data in drawn if data["is_cross"]]
        fusion_count = sum(data["count"] for data in drawn if data["is_cross"])
        total = sum(float(values.fusion.sum()) for values in self.sides.values()) or 1
        return (
            f"The strongest edges are drawn: {len(drawn) - len(fusion)} of {inner_count} in "
            f"self-attention, and {fusion_count} of {2 * user_count * item_count} in fusion, which "
            f"hold {sum(fusion) / total:.0%} of its weight. Point at a node to see all its edges."
        )

    def _get_vector_box(self, module: str, y: float) -> Box:
        box, height = self.boxes[module], min(18, self.pitch - 9)
        width = box.width - 14 if module in ("broad_attention", "update") else 48
        if self.diagram.compact and module != "broad_attention":
            width = 0
        return Box(box.right - 7 - width, y - height / 2, width, height)

    @property
    def _marker_x(self) -> float:
        return self._get_vector_box("graphs", 0).x - 10

    def _create_headings(self) -> Iterator[Element]:
        for side, lanes in self.lanes.items():
            if lanes:
                y, noun = lanes[0].y - self.pitch / 2 - 7, self.diagram.names.get_noun(side)
                yield create_text(f"end eyebrow tinted {side}", self._marker_x + 4, y, noun, 120)
        top = min((lanes[0].y for lanes in self.lanes.values() if lanes), default=0)
        for module, (attribute, symbol) in _VECTOR_COLUMNS.items():
            box = self._get_vector_box(module, top)
            if box.width and top and getattr(self.sides["user"], attribute) is not None:
                yield create_formula("middle symbol faint", box.center_x, box.y - 10, symbol)

    def _get_column_box(self, column: int, y: float) -> Box:
        """Column −1 is the user nodes' linear weights, which follows the item columns."""
        box, count = self.boxes["match"], len(self.lanes["item"]) + 1
        width = min(46, (box.width - 18) / count)
        x = box.center_x - width * count / 2 - 2 + width * (column % count) + 4 * (column < 0)
        return Box(x, y - self.pitch / 2, width, self.pitch)

    @property
    def _linear_row_y(self) -> float:
        if self.lanes["item"]:
            return self.lanes["item"][0].y - SIDE_GAP * self.pitch + 4
        return 0

    def _create_tracks(self) -> Iterator[Element]:
        """A user's lane ends at its row of the table; an item's turns up into its column."""
        for side, lanes in self.lanes.items():
            for column, lane in enumerate(lanes):
                path = f"M{self._marker_x} {lane.y:.1f}H{self._get_column_box(0, 0).x:.1f}"
                if side == "item":
                    x, top = self._get_column_box(column, 0).center_x, self._linear_row_y
                    radius = min(x - self.boxes["match"].x, lane.y - top - self.pitch / 2)
                    path = (
                        f"M{self._marker_x} {lane.y:.1f}H{x - radius:.1f}"
                        f"a{radius:.1f} {radius:.1f} 0 0 0 {radius:.1f} {-radius:.1f}"
                        f"V{top - self.pitch / 2 - 4:.1f}"
                    )
                yield create_element("path", f"stroke lane {side}", d=path, data_path=lane.key)

    def _create_nodes(self) -> Iterator[Element]:
        limits = {
            attribute: compute_colour_limit(
                *(getattr(self.sides[side], attribute) for side in SIDES)
            )
            for attribute in ("embedding", "inner", "cross", "updated")
        }
        for lane in (lane for side in SIDES for lane in self.lanes[side]):
            values, x = self.sides[lane.side], self._marker_x
            emphasis = "faint" if lane.node is None else "" if lane.node.token else "strong"
            label = [
                *create_label(
                    emphasis, Box(0, lane.y - self.pitch / 2, x - 9, self.pitch), lane.label
                ),
                create_node_marker(lane.side, x, lane.y),
                create_rect("target", Box(3, lane.y - self.pitch / 2, x + 6, self.pitch), 5),
            ]
            action = create_navigation("fusion", lane.key) if lane.node else None
            tip = self._describe_lane(lane)
            control = self.diagram.create_control(lane.key, tip, action)
            yield create_group("label", label, [lane.key], data_trace=lane.key, **control)
            for module, (attribute, _) in _VECTOR_COLUMNS.items():
                box, table = self._get_vector_box(module, lane.y), getattr(values, attribute)
                if table is None or not box.width or not (lane.node or attribute == "updated"):
                    continue
                vector = table[lane.indices].sum(0)
                if attribute == "gate":
                    mark = create_vector("attention", box, vector, 1, exponent=1)
                else:
                    # An id's vector is many times longer than an attribute's.
                    limit = (limits[attribute] * compute_colour_limit(vector)) ** 0.5
                    mark = create_vector(lane.side, box, vector, limit)
                action = create_navigation(module, lane.key) if lane.node else None
                control = self.diagram.create_control(
                    f"{lane.key}-{module}", tip, action, tab_stop=False
                )
                children = [mark, create_rect("target", box.inset(-2), 3)]
                yield create_group("", children, [lane.key], data_trace=lane.key, **control)

    def _describe_lane(self, lane: Lane) -> str:
        table = self.inspector.match_table
        match = (table if lane.side == "user" else table.T)[lane.indices].sum()
        linear = self.sides[lane.side].linear_weights[lane.indices].sum()
        line = "row" if lane.side == "user" else "column"
        text = f"{lane.label}. Its {line} of the table adds {format_signed(match)}"
        if self.inspector.model.settings.linear:
            text += f", and its own weight {format_signed(linear)}"
        return (
            f"{text} {self.diagram.scale.unit}. The numbers on the lanes are how much it takes "
            "from each other node."
        )

    def _create_edge(
        self, source_key: str, target_key: str, data: dict[str, float]
    ) -> tuple[Element, list[Element]]:
        """The edge's curve, and the labels with its weight that appear on hover."""
        source, target = (self.graph.nodes[key]["lane"] for key in (source_key, target_key))
        weight, module = data["weight"], "fusion" if data["is_cross"] else "self_attention"
        start, end = self.boxes[module].x + 5, self._get_vector_box(module, 0).x
        if data["is_cross"]:
            path, strength = format_curve(start, source.y, end, target.y), weight
            text, labelled = f"{weight:.0%}", [(target, source)]
            description = f"“{target.label}” takes {text} of its mix from “{source.label}”."
        else:
            distance = (target.y - source.y) / (
                self.pitch * max(1, len(self.lanes[source.side]) - 1)
            )
            reach = start + (end - start - 4) * 1.3 * (0.15 + 0.85 * distance**0.6)
            top, bottom = f"{source.y:.1f}", f"{target.y:.1f}"
            path = f"M{start} {top}C{reach:.1f} {top} {reach:.1f} {bottom} {start} {bottom}"
            strength = 0.6 * max(0.0, weight - 1) ** 2
            text, labelled = f"{weight:.2f}", [(target, source), (source, target)]
            description = f"The edge between “{source.label}” and “{target.label}” weighs {text}."
        curve = create_element(
            "path",
            f"stroke edge {source.side}" if weight else "stroke muted",
            d=path,
            stroke_width=0.5 + 8 * strength if weight else 1.5,
            stroke_opacity=min(0.75, 0.16 + strength),
        )
        key = f"{source_key}/{target_key}"
        keys = [lane.key for lane, _ in labelled]
        if data["is_drawn"] and not source.node:
            mark = create_group("", [curve], keys)
        elif data["is_drawn"]:
            control = self.selector.create_edge_control(
                source.node, target.node, weight, description, key
            )
            hit_area = create_element("path", "target thin", d=path)
            mark = create_group("", [curve, hit_area], [key, *keys], data_trace=key, **control)
        else:
            mark = create_group("latent", [curve], keys)
        labels = [
            create_text(
                "latent halo small strong",
                start + 1,
                other.y - 7,
                text,
                data_path=f"{lane.key} {key}",
                data_name=f"{module}/{lane.key}/{other.key}",
            )
            for lane, other in labelled
        ]
        return mark, labels

    def _create_table(self) -> Iterator[Element]:
        users, items = self.lanes.values()
        table = self.inspector.match_table
        cells = [
            (
                self._get_column_box(column, user.y),
                [user, item],
                table[np.ix_(user.indices, item.indices)].sum(),
            )
            for user in users
            for column, item in enumerate(items)
        ]
        if self.inspector.model.settings.linear:
            positions = [(user, self._get_column_box(-1, user.y)) for user in users]
            positions += [
                (item, self._get_column_box(column, self._linear_row_y))
                for column, item in enumerate(items)
            ]
            cells += [
                (box, [lane], self.sides[lane.side].linear_weights[lane.indices].sum())
                for lane, box in positions
            ]
            corner = self._get_column_box(-1, self._linear_row_y)
            yield create_text("middle small faint", corner.center_x, corner.center_y, "own")
        if not cells:
            return
        limit = max(abs(value) for *_, value in cells) or 1
        top, bottom = min(box.y for box, *_ in cells), max(box.bottom for box, *_ in cells)
        outlet = Box(self._get_column_box(-1, 0).right + 1, top + 1, 0, bottom - top - 2)
        yield create_ribbon(
            "attention", outlet, self.score.gauge_box, fill_opacity=0.13, pointer_events="none"
        )
        for box, lanes, value in cells:
            keys, text = [lane.key for lane in lanes], format_signed(value)
            subject = " × ".join(f"“{lane.label}”" for lane in lanes)
            subject = subject if len(lanes) > 1 else f"The own weight of {subject}"
            tip = f"{subject} adds {format_signed(value, 3)} {self.diagram.scale.unit}."
            name = "match/" + "/".join(keys)
            control = self.diagram.create_control(
                name, tip, create_navigation("match"), tab_stop=False
            )
            intensity = (abs(value) / limit) ** 0.6
            yield create_cell(
                box, get_sign_class(value), intensity, text, name, path=keys, **control
            )
