"""Reads a table of user-item pairs that is not training data, such as a log of served lists."""

from collections.abc import Sequence

import pandas as pd

from whyrec.data.dataset import SIDES
from whyrec.errors import WhyRecError
from whyrec.ingest import aliases
from whyrec.ingest.columns import Columns
from whyrec.ingest.formats.cells import parse_strict_numbers
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.formats.tables import TableSource, open_table
from whyrec.ingest.formats.timestamps import parse_timestamp_columns
from whyrec.ingest.schema_inference.column_roles import infer_column_roles


def read_pair_table(
    source: TableSource,
    *,
    columns: Columns | None = None,
    numeric_columns: Sequence[str] = (),
    parse_timestamps: bool = True,
    name: str = "pairs",
) -> pd.DataFrame:
    """Read a row per pair, in the order of `source`. Repeated pairs are kept.

    Args:
        source: A DataFrame, a path, or an uploaded file.
        columns: Overrides for the id and time columns, the date order and the file format.
        numeric_columns: Optional columns, such as `rank`, that are matched in any letter case
            and parsed as floats, with NaN for an empty cell.
        parse_timestamps: Whether to look for a time column.
        name: What error messages call a DataFrame.

    Returns:
        `user_id` and `item_id` as strings; `timestamp` in seconds since 1970, NaN where missing,
        if there is a time column; and every other column, as text if `source` is a file.
    """
    options = columns or Columns()
    table = open_table(source, options, name)
    id_columns = {side: _find_id_column(table, side, options.get_id_column(side)) for side in SIDES}
    parsed = {f"{side}_id": table.cells[column].array for side, column in id_columns.items()}
    consumed = set(id_columns.values())
    if parse_timestamps:
        # A column called `timestamp` is parsed even if its cells do not look like times.
        options = options.fill_defaults({"timestamp": table.find_column("timestamp")})
        roles = infer_column_roles(table, dict.fromkeys(SIDES, ""), options)
        if roles.timestamp:
            parsed["timestamp"] = parse_timestamp_columns(table, roles)
    for numeric_name in numeric_columns:
        if column := table.find_column(numeric_name):
            parsed[numeric_name] = parse_strict_numbers(table, column, options.decimal, "")
            consumed.add(column)

    pairs = pd.DataFrame(parsed)
    for column in table.columns:
        if column in consumed or column in pairs:
            continue
        if isinstance(source, pd.DataFrame) and list(source.columns).count(column) == 1:
            # Row numbers start at 1, and empty rows have been dropped.
            pairs[column] = source[column].array.take(table.cells.index.to_numpy() - 1)
        else:
            pairs[column] = table.cells[column].array
    return pairs


def _find_id_column(table: RawTable, side: str, override: str | None) -> str:
    candidates = aliases.ALIASES[side]
    column = table.require_column(override) if override else table.find_column(*candidates)
    if column is None:
        present = ", ".join(table.columns)
        raise WhyRecError(f"{table.file} needs a column {side}_id; it has {present}.")
    table.check_cells(column, table.cells[column] == "", f"is no {side} id.")
    return column
