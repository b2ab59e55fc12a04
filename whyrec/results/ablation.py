"""The public result of `whyrec.ablation`."""

import plotly.graph_objects as go

from whyrec.comparison.ablation import AblationAnalysis
from whyrec.export import to_csv, write_optional_file
from whyrec.locations import PathArgument
from whyrec.views.charts.chart import require_figure
from whyrec.views.comparison.ablation import CHART_NAMES, AblationView
from whyrec.views.comparison.latex import render_latex_table


class Ablation:
    """All stored variants of a model, compared with the full variant.

    Attributes:
        table: A row per variant: each metric's mean over the seeds, its difference from the full
            variant, and the coverage, concentration and personalisation of the top-10 lists.
        cohorts: A row per variant and group of users, with its `difference` and `verdict`.
        modules: A row per module: the change in `metric` when it is `switched_off` in the trained
            network, and when a network is `retrained` without it.
    """

    chart_names = CHART_NAMES

    def __init__(self, analysis: AblationAnalysis) -> None:
        self.analysis, self._view = analysis, AblationView(analysis)
        self.table, self.cohorts, self.modules = analysis.table, analysis.cohorts, analysis.modules

    def __repr__(self) -> str:
        return f"<Ablation of {self._view.subject}: {', '.join(self.analysis.variants)}>"

    def chart(self, name: str = "differences", choice: str | None = None) -> go.Figure:
        """Return a chart as a Plotly figure.

        Args:
            name: One of `chart_names`.
            choice: The metric for `differences`, or the user field for `cohorts`.
        """
        return require_figure(self._view.build_chart(name, choice))

    def to_csv(self, path: PathArgument | None = None, overwrite: bool = False) -> str:
        """Return `table` as CSV.

        Args:
            path: A file to write it to as well.
            overwrite: Replace an existing file.
        """
        return write_optional_file(to_csv(self.table).decode(), path, overwrite)

    def to_latex(self, path: PathArgument | None = None, overwrite: bool = False) -> str:
        """Return the main columns of `table` as a `booktabs` table.

        Args:
            path: A file to write it to as well.
            overwrite: Replace an existing file.
        """
        return write_optional_file(render_latex_table(self._view), path, overwrite)
