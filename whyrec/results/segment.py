"""The public result of `Run.segment`."""

import pandas as pd
import plotly.graph_objects as go

from whyrec.analysis.segment import SegmentAnalysis
from whyrec.export import write_optional_file
from whyrec.locations import PathArgument
from whyrec.views.charts.chart import require_figure
from whyrec.views.mode import ViewMode
from whyrec.views.overview.segment import SegmentView


class Segment:
    """A set of items for one group of users, compared with all other users."""

    def __init__(self, analysis: SegmentAnalysis) -> None:
        self.analysis = analysis

    @property
    def scores(self) -> pd.DataFrame:
        """Per group: its size, the model's mean score, and how many chose any of the items."""
        return self.analysis.scores

    @property
    def effects(self) -> pd.DataFrame:
        """Per user field, its mean effect in each group. The differences sum to the score gap."""
        return self.analysis.effects

    @property
    def reasons(self) -> pd.DataFrame:
        """The same sum as `effects`, with the users' past records split into interests."""
        return self.analysis.reasons

    @property
    def distinctive_items(self) -> pd.DataFrame:
        """The ten popular items that the model favours most for the segment."""
        return self.analysis.distinctive_items

    def chart(self, name: str = "effects") -> go.Figure:
        """Return a chart as a Plotly figure.

        Args:
            name: `effects` or `items`.
        """
        return require_figure(SegmentView(self.analysis).build_chart(name))

    def to_html(
        self, path: PathArgument | None = None, overwrite: bool = False, plain: bool = False
    ) -> str:
        """Return a self-contained report.

        Args:
            path: A file to write it to as well.
            overwrite: Replace an existing file.
            plain: Write for a stakeholder, without jargon.
        """
        html = SegmentView(self.analysis, ViewMode.from_plain(plain)).render_report()
        return write_optional_file(html, path, overwrite)
