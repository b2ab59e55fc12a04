"""Option parsing and printing that the commands share."""

import json
import sys
import textwrap
from argparse import Namespace
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd
from tqdm import tqdm

from whyrec.cli.data_options import DATA_OPTIONS, MAPPING_OPTIONS, format_option
from whyrec.cli.shared_options import COLUMN_OPTION_PREFIX
from whyrec.data.dataset import Dataset, Note
from whyrec.errors import WhyRecError
from whyrec.export import escape_formulas, to_json_value
from whyrec.ingest.columns import Columns, rename_options, reword_errors
from whyrec.ingest.sources.registry import KNOWN_DATASETS, is_downloaded
from whyrec.printable import escape_to_one_line
from whyrec.progress import ProgressCallback
from whyrec.store.library import load_dataset

LINE_WIDTH = 100
_open_bars: list[tqdm] = []


def parse_assignments(texts: Sequence[str], flag: str) -> list[tuple[str, str]]:
    """Split each NAME=VALUE in `texts`; `flag` names the option in the error."""
    assignments = []
    for text in texts:
        name, separator, value = text.partition("=")
        if not separator:
            raise WhyRecError(f"{flag} takes NAME=VALUE, not {text!r}.")
        assignments.append((name.strip(), value.strip()))
    return assignments


def insert_option_names(message: str) -> str:
    """Replace each field of `Columns` that `message` names with its command-line option."""
    return rename_options(message, format_option)


def parse_column_options(options: Namespace) -> Columns:
    fields = {
        key.removeprefix(COLUMN_OPTION_PREFIX): value
        for key, value in vars(options).items()
        if key.startswith(COLUMN_OPTION_PREFIX)
    }
    for name in fields.keys() & MAPPING_OPTIONS:
        flag, _ = DATA_OPTIONS[name]
        fields[name] = dict(parse_assignments(fields[name] or [], flag))
    return Columns(**fields)


def load_dataset_from_options(options: Namespace) -> Dataset:
    """Load `options.data`. A known dataset's terms are printed when its download starts."""
    needs_terms = options.data in KNOWN_DATASETS and not is_downloaded(options.data)
    with reword_errors(insert_option_names), open_progress_bar() as progress:

        def report_progress(fraction: float, step: str) -> None:
            nonlocal needs_terms
            if needs_terms:
                print_message(KNOWN_DATASETS[options.data].terms)
                needs_terms = False
            progress(fraction, step)

        columns = parse_column_options(options)
        return load_dataset(
            options.data, name=options.name, columns=columns, progress=report_progress
        )


@contextmanager
def open_progress_bar() -> Generator[ProgressCallback]:
    """Show a bar on standard error after a second; a log file gets a line every 10 seconds."""
    interval = 0.2 if sys.stderr.isatty() else 10
    bar_format = "{percentage:3.0f}% |{bar:24}| {elapsed}<{remaining} {desc}"
    with tqdm(
        total=1.0, bar_format=bar_format, delay=1, mininterval=interval, miniters=0, leave=False
    ) as bar:

        def update_bar(fraction: float, step: str) -> None:
            bar.set_description_str(escape_to_one_line(step), refresh=False)
            bar.update(min(fraction, 1.0) - bar.n)

        _open_bars.append(bar)
        try:
            yield update_bar
        finally:
            _open_bars.remove(bar)


def print_message(message: str) -> None:
    """Print to standard error, so that standard output holds only results."""
    # `tqdm.write` would draw a bar that is still waiting to show, and nothing would erase it.
    for bar in _open_bars:
        if bar.last_print_t >= bar.start_t + bar.delay:
            bar.clear()
    print(escape_to_one_line(message), file=sys.stderr)


def print_notes(notes: Iterable[Note]) -> None:
    """Print notes of the data report to standard error."""
    for note in notes:
        rows = f" ({note.rows:,} rows)" if note.rows > 1 else ""
        print_message(
            f"{note.kind.capitalize()}, {note.table}: {insert_option_names(note.message)}{rows}"
        )


def print_csv(table: pd.DataFrame) -> None:
    """Print `table` as CSV, with formulas escaped."""
    escape_formulas(table).to_csv(sys.stdout, index=False, float_format="%.7g", lineterminator="\n")


def print_json(value: Any) -> None:
    print(json.dumps(to_json_value(value), indent=2, ensure_ascii=False))


def print_table(table: pd.DataFrame) -> None:
    """Print `table` with text aligned left and numbers aligned right."""
    columns = []
    for name, cells in table.items():
        texts = [_format_cell(cell) for cell in (name, *cells)]
        width = max(map(len, texts))
        align = str.rjust if pd.api.types.is_numeric_dtype(cells) else str.ljust
        columns.append([align(text, width) for text in texts])
    for row in zip(*columns, strict=True):
        print("  ".join(row).rstrip())


def _format_cell(cell: Any) -> str:
    if pd.isna(cell):
        return ""
    return f"{cell:.4f}" if isinstance(cell, float) else escape_to_one_line(str(cell))


def print_wrapped(text: str, indent: str = "") -> None:
    print(textwrap.fill(text, LINE_WIDTH, initial_indent=indent, subsequent_indent=2 * indent))
