"""Helpers shared by the readers of published datasets."""

import codecs
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd

from whyrec.ingest.assembly import SourceTables
from whyrec.ingest.formats.files import File
from whyrec.ingest.formats.header_row import apply_header
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.formats.text import TextFormat, read_text

_SAMPLE_BYTES = 100_000

type FilesByName = dict[str, File]
"""Keyed by lower-case name."""


@dataclass(frozen=True)
class Layout:
    """Detects a publisher's files, and converts them to tables in the standard layout."""

    matches: Callable[[FilesByName], bool]
    read: Callable[[FilesByName], SourceTables]


def has_header(file: File | None, header: str) -> bool:
    """Whether `file` starts with the comma-separated `header`, ignoring quotes and semicolons."""
    head = file.read_bytes(200).removeprefix(codecs.BOM_UTF8) if file else b""
    return head.replace(b'"', b"").replace(b";", b",").startswith(header.encode())


def has_rows(file: File | None, pattern: str, skip_header: bool = False) -> bool:
    """Whether `file` exists, and each of its first lines matches `pattern`."""
    head = file.read_bytes(_SAMPLE_BYTES).removeprefix(codecs.BOM_UTF8) if file else b""
    lines = head.splitlines()[skip_header : -1 if len(head) >= _SAMPLE_BYTES - 3 else None]
    return bool(lines) and all(re.fullmatch(pattern.encode(), line) for line in lines if line)


def read_published_file(file: File, text_format: TextFormat, *names: str) -> RawTable:
    """Read a file whose header is its first row, or a headerless one with the columns `names`."""
    grid = read_text(file, text_format)
    if text_format.encoding:
        # The publisher's encoding is known, so the note that asks to check it does not apply.
        grid = replace(grid, notes=tuple(n for n in grid.notes if "`encoding`" not in n.message))
    if not names:
        return apply_header(grid, 1)
    cells = grid.cells.reindex(columns=range(len(names)), fill_value="")
    return apply_header(replace(grid, cells=cells, schema_names=names))


def replace_columns(table: RawTable, **columns: pd.Series) -> RawTable:
    """Return the rows of `table` with only `columns`."""
    cells = {name: column.astype("str").fillna("") for name, column in columns.items()}
    return replace(table, cells=pd.DataFrame(cells, copy=False))


def get_columns(table: RawTable, *names: str) -> list[pd.Series]:
    return [table.cells[table.require_column(name)] for name in names]
