"""The Streamlit component that renders a live diagram, and the ranking beneath it."""

import json
from collections.abc import Callable
from functools import cache
from html import escape

import streamlit as st

from whyrec.errors import WhyRecError
from whyrec.explain.pair import ScoredPair
from whyrec.locations import get_app_root
from whyrec.ui import display, query_state, text
from whyrec.views.diagram.frame import Diagram
from whyrec.views.diagram.ranking import RankingChange, compare_rankings
from whyrec.views.diagram.registry import create_diagram
from whyrec.views.diagram.state import QUERY_KEYS, DiagramState


@cache
def _read_asset(name: str) -> str:
    return (get_app_root() / "assets" / name).read_text("utf-8")


def read_state() -> DiagramState:
    return DiagramState.from_query({key: query_state.get_value(key) for key in QUERY_KEYS})


def serialize_diagram(diagram: Diagram) -> str:
    return json.dumps(diagram.build_tree(), ensure_ascii=False, separators=(",", ":"))


def mount_component(tree: str, key: str, on_action: Callable[[], None]) -> None:
    """Render the serialized `tree`; the action of a click is `st.session_state[key].action`."""
    # The registry belongs to the runtime, so a module-level registration would miss a new one.
    component = st.components.v2.component(
        "whyrec_diagram",
        html='<div class="diagram"></div>',
        css=_read_asset("diagram.css"),
        js=_read_asset("diagram.js"),
    )
    component(key=key, data={"tree": tree}, on_action_change=on_action)


def render_diagram(diagram: Diagram, key: str) -> None:
    """Render `diagram`. An action in it updates the URL's state, which `read_state` returns."""

    def apply_action() -> None:
        try:
            state = read_state().apply_action(st.session_state[key].action or {})
        except WhyRecError as error:
            st.toast(text.escape_markdown(str(error)))
        else:
            query_state.set_values(**state.to_query())

    mount_component(serialize_diagram(diagram), key, apply_action)


def render_compact_diagram(pair: ScoredPair, key: str) -> bool:
    """Render the half-width diagram of `pair`, without actions. False if its model has none."""
    if diagram := create_diagram(pair, DiagramState(), compact=True):
        render_diagram(diagram, key)
    return diagram is not None


def _format_ranking(change: RankingChange) -> str:
    entries = "".join(
        f'<li class="{"current" if entry.is_current else ""}" title="{escape(entry.description)}">'
        f"<b>{entry.rank}</b><span>{escape(entry.name)}</span>"
        f'<i class="{entry.direction}">{escape(entry.movement)}</i></li>'
        for entry in change.entries
    )
    return (
        f'<div class="wr-ranking"><div><p class="wr-figure">{escape(change.rank)}</p>'
        f"{text.format_block(change.rank_note, 'note')}</div>"
        f'<div><p class="wr-note">{escape(change.heading)}</p><ol>{entries}</ol></div></div>'
    )


def render_ranking(diagram: Diagram) -> None:
    """The pair's rank and the user's top 10, next to those without the intervention."""
    slot = st.container()
    with display.show_progress() as progress:
        change = compare_rankings(diagram.pair, diagram.original, progress)
    slot.html(_format_ranking(change))
