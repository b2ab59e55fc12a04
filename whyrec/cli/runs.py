"""The commands about one run as a whole: `evaluate`, `policy`, `update` and `export`."""

from argparse import Namespace
from typing import Any

import pandas as pd

from whyrec.cli.terminal import (
    insert_option_names,
    parse_assignments,
    parse_column_options,
    print_json,
    print_message,
    print_notes,
    print_table,
    print_wrapped,
)
from whyrec.errors import WhyRecError
from whyrec.evaluation.metrics import METRIC_LABELS
from whyrec.ingest.columns import reword_errors
from whyrec.ingest.updating import get_update_notes
from whyrec.models.policy import ITEM_ID
from whyrec.run import Run, load_run
from whyrec.views.run_summary import describe_accuracy_source, describe_caveats

_EVALUATION_KEYS = ("id", "task", "protocol", "scored_on", "metrics", "validation", "popularity")


def load_run_from_options(options: Namespace) -> Run:
    return load_run(options.run, options.device)


def print_caveats(run: Run) -> None:
    for caveat in describe_caveats(run.context):
        print_message(caveat)


def print_metrics(run: Run) -> None:
    popularity = run.context.metadata.popularity
    print(run.id)
    print_wrapped(describe_accuracy_source(run.context))
    rows = [
        (METRIC_LABELS[name], value, popularity.get(name)) for name, value in run.metrics.items()
    ]
    print_table(pd.DataFrame(rows, columns=["metric", "this run", "popularity"]))
    print_caveats(run)


def _print_evaluation(run: Run, as_json: bool) -> None:
    if as_json:
        metadata = run.context.metadata
        print_json(run.metrics | {key: getattr(metadata, key) for key in _EVALUATION_KEYS})
    else:
        print_metrics(run)


def handle_evaluate(options: Namespace) -> None:
    _print_evaluation(load_run_from_options(options), options.json)


def handle_policy(options: Namespace) -> None:
    run = load_run_from_options(options)
    boost, exclude = {}, {}
    for text in options.boost:
        target, separator, amount = text.rpartition("=")
        if not separator:
            raise WhyRecError(f"--boost takes ITEM=AMOUNT or FIELD=VALUE=AMOUNT, not {text!r}.")
        boost[_parse_target(run, target)] = amount
    for text in options.exclude:
        field, value = _parse_target(run, text)
        exclude.setdefault(field, []).append(value)
    max_per_value: dict[str, Any] = dict(
        parse_assignments(options.max_per_value, "--max-per-value")
    )
    policy_run = run.with_policy(options.popularity_penalty, boost, exclude, max_per_value)
    _print_evaluation(policy_run, options.json)


def _parse_target(run: Run, text: str) -> tuple[str, str]:
    """Return the field and value of ITEM or FIELD=VALUE. An item id may itself contain "="."""
    if text in run.data.items.index or "=" not in text:
        return ITEM_ID, text
    return parse_assignments([text], "a target")[0]


def handle_update(options: Namespace) -> None:
    run = load_run_from_options(options)
    side = options.side.removesuffix("s")
    column_fields = dict(parse_assignments(options.column, "--column"))
    with reword_errors(insert_option_names):
        reading = parse_column_options(options)
        updated_run = run.with_sheet(side, options.sheet, column_fields, reading=reading)
    print_notes(get_update_notes(run.data, updated_run.data))
    print_metrics(updated_run)


def handle_export(options: Namespace) -> None:
    run = load_run_from_options(options)
    print_message(f"Saved to {run.save(options.out, options.overwrite)}")
    terms = run.data.description.terms
    print_message(f"It contains the data that the run was trained on. {terms}".strip())
