"""The title, table, charts and report of a segment."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from whyrec.analysis.segment import SegmentAnalysis
from whyrec.data.filters import Filter
from whyrec.data.names import capitalize_first
from whyrec.errors import UnknownNameError
from whyrec.run_statistics.item_statistics import format_share
from whyrec.views.charts import report, style
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.forms import plot_bars
from whyrec.views.charts.leaders import find_leader, find_significant_leader
from whyrec.views.charts.traces import Z_95
from whyrec.views.mechanisms.attention_charts import MIN_RELATIVE_EFFECT
from whyrec.views.mode import ViewMode
from whyrec.views.overview.units import EffectUnit
from whyrec.views.run_summary import describe_caveats, describe_score

CHART_NAMES = ("effects", "items")
_MIN_RELATIVE_LEAD = 0.1
_MAX_BARS = 10


@dataclass(frozen=True)
class SegmentView:
    segment: SegmentAnalysis
    mode: ViewMode = ViewMode.EXPERT

    @property
    def title(self) -> str:
        names, items = self.segment.context.names, self.segment.item_selection
        if isinstance(items, Mapping):
            item_text = capitalize_first(self._describe_filter("item", items))
        else:
            item_text = ", ".join(names.format_entity("item", str(item)) for item in items)
        return f"{item_text} for {self._describe_filter('user', self.segment.user_filter)}"

    def _describe_filter(self, side: str, where: Filter) -> str:
        names = self.segment.context.names
        conditions = [
            f"{names.format_field(side, field)}: "
            + (values if isinstance(values, str) else " or ".join(values))
            for field, values in where.items()
        ]
        return f"{names.get_plural(side)} ({'; '.join(conditions) or 'all'})"

    def format_scores(self) -> pd.DataFrame:
        context, scores = self.segment.context, self.segment.scores
        wording, scale = context.data.wording, context.scale
        score_format = ".1%" if scale.kind == "probability" else f",.{scale.digits}f"
        positives = zip(scores["share_who_chose"], scores["users_who_chose"], strict=True)
        columns = {
            "Group": list(map(capitalize_first, scores["group"])),
            capitalize_first(wording.users): [f"{count:,}" for count in scores["users"]],
            "Model's mean score": [format(score, score_format) for score in scores["mean_score"]],
            f"Really {context.item_statistics.verb} any": [
                f"{share:.0%} ({count:,})" for share, count in positives
            ],
        }
        if "observed_rating" in scores:
            columns[f"Observed {wording.rating}"] = [
                "none" if pd.isna(mean) else f"{mean:.2f}" for mean in scores["observed_rating"]
            ]
        return pd.DataFrame(columns)

    def build_chart(self, name: str) -> Chart | MissingChart:
        if name not in CHART_NAMES:
            raise UnknownNameError("chart", name, CHART_NAMES)
        return self._build_effects_chart() if name == "effects" else self._build_items_chart()

    def _label_reasons(self) -> pd.DataFrame:
        """The largest reasons with their `name` and `label`, and one row for all the others."""
        names, rows = self.segment.context.names, []
        for row in self.segment.reasons.to_dict("records"):
            name, counts = row["field"], ""
            if row["kind"] == "interest":
                counts = f" ({row['segment_count']:.1f} vs {row['others_count']:.1f})"
            elif row["kind"] == "taste":
                name = "Their own taste"
            else:
                name = capitalize_first(names.format_qualified_field("user", name))
            rows.append(row | {"name": name, "label": name + counts})
        if len(rows) > _MAX_BARS:
            rows, others = rows[: _MAX_BARS - 1], pd.DataFrame(rows[_MAX_BARS - 1 :])
            label, error = f"{len(others)} smaller reasons", math.hypot(*others["error"])
            rows.append({"label": label, "difference": others["difference"].sum(), "error": error})
        return pd.DataFrame(rows)

    def _build_effects_chart(self) -> Chart:
        context, table = self.segment.context, self._label_reasons()
        unit, factor, digits = context.scale.unit, 1, context.scale.digits
        if context.scale.kind == "probability":
            unit, factor, digits = "percentage points", 100, 1
        labels = list(table["name"])
        gaps, errors = factor * table["difference"], factor * table["error"]
        title = f"The segment differs most through “{labels[0]}”"
        if abs(gaps[0]) <= Z_95 * errors[0]:
            title = "No field clearly sets the segment apart"
        elif find_significant_leader(gaps.abs(), errors) != 0:
            title = (
                f"The segment differs about as much through “{labels[0]}” as through another reason"
            )
        total = style.format_signed(gaps.sum(), digits)
        caption = f"The bars add up to the gap in the table, {total} {unit}."
        if table["kind"].eq("interest").any():
            caption += " In brackets, an interest's records per member: the segment's, and others'."
        table = table.assign(difference=gaps, error=errors)
        error, number_format = self.mode.choose("error", None), f"+z.{digits}f"
        plot = plot_bars(table, "difference", unit, error=error, number_format=number_format)
        return Chart(title, caption + EffectUnit(context, self.mode).error_bar_note, plot)

    def _build_items_chart(self) -> Chart:
        context, table = self.segment.context, self.segment.distinctive_items
        wording, verb, lifts = context.data.wording, context.item_statistics.verb, table["lift"]
        plot = EffectUnit(context, self.mode).plot_bars(table, "lift", signed=True, label="name")
        shares = table[["segment_share", "others_share"]].map(format_share)
        plot.traces[0]["text"] = plot.table["shown as"] = list(map(" vs ".join, shares.to_numpy()))
        plot.layout["xaxis"]["range"][1] *= 1.35
        title = f"Several {wording.items} stand out for the segment, and none leads"
        if lifts[0] < MIN_RELATIVE_EFFECT * context.baseline.output_std:
            title = f"No {wording.item} clearly stands out for the segment"
        elif find_leader(lifts, _MIN_RELATIVE_LEAD * lifts[0]) is not None:
            title = f"“{table['name'][0]}” stands out most for the segment"
        basis = ", from attributes alone" if context.model.accepts_unknown else ""
        caption = (
            f"Bars are how much higher the model scores each for the segment{basis}, less the "
            f"average gap over the most {verb} {wording.items}. Beside them are the shares of the "
            f"segment and of everyone else that really {verb} it."
        )
        return Chart(title, caption, plot)

    def render_report(self) -> str:
        context = self.segment.context
        parts = [
            *(report.render_paragraph(c, "warning") for c in describe_caveats(context, self.mode)),
            report.render_table(self.format_scores()),
            report.render_paragraph(f"The score: {describe_score(context)}", "note"),
            *(report.render_figure(self.build_chart(name)) for name in CHART_NAMES),
            *report.render_provenance([context], self.mode),
        ]
        return report.render_page(self.title, parts)
