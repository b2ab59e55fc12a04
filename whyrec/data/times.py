"""Points in time, which datasets store as seconds since 1970 in UTC."""

from datetime import date
from numbers import Real

import numpy as np
import pandas as pd

from whyrec.data.dataset import Dataset
from whyrec.errors import WhyRecError

type TimeLike = str | float | date | np.datetime64
"""ISO 8601 text, a date or datetime, or seconds since 1970. Without a time zone, it is in UTC."""
_MAX_SECONDS = 2.5e11
"""About the year 9900. A larger number is in another unit."""


def parse_time(value: TimeLike, parameter: str = "as_of") -> float:
    """Convert `value` to seconds. `parameter` names it in the error message."""
    try:
        if isinstance(value, Real):
            seconds = float(value)
        else:
            seconds = pd.to_datetime(str(value), format="ISO8601", utc=True).timestamp()
    except ValueError, TypeError, OverflowError:
        seconds = np.nan
    if not abs(seconds) <= _MAX_SECONDS:
        raise WhyRecError(
            f"{parameter} must be a date such as '2024-03-31' or '2024-03-31 14:30', or seconds "
            f"since 1970, not {value!r}."
        )
    return seconds


def format_time(seconds: float) -> str:
    """ISO 8601 text that `parse_time` reads back; a midnight is written as its date."""
    text = pd.Timestamp(round(seconds * 1e6), unit="us").isoformat(" ")
    return text.removesuffix(" 00:00:00")


def get_first_times(data: Dataset) -> np.ndarray | None:
    """When each interaction first occurred, or None if `data` has no timestamps."""
    column = data.interactions.get("first_timestamp", data.interactions.get("timestamp"))
    return None if column is None else column.to_numpy(float)


def require_first_times(data: Dataset) -> np.ndarray:
    """As `get_first_times`, but a dataset without timestamps is an error."""
    if (times := get_first_times(data)) is None:
        raise WhyRecError(f"as_of needs timestamps, and the dataset {data.name} has none.")
    return times
