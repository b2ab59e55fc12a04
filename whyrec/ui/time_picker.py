"""The picker of the `as_of` query parameter."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import streamlit as st
from cachetools.func import lru_cache

from whyrec.data.dataset import Dataset
from whyrec.data.times import get_first_times, parse_time
from whyrec.errors import WhyRecError
from whyrec.ui import query_state


def _to_date(seconds: float) -> date:
    return pd.Timestamp(int(seconds), unit="s").date()


@lru_cache(maxsize=8)
def _get_date_range(data: Dataset) -> tuple[date, date] | None:
    """From the first interaction's day to the day after the last; None without timestamps."""
    times = get_first_times(data)
    if times is None or np.isnan(times).all():
        return None
    return _to_date(np.nanmin(times)), _to_date(np.nanmax(times)) + timedelta(days=1)


def render_time_picker(data: Dataset, link_errors: list[WhyRecError]) -> float | None:
    """Return `as_of` in seconds, since a link may hold a time of day; None without timestamps."""
    if (date_range := _get_date_range(data)) is None:
        return None
    as_of, value = None, query_state.get_value("as_of")
    try:
        as_of = parse_time(value) if value else None
    except WhyRecError as error:
        link_errors.append(error)
        query_state.set_values(as_of=None)
    day = None if as_of is None else _to_date(as_of)
    dates = [*date_range, day or date_range[0]]
    st.date_input(
        "As of",
        None,
        min(dates),
        max(dates),
        format="YYYY-MM-DD",
        help="Read only the records before this day. Leave it empty to read them all.",
        **query_state.bind_widget("as_of", day),
    )
    return as_of
