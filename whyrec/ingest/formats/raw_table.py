"""The table of text cells that every file format is read into."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from whyrec.data.dataset import SEPARATOR, Note
from whyrec.errors import UnknownNameError, WhyRecError
from whyrec.ingest import aliases, limits

type RowMask = pd.Series | np.ndarray
type NoteKind = Literal["left out", "changed", "warning"]

_PART_INDEX_STRIDE = 10**9
_LIST_TYPES = (list, tuple, set, frozenset, np.ndarray)


@dataclass(frozen=True, eq=False)
class RawTable:
    """`cells` holds stripped strings, "" where empty, indexed by row number in the file."""

    file: str
    cells: pd.DataFrame
    notes: tuple[Note, ...] = ()
    schema_names: tuple[str, ...] | None = None
    """The column names, for formats that store them apart from the rows."""
    header_row: int | None = None
    """The row number of the header once it is determined; 0 if the file has none."""
    separator: str = ""
    line_widths: tuple[int, ...] = ()
    """The number of fields in each of the first lines of a text file."""
    list_columns: frozenset[str] = frozenset()
    """The columns whose cells are lists, written `a|b`."""
    parts: tuple[str, ...] = ()
    """The source files of a concatenated table."""
    legacy_encoding: str = ""
    """The encoding of a text file that is not Unicode."""
    is_hidden: bool = False
    """Whether the table is a hidden worksheet."""

    @classmethod
    def from_grid(cls, file: str, grid: pd.DataFrame) -> RawTable:
        """Wrap a frame of strings that has one row per row of the file."""
        limits.check_limit(limits.MAX_ROWS, len(grid), "rows", file)
        limits.check_limit(limits.MAX_COLUMNS + 1, grid.shape[1], "columns", file)
        grid.index = pd.RangeIndex(1, len(grid) + 1)
        is_filled = np.zeros(len(grid), dtype=bool)
        for column in grid.columns:
            cells = grid[column].astype("str")
            stripped = cells.str.strip()
            # Reuse an unchanged column: a copy of each would double the peak memory.
            grid[column] = cells if stripped.equals(cells) else stripped
            is_filled |= np.asarray(stripped != "")
        return cls(file, grid).drop_rows(~is_filled, "Empty rows.")

    @classmethod
    def from_frame(cls, file: str, frame: pd.DataFrame) -> RawTable:
        """Convert typed columns, and the named index levels, to text."""
        levels = [level for level in frame.index.names if level is not None and level not in frame]
        frame = frame.reset_index(levels) if levels else frame
        names = tuple(" ".join(str(name).split()) for name in frame.columns)
        columns = [column for _, column in frame.items()]
        grid = pd.DataFrame(dict(enumerate(_format_column(column).array for column in columns)))
        list_columns = frozenset(
            name for name, column in zip(names, columns, strict=True) if _contains_lists(column)
        )
        return replace(cls.from_grid(file, grid), schema_names=names, list_columns=list_columns)

    @classmethod
    def concatenate(cls, tables: Sequence[RawTable]) -> RawTable:
        """Stack `tables`. The index encodes each row's source file and row number."""
        if len(tables) == 1:
            return tables[0]
        parts = tuple(table.file for table in tables)
        cells = pd.concat(
            table.cells.set_axis(table.cells.index + part_index * _PART_INDEX_STRIDE)
            for part_index, table in enumerate(tables)
        )
        file = " and ".join(parts) if len(parts) < 4 else f"{parts[0]} and {len(parts) - 1} more"
        notes = tuple(note for table in tables for note in table.notes)
        return replace(tables[0], file=file, cells=cells.fillna(""), notes=notes, parts=parts)

    @property
    def columns(self) -> list[str]:
        return list(self.cells.columns)

    def find_column(self, *candidates: str) -> str | None:
        return aliases.find_column(candidates, self.columns)

    def require_column(self, name: str) -> str:
        """Return the column that matches `name`, or raise an error with suggestions."""
        column = self.find_column(name)
        if column is None:
            raise WhyRecError(f"{self.file}: {UnknownNameError('column', name, self.columns)}")
        return column

    def create_cell_error(self, column: str, is_invalid: RowMask, problem: str) -> WhyRecError:
        """Describe the first invalid cell. `problem` is the predicate that follows its value."""
        value = self.cells[column].iloc[np.argmax(np.asarray(is_invalid))]
        location = f"{self.file}, column {column!r}, row {self.format_first_row(is_invalid)}"
        return WhyRecError(f"{location}: {value[:60]!r} {problem}")

    def check_cells(self, column: str, is_invalid: RowMask, problem: str) -> None:
        if is_invalid.any():
            raise self.create_cell_error(column, is_invalid, problem)

    def format_first_row(self, mask: RowMask) -> str:
        label = int(self.cells.index[int(np.argmax(mask))])
        part_index, row_number = divmod(label, _PART_INDEX_STRIDE)
        return f"{row_number} of {self.parts[part_index]}" if self.parts else str(row_number)

    def add_note(self, kind: NoteKind, message: str, row_count: int = 0) -> RawTable:
        return self.add_notes(Note(kind, self.file, message, row_count))

    def add_notes(self, *notes: Note) -> RawTable:
        return replace(self, notes=self.notes + notes)

    def report_rows(self, kind: NoteKind, mask: RowMask, message: str) -> RawTable:
        """Add a note if `mask` selects any row. `{row}` in `message` is the first of them."""
        if not mask.any():
            return self
        message = message.replace("{row}", self.format_first_row(mask))
        return self.add_note(kind, message, int(mask.sum()))

    def drop_rows(self, mask: RowMask, reason: str) -> RawTable:
        """Drop the rows in `mask`, and report them as `report_rows` does."""
        if not mask.any():
            return self
        reported = self.report_rows("left out", mask, reason)
        return replace(reported, cells=self.cells[~np.asarray(mask)])

    def assign_columns(self, columns: dict[Any, Any]) -> RawTable:
        """Return a copy with `columns` added or replaced."""
        cells = self.cells.copy(deep=False)
        for name, column in columns.items():
            cells[name] = column
        return replace(self, cells=cells)


def _contains_lists(column: pd.Series) -> bool:
    return column.dtype == object and any(isinstance(c, _LIST_TYPES) for c in column.head(100))


def _format_column(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.StringDtype):
        return column.astype("str").fillna("")
    if column.dtype == object:
        return column.map(format_cell).astype("str")
    try:
        codes, values = pd.factorize(column)
    except pa.ArrowNotImplementedError:
        return _format_column(column.astype(object))
    # Missing values have the code -1, which selects the trailing "".
    return pd.Series([*map(format_cell, values.array), ""], dtype="str").take(codes)


def format_cell(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        # Binary columns hold either UTF-8 text or opaque ids, such as UUIDs.
        text = cell.decode(errors="surrogateescape")
        return text if text.isprintable() else cell.hex()
    if isinstance(cell, _LIST_TYPES):
        parts = map(format_cell, cell)
        return SEPARATOR.join(sorted(parts) if isinstance(cell, set | frozenset) else parts)
    if isinstance(cell, dict):
        return format_cell(cell.get("name", list(cell.values())))
    if cell is None or pd.isna(cell):
        return ""
    if isinstance(cell, float | np.floating):
        return np.format_float_positional(cell, trim="-")
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)
