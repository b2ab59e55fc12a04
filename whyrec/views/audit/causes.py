"""Sentences about the exposure of one item or one attribute value."""

import pandas as pd

from whyrec.analysis.audit.analysis import AuditAnalysis
from whyrec.analysis.audit.causes import Gap, ItemCause, diagnose_item, diagnose_value
from whyrec.analysis.audit.item_audience import ItemAudience
from whyrec.context import RunContext
from whyrec.data.names import capitalize_first, join_with_and
from whyrec.data.vocabulary import UNKNOWN, Player
from whyrec.evaluation.cohorts import ACTIVITY
from whyrec.run_statistics.item_statistics import format_share
from whyrec.views.mode import ViewMode
from whyrec.views.policy import format_rule

_MIN_DIAGNOSED_GAP = 5
"""In lists. A smaller gap between actual and expected exposure gets no cause."""


def format_cohort_label(context: RunContext, field: str, value: str) -> str:
    """For example "Age: 65+" or "51–210 training records"."""
    return value if field == ACTIVITY else context.names.format_player(Player("user", field, value))


def format_field_label(context: RunContext, field: str) -> str:
    if field == ACTIVITY:
        return "Number of records"
    return capitalize_first(context.names.format_field("user", field))


def format_list_count(count: float) -> str:
    count = round(count)
    return {0: "no list", 1: "1 list"}.get(count, f"{count:,} lists")


def describe_item(item: ItemAudience, mode: ViewMode) -> str:
    """State the item's exposure beside its peers', and the cause of a large gap."""
    context, row = item.context, item.audit.items.iloc[item.index]
    names, exposure, expected = context.names, row["shown"], row["expected"]
    users = names.get_noun("user") if row["chosen"] == 1 else names.get_plural("user")
    lists = format_list_count(exposure) + (" of the sample" if item.audit.is_sample else "")
    sentences = [
        f"{row['chosen']:,} {users} {context.item_statistics.verb} it, and it is in {lists}.",
        f"{capitalize_first(names.get_plural('item'))} about as popular are in "
        f"{format_list_count(expected)}.",
    ]
    rules = context.model.policy.find_rules(item.index) if context.model.policy else []
    if rules := [rule for rule in rules if rule.kind != "popularity_penalty"]:
        sentences.append(f"The policy {join_with_and(format_rule(context, r) for r in rules)}.")
    elif abs(exposure - expected) >= max(_MIN_DIAGNOSED_GAP, max(exposure, expected) / 2):
        sign = 1 if exposure > expected else -1
        if cause := diagnose_item(item.audit, item.index, sign):
            sentences.append(_describe_item_cause(context, cause, sign, mode))
        if sign > 0 and len(item.traits):
            field, value, share, overall_share = item.traits.iloc[0]
            label, ratio = format_cohort_label(context, field, value), share / overall_share
            sentences.append(f"“{label}” is {ratio:.1f} times as common in its audience.")
        elif sign < 0 and len(item.displacers):
            sentences.append(f"Its main rival is “{item.displacers['name'][0]}”.")
    elif not exposure:
        sentences.append("Lists go to more popular ones first.")
    return " ".join(sentences)


def _describe_item_cause(context: RunContext, cause: ItemCause, sign: int, mode: ViewMode) -> str:
    names, users = context.names, context.names.get_plural("user")

    def format_gap(gap: Gap, prefix: str = "") -> str:
        score, peer_score = map(context.scale.format_score, gap)
        if mode is ViewMode.STAKEHOLDER or score == peer_score:
            return f"{'higher' if sign > 0 else 'lower'} than those do"
        return f"{prefix}{score}, where those score {peer_score}"

    match cause:
        case ItemCause("mean_output", Gap() as gap):
            clauses = _describe_mean_gap(context, cause, sign)
            return f"For a typical {names.get_noun('user')} it scores {format_gap(gap)}: {clauses}."
        case ItemCause("upper_quantile", Gap() as gap):
            pattern = f"It suits many {users} a little and few strongly"
            if sign > 0:
                pattern = f"It divides {users}, and lists go to the keenest"
            return f"{pattern}: for its keenest tenth it scores {format_gap(gap, 'at least ')}."
        case ItemCause("already_seen", seen_share=share):
            owners = f"{share:.0%} of those whom it suits best"
            return f"It scores as well as those do, but {owners} have it."
    rivals = f"{'few' if sign > 0 else 'many'} other {names.get_plural('item')}"
    return f"It scores about as those do, but the {users} whom it suits have {rivals} that beat it."


def _describe_mean_gap(context: RunContext, cause: ItemCause, sign: int) -> str:
    clauses, attributes = [], []
    if (gap := cause.interaction_gap) and context.scale.is_rating:
        rating = context.data.wording.rating
        clauses.append(f"its mean {rating} is {gap.item:.1f}, and theirs {gap.peers:.1f}")
    elif gap:
        amount = "more" if sign > 0 else "fewer"
        clauses.append(f"{amount} of its records were among those that the model learned from")
    for field, values in cause.attributes:
        texts = ", ".join("not known" if value == UNKNOWN else value for value in values)
        attributes.append(f"its {context.names.format_field('item', field)} ({texts or 'none'})")
    if attributes:
        verb = "counts" if len(attributes) == 1 else "count"
        clauses.append(f"{join_with_and(attributes)} {verb} {'for' if sign > 0 else 'against'} it")
    fallback = "no attribute accounts for that, so it is the model's view of this one alone"
    return ", and ".join(clauses) or fallback


def describe_value(audit: AuditAnalysis, row: pd.Series) -> str:
    """State the shares in a `row` of `audit.values`, and the cause of their gap."""
    exposure, popularity = (
        format_share(share) if share >= 0.0005 else "next to none" if share else "none"
        for share in row[["shown_share", "chosen_share"]]
    )
    shares, context = (
        f"It has {popularity} of the choices, and {exposure} of the slots.",
        audit.context,
    )
    if policy := context.model.policy:
        for rule in (*policy.policy.exclusion_rules, *policy.policy.boost_rules):
            if (rule.field, rule.value) == (row["field"], row["value"]):
                return f"{shares} The policy {format_rule(context, rule)}."
    items, cause = context.names.get_plural("item"), diagnose_value(audit, row)
    is_overexposed = row["shown_share"] > row["chosen_share"]
    amount, verb, direction = (
        ("many", "raises", "more") if is_overexposed else ("few", "lowers", "less")
    )
    causes = {
        "popularity": f"Lists favour best-sellers, and it has {amount}: equally popular {items} "
        f"fill {format_share(row['expected_share'])}.",
        "value_effect": f"The value itself {verb} scores for everyone, as it does for "
        f"“{cause.example_name}”.",
        "items": f"Its {items} are shown {direction} than equally popular ones, above all "
        f"“{cause.example_name}”.",
    }
    return f"{shares} {causes[cause.kind]}"
