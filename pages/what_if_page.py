"""What if: what would change the score?"""

from dataclasses import replace
from functools import partial

import streamlit as st

from whyrec.data.names import capitalize_first
from whyrec.errors import WhyRecError
from whyrec.explain.edits import Edits, filter_applicable_edits
from whyrec.explain.pair import PairQuery
from whyrec.ui import (
    cold_start_user,
    display,
    query_state,
    resources,
    score,
    sidebar,
    smallest_change,
    text,
    view_mode,
)
from whyrec.ui.editors import PairEditor
from whyrec.views.explanation import effect_charts
from whyrec.views.explanation.edit_text import describe_edits
from whyrec.views.explanation.side_by_side import build_side_by_side_charts, list_shared_charts

selection = sidebar.get_selection()
context, names = selection.run.context, selection.run.context.names
reasons_chart = view_mode.select_for_mode("waterfall", "main_reasons")


def apply_linked_edits(query: PairQuery) -> PairQuery:
    """Edits that this model rejects stay in the link, since another model may accept them."""
    try:
        requested = query.edits.compose(Edits.from_json(query_state.get_value("edits")))
    except WhyRecError as error:
        text.render_alert(f"{error} They were left out.")
        query_state.set_values(edits=None)
        return query
    edits, messages = filter_applicable_edits(context.model, query.user, query.item, requested)
    if messages:
        count = len(requested) - len(edits)
        subject = "One edit does" if count == 1 else f"{count} edits do"
        text.render_info(f"{subject} not apply here. {' '.join(messages)}")
    return replace(query, edits=edits)


def render_editor(editor: PairEditor) -> None:
    is_cold_start = editor.before.user is None
    parts = {
        "user": "You" if is_cold_start else capitalize_first(names.get_noun("user")),
        "item": capitalize_first(names.get_noun("item")),
    }
    if context.model.reads_history:
        parts["history"] = "History"
    labels = {key: text.escape_markdown(label) for key, label in parts.items()}
    default = "item" if editor.before.item is None else "user"
    part = query_state.render_segments("Edit", "edit", labels, default=default, width="stretch")
    if part == "history":
        editor.render_history()
    elif part == "user" and is_cold_start:
        text.render_text("This is you on every page.", "note")
        cold_start_user.render_trait_pickers(context)
        if context.model.reads_history:
            cold_start_user.render_likes_picker(context)
    else:
        editor.render_attributes("user" if part == "user" else "item")


def render_change_tab() -> None:
    if change:
        chart = effect_charts.build_edit_chart(before, after, change)
        display.render_chart(chart, "change")
        st.html(score.format_headline(after) + score.format_details(after))
    else:
        text.render_info("Change a value or a past record, or let “Smallest change” find one.")
        display.render_chart(resources.get_chart(after, reasons_chart), reasons_chart)


def render_side_by_side_tab() -> None:
    name = reasons_chart
    if not view_mode.is_stakeholder():
        labels = {name: "Effects"} | list_shared_charts(views)
        name = query_state.render_choice(
            st.selectbox, "Plot", "plot", labels, label_visibility="collapsed"
        )
    before_chart, after_chart = build_side_by_side_charts(views, name)
    display.render_charts({f"{name}_before": before_chart, f"{name}_after": after_chart})


heading, toolbar = st.container(), st.container(horizontal=True, vertical_alignment="center")
base_query = selection.query
with toolbar:
    sidebar.render_user_switch(context, f"Make up a {names.get_noun('user')}")
    item_label = text.escape_markdown(f"Make up a {names.get_noun('item')}")
    if context.model.accepts_unknown and query_state.render_toggle(item_label, "new", "item"):
        base_query = replace(base_query, item=None)
edited_query = apply_linked_edits(base_query)
before_query, titles = base_query, ("Before", "After")
if base_query.user is None and edited_query == base_query:
    # Without what-if edits, show what the cold-start user's own definition contributes.
    before_query = replace(base_query, edits=Edits())
    titles = "Knowing nothing of you", "You"
elif base_query.item is None:
    titles = "Knowing nothing of it", "After"
base, before, after = (
    resources.get_view(context, q) for q in (base_query, before_query, edited_query)
)
views = dict(zip(titles, (before, after), strict=True))
change = edited_query.edits.subtract(before_query.edits)

with heading:
    text.render_text(f"What if: {base.format_title()}", "title")
    score.render_notes(after)
with toolbar:
    has_edits = bool(query_state.get_value("edits"))
    undo_edits = partial(query_state.set_values, edits=None)
    st.button("Undo all edits", on_click=undo_edits, disabled=not has_edits)
    score.render_report_button(after, base_query.edits)

editor_column, result_column = st.columns([1, 2.4], gap="medium")
with editor_column, st.container(border=True, gap="xsmall", key="editor"):
    render_editor(PairEditor(base.explainer, after.explainer))
with result_column:
    for cell, (title, view) in zip(st.columns(2, border=True), views.items(), strict=True):
        cell.html(text.format_block(title, "note") + score.format_score(view))
    if edited_query != base_query:
        text.render_text(describe_edits(context, change))
    render_smallest_change = partial(smallest_change.render_tab, after.explainer, base_query.edits)
    query_state.render_open_tab(
        {
            "changed": ("What changed", render_change_tab),
            "plots": ("Before and after", render_side_by_side_tab),
            "smallest": ("Smallest change", render_smallest_change),
        }
    )
