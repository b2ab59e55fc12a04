"""The conclusions and the chart of `compare_modules`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from whyrec.comparison.accuracy import BETTER, WORSE
from whyrec.comparison.modules import MIN_CHANGE, NOT_TRAINED
from whyrec.context import RunContext
from whyrec.data.names import capitalize_first, join_with_and
from whyrec.evaluation.metrics import METRIC_LABELS
from whyrec.ingest.sources.sandbox import find_sandbox
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.forms import plot_grouped_bars
from whyrec.views.charts.style import format_signed
from whyrec.views.mechanisms.view import MECHANISM_TITLES

_SERIES = {"switched_off": "Switched off", "retrained": "Retrained without"}

type Row = Mapping[Any, Any]


def _is_large_loss(row: Row, series: str) -> bool:
    return row[f"{series}_verdict"] == WORSE and abs(row[series]) >= MIN_CHANGE


def _fails_in_most_seeds(row: Row) -> bool:
    return row["worse_seeds"] > max(row["seeds"] / 2, 1)


def _write_conclusion(row: Row) -> str:
    verdict, is_used = row["retrained_verdict"], row["switched_off_verdict"] == WORSE
    if verdict == NOT_TRAINED:
        usage = "This run relies on it" if is_used else "This run does as well without it"
        if is_used and not _is_large_loss(row, "switched_off"):
            usage = "This run gains a little from it"
        return f"{usage}; no variant without it is stored."
    if _is_large_loss(row, "retrained"):
        return "Needed: a network that is trained without it does not catch up."
    if _fails_in_most_seeds(row):
        count = f"{row['worse_seeds']} of {row['seeds']}"
        return f"Often needed: {count} networks that are trained without it do not catch up."
    if verdict == WORSE:
        return "Helps a little: a network that is trained without it nearly catches up."
    if verdict == BETTER:
        return "In the way: a network that is trained without it does better."
    if abs(row["retrained"]) >= MIN_CHANGE:
        return "Unclear: the networks that are trained without it differ too much to tell."
    if is_used:
        return "Used, but replaceable: a network that is trained without it does as well."
    return "Idle here: the network does as well without it."


def _format_change(row: Row, series: str) -> str:
    if row[f"{series}_verdict"] == NOT_TRAINED:
        return ""
    return f"{format_signed(row[series], 3)} ± {row[f'{series}_margin']:.3f}"


@dataclass(frozen=True)
class ModulesView:
    """`table` is the result of `compare_modules` for the run `context`."""

    context: RunContext
    table: pd.DataFrame

    @property
    def headline(self) -> str:
        rows, description = self.table.to_dict("records"), self.context.data.description
        subject = f"On “{description.title or description.name}”, {self.context.title}"
        for verb, needed in (
            ("needs", [row for row in rows if _is_large_loss(row, "retrained")]),
            ("often needs", [row for row in rows if _fails_in_most_seeds(row)]),
        ):
            if needed:
                titles = (MECHANISM_TITLES[row["mechanism"]] for row in needed)
                return f"{subject} {verb} {join_with_and(titles)}"
        retrained = [row for row in rows if row["retrained_verdict"] != NOT_TRAINED]
        if retrained and all(abs(row["retrained"]) < MIN_CHANGE for row in retrained):
            return f"{subject} does about as well without any one module that was left out"
        return f"{subject} has no module that it clearly needs"

    @property
    def note(self) -> str:
        """For a sandbox, its rules and its caveat."""
        sandbox = find_sandbox(self.context.data)
        return f"{sandbox.rules} {sandbox.description.terms}" if sandbox else ""

    def format_table(self) -> pd.DataFrame:
        rows = self.table.to_dict("records")
        return pd.DataFrame(
            {"Module": capitalize_first(MECHANISM_TITLES[row["mechanism"]])}
            | {"Conclusion": _write_conclusion(row)}
            | {label: _format_change(row, series) for series, label in _SERIES.items()}
            for row in rows
        )

    def build_chart(self) -> Chart | MissingChart:
        if self.table.empty:
            return MissingChart("What does each module add?", "This model has no such modules.")
        metric, seed_count = METRIC_LABELS[self.table["metric"].iloc[0]], self.table["seeds"].max()
        table = self.table.rename(columns=_SERIES).assign(label=self.format_table()["Module"])
        unit = f"change in {metric}, from {self.table['full'].iloc[0]:.3f}"
        caption = (
            "“Switched off” makes the module's weights uniform in the trained network, and shows "
            "how much that network leans on it. “Retrained without” trains a new network that "
            "lacks it, and shows whether the rest can make up for it"
            + (f", over {seed_count} seeds." if seed_count > 1 else ".")
        )
        plot = plot_grouped_bars(table, list(_SERIES.values()), unit, number_format="+z.3f")
        return Chart("Switched off, or retrained without?", caption, plot)
