"""Tests whether a column of the interactions depends on the user id or on the item id."""

from functools import cached_property

import numpy as np
import pandas as pd

from whyrec.data.dataset import SIDES, Side
from whyrec.errors import WhyRecError
from whyrec.ingest import aliases
from whyrec.ingest.columns import Owner
from whyrec.ingest.formats.cells import MISSING_IDS
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.formats.timestamps import parse_timestamps

_MAX_SAMPLE_ROWS, _SAMPLE_ID_COUNT = 100_000, 2_000
_MAX_CHANGE_RATIO = 0.25
"""The maximum ratio of a dependent column's value changes to those expected after shuffling."""
_MIN_EVIDENCE = 3
"""With fewer expected changes than this, their absence is not evidence of dependence."""


class DependenceTest:
    """Counts how often a column's value changes between consecutive rows of one id."""

    def __init__(self, log: RawTable, id_columns: dict[Side, str]) -> None:
        self.log, self.id_columns = log, id_columns
        self._timestamps: dict[tuple[Side, str], np.ndarray | None] = {}

    def infer_owner(self, column: str, time_column: str = "", use_name: bool = False) -> Owner:
        """Return the side that `column` describes.

        With `time_column`, more changes are allowed if the new value persists. With `use_name`,
        a name such as `Customer City` decides unless the values contradict it.
        """
        evidence = {side: self._compute_evidence(side, column, time_column) for side in SIDES}
        words = aliases.split_words(column) if use_name else []
        for side in SIDES:
            if len(words) > 1 and words[0] in aliases.NOUNS[side] and evidence[side] is not None:
                return side
        best_side = max(SIDES, key=lambda side: evidence[side] or 0)
        return best_side if (evidence[best_side] or 0) >= _MIN_EVIDENCE else "neither"

    def is_constant_per_id(self, side: Side, column: str) -> bool:
        rows = self._samples[side].cells
        return bool(rows[column].groupby(rows[self.id_columns[side]]).nunique().max() <= 1)

    def _compute_evidence(self, side: Side, column: str, time_column: str) -> float | None:
        """Return the expected minus the weighted observed changes; None if there are too many."""
        cells, timestamps = self._samples[side].cells, self._get_timestamps(side, time_column)
        rows = pd.DataFrame(
            {
                "id": pd.factorize(cells[self.id_columns[side]])[0],
                "value": pd.factorize(cells[column])[0],
                "time": np.arange(len(cells)) if timestamps is None else timestamps,
            }
        )
        # Deduplication makes the lines of one order a single observation.
        rows = rows[~cells[column].isin(MISSING_IDS).to_numpy()].drop_duplicates()
        rows = rows.sort_values(["id", "time"], kind="stable")
        has_same_id = rows["id"].diff() == 0
        change_count = int((has_same_id & (rows["value"].diff() != 0)).sum())
        change_probability = 1 - (rows["value"].value_counts(normalize=True) ** 2).sum()
        expected_count = has_same_id.sum() * change_probability
        max_changes_per_id = _MAX_CHANGE_RATIO if timestamps is None else 1
        max_count = rows["id"][has_same_id].nunique() * max_changes_per_id
        if change_count > min(max_count, _MAX_CHANGE_RATIO * expected_count):
            return None
        if change_count and timestamps is not None and _is_time_period(rows):
            return None
        return float(expected_count - change_count / _MAX_CHANGE_RATIO)

    @cached_property
    def _samples(self) -> dict[Side, RawTable]:
        return {side: _sample_by_id(self.log, self.id_columns[side]) for side in SIDES}

    def _get_timestamps(self, side: Side, column: str) -> np.ndarray | None:
        if column and (side, column) not in self._timestamps:
            self._timestamps[side, column] = try_parse_timestamps(self._samples[side], column)
        return self._timestamps.get((side, column))


def _sample_by_id(log: RawTable, id_column: str) -> RawTable:
    ids = log.cells[id_column]
    mask = ~ids.isin(MISSING_IDS)
    if len(ids) > _MAX_SAMPLE_ROWS:
        mask &= ids.isin(ids.sample(_SAMPLE_ID_COUNT, random_state=0).unique())
    indices = np.flatnonzero(mask)
    return RawTable(log.file, log.cells.iloc[indices[:: len(indices) // _MAX_SAMPLE_ROWS + 1]])


def try_parse_timestamps(table: RawTable, column: str) -> np.ndarray | None:
    """Accept any date order: ambiguous dates are reported later, when the pairs are extracted."""
    for date_order in (None, "day", "month"):
        try:
            return np.nan_to_num(parse_timestamps(table, column, date_order))
        except WhyRecError:
            continue
    return None


def _is_time_period(rows: pd.DataFrame) -> bool:
    """Whether the values are shared by many ids and cover disjoint time ranges, as months do."""
    if rows["value"].nunique() > rows["id"].nunique() / 2:
        return False
    ranges = rows.groupby("value")["time"].agg(["min", "max"]).sort_values("min")
    return bool((ranges["min"].to_numpy()[1:] > ranges["max"].to_numpy()[:-1]).all())
