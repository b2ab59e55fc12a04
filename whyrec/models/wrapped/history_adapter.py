"""A wrapped score function that also reads each user's history."""

from functools import cached_property

import numpy as np
import pandas as pd

from whyrec.data.dataset import Side
from whyrec.data.times import get_first_times
from whyrec.errors import WhyRecError
from whyrec.models.interaction_index import InteractionIndex
from whyrec.models.profiles import History, HistoryEdits, Profiles
from whyrec.models.wrapped.adapter import WrappedScorer

HISTORY_COLUMNS = ("history", "history_ratings")


class WrappedHistoryScorer(WrappedScorer):
    """Adds the item ids and ratings of each user, oldest first, to the `users` frame."""

    def validate_function(self) -> None:
        for name in set(HISTORY_COLUMNS).intersection(self.tables["user"].column_order):
            raise WhyRecError(f"users has a column {name!r}, which history=True adds. Rename it.")
        super().validate_function()

    @cached_property
    def _history_rows(self) -> np.ndarray:
        """The training rows, apart from items that were shown and not chosen."""
        labels = self.split.data.interactions.get("label")
        return self.rows if labels is None else self.rows[labels.to_numpy()[self.rows] > 0]

    @cached_property
    def _index(self) -> InteractionIndex:
        data, rows = self.split.data, self._history_rows
        ratings = data.interactions.get("rating", data.interactions.get("label"))
        ratings = np.full(len(rows), np.nan) if ratings is None else ratings.to_numpy(float)[rows]
        users, items = data.pairs
        return InteractionIndex(users[rows], items[rows], ratings, len(data.users))

    @cached_property
    def _times(self) -> np.ndarray:
        """A sort key per entry of `_index`. Without timestamps, the user's row order in 0 to 1."""
        data, rows = self.split.data, self._history_rows
        if (times := get_first_times(data)) is not None:
            return times[rows][self._index.order]
        relative_positions = pd.Series(rows).groupby(data.pairs[0][rows]).rank(pct=True)
        return relative_positions.to_numpy()[self._index.order]

    @property
    def reads_history(self) -> bool:
        return True

    @property
    def reads_ratings(self) -> bool:
        return self.split.data.has_ratings

    def reads_interaction(self, rating: float) -> bool:
        return rating > 0 or "label" not in self.split.data.interactions

    def get_history(self, side: Side, index: int) -> History:
        return (
            self._index.get_history(index) if side == "user" else super().get_history(side, index)
        )

    def _sort_history(self, user: int, edits: HistoryEdits) -> History:
        """The edited history, oldest first. Items that a what-if adds are the newest."""
        index = self._index
        positions = index.starts[user] + np.arange(index.counts[user])
        positions = positions[~np.isin(index.neighbours[positions], edits.removed)]
        added_items, added_ratings = np.array(edits.added).reshape(-1, 2).T
        added_items = added_items.astype(np.int64)
        borrowed = index.find_positions(np.full(len(added_items), edits.donor), added_items)
        positions = np.append(positions, borrowed)
        is_stored = positions >= 0
        times = np.where(is_stored, self._times[positions], np.inf)
        # Equal times keep the order of the rows, or of the added items.
        order = np.lexsort((np.where(is_stored, index.order[positions], 0), times))
        own_positions = positions[: len(positions) - len(added_items)]
        items = np.append(index.neighbours[own_positions], added_items)
        ratings = np.append(index.ratings[own_positions], added_ratings)
        return History(items[order], ratings[order])

    @cached_property
    def _item_ids(self) -> np.ndarray:
        return self.tables["item"].ids.to_numpy(object)

    def _to_cells(self, items: np.ndarray, ratings: np.ndarray) -> np.ndarray:
        """[2, 1] tuples of the ids and of the ratings, which NumPy broadcasts without unpacking."""
        cells = np.empty((2, 1), object)
        cells[0, 0] = tuple(self._item_ids[items].tolist())
        cells[1, 0] = tuple(ratings.tolist()) if self.reads_ratings else (1.0,) * len(items)
        return cells

    def build_frames(self, users: Profiles, items: Profiles) -> tuple[pd.DataFrame, pd.DataFrame]:
        user_frame, item_frame = super().build_frames(users, items)
        histories, ratings = np.empty((2, len(users)), object)
        # Rows with the same history share one tuple, which lets the function cache by identity.
        groups = pd.Series(items.origin).groupby([users.index, users.edit]).indices
        for rows in groups.values():
            history = self._sort_history(users.index[rows[0]], users.edits[users.edit[rows[0]]])
            targets = items.origin[rows]
            targets = np.where(np.isin(targets, history.neighbours), targets, -1)
            for target in np.unique(targets):
                is_other = history.neighbours != target
                cells = self._to_cells(history.neighbours[is_other], history.ratings[is_other])
                histories[rows[targets == target]], ratings[rows[targets == target]] = cells
        for name, column in zip(HISTORY_COLUMNS, (histories, ratings), strict=True):
            user_frame[name] = column
        return user_frame, item_frame
