"""The findings on an audit's first screen."""

from typing import NamedTuple

from whyrec.analysis.audit.analysis import AuditAnalysis
from whyrec.analysis.audit.causes import diagnose_cohort
from whyrec.analysis.audit.exposure import UNDEREXPOSED
from whyrec.analysis.audit.item_audience import ItemAudience
from whyrec.evaluation.cohorts import ACTIVITY, LOWER, MIN_COHORT_SIZE, TOO_FEW
from whyrec.views.audit.causes import describe_item, format_cohort_label
from whyrec.views.mode import ViewMode

_COHORT_CAUSES = {
    "activity": "Most of that is because they have fewer records, and so less for a list to find.",
    "niche_taste": "A list of best-sellers serves them worse too: their choices are less "
    "mainstream.",
    "model": "Neither their number of records nor unusual tastes account for it, since a list of "
    "best-sellers serves them no worse: the model predicts them less well.",
}


class Finding(NamedTuple):
    """A fault or the absence of one, with the `item_id` or the cohort that it names."""

    title: str
    text: str
    item_id: str | None = None
    field: str | None = None
    value: str | None = None
    is_fault: bool = False


def describe_findings(audit: AuditAnalysis, mode: ViewMode) -> list[Finding]:
    """Return the least accurate cohort, the most buried item, and a collapse if there is one."""
    findings = [_describe_buried_item(audit, mode)]
    if audit.evaluated_user_count and audit.context.data.get_fields("user"):
        findings.insert(0, _describe_underserved_cohort(audit, mode))
    if audit.is_collapsed:
        findings.append(_describe_collapse(audit))
    return findings


def _describe_collapse(audit: AuditAnalysis) -> Finding:
    user = audit.context.names.get_noun("user")
    text = (
        f"The model has collapsed: one ranking for everyone, less what each {user} already has, "
        f"gives {audit.unpersonalised_share:.0%} of its entries."
    )
    return Finding("Nearly everyone gets the same list", text, is_fault=True)


def _describe_underserved_cohort(audit: AuditAnalysis, mode: ViewMode) -> Finding:
    context, table = audit.context, audit.compare_cohorts()
    users = context.names.get_plural("user")
    # Users with few interactions have few relevant items, so their lower NDCG is expected.
    table = table[(table["field"] != ACTIVITY) & (table["verdict"] != TOO_FEW)]
    lower = table[table["verdict"] == LOWER].sort_values("z")
    if table.empty:
        text = f"No group has {MIN_COHORT_SIZE} {users} to judge it by."
        return Finding("The groups are too small to compare", text)
    if lower.empty:
        text = f"Of {len(table)} groups, none has worse lists by more than a slight gap or noise."
        return Finding("No group is clearly under-served", text)
    row = lower.iloc[0]
    gap = mode.choose(
        f"have NDCG@{audit.k} {row['mean']:.3f}, against {row['others']:.3f} for everyone else's",
        f"are {1 - row['mean'] / row['others']:.0%} worse than everyone else's",
    )
    cause = _COHORT_CAUSES[diagnose_cohort(audit, row["field"], row["value"])]
    text = f"The lists of these {row['users']:,} {users} {gap}. {cause}"
    cohorts = lower[["field", "value"]].to_numpy()[:4]
    label, *other_labels = (format_cohort_label(context, *cohort) for cohort in cohorts)
    if other_labels:
        text += f" Also lower: {'; '.join(other_labels)}."
    return Finding(
        f"Under-served group: “{label}”",
        text,
        field=row["field"],
        value=row["value"],
        is_fault=True,
    )


def _describe_buried_item(audit: AuditAnalysis, mode: ViewMode) -> Finding:
    noun, buried = audit.context.names.get_noun("item"), audit.items[audit.items["buried"]]
    if len(buried):
        # A missing entry costs more for a more popular item.
        row = buried.iloc[int(((buried["expected"] - buried["shown"]) * buried["chosen"]).argmax())]
        text = describe_item(ItemAudience(audit, row["item_id"]), mode)
        if len(buried) > 1:
            text += f" In all, {len(buried):,} are buried."
        return Finding(
            f"Buried {noun}: “{row['name']}”", text, item_id=row["item_id"], is_fault=True
        )
    text = "None is shown far less often than others that are about as popular."
    if count := (audit.items["verdict"] == UNDEREXPOSED).sum():
        text = (
            f"{count:,} {'is' if count == 1 else 'are'} shown far less often than others that "
            "are about as popular, but none falls short of those that are clearly less popular."
        )
    return Finding(f"No {noun} is clearly buried", text)
