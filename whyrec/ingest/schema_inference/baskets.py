"""Reshapes a table with one basket per row to one row per item."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from whyrec.data.dataset import SEPARATOR
from whyrec.ingest import aliases
from whyrec.ingest.columns import Columns
from whyrec.ingest.formats.cells import compute_match_share, find_separator, parse_list_columns
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.schema_inference import keys


def find_basket_columns(table: RawTable) -> list[str]:
    """Return the columns that each hold one item of a basket, such as `Item 1` and `Item 2`."""
    if table.header_row == 0:
        return _find_ragged_columns(table)
    numbered = [column for column in table.columns if column[-1].isdigit()]
    stems = {column: re.sub(r"\d+$", "", aliases.normalize_name(column)) for column in numbered}
    for stem, count in Counter(stems.values()).most_common(1):
        if (
            count > 1
            and stem in aliases.ALIASES["item"]
            and not keys.find_id_by_name(table, "item")
        ):
            return [column for column in stems if stems[column] == stem]
    return []


def _find_ragged_columns(table: RawTable) -> list[str]:
    """Return the item columns of a headerless table whose rows differ in length."""
    sample = table.cells.head(1000)
    is_filled = (sample != "").to_numpy()
    is_left_aligned = (is_filled[:, :-1] >= is_filled[:, 1:]).all()
    if len(set(is_filled.sum(axis=1))) < 2 or not is_left_aligned or len(table.columns) < 3:
        return []
    first, second, third = (sample[column][sample[column] != ""] for column in table.columns[:3])
    if third.isin(second).mean() < 0.1 or keys.contains_timestamps(sample[table.columns[-1]]):
        return []
    is_numeric_key = first.is_unique and first.str.isdigit().all()
    starts_with_user = is_numeric_key or first.isin([*second, *third]).mean() < 0.1
    return table.columns[1:] if starts_with_user else table.columns


def explode_baskets(table: RawTable, options: Columns, is_basket_table: bool) -> RawTable:
    """Explode an item column of lists; with `is_basket_table`, also several item columns."""
    names = [options.item] if options.item else [*aliases.ALIASES["item"], *aliases.BASKET_ALIASES]
    if column := table.find_column(*names):
        table = parse_list_columns(table, [column])
        if _contains_labelled_lists(table.cells[column]):
            return _explode_labelled_lists(table, column, options)
        is_plural = aliases.normalize_name(column) in aliases.BASKET_ALIASES
        if column in table.list_columns or is_plural or is_basket_table:
            return _explode_list_column(table, column, options)
    if not is_basket_table:
        return table
    user = table.find_column(options.user or "") or keys.find_id_by_name(table, "user")
    item_columns = find_basket_columns(table) if table.header_row != 0 or not user else []
    item_columns = item_columns or [column for column in table.columns if column != user]
    if not item_columns:
        return table
    items = pd.concat(cells[cells != ""] for _, cells in table.cells[item_columns].items())
    other_cells = table.cells.drop(columns=item_columns)
    if table.header_row == 0 and not options.user:
        other_cells = other_cells.set_axis(["user_id"][: other_cells.shape[1]], axis=1)
    table = replace(table, cells=other_cells)
    return _repeat_rows(table, "item_id", items.sort_index(kind="stable"), options)


def _contains_labelled_lists(cells: pd.Series) -> bool:
    """Whether the cells are impression lists such as `N1-1 N2-0`."""
    sample = cells.head(1000)
    is_list = compute_match_share(sample, r"(?:[^\s,;|]+[-:][01](?:[\s,;|]+|$))+") == 1
    return is_list and bool(sample.str.contains(r"[\s,;|]").any())


def _explode_labelled_lists(table: RawTable, column: str, options: Columns) -> RawTable:
    entries = table.cells[column].str.split(r"[\s,;|]+", regex=True).explode().astype("str")
    table = _repeat_rows(table, column, entries.str.slice(0, -2), options)
    message = f"Each entry of {column!r} is an item and its label, 1 or 0."
    return table.assign_columns({"label": entries.str.slice(-1).array}).add_note("changed", message)


def _explode_list_column(table: RawTable, column: str, options: Columns) -> RawTable:
    cells = table.cells[column]
    separator = find_separator(cells, SEPARATOR if column in table.list_columns else "|;,")
    if separator is None and cells.str.fullmatch(r"(?:\S*\d\S* ?)*").all():
        separator = " "
    items = cells.str.split(separator or SEPARATOR, regex=False).explode().astype("str").str.strip()
    return _repeat_rows(table, column, items, options) if len(items) > len(cells) else table


def _repeat_rows(table: RawTable, column: str, items: pd.Series, options: Columns) -> RawTable:
    """Return a row per entry of `items`, which is indexed by source row."""
    table = table.add_note("changed", "Each row holds a basket of items.", len(table.cells))
    others = [name for name in table.columns if name != column]
    has_user = options.user or keys.find_id_by_name(table, "user") or len(others) > 1
    if not others or (not has_user and keys.contains_timestamps(table.cells[others[0]])):
        basket_numbers = np.arange(1, len(table.cells) + 1).astype(str)
        table = table.assign_columns({"user_id": pd.array(basket_numbers, dtype="str")})
        table = table.add_note("changed", "No column names a user, so each basket is one.")
    cells = table.cells.loc[items.index]
    table = replace(table, cells=cells, list_columns=table.list_columns - {column})
    return table.assign_columns({column: items.array})
