"""The one-line reason of a list entry, for an analyst or for the user who gets the list."""

from typing import Literal

from whyrec.data.vocabulary import UNKNOWN
from whyrec.errors import UnknownNameError
from whyrec.explain.explainer import PairExplainer
from whyrec.explain.reasons import Reason
from whyrec.views.explanation.phrases import Phraser, count_words, join_sentences, truncate_words

type ReasonStyle = Literal["analyst", "customer"]
REASON_STYLES = ("analyst", "customer")
MAX_CUSTOMER_WORDS = 20
_MAX_CUSTOMER_LABEL_WORDS = 4
_MIN_POPULAR_QUANTILE = 0.8
_MIN_CUSTOMER_EFFECT = 0.25
"""In standard deviations of the outputs."""


def validate_reason_style(style: str) -> None:
    if style not in REASON_STYLES:
        raise UnknownNameError("reason_style", str(style), REASON_STYLES)


def write_list_reason(
    explainer: PairExplainer, style: str = "analyst", is_visitor: bool | None = None
) -> str:
    """The line for `explainer`'s entry. By default, a user made of liked items is a visitor."""
    validate_reason_style(style)
    if is_visitor is None:
        is_visitor = explainer.user is None and bool(explainer.edits.add_history)
    phraser = Phraser(explainer, is_visitor)
    reasons = [r for r in explainer.selection.list_reasons if not _is_missing_data(r)]
    if _is_boosted(explainer):
        analyst_line = join_sentences("the policy boosts it", phraser.describe_popularity())
        return "One of our featured picks." if style == "customer" else analyst_line
    if style == "customer":
        return _write_customer_line(phraser, _select_customer_reasons(explainer))
    return _write_analyst_line(phraser, reasons)


def _is_boosted(explainer: PairExplainer) -> bool:
    """Whether a policy's boost adds more to the output than the user's step does."""
    policy, selection = explainer.context.model.policy, explainer.selection
    rules = policy.find_rules(explainer.pair.item.index) if policy else []
    boost = sum(rule.amount for rule in rules if rule.kind == "boost")
    return boost > max(selection.step, selection.min_effect)


def _select_customer_reasons(explainer: PairExplainer) -> list[Reason]:
    """Those that raise the output; only large ones, unless the user's step is positive."""
    selection = explainer.selection
    min_effect = (
        0
        if selection.direction > 0
        else _MIN_CUSTOMER_EFFECT * explainer.context.baseline.output_std
    )
    return [r for r in selection.user_reasons if r.effect > min_effect and not _is_missing_data(r)]


def _is_missing_data(reason: Reason) -> bool:
    return reason.player.value == UNKNOWN or (reason.kind == "taste" and reason.record_count == 0)


def _write_analyst_line(phraser: Phraser, reasons: list[Reason]) -> str:
    explainer, popularity = phraser.explainer, phraser.describe_popularity()
    if reasons:
        first, *others = reasons
        cause = f"because {phraser.describe_cause(first)}"
        records = [r for r in others if r.kind == "record" and phraser.is_affinity(r)]
        examples = [r for r in others if phraser.is_affinity(r) or r.kind == "attribute"]
        if records and first.kind == "record" and phraser.is_affinity(first):
            cause += f" and {phraser.quote_item(records[0].item_id)}"
        elif examples and not (phraser.is_affinity(first) or first.kind == "attribute"):
            cause += f", and because {phraser.describe_cause(examples[0])}"
        return join_sentences(cause, popularity)
    if explainer.for_everyone <= explainer.base:
        return f"Nothing much speaks for it: {popularity or 'it is new'}."
    return f"A good bet for most {phraser.wording.users}: {popularity or 'it is new'}."


def _write_customer_line(phraser: Phraser, reasons: list[Reason]) -> str:
    """Names only what the user did, and never an attribute of theirs or what they lack."""
    candidates = [line for reason in reasons for line in _list_customer_lines(phraser, reason)]
    if candidates:
        fitting = (line for line in candidates if count_words(line) <= MAX_CUSTOMER_WORDS)
        return next(fitting, truncate_words(candidates[0], MAX_CUSTOMER_WORDS))
    context, item = phraser.context, phraser.explainer.indexes[1]
    if not context.model.reads_history and any(reason.kind == "taste" for reason in reasons):
        return "It matches your taste."
    counts = context.item_statistics.item_user_counts
    if item is not None and (counts < counts[item]).mean() >= _MIN_POPULAR_QUANTILE:
        return f"Popular with other {phraser.wording.users}."
    return "Something you might like."


def _list_customer_lines(phraser: Phraser, reason: Reason) -> list[str]:
    if reason.kind == "record" and phraser.is_affinity(reason):
        return [f"Because you {phraser.verb} {phraser.quote_item(reason.item_id)}."]
    lines, is_affinity = [], phraser.is_affinity(reason)
    is_short = (
        count_words(reason.label) <= _MAX_CUSTOMER_LABEL_WORDS and " like " not in reason.label
    )
    if reason.example_item_id and reason.count_direction >= 0:
        example = phraser.quote_item(reason.example_item_id)
        if is_affinity and is_short:
            lines.append(f"Because you like {reason.label}, such as {example}.")
        similar = f" and similar {phraser.wording.items}" if (reason.record_count or 0) > 2 else ""
        lines.append(f"Because you {phraser.verb} {example}{similar}.")
    return [*lines, f"Because you like {reason.label}."] if is_affinity else lines
