"""A top-k list, with each entry's two scores and its reason."""

from collections.abc import Collection
from html import escape
from typing import NamedTuple

import numpy as np
import pandas as pd
import streamlit as st
from cachetools.func import lru_cache

from whyrec.context import RunContext
from whyrec.data.names import capitalize_first
from whyrec.data.vocabulary import lookup_indices
from whyrec.explain.edits import Edits
from whyrec.explain.list_entries import explain_items
from whyrec.recommend.top_k import ListQuery
from whyrec.ui import cold_start_user, query_state, text
from whyrec.views.explanation.list_reasons import write_list_reason


class EntryReason(NamedTuple):
    text: str
    output: float
    for_everyone: float


@lru_cache(maxsize=64)
def compute_reasons(
    context: RunContext, user: str | None, items: tuple[str, ...], edits: Edits
) -> list[EntryReason]:
    reasons = []
    for explainer in explain_items(context, user, items, edits):
        line = write_list_reason(explainer, is_visitor=user is None)
        reasons.append(EntryReason(line, explainer.output, explainer.for_everyone))
    return reasons


def format_row(first_cell: str, second_cell: str, body_html: str, css_class: str = "") -> str:
    """HTML of a list row: two numeric cells and a body."""
    cells = f'<b class="{css_class}">{escape(first_cell)}</b><span>{escape(second_cell)}</span>'
    return f'<div class="wr-entry">{cells}<div>{body_html}</div></div>'


def _format_heading(context: RunContext, rank: int, item: str, is_seen: bool, is_new: bool) -> str:
    badges = {
        f"already {context.data.wording.chose}": is_seen,
        "from attributes alone": context.model.is_cold(
            "item", lookup_indices(context.data, "item", [item])[0]
        ),
        "new in the list": is_new,
    }
    title = f"{rank}. {context.names.format_entity('item', item)}"
    chips = text.format_chips((badge, "") for badge, is_shown in badges.items() if is_shown)
    return text.format_block(title, "heading") + chips


def render_list(
    context: RunContext, query: ListQuery, table: pd.DataFrame, new_items: Collection[str] = ()
) -> pd.DataFrame:
    """Render the `table` of `query`, and return it with `for_everyone` and `reasons`.

    Names are sent first, and the scores and reasons once they are computed.
    """
    format_score, is_cold_start = context.scale.format_score, query.user is None
    can_like = is_cold_start and context.model.reads_history
    can_like &= len(query_state.get_list("likes")) < cold_start_user.MAX_LIKES
    subject = "you" if is_cold_start else f"this {context.names.get_noun('user')}"
    rows = []
    with st.container(gap="xxsmall", key="entries"):
        st.html(format_row(capitalize_first(f"for {subject}"), "For everyone", "", "wr-column"))
        for rank, (item, is_seen) in enumerate(table[["item_id", "seen"]].to_numpy(), 1):
            heading = _format_heading(context, rank, item, is_seen, item in new_items)
            row = st.container(horizontal=True, wrap=False, vertical_alignment="center")
            placeholder = row.empty()
            placeholder.html(format_row("", "", heading + text.format_block("…", "note")))
            rows.append((placeholder, heading))
            if can_like and not is_seen:
                row.button(
                    "I like it",
                    key=f"like_{rank}",
                    on_click=cold_start_user.add_like,
                    args=(item,),
                    icon=":material/add:",
                    type="tertiary",
                )
            if row.button("Explain", key=f"explain_{rank}"):
                query_state.navigate_to("explain", item=item, tab=None)
    reasons = compute_reasons(context, query.user, tuple(table["item_id"]), query.edits)
    for (placeholder, heading), reason in zip(rows, reasons, strict=True):
        scores = format_score(reason.output), format_score(reason.for_everyone)
        placeholder.html(format_row(*scores, heading + text.format_block(reason.text, "note")))
    mean_scores = context.scale.to_score(np.array([reason.for_everyone for reason in reasons]))
    return table.assign(for_everyone=mean_scores, reasons=[reason.text for reason in reasons])
