"""Sentences about the entries of a top-k list."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from whyrec.context import RunContext
from whyrec.data.names import join_with_and
from whyrec.data.vocabulary import lookup_indices
from whyrec.explain.list_entries import explain_items
from whyrec.recommend.cold_start import measure_pick_support
from whyrec.recommend.top_k import ListQuery, find_exclusions
from whyrec.views.explanation.list_reasons import write_list_reason
from whyrec.views.policy import format_rule


def add_reasons(
    context: RunContext, table: pd.DataFrame, query: ListQuery | None = None, style: str = "analyst"
) -> pd.DataFrame:
    """Add `for_everyone` and `reasons` to the list of `query`, or to a `table` with user_id."""
    if query:
        explainers = explain_items(context, query.user, table["item_id"], query.edits)
    else:
        lists = table.groupby("user_id", sort=False)["item_id"]
        explainers = [
            e for user, item_ids in lists for e in explain_items(context, str(user), item_ids)
        ]
    means = context.scale.to_score(np.array([explainer.for_everyone for explainer in explainers]))
    reasons = [write_list_reason(explainer, style) for explainer in explainers]
    return table.assign(for_everyone=means, reasons=pd.array(reasons, "str"))


def describe_exclusion(context: RunContext, query: ListQuery, item_id: str) -> str:
    """Name the filter or rule that works against `item_id` in the list of `query`, if any."""
    names, exclusions = context.names, find_exclusions(context, query, item_id)
    causes = [f"it was already {context.data.wording.chose}"] if exclusions.is_seen else []
    attributes = dict(names.list_attributes("item", item_id))
    for field, values in exclusions.failed_filter.items():
        expected = values if isinstance(values, str) else " or ".join(values)
        actual = f"its {names.format_field('item', field)} is {attributes.get(field, 'not known')}"
        causes.append(f"the filter asks for {expected}, and {actual}")
    causes += [f"the policy {format_rule(context, rule)}" for rule in exclusions.rules]
    title = names.format_entity("item", item_id)
    if causes:
        return f"“{title}” is left out whatever its score: {'; '.join(causes)}."
    policy, item = context.model.policy, lookup_indices(context.data, "item", [item_id])[0]
    rules = [rule for rule in policy.find_rules(item) if rule.amount < 0] if policy else []
    if not rules:
        return ""
    phrases = join_with_and(format_rule(context, rule) for rule in rules)
    return f"“{title}” scores lower because the policy {phrases}."


def describe_picks(context: RunContext, query: ListQuery, item_ids: Iterable[str]) -> str:
    """Say if the data has little to link a visitor's picks to their list, `item_ids`."""
    items = lookup_indices(context.data, "item", item_ids)
    if not query.is_from_items or not len(items):
        return ""
    picks = lookup_indices(context.data, "item", [pick for pick, _ in query.edits.add_history])
    support = measure_pick_support(context, picks, items)
    if not support.is_weak:
        return ""
    names, verb = context.names, context.item_statistics.verb
    subject = "this pick" if len(picks) == 1 else "these picks"
    pronoun = "it" if len(picks) == 1 else "them"
    cause = f"{names.get_plural('user')} who {verb} {pronoun} choose much as everyone else does"
    advice = "Add something less common."
    if support.has_few_users:
        users = names.get_noun("user") if support.user_count == 1 else names.get_plural("user")
        cause = f"only {support.user_count} {users} {verb} {pronoun}"
        advice = "Add something better known."
    return f"The model knows little from {subject}: {cause}. {advice}"
