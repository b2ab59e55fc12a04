"""Validation of an item similarity matrix, and its alignment with a dataset's items."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from whyrec.data.dataset import Dataset
from whyrec.errors import WhyRecError
from whyrec.ingest.ids import strip_zero_decimals

MAX_ENTRIES = 200_000_000
MAX_MAGNITUDE = 1e12


class MatchedMatrix(NamedTuple):
    items: np.ndarray
    """The item index of each row and column."""
    matrix: sparse.csr_array
    """Float32, with a zero diagonal."""
    notes: list[str]


class LabeledMatrix(NamedTuple):
    entries: sparse.coo_array
    row_ids: pd.Index
    column_ids: pd.Index


def label_matrix(matrix: Any, item_ids: Iterable[object] | None) -> LabeledMatrix:
    """Accept a DataFrame, or a SciPy or NumPy matrix with `item_ids`."""
    if isinstance(matrix, pd.DataFrame):
        if item_ids is not None:
            raise WhyRecError("A DataFrame has its ids as labels, so leave item_ids unset.")
        return LabeledMatrix(_convert_frame(matrix), matrix.index, matrix.columns)
    if not sparse.issparse(matrix) and not isinstance(matrix, np.ndarray):
        raise WhyRecError(
            f"matrix must be a DataFrame or a sparse matrix, not {type(matrix).__name__}."
        )
    if item_ids is None:
        raise WhyRecError("A matrix without labels needs item_ids: the id of each row and column.")
    ids = pd.Index(list(item_ids))
    if matrix.shape != (len(ids), len(ids)):
        raise WhyRecError(
            f"matrix has the shape {matrix.shape} and item_ids has {len(ids):,} entries; "
            "it must be square, with a row and a column per id."
        )
    if matrix.dtype.kind not in "biuf":
        raise WhyRecError(f"matrix must hold real numbers, not {matrix.dtype}.")
    _validate_entry_count(matrix.size)
    return LabeledMatrix(sparse.coo_array(matrix, dtype=float), ids, ids)


def _convert_frame(table: pd.DataFrame) -> sparse.coo_array:
    if table.empty or table.index.nlevels > 1 or table.columns.nlevels > 1:
        raise WhyRecError("matrix must have a row per past item and a column per target item.")
    if all(isinstance(dtype, pd.SparseDtype) for dtype in table.dtypes):
        return sparse.coo_array(table.sparse.to_coo(), dtype=float)
    _validate_entry_count(table.size)
    try:
        return sparse.coo_array(table.to_numpy(float, na_value=np.nan))
    except (ValueError, TypeError) as error:
        raise WhyRecError(f"matrix must hold only numbers, with ids as labels: {error}.") from None


def _validate_entry_count(count: int) -> None:
    if count > MAX_ENTRIES:
        raise WhyRecError(
            f"matrix has {count:,} entries, and the limit is {MAX_ENTRIES:,}. "
            "Keep the largest entries of each row, in a sparse matrix."
        )


def match_matrix(labeled: LabeledMatrix, data: Dataset) -> MatchedMatrix:
    """Drop the diagonal and the ids that `data` lacks, and describe the mismatches."""
    entries, known_ids = labeled.entries, data.items.index
    row_ids = _normalize_ids(labeled.row_ids, "rows", known_ids)
    column_ids = _normalize_ids(labeled.column_ids, "columns", known_ids)
    if (is_invalid := ~(np.abs(entries.data) <= MAX_MAGNITUDE)).any():
        first = is_invalid.argmax()
        source, target = row_ids[int(entries.row[first])], column_ids[int(entries.col[first])]
        raise WhyRecError(
            f"matrix must hold finite numbers up to {MAX_MAGNITUDE:g}, with no NaN, but its entry "
            f"from {source!r} to {target!r} is "
            f"{entries.data[first]:g}. Use 0 for a missing entry."
        )
    ids = row_ids.union(column_ids)
    items = np.flatnonzero(known_ids.isin(ids))
    rows = known_ids[items].get_indexer(row_ids)[entries.row]
    columns = known_ids[items].get_indexer(column_ids)[entries.col]
    mask = (rows >= 0) & (columns >= 0) & (rows != columns) & (entries.data != 0)
    if not mask.any():
        raise WhyRecError("matrix has no non-zero entry between two different items of the data.")
    values = entries.data[mask].astype(np.float32)
    matrix = sparse.csr_array((values, (rows[mask], columns[mask])), shape=(len(items),) * 2)
    notes = []
    if len(extra := ids.difference(known_ids)):
        notes.append(
            f"Items of the matrix that are not in the data are left out: {len(extra):,} of "
            f"{len(ids):,}, such as {extra[0]!r}."
        )
    if len(missing := known_ids.difference(ids)):
        notes.append(
            f"Items of the data that are not in the matrix score 0: {len(missing):,} of "
            f"{len(known_ids):,}, such as {missing[0]!r}."
        )
    return MatchedMatrix(items, matrix, notes)


def _normalize_ids(labels: pd.Index, axis: str, known_ids: pd.Index) -> pd.Index:
    ids = labels.astype("str")
    if labels.dtype.kind == "f":
        ids = ids.where(ids.isin(known_ids), strip_zero_decimals(ids))
    if ids.hasnans:
        raise WhyRecError(f"One of the {axis} of matrix has no id.")
    if ids.has_duplicates:
        raise WhyRecError(f"The {axis} of matrix have the id {ids[ids.duplicated()][0]!r} twice.")
    is_known = ids.isin(known_ids)
    if not is_known.any():
        raise WhyRecError(
            f"The {axis} of matrix share no id with the data: they have ids such as {ids[0]!r}, "
            f"and its items such as {known_ids[0]!r}."
        )
    # Positions 0, 1, 2… match most of the ids 1, 2, 3…, but each to the wrong item.
    is_positional = ids.equals(pd.RangeIndex(len(ids)).astype("str"))
    if is_positional and not is_known.all() and not known_ids.isin(ids).all():
        raise WhyRecError(f"The {axis} of matrix are labeled by position. Label them by item id.")
    return ids
