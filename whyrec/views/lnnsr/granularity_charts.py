"""LNNSR's granularity allocation, and the output interval that it gives one pair."""

import pandas as pd

from whyrec.context import RunContext
from whyrec.data.names import capitalize_first
from whyrec.explain.mechanisms import MechanismAnalysis
from whyrec.models.lnnsr.inspector import LnnsrInspector
from whyrec.views.charts import style
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.plot import (
    Plot,
    Spec,
    compute_padded_range,
    compute_plot_height,
    create_axis,
    create_label_axis,
)
from whyrec.views.charts.traces import create_bar_trace, create_text_trace
from whyrec.views.mechanisms.attention_charts import describe_uniform_output

NO_FIELDS = "This run reads no attributes, so there is nothing to blur."


def _create_vertical_line(x: float) -> Spec:
    line = {"color": style.NEUTRAL_COLOUR, "dash": "dash", "width": 1.5}
    return {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": line}


def _plot_allocation(table: pd.DataFrame) -> Plot:
    labels = table["label"]
    error_bars = {
        "array": table["whisker +"].tolist(),
        "arrayminus": table["whisker −"].tolist(),
        "color": style.NEUTRAL_COLOUR,
        "thickness": 1.2,
    }
    shares = create_bar_trace(labels, table["share"], style.ATTENTION_COLOUR, None, ".0%")
    shares |= {"error_x": error_bars, "textposition": "none"}
    extents = table["share"] + table["whisker +"]
    texts = [f"  {text}" for text in shares["text"]]
    value_labels = create_text_trace(extents, shares["y"], texts, textposition="middle right")
    sensitivities = create_bar_trace(
        labels, table["sensitivity"], style.NEUTRAL_COLOUR, None, ".3f", xaxis="x2"
    )
    share_range = compute_padded_range(extents, share=0.3)
    sensitivity_range = compute_padded_range(table["sensitivity"], share=0.45)
    layout = {
        "xaxis": create_axis("share", range=share_range, tickformat=".0%", domain=[0, 0.54]),
        "xaxis2": create_axis("sensitivity", range=sensitivity_range, anchor="y", domain=[0.6, 1]),
        "yaxis": create_label_axis(labels, table["side"]),
        "shapes": [_create_vertical_line(1 / len(table))],
        "height": compute_plot_height(labels),
    }
    return Plot(table, [shares, value_labels, sensitivities], layout)


def build_allocation_chart(
    analysis: MechanismAnalysis, inspector: LnnsrInspector
) -> Chart | MissingChart:
    """Each field's share of the granularity, which is the same for every pair."""
    context, fields = analysis.context, inspector.granularity
    if fields.empty:
        return MissingChart("How is the granularity shared out?", NO_FIELDS)
    labels = [
        capitalize_first(context.names.format_qualified_field(*key))
        for key in inspector.model.vocabulary.attribute_fields
    ]
    title, method = "The granularity is split evenly", "The search is removed in this variant."
    largest = int(fields["share"].argmax())
    if "granularity" in context.model.mechanisms:
        title = "The search's restarts do not agree on the field with the largest share"
        if (fields["highest"].drop(largest) < fields["lowest"][largest]).all():
            title = f"Every restart of the search gives “{labels[largest]}” the largest share"
        method = f"Whiskers span the restarts. {describe_uniform_output(analysis, 'granularity')}"
    intervention = inspector.model.intervention
    if intervention.granularity or "granularity" in intervention.uniform:
        title, method = "An intervention has changed these shares", "Whiskers reach the searched."
    caption = (
        "Granularity is how much a field may be blurred, and is the same for every pair. A large "
        "share means that blur there does little harm, not that the field matters. The dashed "
        "line is the even split. Sensitivity is how far validation rows move, in "
        f"{context.scale.unit}, when that field alone is blurred. {method}"
    )
    columns = {
        "label": labels,
        "side": fields["side"],
        "share": fields["share"],
        "whisker −": (fields["share"] - fields["lowest"]).clip(lower=0),
        "whisker +": (fields["highest"] - fields["share"]).clip(lower=0),
        "sensitivity": fields["sensitivity"],
    }
    return Chart(title, caption, _plot_allocation(pd.DataFrame(columns)))


def build_interval_chart(context: RunContext, inspector: LnnsrInspector) -> Chart | MissingChart:
    """The range of the pair's output when every field is widened by its share."""
    if (interval := inspector.interval) is None:
        return MissingChart("How far can blur move this output?", NO_FIELDS)
    table = pd.DataFrame([interval["bound"], interval["reached"]], columns=["low", "high"])
    table.insert(0, "label", ["Guaranteed bound", "Really reached"])
    table["width"] = table["high"] - table["low"]
    colours = [style.apply_opacity(style.ATTENTION_COLOUR, 0.35), style.ATTENTION_COLOUR]
    texts = [f"{low:.2f} to {high:.2f}".replace("-", "−") for low, high in interval.values()]
    trace = create_bar_trace(table["label"], table["width"], colours, base=table["low"].tolist())
    trace |= {"text": texts, "hovertext": texts, "textposition": "auto", "width": 0.55}
    layout = {
        "xaxis": create_axis(context.scale.unit, zeroline=False),
        "yaxis": create_label_axis(table["label"], width=18),
        "shapes": [_create_vertical_line(inspector.output)],
        "height": 180,
    }
    bound_width, reached_width = table["width"]
    return Chart(
        f"Blur moves this output by {reached_width:.2f}, inside a bound of {bound_width:.2f}",
        "All fields are blurred together, each by its share. The bound comes from interval "
        "arithmetic: it always holds, and is loose. It is not a confidence interval. The dashed "
        "line is the output itself.",
        Plot(table, [trace], layout),
    )
