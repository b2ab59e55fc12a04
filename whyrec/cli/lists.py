"""The commands about many lists: `recommend-all`, `audit` and `audience`."""

import sys
from argparse import Namespace

import pandas as pd

from whyrec.cli.conditions import CHECK_FAILED_STATUS, Condition, parse_condition
from whyrec.cli.runs import load_run_from_options, print_caveats
from whyrec.cli.terminal import (
    open_progress_bar,
    print_json,
    print_message,
    print_table,
    print_wrapped,
)
from whyrec.export import resolve_output_path
from whyrec.views.audit.served import create_audit_view
from whyrec.views.audit.view import AuditView
from whyrec.views.mode import ViewMode


def handle_recommend_all(options: Namespace) -> None:
    run = load_run_from_options(options)
    with open_progress_bar() as progress:
        row_count = run.write_lists(
            options.out,
            options.k,
            options.overwrite,
            include_seen=options.include_seen,
            reasons=options.reasons,
            reason_style=options.reason_style,
            workers=options.workers,
            scheduler=options.scheduler,
            progress=progress,
        )
    print_caveats(run)
    print_message(f"Wrote {row_count:,} rows to {options.out}")


def handle_audience(options: Namespace) -> None:
    table = load_run_from_options(options).audience(options.item, options.k, options.include_seen)
    if options.json:
        print_json(table)
    else:
        print_table(table)


def handle_audit(options: Namespace) -> int:
    conditions = [parse_condition(text) for text in options.fail_if]
    if options.html:
        resolve_output_path(options.html, options.overwrite)
    run = load_run_from_options(options)
    users = int(options.users) if (options.users or "").isdecimal() else options.users
    with open_progress_bar() as progress:
        audit = run.audit(
            options.k,
            users,
            lists=options.lists,
            workers=options.workers,
            scheduler=options.scheduler,
            progress=progress,
        )
    print_caveats(run)
    if options.html:
        audit.to_html(options.html, options.overwrite, options.plain)
        print_message(f"Wrote {options.html}")
    if options.json:
        print_json(audit.to_dict())
    else:
        _print_audit(create_audit_view(audit.analysis, ViewMode.from_plain(options.plain)))
    return _check_conditions(conditions, audit.metrics)


def _check_conditions(conditions: list[Condition], metrics: dict[str, float]) -> int:
    """Print each condition that holds, and return the exit status."""
    failures = [condition.describe_failure(metrics) for condition in conditions]
    sys.stdout.flush()  # In a CI log, the verdict comes last.
    for failure in filter(None, failures):
        print_message(failure)
    if any(failures):
        return CHECK_FAILED_STATUS
    if conditions:
        print_message("Passed: no --fail-if condition holds.")
    return 0


def _print_audit(view: AuditView) -> None:
    print(view.title)
    print_wrapped(view.scope)
    print()
    print_table(pd.DataFrame(view.metric_tiles, columns=["figure", "value", ""]))
    for finding in view.findings:
        print()
        print_wrapped(finding.title)
        print_wrapped(finding.text, indent="  ")
    for heading, outliers in view.outliers.items():
        print(f"\n{heading}")
        lines = [f"{name}: {reason}" for name, reason in outliers[["name", "reason"]].to_numpy()]
        for line in lines or ["None is."]:
            print_wrapped(line, indent="  ")
