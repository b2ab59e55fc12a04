"""The public result of `Run.overview`."""

from functools import lru_cache
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from whyrec.analysis.overview.analysis import OverviewAnalysis
from whyrec.analysis.overview.importance import compute_importance
from whyrec.context import RunContext
from whyrec.errors import UnknownNameError
from whyrec.progress import ProgressCallback, ignore_progress
from whyrec.views.charts.chart import Chart, MissingChart, require_figure
from whyrec.views.mode import ViewMode
from whyrec.views.overview.registry import CHART_BUILDERS


class Overview(OverviewAnalysis):
    """What a whole run has learned."""

    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self._get_chart = lru_cache(64)(lambda build, *arguments: build(self, *arguments))

    @property
    def chart_names(self) -> tuple[str, ...]:
        """The names that `chart` accepts. `true_effects` needs a sandbox dataset."""
        return tuple(n for n in CHART_BUILDERS if n != "true_effects" or self.rule_context)

    @property
    def interests(self) -> pd.DataFrame:
        """Per interest: its `item_count`, its share of all records and of sampled top-10 entries,
        and the share of those entries for which it is the strongest personal reason."""
        return self.summarize_interests()

    def importance(self, by: str = "field") -> pd.DataFrame:
        """Return mean effects over sampled held-out pairs, with standard errors.

        Args:
            by: `field` for each field's mean absolute effect, or `value` for each value's mean.
        """
        if by not in ("field", "value"):
            raise UnknownNameError("grouping", by, ("field", "value"))
        return compute_importance(self.get_table("effects"), by)

    def affinity(self, user_field: str, item_field: str) -> pd.DataFrame:
        """Return what two values add to the output together, beyond what each adds alone.

        Args:
            user_field: The user attribute whose values are the rows.
            item_field: The item attribute whose values are the columns.
        """
        return self.get_affinity(user_field, item_field).copy()

    def chart(self, name: str, *choices: Any) -> go.Figure:
        """Return a chart as a Plotly figure.

        Args:
            name: One of `chart_names`.
            choices: For `affinity`, a user field and an item field; for `cohorts`, a side and a
                field.
        """
        return require_figure(self.build_chart(name, *choices))

    def build_chart(
        self,
        name: str,
        *choices: Any,
        mode: ViewMode = ViewMode.EXPERT,
        progress: ProgressCallback = ignore_progress,
    ) -> Chart | MissingChart:
        """Return a cached chart with its title, caption and table.

        Args:
            name: One of `chart_names`.
            choices: As for `chart`.
            mode: The audience.
            progress: Called with the fraction done and the step's name.
        """
        if name not in self.chart_names:
            raise UnknownNameError("chart", name, self.chart_names)
        build, table_name = CHART_BUILDERS[name]
        if table_name:
            self.get_table(table_name, progress)
        return self._get_chart(build, mode, *choices)
