"""GNN-A²'s mechanism tabs."""

import pandas as pd

from whyrec.explain.mechanisms import MechanismAnalysis
from whyrec.models.gnna2.inspector import GnnA2Inspector
from whyrec.views.charts import style
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.forms import plot_heatmap
from whyrec.views.gnna2 import gate_charts
from whyrec.views.gnna2.equations import format_equations
from whyrec.views.gnna2.weight_charts import WEIGHT_MATRICES, build_weight_chart, build_weight_table
from whyrec.views.mechanisms.attention_charts import build_importance_chart
from whyrec.views.mechanisms.view import MECHANISM_TITLES, REMOVED, MechanismView, Section

_CHART_NAMES = {
    "self_attention": ("self_attention_user", "self_attention_item"),
    "fusion": ("cosine", "fusion_effects"),
    "broad_attention": ("broad_attention", "gate_dimensions"),
}


class GnnA2View(MechanismView):
    def __init__(self, analysis: MechanismAnalysis, inspector: GnnA2Inspector) -> None:
        super().__init__(analysis)
        self.inspector = inspector
        for mechanism, equation in format_equations(inspector.model.settings).items():
            title = MECHANISM_TITLES[mechanism]
            self.sections[mechanism] = Section(title, _CHART_NAMES[mechanism], equation)
        self.comparable_charts = {name: matrix.title for name, matrix in WEIGHT_MATRICES.items()}
        self.comparable_charts["broad_attention"] = "Broad attention"

    def build_chart(self, name: str) -> Chart | MissingChart:
        match name:
            case "fusion_effects":
                return build_importance_chart(self.analysis, "fusion")
            case "broad_attention":
                return gate_charts.build_gate_chart(self.context, self.inspector)
            case "gate_dimensions":
                return gate_charts.build_gate_effects_chart(self.context, self.inspector)
        return build_weight_chart(self.analysis, self.inspector, name)

    def _build_comparable_table(self, name: str) -> pd.DataFrame | None:
        if name in WEIGHT_MATRICES:
            return build_weight_table(self.inspector, self.context.names, name)
        gates = gate_charts.build_gate_table(self.inspector, self.context.names)
        # Dimensions are not aligned between runs, so only their mean is comparable.
        return None if gates is None else gates.mean(axis=1).to_frame("mean gate")

    def build_difference_chart(
        self, name: str, reference: MechanismView
    ) -> Chart | MissingChart | None:
        if name not in self.comparable_charts or not isinstance(reference, GnnA2View):
            return None
        title, table = self.comparable_charts[name], self._build_comparable_table(name)
        if table is None:
            return MissingChart(title, REMOVED)
        if (reference_table := reference._build_comparable_table(name)) is None:
            return MissingChart(title, "Removed in the run it is set against.")
        differences = table.sub(reference_table).reindex_like(table)
        if not differences.notna().any(axis=None):
            return MissingChart(title, "The two runs have no nodes in common here.")
        unit = WEIGHT_MATRICES[name].unit if name in WEIGHT_MATRICES else "gate"
        largest = differences.abs().max(axis=None)
        return Chart(
            f"No {unit} differs from the first run's by more than {largest:.2f}",
            "This run's weight minus the first run's.",
            plot_heatmap(differences, style.SIMILARITY_SCALE, (-1, 1), f"difference in {unit}"),
        )
