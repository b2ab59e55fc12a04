"""Reshapes a user-item matrix to one row per rated pair."""

import re
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd

from whyrec.data.dataset import SIDES, Side
from whyrec.errors import WhyRecError
from whyrec.ingest import aliases
from whyrec.ingest.columns import Columns, Role
from whyrec.ingest.formats.cells import is_missing_number, is_numeric
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.schema_inference import keys

MATRIX_ROLES: dict[Side, Role] = {"user": "users-by-items", "item": "items-by-users"}
"""By the side that the rows represent."""
_MIN_VALUE_COLUMNS = 3
_MIN_MISSING_SHARE = 0.2


def is_matrix(table: RawTable, options: Columns) -> bool:
    """Whether `table` has a row per id, and then columns of ratings that are named after ids."""
    # An id column that `options` names, and `table` lacks, is in a lookup table of a log.
    if not all(map(table.find_column, filter(None, (options.user, options.item)))):
        return False
    if table.header_row == 0 or all(keys.infer_id_columns(table, {}, options)[0].values()):
        return False
    columns = _list_value_columns(table)
    if len(columns) < _MIN_VALUE_COLUMNS or not table.cells.iloc[:, 0].is_unique:
        return False
    if aliases.find_column(aliases.ALIASES["rating"], columns):
        return False
    sample = table.cells[columns].head(200)
    cells = pd.Series(sample.to_numpy().ravel(), dtype="str")
    is_present = ~is_missing_number(cells).to_numpy().reshape(sample.shape)
    # Baskets of numeric item ids are left-aligned, and do not repeat a value within a row.
    has_gaps = (is_present[:, :-1] < is_present[:, 1:]).any()
    has_repeats = (sample.where(is_present).nunique(axis=1) < is_present.sum(axis=1)).any()
    has_one_scale = keys.contains_ratings(cells) or 1 - is_present.mean() >= _MIN_MISSING_SHARE
    return bool(has_one_scale and (has_gaps or has_repeats))


def infer_matrix_role(table: RawTable) -> Role | None:
    """Infer the orientation from the headings. Return None if they do not determine it."""
    first_name = aliases.normalize_name(table.columns[0])
    stems = {re.sub(r"\d+$", "", aliases.normalize_name(c)) for c in _list_value_columns(table)}
    for side, other_side in zip(SIDES, reversed(SIDES), strict=True):
        row_names = aliases.ALIASES[side] + aliases.combine_nouns(side, ("name", "title"))
        if first_name in row_names or stems <= set(aliases.ALIASES[other_side]):
            return MATRIX_ROLES[side]
    return MATRIX_ROLES["item"] if first_name == "title" else None


def create_orientation_error(table: RawTable) -> WhyRecError:
    return WhyRecError(
        f"{table.file} is a rating matrix, with rows such as {table.cells.iloc[0, 0]!r} and "
        f"columns such as {table.columns[-1]!r}. Set `roles` to 'users-by-items' if each row is "
        "a user, or to 'items-by-users' if each row is an item."
    )


def melt_matrix(table: RawTable, role: Role, options: Columns) -> RawTable:
    """Return a row per non-empty cell, with the row's id, the column's id and `rating`."""
    row_side, column_side = SIDES if role == MATRIX_ROLES["user"] else SIDES[::-1]
    columns = _list_value_columns(table)
    if not columns:
        raise WhyRecError(f"{table.file} has no columns of ratings. Change `roles`.")
    ratings = pd.concat([table.cells[column] for column in columns], ignore_index=True)
    is_rated = ~is_missing_number(ratings)
    message = f"It is read as a matrix with a row per {row_side} and a column per {column_side}."
    is_zero = ratings.str.fullmatch(r"0(?:[.,]0+)?")
    if is_rated.all() and is_zero.sum() >= ratings.value_counts().max():
        is_rated = ~is_zero
        message += " It has no empty cells, so 0 means no interaction."
    row_indices, column_indices = np.nonzero(is_rated.to_numpy().reshape(len(columns), -1).T)
    cells = table.cells.drop(columns=columns).iloc[row_indices]
    if not table.find_column(options.get_id_column(row_side) or ""):
        cells = cells.rename(columns={table.columns[0]: f"{row_side}_id"})
    cells[f"{column_side}_id"] = pd.Index(columns, dtype="str").array.take(column_indices)
    cells["rating"] = ratings.array.take(column_indices * len(table.cells) + row_indices)
    return replace(table, cells=cells).add_note("changed", message)


def _list_value_columns(table: RawTable) -> list[str]:
    """Return the longest run of numeric columns. The others hold the row's id and attributes."""

    def is_numeric_column(column: str) -> bool:
        sample = table.cells[column].head(200)
        present = sample[~is_missing_number(sample)]
        # One invalid cell must raise an error later, not turn its column into an attribute.
        return bool(is_numeric(present).sum() >= len(present) / 2)

    runs = groupby(table.columns[1:], is_numeric_column)
    return max((list(columns) for is_run, columns in runs if is_run), key=len, default=[])
