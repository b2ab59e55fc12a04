"""LNNSR's mechanism tabs."""

from whyrec.explain.mechanisms import MechanismAnalysis
from whyrec.models.lnnsr.inspector import LnnsrInspector
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.lnnsr.equations import format_equations
from whyrec.views.lnnsr.granularity_charts import build_allocation_chart, build_interval_chart
from whyrec.views.lnnsr.history_charts import build_history_chart
from whyrec.views.mechanisms.attention_charts import build_importance_chart
from whyrec.views.mechanisms.view import MECHANISM_TITLES, MechanismView, Section

_CHART_NAMES = {
    "attribute_attention": ("attribute_attention",),
    "history_attention": ("history_attention_user", "history_attention_item"),
    "granularity": ("granularity", "interval"),
}


class LnnsrView(MechanismView):
    def __init__(self, analysis: MechanismAnalysis, inspector: LnnsrInspector) -> None:
        super().__init__(analysis)
        self.inspector = inspector
        for mechanism, equation in format_equations(inspector.model.settings).items():
            title = MECHANISM_TITLES[mechanism]
            self.sections[mechanism] = Section(title, _CHART_NAMES[mechanism], equation)
        self.comparable_charts = {
            "attribute_attention": "Attribute attention",
            "history_attention_user": "History attention",
            "granularity": "Granularity",
        }

    def build_chart(self, name: str) -> Chart | MissingChart:
        match name:
            case "history_attention_user":
                return build_history_chart(self.analysis, self.inspector, "user")
            case "history_attention_item":
                return build_history_chart(self.analysis, self.inspector, "item")
            case "granularity":
                return build_allocation_chart(self.analysis, self.inspector)
            case "interval":
                return build_interval_chart(self.context, self.inspector)
        return build_importance_chart(self.analysis, name)
