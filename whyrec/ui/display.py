"""Charts, download buttons and progress bars."""

import re
import time
import unicodedata
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from itertools import batched
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from whyrec.context import RunContext
from whyrec.data.names import capitalize_first
from whyrec.export import to_csv
from whyrec.progress import ProgressCallback
from whyrec.ui import text, view_mode
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.plot import Spec
from whyrec.views.charts.report import PLOT_CONFIG
from whyrec.views.explanation.registry import EQUATIONS
from whyrec.views.run_summary import describe_caveats

_PROGRESS_INTERVAL_SECONDS = 0.25
_MAX_FILE_NAME_PART_LENGTH = 32


class _PrebuiltFigure(go.Figure):
    """Passes `spec` to Streamlit unchanged; a regular Figure would deep-copy it several times."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(layout={"template": {}}, _validate=False)
        self._spec = spec

    def to_dict(self) -> Spec:
        return self._spec


def render_chart(chart: Chart | MissingChart, name: str, **event_options: Any) -> None:
    """`name` is unique on the page, and is the stem of the downloads' file names."""
    with st.container(gap="xxsmall", key=f"chart_{name}"):
        if isinstance(chart, MissingChart):
            heading = text.format_block(chart.title, "heading")
            st.html(heading + text.format_block(chart.reason, "missing"))
            return
        with st.container(horizontal=True, wrap=False):
            text.render_text(chart.title, "heading", chart.caption)
            render_csv_button(chart.table, name)
        _create_chart_container(chart, name).plotly_chart(
            _PrebuiltFigure(chart.to_spec(titled=False, large=view_mode.is_stakeholder())),
            key=f"plot_{name}",
            config=PLOT_CONFIG | {"toImageButtonOptions": {"format": "svg", "filename": name}},
            alt=chart.alt_text,
            **event_options,
        )


def get_selected_labels(name: str) -> tuple[str, ...]:
    """The `customdata` list of the point that was clicked in the chart `name`."""
    points = st.session_state[f"plot_{name}"]["selection"]["points"]
    labels = next((point["customdata"] for point in points if "customdata" in point), ())
    # The frontend returns a list either as a list, or as an object with the indices as keys.
    return tuple(labels.values() if isinstance(labels, dict) else labels)


def _create_chart_container(chart: Chart, name: str) -> DeltaGenerator:
    """The container's key selects the CSS rule for narrow viewports: scale, scroll or fit."""
    if chart.is_diagram:
        return st.container(key=f"diagram_{name}")
    is_wide = "xaxis2" in chart.layout or any("z" in trace for trace in chart.traces)
    return st.container(key=f"wideplot_{name}" if is_wide else None)


def render_charts(charts: Mapping[str, Chart | MissingChart]) -> None:
    """Render `charts` (name → chart) two per row."""
    for names in batched(charts, 2, strict=False):
        for cell, name in zip(create_grid(len(names), names[0]), names, strict=True):
            with cell:
                render_chart(charts[name], name)


def create_grid(column_count: int, name: str) -> Sequence[DeltaGenerator]:
    """One row of columns, which wraps on a narrow viewport."""
    with st.container(key=f"grid_{name}"):
        return st.columns(column_count, gap="medium")


def render_csv_button(table: pd.DataFrame, name: str, label: str = "CSV", **options: Any) -> None:
    """A download button for `table`, in the expert view only."""
    if not view_mode.is_stakeholder():
        options["type"] = "tertiary"
        render_download_button(label, lambda: to_csv(table), f"{name}.csv", **options)


def render_download_button(
    label: str, create_content: Callable[[], Any], file_name: str, **options: Any
) -> None:
    """`create_content` is called only when the button is clicked."""
    file_name = re.sub(r"[^\w.]+", "-", unicodedata.normalize("NFKC", file_name))
    options = {"key": f"save_{file_name}", "icon": ":material/download:"} | options
    st.download_button(label, create_content, file_name, on_click="ignore", **options)


def render_report_button(
    context: RunContext, create_html: Callable[[], str], *subject: str
) -> None:
    """The file name is the dataset, the run's title, the `subject` parts and the view mode."""
    parts = [context.metadata.dataset, context.title, *subject]
    if view_mode.is_stakeholder():
        parts.append("plain")
    stem = "-".join(part[:_MAX_FILE_NAME_PART_LENGTH] for part in parts)
    render_download_button("Download report", create_html, f"{stem}.html", key="save_report")


def render_caveats(context: RunContext) -> None:
    for caveat in describe_caveats(context, view_mode.get_mode()):
        text.render_alert(caveat)


def render_equation(equation: str, note: str = "") -> None:
    """An expander with `equation` (a key of EQUATIONS, or LaTeX), in the expert view only."""
    if view_mode.is_stakeholder():
        return
    with st.expander("How this is computed"):
        st.latex(EQUATIONS.get(equation, equation))
        if note:
            text.render_text(note, "note")


@contextmanager
def show_progress() -> Generator[ProgressCallback]:
    """A progress bar that appears only after `_PROGRESS_INTERVAL_SECONDS`."""
    placeholder, last_update = st.empty(), time.monotonic()

    def report_progress(fraction: float, step: str) -> None:
        nonlocal last_update
        if time.monotonic() - last_update > _PROGRESS_INTERVAL_SECONDS:
            last_update = time.monotonic()
            placeholder.progress(
                min(fraction, 1.0), text.escape_markdown(capitalize_first(step)) + "…"
            )

    try:
        yield report_progress
    finally:
        placeholder.empty()
