"""Results as files: CSV that a spreadsheet will not run, and JSON that any parser reads."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from whyrec.errors import WhyRecError
from whyrec.locations import PathArgument
from whyrec.printable import escape_control_codes
from whyrec.store.files import write_file

# A cell that already looks escaped is escaped again, because readers remove one apostrophe.
_FORMULA = re.compile(r"(?:'+\s*|\s*(?!-[\d.]+$))[=+@-]")


def _escape_cell(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    return escape_control_codes(f"'{cell}" if _FORMULA.match(cell) else cell)


def escape_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before text that a spreadsheet would evaluate, and escape control codes."""
    table = table.copy()
    for position, dtype in enumerate(table.dtypes):
        column = table.iloc[:, position]
        if isinstance(dtype, pd.StringDtype):
            # Ids repeat, so mapping the categories is faster than mapping the cells.
            escaped = column.astype("category").map(_escape_cell).astype(dtype)
            table.isetitem(position, escaped.array)
        elif not pd.api.types.is_numeric_dtype(dtype):
            table.isetitem(position, column.map(_escape_cell).array)
    return table.rename(columns=_escape_cell)


def to_csv(table: pd.DataFrame) -> bytes:
    """Encode `table` with escaped formulas, and the byte order mark that Excel needs for UTF-8."""
    return escape_formulas(table).to_csv(index=False).encode("utf-8-sig")


def to_json_value(value: Any) -> Any:
    """Convert tables to lists of records, arrays to lists, and NaN to None."""
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: to_json_value(element) for key, element in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(element) for element in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def resolve_output_path(path: PathArgument, overwrite: bool) -> Path:
    """Return `path` as absolute. A file or non-empty directory there needs `overwrite`."""
    try:
        target = Path(path).expanduser().absolute()
        is_occupied = target.exists() and (not target.is_dir() or any(target.iterdir()))
    except (OSError, RuntimeError, ValueError) as error:
        raise WhyRecError(f"Could not write {str(path)[:200]}: {error}") from error
    if is_occupied and not overwrite:
        raise WhyRecError(f"{path} exists already. Choose another name, or ask to overwrite it.")
    return target


def write_optional_file(text: str, path: PathArgument | None, overwrite: bool) -> str:
    """Write `text` to `path` unless that is None, and return `text`."""
    if path is not None:
        write_file(resolve_output_path(path, overwrite), text.encode())
    return text
