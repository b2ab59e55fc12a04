"""The base class of each model's mechanism tabs and charts."""

from typing import NamedTuple

from whyrec.explain.mechanisms import MechanismAnalysis
from whyrec.views.charts.chart import Chart, MissingChart

REMOVED = "Removed in this variant."
MECHANISM_TITLES = {
    "self_attention": "self-attention",
    "fusion": "cosine fusion",
    "broad_attention": "broad attention",
    "attribute_attention": "attribute attention",
    "history_attention": "history attention",
    "granularity": "granularity",
}


class Section(NamedTuple):
    """One mechanism's tab, and its part of a report."""

    title: str
    """In lower case, for use in a sentence."""
    charts: tuple[str, ...]
    equation: str
    """In LaTeX."""


class MechanismView:
    """The base class is the view of a model without mechanisms."""

    def __init__(self, analysis: MechanismAnalysis) -> None:
        self.analysis, self.context = analysis, analysis.context
        self.sections: dict[str, Section] = {}
        """By mechanism, including those that the variant removes."""
        self.comparable_charts: dict[str, str] = {}
        """The titles of the charts that can be compared between runs, by name."""

    def build_chart(self, name: str) -> Chart | MissingChart:
        """Build the chart `name` of one of the `sections`."""
        raise NotImplementedError

    def build_difference_chart(
        self, name: str, reference: MechanismView
    ) -> Chart | MissingChart | None:
        """The chart `name` minus that of `reference`; None if they cannot be subtracted."""
        return None


def stack_equations(*lines: str) -> str:
    """Join LaTeX `lines` vertically, so that they fit a narrow page."""
    return r"\begin{gathered}" + r" \\ ".join(lines) + r"\end{gathered}"
