"""Heatmaps of GNN-A²'s self-attention weights and cosines, on fixed scales."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from whyrec.data.dataset import Side
from whyrec.data.names import DisplayNames
from whyrec.explain.mechanisms import MechanismAnalysis
from whyrec.models.gnna2.inspector import GnnA2Inspector
from whyrec.models.gnna2.lift import compute_log_lift
from whyrec.models.reference_distribution import Deviation
from whyrec.views.charts import style
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.forms import plot_heatmap
from whyrec.views.charts.leaders import find_leader
from whyrec.views.charts.plot import Spec
from whyrec.views.mechanisms.view import REMOVED

_LEADER_MARGIN = 0.03


class WeightMatrix(NamedTuple):
    title: str
    row_side: Side
    column_side: Side
    mechanism: str
    unit: str


WEIGHT_MATRICES = {
    "self_attention_user": WeightMatrix(
        "Self-attention, user side", "user", "user", "self_attention", "edge weight"
    ),
    "self_attention_item": WeightMatrix(
        "Self-attention, item side", "item", "item", "self_attention", "edge weight"
    ),
    "cosine": WeightMatrix("Cosine similarity", "user", "item", "fusion", "cosine"),
}
_CAPTIONS = {
    "edge weight": "An edge's weight is 1 + α, from 1 to 2. Hover for the typical weight.",
    "cosine": "The cosine of two embeddings: 1 points the same way, and −1 the opposite. Fusion "
    "gives more weight to a higher cosine. Hover for the observed lift: how much more often two "
    "values meet in the data than by chance.",
}
_PREDICATES = {
    "edge weight": {
        "high": "attend to each other unusually much",
        "low": "attend to each other unusually little",
        "largest": "attend to each other most",
    },
    "cosine": {
        "high": "are unusually alike",
        "low": "are unusually unlike",
        "largest": "are most alike",
    },
}


def _format_number(value: float) -> str:
    return style.format_signed(value).removeprefix("+")


def build_weight_table(
    inspector: GnnA2Inspector, names: DisplayNames, name: str
) -> pd.DataFrame | None:
    """The matrix `name`, labelled by node; None if the variant removes its mechanism."""
    matrix = WEIGHT_MATRICES[name]
    if matrix.mechanism not in inspector.model.mechanisms:
        return None
    rows, columns = inspector.sides[matrix.row_side], inspector.sides[matrix.column_side]
    return pd.DataFrame(
        inspector.cosine if name == "cosine" else rows.edge_weights,
        [node.format_label(names) for node in rows.nodes],
        [node.format_label(names) for node in columns.nodes],
    )


def _write_title(
    matrix: WeightMatrix, table: pd.DataFrame, deviation: Deviation, is_attribute: np.ndarray
) -> str:
    values, predicates = table.to_numpy(float, copy=True), _PREDICATES[matrix.unit]

    def describe_cell(row: int, column: int, predicate: str) -> str:
        nodes = f"“{table.index[row]}” and “{table.columns[column]}”"
        return f"{nodes} {predicates[predicate]}: {_format_number(values[row, column])}"

    if cell := deviation.outlier:
        direction = "high" if values[cell] > deviation.means[cell] else "low"
        mean = _format_number(deviation.means[cell])
        return f"{describe_cell(cell[0], cell[1], direction)}, against a typical {mean}"
    if matrix.row_side == matrix.column_side:
        values[np.tril_indices(len(values))] = np.nan
    if np.isnan(values).all():
        return "A single node attends only to itself"
    # The id nodes lead in nearly every pair, so the title compares attributes only.
    candidates = np.where(is_attribute, values, np.nan)
    if (~np.isnan(candidates)).sum() > 1:
        index = find_leader(candidates, _LEADER_MARGIN)
        if index is not None:
            return f"Among attributes, {describe_cell(*divmod(index, values.shape[1]), 'largest')}"
    low, high = _format_number(np.nanmin(values)), _format_number(np.nanmax(values))
    if low == high:
        return f"Every {matrix.unit} here is {low}"
    return f"These {matrix.unit}s run from {low} to {high}, with no clear leader"


def build_weight_chart(
    analysis: MechanismAnalysis, inspector: GnnA2Inspector, name: str
) -> Chart | MissingChart:
    matrix = WEIGHT_MATRICES[name]
    table = build_weight_table(inspector, analysis.context.names, name)
    if table is None or table.empty:
        return MissingChart(matrix.title, REMOVED if table is None else "One side has no nodes.")
    row_tokens = [node.token for node in inspector.sides[matrix.row_side].nodes]
    column_tokens = [node.token for node in inspector.sides[matrix.column_side].nodes]
    is_attribute = np.outer(row_tokens, column_tokens) > 0
    deviation = inspector.compute_deviation(
        name.removeprefix("self_attention_"), analysis.get_background
    )
    hover_texts = np.full(table.shape, "", object)
    for cell in zip(*np.nonzero(~np.isnan(deviation.means)), strict=True):
        hover_texts[cell] = f"<br>typical {_format_number(deviation.means[cell])}"
    colour_scale, limits = style.ATTENTION_SCALE, (1, 2)
    if name == "cosine":
        colour_scale, limits = style.SIMILARITY_SCALE, (-1, 1)
        observed, expected = inspector.lift.count_interactions(row_tokens, column_tokens)
        lifts = compute_log_lift(observed, expected)
        for cell in zip(*np.nonzero(is_attribute), strict=True):
            hover_texts[cell] += (
                f"<br>observed lift {style.format_signed(lifts[cell])} (log): "
                f"{observed[cell]:,.0f} records, {expected[cell]:,.0f} expected"
            )
    sides = [matrix.row_side] * len(row_tokens), [matrix.column_side] * len(column_tokens)
    plot = plot_heatmap(table, colour_scale, limits, matrix.unit, *sides)
    plot.traces[0]["hovertext"] = hover_texts.tolist()
    plot.traces[0]["hovertemplate"] = (
        f"%{{y}}<br>%{{x}}<br>{matrix.unit} %{{z:.3f}}%{{hovertext}}<extra></extra>"
    )
    if deviation.outlier:
        row, column = deviation.outlier
        outline: Spec = {"type": "rect", "line": {"color": style.NEGATIVE_COLOUR, "width": 2}}
        outline |= {"x0": column - 0.5, "x1": column + 0.5, "y0": row - 0.5, "y1": row + 0.5}
        plot = plot.with_layout(shapes=[outline])
    return Chart(_write_title(matrix, table, deviation, is_attribute), _CAPTIONS[matrix.unit], plot)
