"""Stored histories, and the differences of a batch of profiles from them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from whyrec.models.profiles import UNKNOWN_INDEX, History, HistoryEditTable, Profiles


class HistoryChanges(NamedTuple):
    """Interactions that are added to (sign +1) or removed from (sign −1) a batch of histories."""

    history: np.ndarray
    """The batch row that each change applies to."""
    neighbour: np.ndarray
    rating: np.ndarray
    """For a removed interaction, its stored rating."""
    sign: np.ndarray


def expand_ranges(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Concatenate the ranges [start, start + count); return each element's range and value."""
    range_indices = np.repeat(np.arange(len(counts)), counts)
    offsets = np.repeat(starts - np.cumsum(counts) + counts, counts)
    return range_indices, np.arange(len(range_indices)) + offsets


def sort_edges(rows: np.ndarray, columns: np.ndarray, row_count: int) -> sparse.csr_array:
    """Sort distinct edges by row and column. The matrix's entries are their original positions.

    SciPy's conversion is a counting sort, which is faster than `argsort` on millions of edges.
    """
    shape = row_count, max(row_count, int(columns.max(initial=0)) + 1)
    return sparse.coo_array((np.arange(len(rows)), (rows, columns)), shape=shape).tocsr()


def _pack_keys(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    return (high << 32) + low


class InteractionIndex:
    """One side's interactions in CSR order: by entity index, then by neighbour index."""

    def __init__(
        self, entities: np.ndarray, neighbours: np.ndarray, ratings: np.ndarray, entity_count: int
    ) -> None:
        # The extra entry gives UNKNOWN_INDEX (−1) an empty history.
        matrix = sort_edges(entities, neighbours, entity_count + 1)
        self.order = matrix.data
        """Each interaction's position in the constructor's arrays."""
        self.counts = np.diff(matrix.indptr).astype(np.int64)
        self.owners = np.repeat(np.arange(entity_count + 1), self.counts)
        self.neighbours, self.ratings = matrix.indices.astype(np.int64), ratings[self.order]
        self._keys = _pack_keys(self.owners, self.neighbours)
        self.starts = np.cumsum(self.counts) - self.counts

    def get_history(self, entity: int) -> History:
        positions = slice(self.starts[entity], self.starts[entity] + self.counts[entity])
        return History(self.neighbours[positions], self.ratings[positions])

    def find_positions(self, entities: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        """The position of each pair's interaction, or −1 if it has none."""
        keys = np.where(neighbours == UNKNOWN_INDEX, -1, _pack_keys(entities, neighbours))
        if not len(self._keys):
            return np.full(len(keys), -1)
        positions = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[positions] == keys, positions, -1)

    def contains(self, profiles: Profiles, neighbours: np.ndarray) -> np.ndarray:
        """Per pair, whether the neighbour is in the profile's stored or added interactions."""
        is_stored = self.find_positions(profiles.index, neighbours) >= 0
        table = HistoryEditTable.from_edits(profiles.edits)
        entries = np.flatnonzero((table.signs > 0) & np.isin(table.neighbours, neighbours))
        if not len(entries):
            return is_stored
        edits = np.searchsorted(table.starts, entries, "right") - 1
        added_keys = _pack_keys(edits, table.neighbours[entries])
        return is_stored | np.isin(_pack_keys(profiles.edit, neighbours), added_keys)

    def compute_changes(self, profiles: Profiles, excluded: np.ndarray) -> HistoryChanges:
        """The changes from each stored history to the edited one without neighbour `excluded`."""
        table = HistoryEditTable.from_edits(profiles.edits)
        history, entries = expand_ranges(table.starts[profiles.edit], table.counts[profiles.edit])
        applies = table.neighbours[entries] != excluded[history]
        entries = entries[applies]
        excluding = np.flatnonzero(self.find_positions(profiles.index, excluded) >= 0)
        history = np.append(history[applies], excluding)
        neighbour = np.append(table.neighbours[entries], excluded[excluding])
        rating = np.append(table.ratings[entries], np.full(len(excluding), np.nan))
        sign = np.append(table.signs[entries], np.full(len(excluding), -1))
        removals = np.flatnonzero(sign < 0)
        positions = self.find_positions(profiles.index[history[removals]], neighbour[removals])
        rating[removals] = self.ratings[positions]
        return HistoryChanges(history, neighbour, rating, sign)
