"""Reading an item similarity matrix from a file."""

import io
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse

from whyrec.errors import WhyRecError
from whyrec.ingest.columns import Columns
from whyrec.ingest.formats.tables import open_table
from whyrec.ingest.limits import MAX_COLUMNS
from whyrec.models.item_similarity.matrices import LabeledMatrix, label_matrix


def read_matrix_file(source: Any, item_ids: pd.Index) -> LabeledMatrix:
    """Read a path or an upload: a table labeled by id, or (past item, target, weight) rows."""
    if (wide_table := _read_wide_table(source)) is not None:
        return label_matrix(wide_table, None)
    table = open_table(source, Columns(), "matrix")
    cells = table.cells
    # The table reader takes a header of numeric ids for a data row. Its corner is not an id.
    corner, *header = cells.iloc[0]
    is_unread_header = corner not in item_ids and item_ids.isin(header).sum() > 1
    if is_unread_header and not item_ids.isin(cells.columns).any():
        cells = cells.iloc[1:].set_axis([corner, *header], axis=1)
    if cells.shape[1] != 3 or item_ids.isin(cells.columns[1:]).any():
        return label_matrix(cells.iloc[:, 1:].replace("", "0").set_axis(cells.iloc[:, 0]), None)
    if (is_repeated := cells.duplicated(list(cells.columns[:2]))).any():
        past_item, target, _ = cells[is_repeated].iloc[0]
        raise WhyRecError(f"{table.file} has the pair {past_item!r}, {target!r} more than once.")
    rows, row_ids = pd.factorize(cells.iloc[:, 0])
    columns, column_ids = pd.factorize(cells.iloc[:, 1])
    weights = pd.to_numeric(cells.iloc[:, 2], errors="coerce").to_numpy(float)
    entries = sparse.coo_array((weights, (rows, columns)))
    return LabeledMatrix(entries, pd.Index(row_ids), pd.Index(column_ids))


def _read_wide_table(source: Any) -> pd.DataFrame | None:
    """The general reader drops a Parquet file's index, and limits the number of columns."""
    is_upload = hasattr(source, "getvalue")
    path = Path(source.name if is_upload else source).expanduser()
    try:
        with io.BytesIO(source.getvalue()) if is_upload else path.open("rb") as file:
            if path.suffix.lower() == ".parquet" and (table := pd.read_parquet(file)).shape[1] > 3:
                has_id_column = not pd.api.types.is_float_dtype(table.dtypes.iloc[0])
                return table.set_index(table.columns[0]) if has_id_column else table
            if path.suffix.lower() == ".csv" and file.readline().count(b",") >= MAX_COLUMNS:
                file.seek(0)
                return pd.read_csv(file, index_col=0, converters={0: str}).fillna(0)
    except (OSError, ValueError) as error:
        raise WhyRecError(f"Could not read {path.name}: {' '.join(str(error).split())}") from error
    return None
