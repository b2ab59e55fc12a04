"""An audit's text, charts and report in one view mode."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from whyrec.analysis.audit.analysis import AuditAnalysis
from whyrec.analysis.audit.exposure import OVEREXPOSED, UNDEREXPOSED
from whyrec.analysis.audit.item_audience import ItemAudience
from whyrec.data.names import capitalize_first
from whyrec.data.vocabulary import Player
from whyrec.evaluation.list_metrics import count_exposures, count_head_items
from whyrec.run_statistics.item_statistics import format_share
from whyrec.views.audit import causes, charts
from whyrec.views.audit.findings import Finding, describe_findings
from whyrec.views.charts import report
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.mode import ViewMode
from whyrec.views.run_summary import describe_caveats


class MetricTile(NamedTuple):
    name: str
    number: str
    note: str


@dataclass(frozen=True)
class AuditView:
    audit: AuditAnalysis
    mode: ViewMode = ViewMode.EXPERT

    @property
    def title(self) -> str:
        """Stakeholders get no run title, because it can contain settings."""
        run_title = self.mode.choose(f" of {self.audit.context.title}", "")
        return f"Audit of the top-{self.audit.k} lists{run_title}"

    @property
    def scope(self) -> str:
        """Whose lists were audited, and on what their accuracy was measured."""
        audit, context = self.audit, self.audit.context
        users, items = context.names.get_plural("user"), context.names.get_plural("item")
        count = len(audit.user_indices)
        text = f"The lists of all {count:,} {users}, without the {items} that each already has."
        if audit.is_sample:
            text = (
                f"The lists of a random sample of {count:,} of the {len(context.data.users):,} "
                f"{users}. All of their lists together would show more {items}."
            )
            if context.directory and self.mode is ViewMode.EXPERT:
                text += f" For all of them, run: whyrec audit {context.id} -k {audit.k} --users all"
        if not audit.evaluated_user_count:
            return (
                f"{text} No choices are known to be hidden from the model, so quality is not shown."
            )
        is_refit = context.model.holdout_model is not context.model
        model = "a second copy of the model" if is_refit else "the model"
        evaluated_users = f"{audit.evaluated_user_count:,} {users}"
        return f"{text} Quality is judged on {evaluated_users}, by choices that {model} never saw."

    @property
    def metric_tiles(self) -> list[MetricTile]:
        """Accuracy, coverage, concentration and personalisation, each beside popularity's."""
        audit, names, k = self.audit, self.audit.context.names, self.audit.k
        items, counts = names.get_plural("item"), audit.items["shown"].to_numpy()
        tiles = []

        def add_tile(
            name: str, metric: str, format_value: Callable[[float], str], note: str
        ) -> None:
            if f"popularity_{metric}" in audit.metrics and metric in audit.metrics:
                value, baseline = audit.metrics[metric], audit.metrics[f"popularity_{metric}"]
                tiles.append(
                    self._create_tile(name, format_value(value), note, format_value(baseline))
                )

        if self.mode is ViewMode.STAKEHOLDER:
            note = f"of hidden choices are in the top {k}."
            add_tile("Choices found", f"recall@{k}", "{:.1%}".format, note)
        else:
            add_tile(f"Recall@{k}", f"recall@{k}", "{:.3f}".format, "over the whole catalogue.")
            add_tile(f"NDCG@{k}", f"ndcg@{k}", "{:.3f}".format, "over the whole catalogue.")
        note = f"of the {items} are ever shown: {np.count_nonzero(counts):,} of {len(counts):,}."
        add_tile("Coverage", "coverage", format_share, note)
        popularity_counts = count_exposures(audit.popularity_lists, audit.context.data.items.index)
        head_size, baseline_size = map(count_head_items, (counts, popularity_counts))
        subject = f"{items} fill" if head_size > 1 else f"{names.get_noun('item')} fills"
        gini = self.mode.choose(f" (Gini {audit.metrics['concentration']:.2f})", "")
        note = f"{subject} half of all the slots{gini}."
        tiles.append(
            self._create_tile("Concentration", f"{head_size:,}", note, f"{baseline_size:,}")
        )
        note = f"of one {names.get_noun('user')}'s list is not in another's."
        add_tile("Personal", "personalisation", "{:.0%}".format, note)
        return tiles

    def _create_tile(self, name: str, number: str, note: str, baseline: str) -> MetricTile:
        subject = self.mode.choose("Popularity gets", "A list of best-sellers gets")
        return MetricTile(name, number, f"{note} {subject} {baseline}.")

    @cached_property
    def findings(self) -> list[Finding]:
        return describe_findings(self.audit, self.mode)

    def describe_item_outliers(self, count: int = 5) -> pd.DataFrame:
        """Return up to `count` rows of `audit.items` per verdict, each with a `reason`."""
        table = self.audit.select_item_outliers(count)
        items = (ItemAudience(self.audit, item_id) for item_id in table["item_id"])
        reasons = [causes.describe_item(item, self.mode) for item in items]
        return table.assign(reason=pd.array(reasons, "str"))

    def describe_value_outliers(self, count: int = 5) -> pd.DataFrame:
        """Return up to `count` rows of `audit.values` per verdict, with `name` and `reason`."""
        table, names = self.audit.select_value_outliers(count), self.audit.context.names
        rows = [table.iloc[position] for position in range(len(table))]
        labels = [names.format_player(Player("item", row["field"], row["value"])) for row in rows]
        reasons = [causes.describe_value(self.audit, row) for row in rows]
        return table.assign(name=pd.array(labels, "str"), reason=pd.array(reasons, "str"))

    @cached_property
    def outliers(self) -> dict[str, pd.DataFrame]:
        """By heading: the underexposed and overexposed items, then attribute values."""
        tables = {
            capitalize_first(
                self.audit.context.names.get_plural("item")
            ): self.describe_item_outliers(),
            "Attribute values": self.describe_value_outliers(),
        }
        return {
            f"{subject} shown far {direction} than chosen": table[table["verdict"] == verdict]
            for subject, table in tables.items()
            for verdict, direction in ((UNDEREXPOSED, "less"), (OVEREXPOSED, "more"))
        }

    @property
    def measure_labels(self) -> dict[str, str]:
        """The measures by which this audit's cohorts can be compared; the first is the default."""
        labels = self.mode.choose(
            {"ndcg": f"NDCG@{self.audit.k}", "recall": f"Recall@{self.audit.k}"},
            {"ndcg": "List quality", "recall": "Choices found"},
        )
        labels = labels if self.audit.evaluated_user_count else {}
        return labels | {"best_sellers": "Best-sellers in the list"}

    @property
    def field_labels(self) -> dict[str, str]:
        """The user fields by which cohorts are formed."""
        fields = self.audit.cohort_members["field"].unique()
        return {field: causes.format_field_label(self.audit.context, field) for field in fields}

    def build_cohort_chart(self, field: str, measure: str | None = None) -> Chart | MissingChart:
        measure = measure or next(iter(self.measure_labels))
        label = self.measure_labels.get(measure, measure)
        number_format = ".0%" if measure == "best_sellers" else self.mode.choose(".3f", ".0%")
        return charts.build_cohort_chart(self.audit, field, measure, label, number_format)

    def render_report(self) -> str:
        """Render the audit as one HTML page. It names cohorts and items, and never a user."""
        context = self.audit.context
        tiles = [(tile.name, f"{tile.number} {tile.note}") for tile in self.metric_tiles]
        caveats = describe_caveats(context, self.mode)
        parts = [report.render_paragraph(caveat, "warning") for caveat in caveats]
        parts.append(report.render_paragraph(self.scope, "note"))
        parts.append(report.render_table(pd.DataFrame(tiles, columns=["Figure", "Result"])))
        for finding in self.findings:
            parts += [
                report.render_heading(finding.title, 3),
                report.render_paragraph(finding.text),
            ]
        parts.append(report.render_heading("Exposure"))
        parts.append(report.render_figure(charts.build_exposure_chart(self.audit)))
        for heading, rows in self.outliers.items():
            table = report.render_table(
                rows[["name", "reason"]].set_axis(["Name", "Reason"], axis=1)
            )
            parts.append(report.render_heading(heading, 3))
            parts.append(table if len(rows) else report.render_paragraph("None is."))
        parts.append(report.render_heading("Who is served"))
        parts += [
            report.render_figure(self.build_cohort_chart(field)) for field in self.field_labels
        ]
        parts += report.render_provenance([context], self.mode)
        return report.render_page(self.title, parts)
