"""Parses text cells as missing values, numbers, booleans or lists."""

import ast
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.ingest.formats.raw_table import RawTable, format_cell

MISSING_IDS = ["", "NULL", "null", "?", "\\N", "#N/A"]
"""Fewer markers than for other cells, because `NA` and `nan` are valid ids."""
_MISSING_MARKERS = ["", "null", "?", "n/a", "#n/a", "nan", "<na>", "nat", "\\n", "-", "–", "—"]
_MISSING_MARKERS += ["#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"]
_TRUE_WORDS, _FALSE_WORDS = ["true", "yes", "y", "t"], ["false", "no", "n", "f"]
_REGION_PATTERN = "[A-Z]{2,5}|(?i:europe|asia|africa|oceania|latam).*"
_NUMBER_SYMBOL_PATTERN = "[$€£¥%'’ ]"


def is_missing(cells: pd.Series) -> pd.Series:
    """The missing-value mask of a text column."""
    mask, is_na = cells.str.lower().isin(_MISSING_MARKERS), cells == "NA"
    if is_na.any():
        # Among upper-case codes or continents, NA is Namibia or North America.
        others = cells[~mask & ~is_na].drop_duplicates()
        if others.empty or others.str.fullmatch(_REGION_PATTERN).mean() < 0.25:
            mask |= is_na
    return mask


def is_missing_number(cells: pd.Series) -> pd.Series:
    """The missing-value mask of a numeric or date column."""
    return cells.str.lower().isin([*_MISSING_MARKERS, "na", "none"])


def is_numeric(cells: pd.Series) -> pd.Series:
    pattern = f"(?:{_build_number_pattern('.', ',')}|{_build_number_pattern(',', '.')})"
    return _strip_symbols(cells).str.fullmatch(pattern)


def compute_match_share(cells: pd.Series, pattern: str) -> float:
    """The share of the non-missing `cells` that match `pattern`; 0 if all are missing."""
    present = cells[~is_missing_number(cells)]
    return float(present.str.fullmatch(pattern).mean()) if len(present) else 0.0


def find_separator(cells: pd.Series, candidates: str) -> str | None:
    """Return the first character of `candidates` that occurs in any cell."""
    return next((mark for mark in candidates if cells.str.contains(mark, regex=False).any()), None)


def factorize_cells(cells: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Return codes and distinct values, so that each value is parsed only once."""
    integers = _cast_to_integers(cells)
    codes, values = pd.factorize(cells if integers is None else integers)
    return codes, pd.Series(values).astype("str")


def parse_numbers(table: RawTable, column: str, decimal: str | None) -> np.ndarray:
    """Parse `column`, with NaN for non-numeric cells. Infer `decimal` if it is None."""
    if (integers := _cast_to_integers(table.cells[column])) is not None:
        return integers.astype(np.float64)
    codes, values = factorize_cells(table.cells[column])
    texts = _strip_symbols(values)
    with_point, with_comma = _parse_floats(texts, ".", ","), _parse_floats(texts, ",", ".")
    needs_point = (~np.isnan(with_point) & np.isnan(with_comma)).any()
    needs_comma = (np.isnan(with_point) & ~np.isnan(with_comma)).any()
    if decimal is None and needs_point != needs_comma:
        decimal = "." if needs_point else ","
    if decimal is None:
        is_ambiguous = np.abs(with_point - with_comma) > 0
        if table.separator != ";":
            # 1.234 is ambiguous only in the locales that write semicolon-separated files.
            is_ambiguous &= texts.str.contains(",", regex=False).to_numpy()
        problem = "could have a decimal mark or a thousands mark. Say which with `decimal`."
        table.check_cells(column, is_ambiguous[codes], problem)
    preferred, fallback = (with_comma, with_point) if decimal == "," else (with_point, with_comma)
    return np.where(np.isnan(preferred), fallback, preferred)[codes]


def parse_strict_numbers(
    table: RawTable, column: str, decimal: str | None, advice: str, accept_booleans: bool = False
) -> np.ndarray:
    """As `parse_numbers`, but a non-missing, non-numeric cell raises an error with `advice`."""
    numbers = parse_numbers(table, column, decimal)
    unparsed = np.flatnonzero(np.isnan(numbers))
    texts = table.cells[column].iloc[unparsed].str.lower()
    if accept_booleans:
        numbers[unparsed[texts.isin(_TRUE_WORDS)]] = 1
        numbers[unparsed[texts.isin(_FALSE_WORDS)]] = 0
    is_invalid = np.isnan(numbers)
    is_invalid[unparsed[is_missing_number(texts)]] = False
    table.check_cells(column, is_invalid, f"is not a number. {advice}".strip())
    return numbers


def parse_list_columns(table: RawTable, columns: list[str]) -> RawTable:
    """Rewrite those of `columns` that hold list literals, from `['a', 'b']` to `a|b`."""
    for column in columns:
        cells = table.cells[column]
        list_count = (cells.str.startswith("[") & cells.str.endswith("]")).sum()
        if list_count and list_count >= 0.9 * (~is_missing(cells)).sum():
            codes, values = pd.factorize(cells)
            texts = pd.Series([_parse_list_literal(value) for value in values], dtype="str")
            table = table.assign_columns({column: texts.array.take(codes)})
            table = replace(table, list_columns=table.list_columns | {column})
    return table


def format_number(number: float) -> str:
    return np.format_float_positional(number + 0.0, precision=12, fractional=False, trim="-")


def _parse_list_literal(cell: str) -> str:
    if not (cell.startswith("[") and cell.endswith("]")):
        return cell
    try:
        return format_cell(ast.literal_eval(cell))
    except ValueError, TypeError, SyntaxError, RecursionError, MemoryError:
        return format_cell([part.strip(" '\"") for part in cell[1:-1].split(",")])


def _cast_to_integers(cells: pd.Series) -> np.ndarray | None:
    """Return int64 values, which hash much faster, or None unless the cast is reversible."""
    texts = pa.array(cells)
    if not pc.all(pc.ascii_is_decimal(texts)).as_py():
        return None
    lengths = pc.binary_length(texts)
    has_leading_zero = pc.and_(pc.starts_with(texts, "0"), pc.greater(lengths, 1))
    if pc.max(lengths).as_py() > 18 or pc.any(has_leading_zero).as_py():
        return None
    return np.asarray(pc.cast(texts, pa.int64()))


def _strip_symbols(cells: pd.Series) -> pd.Series:
    if not cells.str.isascii().all():
        # NFKC converts full-width digits and no-break spaces to ASCII.
        cells = cells.str.normalize("NFKC").str.replace("−", "-")
    return cells.str.replace(_NUMBER_SYMBOL_PATTERN, "", regex=True)


def _build_number_pattern(decimal: str, thousands: str) -> str:
    integer = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+)"
    return rf"[+-]?(?:{integer}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d{{1,2}})?"


def _parse_floats(texts: pd.Series, decimal: str, thousands: str) -> np.ndarray:
    valid = texts.where(texts.str.fullmatch(_build_number_pattern(decimal, thousands)))
    canonical = valid.str.replace(thousands, "").str.replace(decimal, ".")
    return canonical.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan)
