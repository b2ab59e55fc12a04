"""Explain: why this score?"""

from collections.abc import Callable
from functools import partial

import streamlit as st

from whyrec.data.names import capitalize_first
from whyrec.data.times import get_first_times
from whyrec.ui import display, history, query_state, resources, score, sidebar, text, view_mode
from whyrec.ui.graph import render_reasons_and_graph
from whyrec.views.charts.report import DISCLAIMER
from whyrec.views.explanation.timeline_chart import build_timeline_chart
from whyrec.views.run_summary import describe_score

selection = sidebar.get_selection()
context = selection.run.context
view = resources.get_view(context, selection.query)
explainer = view.explainer
score_description = describe_score(context)
score_note = f"The score is {score_description[:1].lower()}{score_description[1:]}"


def render_effects_tab() -> None:
    render_reasons_and_graph(view)
    hint = "Click a bar or a node to find it in the other chart."
    text.render_text(f"{hint} {score_note} {DISCLAIMER}", "note")
    display.render_equation(
        "shapley", "v(S) is the model's output with the players in S real, and the rest typical."
    )


def render_chart_tab(chart_names: list[str], equation: str) -> None:
    display.render_charts({name: resources.get_chart(view, name) for name in chart_names})
    display.render_equation(equation)


def render_timeline_tab() -> None:
    display.render_chart(build_timeline_chart(explainer), "timeline")


def list_history_tabs() -> dict[str, tuple[str, Callable[[], None]]]:
    if not context.model.reads_history:
        return {}
    tabs = {"history": ("Interests", partial(history.render_interests, view))}
    if explainer.user is not None and get_first_times(context.data) is not None:
        tabs["timeline"] = "Over time", render_timeline_tab
    return tabs


def render_expert_view() -> None:
    tabs = {"effects": ("Why", render_effects_tab)} | list_history_tabs()
    tabs["interactions"] = "Pairs", partial(render_chart_tab, ["interactions"], "interactions")
    for mechanism, section in view.mechanism_view.sections.items():
        render_tab = partial(render_chart_tab, list(section.charts), section.equation)
        tabs[mechanism] = capitalize_first(section.title), render_tab
    query_state.render_open_tab(tabs)


def render_stakeholder_view() -> None:
    render_reasons_and_graph(view)
    # The details have no length limit, so they follow the charts, which must fit a projector.
    st.html(score.format_details(view) + text.format_block(f"{score_note} {DISCLAIMER}", "note"))
    for key, (label, render_tab) in list_history_tabs().items():
        if query_state.render_toggle(label, f"show_{key}"):
            render_tab()


with st.container(horizontal=True, key="heading"):
    chips = score.list_chips(context, "user", explainer.user, explainer.edits)
    chips += score.list_chips(context, "item", selection.item, explainer.edits)
    chips_html = view_mode.select_for_mode(text.format_chips(chips), "")
    st.html(text.format_block(view.format_title(), "title") + chips_html)
    score.render_report_button(view, explainer.edits)
score.render_notes(view)
answer = st.container(horizontal=True, key="answer")
view_mode.select_for_mode(render_expert_view, render_stakeholder_view)()
# The answer needs the rank, which is computed last, while the browser renders the charts.
result, headline = score.format_score(view), score.format_headline(view)
if view_mode.is_stakeholder():
    headline += score.format_footnote(view)
else:
    result += score.format_footnote(view)
    headline += score.format_details(view)
answer.container(key="score").html(result)
answer.html(headline)
