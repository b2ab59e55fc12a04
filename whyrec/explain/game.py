"""A pair as a cooperative game, in which an absent player takes its value from the background."""

import numpy as np

from whyrec.data.dataset import Side
from whyrec.explain.players import Masker, SidePlayers
from whyrec.models.contract import Scorer
from whyrec.models.profiles import Pair, Profiles
from whyrec.shapley.background import BackgroundSample
from whyrec.shapley.estimators import CoalitionFunction

_MAX_MEMOIZED_ROWS = 100_000


class Game:
    """The user's players come first. Rows that are the same model input are scored once.

    Without `infers_item_id`, the item's values act through the network alone.
    """

    def __init__(
        self, model: Scorer, pair: Pair, background: BackgroundSample, infers_item_id: bool = True
    ) -> None:
        self.model, self.background = model, background
        self.maskers = {
            "user": Masker(SidePlayers(model, "user", pair.user), background.users),
            "item": Masker(SidePlayers(model, "item", pair.item), background.items, infers_item_id),
        }
        self._user_player_count = len(self.maskers["user"].side)
        self._keys = np.hstack([masker.keys for masker in self.maskers.values()])
        self._memo = np.empty(0, np.uint64), np.empty(0)

    def build_inputs(self, rows: np.ndarray, masks: np.ndarray) -> tuple[Profiles, Profiles]:
        """The users and items for background `rows` [N] and coalition `masks` [N, k]."""
        user_masks, item_masks = np.hsplit(masks, [self._user_player_count])
        users = self.maskers["user"].mix(rows, user_masks)
        return users, self.maskers["item"].mix(rows, item_masks)

    def evaluate_rows(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """The outputs for background `rows` [N] and coalition `masks` [N, k]."""
        hashes = self._hash_inputs(rows, masks)
        keys, first_rows, inverse = np.unique(hashes, return_index=True, return_inverse=True)
        memo_keys, memo_outputs = self._memo
        is_memoized = np.isin(keys, memo_keys, assume_unique=True)
        outputs = np.empty(len(keys))
        outputs[is_memoized] = memo_outputs[np.searchsorted(memo_keys, keys[is_memoized])]
        if len(new_rows := first_rows[~is_memoized]):
            inputs = self.build_inputs(rows[new_rows], masks[new_rows])
            outputs[~is_memoized] = self.model.score(*inputs)
            self._memoize(keys[~is_memoized], outputs[~is_memoized])
        return outputs[inverse]

    def expand_coalitions(self, side: Side, side_masks: np.ndarray) -> np.ndarray:
        """Masks over all players: the item's step has no user, and the user's has the item."""
        masks = np.zeros((len(side_masks), self._keys.shape[1]), bool)
        masks[:, self._user_player_count :] = side_masks if side == "item" else True
        if side == "user":
            masks[:, : self._user_player_count] = side_masks
        return masks

    def get_step_function(self, side: Side) -> CoalitionFunction:
        """The game among the players of one `side`."""
        return lambda rows, masks: self.evaluate_rows(rows, self.expand_coalitions(side, masks))

    def set_initial_outputs(self, side: Side, outputs: np.ndarray) -> None:
        """Memoize `outputs`, one per background row, for the empty coalition of `side`'s step."""
        empty_masks = np.zeros((len(outputs), len(self.maskers[side].side)), bool)
        masks = self.expand_coalitions(side, empty_masks)
        self._memoize(self._hash_inputs(np.arange(len(outputs)), masks), outputs)

    def _hash_inputs(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return (self._keys[rows] * ~masks).sum(1, dtype=np.uint64)

    def _memoize(self, keys: np.ndarray, outputs: np.ndarray) -> None:
        memo_keys, memo_outputs = self._memo
        if len(memo_keys) + len(keys) <= _MAX_MEMOIZED_ROWS:
            keys, first_rows = np.unique(np.concatenate([memo_keys, keys]), return_index=True)
            self._memo = keys, np.concatenate([memo_outputs, outputs])[first_rows]
