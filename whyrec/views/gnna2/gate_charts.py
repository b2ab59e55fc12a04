"""Broad attention's gate per node and dimension, and each dimension's effect on the output."""

import numpy as np
import pandas as pd

from whyrec.context import RunContext
from whyrec.data.names import DisplayNames, join_with_and
from whyrec.models.gnna2.inspector import GnnA2Inspector
from whyrec.views.charts import style
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.forms import plot_bars, plot_heatmap
from whyrec.views.charts.leaders import find_leader
from whyrec.views.mechanisms.attention_charts import MIN_RELATIVE_EFFECT
from whyrec.views.mechanisms.view import REMOVED

MAX_DIMENSION_COUNT, MAX_BAR_COUNT = 16, 8
_UNIFORM_TOLERANCE = 0.05
_RELATIVE_LEADER_MARGIN = 0.2


def build_gate_table(inspector: GnnA2Inspector, names: DisplayNames) -> pd.DataFrame | None:
    """[nodes, d], labelled by node; None if the variant has no gate."""
    gates = [values.gate for values in inspector.sides.values() if values.gate is not None]
    labels = [node.format_label(names) for node in inspector.nodes]
    return pd.DataFrame(np.concatenate(gates), labels) if gates else None


def _write_gate_title(table: pd.DataFrame, is_attribute: np.ndarray) -> str:
    distances = (table - table.median()).abs().mean(axis=1).to_numpy()
    if distances.max() < _UNIFORM_TOLERANCE:
        return "The gate treats every node much alike"
    id_distances = distances[~is_attribute]
    if len(id_distances) == 2 and 0 < 2 * distances[is_attribute].max(initial=0) < min(
        id_distances
    ):
        id_labels = join_with_and(f"“{label}”" for label in table.index[~is_attribute])
        return f"The gate sets {id_labels} apart from the attributes"
    if (index := find_leader(distances, _RELATIVE_LEADER_MARGIN * distances.max())) is not None:
        return f"The gate treats “{table.index[index]}” least like the other nodes"
    return "The gate differs from node to node, and no single one stands out"


def build_gate_chart(context: RunContext, inspector: GnnA2Inspector) -> Chart | MissingChart:
    table = build_gate_table(inspector, context.names)
    if table is None or table.empty:
        reason = REMOVED if table is None else "This pair has no nodes."
        return MissingChart("What does each node's gate let through?", reason)
    title = _write_gate_title(table, np.array([node.token > 0 for node in inspector.nodes]))
    dimensions = np.argsort(-np.abs(inspector.gate_effects), kind="stable")[:MAX_DIMENSION_COUNT]
    caption = (
        "0 blocks a dimension of a node's message, and 1 lets it through. The dimensions that "
        f"move this score most are on the left; {len(dimensions)} of {table.shape[1]} are drawn."
    )
    table = table[dimensions].rename(columns=lambda index: str(index + 1))
    sides = [node.side for node in inspector.nodes]
    plot = plot_heatmap(table, style.ATTENTION_SCALE, (0, 1), "gate", sides)
    plot.traces[0]["hovertemplate"] = "%{y}<br>dimension %{x}<br>%{z:.3f}<extra></extra>"
    x_axis = {
        "tickangle": 0,
        "side": "bottom",
        "tickfont": {"size": 10},
        "title": {"text": "dimension"},
    }
    return Chart(title, caption, plot.with_layout(xaxis=x_axis, height=plot.layout["height"] + 20))


def build_gate_effects_chart(
    context: RunContext, inspector: GnnA2Inspector
) -> Chart | MissingChart:
    if not inspector.model.settings.broad or not inspector.nodes:
        reason = "This pair has no nodes." if inspector.model.settings.broad else REMOVED
        return MissingChart("Which of the gate's dimensions move this score?", reason)
    dimensions = np.argsort(-np.abs(inspector.gate_effects), kind="stable")[:MAX_BAR_COUNT]
    effects = inspector.gate_effects[dimensions]
    highest, lowest = (
        context.names.build_name_table("item", items[dimensions, 0])["name"]
        for items in inspector.loading_items
    )
    labels = [
        f"{dimension + 1}: {high} against {low}"
        for dimension, high, low in zip(dimensions, highest, lowest, strict=True)
    ]
    title = "Several of the gate's dimensions move this score about as much"
    if abs(effects[0]) < MIN_RELATIVE_EFFECT * context.baseline.output_std:
        title = "No dimension of the gate moves this score much"
    elif find_leader(np.abs(effects), _RELATIVE_LEADER_MARGIN * abs(effects[0])) is not None:
        title = (
            f"The dimension that sets “{highest[0]}” against “{lowest[0]}” moves this score most "
            f"({style.format_signed(effects[0])})"
        )
    caption = (
        "A bar is what the output loses when that dimension is shut in every node; the bars need "
        f"not add up. Each dimension is named by the {context.names.get_plural('item')} at its two "
        f"ends. The {len(effects)} largest of {len(inspector.gate_effects)} are drawn."
    )
    table = pd.DataFrame({"label": labels, "effect": effects})
    return Chart(title, caption, plot_bars(table, "effect", context.scale.unit))
