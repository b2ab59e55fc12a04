"""Charts of a mechanism's weights next to the measured effects."""

import numpy as np
import pandas as pd

from whyrec.data.names import capitalize_first
from whyrec.explain.mechanisms import MechanismAnalysis
from whyrec.views.charts import style
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.plot import (
    Plot,
    compute_padded_range,
    compute_plot_height,
    create_axis,
    create_label_axis,
)
from whyrec.views.charts.traces import Z_95, create_bar_trace, create_text_trace
from whyrec.views.mechanisms.view import MECHANISM_TITLES, REMOVED

MAX_ROW_COUNT = 14
MIN_RELATIVE_EFFECT = 0.05
"""An output change is negligible below this fraction of the outputs' standard deviation."""
_UNIFORM_TOLERANCE = 0.03
"""Weights whose range is below this fraction of their mean count as uniform."""
_VALUE_LABEL_WIDTH = 0.35
"""As a fraction of the longest bar."""


def describe_uniform_output(analysis: MechanismAnalysis, mechanism: str) -> str:
    """How the score changes when `mechanism` is made uniform."""
    scale, output = analysis.context.scale, analysis.explainer.output
    uniform_output = analysis.explainer.compute_uniform_output(mechanism)
    before, after = scale.format_score(output), scale.format_score(uniform_output)
    change = f"stays at {before}" if before == after else f"goes from {before} to {after}"
    return (
        f"With {MECHANISM_TITLES[mechanism]} made uniform, the score {change} "
        f"({style.format_signed(uniform_output - output, 3)} {scale.unit})."
    )


def describe_agreement(analysis: MechanismAnalysis, mechanism: str, weights: np.ndarray) -> str:
    """Whether the `weights` of `mechanism` correlate significantly with the effects."""
    title = capitalize_first(MECHANISM_TITLES[mechanism])
    if np.ptp(weights) <= _UNIFORM_TOLERANCE * np.mean(weights):
        return f"{title} weighs them all nearly alike"
    if (correlation := analysis.compute_agreement(mechanism)) is None:
        return f"{title} has too little here to set against the measured effects"
    verb = "does not clearly follow"
    # Under independence, a rank correlation has the standard error 1 / √(n − 1).
    if abs(correlation) > max(0.3, Z_95 / np.sqrt(len(weights) - 1)):
        verb = "closely follows" if correlation > 0.7 else "partly follows"
        verb = verb if correlation > 0 else "points away from"
    return (
        f"{title} {verb} the measured effects (rank correlation {style.format_signed(correlation)})"
    )


def plot_weights(
    table: pd.DataFrame, weight: str, reference: str, number_format: str, effect: str | None = None
) -> Plot:
    """Plot a bar per row of `table`, which has `label` and `side` columns.

    Args:
        table: A row per bar. Its column names are the axis titles and the legend entries.
        weight: The column of bar lengths.
        reference: The column of values that are drawn as a tick on each bar.
        number_format: The format spec of the weights.
        effect: A column of effects, which are drawn as bars on a second axis.
    """
    labels, rows = table["label"], list(range(len(table)))
    bars = create_bar_trace(labels, table[weight], style.ATTENTION_COLOUR, None, number_format)
    bars |= {"showlegend": False, "textposition": "none"}
    tick_line = {"width": 2.5, "color": style.SERIES_COLOURS[1]}
    ticks = {
        "type": "scatter",
        "mode": "markers",
        "name": reference,
        "marker": {"symbol": "line-ns", "size": 20, "line": tick_line},
        "x": table[reference].tolist(),
        "y": rows,
        "hoverinfo": "text",
        "hovertext": [f"{reference}: {value:{number_format}}" for value in table[reference]],
    }
    extents = table[[weight, reference]].max(axis=1)
    # A value label moves past the tick if the two would overlap.
    overlaps_tick = extents - table[weight] < _VALUE_LABEL_WIDTH * extents.max()
    value_labels = create_text_trace(
        extents.where(overlaps_tick, table[weight]),
        rows,
        [f"  {text}" for text in bars["text"]],
        textposition="middle right",
        showlegend=False,
        cliponaxis=False,
    )
    weight_range = compute_padded_range(extents, share=0.45)
    layout = {
        "xaxis": create_axis(weight, range=weight_range, tickangle=0, nticks=4, tickformat="~%"),
        "yaxis": create_label_axis(labels, table["side"], width=26),
        "showlegend": True,
        "height": compute_plot_height(labels) + 30,
    }
    traces = [bars, ticks, value_labels]
    if effect:
        traces.append(create_bar_trace(labels, table[effect], xaxis="x2", showlegend=False))
        effect_range = compute_padded_range(table[effect], share=0.5)
        layout["xaxis"] |= {"domain": [0, 0.46]}
        layout["xaxis2"] = create_axis(
            effect, range=effect_range, anchor="y", domain=[0.52, 1], tickangle=0
        )
    return Plot(table.reset_index(drop=True), traces, layout)


def build_importance_chart(analysis: MechanismAnalysis, mechanism: str) -> Chart | MissingChart:
    """The weight that each node receives from fusion or attribute attention, and its effect."""
    context, inspector = analysis.context, analysis.inspector
    title = f"{capitalize_first(MECHANISM_TITLES[mechanism])} beside the measured effects"
    if mechanism not in context.model.mechanisms:
        return MissingChart(title, REMOVED)
    weight = "Looked at: mean share" if mechanism == "fusion" else "Looked at: attention"
    effect = f"Moved: {context.scale.unit}"
    weights = inspector.get_received_weights(mechanism)
    if np.isnan(weights).all():
        return MissingChart(title, "This pair has nothing for it to weigh.")
    means, outlier = inspector.compute_importance_deviation(analysis.get_background)
    columns = {
        "label": [node.format_label(context.names) for node in inspector.nodes],
        "side": [node.side for node in inspector.nodes],
        weight: weights,
        "typical": means,
        effect: analysis.explainer.effects[analysis.player_indices],
    }
    table = pd.DataFrame(columns)
    priorities = pd.Series(inspector.get_relative_weights(mechanism)).dropna()
    title, sentences = describe_agreement(analysis, mechanism, priorities.to_numpy()), []
    if outlier:
        (index,), sentences = outlier, [f"{title}."]
        direction = "high" if weights[index] > means[index] else "low"
        title = (
            f"“{table['label'][index]}” gets an unusually {direction} weight: "
            f"{weights[index]:.0%}, against a typical {means[index]:.0%}"
        )
        priorities[index] = np.inf
    if len(priorities) > MAX_ROW_COUNT:
        sentences.append(f"{MAX_ROW_COUNT} of the {len(priorities)} weights are drawn.")
    sentences.append("A tick is the same field's weight in typical pairs.")
    sentences.append(describe_uniform_output(analysis, mechanism))
    table = table.loc[priorities.nlargest(MAX_ROW_COUNT).index]
    table = table.sort_values(["side", weight], ascending=False)
    return Chart(title, " ".join(sentences), plot_weights(table, weight, "typical", ".0%", effect))
