"""A user's past interactions, as one table or by interest."""

import numpy as np
import pandas as pd
import streamlit as st

from whyrec.context import RunContext
from whyrec.data.names import capitalize_first
from whyrec.data.vocabulary import lookup_indices
from whyrec.explain.edits import Edits
from whyrec.explain.timeline import build_history_table
from whyrec.ui import display, query_state, text, view_mode
from whyrec.views.explanation.interests_chart import build_interests_chart
from whyrec.views.explanation.view import ExplanationView

_COLUMN_CONFIG = {
    "Date": st.column_config.DatetimeColumn(format="D MMM YYYY"),
    "Effect": st.column_config.NumberColumn(format="%+.3f"),
}
_MAX_TABLE_HEIGHT, _HEADER_HEIGHT, _ROW_HEIGHT = 430, 38, 35


def render_history(context: RunContext, user: str, as_of: float | None) -> None:
    history = build_history_table(context, user, as_of)
    if history.empty:
        noun = context.names.get_noun("user")
        text.render_info(f"This {noun} has no history, so the list rests on attributes alone.")
        return
    note = "The best liked first."
    if "date" in history:
        history, note = history.sort_values("date", ascending=False), "The latest first."
    table = _format_records(context, history)
    if not view_mode.is_stakeholder():
        table["For this run"] = history["status"]
        note += " Held-out ones were never shown to the model."
    text.render_text(f"{len(history):,} records", "heading", note)
    _render_table(table)
    display.render_csv_button(history, "history")


def render_interests(view: ExplanationView) -> None:
    """The user's interests against typical ones, beside the records of the selected interest."""
    context, explainer = view.context, view.explainer
    if explainer.interest_effects is None:
        text.render_info("There are no past records that the model reads.")
        return
    labels = context.interests.labels
    strongest = labels[int(np.abs(explainer.interest_effects).argmax())]
    chart_column, records_column = display.create_grid(2, "interests")
    with records_column:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            options = {label: capitalize_first(label) for label in labels}
            interest = query_state.render_choice(
                st.selectbox, "Interest", "interest", options, strongest
            )
            if explainer.user is not None and st.button("What if it were dropped?"):
                edits = Edits(remove_interests=(interest,)).to_json()
                query_state.navigate_to("what_if", new=None, edits=edits, edit="history", tab=None)
        _render_interest_records(view, interest)

    def select_clicked_interest() -> None:
        if clicked_labels := display.get_selected_labels("interests"):
            query_state.set_values(interest=clicked_labels[0])

    with chart_column:
        chart = build_interests_chart(view, interest)
        display.render_chart(
            chart, "interests", on_select=select_clicked_interest, selection_mode="points"
        )


def _render_interest_records(view: ExplanationView, interest: str) -> None:
    context, explainer = view.context, view.explainer
    records = explainer.history_effects
    item_interests = context.interests.item_interests[
        lookup_indices(context.data, "item", records["item_id"])
    ]
    records = records[item_interests == context.interests.get_index(interest)]
    if records.empty:
        text.render_info("The model reads no record in this interest.")
        return
    if explainer.user is not None:
        history = build_history_table(context, explainer.user, explainer.edits.as_of)
        records = records.merge(history.filter(["item_id", "date"]), "left", "item_id")
    table = _format_records(context, records)
    note = "Those that matter most to this score are first."
    if not view_mode.is_stakeholder():
        table["Effect"] = records["effect"]
        note += " An effect is what the output loses if that record alone is forgotten."
    text.render_text(note, "note")
    _render_table(table)


def _format_records(context: RunContext, records: pd.DataFrame) -> pd.DataFrame:
    """Display columns for `records`, which has `name`, and may have `rating`, `label` or `date`."""
    values = records.get("rating", records.get("label", pd.Series(np.nan, records.index)))
    table = pd.DataFrame({capitalize_first(context.data.wording.item): records["name"]})
    table["Record"] = values.map(context.names.format_rating)
    if "date" in records:
        table["Date"] = records["date"]
    return table


def _render_table(table: pd.DataFrame) -> None:
    height = min(_MAX_TABLE_HEIGHT, _HEADER_HEIGHT + _ROW_HEIGHT * len(table))
    st.dataframe(table, hide_index=True, height=height, column_config=_COLUMN_CONFIG)
