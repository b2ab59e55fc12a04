"""The forms of the zoomed-in scenes: labelled matrices, bar lists and tables of dimensions."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from whyrec.data.names import DisplayNames
from whyrec.models.inspector import LoadingItems
from whyrec.views.charts.style import format_signed
from whyrec.views.diagram.elements import (
    OPACITY_EXPONENT,
    Box,
    Element,
    create_control,
    create_group,
    create_label,
    create_node_marker,
    create_rect,
    create_text,
    create_vector,
    get_sign_class,
)

MAX_DIMENSIONS = 64
"""A wider vector is drawn by its dimensions of largest magnitude."""


class Label(NamedTuple):
    key: str
    """The trace key of its row or column."""
    side: str
    text: str
    action: dict[str, Any] | None = None


def select_dimensions(importance: np.ndarray) -> np.ndarray:
    """The indices of at most MAX_DIMENSIONS dimensions, ascending."""
    return np.sort(np.argsort(-np.abs(importance), kind="stable")[:MAX_DIMENSIONS])


def create_row_labels(
    box: Box, labels: Sequence[Label], selected: str = "", hint: str = "Click for its equation."
) -> list[Element]:
    """A right-aligned label per equal row of `box`."""
    marks, height = [], box.height / max(1, len(labels))
    for index, label in enumerate(labels):
        row = Box(box.x, box.y + index * height, box.width, height)
        children = [
            *create_label("", row._replace(width=row.width - 19), label.text),
            create_node_marker(label.side, row.right - 10, row.center_y, 4),
            create_rect("target", row.inset(1), 5),
        ]
        tip = f"{label.text}. {hint}" if label.action else label.text
        control = create_control(label.key, tip, label.action, tab_stop=not index)
        classes = "selected" if label.key == selected else ""
        marks.append(create_group(classes, children, **control))
    return marks


def create_matrix(
    box: Box,
    title: str,
    row_count: int,
    columns: Sequence[Label],
    create_entry: Callable[[int, int, Box], Element],
) -> list[Element]:
    """Fill `box` with `create_entry(row, column, cell)`, with slanted column labels beneath."""
    marks = [create_text("title", box.x, box.y - 15, title)]
    width, height = box.width / max(1, len(columns)), box.height / max(1, row_count)
    for column, label in enumerate(columns):
        x, y = box.x + (column + 0.5) * width, box.bottom + 9
        slant = f"rotate(-38 {x:.1f} {y:.1f})"
        marks.append(create_node_marker(label.side, x, y, 3))
        marks.append(create_text("end small", x - 7, y, label.text, 150, transform=slant))
    for row, column in np.ndindex(row_count, len(columns)):
        cell = Box(box.x + column * width, box.y + row * height, width, height)
        marks.append(create_entry(row, column, cell))
    return marks


def create_bar_list(box: Box, terms: Sequence[tuple[str, float]]) -> list[Element]:
    """A row per (label, value), with a bar from a shared zero."""
    values = [0.0, *(value for _, value in terms)]
    unit = (box.width - 330) / ((max(values) - min(values)) or 1)
    zero, pitch = box.x + 330 - min(values) * unit, min(40, box.height / max(1, len(terms)))
    marks = [create_rect("track", Box(zero, box.y, 1, pitch * len(terms)))]
    for index, (label, value) in enumerate(terms):
        y = box.y + (index + 0.5) * pitch
        bar = Box(zero + min(0, value) * unit, y - 0.3 * pitch, abs(value) * unit, 0.6 * pitch)
        marks += [
            create_text("end large", box.x + 245, y, label, 270),
            create_text(
                "end large strong", box.x + 310, y, format_signed(value, 3), data_name=label
            ),
            create_rect(f"fill {get_sign_class(value)}", bar, 3),
        ]
    return marks


def create_dimension_table(
    box: Box,
    labels: Sequence[Label],
    values: np.ndarray,
    limit: float,
    dimensions: np.ndarray,
    is_gate: bool = False,
) -> list[Element]:
    """A vector per label in `box`, with labels on the left and dimension numbers below."""
    height, width = box.height / max(1, len(labels)), box.width / len(dimensions)
    marks = create_row_labels(Box(box.x - 190, box.y, 188, box.height), labels)
    for index, label in enumerate(labels):
        row = Box(box.x, box.y + index * height + 0.5, box.width, height - 1)
        colour, exponent = ("attention", 1) if is_gate else (label.side, OPACITY_EXPONENT)
        marks.append(create_vector(colour, row, values[index, dimensions], limit, exponent))
    for column, dimension in enumerate(dimensions.tolist()):
        x = box.x + (column + 0.5) * width
        if width > 16 or column % 2:
            marks.append(create_text("middle small faint", x, box.bottom + 9, str(dimension + 1)))
    return marks


def create_dimension_card(
    names: DisplayNames, loading_items: LoadingItems, dimension: int, y: float
) -> list[Element]:
    """The items at the two ends of `dimension`."""
    marks = [create_text("end title", 180, y + 17, f"Dimension {dimension + 1}")]
    headings = f"{names.get_plural('item')} highest on it", "and lowest"
    for x, heading, items in zip((196, 580), headings, loading_items, strict=True):
        marks.append(create_text("eyebrow faint", x, y, heading))
        for row, item_id in enumerate(names.data.items.index[items[dimension]], 1):
            marks.append(
                create_text("", x, y + 17 * row, names.format_entity("item", item_id), 370)
            )
    return marks
