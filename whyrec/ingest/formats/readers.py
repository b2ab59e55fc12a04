"""Selects the reader for a file by its suffix."""

import pyarrow as pa
import pyarrow.parquet as pq

from whyrec.errors import WhyRecError
from whyrec.ingest import limits
from whyrec.ingest.columns import Columns
from whyrec.ingest.formats.files import File, translate_read_errors
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.formats.text import TextFormat, read_text
from whyrec.ingest.formats.workbooks import read_workbook

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
GENERIC_SUFFIXES = (".txt", ".dat", ".data", ".json")
"""Suffixes of files that are often not tables."""
SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", *_WORKBOOK_SUFFIXES)
SUFFIXES += (*GENERIC_SUFFIXES, ".inter", ".user", ".item")


def read_grids(file: File, options: Columns) -> list[RawTable]:
    """Return one table per worksheet, or one for any other format, before header detection."""
    if file.suffix not in SUFFIXES:
        raise WhyRecError(f"{file.name} is not a table that can be read: {', '.join(SUFFIXES)}.")
    if file.suffix == ".parquet":
        return [_read_parquet(file)]
    if file.suffix in _WORKBOOK_SUFFIXES:
        return list(map(_unescape_formulas, read_workbook(file)))
    grid = read_text(file, TextFormat(options.get_encoding(file.name), options.separator))
    return [_unescape_formulas(grid) if grid.separator else grid]


def _unescape_formulas(grid: RawTable) -> RawTable:
    """Remove the apostrophe that exports, including WhyRec's, put before a cell such as `+44`."""
    unescaped = {
        column: cells.str.replace(r"^'('*\s*[=+@-])", r"\1", regex=True)
        for column, cells in grid.cells.items()
        if cells.str.startswith("'").any()
    }
    return grid.assign_columns(unescaped)


def _read_parquet(file: File) -> RawTable:
    with translate_read_errors(file.name, pa.ArrowException):
        parquet = pq.ParquetFile(pa.BufferReader(file.read_bytes()))
        limits.check_limit(limits.MAX_ROWS, parquet.metadata.num_rows, "rows", file.name)
        row_groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        size = sum(row_group.total_byte_size for row_group in row_groups)
        limits.check_limit(limits.MAX_UNPACKED_BYTES, size, "bytes when unpacked", file.name)
        # Nullable integers would otherwise become floats, and long ids would lose digits.
        return RawTable.from_frame(file.name, parquet.read().to_pandas(integer_object_nulls=True))
