"""One chart for each of several explanations, on common scales."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from whyrec.comparison.alignment import have_same_unit
from whyrec.data.dataset import SIDES
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.explanation.attribute_graph import build_step_nodes
from whyrec.views.explanation.view import ExplanationView


def list_shared_charts(views: Mapping[str, ExplanationView]) -> dict[str, str]:
    """By name, the titles of the graph and of each model's comparable mechanism charts."""
    titles = {"graph": "Attribute graphs"}
    for view in views.values():
        titles |= view.mechanism_view.comparable_charts
    return titles


def build_side_by_side_charts(
    views: Mapping[str, ExplanationView], name: str, difference: bool = False
) -> list[Chart | MissingChart]:
    """The chart `name` of each view, titled by its key. `difference` subtracts the first."""
    reference, charts = next(iter(views.values())), []
    for title, view in views.items():
        if name not in view.chart_names:
            chart = MissingChart(title, "This model has no such module.")
        elif name == "graph":
            comparable = (v for v in views.values() if have_same_unit(v.context, view.context))
            nodes = [
                node for v in comparable for side in SIDES for node in build_step_nodes(v, side)
            ]
            chart = view.build_chart(
                name, limit=max((abs(node.effect) for node in nodes), default=0)
            )
        elif difference and view is not reference:
            chart = _build_difference_chart(view, reference, name)
        else:
            chart = view.build_chart(name)
        charts.append(_replace_title(chart, title))
    _align_value_axes([chart for chart in charts if isinstance(chart, Chart)])
    return charts


def _build_difference_chart(
    view: ExplanationView, reference: ExplanationView, name: str
) -> Chart | MissingChart:
    if chart := view.mechanism_view.build_difference_chart(name, reference.mechanism_view):
        return chart
    if isinstance(chart := view.build_chart(name), MissingChart):
        return chart
    note = "These are its own weights: the first run's cannot be subtracted from them."
    return replace(chart, caption=f"{chart.caption} {note}")


def _replace_title(chart: Chart | MissingChart, title: str) -> Chart | MissingChart:
    """The chart's own title moves into its caption."""
    if isinstance(chart, MissingChart):
        return MissingChart(title, chart.reason)
    punctuation = "" if chart.title.endswith("?") else "."
    return replace(chart, title=title, caption=f"{chart.title}{punctuation} {chart.caption}")


def _align_value_axes(charts: list[Chart]) -> None:
    """Give the value axes of one unit their common range."""
    axes_by_unit = defaultdict(list)
    for chart in charts:
        for axis in (chart.layout.get(key, {}) for key in ("xaxis", "xaxis2")):
            if "range" in axis and (unit := axis.get("title", {}).get("text")):
                axes_by_unit[unit].append(axis)
    for axes in axes_by_unit.values():
        lows, highs = zip(*(axis["range"] for axis in axes), strict=True)
        for axis in axes:
            axis["range"] = [min(lows), max(highs)]
