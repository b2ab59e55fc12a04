"""Sentences about a policy's rules."""

from whyrec.context import RunContext
from whyrec.data.names import join_with_and
from whyrec.models.policy import ITEM_ID, Policy, Rule


def _format_subject(context: RunContext, field: str, value: str) -> str:
    names = context.names
    if field == ITEM_ID:
        return f"“{names.format_entity('item', value)}”"
    return f"{names.get_plural('item')} whose {names.format_field('item', field)} is {value}"


def format_rule(context: RunContext, rule: Rule) -> str:
    """Return a phrase to follow "the policy", such as "excludes “Beer”"."""
    if rule.kind == "popularity_penalty":
        return "discounts popularity"
    subject = _format_subject(context, rule.field, rule.value)
    if rule.kind == "max_per_value":
        return f"allows at most {rule.amount:g} of the {subject} in a list"
    verb = "excludes" if rule.kind == "exclude" else "boosts" if rule.amount > 0 else "lowers"
    return f"{verb} {subject}"


def describe_policy(context: RunContext, policy: Policy) -> str:
    """Return all rules in one sentence. More than three of a kind are counted."""
    names, phrases = context.names, []
    if policy.popularity_penalty:
        phrases.append(f"subtracts {policy.popularity_penalty:.0%} of each score for everyone")
    for kind, rules in (
        ("changes the score of", policy.boost_rules),
        ("excludes", policy.exclusion_rules),
    ):
        if len(rules) > 3:
            phrases.append(f"{kind} {len(rules):,} {names.get_plural('item')} or values")
        else:
            phrases += [format_rule(context, rule) for rule in rules]
    for field, limit in policy.max_per_value.items():
        phrases.append(f"allows at most {limit} per {names.format_field('item', field)} in a list")
    return f"The policy {join_with_and(phrases)}."
