"""Reduces a feature table, or columns of the interactions, to one row per id."""

from dataclasses import replace

import numpy as np
import pandas as pd

from whyrec.data.dataset import SEPARATOR
from whyrec.ingest import aliases, limits
from whyrec.ingest.columns import Kind
from whyrec.ingest.formats.cells import MISSING_IDS, is_numeric
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.schema_inference.feature_kinds import is_numeric_code
from whyrec.ingest.schema_inference.keys import contains_timestamps

MAX_COLLECTED_VALUES = 32
_PROPERTY_ALIASES = ("attribute", "property", "feature", "field", "key", "attributename")


def aggregate_by_id(table: RawTable, key: str, kinds: dict[str, Kind]) -> RawTable:
    """Collect the values of multi-valued columns, and keep the last row of the other columns."""
    is_superseded = table.cells[key].duplicated(keep="last")
    if not is_superseded.any():
        return table
    if pivoted := _pivot_properties(table, key):
        return pivoted
    multi_valued = [
        column
        for column in table.columns
        if column != key
        and (
            kinds[column] == "several" if column in kinds else _is_multi_valued(table, key, column)
        )
    ]
    if not multi_valued:
        reason = "Rows whose id comes again further down, such as row {row}; the last one counts."
        return table.drop_rows(is_superseded, reason)
    list_columns = table.list_columns.union(multi_valued)
    result = replace(table, cells=table.cells[~is_superseded], list_columns=list_columns)
    listing = ", ".join(map(repr, multi_valued))
    message = f"An id has a row per value, so these have several values: {listing}."
    result = result.add_note("changed", message)
    for column in multi_valued:
        values, truncated_count = _collect_values(table.cells[key], table.cells[column])
        result = result.assign_columns({column: values.reindex(result.cells[key]).fillna("").array})
        if truncated_count:
            message = f"only the {MAX_COLLECTED_VALUES} commonest values of an id are used."
            result = result.add_note("changed", f"{column!r}: {message}", truncated_count)
    return result


def _is_multi_valued(table: RawTable, key: str, column: str) -> bool:
    """Whether many ids have several values that are not amounts, names or a dated history."""
    rows = table.cells[[key, column]].drop_duplicates()
    rows = rows[~rows[column].isin(MISSING_IDS)]
    repeated_id_count = rows[key][rows[key].duplicated()].nunique()
    is_name = aliases.normalize_name(column) in aliases.ALIASES["name"]
    if repeated_id_count < max(2, 0.1 * rows[key].nunique()) or table.parts or is_name:
        return False
    sample = rows[column].head(1000)
    if is_numeric(sample).all():
        return is_numeric_code(column, sample)
    date_columns = [c for c in table.columns if c != key and contains_timestamps(table.cells[c])]
    is_history = any(table.cells.groupby(key)[c].nunique().max() > 1 for c in date_columns)
    is_tag = "tag" in aliases.normalize_name(column)
    return column not in date_columns and (is_tag or not is_history)


def _collect_values(ids: pd.Series, cells: pd.Series) -> tuple[pd.Series, int]:
    """Return each id's values as `a|b`, and the number of ids whose values were truncated."""
    rows = pd.DataFrame({"id": ids.array, "value": cells.array}).drop_duplicates()
    rows = rows[~rows["value"].isin(MISSING_IDS)]
    frequencies = rows.groupby("value")["id"].transform("size")
    ranks = frequencies.groupby(rows["id"]).rank(method="first", ascending=False)
    texts = (rows["value"] + SEPARATOR)[ranks <= MAX_COLLECTED_VALUES].groupby(rows["id"]).sum()
    truncated_count = int((ranks == MAX_COLLECTED_VALUES + 1).sum())
    return texts.astype("str").str.removesuffix(SEPARATOR), truncated_count


def _pivot_properties(table: RawTable, key: str) -> RawTable | None:
    """Pivot an entity-attribute-value table to one column per attribute; None for other tables."""
    name_column, value_column = table.find_column(*_PROPERTY_ALIASES), table.find_column("value")
    if not name_column or not value_column or key == name_column:
        return None
    attribute_count = table.cells[name_column].nunique()
    limits.check_limit(limits.MAX_COLUMNS, attribute_count, "attributes", table.file)
    cells = table.cells[[key]].drop_duplicates()
    for name, rows in table.cells.groupby(name_column, sort=False):
        if name not in ("", key):
            values, _ = _collect_values(rows[key], rows[value_column])
            cells[str(name)] = values.reindex(cells[key]).fillna("").array
    message = f"Each value of {name_column!r} is read as a column."
    return replace(table, cells=cells).add_note("changed", message)


def select_latest_values(
    log: RawTable, columns: list[str], positions: np.ndarray, id_codes: np.ndarray
) -> pd.DataFrame:
    """Return a row per id code, with the latest non-missing value of each of `columns`.

    `positions` indexes rows of `log` in time order, and `id_codes` has the code of each.
    """

    def find_last_indices(mask: np.ndarray | slice) -> np.ndarray:
        """Per id, its last index into `positions` within `mask`, or -1."""
        indices = np.full(id_codes.max() + 1, -1)
        np.maximum.at(indices, id_codes[mask], np.arange(len(positions))[mask])
        return indices

    last_indices = find_last_indices(slice(None))
    latest = log.cells[columns].iloc[positions[last_indices]]
    for column in columns:
        if latest[column].isin(MISSING_IDS).any():
            indices = find_last_indices(~log.cells[column].isin(MISSING_IDS).to_numpy()[positions])
            indices = np.where(indices < 0, last_indices, indices)
            latest[column] = log.cells[column].array.take(positions[indices])
    return latest
