"""The audit's tab that tries a policy. Its arguments are query parameters."""

import math
import threading
from contextlib import suppress

import streamlit as st
from cachetools import LRUCache, cached

from whyrec.analysis.audit.analysis import AuditAnalysis
from whyrec.analysis.audit.fixes import get_penalty_curve, suggest_boost
from whyrec.context import RunContext
from whyrec.errors import WhyRecError
from whyrec.models.policy import MAX_BOOST, Policy
from whyrec.progress import ProgressCallback
from whyrec.run import Run
from whyrec.ui import audits, display, pickers, query_state, resources, text, view_mode
from whyrec.views.audit.findings import Finding
from whyrec.views.audit.fixes import build_comparison_table, build_tradeoff_chart
from whyrec.views.audit.view import AuditView
from whyrec.views.policy import describe_policy

_PENALTIES = {f"{tenths / 10:g}": f"{tenths / 10:.0%}" for tenths in range(11)}
_DEFAULT_PENALTY = "0.3"
_LIMITS = {str(limit): str(limit) for limit in (1, 2, 3, 5)}

_get_curve = cached(LRUCache(16), lambda audit, progress: audit, threading.Lock())(
    get_penalty_curve
)


@cached(LRUCache(32), lambda audit, policy, _: (audit, policy.model_dump_json()), threading.Lock())
def _audit_policy(
    audit: AuditAnalysis, policy: Policy, progress: ProgressCallback
) -> AuditAnalysis:
    context, user_count = audit.context.with_policy(policy), len(audit.user_indices)
    return AuditAnalysis(context, audit.k, user_count, workers=1, progress=progress)


def open_fix(audit: AuditAnalysis, finding: Finding) -> None:
    """Open the tab with the policy that addresses `finding`: a boost, or else a penalty."""
    values = {"penalty": _DEFAULT_PENALTY, "boost": None}
    if finding.item_id:
        boost = suggest_boost(audits.get_item_audience(audit, finding.item_id))
        query_state.select_values(item=finding.item_id)
        values = {"penalty": "0", "boost": f"{boost:g}"}
    query_state.set_values(tab="fix", exclude=None, limit_by=None, **values)


def _read_boost() -> float:
    with suppress(ValueError):
        boost = float(query_state.get_value("boost"))
        if math.isfinite(boost) and abs(boost) <= MAX_BOOST:
            return boost
    return 0.0


def _render_controls(context: RunContext, item_id: str) -> dict:
    """Render a widget per rule, and return the arguments of `Run.with_policy` that are set."""
    names, scale = context.names, context.scale
    fields = {field: names.format_field("item", field) for field in context.data.get_fields("item")}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        penalty = query_state.render_choice(
            st.selectbox, "Popularity penalty", "penalty", _PENALTIES, _DEFAULT_PENALTY, width=150
        )
        boost = _read_boost()
        title = text.escape_markdown(f"Boost “{names.format_entity('item', item_id)[:32]}”")
        st.number_input(
            title + view_mode.get_mode().choose(f", in {scale.unit}", ""),
            -MAX_BOOST,
            MAX_BOOST,
            step=float(f"{context.baseline.output_std / 4:.1g}"),
            format="%g",
            width=330,
            **query_state.bind_widget("boost", boost, "{:g}".format),
        )
        limit = query_state.render_choice(st.selectbox, "At most", "limit", _LIMITS, "2", width=80)
        field = query_state.render_choice(
            st.selectbox, "Per", "limit_by", {"": "No limit"} | fields, width=170
        )
        with st.container(width="stretch"):
            exclude = pickers.render_attribute_filter(context.data, "item", "Exclude", "exclude")
    arguments = {
        "popularity_penalty": float(penalty),
        "boost": {item_id: boost} if boost else None,
        "exclude": dict(exclude),
        "max_per_value": {field: int(limit)} if field else None,
    }
    return {name: value for name, value in arguments.items() if value}


def render_fix_tab(run: Run, view: AuditView, item_id: str) -> None:
    """`item_id` is the item that the boost applies to."""
    arguments = _render_controls(run.context, item_id)
    policy, after = Policy.from_arguments(**arguments), None
    table_cell, chart_cell = display.create_grid(2, "fix")
    with table_cell, st.container(gap="xsmall"):
        if not arguments:
            text.render_info("Set a penalty, a boost, a limit or an exclusion to see its effect.")
        else:
            try:
                with display.show_progress() as progress:
                    after = _audit_policy(view.audit, policy, progress)
            except WhyRecError as error:
                text.render_alert(error)
            else:
                text.render_text(
                    "Before and after", "heading", describe_policy(run.context, policy)
                )
                text.render_table(build_comparison_table(view, after))
                _render_save_options(run, arguments)
    with chart_cell:
        with display.show_progress() as progress:
            curve = _get_curve(view.audit, progress)
        display.render_chart(build_tradeoff_chart(view, curve, after), "tradeoff")


def _render_save_options(run: Run, arguments: dict) -> None:
    may_store = run.context.model.is_storable and resources.get_access().may_change
    if may_store and st.button("Save as a run", key="save_policy", icon=":material/save:"):
        with st.spinner("Measuring its accuracy…"):
            saved_run = run.with_policy(**arguments)
        query_state.navigate_to("audit", run=saved_run.id, tab=None, boost=None, penalty=None)
    if not view_mode.is_stakeholder():
        call = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
        st.code(f"run.with_policy({call})", wrap_lines=True)
