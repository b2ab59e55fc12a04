"""Recommend: what would it suggest, and why A and not B?"""

from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from whyrec.data.times import format_time
from whyrec.recommend.top_k import ListQuery, recommend_items
from whyrec.ui import (
    cold_start_user,
    display,
    history,
    pickers,
    query_state,
    resources,
    score,
    sidebar,
    text,
    top_list,
)
from whyrec.views.explanation import effect_charts
from whyrec.views.lists import describe_exclusion, describe_picks
from whyrec.views.run_summary import describe_score

selection = sidebar.get_selection()
context, user, edits = selection.run.context, selection.query.user, selection.query.edits
names, wording = context.names, context.data.wording


def render_list_options(primary: DeltaGenerator, secondary: DeltaGenerator) -> ListQuery:
    with secondary, st.container(width="stretch"):
        label = f"Only {wording.items} with"
        where = pickers.render_attribute_filter(context.data, "item", label, "where")
    with primary:
        orders = {"score": "Highest score", "personal": "Most particular"}
        order = query_state.render_segments(
            "Order by",
            "order",
            orders,
            default=ListQuery(user, edits).resolved_order,
            label_visibility="visible",
        )
    with secondary:
        lengths = {k: k for k in ("10", "20", "50")}
        k = query_state.render_choice(st.selectbox, "How many", "k", lengths, width=90)
        seen_label = text.escape_markdown(f"Include already {wording.chose}")
        include_seen = query_state.render_toggle(seen_label, "seen")
    return ListQuery(user, edits, int(k), include_seen, where, order=order)


def compute_list(query: ListQuery) -> pd.DataFrame:
    with display.show_progress() as progress:
        return recommend_items(context, query, progress)


def render_list_tab(query: ListQuery) -> None:
    table = compute_list(query)
    if table.empty:
        text.render_info(f"No {wording.item} is left. Loosen the filter, or include those seen.")
        return
    new_items = set()
    if earlier_likes := edits.add_history[:-1]:
        earlier_query = replace(query, edits=replace(edits, add_history=earlier_likes))
        new_items = set(table["item_id"]) - set(compute_list(earlier_query)["item_id"])
    if picks_note := describe_picks(context, query, table["item_id"]):
        text.render_info(picks_note)
    table = top_list.render_list(context, query, table, new_items)
    note = f"{describe_score(context)} “For everyone” is the score for a typical {wording.user}."
    if query.order == "personal":
        note += " Those that rise most above it are first."
    text.render_text(note, "note")
    display.render_csv_button(table, "recommendations", "This list as CSV")


def render_contrast(first_item: str, second_item: str) -> None:
    first, second = (
        resources.get_view(context, replace(selection.query, item=item))
        for item in (first_item, second_item)
    )
    first_title, second_title = (
        f"“{names.format_entity('item', item)}”" for item in (first_item, second_item)
    )
    chart = effect_charts.build_contrast_chart(first, second, first_title, second_title)
    display.render_chart(chart, "gap")


def render_contrast_tab(query: ListQuery) -> None:
    catalogue = context.data.items.index
    candidates = (*compute_list(query)["item_id"].head(2), *catalogue[:2])
    rival = next((item for item in candidates if item != selection.item), selection.item)
    items = {"a": rival, "b": selection.item}
    for cell, key in zip(st.columns(2), items, strict=True):
        if query_state.get_value(key) in catalogue:
            items[key] = query_state.get_value(key)
        with cell:
            pickers.render_entity_picker(context.data, "item", key.upper(), key, items[key])
    if items["a"] == items["b"]:
        text.render_info(f"Pick two different {wording.items}.")
    else:
        render_contrast(items["a"], items["b"])


def render_why_not_tab(query: ListQuery) -> None:
    listed_items = compute_list(query)["item_id"].tolist()
    title = names.format_entity("item", selection.item)
    if selection.item in listed_items:
        text.render_info(f"“{title}” is in the list. Pick another {wording.item} in the sidebar.")
        return
    if exclusion := describe_exclusion(context, query, selection.item):
        text.render_info(exclusion)
    elif query.order == "personal":
        subject = "you" if user is None else f"this {wording.user}"
        text.render_info(f"“{title}” is not among those that are most particular to {subject}.")
    if listed_items:
        note = f"The list's last place, set against the {wording.item} in the sidebar."
        text.render_text(note, "note")
        render_contrast(listed_items[-1], selection.item)


def render_tabs(query: ListQuery) -> None:
    tabs = {
        "top": ("Top list", partial(render_list_tab, query)),
        "a-or-b": ("Why A and not B?", partial(render_contrast_tab, query)),
        "why-not": ("Why not this one?", partial(render_why_not_tab, query)),
    }
    if user is not None:
        tabs["history"] = "History", partial(history.render_history, context, user, edits.as_of)
    query_state.render_open_tab(tabs)


with st.container(horizontal=True, key="heading"):
    title = (
        f"Top {wording.items} for {'you' if user is None else names.format_entity('user', user)}"
    )
    chips = score.list_chips(context, "user", user, replace(edits, add_history=()))
    st.html(text.format_block(title, "title") + text.format_chips(chips))
    sidebar.render_user_switch(context, "Start from a few items")
display.render_caveats(context)
if edits.as_of is not None:
    text.render_info(
        f"Only the records before {format_time(edits.as_of)} are read. "
        "The model may have been trained on later data."
    )
toolbar = st.container(horizontal=True, vertical_alignment="bottom", key="list_options")
if user is None:
    with toolbar.container(gap="xsmall"):
        cold_start_user.render_likes_picker(context)
    if context.get_fields("user"):
        with toolbar.popover("About you"):
            cold_start_user.render_trait_pickers(context)
if user is not None or edits:
    # For the cold-start user, secondary options follow the list, so that it stays in the viewport.
    body, footer = st.container(), st.container(horizontal=True, vertical_alignment="bottom")
    list_query = render_list_options(toolbar, footer if user is None else toolbar)
    with body:
        render_tabs(list_query)
