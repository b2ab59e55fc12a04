"""Audit: who gets what, what nobody gets, and why?"""

import streamlit as st

from whyrec.analysis.audit.item_audience import MAX_ROWS, ItemAudience
from whyrec.ui import audits, display, policies, query_state, sidebar, text, view_mode
from whyrec.views.audit import charts
from whyrec.views.audit.causes import describe_item
from whyrec.views.audit.findings import Finding

selection = sidebar.get_selection()
context, names = selection.run.context, selection.run.context.names
item_noun = names.get_noun("item")


def open_item(item_id: str) -> None:
    query_state.select_values(item=item_id, tab="item")


def render_finding(finding: Finding) -> None:
    with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
        audits.render_finding(finding)
        if not finding.is_fault:
            return
        with st.container(width=110, gap="xxsmall"):
            if finding.item_id:
                st.button(
                    "Open",
                    "open_buried",
                    on_click=open_item,
                    args=(finding.item_id,),
                    width="stretch",
                )
            elif finding.field:
                values = {"by": finding.field, "measure": None, "tab": "served"}
                st.button(
                    "Open",
                    "open_group",
                    on_click=query_state.set_values,
                    kwargs=values,
                    width="stretch",
                )
            key = f"fix_{view.findings.index(finding)}"
            st.button(
                "Try a fix", key, on_click=policies.open_fix, args=(audit, finding), width="stretch"
            )


def render_exposure_tab() -> None:
    def open_selected_point() -> None:
        for point in st.session_state["plot_exposure"]["selection"]["points"][:1]:
            open_item(point["customdata"])

    chart = charts.build_exposure_chart(audit)
    display.render_chart(chart, "exposure", on_select=open_selected_point, selection_mode="points")
    with st.container(horizontal=True, vertical_alignment="center"):
        text.render_text(f"Click a point to open its {item_noun}.", "note")
        label = text.escape_markdown(f"Every {item_noun} as CSV")
        display.render_csv_button(audit.items, "audit-items", label)


def render_outliers_tab() -> None:
    with st.spinner("Finding the reasons…"):
        tables = view.outliers
    cells = [*display.create_grid(2, "items"), *display.create_grid(2, "values")]
    for cell, (heading, rows) in zip(cells, tables.items(), strict=True):
        with cell, st.container(border=True, gap="xsmall", height="stretch"):
            text.render_text(heading, "heading", "" if len(rows) else "None is.")
            for index, row in rows.to_dict("index").items():
                with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
                    text.render_text(row["name"], "text", row["reason"])
                    if item_id := row.get("item_id"):
                        st.button("Open", key=f"open_{index}", on_click=open_item, args=(item_id,))


def render_cohorts_tab() -> None:
    default_field = next((finding.field for finding in view.findings if finding.field), None)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        field = query_state.render_choice(
            st.selectbox, "Group by", "by", view.field_labels, default=default_field, width=280
        )
        measure = query_state.render_segments(
            "Compare", "measure", view.measure_labels, label_visibility="visible"
        )
    display.render_chart(view.build_cohort_chart(field, measure), "cohorts")


def render_item_tab() -> None:
    item = audits.get_item_audience(audit, selection.item)
    text.render_text(f"Who gets “{names.format_entity('item', selection.item)}”?", "heading")
    with st.spinner("Finding its audience…"):
        summary = describe_item(item, view.mode)
    text.render_text(summary, "text", f"Pick another {item_noun} in the sidebar.")
    users_cell, *cells = *display.create_grid(2, "audience"), *display.create_grid(2, "displacers")
    with users_cell, st.container(gap="xxsmall"):
        render_audience(item)
    history_chart = "interests" if len(item.leading_interests) else "leading"
    for cell, name in zip(cells, (history_chart, "audience", "displacers"), strict=True):
        with cell:
            display.render_chart(charts.ITEM_CHART_BUILDERS[name](item, view.mode), name)


def render_audience(item: ItemAudience) -> None:
    with st.container(horizontal=True, wrap=False):
        text.render_text("Its audience", "heading")
        display.render_csv_button(item.audience, "audience-users")
    for index, row in enumerate(item.eligible_users.head(MAX_ROWS).to_dict("records")):
        with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
            status = "in their list" if row["shown"] else "not in their list"
            score = context.scale.format_score(row["output"])
            text.render_text(f"{names.format_entity('user', row['user_id'])}: {score}, {status}")
            if st.button("Explain", key=f"explain_{index}"):
                query_state.navigate_to("explain", user=row["user_id"], start=None, tab=None)


header = st.container(horizontal=True, vertical_alignment="center", key="heading")
title = header.empty()
with header:
    lengths = {k: f"Top {k}" for k in ("5", "10", "20", "50")}
    k = query_state.render_choice(
        st.selectbox, "Length", "k", lengths, default="10", width=120, label_visibility="collapsed"
    )
with display.show_progress() as progress:
    audit = audits.get_audit(context, int(k), progress)
view = audits.get_view(audit, view_mode.get_mode())
title.html(text.format_block(view.title, "title") + text.format_block(view.scope, "note"))
with header:
    display.render_report_button(context, view.render_report, "audit", f"top-{k}")
display.render_caveats(context)
audits.render_metric_tiles(view.metric_tiles)
finding_cells = display.create_grid(len(view.findings), "findings")
for finding_cell, finding in zip(finding_cells, view.findings, strict=True):
    with finding_cell:
        render_finding(finding)
tabs = {
    "exposure": ("Exposure", render_exposure_tab),
    "unusual": ("Too seldom, too often", render_outliers_tab),
    "served": ("Who is served", render_cohorts_tab),
    "item": (text.escape_markdown(f"One {item_noun}"), render_item_tab),
    "fix": ("Try a fix", lambda: policies.render_fix_tab(selection.run, view, selection.item)),
}
query_state.render_open_tab(tabs)
