"""Filters the interactions by `where` conditions and event types."""

import operator
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from whyrec.data.dataset import SEPARATOR
from whyrec.errors import UnknownNameError, WhyRecError
from whyrec.ingest.columns import Columns
from whyrec.ingest.formats.cells import is_numeric, parse_numbers
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.formats.timestamps import parse_timestamps

_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_CONDITION_PATTERN = re.compile(r"\s*(.+?)\s*(!=|>=|<=|==?|>|<)\s*(.*?)\s*", re.DOTALL)


def filter_rows(log: RawTable, columns: list[str], options: Columns) -> RawTable:
    """Return `columns` of the rows that satisfy `options.where` and `options.events`."""
    table = replace(log, cells=log.cells[columns])
    is_retained = np.ones(len(log.cells), dtype=bool)
    for condition in options.where or ():
        is_match = _evaluate_condition(log, condition, options)
        table = table.drop_rows(~is_match[is_retained], f"Rows that do not meet {condition!r}.")
        is_retained &= is_match
        if not is_retained.any():
            raise WhyRecError(f"{log.file}: no row is left after {condition!r}. Change `where`.")
    if options.events and not options.event:
        raise WhyRecError(f"{log.file}: say with `event` which column holds the events.")
    if not options.event:
        return table
    return _filter_events(_fill_order_events(table, options), options.event, options.events)


def _fill_order_events(table: RawTable, options: Columns) -> RawTable:
    """Copy an event to all lines of its order, if every order states it on its first line only."""
    events = table.cells[options.event]
    if not options.timestamp or not (events == "").any():
        return table
    orders = table.cells[[options.user, options.timestamp]]
    if not (orders != orders.shift()).any(axis=1).equals(events != ""):
        return table
    return table.assign_columns({options.event: events.mask(events == "").ffill().array})


def _filter_events(table: RawTable, column: str, events: tuple[str, ...] | None) -> RawTable:
    counts = table.cells[column].value_counts()
    if not events:
        if len(counts) <= 1:
            return table
        listing = ", ".join(f"{str(e)[:40]!r} ({count:,})" for e, count in counts.head(20).items())
        raise WhyRecError(
            f"{table.file}, column {column!r}: the rows are of several kinds: {listing}. "
            "Choose with `events` which of them count as a positive."
        )
    present = {event.casefold() for event in counts.index}
    for event in events:
        if event.casefold() not in present:
            raise WhyRecError(f"{table.file}: {UnknownNameError('event', event, counts.index)}")
    selected = {event.casefold() for event in events}
    excluded = [event for event in counts.index if event.casefold() not in selected]
    reason = f"Events that do not count: {', '.join(repr(event[:40]) for event in excluded[:20])}."
    return table.drop_rows(table.cells[column].isin(excluded), reason)


def _evaluate_condition(log: RawTable, condition: str, options: Columns) -> np.ndarray:
    match = _CONDITION_PATTERN.fullmatch(condition)
    if not match:
        problem = f"takes conditions such as country=UK or price>0, not {condition[:60]!r}."
        raise WhyRecError(f"`where` {problem}")
    column, symbol, operand = log.require_column(match[1]), match[2], match[3]
    if symbol not in _COMPARISONS:
        values = [value.strip().lower() for value in operand.split(SEPARATOR)]
        return log.cells[column].str.lower().isin(values).to_numpy() != (symbol == "!=")
    bound = RawTable("`where`", pd.DataFrame({column: [operand]}, index=[1], dtype="str"))
    if is_numeric(bound.cells[column]).all():
        left, right = (parse_numbers(table, column, options.decimal) for table in (log, bound))
    else:
        left, right = (parse_timestamps(t, column, options.date_order) for t in (log, bound))
    return _COMPARISONS[symbol](left, right[0])
