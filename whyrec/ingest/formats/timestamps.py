"""Parses dates and times as seconds since the Unix epoch."""

import numpy as np
import pandas as pd

from whyrec.ingest.columns import Columns, DateOrder
from whyrec.ingest.formats.cells import factorize_cells, is_missing_number, parse_numbers
from whyrec.ingest.formats.raw_table import RawTable

_NUMERIC_DATE_PATTERN = r"^(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d{2})\b"
_ISO_REPLACEMENTS = {"day": r"\3-\2-\1", "month": r"\3-\1-\2", "year": r"\1-\2-\3"}
"""Per date order, the replacement that rewrites _NUMERIC_DATE_PATTERN as year-month-day."""
_MONTH_PATTERN = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE_PATTERN = (
    r"(?:\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d\d(?:\d\d)?"
    rf"|\d\d?[ -]{_MONTH_PATTERN}[ -]\d{{4}}|{_MONTH_PATTERN} \d\d?, \d{{4}})(?:[T ,].*)?"
)
CLOCK_PATTERN = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?"
_SPREADSHEET_EPOCH_DAY = 25_569
"""The spreadsheet serial number of 1970-01-01."""
_CHUNK_ROWS = 250_000
_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")


def parse_timestamp_columns(table: RawTable, options: Columns) -> np.ndarray:
    """Parse the column `options.timestamp`, plus `options.time_of_day` if that is set."""
    seconds = parse_timestamps(table, options.timestamp or "", options.date_order)
    if not options.time_of_day:
        return seconds
    codes, clocks = factorize_cells(table.cells[options.time_of_day])
    clocks = clocks.mask(is_missing_number(clocks), "00:00")
    offsets = _parse_datetimes("1970-01-01 " + clocks).to_numpy()[codes]
    problem = "is not a time of day. Correct it, or choose none as `time_of_day`."
    table.check_cells(options.time_of_day, np.isnan(offsets), problem)
    return seconds + offsets


def parse_timestamps(table: RawTable, column: str, date_order: DateOrder | None) -> np.ndarray:
    """Return seconds, with NaN for missing cells. Infer `date_order` if it is None."""
    cells = table.cells[column]
    # Factorizing saves time only if values repeat.
    if cells.head(10_000).nunique() < 5_000:
        codes, values = factorize_cells(cells)
    else:
        codes, values = slice(None), cells.reset_index(drop=True)
    values = values.mask(is_missing_number(values))
    present = values.dropna()
    if (
        present.str.fullmatch(r"-?\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?").all()
        and not present.str.fullmatch(r"(?:19|20)\d\d(?:0\d|1[0-2])[0-3]\d").all()  # 20240131
    ):
        return _convert_to_seconds(parse_numbers(table, column, "."))

    if not present.str.match(_NUMERIC_DATE_PATTERN).any():
        seconds = _parse_datetimes(values)
    else:
        orders = [date_order] if date_order else _list_possible_orders(present)
        parses = {order: _parse_datetimes(_rewrite_as_iso(values, order)) for order in orders}
        max_count = max(parse.count() for parse in parses.values())
        best = {order: parse for order, parse in parses.items() if parse.count() == max_count}
        seconds, *alternatives = best.values()
        option_names = "`year_first` or `day_first`" if "year" in best else "`day_first`"
        problem = f"could have the {' or the '.join(best)} first. Say which with {option_names}."
        for alternative in alternatives:
            is_ambiguous = (seconds != alternative) & seconds.notna()
            table.check_cells(column, is_ambiguous.to_numpy()[codes], problem)
    problem = "is not a date. Correct it, or choose another column, or none, as `timestamp`."
    table.check_cells(column, (seconds.isna() & values.notna()).to_numpy()[codes], problem)
    return seconds.to_numpy()[codes]


def _list_possible_orders(dates: pd.Series) -> list[DateOrder]:
    if dates.str.match(r"\d+\.\d+\.").any():
        return ["day"]
    has_short_years = dates.str.match(r"\d\d[/-]\d\d[/-]\d\d\b").all()
    return ["day", "month", "year"] if has_short_years else ["day", "month"]


def _rewrite_as_iso(dates: pd.Series, order: DateOrder) -> pd.Series:
    dates = dates.str.replace(_NUMERIC_DATE_PATTERN, _ISO_REPLACEMENTS[order], regex=True)
    dates = dates.str.replace(r"^(69|[7-9]\d)-", r"19\1-", regex=True)
    return dates.str.replace(r"^(\d\d)-", r"20\1-", regex=True)


def _parse_datetimes(values: pd.Series) -> pd.Series:
    seconds = _parse_with_format(values, "ISO8601")
    if seconds.count() == values.count():
        return seconds
    # Month names and AM/PM need the slow parser. Exclude months over 12, which it would swap.
    has_letters = seconds.isna() & values.str.contains(r"[A-Za-z].*\d|\d.*[A-Za-z]")
    has_letters &= ~values.str.match(r"\d{4}-(?:1[3-9]|[2-9]\d)-")
    if _parse_with_format(values[has_letters].head(1), "mixed").notna().any():
        seconds[has_letters] = _parse_with_format(values[has_letters], "mixed")
    return seconds


def _parse_with_format(values: pd.Series, date_format: str) -> pd.Series:
    # Chunking bounds the memory: pandas first converts every cell to a Python string.
    starts = range(0, len(values) or 1, _CHUNK_ROWS)
    chunks = (values.iloc[start : start + _CHUNK_ROWS] for start in starts)
    times = (pd.to_datetime(c, format=date_format, errors="coerce", utc=True) for c in chunks)
    return pd.concat((chunk - _EPOCH).dt.total_seconds() for chunk in times)


def _convert_to_seconds(numbers: np.ndarray) -> np.ndarray:
    """Infer the unit from the magnitude: spreadsheet days, or seconds down to nanoseconds."""
    largest = np.nanmax(np.abs(numbers), initial=0)
    smallest = np.nanmin(numbers, initial=largest)
    if _SPREADSHEET_EPOCH_DAY < smallest <= largest < 3 * _SPREADSHEET_EPOCH_DAY:
        return np.round((numbers - _SPREADSHEET_EPOCH_DAY) * 86_400, 3)
    units_per_second = 1.0
    # 1e11 seconds is after the year 5000.
    while largest / units_per_second > 1e11:
        units_per_second *= 1000
    return numbers / units_per_second
