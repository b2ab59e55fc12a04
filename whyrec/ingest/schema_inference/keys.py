"""Infers id columns from their names and from the values that tables have in common."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from whyrec.data.dataset import SIDES, Side
from whyrec.ingest import aliases
from whyrec.ingest.columns import COLUMN_ROLES, NO_COLUMN, Columns
from whyrec.ingest.formats.cells import MISSING_IDS, compute_match_share
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.formats.timestamps import DATE_PATTERN
from whyrec.ingest.ids import strip_zero_decimals

_MAX_SAMPLE_ROWS = 20_000
_MAX_COMPARED_COLUMNS = 30


class Join(NamedTuple):
    jaccard: float
    log_column: str
    key: str


def sample_ids(cells: pd.Series) -> pd.Index:
    values = pd.Index(cells.iloc[:: len(cells) // _MAX_SAMPLE_ROWS + 1].unique())
    return strip_zero_decimals(values[~values.isin(MISSING_IDS)]).unique()


def count_overlap(ids: pd.Index, cells: pd.Series) -> tuple[int, int]:
    """Return the number of distinct `cells` that are in `ids`, and the number of distinct cells."""
    values = strip_zero_decimals(pd.Index(cells.unique()))
    return int(values.isin(ids).sum()), len(values)


def find_best_join(log: RawTable, log_columns: Sequence[str], table: RawTable) -> Join | None:
    """Return the most similar pair of columns in which one has half of the other's values."""
    joins = []
    for column in log_columns[:_MAX_COMPARED_COLUMNS]:
        ids = sample_ids(log.cells[column])
        for key in table.columns[:_MAX_COMPARED_COLUMNS]:
            shared_count, key_count = count_overlap(ids, table.cells[key])
            # A few small integers match numeric ids by chance, so those must be half covered.
            reference_count = len(ids) if ids.str.isdigit().all() else min(len(ids), key_count)
            if shared_count and shared_count >= reference_count / 2:
                jaccard = shared_count / (len(ids) + key_count - shared_count)
                joins.append(Join(jaccard, column, key))
    return max(joins, key=lambda join: join.jaccard, default=None)


def find_id_by_name(table: RawTable, side: Side) -> str | None:
    return table.find_column(*aliases.ALIASES[side])


def find_key_by_name(side: Side, table: RawTable, log_column: str) -> str | None:
    same_name = [] if aliases.is_generated_name(log_column) else [log_column]
    return table.find_column(*same_name, f"{side}_id", "id", *aliases.KEY_ALIASES[side])


def infer_key(side: Side, table: RawTable, log: RawTable, log_column: str) -> str:
    """Return the column of the feature table `table` that joins `log_column`, or NO_COLUMN."""
    if key := find_key_by_name(side, table, log_column):
        return key
    join = find_best_join(log, [log_column], table) if log_column else None
    return join.key if join else NO_COLUMN


def infer_id_columns(
    log: RawTable, table_sides: Mapping[RawTable, Side | None], options: Columns
) -> tuple[dict[Side, str], bool]:
    """Return the id columns of `log`, and whether column order alone determined their sides.

    `table_sides` maps each feature table to its side, or to None if that is unknown.
    """
    assigned = {log.find_column(getattr(options, role) or "") for role in COLUMN_ROLES}
    id_columns: dict[Side, str] = {}
    for side in SIDES:
        if (name := options.get_id_column(side)) is not None:
            id_columns[side] = name and log.require_column(name)

    def list_unassigned() -> list[str]:
        return [c for c in log.columns if c not in assigned and c not in id_columns.values()]

    for side in SIDES:
        names = aliases.ALIASES[side] + aliases.combine_nouns(
            side, ("name", "title", "description")
        )
        names += [*aliases.BASKET_ALIASES, "title"] if side == "item" else []
        if side not in id_columns and (column := aliases.find_column(names, list_unassigned())):
            id_columns[side] = column
    foreign_keys = []
    for table, side in sorted(table_sides.items(), key=lambda entry: entry[1] is None):
        if len(id_columns) == len(SIDES) or side in id_columns:
            continue
        column = _find_foreign_key(log, list_unassigned(), table)
        if column and side:
            id_columns[side] = column
        elif column:
            foreign_keys.append(column)

    missing_sides = [side for side in SIDES if side not in id_columns]
    unassigned = list_unassigned()
    candidates = [column for column in unassigned if column in foreign_keys]
    if len(candidates) < len(missing_sides):
        if len(unassigned) == len(missing_sides) and (id_columns or foreign_keys):
            candidates = unassigned
        elif log.header_row == 0 and _has_conventional_order(log):
            candidates = [column for column in log.columns[:2] if column in unassigned]
    if len(candidates) != len(missing_sides):
        return dict.fromkeys(missing_sides, NO_COLUMN) | id_columns, False
    return id_columns | dict(zip(missing_sides, candidates, strict=True)), len(missing_sides) > 1


def _find_foreign_key(log: RawTable, candidates: list[str], table: RawTable) -> str | None:
    first_names = [name for name in table.columns[:1] if not aliases.is_generated_name(name)]
    if column := aliases.find_column(first_names, candidates):
        return column
    join = find_best_join(log, candidates, table)
    return join.log_column if join and join.jaccard > 0.02 else None


def contains_ratings(cells: pd.Series) -> bool:
    sample, pattern = cells.head(1000), r"-?\d{1,3}(?:[.,]\d+)?(?:[eE]\+0+)?"
    return sample.nunique() <= 25 and compute_match_share(sample, pattern) >= 0.9


def contains_timestamps(cells: pd.Series) -> bool:
    pattern = rf"\d{{9,10}}(?:\d{{3}}|\.\d+)?|{DATE_PATTERN}"
    return compute_match_share(cells.head(1000), pattern) >= 0.9


def _has_conventional_order(log: RawTable) -> bool:
    """Whether the columns are user, item, and optionally rating and timestamp."""
    remaining = [log.cells[column] for column in log.columns[2:]]
    for has_role in (contains_ratings, contains_timestamps):
        if remaining and has_role(remaining[0]):
            remaining.pop(0)
    return len(log.columns) >= 2 and not remaining
