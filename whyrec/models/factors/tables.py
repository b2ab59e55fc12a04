"""Validation of factor tables against each other and against the dataset."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from whyrec.data.dataset import SIDES, Dataset, Side
from whyrec.errors import WhyRecError
from whyrec.ingest import aliases
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.ids import strip_zero_decimals

MAX_FACTORS = 4_096
_MIN_ROW_NUMBER_COUNT = 10
MAX_MAGNITUDE = 1e12
"""Larger values would overflow the id regression."""


class MatchedFactors(NamedTuple):
    tables: dict[Side, pd.DataFrame]
    """Factors, indexed by the dataset's ids."""
    notes: list[str]
    """Notices about ids that are in only one of the factors and the dataset."""


def match_factor_tables(
    user_factors: pd.DataFrame, item_factors: pd.DataFrame, data: Dataset
) -> MatchedFactors:
    raw_tables = dict(zip(SIDES, (user_factors, item_factors), strict=True))
    tables = {side: _validate_factors(side, raw_tables[side], data) for side in SIDES}
    users, items = tables.values()
    if users.shape[1] != items.shape[1]:
        raise WhyRecError(
            f"user_factors has {users.shape[1]} columns and item_factors "
            f"{items.shape[1]}. A dot product needs the same number."
        )
    if users.columns.is_unique and set(users.columns) == set(items.columns):
        tables["item"] = items[users.columns]
    notes = [
        note for side in SIDES for note in _describe_unmatched_ids(side, tables[side].index, data)
    ]
    matched_tables = {s: tables[s][tables[s].index.isin(data.get_table(s).index)] for s in SIDES}
    return MatchedFactors(matched_tables, notes)


def read_factor_table(side: Side, table: RawTable) -> pd.DataFrame:
    """A file's factors, indexed by the column with an id's header, or else by the first."""
    cells = table.cells
    # pandas writes an unnamed index and numbered columns as a first row with an empty corner…
    if cells[:1].to_numpy().tolist() == [["", *map(str, range(cells.shape[1] - 1))]]:
        cells = cells.iloc[1:]
    # …and its row numbers as a column, before the ids.
    numbers = cells.apply(pd.to_numeric, errors="coerce")
    counter_columns = _find_row_number_columns(numbers)
    first, second = cells.columns[0], cells.columns[min(1, cells.shape[1] - 1)]
    is_numbered = first in counter_columns and not (numbers[second] % 1 > 0).any()
    key = aliases.find_column([*aliases.KEY_ALIASES[side], "id"], table.columns)
    cells = cells.set_index(key or (second if is_numbered else first))
    return cells.drop(columns=counter_columns, errors="ignore")


def _find_row_number_columns(table: pd.DataFrame) -> list[str]:
    """The columns that hold row numbers: 0, 1, 2… or 1, 2, 3…."""
    if len(table) < _MIN_ROW_NUMBER_COUNT:
        return []
    steps = table.diff().iloc[1:]
    return list(table.columns[((steps == 1).all() & table.iloc[0].isin((0, 1))).to_numpy()])


def _validate_factors(side: Side, raw_table: pd.DataFrame, data: Dataset) -> pd.DataFrame:
    parameter, dataset_ids = f"{side}_factors", data.get_table(side).index
    if not isinstance(raw_table, pd.DataFrame):
        raise WhyRecError(
            f"{parameter} must be a DataFrame indexed by id, not {type(raw_table).__name__}."
        )
    if f"{side}_id" in raw_table.columns:
        raw_table = raw_table.set_index(f"{side}_id")
    if raw_table.empty or raw_table.shape[1] > MAX_FACTORS or raw_table.index.nlevels > 1:
        raise WhyRecError(
            f"{parameter} must have a row per id, and 1 to {MAX_FACTORS:,} columns of numbers."
        )
    ids = raw_table.index.astype("str")
    if raw_table.index.dtype.kind == "f":
        ids = ids.where(ids.isin(dataset_ids), strip_zero_decimals(ids))
    if ids.hasnans:
        raise WhyRecError(f"{parameter} has a row with no id.")
    if ids.has_duplicates:
        raise WhyRecError(f"{parameter} has the id {ids[ids.duplicated()][0]!r} more than once.")
    # Row numbers match most of the ids 1, 2, 3…, and would give each its neighbour's factors.
    if ids.equals(pd.RangeIndex(len(ids)).astype("str")) and not ids.isin(dataset_ids).all():
        _refuse_row_numbers(parameter, side, ids, dataset_ids)
    if not ids.isin(dataset_ids).any():
        raise WhyRecError(
            f"{parameter} shares no id with the data: it has ids such as {ids[0]!r}, and its "
            f"{side}s such as {dataset_ids[0]!r}."
        )
    values = raw_table.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    if (is_invalid := ~(np.abs(values) <= MAX_MAGNITUDE)).any():
        row, column = map(int, np.argwhere(is_invalid)[0])
        cell = str(raw_table.iat[row, column])[:40] or "nothing"
        raise WhyRecError(
            f"{parameter} must hold numbers up to {MAX_MAGNITUDE:g}, with no NaN, but the "
            f"{side} {ids[row]!r} has {cell} in the column {str(raw_table.columns[column])[:40]!r}."
        )
    table = pd.DataFrame(values, ids, raw_table.columns)
    if counter_columns := _find_row_number_columns(table):
        raise WhyRecError(
            f"{parameter} has ids or row numbers in the column {str(counter_columns[0])[:40]!r}. "
            "Put the ids in the index, and leave only factors in the columns."
        )
    return table


def _refuse_row_numbers(parameter: str, side: Side, ids: pd.Index, dataset_ids: pd.Index) -> None:
    """Raise unless the row numbers cover every id, as in a matrix that is indexed by id."""
    if not dataset_ids.isin(ids).all():
        raise WhyRecError(
            f"{parameter} is indexed by row number, from 0 to {len(ids) - 1:,}, and those are not "
            f"the data's ids. Index it by {side} id."
        )


def _describe_unmatched_ids(side: Side, ids: pd.Index, data: Dataset) -> list[str]:
    dataset_ids, notes = data.get_table(side).index, []
    if len(extra_ids := ids[~ids.isin(dataset_ids)]):
        notes.append(
            f"{side.capitalize()}s that have factors but are not in the data are left out: "
            f"{len(extra_ids):,} of {len(ids):,}, such as {extra_ids[0]!r}."
        )
    if len(missing_ids := dataset_ids[~dataset_ids.isin(ids)]):
        fallback = "what their attributes predict" if data.get_fields(side) else "neutral ones"
        notes.append(
            f"{side.capitalize()}s of the data that have no factors get {fallback}: "
            f"{len(missing_ids):,} of {len(dataset_ids):,}, such as {missing_ids[0]!r}."
        )
    return notes
