"""The element tree and its basic marks. A string child is always text, never markup.

The renderer interprets these attributes: `data-trace` is the key that an element highlights on
hover or focus, `data-path` lists the keys that highlight it, `data-tip` is its description, and
`data-action` is the JSON that a click sends to `DiagramState.apply_action`.
"""

import json
import re
import textwrap
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from whyrec.views.charts.style import format_signed

type Element = list[Any]
"""[tag, attributes, *children]."""

OPACITY_EXPONENT = 0.7
"""Below 1, so that small values stay visible."""
_CHARACTER_WIDTH = 5.3
_TWO_LINE_HEIGHT = 23
_VARIABLE = re.compile(r"\b([A-Za-zα-ωê]|i[jk]|ji)\b")
_OPACITY_LEVELS = 5


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height

    @property
    def center_x(self) -> float:
        return self.x + self.width / 2

    @property
    def center_y(self) -> float:
        return self.y + self.height / 2

    def inset(self, margin: float) -> Box:
        return Box(
            self.x + margin, self.y + margin, self.width - 2 * margin, self.height - 2 * margin
        )


def create_element(tag: str, classes: str = "", *children: Any, **attributes: Any) -> Element:
    """Underscores in attribute names become hyphens; None attributes and children are dropped."""
    values = {"class": classes} if classes else {}
    for name, value in attributes.items():
        if value is not None:
            is_float = isinstance(value, float | np.floating)
            values[name.replace("_", "-")] = f"{value:.4g}" if is_float else str(value)
    return [tag, values, *(child for child in children if child is not None)]


def create_group(
    classes: str, children: Iterable[Element | None], path: Iterable[str] = (), **attributes: Any
) -> Element:
    """`path` lists the trace keys that highlight the group."""
    return create_element("g", classes, *children, data_path=" ".join(path) or None, **attributes)


def create_control(
    key: str, tip: str, action: Mapping[str, Any] | None = None, tab_stop: bool = True
) -> dict[str, Any]:
    """The attributes of a focusable element. Arrow keys reach one that is not a `tab_stop`."""
    return {
        "data_key": key,
        "data_tip": tip,
        "data_action": action and json.dumps(action),
        "role": "button" if action else "img",
        "tabindex": 0 if tab_stop else -1,
    }


def create_rect(classes: str, box: Box, radius: float = 0, **attributes: Any) -> Element:
    return create_element("rect", classes, **box._asdict(), rx=radius or None, **attributes)


def truncate_text(text: str, max_width: float) -> str:
    """Shorten `text` to about `max_width` pixels at the default font size."""
    if 2.1 * len(text) * _CHARACTER_WIDTH <= max_width:
        return text
    widths = [
        2.1 if unicodedata.east_asian_width(character) in "WF" else 1 + 0.25 * character.isupper()
        for character in text
    ]
    count = int(np.searchsorted(np.cumsum(widths), max_width / _CHARACTER_WIDTH, "right"))
    return text if count >= len(text) else f"{text[: count - 1].rstrip()}…"


def create_text(
    classes: str, x: float, y: float, text: str, max_width: float = 0, **attributes: Any
) -> Element:
    text = truncate_text(text, max_width) if max_width else text
    return create_element("text", classes, text, x=x, y=y, **attributes)


def create_label(classes: str, box: Box, text: str) -> list[Element]:
    """Right-aligned `text`. If it is too wide and `box` is tall enough, it takes two lines."""
    width = box.width - 4
    if truncate_text(text, width) == text or box.height < _TWO_LINE_HEIGHT:
        return [create_text(f"end {classes}", box.right, box.center_y, text, width)]
    first, separator, rest = text.partition(": ")
    first += separator.strip()
    if not separator or any(truncate_text(line, width) != line for line in (first, rest)):
        first = textwrap.wrap(text, len(truncate_text(text, width)) - 1)[0]
    return [
        create_text(f"end {classes}", box.right, box.center_y + offset, line, width)
        for offset, line in ((-6, first), (6, text[len(first) :].strip()))
    ]


def create_formula(classes: str, x: float, y: float, formula: str) -> Element:
    """`_k` and `_{ik}` in `formula` are subscripts. It must not contain users' text."""
    spans = []
    for index, part in enumerate(re.split(r"_(\{[^}]*\}|\w)", formula)):
        pieces = [
            create_element("tspan", "variable", piece) if position % 2 else piece
            for position, piece in enumerate(_VARIABLE.split(part.strip("{}")))
        ]
        offset = 4 if index % 2 else -4 if index else None
        spans.append(create_element("tspan", "subscript" * (index % 2), *pieces, dy=offset))
    return create_element("text", f"formula {classes}", *spans, x=x, y=y)


def format_number(value: float, digits: int = 2) -> str:
    return format_signed(float(value), digits).removeprefix("+")


def get_sign_class(value: float) -> str:
    return "positive" if value >= 0 else "negative"


def format_curve(start_x: float, start_y: float, end_x: float, end_y: float) -> str:
    """The path data of a cubic curve that is horizontal at both ends."""
    middle = (start_x + end_x) / 2
    return (
        f"M{start_x:.1f} {start_y:.1f}C{middle:.1f} {start_y:.1f} {middle:.1f} {end_y:.1f} "
        f"{end_x:.1f} {end_y:.1f}"
    )


def create_ribbon(classes: str, start: Box, end: Box, **attributes: Any) -> Element:
    """A band from the right edge of `start` to the left edge of `end`."""
    top = format_curve(start.right, start.y, end.x, end.y)
    bottom = format_curve(end.x, end.bottom, start.right, start.bottom)
    return create_element("path", f"fill {classes}", d=f"{top}L{bottom[1:]}Z", **attributes)


def compute_colour_limit(*arrays: np.ndarray) -> float:
    """The magnitude that gets the full colour: a high quantile, so outliers saturate."""
    magnitudes = np.sort(np.abs(np.concatenate([array.ravel() for array in arrays])))
    return float(magnitudes[len(magnitudes) * 19 // 20 :][:1].sum()) or 1.0


def create_vector(
    colour: str, box: Box, values: np.ndarray, limit: float, exponent: float = OPACITY_EXPONENT
) -> Element:
    """A cell per dimension: `colour` if positive, grey if negative, and opaque at `limit`."""
    magnitudes = np.minimum(np.abs(values) / limit, 1) ** exponent
    segments = defaultdict(str)
    for index, level in enumerate(
        np.rint(np.copysign(magnitudes, values) * _OPACITY_LEVELS).tolist()
    ):
        segments[level] += f"M{index} 0v1"
    step = box.width / len(values)
    negative_classes = "negative" if colour == "positive" else "neutral"
    cells = [
        ["path", {"class": negative_classes * (level < 0), "d": path, "opacity": opacity}]
        for level, path in segments.items()
        if (opacity := round(abs(level) / _OPACITY_LEVELS * (0.95 if level > 0 else 0.55), 2))
    ]
    transform = f"matrix({step:.4f} 0 0 {box.height:.1f} {box.x + step / 2:.2f} {box.y:.1f})"
    strip = create_group("cells", cells, transform=transform, stroke_width=1 - (step > 6) / step)
    return create_group(colour, [create_rect("strip", box, 2), strip])


def create_node_marker(side: str, x: float, y: float, radius: float = 4.5) -> Element:
    """A circle for the user's side and a square for the item's, as in the charts."""
    box = Box(x - radius, y - radius, 2 * radius, 2 * radius)
    return create_rect(f"fill {side}", box, radius if side == "user" else 1.5)


def create_cell(
    box: Box, colour: str, intensity: float, text: str, name: str, **attributes: Any
) -> Element:
    """A matrix cell with `intensity` from 0 to 1. `name` identifies the number in `text`."""
    if box.width < 34:
        text = re.sub(r"^([+−]?)0\.", r"\1.", text).removeprefix("+")
    size = "small" if box.width < 40 else ""
    marks = [
        create_rect("paper", box.inset(1), 3),
        create_rect(
            f"fill {colour}", box.inset(1), 3, fill_opacity=0.06 + 0.66 * min(intensity, 1)
        ),
        create_text(f"middle {size}", box.center_x, box.center_y, text, data_name=name)
        if box.width >= 21
        else None,
        create_rect("target", box.inset(1), 3),
    ]
    return create_group("cell", marks, **attributes)


def create_slider(
    box: Box, value: float, label: str, key: str, action: Mapping[str, Any] | None
) -> Element:
    """A value from 0 to 1, which can be dragged if there is an `action`."""
    track = Box(box.x + 6, box.center_y - 2, box.width - 38, 4)
    marks = [
        create_rect("track", track, 2),
        create_rect("fill level", track._replace(width=track.width * value), 2),
        create_element("circle", "thumb", cx=track.x, cy=box.center_y, r=4.5) if action else None,
        create_text("end small", box.right - 2, box.center_y, f"{value:.0%}", data_name=key),
        create_rect("target", box, 4),
    ]
    attributes = {"style": f"--value:{value:.4f};--length:{track.width:.1f}px"}
    if action:
        tip = f"{label} has {value:.0%} of the granularity. Drag it; the others share the rest."
        attributes |= create_control(key, tip, action)
        attributes |= {"role": "slider", "aria_valuenow": f"{value:.2f}", "aria_valuemax": "1"}
    return create_group("attention", marks, **attributes)
