"""A plot with its title and caption, as pages, reports and `.chart()` methods show it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd
import plotly.graph_objects as go

from whyrec.errors import WhyRecError
from whyrec.views.charts import fitting, style
from whyrec.views.charts.plot import Plot, Spec

FONT_SIZE, LARGE_FONT_SIZE = 13, 15
_TITLE_HEIGHT = 80
_AXIS_DEFAULTS = {
    "automargin": True,
    "gridcolor": style.GRID_COLOUR,
    "zerolinecolor": style.NEUTRAL_COLOUR,
    "exponentformat": "none",
}


@dataclass(frozen=True, eq=False)
class Chart:
    """`title` states the finding or the question, and `caption` says how to read `plot`."""

    title: str
    caption: str
    plot: Plot

    @property
    def table(self) -> pd.DataFrame:
        """The labels and values that are drawn. This is the chart's CSV."""
        return self.plot.table

    @property
    def traces(self) -> list[Spec]:
        return self.plot.traces

    @property
    def layout(self) -> Spec:
        return self.plot.layout

    @property
    def is_diagram(self) -> bool:
        """Whether the axes are hidden, so that coordinates are not data."""
        return self.layout.get("xaxis", {}).get("visible") is False

    @cached_property
    def alt_text(self) -> str:
        """The title, the caption and the first table rows, for screen readers."""
        rows = [
            ", ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
            for row in self.table.iloc[:5, :6].to_numpy(object)
        ]
        return f"{self.title}. {self.caption} First rows: {'; '.join(rows)}."

    def to_figure(self, titled: bool = True) -> go.Figure:
        """Return `to_spec(titled)` as a Plotly figure."""
        # Plotly's validation is slower than computing an explanation; the tests run it instead.
        figure = go.Figure(self.to_spec(titled), _validate=False)
        figure._validate = figure.layout._validate = True
        return figure

    def to_spec(self, titled: bool = True, large: bool = False) -> Spec:
        """Return the figure as plain data.

        Args:
            titled: Include the title, a background and unrounded values. Pages and reports
                pass False, and render the title themselves.
            large: Use a larger font, for a projector.
        """
        font_size = LARGE_FONT_SIZE if large else FONT_SIZE
        defaults = {
            "template": {"layout": {"xaxis": dict(_AXIS_DEFAULTS), "yaxis": dict(_AXIS_DEFAULTS)}},
            "font": {"family": style.FONT, "size": font_size},
            # The right margin holds the value label of the longest bar.
            "margin": {"l": 8, "r": 26, "t": 8, "b": 8},
            "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
            "showlegend": False,
            "hovermode": "closest",
            "dragmode": False,
            "height": 320,
        }
        layout = fitting.fit_layout_to_labels(defaults | self.layout, font_size)
        if not titled:
            layout["paper_bgcolor"] = layout["plot_bgcolor"] = "rgba(0,0,0,0)"
            return {"data": fitting.round_floats(self.traces), "layout": layout}
        title_text = style.format_label(self.title, width=80)
        layout["title"] = {
            "text": title_text,
            "x": 0.01,
            "y": 1,
            "pad": {"t": 22},
            "yanchor": "top",
        }
        layout["margin"] = layout["margin"] | {"t": layout["margin"]["t"] + _TITLE_HEIGHT}
        layout["height"] += _TITLE_HEIGHT
        return {"data": self.traces, "layout": layout}


class MissingChart(NamedTuple):
    """Replaces a chart that has no data to show."""

    title: str
    reason: str


def require_figure(chart: Chart | MissingChart) -> go.Figure:
    """Return the figure of `chart`, or raise a WhyRecError with the reason that it is missing."""
    if isinstance(chart, MissingChart):
        raise WhyRecError(f"There is no chart “{chart.title}”: {chart.reason}")
    return chart.to_figure()
