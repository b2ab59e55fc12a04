"""The chart of accuracy by cohort."""

import numpy as np
import pandas as pd

from whyrec.analysis.overview.analysis import OverviewAnalysis
from whyrec.context import RunContext
from whyrec.data.dataset import Side
from whyrec.data.names import capitalize_first
from whyrec.data.vocabulary import Player
from whyrec.evaluation.cohorts import ACTIVITY_FIELDS
from whyrec.evaluation.metrics import METRIC_LABELS
from whyrec.views.charts import style
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.forms import plot_bars
from whyrec.views.charts.leaders import find_significant_leader
from whyrec.views.charts.plot import Plot, compute_plot_height, create_axis, create_label_axis
from whyrec.views.mode import ViewMode
from whyrec.views.overview.accuracy import describe_holdout_fit
from whyrec.views.overview.units import get_natural_sort_key

_MIN_ROWS = 100
"""A cohort with fewer held-out rows is drawn faint, and is never named in the title."""


def format_grouping(context: RunContext, side: Side, field: str) -> str:
    """The display name of the cohorts by `field`."""
    is_activity, noun = field == ACTIVITY_FIELDS[side], context.names.get_noun(side)
    name = field.strip("()") if is_activity else context.names.format_field(side, field)
    return f"{capitalize_first(noun)} {name.removeprefix(f'{noun} ')}"


def build_cohorts_chart(
    overview: OverviewAnalysis, mode: ViewMode, side: Side, field: str
) -> Chart | MissingChart:
    context, table = overview.context, overview.get_table("cohorts")
    if table.empty or not overview.has_held_out:
        return MissingChart("Accuracy by group", "No records are said to be kept from this model.")
    table = table[(table["side"] == side) & (table["field"] == field)]
    table = table.sort_values("value", key=lambda v: v.map(get_natural_sort_key), ignore_index=True)
    metric = "rmse" if context.scale.is_rating else "auc"
    opacities = np.where(table["rows"] < _MIN_ROWS, 0.35, 1.0).tolist()
    caption, plot = mode.choose(_plot_panels, _plot_metric)(context, table, metric, opacities)
    title = _describe_finding(context, table, metric, mode)
    return Chart(title, caption + describe_holdout_fit(context), plot)


def _estimate_errors(table: pd.DataFrame, metric: str) -> np.ndarray:
    """Upper bounds of the standard errors; for the AUC, that of Birnbaum and Klose."""
    if metric == "rmse":
        # The rows of one member are correlated, so the sample size is the member count.
        return table["rmse"].to_numpy() / np.sqrt(2 * table["members"].to_numpy())
    auc, positive_share = table["auc"].to_numpy(), table["observed"].to_numpy()
    minority_count = table["rows"].to_numpy() * np.minimum(positive_share, 1 - positive_share)
    return np.sqrt(auc * (1 - auc) / minority_count)


def _describe_finding(context: RunContext, table: pd.DataFrame, metric: str, mode: ViewMode) -> str:
    table = table[table["rows"] >= _MIN_ROWS].dropna(subset=metric)
    if len(table) < 2:
        return "Too few of these groups are large enough to compare"

    def format_cohort(index: int) -> str:
        side, field, value = table.iloc[index][["side", "field", "value"]]
        if field == ACTIVITY_FIELDS[side]:
            return f"{context.names.get_plural(side)} with {value}"
        return f"“{context.names.format_player(Player(side, field, value))}”"

    values, errors = table[metric].to_numpy(), _estimate_errors(table, metric)
    losses = values if metric == "rmse" else -values
    if (worst := find_significant_leader(losses, errors)) is not None:
        suffix = mode.choose(f" ({METRIC_LABELS[metric]} {values[worst]:.3f})", "")
        return f"The model is weakest for {format_cohort(worst)}{suffix}"
    best, worst = int(losses.argmin()), int(losses.argmax())
    if find_significant_leader(losses[[best, worst]], errors[[best, worst]]) is None:
        return "No group is clearly served worse than another"
    return f"The model does worse for {format_cohort(worst)} than for {format_cohort(best)}"


def _plot_metric(
    context: RunContext, table: pd.DataFrame, metric: str, opacities: list[float]
) -> tuple[str, Plot]:
    unit, number_format = "right order (higher is better)", ".0%"
    caption = "How often the model puts a real pick above one that was not picked."
    if metric == "rmse":
        unit, number_format = "typical miss (lower is better)", ".2f"
        rating = context.data.wording.rating
        caption = f"How far the predicted {rating} typically is from the real one."
    colours = [style.apply_opacity(style.SERIES_COLOURS[0], opacity) for opacity in opacities]
    bars = table[["value", metric]]
    plot = plot_bars(bars, metric, unit, label="value", colour=colours, number_format=number_format)
    return f"{caption} Small groups are faint.", plot


def _plot_panels(
    context: RunContext, table: pd.DataFrame, metric: str, opacities: list[float]
) -> tuple[str, Plot]:
    labels = [f"{value} (n={count:,})" for value, count in table[["value", "rows"]].to_numpy()]
    series = [
        (metric, METRIC_LABELS[metric], "x"),
        ("mean_score", "mean score", "x2"),
        ("observed", "observed", "x2"),
        ("effect", "mean effect", "x3"),
    ]
    points = pd.DataFrame({"label": labels} | {name: table[column] for column, name, _ in series})
    traces = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": name,
            "x": list(points[name]),
            "y": list(points.index),
            "xaxis": axis,
            "showlegend": axis == "x2",
            "marker": {
                "color": style.SERIES_COLOURS[index],
                "symbol": style.SERIES_SYMBOLS[index],
                "size": 10,
                "opacity": opacities,
            },
            "hovertext": list(map(style.escape_text, labels)),
            "hovertemplate": f"%{{hovertext}}<br>{name}: %{{x:.3f}}<extra></extra>",
        }
        for index, (_, name, axis) in enumerate(series)
    ]
    metric_title = (
        f"{METRIC_LABELS[metric]} ({'lower' if metric == 'rmse' else 'higher'} is better)"
    )
    layout = {
        "xaxis": create_axis(metric_title, domain=[0, 0.3], zeroline=False),
        "xaxis2": create_axis("calibration", domain=[0.36, 0.66], anchor="y", zeroline=False),
        "xaxis3": create_axis(f"effect ({context.scale.unit})", domain=[0.72, 1], anchor="y"),
        "yaxis": create_label_axis(labels, width=36) | {"showgrid": True},
        "showlegend": True,
        "height": compute_plot_height(labels) + 50,
    }
    caption = (
        f"n is the group's held-out rows; groups under {_MIN_ROWS} are faint. In a calibrated "
        "group the mean score and the observed mean coincide. Effects come from the explained "
        "sample, and for activity and popularity are those of the records."
    )
    return caption, Plot(points, traces, layout)
