"""Charts of several runs' metrics and learning curves."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from whyrec.comparison.accuracy import BETTER, WORSE
from whyrec.evaluation.cohorts import NOISE
from whyrec.evaluation.metrics import LOWER_IS_BETTER, METRIC_LABELS
from whyrec.views.charts import style
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.forms import plot_lines
from whyrec.views.charts.plot import Plot, Spec, compute_plot_height, create_axis, create_label_axis

_VERDICT_COLOURS = {BETTER: style.POSITIVE_COLOUR, WORSE: style.NEGATIVE_COLOUR}
_SERIES_MARKERS: dict[str, Spec] = {
    "one seed": {"size": 8, "color": style.apply_opacity(style.SERIES_COLOURS[0], 0.45)},
    "mean": {
        "symbol": "line-ns-open",
        "size": 20,
        "color": style.SERIES_COLOURS[0],
        "line": {"width": 3},
    },
    "the paper's figure": {"symbol": "star", "size": 12, "color": style.SERIES_COLOURS[1]},
}


def _create_dot_trace(x: Iterable[float], y: Iterable[int], name: str, marker: Spec) -> Spec:
    trace = {"type": "scatter", "mode": "markers", "x": list(x), "y": list(y), "name": name}
    return trace | {"marker": marker, "hovertemplate": f"%{{x:.4f}}<extra>{name}</extra>"}


def build_seeds_chart(rows: pd.DataFrame, seeds: pd.DataFrame) -> Chart:
    """`rows` are those of `AccuracyComparison.metrics` for one metric, and `seeds` its `seeds`."""
    metric, titles = rows["metric"].iloc[0], list(rows["run"])
    label = METRIC_LABELS[metric]
    sources = (seeds[seeds["run"].isin(titles)], metric), (rows, "mean"), (rows, "published")
    table = pd.concat(
        pd.DataFrame({"run": source["run"], "series": name, label: source[column]}).dropna()
        for name, (source, column) in zip(_SERIES_MARKERS, sources, strict=True)
    )
    traces = [
        _create_dot_trace(points[label], map(titles.index, points["run"]), name, marker)
        for name, marker in _SERIES_MARKERS.items()
        if len(points := table[table["series"] == name])
    ]
    direction = "lower" if metric in LOWER_IS_BETTER else "higher"
    layout = {
        "xaxis": create_axis(f"{label} ({direction} is better)", zeroline=False),
        "yaxis": create_label_axis(titles) | {"showgrid": True},
        "showlegend": True,
        "height": compute_plot_height(titles, 2) + 20,
    }
    caption = "Every stored seed, on the same held-out rows. The axis does not start at zero."
    return Chart(
        f"How does {label} vary between runs and seeds?", caption, Plot(table, traces, layout)
    )


def build_differences_chart(rows: pd.DataFrame) -> Chart | MissingChart:
    """`rows` are those of `AccuracyComparison.metrics` for one metric."""
    rows = rows.dropna(subset="difference")
    if rows.empty:
        reason = "No other kind of run here has this figure for the same rows."
        return MissingChart("Is any difference real?", reason)
    significant_count, reference = (rows["verdict"] != NOISE).sum(), rows["reference"].iloc[0]
    title = f"{significant_count} of {len(rows)} differ from {reference} by more than noise"
    if not significant_count:
        title = f"Every difference from {reference} is within noise"
    caption = "Whiskers are paired 95% intervals; one that crosses zero shows no difference."
    if not rows["counts_seeds"].all():
        caption += " With one seed, seed noise is not in the interval: trust no small gap."
    table = rows[["difference", "margin"]].copy()
    table.insert(0, "label", rows["run"] + ": " + rows["verdict"])
    colours = [_VERDICT_COLOURS.get(verdict, style.NEUTRAL_COLOUR) for verdict in rows["verdict"]]
    marker = {"size": 11, "color": colours}
    trace = _create_dot_trace(table["difference"], range(len(table)), "difference", marker)
    trace["error_x"] = {
        "array": list(table["margin"]),
        "color": style.NEUTRAL_COLOUR,
        "thickness": 1.5,
    }
    limit = (
        1.15 * float((table["difference"].abs() + table["margin"].replace(np.inf, 0)).max()) or 1
    )
    axis_title = f"difference in {METRIC_LABELS[rows['metric'].iloc[0]]}"
    layout = {
        "xaxis": create_axis(axis_title, range=[-limit, limit]),
        "yaxis": create_label_axis(table["label"]),
        "height": compute_plot_height(table["label"], 2) + 20,
    }
    return Chart(title, caption, Plot(table, [trace], layout))


def build_learning_curves_chart(
    curves: Mapping[str, Sequence[dict[str, Any]]],
) -> Chart | MissingChart:
    title = "How did each run learn?"
    table = pd.DataFrame([{"run": name} | point for name in curves for point in curves[name]])
    if table.empty:
        return MissingChart(title, "None of these was trained here, epoch by epoch.")
    label = METRIC_LABELS[table["metric"].iloc[0]]
    plot = plot_lines(table, "epoch", "validation", "epoch", f"validation {label}", series="run")
    caption = f"{label} on validation rows after each epoch, for one seed; the best epoch is kept."
    tick_step = max(1, int(table["epoch"].max()) // 8)
    return Chart(title, caption, plot.with_layout(xaxis={"dtick": tick_step}))
