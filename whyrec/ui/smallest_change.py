"""The "Smallest change" tab, which lists counterfactual edits."""

import streamlit as st
from cachetools.func import lru_cache

from whyrec.explain.counterfactuals import MAX_CHANGES, MAX_HISTORY_CHANGES, TOP_K
from whyrec.explain.edits import Edits
from whyrec.explain.pair import ScoredPair
from whyrec.ui import query_state, text
from whyrec.views.explanation.edit_text import Suggestion, suggest_changes

_get_suggestions = lru_cache(maxsize=32)(suggest_changes)


def render_tab(scored: ScoredPair, base_edits: Edits) -> None:
    """`base_edits` are those of `scored` that define its user, and are not what-if edits."""
    context = scored.context
    goals = {}
    if context.scale.is_rating:
        goals["verdict"] = f"Flip the verdict to {'no' if scored.verdict else 'yes'}"
    if scored.is_new_to_user or not goals:
        direction = "out of" if scored.list_rank <= TOP_K else "into"
        goals["top-10"] = f"Move it {direction} the top {TOP_K}"
    if len(goals) > 1:
        goal = query_state.render_segments("Goal", "goal", goals)
    else:
        ((goal, label),) = goals.items()
        text.render_text(label, "heading")
    if not scored.is_new_to_user:
        noun = context.names.get_noun("user")
        note = f"This {noun} already has it, so Recommend leaves it out of their list."
        text.render_text(note, "note")
    with st.spinner("Trying changes…"):
        solutions, closest = _get_suggestions(scored, goal)
    for index, suggestion in enumerate(solutions):
        _render_suggestion(scored, base_edits, suggestion, str(index))
    if solutions:
        return
    limits = f"{MAX_CHANGES} values"
    if context.model.reads_history:
        limits += f" or {MAX_HISTORY_CHANGES} past records"
    advice = "This comes closest: apply it, and search again from there."
    if closest is None:
        advice = f"Pick another {context.names.get_noun('item')}, nearer to the line."
    text.render_info(f"None found, among changes of up to {limits}. {advice}")
    if closest:
        _render_suggestion(scored, base_edits, closest, "closest")


def _render_suggestion(
    scored: ScoredPair, base_edits: Edits, suggestion: Suggestion, key: str
) -> None:
    format_score = scored.context.scale.format_score
    result = (
        f"Confirmed by running the model: it goes from #{scored.list_rank:,} to "
        f"#{suggestion.rank:,}, and its score from {format_score(scored.output)} to "
        f"{format_score(suggestion.output)}."
    )
    if not suggestion.is_plausible:
        result += " The data hardly has such a mix of values."
    with st.container(border=True, horizontal=True, wrap=False, vertical_alignment="center"):
        text.render_text(suggestion.text, "heading" if suggestion.changes <= 2 else "text", result)
        values = {"edits": suggestion.edits.subtract(base_edits).to_json(), "tab": "changed"}
        st.button("Apply", key=f"apply_{key}", on_click=query_state.set_values, kwargs=values)
