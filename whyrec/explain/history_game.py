"""A user's history as a game whose players are interests and single interactions.

An absent player takes a peer's interactions with its items, in place of the user's.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whyrec.context import RunContext
from whyrec.models.contract import Scorer
from whyrec.models.interaction_index import expand_ranges
from whyrec.models.profiles import HistoryEditTable, Profile, Profiles
from whyrec.run_statistics.peers import Peers
from whyrec.shapley.estimators import Attributions, enforce_efficiency, sample_permutations

PERMUTATION_COUNT = 16
_MAX_BATCH_PAIRS = 8_000


class HistoryEstimate(NamedTuple):
    attributions: Attributions
    initial_outputs: np.ndarray
    """Per peer, the output with that peer's whole history."""
    totals: np.ndarray
    """Per peer, the gain from there to the user's history."""


def score_cross_product(model: Scorer, users: Profiles, items: Sequence[Profile]) -> np.ndarray:
    """[items, users]. One batch lets the model embed each distinct history once."""
    outputs, step = [], max(1, _MAX_BATCH_PAIRS // len(users))
    for start in range(0, len(items), step):
        batch = Profiles.from_profiles(items[start : start + step])
        item_rows, user_rows = np.divmod(np.arange(len(batch) * len(users)), len(users))
        outputs.append(model.score(users.take(user_rows), batch.select_pair_rows(item_rows)))
    return np.concatenate(outputs).astype(float).reshape(len(items), len(users))


def sample_antithetic_permutations(count: int, player_count: int) -> np.ndarray:
    """[count, k] positions, in which each odd row is the reverse of the row before it."""
    positions = sample_permutations((count + 1) // 2, player_count).repeat(2, 0)[:count]
    positions[1::2] = player_count - 1 - positions[1::2]
    return positions


class HistoryGame:
    """Player g is interest g. The `single_items` follow, and are taken out of their interests.

    Args:
        user_rows: Per peer, the user's profile with the attribute values of that background row.
    """

    def __init__(
        self,
        context: RunContext,
        user: Profile,
        peers: Peers,
        user_rows: Profiles,
        single_items: Sequence[int] = (),
    ) -> None:
        self.context, self.peers, self.user_rows = context, peers, user_rows
        self.single_items = single_items
        self.player_count = count = len(context.interests) + len(single_items)
        removed = np.array(user.history_edits.removed, np.int64)
        added = np.array(user.history_edits.added).reshape(-1, 2)
        stored = context.model.get_history("user", user.index).neighbours
        # Changes to the stored history, in segments by block and player. Block 0 has the user's
        # own edits, block 1 the removal of the stored interactions, and block 2 + j peer j's.
        parts = [
            (0, -1, removed, np.full(len(removed), np.nan)),
            (0, 1, added[:, 0].astype(np.int64), added[:, 1]),
            (1, -1, stored, np.full(len(stored), np.nan)),
            *((2 + peer, 1, *history) for peer, history in enumerate(peers.histories)),
        ]
        blocks, signs, items, ratings = zip(*parts, strict=True)
        lengths, items = list(map(len, items)), np.concatenate(items)
        segments = np.repeat(blocks, lengths) * count + self.get_players(items)
        order = np.argsort(segments, kind="stable")
        self._items, self._ratings = items[order], np.concatenate(ratings)[order]
        self._signs = np.repeat(signs, lengths)[order]
        sizes = np.bincount(segments, minlength=(2 + len(peers.users)) * count)
        self._sizes = sizes.reshape(-1, count)
        self._starts = (np.cumsum(sizes) - sizes).reshape(-1, count)

    def get_players(self, items: np.ndarray) -> np.ndarray:
        """The player that each of the item indices `items` belongs to."""
        players = self.context.interests.item_interests[items]
        for player, item in enumerate(self.single_items, len(self.context.interests)):
            players[items == item] = player
        return players

    def build_profiles(self, rows: np.ndarray, masks: np.ndarray) -> Profiles:
        """The user with the interactions of the peers `rows` [N] where `masks` [N, k] is unset."""
        starts = np.hstack([np.where(masks, *self._starts[:2]), self._starts[2 + rows]])
        sizes = np.hstack([np.where(masks, *self._sizes[:2]), self._sizes[2 + rows] * ~masks])
        _, positions = expand_ranges(starts.ravel(), sizes.ravel())
        table = HistoryEditTable(
            counts=np.append(0, sizes.sum(1)),
            neighbours=self._items[positions],
            ratings=self._ratings[positions],
            signs=self._signs[positions],
            donors=np.append(-1, np.where(masks.all(1), -1, self.peers.users[rows])),
        )
        edit = np.arange(1, len(rows) + 1) * (sizes.sum(1) > 0)
        return replace(self.user_rows.take(rows), edit=edit, edits=table, as_stored=False)

    def evaluate_rows(
        self, rows: np.ndarray, masks: np.ndarray, items: Sequence[Profile]
    ) -> np.ndarray:
        """[items, N]. A player that neither the user nor the peer has is exactly a null player."""
        masks = masks | (self._sizes[0] + self._sizes[1] + self._sizes[2 + rows] == 0)
        keys = (rows << self.player_count) + masks @ (1 << np.arange(self.player_count))
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        users = self.build_profiles(rows[first], masks[first])
        return score_cross_product(self.context.model, users, items)[:, inverse]

    def estimate(self, items: Sequence[Profile]) -> list[HistoryEstimate]:
        """Per item. Every peer counts toward the total, and the first ones get a permutation."""
        peer_count, count = len(self.peers.users), self.player_count
        positions = sample_antithetic_permutations(min(peer_count, PERMUTATION_COUNT), count)
        masks = (positions[:, None, :] < np.arange(count + 1)[:, None]).reshape(-1, count)
        end_masks = np.repeat([[False] * count, [True] * count], peer_count, 0)
        rows = np.r_[np.arange(len(positions)).repeat(count + 1), np.tile(np.arange(peer_count), 2)]
        estimates = []
        for outputs in self.evaluate_rows(rows, np.vstack([masks, end_masks]), items):
            differences = np.diff(outputs[: len(masks)].reshape(len(positions), -1))
            contributions = np.take_along_axis(differences, positions, 1)
            initial_outputs, final_outputs = outputs[len(masks) :].reshape(2, -1)
            totals = final_outputs - initial_outputs
            attributions = enforce_efficiency(contributions, np.ones(len(positions)), totals.mean())
            estimates.append(HistoryEstimate(attributions, initial_outputs, totals))
        return estimates
