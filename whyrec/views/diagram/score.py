"""The score column of both diagrams: the gauge, the addends of the output, and `hybrid`'s term."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from whyrec.views.charts.style import format_signed
from whyrec.views.diagram.elements import (
    Box,
    Element,
    create_element,
    create_group,
    create_rect,
    create_text,
    format_number,
    get_sign_class,
)
from whyrec.views.diagram.frame import HEIGHT, Diagram, Module, Scene
from whyrec.views.diagram.matrices import create_bar_list
from whyrec.views.diagram.worked_equation import build_sum_scene

GAUGE_RADIUS = 44
_GAUGE_ANGLE = 1.5 * math.pi
_ITEM_TERM_HEIGHT = 108
_MAX_ITEM_ROWS = 14


class ScoreColumn:
    """`terms` maps a label to an addend of the network's output."""

    def __init__(
        self, diagram: Diagram, x: float, terms: Mapping[str, float], gauge_y: float
    ) -> None:
        self.diagram, self.terms, self.gauge_y = diagram, dict(terms), gauge_y
        pair = diagram.pair
        self.box = Box(x, 0, diagram.width - x, HEIGHT)
        self.item_terms: list[tuple[str, float]] | None = None
        if (item_terms := pair.context.model.get_item_similarity_terms(pair.pair)) is not None:
            items, addends = item_terms
            order = np.argsort(-np.abs(addends), kind="stable")
            titles = diagram.names.build_name_table("item", items[order])["name"]
            self.item_terms = list(zip(titles, addends[order].tolist(), strict=True))
            self.terms["Item to item"] = float(addends.sum())
            self.box = self.box._replace(height=HEIGHT - _ITEM_TERM_HEIGHT - 5)
            self.gauge_y = 96
        if policy := pair.context.model.policy:
            self.terms["Policy"] = float(policy.offsets[pair.pair.item.index])

    @property
    def gauge_box(self) -> Box:
        """Where the ribbons that lead to the score end."""
        return Box(self.box.center_x - GAUGE_RADIUS - 5, self.gauge_y - 7, 0, 14)

    def create_modules(self, description: str) -> list[Module]:
        modules = [Module("score", "Score", description, (self.box,))]
        if self.item_terms is not None:
            wording = self.diagram.names.wording
            box = Box(self.box.x, self.box.bottom + 5, self.box.width, _ITEM_TERM_HEIGHT)
            description = (
                f"This variant also has a table of which {wording.items} go together. Each past "
                f"{wording.item} adds its own weight for this one, straight to the score."
            )
            modules.insert(0, Module("item_to_item", "Item to item", description, (box,)))
        return modules

    def _get_gauge_point(self, output: float, radius: float = GAUGE_RADIUS) -> tuple[float, str]:
        """The angle of `output` from the gauge's start, and its coordinates."""
        scale = self.diagram.scale
        fraction = (float(scale.to_score(output)) - scale.low) / ((scale.high - scale.low) or 1)
        angle = _GAUGE_ANGLE * min(1, max(0, fraction))
        x = self.box.center_x + radius * math.sin(angle - _GAUGE_ANGLE / 2)
        y = self.gauge_y - radius * math.cos(angle - _GAUGE_ANGLE / 2)
        return angle, f"{x:.1f} {y:.1f}"

    def _create_arc(
        self, classes: str, low: float, high: float, width: float, radius: float = GAUGE_RADIUS
    ) -> Element:
        (start_angle, start), (end_angle, end) = (
            self._get_gauge_point(output, radius) for output in (low, high)
        )
        path = f"M{start}A{radius} {radius} 0 {int(end_angle - start_angle > math.pi)} 1 {end}"
        return create_element("path", f"stroke edge {classes}", d=path, stroke_width=width)

    def create_marks(self, interval: Sequence[float] | None = None) -> list[Element]:
        diagram, box = self.diagram, self.box
        scale, output, x = diagram.scale, diagram.pair.output, box.center_x
        marks = [
            create_group("", [self._create_arc("neutral", -math.inf, math.inf, 8)], opacity=0.2),
            self._create_arc("attention", -math.inf, output, 8),
            create_text(
                "middle score", x, self.gauge_y, scale.format_score(output), data_name="score"
            ),
        ]
        if diagram.state.intervention:
            before = diagram.original.output
            _, inner = self._get_gauge_point(before, GAUGE_RADIUS - 7)
            _, outer = self._get_gauge_point(before, GAUGE_RADIUS + 7)
            text = f"was {scale.format_score(before)}"
            marks += [
                create_element(
                    "path", "stroke edge negative", d=f"M{inner}L{outer}", stroke_width=2
                ),
                create_text(
                    "middle strong tinted negative", x, self.gauge_y + 35, text, data_name="was"
                ),
            ]
        y = self.gauge_y + 68
        if interval:
            interval = [endpoint + self.terms.get("Policy", 0) for endpoint in interval]
            text = " to ".join(map(scale.format_score, interval))
            marks += [
                self._create_arc("item", interval[0], interval[1], 3, GAUGE_RADIUS + 9),
                create_text("middle strong", x, y - 10, text, data_name="interval"),
                create_text("middle small faint", x, y + 3, "when blurred"),
            ]
            y += 26
        pitch = min(32, (box.bottom - y - 36) / len(self.terms))
        marks += _create_addends(Box(box.x + 8, y, box.width - 16, pitch), self.terms.items())
        y, unit = y + pitch * len(self.terms), scale.unit
        if diagram.state.intervention:
            unit += f", was {format_number(diagram.original.output)}"
        marks += [
            create_rect("track", Box(box.x + 8, y - 4, box.width - 16, 1)),
            create_text(
                "end strong", box.right - 8, y + 8, format_number(output), data_name="output"
            ),
            create_text("end small faint", box.right - 8, y + 21, unit),
            create_text("strong", box.x + 8, y + 8, "Sum"),
        ]
        if self.item_terms is not None:
            first_row = Box(box.x + 8, box.bottom + 42, box.width - 16, 25)
            marks += _create_addends(first_row, self.item_terms[:3])
        return marks

    def build_item_term_scene(self, as_equation: bool) -> Scene:
        terms = list(self.item_terms or ())
        noun = self.diagram.names.get_plural("item")
        if rest := terms[_MAX_ITEM_ROWS:]:
            terms[_MAX_ITEM_ROWS:] = [
                (f"{len(rest):,} more {noun}", sum(value for _, value in rest))
            ]
        caption = (
            f"What each of the past {noun} adds for this one, in {self.diagram.scale.unit}. "
            "This pair's own record is never among them."
        )
        if as_equation:
            return build_sum_scene("s = Σ_j w · B_{ji}", terms, "Item to item", caption)
        return Scene(create_bar_list(Box(180, 30, 620, HEIGHT - 60), terms), caption)

    def build_equation(self, formula: str) -> Scene:
        scale, output = self.diagram.scale, self.diagram.pair.output
        caption = (
            f"The parts add up to {format_number(output, 3)} {scale.unit}, which is a score of "
            f"{scale.format_score(output)}. Each includes the factor that calibrates the network."
        )
        formula += " + s" * (self.item_terms is not None) + " + policy" * ("Policy" in self.terms)
        return build_sum_scene(formula, list(self.terms.items()), scale.unit, caption)


def _create_addends(first_row: Box, terms: Iterable[tuple[str, float]]) -> list[Element]:
    terms, marks = list(terms), []
    limit = max((abs(value) for _, value in terms), default=0) or 1
    for index, (label, value) in enumerate(terms):
        y = first_row.y + index * first_row.height
        length = max(1.5, first_row.width * abs(value) / limit)
        marks += [
            create_text("small", first_row.x, y, label, (first_row.width - 26) * 1.12),
            create_text(
                "end small strong", first_row.right, y, format_signed(value), data_name=label
            ),
            create_rect(f"fill {get_sign_class(value)}", Box(first_row.x, y + 7, length, 4), 2),
        ]
    return marks
