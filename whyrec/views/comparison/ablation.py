"""The tables and charts of all variants of a model."""

from functools import cached_property

import numpy as np
import pandas as pd

from whyrec.comparison.ablation import LIST_METRICS, AblationAnalysis
from whyrec.comparison.accuracy import BETTER, WORSE
from whyrec.comparison.variant_cohorts import ALL_USERS, OTHER_SEED
from whyrec.data.names import capitalize_first
from whyrec.errors import UnknownNameError
from whyrec.evaluation.cohorts import ACTIVITY, TOO_FEW
from whyrec.evaluation.metrics import LOWER_IS_BETTER, METRIC_LABELS
from whyrec.views.charts import style
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.forms import plot_grouped_bars, plot_heatmap
from whyrec.views.comparison.accuracy import AccuracyView, format_difference, format_mean
from whyrec.views.comparison.accuracy_charts import build_differences_chart
from whyrec.views.comparison.modules import ModulesView

CHART_NAMES = ("differences", "lists", "cohorts", "modules")
_MAX_COHORTS, _MAX_HORIZONTAL_LABELS = 12, 8


class AblationView:
    def __init__(self, ablation: AblationAnalysis) -> None:
        self.ablation = ablation
        titles, metrics = list(ablation.variants), ablation.context.headline_metrics
        self.accuracy = AccuracyView(ablation.accuracy, titles, headline_metrics=metrics)
        self.subject = f"{ablation.spec.title} on {ablation.context.metadata.dataset}"
        self.title = f"{len(ablation.variants)} variants of {self.subject}"

    def format_table(self, metric: str) -> pd.DataFrame:
        table = self.ablation.table.set_index("variant")
        rows = self.accuracy.select_rows(metric).set_index("run").reindex(table.index)
        columns = {
            "What it is": table["about"],
            "Seeds": table["seeds"],
            f"{METRIC_LABELS[metric]} ± spread": rows.apply(format_mean, axis=1),
            f"Against {self.ablation.reference}": rows.apply(format_difference, axis=1),
        }
        for name in LIST_METRICS:
            template = "{:.3f}" if name == "concentration" else "{:.1%}"
            columns[name.capitalize()] = table[name].map(template.format, na_action="ignore")
        return pd.DataFrame(columns).reset_index(names="Variant")

    @cached_property
    def cohort_fields(self) -> dict[str, str]:
        """Field → label. The field with the largest significant gap is first."""
        table, names = self.ablation.cohorts, self.ablation.context.names
        table = table[table["field"] != ALL_USERS]
        return {
            field: "Activity"
            if field == ACTIVITY
            else capitalize_first(names.format_field("user", field))
            for field in (*_select_significant(table)["field"], ACTIVITY, *table["field"])
        }

    def build_chart(self, name: str, choice: str | None = None) -> Chart | MissingChart:
        """`choice` is the metric for `differences`, and the user field for `cohorts`."""
        if name not in CHART_NAMES:
            raise UnknownNameError("chart", name, CHART_NAMES)
        if name == "differences":
            return build_differences_chart(self.accuracy.select_rows(choice))
        if name == "modules":
            return ModulesView(self.ablation.full_context, self.ablation.modules).build_chart()
        if name == "lists":
            return self._build_lists_chart()
        return self._build_cohorts_chart(choice or next(iter(self.cohort_fields)))

    def _build_lists_chart(self) -> Chart:
        ablation, series = self.ablation, ["Coverage", "Personalisation"]
        table = ablation.table.rename(columns=str.capitalize)
        plot = plot_grouped_bars(table, series, "share", label="Variant", number_format=".0%")
        low, high = table["Coverage"].min(), table["Coverage"].max()
        caption = (
            f"Coverage is the share of all {ablation.context.data.wording.items} in any of "
            f"{ablation.audited_user_count:,} top 10s. "
            "Personalisation is the share of one list that another lacks. One seed of each."
        )
        return Chart(f"The variants show {low:.0%} to {high:.0%} of the catalogue", caption, plot)

    def _build_cohorts_chart(self, field: str) -> Chart | MissingChart:
        ablation, table = self.ablation, self.ablation.cohorts
        if field not in self.cohort_fields:
            raise UnknownNameError("user field", field, self.cohort_fields)
        table = table[table["field"].isin([ALL_USERS, field]) & (table["verdict"] != TOO_FEW)]
        cohorts = table.drop_duplicates(["field", "value"])
        if len(cohorts) < 2:
            reason = "No group here has enough members."
            return MissingChart("Where does each module matter?", reason)
        largest = cohorts.nlargest(_MAX_COHORTS, "users").sort_index()
        table = table.merge(largest[["field", "value"]])
        variants = list(table["variant"].unique())
        labels = [f"{value} ({size:,})" for value, size in largest[["value", "users"]].to_numpy()]
        gaps = table["difference"].to_numpy().reshape(len(variants), -1)
        limit, scale = float(np.abs(gaps).max()) or 1.0, style.SIGNED_SCALE
        if ablation.cohort_metric in LOWER_IS_BETTER:
            scale = [[1 - float(position), colour] for position, colour in reversed(scale)]
        plot = plot_heatmap(
            pd.DataFrame(gaps, variants, labels), scale, (-limit, limit), "difference"
        )
        if len(labels) <= _MAX_HORIZONTAL_LABELS:
            tick_texts = [style.format_label(label, width=14) for label in labels]
            plot = plot.with_layout(xaxis={"ticktext": tick_texts, "tickangle": 0, "side": "top"})
        significant = _select_significant(table)
        plot.traces[1]["text"] = [
            ("<b>{}*</b>" if index in significant.index else "{}").format(
                style.format_signed(gap, 3)
            )
            for index, gap in table["difference"].items()
        ]
        caption = (
            f"Each variant's {METRIC_LABELS[ablation.cohort_metric]} less that of "
            f"{ablation.reference}, on the same {ablation.context.data.wording.users}, whose "
            "number is in brackets. Green is better. "
            "A star marks a gap beyond noise, given how many were looked at"
        )
        if OTHER_SEED in variants:
            caption += (
                f", and beyond that of another seed of {ablation.reference}, in the last row."
            )
        else:
            caption += ". With one seed, seed noise is not counted: trust no small gap."
        if len(largest) < len(cohorts):
            caption += f" Only the {len(largest) - 1} largest groups are drawn."
        field_name = self.cohort_fields[field].lower()
        title = f"By {field_name}, no group's gap is beyond noise"
        for row in significant[significant["field"] != ALL_USERS].head(1).itertuples():
            title = f"The largest gap: {row.variant} is {row.verdict} for {field_name} {row.value}"
        return Chart(title, caption, plot)


def _select_significant(table: pd.DataFrame) -> pd.DataFrame:
    """The variants' significant rows, by descending absolute difference."""
    mask = table["verdict"].isin([BETTER, WORSE]) & (table["variant"] != OTHER_SEED)
    return table[mask].sort_values("difference", key=abs, ascending=False)
