"""`whyrec data`, `whyrec runs` and `whyrec datasets`."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from whyrec.cli.terminal import (
    insert_option_names,
    load_dataset_from_options,
    print_json,
    print_message,
    print_table,
)
from whyrec.errors import WhyRecError
from whyrec.evaluation.metrics import format_headline_metrics
from whyrec.ingest.report import summarize_dataset
from whyrec.printable import escape_to_one_line
from whyrec.store import run_index
from whyrec.store.deletion import delete_dataset, delete_run
from whyrec.store.files import remove_stale_temporary_files
from whyrec.store.library import list_datasets, summarize_run


def handle_data(options: Namespace) -> None:
    report = summarize_dataset(load_dataset_from_options(options))
    if options.json:
        print_json(report)
        return
    counts = (f"{report[key]:,} {key}" for key in ("users", "items", "interactions"))
    print(f"{report['title'] or report['name']}: {', '.join(counts)}")
    if report["scale"]:
        print("Ratings run from {:g} to {:g}.".format(*report["scale"]))
    print(*filter(None, (report["about"], report["terms"])), "", sep="\n")
    if report["attributes"]:
        _print_attributes(report)
    for kind in ("left_out", "changed", "warnings"):
        if report[kind]:
            print(f"\n{kind.replace('_', ' ').capitalize()}:")
        for note in report[kind]:
            row_count = f" ({note['rows']:,} rows)" if note["rows"] else ""
            print(f"  {note['table']}: {insert_option_names(note['message'])}{row_count}")


def _print_attributes(report: dict[str, Any]) -> None:
    table = pd.DataFrame(report["attributes"])
    table["commonest"] = [", ".join(values[:3]) for values in table["commonest"]]
    print_table(table)
    print()
    for side, example in report["examples"].items():
        label = f"{example['name']} ({example['id']})" if example["name"] else example["id"]
        fields = (f"{name}: {', '.join(values)}" for name, values in example["attributes"].items())
        print(escape_to_one_line(f"One {side}, as understood: {'; '.join([label, *fields])}"))


def handle_runs(options: Namespace) -> None:
    if options.rename:
        print_message(run_index.rename_run(*options.rename))
    elif options.import_path:
        _import_run(options.import_path)
    elif options.delete:
        _confirm_deletion(f"Delete the run {options.delete}?", options.yes)
        print_message(delete_run(options.delete))
        print_message("`whyrec datasets` lists and deletes stored data.")
    else:
        _list_runs(options.json)


def handle_datasets(options: Namespace) -> None:
    if options.delete:
        runs_clause = " and its runs" if options.with_runs else ""
        _confirm_deletion(f"Delete the dataset {options.delete}{runs_clause}?", options.yes)
        print_message(delete_dataset(options.delete, options.with_runs))
        return
    remove_stale_temporary_files()
    if options.json:
        print_json(list_datasets())
    else:
        print_table(list_datasets())


def _confirm_deletion(question: str, is_confirmed: bool) -> None:
    if not is_confirmed and sys.stdin.isatty():
        print_message(f"{question} This cannot be undone. [y/N]")
        is_confirmed = sys.stdin.readline().strip().lower() in ("y", "yes")
    if not is_confirmed:
        raise WhyRecError("Nothing was deleted. Add --yes to delete without a question.")


def _import_run(path: str) -> None:
    from whyrec.run import load_run
    from whyrec.store.runs import import_run

    run = load_run(Path(path), "cpu")
    print_message(import_run(run.context.metadata, run.get_storable_model())[1])


def _list_runs(as_json: bool) -> None:
    remove_stale_temporary_files()
    entries, problems = run_index.scan_runs()
    for problem in problems.values():
        print_message(problem)
    if as_json:
        print_json([summarize_run(entry) for entry in entries])
        return
    rows = []
    for entry in entries:
        metadata = entry.metadata
        metrics = format_headline_metrics(metadata.metrics, metadata.popularity)
        notes = [metadata.name, *(f"{key}={value}" for key, value in metadata.asked.items())]
        notes += [
            "shipped" if entry.is_shipped else "",
            "" if metadata.has_weights else "figures only",
        ]
        rows.append((metadata.id, metadata.task, metrics, ", ".join(filter(None, notes))))
    print_table(pd.DataFrame(rows, columns=["id", "task", "metric", "notes"]))
