"""Detects the header row of a grid, and removes titles, footers and side comments."""

import re
from collections import Counter
from collections.abc import Container
from dataclasses import replace
from itertools import chain, count

import numpy as np
import pandas as pd

from whyrec.data.dataset import SEPARATOR
from whyrec.errors import WhyRecError
from whyrec.ingest import aliases, limits
from whyrec.ingest.formats.cells import MISSING_IDS
from whyrec.ingest.formats.raw_table import RawTable

_MAX_HEADER_ROW = 50
_SAMPLE_ROWS = 300
TOTAL_LABELS = ("total", "totals", "grandtotal", "sum")
_RECBOLE_TYPE_PATTERN = re.compile(r":(token|float)(_seq)?$", re.IGNORECASE)


def apply_header(grid: RawTable, row_number: int | None = None) -> RawTable:
    """Name the columns after the row `row_number`: 0 for no header, or None to detect it."""
    if grid.schema_names is not None:
        names = [name or f"column {number}" for number, name in enumerate(grid.schema_names, 1)]
        return _name_columns(grid, names)
    if grid.cells.empty:
        raise WhyRecError(f"{grid.file} is empty.")
    start = 0
    if row_number is None:
        start, is_header = _find_table_start(grid.cells.head(_SAMPLE_ROWS).to_numpy().tolist())
        row_number = int(grid.cells.index[start]) if is_header else 0
    elif row_number:
        if row_number not in grid.cells.index:
            problem = f"row {row_number} is empty. Give another in `header_rows`."
            raise WhyRecError(f"{grid.file}: {problem}")
        start = int(grid.cells.index.searchsorted(row_number))
    table = replace(grid, header_row=row_number, cells=grid.cells.iloc[start + bool(row_number) :])
    if start:
        table = table.add_note("left out", "Lines above the header.", start)
    if not row_number:
        message = "No row is a header, so the columns are numbered. If one is, set `header_rows`."
        table = table.add_note("changed", message)
        return _drop_footer(_name_columns(table, [""] * len(table.columns)))

    names = grid.cells.iloc[start].tolist()
    # Concatenated exports repeat their header.
    is_repeat = np.ones(len(table.cells), dtype=bool)
    for column, name in zip(table.columns, names, strict=True):
        if is_repeat.any():
            is_repeat &= (table.cells[column] == name).to_numpy()
    table = table.drop_rows(is_repeat, "Repeats of the header.")
    return _report_multiline_quotes(_drop_footer(_name_columns(table, names)))


def _find_table_start(rows: list[list[str]]) -> tuple[int, bool]:
    """Return the index of the table's first row, and whether that row is a header."""
    widths = [sum(map(bool, row)) for row in rows[:_MAX_HEADER_ROW]]
    _, modal_width = max((frequency, width) for width, frequency in Counter(widths).items())
    # A saved DataFrame's header has an empty cell above the index.
    header_widths = [width + (not row[0]) for width, row in zip(widths, rows, strict=False)]
    for index, width in enumerate(header_widths):
        id_aliases = aliases.find_id_aliases(rows[index])
        if width < min(modal_width, 2) or not id_aliases:
            continue
        spans_table = width >= modal_width or _is_data_row(rows, index + 1)
        # `Member` may be a value, whereas `Member ID` is a column name.
        is_unambiguous = any(alias.endswith("id") for alias in id_aliases)
        if spans_table and (is_unambiguous or not _is_data_row(rows, index)):
            return index, True
    for index, width in enumerate(header_widths):
        if rows[index][0].endswith(":"):
            continue
        if _is_data_row(rows, index):
            return index, False
        if width >= max(modal_width, *widths[index : index + 2]):
            return index, True
    return widths.index(max(widths)), True


def _is_data_row(rows: list[list[str]], index: int) -> bool:
    """Whether a third of the row's cells recur below it, or share a numeric pattern with them."""
    if index >= len(rows):
        return False
    later_rows = [row for row in rows[index + 1 :] if row != rows[index]]
    later_values = {cell for row in later_rows for cell in row}
    cells = {column: cell for column, cell in enumerate(rows[index]) if cell not in MISSING_IDS}
    match_count = 0
    for column, cell in cells.items():
        later_cells = (row[column] for row in later_rows[:_MAX_HEADER_ROW])
        patterns = [_get_pattern(later) for later in later_cells if later not in MISSING_IDS]
        if cell in later_values:
            match_count += 1
        elif "9" in _get_pattern(cell):
            match_count += _get_pattern(cell) in patterns or not later_rows
        elif patterns and all("9" in pattern for pattern in patterns):
            return False
    return match_count > 0 and match_count >= len(cells) / 3


def _get_pattern(cell: str) -> str:
    """Replace each word with `a` and each number with `9`: `u04` becomes `a9`."""
    return re.sub(r"-?\d+(?:[.,]\d+)*", "9", re.sub(r"[^\W\d]+", "a", cell[:40]))


def _name_columns(table: RawTable, headings: list[str]) -> RawTable:
    """Drop empty unnamed columns and those after the last heading, and number duplicate names."""
    columns: dict[str, pd.Series] = {}
    list_columns = set(table.list_columns)
    last_named = max((index for index, name in enumerate(headings) if name), default=len(headings))
    for index, heading in enumerate(headings):
        cells = table.cells.iloc[:, index]
        if not heading and not (cells != "").any():
            continue
        if index > last_named:
            table = _report_side_cells(table, index)
            continue
        name = " ".join(_RECBOLE_TYPE_PATTERN.sub("", heading[: limits.MAX_TEXT_LENGTH]).split())
        name = name or f"column {index + 1}"
        unique_name = make_unique(name, columns, "{} {}")
        if unique_name != name:
            message = f"A further column called {name!r} is read as {unique_name!r}."
            table = table.add_note("warning", message)
        is_display_name = aliases.normalize_name(name) in aliases.ALIASES["name"]
        if heading.lower().endswith(":token_seq") and not is_display_name:
            cells = cells.str.replace(" +", SEPARATOR, regex=True)
            list_columns.add(unique_name)
        columns[unique_name] = cells
    named_cells = pd.DataFrame(columns, copy=False)
    return replace(table, cells=named_cells, list_columns=frozenset(list_columns))


def make_unique(name: str, existing: Container[str], template: str) -> str:
    """Return `name`, or `template.format(name, n)` for the first n >= 2 not in `existing`."""
    candidates = chain([name], (template.format(name, number) for number in count(2)))
    return next(candidate for candidate in candidates if candidate not in existing)


def _report_side_cells(table: RawTable, column_index: int) -> RawTable:
    """Report cells right of the table. A line longer than the header line is an error."""
    cells = table.cells.iloc[:, column_index]
    is_filled = cells != ""
    example, row = cells[is_filled].iloc[0][:60], table.format_first_row(is_filled)
    header_widths = table.line_widths[(table.header_row or 1) - 1 :]
    if header_widths and column_index >= header_widths[0]:
        raise WhyRecError(
            f"{table.file}, row {row}: {example!r} lies beyond the last column of the header. "
            "Name that column, or put quotes around values that contain the separator."
        )
    message = f"Cells beside the table, such as {example!r} in row {row}."
    return table.add_note("left out", message, int(is_filled.sum()))


def _drop_footer(table: RawTable) -> RawTable:
    """Drop trailing totals, comments and code fences, and a Markdown rule under the header."""
    if len(table.columns) < 2 or table.cells.empty:
        return table
    if all(re.fullmatch(r":?-{3,}:?", cell) for cell in table.cells.iloc[0]):
        table = replace(table, cells=table.cells.iloc[1:])
    rows = table.cells.tail(_MAX_HEADER_ROW).to_numpy().tolist()
    space_counts = (row[0].count(" ") for row in rows if any(row[1:]))
    max_spaces = max(space_counts, default=limits.MAX_TEXT_LENGTH)
    while rows:
        first, *others = rows.pop()
        label = first or next(filter(None, others), "")
        is_total = aliases.normalize_name(label[:20]) in TOTAL_LABELS
        is_comment = first == "```" or (table.header_row and first.count(" ") > max_spaces)
        if is_total and not any(label in row for row in rows):
            reason = "The last row, which holds totals."
        elif is_comment and not any(others):
            reason = f"A line below the table: {first[:60]!r}."
        else:
            break
        table = replace(table, cells=table.cells.iloc[:-1]).add_note("left out", reason, 1)
    return table


def _report_multiline_quotes(table: RawTable) -> RawTable:
    """Warn if a quoted cell contains whole rows, which indicates an unintended opening quote."""
    if not table.separator or len(table.columns) < 2:
        return table
    for _, cells in table.cells.items():
        multiline = cells[cells.str.contains("\n", regex=False)]
        later_lines = multiline.str.replace(r"^[^\n]*", "", regex=True)
        separator_counts = later_lines.str.count(re.escape(table.separator))
        has_rows = separator_counts >= multiline.str.count("\n") * (len(table.columns) - 1)
        if has_rows.any():
            row, example = has_rows.idxmax(), multiline[has_rows].iloc[0][:40]
            message = f"In row {row}, a quote that opens at {example!r} runs over further rows."
            return table.add_note("warning", message, int(has_rows.sum()))
    return table
