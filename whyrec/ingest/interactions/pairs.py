"""Aggregates the interaction log to one row per user-item pair."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from whyrec.data.dataset import SIDES, Note, Side
from whyrec.errors import UnknownNameError, WhyRecError
from whyrec.ingest.columns import COLUMN_ROLES, FIRST_TIMESTAMP, Columns
from whyrec.ingest.formats.cells import factorize_cells, parse_strict_numbers
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.ids import (
    drop_missing_ids,
    needs_decimal_stripping,
    report_suspicious_ids,
    strip_zero_decimals,
    validate_ids,
)
from whyrec.ingest.interactions.filters import filter_rows
from whyrec.ingest.interactions.guest_accounts import drop_users
from whyrec.ingest.interactions.targets import (
    SPLITS,
    ColumnArrays,
    compute_frequency_levels,
    parse_targets,
)
from whyrec.ingest.redaction import HASH_PREFIX, match_user_ids

# Temporary columns. The leading space prevents collisions, since input names are stripped.
_POSITION_COLUMN = " position"
_QUANTITY_COLUMN = " quantity"
_CODE_COLUMNS = {"user": " user", "item": " item"}


@dataclass(frozen=True, eq=False)
class RetainedRows:
    """The rows of the log that passed the filters, before aggregation."""

    positions: np.ndarray
    codes: dict[Side, np.ndarray]
    timestamps: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Pairs:
    """The distinct pairs, in order of first appearance. `codes` index into `ids`."""

    ids: dict[Side, pd.Index]
    codes: dict[Side, np.ndarray]
    values: ColumnArrays
    row_counts: np.ndarray
    notes: tuple[Note, ...]
    dropped_users: list[str]
    stripped_sides: set[Side]
    """The sides whose ids were normalized from 7.0 to 7."""
    rows: RetainedRows

    def to_frame(self) -> pd.DataFrame:
        ids = {f"{side}_id": self.ids[side].array.take(self.codes[side]) for side in SIDES}
        frame = pd.DataFrame(ids | self.values, copy=False)
        if "split" in frame:
            frame["split"] = pd.Index(SPLITS, dtype="str").array.take(self.values["split"])
        return frame

    def compute_target_statistics(self, side: Side) -> pd.DataFrame:
        """Return the per-id statistics that an attribute could leak."""
        codes, id_count = self.codes[side], len(self.ids[side])
        statistics = {"number of interactions": np.bincount(codes, self.row_counts, id_count)}
        for target in {"rating", "label"}.intersection(self.values):
            is_present = ~np.isnan(self.values[target])
            totals = np.bincount(codes[is_present], self.values[target][is_present], id_count)
            counts = np.bincount(codes[is_present], minlength=id_count)
            statistics[f"mean {target}"] = totals / np.where(counts, counts, np.nan)
            if target == "label":
                statistics["number of positives"] = totals
        return pd.DataFrame(statistics, index=self.ids[side])


def extract_pairs(log: RawTable, options: Columns, table_ids: dict[Side, pd.Index]) -> Pairs:
    """`options` has every role resolved. `table_ids` has the ids of each side's feature tables."""
    table, ids, dropped_users = _select_rows(log, options, table_ids["user"])
    table, values = parse_targets(table, options)
    codes: dict[Side, np.ndarray] = {}
    stripped_sides: set[Side] = set()
    for side in SIDES:
        codes[side] = table.cells[_CODE_COLUMNS[side]].to_numpy()
        if len(table.cells) < len(log.cells):
            codes[side], remaining = pd.factorize(codes[side])
            ids[side] = ids[side][remaining]
        if needs_decimal_stripping(ids[side], table_ids[side]):
            new_codes, ids[side] = pd.factorize(strip_zero_decimals(ids[side]))
            codes[side] = new_codes[codes[side]]
            stripped_sides.add(side)
            message = f"{side.capitalize()} ids that are written like 7.0 are read like 7."
            table = table.add_note("changed", message)
    rows = RetainedRows(table.cells[_POSITION_COLUMN].to_numpy(), codes, values.get("timestamp"))

    pair_codes = _factorize_pairs(codes["user"], codes["item"])
    row_counts = np.bincount(pair_codes)
    if len(row_counts) < len(pair_codes):
        # Codes follow first appearance, so a pair's first row is a new running maximum.
        first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(pair_codes), prepend=-1))
        table = _report_repeats(table, values, pair_codes, first_rows)
        if "timestamp" in values:
            values.setdefault(FIRST_TIMESTAMP, values["timestamp"])
        values = {name: _aggregate(name, values, pair_codes, len(row_counts)) for name in values}
        codes = {side: codes[side][first_rows] for side in SIDES}
    if FIRST_TIMESTAMP in values and np.array_equal(values[FIRST_TIMESTAMP], values["timestamp"]):
        del values[FIRST_TIMESTAMP]
    if options.frequency_as_rating or (options.quantity and options.rating == options.quantity):
        table, ratings = _compute_count_ratings(table, options, pair_codes)
        values = {"rating": ratings} | values
    return Pairs(ids, codes, values, row_counts, table.notes, dropped_users, stripped_sides, rows)


def _resolve_dropped_users(
    log: RawTable, options: Columns, table_ids: pd.Index
) -> list[str] | None:
    """Match `drop_users` to ids. A hashed entry is from an earlier version, and may be absent."""
    if options.drop_users is None:
        return None
    ids = pd.Index(log.cells[options.user].unique()).append(table_ids).unique()
    for entry in options.drop_users:
        if entry not in ids and not entry.startswith(HASH_PREFIX):
            raise WhyRecError(f"{log.file}: {UnknownNameError('user', entry, ids)}")
    matches = pd.Index(match_user_ids(ids, options.drop_users), dtype="str")
    if needs_decimal_stripping(ids, table_ids):
        return ids[strip_zero_decimals(ids).isin(strip_zero_decimals(matches))].tolist()
    return matches.tolist()


def _select_rows(
    log: RawTable, options: Columns, table_user_ids: pd.Index
) -> tuple[RawTable, dict[Side, pd.Index], list[str]]:
    """Return the usable rows with code columns, the ids of those codes, and the dropped users."""
    role_columns = dict.fromkeys(filter(None, (getattr(options, role) for role in COLUMN_ROLES)))
    role_columns |= dict.fromkeys({FIRST_TIMESTAMP}.intersection(log.columns))
    id_columns = {side: options.get_id_column(side) or "" for side in SIDES}
    # Row numbers are not unique after baskets are exploded, so track positions.
    table = log.assign_columns({_POSITION_COLUMN: np.arange(len(log.cells))})
    table = filter_rows(table, [*role_columns, _POSITION_COLUMN], options)
    table = drop_missing_ids(table, *id_columns.values())
    ids: dict[Side, pd.Index] = {}
    row_counts: dict[Side, pd.Series] = {}
    for side, column in id_columns.items():
        codes, distinct_ids = factorize_cells(table.cells[column])
        ids[side] = pd.Index(distinct_ids)
        validate_ids(table, column, ids[side])
        table = report_suspicious_ids(table, column, ids[side])
        table = table.assign_columns({_CODE_COLUMNS[side]: codes})
        row_counts[side] = pd.Series(np.bincount(codes), index=ids[side])
    user_ids = _resolve_dropped_users(log, options, table_user_ids)
    table, dropped = drop_users(table, id_columns["user"], row_counts, user_ids)
    if table.cells.empty:
        raise WhyRecError(f"{table.file} has no row with both a user and an item.")
    if options.quantity:
        table = _drop_returned_pairs(table, options.quantity, options.decimal)
    return table, ids, dropped


def _factorize_pairs(user_codes: np.ndarray, item_codes: np.ndarray) -> np.ndarray:
    return pd.factorize(user_codes * (item_codes.max() + 1) + item_codes)[0]


def _drop_returned_pairs(table: RawTable, column: str, decimal: str | None) -> RawTable:
    """Parse the quantities, 1 where missing, and drop the pairs whose total is not positive."""
    advice = "Correct it, or choose another column, or none, as `quantity`."
    quantities = np.nan_to_num(parse_strict_numbers(table, column, decimal, advice), nan=1.0)
    table = table.assign_columns({_QUANTITY_COLUMN: quantities})
    if (quantities > 0).all():
        return table
    pair_codes = _factorize_pairs(*(table.cells[c].to_numpy() for c in _CODE_COLUMNS.values()))
    totals = np.bincount(pair_codes, quantities).round(9)
    if (totals <= 0).all():
        raise WhyRecError(f"{table.file}: no pair has a total above 0 in {column!r}.")
    reason = f"Rows of pairs whose {column!r} adds up to 0 or less, such as row {{row}}."
    return table.drop_rows(totals[pair_codes] <= 0, reason)


def _compute_count_ratings(
    table: RawTable, options: Columns, pair_codes: np.ndarray
) -> tuple[RawTable, np.ndarray]:
    """Rate each pair by its total quantity or its row count."""
    totals = np.bincount(pair_codes, table.cells.get(_QUANTITY_COLUMN))
    source = (
        f"a pair's total {options.quantity!r}" if options.quantity else "how often a pair repeats"
    )
    if not options.frequency_as_rating:
        return table.add_note("changed", f"The rating is {source}."), totals
    if totals.max() <= 1:
        raise WhyRecError(f"{table.file}: no pair repeats, so `frequency_as_rating` cannot apply.")
    levels = compute_frequency_levels(np.maximum(totals, 1))
    return table.add_note("changed", f"The rating is {source}, 1–5."), levels


def _aggregate(
    name: str, values: ColumnArrays, pair_codes: np.ndarray, pair_count: int
) -> np.ndarray:
    """Keep a pair's latest rating and timestamp, its maximum label, its first time and split."""
    column = values[name]
    if name == "rating":
        rated_rows = np.flatnonzero(~np.isnan(column))
        if "timestamp" in values:
            rated_rows = rated_rows[np.argsort(values["timestamp"][rated_rows], kind="stable")]
        latest = np.full(pair_count, -1)
        np.maximum.at(latest, pair_codes[rated_rows], np.arange(len(rated_rows)))
        return np.where(latest >= 0, column[rated_rows[latest]], np.nan)
    is_minimum = name in ("split", FIRST_TIMESTAMP)
    aggregated = np.full(pair_count, column.max() if is_minimum else column.min())
    (np.minimum if is_minimum else np.maximum).at(aggregated, pair_codes, column)
    return aggregated


def _report_repeats(
    table: RawTable, values: ColumnArrays, pair_codes: np.ndarray, first_rows: np.ndarray
) -> RawTable:
    example = table.format_first_row(np.bincount(pair_codes)[pair_codes] > 1)
    message = f"Repeats of a pair, such as that of row {example}, are merged into one row."
    if "rating" in values:
        message += " The latest rating counts."
    if "label" in values:
        message += " It is a positive if any of them is."
    table = table.add_note("changed", message, len(pair_codes) - len(first_rows))
    if "split" in values:
        has_conflict = values["split"] != values["split"][first_rows][pair_codes]
        if has_conflict.any():
            message = "Pairs given in several splits go to the earliest: train, validation, test."
            table = table.add_note("changed", message, len(np.unique(pair_codes[has_conflict])))
    return table
