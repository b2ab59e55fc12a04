"""A module's equation with one pair's numbers in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whyrec.views.diagram.elements import (
    Box,
    Element,
    compute_colour_limit,
    create_control,
    create_formula,
    create_group,
    create_rect,
    create_text,
    create_vector,
    format_number,
)
from whyrec.views.diagram.frame import HEIGHT, WIDTH, Scene
from whyrec.views.diagram.matrices import (
    Label,
    create_bar_list,
    create_row_labels,
    select_dimensions,
)

MAX_TERM_COUNT = 8
_PICKER_WIDTH = 190
_VECTOR_X, _VECTOR_WIDTH = 610, 288


class Term(NamedTuple):
    operator: str
    """What precedes the vector, such as "+ 1.52 ×"."""
    label: str
    colour: str
    vector: np.ndarray
    note: str = ""
    """Where the coefficient comes from."""


@dataclass(frozen=True)
class WorkedEquation:
    formulas: Sequence[str]
    terms: Sequence[Term]
    """The last is the result."""
    format_arithmetic: Callable[[int], str]
    """Returns the computation of the result in the dimension with that index."""
    caption: str


def list_weighted_terms(
    labels: Sequence[Label], weights: np.ndarray, vectors: np.ndarray, notes: Sequence[str]
) -> list[Term]:
    """The addends of Σ weight × vector; those past MAX_TERM_COUNT by weight are summed."""
    order = np.argsort(-weights, kind="stable")
    count = len(order) if len(order) <= MAX_TERM_COUNT else MAX_TERM_COUNT - 1
    terms = [
        Term(
            f"{'+ ' if position else ''}{weights[index]:.3f} ×",
            labels[index].text,
            labels[index].side,
            vectors[index],
            notes[index],
        )
        for position, index in enumerate(order[:count].tolist())
    ]
    if len(rest := order[count:]):
        label = f"{len(rest):,} more, weighted"
        terms.append(Term("+", label, labels[rest[0]].side, weights[rest] @ vectors[rest]))
    return terms


def _create_formulas(box: Box, formulas: Sequence[str]) -> list[Element]:
    top = box.center_y - 13 * (len(formulas) - 1)
    lines = [
        create_formula("middle", box.center_x, top + 26 * index, formula)
        for index, formula in enumerate(formulas)
    ]
    return [create_rect("panel", box, 9), *lines]


def build_equation_scene(
    equation: WorkedEquation, choices: Sequence[Label], selected: str
) -> Scene:
    """`choices` are the nodes that the equation can be shown for."""
    left, terms = _PICKER_WIDTH + 8, equation.terms
    picker = Box(4, 30, _PICKER_WIDTH - 8, min(HEIGHT - 38, 30 * len(choices)))
    marks = [
        create_rect("panel", Box(0, 0, _PICKER_WIDTH, HEIGHT), 9),
        create_text("end eyebrow faint", _PICKER_WIDTH - 10, 17, "Numbers for"),
        *create_row_labels(picker, choices, selected),
        *_create_formulas(Box(left, 0, WIDTH - left, 74), equation.formulas),
    ]
    dimensions = select_dimensions(terms[-1].vector)
    pitch = min(52, 290 / len(terms))
    rows = [
        Box(_VECTOR_X, 104 + index * pitch, _VECTOR_WIDTH, pitch).inset(pitch * 0.14)
        for index in range(len(terms))
    ]
    rows = [row._replace(x=_VECTOR_X, width=_VECTOR_WIDTH) for row in rows]
    for term, row in zip(terms, rows, strict=True):
        weight = "strong" if term.operator.startswith("=") else ""
        if weight:
            marks.append(create_rect("track", Box(left + 130, row.y - pitch * 0.14, 640, 1)))
        vector = term.vector[dimensions]
        limit = 1 if term.colour == "attention" else compute_colour_limit(vector)
        marks += [
            create_text("end small faint", left + 122, row.center_y, term.note),
            create_text("end large strong", left + 205, row.center_y, term.operator),
            create_text(weight, left + 214, row.center_y, term.label, 190),
            create_vector(term.colour, row, vector, limit),
        ]
    largest = int(np.abs(terms[-1].vector).argmax())
    width = _VECTOR_WIDTH / len(dimensions)
    for column, dimension in enumerate(dimensions.tolist()):
        box = Box(_VECTOR_X + column * width, 102, width, pitch * len(terms) + 4)
        arithmetic = f"In dimension {dimension + 1}:  {equation.format_arithmetic(dimension)}"
        numbers = [
            create_text("end", WIDTH - 14, row.center_y, format_number(term.vector[dimension], 3))
            for term, row in zip(terms, rows, strict=True)
        ]
        numbers += [
            create_rect("spotlight", box, 2),
            create_text("end small faint", WIDTH - 14, 92, f"dimension {dimension + 1}"),
            create_text("middle large strong", (left + WIDTH) / 2, box.bottom + 30, arithmetic),
        ]
        key = f"dimension-{dimension + 1}"
        control = create_control(key, arithmetic, tab_stop=dimension == largest)
        control |= {"data_trace": key, "data_tip": None, "aria_label": arithmetic}
        marks.append(create_group("", [create_rect("target", box)], **control))
        classes = "latent default" if dimension == largest else "latent"
        marks.append(create_group(classes, numbers, [key]))
    return Scene(marks, f"{equation.caption} Point at a dimension to see its arithmetic.")


def build_sum_scene(
    formula: str, terms: Sequence[tuple[str, float]], total_label: str, caption: str
) -> Scene:
    """An equation whose `terms` are scalars."""
    total = f"= {total_label}", sum(value for _, value in terms)
    marks = _create_formulas(Box(0, 0, WIDTH, 74), [formula])
    return Scene(marks + create_bar_list(Box(140, 96, 660, HEIGHT - 110), [*terms, total]), caption)
