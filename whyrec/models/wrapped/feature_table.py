"""Conversion between the caller's user or item table and tokens. A token is one raw cell value."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray, take

from whyrec.data.dataset import HISTORY, ID, NAME, Dataset, Side
from whyrec.errors import WhyRecError
from whyrec.ingest.schema_inference.display_names import NAME_SEPARATOR


def normalize_ids(cells: pd.Series | pd.Index | np.ndarray) -> pd.Index:
    """The caller's ids, spelled as the dataset spells them."""
    return pd.Index(cells).astype(str).str.strip().str.replace(r"^(\d+)\.0+$", r"\1", regex=True)


def format_cells(cells: pd.Series) -> list[str]:
    """Distinct strings for distinct `cells`, with as few digits as that allows."""
    if pd.api.types.is_float_dtype(cells):
        for digits in (6, 10):
            texts = [f"{cell:.{digits}g}" for cell in cells]
            if len(set(texts)) == len(texts) and "e+" not in "".join(texts):
                return texts
    return [str(cell) for cell in cells]


@dataclass(frozen=True)
class Column:
    """One of the caller's columns, factorised."""

    name: object
    cells: pd.Series
    """The distinct cells, in the caller's dtype."""
    codes: np.ndarray
    """Each entity's index into `cells`, or −1 for a missing cell."""
    missing_cell: pd.Series
    """One of the caller's missing cells, if there is any; reusing it preserves the dtype."""

    @classmethod
    def from_cells(cls, cells: pd.Series) -> Column:
        is_missing = cells.isna().to_numpy()
        codes = pd.factorize(_make_hashable(cells).mask(is_missing))[0]
        distinct_codes, first_rows = np.unique(codes, return_index=True)
        distinct_cells = cells.iloc[first_rows[distinct_codes >= 0]]
        return cls(cells.name, distinct_cells, codes, cells[is_missing].head(1))

    def take(self, codes: np.ndarray) -> pd.Series:
        if len(self.missing_cell) and (codes < 0).any():
            # The code −1 then selects the last cell, which is the missing one.
            return _take_cells(
                pd.concat([self.cells, self.missing_cell]), codes % (len(self.cells) + 1)
            )
        return _take_cells(self.cells, codes)


def _make_hashable(cells: pd.Series) -> pd.Series:
    """List and array cells as strings. `str` would abbreviate a long array."""
    if cells.dtype != object:
        return cells
    return cells.map(
        lambda cell: repr(cell.tolist()) if isinstance(cell, np.ndarray) else str(cell)
    )


def _take_cells(cells: pd.Series, positions: np.ndarray) -> pd.Series:
    """Position −1 gives a missing cell; the dtype widens only in that case."""
    values: np.ndarray | ExtensionArray
    values = cells.to_numpy() if isinstance(cells.dtype, np.dtype) else cells.array
    # Without an explicit dtype, pandas converts an object column to strings.
    dtype = object if cells.dtype == object else None
    return pd.Series(take(values, positions, allow_fill=True), dtype=dtype, name=cells.name)


class FeatureTable:
    """One side's table. The id and the display name are one player; other columns are fields."""

    def __init__(
        self, data: Dataset, side: Side, table: pd.DataFrame | None, interactions: pd.DataFrame
    ) -> None:
        schema = data.description.reading.get(side, {})
        field_names = {column: rule["field"] for column, rule in schema.get("fields", {}).items()}
        display_name = schema.get(NAME) or ""
        name_headers = {display_name, *display_name.split(NAME_SEPARATOR)}
        id_column = _find_id_column(data, side, interactions)
        if table is None:
            headers = {*field_names, *name_headers}
            table = interactions[
                [name for name in interactions if name == id_column or str(name).strip() in headers]
            ]
            self.key = id_column
        else:
            self.key = next(
                (name for name in table if str(name).strip() == schema.get("key")), None
            )
        self.column_order, self.index_name = list(table.columns), table.index.name

        raw_ids = table.index.to_series() if self.key is None else table[self.key]
        is_last = ~normalize_ids(raw_ids).duplicated(keep="last")
        table, raw_ids = table[is_last], raw_ids[is_last]
        dataset_ids = normalize_ids(data.get_table(side).index)
        rows = normalize_ids(raw_ids).get_indexer(dataset_ids)
        # An entity that occurs only in the interactions has its id from there, and no attributes.
        unlisted_ids = interactions[id_column].drop_duplicates()
        unlisted_ids = unlisted_ids[normalize_ids(unlisted_ids).isin(dataset_ids[rows < 0])]
        if len(unlisted_ids):
            raw_ids = pd.concat([raw_ids, unlisted_ids])
        self.ids = _take_cells(raw_ids, normalize_ids(raw_ids).get_indexer(dataset_ids))

        self.display_names: dict[object, pd.Series] = {}
        self.columns: dict[str, Column] = {}
        for name in (name for name in table if name != self.key):
            cells, header = _take_cells(table[name], rows), str(name).strip()
            if header in name_headers:
                self.display_names[name] = cells
                continue
            field = field_names.get(header, header)
            field = f"{field} (column)" if field in (ID, HISTORY) else field
            self.columns[field] = Column.from_cells(cells)

    def build_frame(self, indexes: np.ndarray, cells: dict[object, pd.Series]) -> pd.DataFrame:
        """The caller's layout, from the ids at `indexes` and the attribute `cells` by column."""
        ids = _take_cells(self.ids, indexes)
        names = {name: _take_cells(texts, indexes) for name, texts in self.display_names.items()}
        if self.key is not None:
            return pd.DataFrame(cells | names | {self.key: ids})[self.column_order]
        frame = pd.DataFrame(cells | names, ids.index)[self.column_order]
        return frame.set_axis(pd.Index(ids).rename(self.index_name))


def _find_id_column(data: Dataset, side: Side, interactions: pd.DataFrame) -> object:
    """The column of `interactions` that this side's ids were read from."""
    expected_ids = set(normalize_ids(data.interactions[f"{side}_id"].drop_duplicates()))
    surplus_counts = {}
    for name in interactions:
        column_ids = set(
            normalize_ids(_make_hashable(interactions[name]).dropna().drop_duplicates())
        )
        if column_ids >= expected_ids:
            surplus_counts[name] = len(column_ids) - len(expected_ids)
    if not surplus_counts:
        raise WhyRecError(f"No column of interactions contains all the dataset's {side} ids.")
    min_surplus = min(surplus_counts.values())
    candidates = [name for name, count in surplus_counts.items() if count == min_surplus]
    key = data.description.reading.get(side, {}).get("key")
    named = [name for name in candidates if str(name) == key or side in str(name).lower()]
    # If users and items have the same ids, assume that the user column comes first.
    return named[0] if named else candidates[0 if side == "user" else -1]
