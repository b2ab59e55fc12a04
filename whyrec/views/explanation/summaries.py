"""The headline and the details of an explanation, written from its selected reasons."""

from collections.abc import Iterator
from typing import NamedTuple

from whyrec.data.names import capitalize_first
from whyrec.explain.reasons import Reason
from whyrec.views.explanation.pair_view import PairView
from whyrec.views.explanation.phrases import Phraser, count_words, join_sentences, truncate_words

MAX_HEADLINE_WORDS = 35


class Summary(NamedTuple):
    headline: str
    details: list[str]

    def __str__(self) -> str:
        return "\n".join([self.headline, *(f"- {detail}" for detail in self.details)])


class _Clause(NamedTuple):
    """A candidate ending of the headline."""

    text: str
    complete_reasons: tuple[Reason, ...] = ()
    """Those that it states with their counts, so that they need no detail."""


def write_summary(view: PairView) -> Summary:
    """The fullest headline within `MAX_HEADLINE_WORDS`, and a detail for each other reason."""
    opening, phraser, selection = _describe_result(view), view.phraser, view.explainer.selection
    clauses = (*_iterate_clauses(view), _Clause(""))
    clause = next(
        (c for c in clauses if count_words(opening + c.text) <= MAX_HEADLINE_WORDS), clauses[-1]
    )
    headline = capitalize_first(truncate_words(opening + clause.text, MAX_HEADLINE_WORDS)) + "."
    details = [
        f"{'Raised' if reason.effect > 0 else 'Lowered'} by {phraser.describe(reason)}."
        for reason in selection.user_reasons
        if reason not in clause.complete_reasons
    ]
    for reason in clause.complete_reasons:
        example = phraser.quote_item(reason.example_item_id)
        if example in phraser.describe(reason) and example not in headline:
            details.insert(0, f"One of them is {example}.")
    return Summary(headline, [*details, _describe_item_step(view, headline)])


def _describe_result(view: PairView) -> str:
    """For example "#3 in their top 10: 92%, up from its usual 55%"."""
    direction, score = view.explainer.selection.direction, view.score_text
    usual = view.scale.format_score(view.explainer.for_everyone)
    if score == usual:
        comparison = {1: "even higher than usual", 0: "as usual", -1: "a little lower than usual"}
    else:
        comparison = {1: "up from", 0: "close to", -1: "down from"}
        comparison = {sign: f"{text} its usual {usual}" for sign, text in comparison.items()}
    if view.scale.is_rating:
        return f"Predicted {score}, {comparison[direction]}"
    return f"{view.list_rank_text}: {score}, {comparison[direction]}"


def _iterate_clauses(view: PairView) -> Iterator[_Clause]:
    """Endings of the headline, the most informative first."""
    selection, phraser = view.explainer.selection, view.phraser
    if view.context.is_weak_model:
        yield _Clause("; this model does no better than popularity, so no personal reason is given")
    elif not selection.user_reasons or not selection.direction:
        ending = f"nothing about {phraser.user} stands out"
        if selection.user_reasons:
            ending = f"what sets {phraser.user} apart makes little difference"
        if popularity := phraser.describe_popularity():
            yield _Clause(f"; {popularity}, and {ending}")
        yield _Clause(f"; {ending}")
    elif not selection.supporting:
        yield _Clause(", for many small reasons")
    else:
        yield from _iterate_causal_clauses(view)


def _iterate_causal_clauses(view: PairView) -> Iterator[_Clause]:
    selection, phraser = view.explainer.selection, view.phraser
    first, *others = selection.supporting
    concession = ""
    if (lead := selection.lead) and lead != first:
        concession = f" despite {phraser.describe(lead, with_counts=False, with_example=False)}"

    def introduce(*reasons: Reason) -> str:
        return f"{concession}, {'mostly' if selection.is_majority(reasons) else 'partly'} because "

    # Activity moves all of a user's items alike, so a specific reason comes with it.
    if others and (first.kind == "activity" or not selection.is_majority([first])):
        second = others[0]
        yield _join_causes(phraser, introduce(first, second), first, second, (first, second))
        if first.kind == "activity":
            yield _join_causes(phraser, introduce(first, second), first, second, (second,))
            yield _join_causes(phraser, introduce(first, second), first, second, ())
        else:
            yield _join_causes(phraser, introduce(first, second), first, second, (first,))
    yield _Clause(introduce(first) + phraser.describe_cause(first), (first,))
    yield _Clause(introduce(first) + phraser.describe_cause(first, with_example=False), (first,))
    yield _Clause(introduce(first) + phraser.describe_cause(first, False, False))
    yield _Clause(concession)


def _join_causes(
    phraser: Phraser, introduction: str, first: Reason, second: Reason, detailed: tuple[Reason, ...]
) -> _Clause:
    """Two causes, of which those in `detailed` get their counts and example."""
    first_text, second_text = (
        phraser.describe_cause(reason, reason in detailed, reason in detailed)
        for reason in (first, second)
    )
    if first.kind != "record" and second.kind != "record":
        second_text = second_text.removeprefix("of ")
    elif first_text.startswith(
        prefix := f"{phraser.they} {phraser.verb} "
    ) and second_text.startswith(prefix):
        second_text = second_text.removeprefix(prefix)
    else:
        second_text = f"because {second_text}"
    separator = ", and " if ", such as " in first_text else " and "
    complete = tuple(r for r in (first, second) if r in detailed or r.record_count is None)
    return _Clause(introduction + first_text + separator + second_text, complete)


def _describe_item_step(view: PairView, headline: str) -> str:
    phraser, reasons = view.phraser, view.explainer.selection.item_reasons
    usual = view.scale.format_score(view.explainer.for_everyone)
    text, previous_verb = f"For a typical {view.names.get_noun('user')} it scores {usual}", None
    for reason in reasons:
        verb = "helped" if reason.effect > 0 else "held back"
        link = {None: f", {verb}", verb: " and"}.get(previous_verb, f" but {verb}")
        text += f"{link} by {phraser.describe_item_reason(reason)}"
        previous_verb = verb
    popularity = phraser.describe_popularity()
    return join_sentences(text, "" if popularity in headline else popularity)
