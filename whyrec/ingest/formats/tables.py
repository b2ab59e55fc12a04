"""Reads one file or DataFrame as one table with named columns."""

from os import PathLike
from pathlib import Path
from typing import Protocol

import pandas as pd

from whyrec.data.dataset import Note
from whyrec.errors import WhyRecError
from whyrec.ingest import aliases
from whyrec.ingest.columns import Columns
from whyrec.ingest.formats.files import File
from whyrec.ingest.formats.header_row import apply_header
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.formats.readers import read_grids


class Upload(Protocol):
    """An uploaded file, such as Streamlit's `UploadedFile`."""

    name: str

    def getvalue(self) -> bytes: ...


type TableSource = pd.DataFrame | str | PathLike[str] | Upload | RawTable


def open_table(source: TableSource, options: Columns, name: str) -> RawTable:
    """Read one table from any kind of source. `name` labels a DataFrame in messages."""
    if isinstance(source, RawTable):
        return source
    if isinstance(source, pd.DataFrame):
        return convert_frame(name, source)
    if isinstance(source, str | PathLike):
        return read_table(Path(source).expanduser(), columns=options)
    if not hasattr(source, "getvalue"):
        raise WhyRecError(f"{name} must be a DataFrame or a path, not {type(source).__name__}.")
    return read_table(source.name, source.getvalue(), columns=options)


def read_table(
    file: str | Path, content: bytes | None = None, *, columns: Columns | None = None
) -> RawTable:
    """Read the path `file`, or `content` under the name `file`.

    From a workbook, read the worksheet that has a role in `columns.roles`, or else the first.
    """
    options = columns or Columns()
    source = File.from_path(Path(file)) if content is None else File.from_bytes(str(file), content)
    grids = read_grids(source, options)
    names = [grid.file for grid in grids]
    roles = aliases.resolve_file_keys(options.roles, names)
    header_rows = aliases.resolve_file_keys(options.header_rows, names)
    selected, *skipped = sorted(
        grids, key=lambda grid: (roles.get(grid.file) == "ignore", grid.file not in roles)
    )
    message = "Only one sheet is read. Choose it with `roles`."
    notes = [Note("left out", grid.file, message, len(grid.cells) - 1) for grid in skipped]
    return apply_header(selected, header_rows.get(selected.file)).add_notes(*notes)


def convert_frame(name: str, frame: pd.DataFrame) -> RawTable:
    """Convert a DataFrame to text. Its named index levels become columns."""
    if not isinstance(frame, pd.DataFrame):
        raise WhyRecError(f"{name} must be a DataFrame, not {type(frame).__name__}.")
    return apply_header(RawTable.from_frame(name, frame))


def convert_feature_frame(name: str, frame: pd.DataFrame, key_names: list[str]) -> RawTable:
    """As `convert_frame`. An unnamed index becomes a column unless one of `key_names` exists."""
    if isinstance(frame, pd.DataFrame) and frame.index.names == [None]:
        columns = [str(column) for column in frame.columns]
        if aliases.find_column([*key_names, "id"], columns) is None:
            # A column named `index` is the key only if its values join better than any other's.
            is_range = frame.index.equals(pd.RangeIndex(len(frame)))
            frame = frame.assign(**{"index" if is_range else "id": frame.index})
    return convert_frame(name, frame)
