"""The header of an explanation: the rank or the score, attribute chips, notes and the report."""

import zlib
from functools import partial
from html import escape

import streamlit as st

from whyrec.context import RunContext
from whyrec.data.dataset import NAME, Side
from whyrec.data.times import format_time
from whyrec.data.vocabulary import Player
from whyrec.explain.edits import Edits
from whyrec.ui import cold_start_user, display, text
from whyrec.views.charts.style import get_sign_colour
from whyrec.views.explanation.report import render_report
from whyrec.views.explanation.view import ExplanationView


def list_chips(
    context: RunContext, side: Side, entity_id: str | None, edits: Edits
) -> list[tuple[str, str]]:
    """The arguments of `text.format_chips` for an entity, or for the cold-start user's `edits`."""
    names = context.names
    if entity_id is None:
        return [(label, side) for label in cold_start_user.list_labels(context, edits)]
    attributes = names.list_attributes(side, entity_id)
    return [(names.format_player(Player(side, *attribute)), side) for attribute in attributes]


def format_score(view: ExplanationView) -> str:
    """HTML of the result in large type: the rank of a ranking run, or the predicted rating."""
    if view.shows_verdict:
        return _format_rating(view) + text.format_block(view.rank_text)
    rank, scope = view.list_rank_parts
    rank_html = text.format_block(rank, "rank")
    return (
        f'<div class="wr-beside">{rank_html}{text.format_block(scope, "scope")}</div>'
        f'<p class="wr-text">Score <b class="wr-score">{escape(view.score_text)}</b></p>'
    )


def _format_rating(view: ExplanationView) -> str:
    """The rating and its verdict, above a meter with a tick at the threshold."""
    scale, output = view.scale, view.explainer.output

    def format_offset(value: float) -> str:
        return f"{(scale.to_score(value) - scale.low) / ((scale.high - scale.low) or 1):.1%}"

    colour = get_sign_colour(output - scale.threshold)
    return (
        f'<div class="wr-beside">{text.format_block(view.score_text, "score")}'
        '<div class="wr-meter" aria-hidden="true">'
        f'<span style="width:{format_offset(output)};background:{colour}"></span>'
        f'<i style="left:{format_offset(scale.threshold)}"></i></div>'
        f'<p class="wr-verdict" style="border-color:{colour}">{escape(view.verdict_text)}</p></div>'
    )


def format_footnote(view: ExplanationView) -> str:
    """HTML of the pair's recorded outcome, which a cold-start user does not have."""
    return "" if view.explainer.user is None else text.format_block(view.outcome_text, "note")


def format_headline(view: ExplanationView) -> str:
    return text.format_block(view.headline, "lead")


def format_details(view: ExplanationView) -> str:
    details = "".join(f"<li>{escape(detail)}</li>" for detail in view.details)
    return f'<ul class="wr-details">{details}</ul>'


def render_notes(view: ExplanationView) -> None:
    for note in view.notes:
        text.render_alert(note)


def render_report_button(view: ExplanationView, base_edits: Edits) -> None:
    """`base_edits` define the user; any other edits of `view` are reported as a what-if."""
    explainer = view.explainer
    has_name = NAME in view.context.data.users and explainer.user is not None
    includes_name = has_name and st.checkbox("Put the user's name in the report")
    subject = [explainer.user or "you", explainer.item or "new"]
    if explainer.edits.as_of is not None:
        subject.append(format_time(explainer.edits.as_of))
    if explainer.edits:
        subject.append(f"{zlib.crc32(explainer.edits.to_json().encode()):08x}")
    what_if_edits = explainer.edits.subtract(base_edits)
    create_html = partial(render_report, view, not includes_name, base_edits, what_if_edits)
    display.render_report_button(view.context, create_html, *subject)
