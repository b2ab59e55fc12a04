"""The text of an audit of served lists."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from whyrec.analysis.audit.analysis import AuditAnalysis
from whyrec.analysis.audit.served import ServedAudit
from whyrec.context import RunContext
from whyrec.data.times import format_time
from whyrec.views.audit.findings import Finding, describe_findings
from whyrec.views.audit.view import AuditView
from whyrec.views.mode import ViewMode

_LIKELY_CAUSE = "That usually means a business rule, or another version of the model."


def describe_entry(context: RunContext, entry: dict[Any, Any]) -> str:
    """Say how a row of `ServedAudit.check_list` differs from the model; empty if it does not."""
    sentences = []
    if entry["seen"]:
        sentences.append(
            f"The model would not have listed it: it was already {context.data.wording.chose}."
        )
    elif not entry["model_would_list"]:
        rank = f"{'about ' if entry['is_rank_estimated'] else ''}#{entry['model_rank']:,}"
        sentences.append(f"The model would not have listed it: its rank is {rank}.")
    if entry["score_differs"]:
        scores = f"{entry['score']:.3g}, and the model's is {entry['model_score']:.3g}"
        sentences.append(f"The logged score is {scores}.")
    return " ".join([*sentences, _LIKELY_CAUSE]) if sentences else ""


@dataclass(frozen=True)
class ServedAuditView(AuditView):
    audit: ServedAudit

    @property
    def title(self) -> str:
        return "Audit of served lists" + self.mode.choose(
            f", against {self.audit.context.title}", ""
        )

    @property
    def scope(self) -> str:
        audit, users = self.audit, self.audit.context.names.get_plural("user")
        text = f"The {len(audit.list_index):,} lists that {len(audit.user_indices):,} {users} got"
        if "timestamp" in audit.lists:
            first, last = (
                format_time(t)[:10] for t in audit.lists["timestamp"].agg(["min", "max"])
            )
            text += f" on {first}" if first == last else f" from {first} to {last}"
        sentences = [f"{text}."]
        if audit.unknown_row_count:
            sentences.append(f"{audit.unknown_row_count:,} rows with unknown ids are left out.")
        if "timestamp" in audit.lists and not audit.uses_time:
            sentences.append("The dataset has no dates, so the model reads every record.")
        return " ".join(sentences)

    @cached_property
    def findings(self) -> list[Finding]:
        return [self._describe_deviations(), *describe_findings(self.audit, self.mode)]

    def _describe_deviations(self) -> Finding:
        entries = self.audit.checked_entries
        checked_count, list_count = entries["list_id"].nunique(), len(self.audit.list_index)
        scope = f"Of {len(entries):,} entries"
        if checked_count < list_count:
            scope += f" in a sample of {checked_count:,} lists"
        unlisted = entries["item_id"][~entries["model_would_list"]]
        clauses = []
        if len(unlisted):
            example = self.audit.context.names.format_entity("item", unlisted.mode()[0])
            clauses.append(f"it would not have listed {len(unlisted):,}, most often “{example}”")
        if count := entries["score_differs"].sum():
            clauses.append(f"the logged score differs for {count:,}")
        if not clauses:
            return Finding("These are the model's own lists", f"{scope}, it would have listed all.")
        text = f"{scope}, {', and '.join(clauses)}. {_LIKELY_CAUSE}"
        return Finding("The served lists differ from the model's", text, is_fault=True)


def create_audit_view(audit: AuditAnalysis, mode: ViewMode = ViewMode.EXPERT) -> AuditView:
    """Return the view for either kind of audit."""
    return (
        ServedAuditView(audit, mode) if isinstance(audit, ServedAudit) else AuditView(audit, mode)
    )
