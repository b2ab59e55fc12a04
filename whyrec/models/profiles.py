"""Users and items as a model reads them: real, edited or made up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

UNKNOWN_INDEX = -1
"""The index of a user or item that is not in the data."""


class History(NamedTuple):
    """Past interactions: indices on the other side, and the ratings (NaN where there is none)."""

    neighbours: np.ndarray
    ratings: np.ndarray


class HistoryEdits(NamedTuple):
    """Changes to a stored history. A replaced interaction is in both `removed` and `added`."""

    removed: tuple[int, ...] = ()
    added: tuple[tuple[int, float], ...] = ()
    donor: int = UNKNOWN_INDEX
    """The user whose interactions `added` are, which gives them their times; else the newest."""

    def remove_neighbours(self, neighbours: Sequence[int]) -> HistoryEdits:
        """These edits, plus the removal of `neighbours` from the edited history."""
        removed, added = set(neighbours), dict(self.added)
        stored = removed - added.keys()
        remaining = tuple(record for record in self.added if record[0] not in removed)
        return HistoryEdits((*self.removed, *sorted(stored)), remaining, self.donor)


@dataclass(frozen=True, eq=False)
class HistoryEditTable:
    """A sequence of `HistoryEdits` as flat arrays, for batches of long, mixed histories."""

    counts: np.ndarray
    """Per edit, its number of consecutive entries in the next three arrays."""
    neighbours: np.ndarray
    ratings: np.ndarray
    signs: np.ndarray
    """+1 for an added interaction, and −1 for a removed one."""
    donors: np.ndarray
    """Per edit."""

    @classmethod
    def from_edits(cls, edits: tuple[HistoryEdits, ...] | HistoryEditTable) -> HistoryEditTable:
        if isinstance(edits, HistoryEditTable):
            return edits
        entries = []
        for edit in edits:
            entries += [(neighbour, np.nan, -1) for neighbour in edit.removed]
            entries += [(neighbour, rating, 1) for neighbour, rating in edit.added]
        neighbours, ratings, signs = np.array(entries, float).reshape(-1, 3).T
        counts = np.array([len(edit.removed) + len(edit.added) for edit in edits])
        donors = np.array([edit.donor for edit in edits])
        return cls(counts, neighbours.astype(np.int64), ratings, signs.astype(np.int64), donors)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, edit: int) -> HistoryEdits:
        entries = slice(self.starts[edit], self.starts[edit] + self.counts[edit])
        neighbours, is_added = self.neighbours[entries], self.signs[entries] > 0
        added = zip(
            neighbours[is_added].tolist(), self.ratings[entries][is_added].tolist(), strict=True
        )
        return HistoryEdits(
            tuple(neighbours[~is_added].tolist()), tuple(added), int(self.donors[edit])
        )


@dataclass(frozen=True)
class Profile:
    """One user or item."""

    values: tuple[int, ...] = ()
    """The tokens of its attribute values."""
    index: int = UNKNOWN_INDEX
    """The entity whose id and stored history it has."""
    origin: int = UNKNOWN_INDEX
    """The entity that it represents, which is excluded from the other side's history."""
    history_edits: HistoryEdits = HistoryEdits()  # noqa: RUF009 (immutable)


@dataclass(frozen=True, eq=False)
class Profiles:
    """N users or N items, as arrays. A single one is paired with all of the other side's."""

    values: np.ndarray
    """[N, W] tokens, padded on the right with 0."""
    index: np.ndarray
    origin: np.ndarray
    edit: np.ndarray
    """[N]: each row's index into `edits`, whose first entry is empty."""
    edits: tuple[HistoryEdits, ...] | HistoryEditTable = (HistoryEdits(),)
    as_stored: bool = False
    """Whether all rows are unedited entities of the dataset, so cached vectors are valid."""
    uses_id_regression: bool | None = None
    """Whether changed values move a known entity's id by what they predict of it. By default they
    do for items only; a user's values then act through the network alone."""

    @classmethod
    def from_profiles(cls, profiles: Sequence[Profile]) -> Profiles:
        values = np.zeros((len(profiles), max(len(p.values) for p in profiles)), np.int64)
        edit_indices = {HistoryEdits(): 0}
        for row, profile in zip(values, profiles, strict=True):
            row[: len(profile.values)] = profile.values
        edit = [
            edit_indices.setdefault(profile.history_edits, len(edit_indices))
            for profile in profiles
        ]
        index, origin = np.array([(profile.index, profile.origin) for profile in profiles]).T
        return cls(values, index, origin, np.array(edit), tuple(edit_indices))

    def __len__(self) -> int:
        return len(self.index)

    def take(self, rows: np.ndarray | slice) -> Profiles:
        arrays = {name: getattr(self, name)[rows] for name in ("values", "index", "origin", "edit")}
        return replace(self, **arrays)

    def select_pair_rows(self, rows: np.ndarray | slice) -> Profiles:
        """The profiles for `rows` of a batch of pairs; a single profile is broadcast."""
        return self if len(self) == 1 else self.take(rows)

    def broadcast_to(self, count: int) -> Profiles:
        """One per row of a batch of `count` pairs."""
        return self.take(np.zeros(count, int)) if len(self) == 1 else self

    def with_values(self, values: np.ndarray) -> Profiles:
        """A copy with the tokens `values`, in which padding may be at any position."""
        # Subtracting 1 as unsigned integers wraps the padding around, so it sorts last.
        ordered = np.sort((values - 1).astype(np.uint32), axis=1) + np.uint32(1)
        width = int(np.count_nonzero(ordered.any(0)))
        return replace(self, values=ordered[:, :width].astype(np.int64), as_stored=False)


class Pair(NamedTuple):
    user: Profile
    item: Profile

    @property
    def batch(self) -> tuple[Profiles, Profiles]:
        return Profiles.from_profiles([self.user]), Profiles.from_profiles([self.item])


def count_pairs(users: Profiles, items: Profiles) -> int:
    return len(items) if len(users) == 1 else len(users)
