"""The tab "What changed"."""

import streamlit as st

from whyrec.comparison.user_change import UserListChange
from whyrec.errors import WhyRecError
from whyrec.ui import display, query_state, text
from whyrec.ui.comparing.selection import render_other_picker
from whyrec.views.comparison.changes import ChangesView
from whyrec.views.comparison.user_change import UserChangeView
from whyrec.views.comparison.view import ComparisonView
from whyrec.views.mode import ViewMode


def render_changes_tab(view: ComparisonView, user: str) -> None:
    title = render_other_picker("After", view, view.version_titles)
    with display.show_progress() as progress:
        changes = view.analysis.get_changes(view.runs[title], progress=progress)
    changes_view = ChangesView(changes)
    with st.container(horizontal=True, wrap=False):
        note = f"From {view.first_title} to {title}. {changes_view.details}"
        text.render_text(changes_view.headline, "heading", note)
        run_ids = dict.fromkeys([changes.after.id, *(run.context.id for run in view.runs.values())])
        swapped = {"runs": ",".join(run_ids)}
        st.button("Swap before and after", on_click=query_state.set_values, kwargs=swapped)
    names = ("items", "values", "moved")
    display.render_charts({f"changed_{name}": changes_view.build_chart(name) for name in names})
    label = f"Every {changes.after.names.get_noun('item')} as CSV"
    display.render_csv_button(changes.items, "changes-by-item", label)
    try:
        user_view = UserChangeView(UserListChange(changes, user))
    except WhyRecError as error:
        text.render_info(f"{error} Pick another to see what changed in their list.")
        return
    text.render_text(user_view.format_title(), "heading")
    text.render_text(user_view.headline, "text", user_view.details)
    text.render_table(user_view.format_table())
    if view.mode is ViewMode.EXPERT:
        display.render_chart(user_view.build_chart(), "changed_scores")
