"""A user's peers: other users whose histories are about as long."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from whyrec.models.contract import Scorer
from whyrec.models.profiles import History
from whyrec.run_statistics.interests.partition import Interests

PEER_COUNT = 32
_POOL_SIZE, _MIN_POOL_SIZE, _MAX_POOL_SHARE = 64, 8, 0.2
_MAX_LENGTH_RATIO = 1.25
"""A peer's history that is longer than the user's by this factor is subsampled."""


class Peers(NamedTuple):
    users: np.ndarray
    histories: list[History]
    typical_counts: np.ndarray
    """Per interest, the mean number of the peers' interactions in it."""


class PeerIndex:
    """Finds peers by the length of the history that the model was trained on."""

    def __init__(self, model: Scorer) -> None:
        self.model, self.data = model, model.split.data

    @cached_property
    def _history_rows(self) -> np.ndarray:
        """The interactions that histories consist of; the positives, if the model reads none."""
        model, table = self.model, self.data.interactions
        if not model.reads_history:
            is_rating = model.split.task == "rating"
            return model.rows if is_rating else model.rows[model.split.targets[model.rows] > 0]
        column = table.get("rating", table.get("label"))
        if column is None:
            return model.rows
        ratings, inverse = np.unique(column.to_numpy(float)[model.rows], return_inverse=True)
        return model.rows[np.array([model.reads_interaction(r) for r in ratings], bool)[inverse]]

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.bincount(self.data.pairs[0][self._history_rows], minlength=len(self.data.users))

    @cached_property
    def _active_users(self) -> np.ndarray:
        """The users with a history, by ascending length, with ties in a fixed random order."""
        users = np.random.RandomState(0).permutation(np.flatnonzero(self._lengths))
        return users[np.argsort(self._lengths[users], kind="stable")]

    @cached_property
    def typical_length(self) -> int:
        """The median length among the users with a history."""
        lengths = self._lengths[self._active_users]
        return round(np.median(lengths)) if len(lengths) else 0

    @cached_property
    def _items_by_user(self) -> list[np.ndarray]:
        users, items = (indices[self._history_rows] for indices in self.data.pairs)
        return np.split(items[np.argsort(users, kind="stable")], np.cumsum(self._lengths))

    def get_history(self, user: int) -> History:
        """The stored history of `user`; the training items, if the model reads no history."""
        if self.model.reads_history:
            return self.model.get_history("user", user)
        items = self._items_by_user[user]
        return History(items, np.full(len(items), np.nan))

    def find_peers(self, user: int, history_length: int, interests: Interests) -> Peers:
        """Up to `PEER_COUNT` users other than `user`, with about `history_length` interactions."""
        pool = self._find_nearest_users(user, max(history_length, 1))
        random, histories = np.random.RandomState(0), []
        for peer in pool:
            items, ratings = self.get_history(peer)
            if len(items) > _MAX_LENGTH_RATIO * history_length:
                positions = np.sort(random.permutation(len(items))[:history_length])
                items, ratings = items[positions], ratings[positions]
            histories.append(History(items, ratings))
        counts = np.array([interests.count_items(history.neighbours) for history in histories])
        selected = _select_balanced_rows(counts, PEER_COUNT)
        return Peers(pool[selected], [histories[row] for row in selected], counts[selected].mean(0))

    def _find_nearest_users(self, user: int, history_length: int) -> np.ndarray:
        users = self._active_users
        size = int(np.clip(_MAX_POOL_SHARE * len(users), _MIN_POOL_SIZE, _POOL_SIZE))
        center = np.searchsorted(self._lengths[users], history_length)
        window = users[max(0, center - size - 1) : center + size + 1]
        window = window[window != user]
        if not len(window):
            return np.array([user])
        distances = np.abs(np.log(self._lengths[window] / history_length))
        return window[np.argsort(distances, kind="stable")[:size]]


def _select_balanced_rows(counts: np.ndarray, row_count: int) -> list[int]:
    """Greedy herding: rows of `counts` whose mean stays close to the mean of all rows."""
    deviations = (counts - counts.mean(0)) / np.sqrt(counts.mean(0) + 1)
    selected: list[int] = []
    for _ in range(min(row_count, len(counts))):
        imbalance = ((deviations + deviations[selected].sum(0)) ** 2).sum(1)
        imbalance[selected] = np.inf
        selected.append(int(imbalance.argmin()))
    return selected
