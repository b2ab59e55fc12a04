"""Everything that pages and reports show of one pair."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from whyrec.errors import UnknownNameError
from whyrec.explain.edits import Edits
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.explanation import edit_text
from whyrec.views.explanation.attribute_graph import build_networkx_graph
from whyrec.views.explanation.pair_view import PairView
from whyrec.views.explanation.registry import CHART_BUILDERS
from whyrec.views.explanation.summaries import Summary, write_summary

if TYPE_CHECKING:
    import networkx as nx


class ExplanationView(PairView):
    """The summary and the charts of an explainer, for one audience."""

    def with_edits(self, edits: Edits) -> ExplanationView:
        """The view of the same query, with `edits` replacing its own."""
        return ExplanationView(self.explainer.with_edits(edits), self.mode, self.is_visitor)

    @cached_property
    def _summary(self) -> Summary:
        return write_summary(self)

    @property
    def headline(self) -> str:
        """One sentence of at most 35 words."""
        return self._summary.headline

    @property
    def details(self) -> list[str]:
        """The reasons that the headline does not state in full, and then the item's step."""
        return self._summary.details

    @property
    def summary(self) -> str:
        """The headline, and a line for each detail."""
        return str(self._summary)

    @property
    def chart_names(self) -> list[str]:
        model, sections = self.context.model, self.mechanism_view.sections.values()
        is_available = {
            "second_opinion": model.has_gradients,
            "history_effects": model.reads_history,
        }
        names = [name for name in CHART_BUILDERS if is_available.get(name, True)]
        return names + [name for section in sections for name in section.charts]

    @property
    def reasons_chart_name(self) -> str:
        """The waterfall that suits the mode."""
        return self.mode.choose("waterfall", "main_reasons")

    def build_chart(self, name: str, **options: Any) -> Chart | MissingChart:
        """The chart called `name`; `options` are the parameters of its builder."""
        if name not in self.chart_names:
            raise UnknownNameError("chart", name, self.chart_names)
        if name in CHART_BUILDERS:
            return CHART_BUILDERS[name](self, **options)
        return self.mechanism_view.build_chart(name)

    def build_graph(self, weights: str = "attention") -> nx.Graph:
        """The graph of `Explanation.to_networkx`."""
        return build_networkx_graph(self, weights)

    def suggest_changes(self, goal: str | None = None, max_count: int = 3) -> edit_text.Suggestions:
        """The smallest edits that reach `goal`, which defaults to `default_goal`."""
        return edit_text.suggest_changes(self.explainer, goal or self.default_goal, max_count)
