"""The tables and notes about several runs' accuracy."""

from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from whyrec.comparison.accuracy import AccuracyComparison
from whyrec.errors import UnknownNameError
from whyrec.evaluation.cohorts import NOISE
from whyrec.evaluation.metrics import LOWER_IS_BETTER, METRIC_LABELS
from whyrec.views.charts import style
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.forms import plot_bars
from whyrec.views.comparison import accuracy_charts
from whyrec.views.mode import ViewMode

_STAKEHOLDER_METRICS = {
    "recall@10": ("Share of hidden picks that the top 10 finds", ".1%"),
    "auc": ("How often a real pick outscores something else", ".1%"),
    "mae": ("Average error of a predicted rating", ".3f"),
}
"""Metric → its label and number format."""


def format_mean(row: pd.Series) -> str:
    """`row` is one of `AccuracyComparison.metrics`."""
    if pd.isna(row["mean"]):
        return "not measured"
    return f"{row['mean']:.4f}" + ("" if row["seeds"] == 1 else f" ± {row['spread']:.4f}")


def format_difference(row: pd.Series, mode: ViewMode = ViewMode.EXPERT) -> str:
    """`row` is one of `AccuracyComparison.metrics`."""
    if pd.isna(row["difference"]):
        return ""
    verdict = row["verdict"]
    return mode.choose(
        f"{style.format_signed(row['difference'], 4)} ± {row['margin']:.4f}: {verdict}",
        "no clear difference" if verdict == NOISE else verdict,
    )


def list_accuracy_notes(accuracy: AccuracyComparison) -> list[str]:
    notes = [
        f"{title} has no accuracy to show, since no records are said to be hidden from it."
        for title, run in accuracy.runs.items()
        if not run.metrics
    ]
    if len(accuracy.groups) > 1:
        notes.append("These were tested on different records or tasks, so each group stands alone.")
    return notes


@dataclass(frozen=True)
class AccuracyView:
    """`titles` is one of `accuracy.groups`."""

    accuracy: AccuracyComparison
    titles: list[str]
    mode: ViewMode = ViewMode.EXPERT
    headline_metrics: Collection[str] = ()

    @property
    def metrics(self) -> list[str]:
        """The metrics that this mode can show, the default first."""
        names = self.accuracy.list_metrics(self.titles)
        names.sort(key=lambda name: name not in self.headline_metrics)
        return self.mode.choose(names, [name for name in names if name in _STAKEHOLDER_METRICS][:1])

    @property
    def protocol_note(self) -> str:
        run = self.accuracy.runs[self.titles[0]]
        return self.mode.choose(
            f"On the {run.scored_on} rows: {run.protocol}.",
            "Measured on records that were hidden from the models while they learned.",
        )

    def select_rows(self, metric: str | None = None) -> pd.DataFrame:
        if metric is not None and metric not in self.metrics:
            raise UnknownNameError("metric", metric, self.metrics)
        return self.accuracy.select_rows(self.titles, metric or self.metrics[0])

    def format_table(self, metric: str) -> pd.DataFrame:
        measured = self.select_rows(metric)
        rows, differences = measured.set_index("run").reindex(self.titles), {}
        if len(measured) > 1:
            heading = f"Against {measured['reference'].iloc[0]}"
            differences[heading] = rows.apply(format_difference, axis=1, mode=self.mode)
        if self.mode is ViewMode.STAKEHOLDER:
            label, number_format = _STAKEHOLDER_METRICS[metric]
            means = rows["mean"].map(lambda mean: format(mean, number_format), na_action="ignore")
            return pd.DataFrame({label: means} | differences).reset_index(names="Model")
        costs = self.accuracy.costs.loc[self.titles]
        columns = {
            f"{METRIC_LABELS[metric]} ± spread": rows.apply(format_mean, axis=1),
            "Seeds": costs["seeds"],
            **differences,
            "Parameters": [f"{count:,}" if count else "" for count in costs["parameters"]],
            "Training": [f"{seconds:,.0f} s" if seconds else "" for seconds in costs["seconds"]],
        }
        return pd.DataFrame(columns).reset_index(names="Run")

    def build_charts(self, metric: str | None = None) -> dict[str, Chart | MissingChart]:
        rows = self.select_rows(metric)
        if self.mode is ViewMode.EXPERT:
            curves = {title: self.accuracy.runs[title].curve for title in self.titles}
            return {
                "differences": accuracy_charts.build_differences_chart(rows),
                "metric": accuracy_charts.build_seeds_chart(rows, self.accuracy.seeds),
                "curves": accuracy_charts.build_learning_curves_chart(curves),
            }
        if len(rows) < 2:
            return {}
        metric, colour = self.metrics[0], style.SERIES_COLOURS[0]
        title, number_format = _STAKEHOLDER_METRICS[metric]
        plot = plot_bars(rows, "mean", "", label="run", colour=colour, number_format=number_format)
        caption = f"{'Lower' if metric in LOWER_IS_BETTER else 'Higher'} is better."
        return {"metric": Chart(title, caption, plot)}
