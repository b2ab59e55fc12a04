"""The waterfall and the attribute graph, side by side, with a shared selection."""

from typing import Any

import streamlit as st

from whyrec.ui import display, query_state, resources, view_mode
from whyrec.views.explanation.view import ExplanationView

_EDGE_WEIGHTS = {"attention": "Edges: attention", "interactions": "Edges: measured interactions"}


def render_reasons_and_graph(view: ExplanationView) -> None:
    is_plain = view_mode.is_stakeholder()
    bar_column, graph_column = display.create_grid(2, "reasons")
    bar_container, graph_container = bar_column.container(), graph_column.container()
    bar_options, weights = {}, "interactions"
    if not is_plain:
        with bar_column:
            bar_options["by_field"] = query_state.render_toggle("One bar per field", "fields")
    with bar_container:
        _render_selectable_chart(view, view.reasons_chart_name, **bar_options)
    with graph_column, st.container(horizontal=True):
        if not is_plain and view.mechanism_view.analysis.edges:
            weights = query_state.render_segments("Edges", "edges", _EDGE_WEIGHTS)
        if query_state.get_value("focus"):
            st.button("Show all", on_click=query_state.set_values, kwargs={"focus": None})
    with graph_container:
        _render_selectable_chart(view, "graph", weights=weights)


def _render_selectable_chart(view: ExplanationView, name: str, **options: Any) -> None:
    """A click on a bar or node toggles its labels in the `focus` query parameter."""
    focus = tuple(query_state.get_list("focus"))

    def toggle_focus() -> None:
        labels = display.get_selected_labels(name)
        query_state.set_values(focus=None if labels == focus else query_state.encode_list(labels))

    chart = resources.get_chart(view, name, focus=focus, **options)
    display.render_chart(chart, name, on_select=toggle_focus, selection_mode="points")
