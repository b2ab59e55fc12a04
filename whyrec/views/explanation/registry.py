"""The charts that every model has, by name, and their equations."""

from collections.abc import Callable

from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.explanation import effect_charts, graph_chart, waterfall

CHART_BUILDERS: dict[str, Callable[..., Chart | MissingChart]] = {
    "waterfall": waterfall.build_waterfall_chart,
    "main_reasons": waterfall.build_main_reasons_chart,
    "graph": graph_chart.build_graph_chart,
    "interactions": effect_charts.build_interactions_chart,
    "second_opinion": effect_charts.build_gradients_chart,
    "history_effects": effect_charts.build_history_chart,
}
EQUATIONS = {
    "shapley": r"\phi_i = \sum_{S \not\ni i} \frac{|S|!\,(k - |S| - 1)!}{k!}\, "
    r"\big(v(S \cup \{i\}) - v(S)\big)",
    "interactions": r"I_{ij} = v(N) - v(N{-}i) - v(N{-}j) + v(N{-}i{-}j)",
    "gradients": r"\mathrm{IG}_i = \int_0^1 \frac{\partial v(t \mathbf 1)}{\partial m_i}\, dt",
}
