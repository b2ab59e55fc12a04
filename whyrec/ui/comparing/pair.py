"""The tab "This pair"."""

from itertools import batched

import streamlit as st

from whyrec.explain.explainer import PairExplainer
from whyrec.ui import diagram, display, query_state, resources, text
from whyrec.ui.sidebar import Selection
from whyrec.views.comparison.pair import PairComparisonView
from whyrec.views.comparison.view import ComparisonView
from whyrec.views.mode import ViewMode


def render_pair_tab(view: ComparisonView, selection: Selection) -> None:
    contexts = view.select_contexts(selection.user, selection.item)
    for title in (title for title in view.runs if title not in contexts):
        text.render_info(f"The data of {title} does not have this pair.")
    if not contexts:
        return
    explainers = {
        title: resources.get_explainer(context, selection.adapt_query(context))
        for title, context in contexts.items()
    }
    pair = PairComparisonView(explainers, view.mode, view.seed_title)
    text.render_text(pair.format_title(), "heading", pair.describe_gaps())
    score_container, name, show_difference = st.container(), "waterfall", False
    if view.mode is ViewMode.STAKEHOLDER:
        for summary in pair.list_summaries():
            text.render_text(summary)
    else:
        has_network = any(context.model.mechanisms for context in contexts.values())
        options = ({"diagram": "Networks"} if has_network else {}) | pair.chart_titles
        with st.container(horizontal=True, vertical_alignment="center"):
            name = query_state.render_choice(
                st.selectbox, "Plot", "plot", options, label_visibility="collapsed", width=320
            )
            if len(explainers) > 1 and name != "diagram":
                label = "Show the difference from the first run"
                show_difference = query_state.render_toggle(label, "difference")
    if name == "diagram":
        _render_diagrams(explainers)
    else:
        charts = pair.build_charts(name, show_difference)
        display.render_charts({f"{name}_{index}": chart for index, chart in enumerate(charts)})
    with score_container, st.spinner("Ranking…"):
        text.render_table(pair.format_scores())


def _render_diagrams(explainers: dict[str, PairExplainer]) -> None:
    for row_index, titles in enumerate(batched(explainers, 2, strict=False)):
        columns = display.create_grid(2, f"networks_{row_index}")
        for index, (column, title) in enumerate(zip(columns, titles, strict=False)):
            with column:
                text.render_text(title, "heading")
                if not diagram.render_compact_diagram(
                    explainers[title], f"network_{row_index}_{index}"
                ):
                    text.render_text("This model has no network to draw.", "note")
