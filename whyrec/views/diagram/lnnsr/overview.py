"""LNNSR in one picture: attributes and histories flow through attention into two vectors."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import networkx as nx

from whyrec.data.dataset import SIDES, Side
from whyrec.data.names import capitalize_first
from whyrec.views.diagram.elements import (
    Box,
    Element,
    compute_colour_limit,
    create_element,
    create_formula,
    create_group,
    create_label,
    create_node_marker,
    create_rect,
    create_ribbon,
    create_slider,
    create_text,
    create_vector,
    format_curve,
)
from whyrec.views.diagram.frame import HEIGHT, Diagram, Scene
from whyrec.views.diagram.lnnsr.rows import Row, RowSelector, format_weight
from whyrec.views.diagram.score import ScoreColumn
from whyrec.views.diagram.state import create_navigation, create_toggle

_TOP, _SIDE_GAP, _GROUP_GAP, _MAX_PITCH = 62, 22, 10, 34
_MAX_ATTRIBUTE_ROWS = {"user": 8, "item": 5}
_MAX_HISTORY_ROWS = {"user": 4, "item": 3}
_BAND_HEIGHT = 30
"""The thickness of a ribbon whose weight is 1."""


class RowGroup(NamedTuple):
    """The rows that one attention sums."""

    side: Side
    mechanism: str
    rows: list[Row]
    top: float
    bottom: float


def layout_groups(selector: RowSelector) -> list[RowGroup]:
    """Each side's attributes and history, from the top down. A group takes at least two rows."""
    tables = {}
    for side in SIDES:
        tables[side, "attribute_attention"] = selector.list_attribute_rows(
            side, _MAX_ATTRIBUTE_ROWS[side]
        )
        tables[side, "history_attention"] = selector.list_history_rows(
            side, _MAX_HISTORY_ROWS[side]
        )
    row_count = sum(max(2, len(rows)) for rows in tables.values())
    pitch = min(_MAX_PITCH, (HEIGHT - _TOP - _SIDE_GAP - 2 * _GROUP_GAP - 6) / row_count)
    groups, y = [], _TOP
    for (side, mechanism), rows in tables.items():
        groups.append(RowGroup(side, mechanism, rows, y, y + pitch * max(2, len(rows))))
        y = groups[-1].bottom + (_GROUP_GAP if mechanism == "attribute_attention" else _SIDE_GAP)
    return groups


def create_row_control(diagram: Diagram, row: Row, key: str, **options: Any) -> dict[str, Any]:
    """The attributes of a mark that mutes `row`, or restores it."""
    tip = f"“{row.label}” gets {format_weight(row.weight)} of the attention."
    tip += f" Its weight comes from {row.note}." if row.field_index is not None else ""
    if row.edge is None:
        return diagram.create_control(key, tip, None, **options)
    hint = "Click to mute it." if row.weight else "It is muted; click to restore it."
    return diagram.create_control(key, tip, create_toggle("mute", row.edge), hint, **options)


def create_share_slider(diagram: Diagram, selector: RowSelector, index: int, box: Box) -> Element:
    field = selector.inspector.model.vocabulary.attribute_fields[index]
    shares = selector.inspector.shares
    label = capitalize_first(diagram.names.format_qualified_field(*field))
    action = None if diagram.compact or len(shares) < 2 else {"share": field}
    return create_slider(box, shares[index], label, f"share/{index}", action)


class Overview:
    def __init__(
        self, diagram: Diagram, selector: RowSelector, groups: list[RowGroup], score: ScoreColumn
    ) -> None:
        self.diagram, self.selector, self.groups, self.score = diagram, selector, groups, score
        self.boxes = {key: module.boxes[0] for key, module in diagram.modules.items()}
        self.strip_width = 0 if diagram.compact else 52
        self.flow = nx.DiGraph()
        for group in groups:
            nx.add_path(self.flow, [f"{group.side}-{group.mechanism}", group.side, "score"])
            self.flow.add_edges_from(
                (row.key, f"{group.side}-{group.mechanism}") for row in group.rows
            )

    def _get_path(self, key: str) -> list[str]:
        """The keys of the marks whose flow passes through `key`, or into which it flows."""
        return sorted({key, *nx.ancestors(self.flow, key), *nx.descendants(self.flow, key)})

    def build_scene(self) -> Scene:
        marks = [mark for side in SIDES for mark in self._create_side(side)]
        marks += [mark for group in self.groups for mark in self._create_rows(group)]
        interval = self.selector.inspector.interval
        marks += self.score.create_marks(interval["reached"] if interval else None)
        history = self.selector.inspector.sides["user"].history
        rows = [row for row in self.groups[1].rows if row.edge]
        caption = "A thicker band gets more attention."
        if not self.diagram.compact:
            caption += " Drag a granularity, or click a band to mute it."
        if len(rows) < len(history.weights):
            caption += (
                f" Of {len(history.weights):,} past {self.diagram.names.get_plural('item')}, the "
                f"{len(rows)} with most attention are drawn apart; they hold "
                f"{format_weight(sum(row.weight for row in rows))} of it."
            )
        return Scene(marks, caption)

    def _get_sum_box(self, group: RowGroup) -> Box:
        width = 8 if self.diagram.compact else 64
        y = (group.top + group.bottom - _BAND_HEIGHT) / 2
        return Box(self.boxes["vectors"].x - 13 - width, y, width, _BAND_HEIGHT)

    def _create_rows(self, group: RowGroup) -> Iterator[Element]:
        diagram, inputs = self.diagram, self.boxes["inputs"]
        is_history = group.mechanism == "history_attention"
        marker_x = inputs.right - 12 - (self.strip_width and self.strip_width + 6)
        if not is_history:
            noun = diagram.names.get_noun(group.side)
            yield create_text(
                f"end eyebrow tinted {group.side}", marker_x + 4, group.top - 8, noun, 150
            )
        if not group.rows:
            text = "no history" if is_history else "no attributes"
            yield create_text("end faint", marker_x + 4, (group.top + group.bottom) / 2, text)
            return
        pitch, target = (group.bottom - group.top) / len(group.rows), self._get_sum_box(group)
        band_x, band_y = self.boxes["attribute_attention"].x + 38, target.y
        band_y += _BAND_HEIGHT * (1 - sum(row.weight for row in group.rows)) / 2
        previous_field = None
        for index, row in enumerate(group.rows):
            y, path = group.top + (index + 0.5) * pitch, self._get_path(row.key)
            colour = group.side
            marker_side = SIDES[group.side == "user"] if is_history else group.side
            lane = f"M{marker_x} {y:.1f}H{band_x}"
            yield create_element("path", f"stroke lane {colour}", d=lane, data_path=" ".join(path))
            thickness = _BAND_HEIGHT * row.weight
            start = Box(band_x, y - max(thickness, 1) / 2, 0, max(thickness, 1))
            end = Box(target.x, band_y, 0, max(thickness, 0.6))
            band_y += thickness
            curve = format_curve(band_x, y, end.x, end.center_y)
            is_muted = row.edge and not row.weight
            band = [
                create_element("path", "stroke muted", d=curve)
                if is_muted
                else create_ribbon(colour, start, end, fill_opacity=0.42 + 0.16 * (index % 2)),
                create_element("path", "target thin", d=curve),
                create_text(
                    "end halo small strong",
                    band_x - 4,
                    y,
                    format_weight(row.weight),
                    data_name=f"weight/{row.key}",
                ),
                create_rect("target", Box(band_x - 36, y - pitch / 2, 36, pitch), 4),
            ]
            control = create_row_control(diagram, row, f"band/{row.key}", tab_stop=False)
            yield create_group("", band, path, data_trace=row.key, **control)
            height = min(16, pitch - 6)
            strip = Box(marker_x + 10, y - height / 2, self.strip_width, height)
            label = [
                *create_label(
                    "" if row.note else "faint",
                    Box(0, y - pitch / 2, marker_x - 9, pitch),
                    row.label,
                ),
                create_node_marker(marker_side, marker_x, y, 4),
                create_vector(colour, strip, row.vector, compute_colour_limit(row.vector))
                if strip.width
                else None,
                create_rect("target", Box(3, y - pitch / 2, inputs.width - 6, pitch), 5),
            ]
            tip = create_row_control(diagram, row._replace(edge=None), "")["data_tip"]
            control = diagram.create_control(
                row.key, tip, create_navigation(group.mechanism, group.side)
            )
            yield create_group("label", label, path, data_trace=row.key, **control)
            if row.field_index not in (None, previous_field):
                column, previous_field = self.boxes["granularity"], row.field_index
                box = Box(column.x + 4, y - 8, column.width - 8, 16)
                slider = create_share_slider(diagram, self.selector, row.field_index, box)
                keys = [
                    key
                    for other in group.rows
                    if other.field_index == row.field_index
                    for key in self._get_path(other.key)
                ]
                yield create_group("label", [create_rect("paper", box, 8), slider], keys)

    def _create_side(self, side: Side) -> Iterator[Element]:
        diagram, values, column = (
            self.diagram,
            self.selector.inspector.sides[side],
            self.boxes["vectors"],
        )
        groups = [group for group in self.groups if group.side == side]
        noun = diagram.names.get_noun(side)
        width = 14 if diagram.compact else 96
        center_y = sum(self._get_sum_box(group).center_y for group in groups) / 2
        vector_box = Box(column.center_x - width / 2 + 6, center_y - 22, width, 44)
        parts = {"attributes": values.attribute_sum, "history": values.history_sum}
        for half, (group, (label, vector)) in enumerate(zip(groups, parts.items(), strict=True)):
            box, key = self._get_sum_box(group), f"{side}-{group.mechanism}"
            inlet = Box(vector_box.x, vector_box.y + 22 * half, 0, 22)
            children = [
                create_ribbon(side, box, inlet, fill_opacity=0.2, pointer_events="none"),
                create_vector(side, box, vector, compute_colour_limit(vector)),
                None
                if diagram.compact
                else create_text("middle small faint", box.center_x, box.y - 7, label),
                create_rect("target", box.inset(-2), 3),
            ]
            tip = f"The {noun}'s {label}, added up with the attention as weights."
            action = create_navigation(group.mechanism, side)
            control = diagram.create_control(
                key, tip, action, "Click for the equation.", tab_stop=False
            )
            yield create_group("", children, self._get_path(key), data_trace=key, **control)
        gauge = self.score.gauge_box
        inlet = gauge._replace(y=gauge.y + 7 * SIDES.index(side), height=7)
        children = [
            create_ribbon(side, vector_box, inlet, fill_opacity=0.2, pointer_events="none"),
            create_vector(side, vector_box, values.vector, compute_colour_limit(values.vector)),
            create_formula("middle", vector_box.center_x, vector_box.y - 13, side[0].upper()),
            create_rect("target", vector_box.inset(-2), 3),
        ]
        tip = f"The {noun}'s vector, which joins its attributes and its history."
        control = diagram.create_control(
            side, tip, create_navigation("vectors", side), "Click for the equation."
        )
        yield create_group("", children, self._get_path(side), data_trace=side, **control)
