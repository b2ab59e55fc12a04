"""The titles and descriptions of gallery cases."""

from whyrec.analysis.gallery import GalleryCase
from whyrec.context import RunContext
from whyrec.data.names import capitalize_first
from whyrec.explain.pair import ScoredPair
from whyrec.views.explanation.view import ExplanationView


def describe_source(context: RunContext) -> str:
    """Where the cases are selected from."""
    lists = f"Found in the top 10s of a few {context.data.wording.users}, and among"
    if not context.model.holdout_model.split.has_held_out:
        return f"{lists} all records, any of which {context.title} may have seen."
    if context.model.holdout_model is context.model:
        return f"{lists} the records that {context.title} never saw."
    return f"{lists} records that were kept from a second fit of {context.title}."


def format_result(pair: ScoredPair) -> str:
    """The predicted rating, or else the rank."""
    scale = pair.context.scale
    return scale.format_score(pair.output) if scale.is_rating else f"#{pair.list_rank:,}"


def format_result_note(view: ExplanationView) -> str:
    """What follows `format_result`, such as "in their top 10"."""
    if view.scale.is_rating:
        return f"predicted {view.context.data.wording.rating}"
    return view.list_rank_parts[1]


def describe_case(case: GalleryCase, view: ExplanationView) -> tuple[str, str]:
    """Return the title and the description of `case`; `view` is that of its pair."""
    pair, names, wording = case.pair, view.names, view.context.data.wording
    if case.kind == "personal":
        return "A personal match", view.headline
    if case.kind in ("hit", "miss"):
        return f"A {case.kind}", view.outcome_text
    if case.contrast is None:
        text = (
            f"A made-up {wording.user} with no past, and the {wording.item} that suits them best."
        )
        return f"A new {wording.user}", text
    if case.kind == "disagreement":
        verb = "predicts" if view.scale.is_rating else "ranks it"
        first, second = (
            f"{p.context.title} {verb} {format_result(p)}" for p in (pair, case.contrast)
        )
        return "Two models disagree", f"{capitalize_first(first)}, and {second}."
    if case.kind == "interest":
        subject, action = "interest", f"Forget their “{pair.edits.remove_interests[0]}”"
    elif case.kind == "record":
        item_name = names.format_entity("item", pair.edits.remove_history[0])
        subject, action = "past record", f"Forget “{item_name}”"
    else:
        subject, action = (
            "attribute",
            f"Take away {names.format_player_phrase(pair.edits.remove[0])}",
        )
    fall = f"it falls from #{case.contrast.list_rank:,} in their list to #{pair.list_rank:,}"
    return f"One {subject} decides", f"{action}, and {fall}."
