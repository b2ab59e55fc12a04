"""Served: why was this customer shown that, on that day?"""

from functools import partial

import pandas as pd
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from whyrec.analysis.audit.served import ServedAudit
from whyrec.data.names import capitalize_first
from whyrec.data.times import format_time
from whyrec.ui import (
    audits,
    display,
    pickers,
    query_state,
    resources,
    search,
    sidebar,
    text,
    top_list,
    view_mode,
)
from whyrec.ui.file_input import render_file_input
from whyrec.views.audit.charts import build_exposure_chart
from whyrec.views.audit.served import describe_entry

selection = sidebar.get_selection()
context, names = selection.run.context, selection.run.context.names
user_noun = names.get_noun("user")


def load_log(file: UploadedFile) -> tuple[ServedAudit, search.SearchIndex]:
    """The audit of `file`, and an index of its users. Both are private to the session."""
    cache_key = file.file_id, context
    if st.session_state.get("served_log_key") != cache_key:
        with st.spinner("Reading the lists…"):
            audit = ServedAudit(context, file)
        labels = search.get_entity_index(context.data, "user").labels
        user_index = search.SearchIndex(labels[labels.index.isin(audit.list_index["user_id"])])
        st.session_state.update(served_log_key=cache_key, served_log=(audit, user_index))
        if selection.user not in user_index.labels.index:
            query_state.select_values(user=user_index.labels.index[0])
            st.rerun()
    return st.session_state["served_log"]


def render_list_picker(user_lists: pd.DataFrame) -> int:
    """Return the id of one of `user_lists`, by day and then by time. The default is the latest."""
    if "timestamp" not in user_lists:
        return user_lists.index[0]
    times = pd.to_datetime(user_lists["timestamp"], unit="s").sort_values(ascending=False)
    days = {f"{time:%Y-%m-%d}": f"{time:%A} {time.day} {time:%B %Y}" for time in times}
    day = query_state.render_choice(st.selectbox, "Day", "day", days, width=260)
    times = times[times.dt.strftime("%Y-%m-%d") == day]
    if len(times) == 1:
        return times.index[0]
    labels = {str(list_id): f"{time:%H:%M:%S}" for list_id, time in times.items()}
    return int(query_state.render_choice(st.selectbox, "Time (UTC)", "list", labels, width=140))


def render_entries(audit: ServedAudit, list_id: int) -> None:
    edits, user = audit.get_edits(list_id), selection.user
    as_of = None if edits.as_of is None else format_time(edits.as_of)
    with st.spinner("Asking the model…"):
        entries = audit.check_list(list_id)
        reasons = top_list.compute_reasons(context, user, tuple(entries["item_id"]), edits)
    differences = [describe_entry(context, entry) for entry in entries.to_dict("records")]
    difference_count = sum(map(bool, differences))
    heading = "The model agrees with this list"
    if difference_count:
        heading = f"The model differs on {difference_count} of these {len(entries)}"
    note = f"It is given only the records before {as_of}, and may have been trained on later data."
    text.render_text(heading, "heading", note if as_of else "It is given all of their records.")
    with st.container(gap="xxsmall", key="entries"):
        st.html(top_list.format_row("Model's rank", "Model's score", "", "wr-column"))
        for entry, reason, difference in zip(
            entries.to_dict("records"), reasons, differences, strict=True
        ):
            item = entry["item_id"]
            title = f"{entry['rank']}. {names.format_entity('item', item)}"
            body = text.format_block(title, "heading")
            body += (
                text.format_block(difference, "warning")
                if difference
                else text.format_block(reason.text, "note")
            )
            rank = "–" if entry["seen"] else f"#{entry['model_rank']:,}"
            row = st.container(horizontal=True, wrap=False, vertical_alignment="center")
            row.html(top_list.format_row(rank, context.scale.format_score(reason.output), body))
            if row.button("Explain", key=f"explain_{entry['rank']}"):
                query_state.navigate_to("explain", user=user, item=item, as_of=as_of, tab=None)


def render_user_tab(audit: ServedAudit, user_index: search.SearchIndex) -> None:
    user_lists = audit.list_index[audit.list_index["user_id"] == selection.user]
    user_name = names.format_entity("user", selection.user)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.container(width=320, gap="xxsmall"):
            text.render_text(capitalize_first(user_noun), "label")
            pickers.render_search_popover(
                user_name,
                "served_user",
                user_index,
                lambda user: query_state.select_values(user=user),
                icon=":material/search:",
            )
        list_id = render_list_picker(user_lists) if len(user_lists) else None
    if list_id is None:
        text.render_info(f"The file has no list for {user_name}. Search for another {user_noun}.")
    else:
        render_entries(audit, list_id)


def render_audit_tab(audit: ServedAudit) -> None:
    view = audits.get_view(audit, view_mode.get_mode())
    with st.container(horizontal=True, wrap=False):
        text.render_text(view.title, "heading", view.scope)
        display.render_report_button(context, view.render_report, "served", log_name)
    audits.render_metric_tiles(view.metric_tiles)
    with st.spinner("Comparing them with the model's…"):
        findings = view.findings
    for cell, finding in zip(display.create_grid(len(findings), "findings"), findings, strict=True):
        with cell:
            audits.render_finding(finding)
    display.render_chart(build_exposure_chart(audit), "exposure")


text.render_text("Why were they shown this?", "title")
if not resources.get_access().may_change:
    text.render_info("This app is view-only, so it takes no file of served lists.")
elif log_file := render_file_input("The lists that you served", "served_lists"):
    log_name = log_file.name
    served_audit, served_users = load_log(log_file)
    user_tab = partial(render_user_tab, served_audit, served_users)
    query_state.render_open_tab(
        {
            "user": (text.escape_markdown(f"One {user_noun}"), user_tab),
            "audit": ("All lists", partial(render_audit_tab, served_audit)),
        }
    )
else:
    text.render_text(
        f"Upload a log of what was shown, with a row per entry. Then search for a {user_noun}, "
        "pick a day, and open any entry as the model saw it at that time.",
        note="It needs the columns user_id and item_id, with this dataset's ids. The columns rank, "
        "timestamp and score are optional. The file is not stored.",
    )
