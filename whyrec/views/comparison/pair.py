"""One pair's scores, effects and graphs in several runs."""

from collections.abc import Mapping

import pandas as pd

from whyrec.comparison.alignment import have_same_unit
from whyrec.data.names import join_with_and
from whyrec.explain.explainer import PairExplainer
from whyrec.explain.reasons import MIN_RELATIVE_EFFECT
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.forms import plot_grouped_bars
from whyrec.views.charts.style import SERIES_COLOURS, format_signed
from whyrec.views.comparison.graph_difference import build_graph_differences
from whyrec.views.comparison.reason_keys import sum_effects_by_key
from whyrec.views.explanation.side_by_side import build_side_by_side_charts, list_shared_charts
from whyrec.views.explanation.view import ExplanationView
from whyrec.views.mode import ViewMode

_MAX_SERIES = len(SERIES_COLOURS)
_SEED_GAP_FACTOR = 2
"""One other seed is a rough estimate of seed noise, so a gap must be this multiple of its gap."""


class PairComparisonView:
    """`explainers` are by run title; `seed_title` is that of another seed of the first."""

    def __init__(
        self, explainers: Mapping[str, PairExplainer], mode: ViewMode, seed_title: str | None = None
    ) -> None:
        self.explainers, self.mode, self.seed_title = explainers, mode, seed_title
        self.views = {
            title: ExplanationView(explainer, mode, is_visitor=explainer.user is None)
            for title, explainer in explainers.items()
        }

    def format_title(self, private: bool = False) -> str:
        return next(iter(self.views.values())).format_title(private)

    def list_summaries(self) -> list[str]:
        return [f"{title}: {view.headline}" for title, view in self.views.items()]

    def describe_gaps(self) -> str:
        """Which runs move the score by clearly more than another seed does."""
        (first_title, first), *others = self.explainers.items()
        if not self.seed_title or self.seed_title not in self.explainers:
            return ""
        seed, scale = self.explainers[self.seed_title], first.context.scale
        min_gap = _SEED_GAP_FACTOR * abs(seed.output - first.output)
        min_gap = max(min_gap, MIN_RELATIVE_EFFECT * first.context.baseline.output_std)
        gaps = {
            title: abs(explainer.output - first.output)
            for title, explainer in others
            if explainer is not seed and have_same_unit(first.context, explainer.context)
        }
        before, after = scale.format_score(first.output), scale.format_score(seed.output)
        text = f"Training {first_title} again moves {before} to {after} by chance alone."
        if before == after:
            text = f"Training {first_title} again leaves the score at {before}."
        if titles := [title for title, gap in gaps.items() if gap > min_gap]:
            verb = "differs" if len(titles) == 1 else "differ"
            return f"{text} {join_with_and(titles)} {verb} by clearly more."
        return f"{text} No other score here differs by clearly more." if gaps else text

    def format_scores(self) -> pd.DataFrame:
        rows = []
        for title, explainer in self.explainers.items():
            scale = explainer.context.scale
            row = {self.mode.choose("Run", "Model"): title}
            row["Score"] = scale.format_score(explainer.output)
            row["Rank"] = self.views[title].list_rank_text
            if self.mode is ViewMode.EXPERT:
                output = format_signed(explainer.output, scale.digits).removeprefix("+")
                row |= {"Output": f"{output} {scale.unit}", "Record": explainer.outcome.status}
            rows.append(row)
        return pd.DataFrame(rows)

    @property
    def chart_titles(self) -> dict[str, str]:
        """Name → title of the charts that `build_charts` offers."""
        expert_charts = list_shared_charts(self.views) if self.mode is ViewMode.EXPERT else {}
        return {"waterfall": "Effects"} | expert_charts

    def build_charts(self, name: str, difference: bool = False) -> list[Chart | MissingChart]:
        """With `difference`, the first run's values are subtracted from the others'."""
        if name == "waterfall":
            return [self._build_effects_chart(difference)]
        if name == "graph" and difference:
            return build_graph_differences(self.views)
        return build_side_by_side_charts(self.views, name, difference)

    def _build_effects_chart(self, difference: bool) -> Chart | MissingChart:
        """Effects become shares of their absolute sum if units differ, and for stakeholders."""
        title, first = (
            "Do they give the same reasons?",
            next(iter(self.explainers.values())).context,
        )
        as_shares = self.mode is ViewMode.STAKEHOLDER or not all(
            have_same_unit(first, explainer.context) for explainer in self.explainers.values()
        )
        columns = {}
        for run_title, view in list(self.views.items())[:_MAX_SERIES]:
            effects = sum_effects_by_key(view)
            total = (sum(map(abs, effects.values())) or 1.0) if as_shares else 1.0
            columns[run_title] = pd.Series(effects, dtype=float) / total
        table = pd.DataFrame(columns)
        if table.empty:
            return MissingChart(title, "They know nothing of this pair.")
        quantity = "share of all that moves its score" if as_shares else "measured effect"
        caption = f"Each reason's {quantity}, in each {self.mode.choose('run', 'model')}."
        if difference:
            table = table.fillna(0).sub(table.iloc[:, 0].fillna(0), axis=0).iloc[:, 1:]
            caption = f"Each reason's {quantity}, less that in {next(iter(columns))}."
        largest = table.loc[table.abs().max(axis=1).nlargest(self.mode.choose(10, 6)).index]
        if largest.isna().to_numpy().any():
            caption += " A missing bar means that it does not read that."
        if len(largest) < len(table):
            caption += f" These are the {len(largest)} largest of {len(table)}."
        unit, number_format = (
            ("share of the whole", "+.0%") if as_shares else (first.scale.unit, None)
        )
        rows = largest.reset_index(names=["label", "side"])
        plot = plot_grouped_bars(rows, list(table.columns), unit, number_format=number_format)
        return Chart(title, caption, plot)
