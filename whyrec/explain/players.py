"""One side's players, and the background values that replace the absent ones."""

from dataclasses import replace

import numpy as np
import pandas as pd

from whyrec.data.dataset import ID, Side
from whyrec.data.vocabulary import UNKNOWN, Player
from whyrec.models.contract import Scorer
from whyrec.models.profiles import UNKNOWN_INDEX, Profile, Profiles

SYNTHETIC_ID = "new"
"""The id player's value for a user or item that is not in the dataset."""


def mix_profiles(
    real: Profiles,
    background: Profiles,
    real_value_mask: np.ndarray,
    background_value_mask: np.ndarray,
    real_id_mask: np.ndarray,
) -> Profiles:
    """Per row, the masked values of both, with the real id where `real_id_mask` is set."""
    id_columns = {
        name: np.where(real_id_mask, getattr(real, name), getattr(background, name))
        for name in ("index", "origin", "edit")
    }
    values = np.hstack([real.values * real_value_mask, background.values * background_value_mask])
    return replace(real, **id_columns).with_values(values)


class SidePlayers:
    """The id, then each field's values. An empty field is a player too.

    Attributes:
        tokens: Per player; 0 for the id and for an empty field.
    """

    def __init__(self, model: Scorer, side: Side, profile: Profile) -> None:
        self.model, self.side, self.profile = model, side, profile
        self.has_id = model.reads_id(side)
        tokens: dict[Player, int] = {}
        if self.has_id:
            ids = model.split.data.get_table(side).index
            entity_id = SYNTHETIC_ID if profile.index == UNKNOWN_INDEX else ids[profile.index]
            tokens[Player(side, ID, entity_id)] = 0
        value_tokens = {model.get_player(token): token for token in profile.values}
        for field_side, field in model.vocabulary.attribute_fields:
            if field_side == side:
                field_tokens = {p: token for p, token in value_tokens.items() if p.field == field}
                tokens |= field_tokens or {Player(side, field, UNKNOWN): 0}
        self.players, self.tokens = list(tokens), list(tokens.values())

    @property
    def is_cold(self) -> bool:
        """Whether the model has no id vector for the profile, or the edits leave no history."""
        model, index, edits = self.model, self.profile.index, self.profile.history_edits
        if index == UNKNOWN_INDEX or model.is_cold(self.side, index):
            return True
        return (
            bool(edits.removed)
            and not edits.added
            and len(edits.removed) == len(model.get_history(self.side, index).neighbours)
        )

    def __len__(self) -> int:
        return len(self.players)


class Masker:
    """Replaces one side's absent players with the values of background users or items.

    Attributes:
        real_players: The player of each of the real profile's values.
        background_players: [R, W], the player that each background value replaces.
        keys: [R, k], a hash of what changes when a player is absent; 0 if nothing does.
    """

    def __init__(
        self, side: SidePlayers, background_indices: np.ndarray, infers_item_id: bool = True
    ) -> None:
        # For a cold-start user, the id regression is the model's real input.
        uses_regression = side.is_cold if side.side == "user" else infers_item_id
        self.side, self.ignores_values = side, not (uses_regression or side.model.reads_attributes)
        self.real = replace(
            Profiles.from_profiles([side.profile]), uses_id_regression=uses_regression
        )
        self.background = side.model.get_profiles(side.side, background_indices)
        self.real_players = np.array([side.tokens.index(t) for t in side.profile.values], int)
        self.background_players = self._assign_background_values()
        self.keys = self._hash_replacements()

    def _assign_background_values(self) -> np.ndarray:
        """A shared value replaces itself. The field's other values are assigned round-robin."""
        values, vocabulary = self.background.values, self.side.model.vocabulary
        value_fields, assigned = vocabulary.field_indices[values], np.zeros_like(values)
        for field_index, key in enumerate(vocabulary.attribute_fields):
            players = np.flatnonzero([player[:2] == key for player in self.side.players])
            in_field = value_fields == field_index
            if len(players) == 1:
                assigned[in_field] = players[0]
            elif len(players):
                is_equal = values[:, :, None] == np.array(self.side.tokens)[players]
                is_unshared = in_field & ~is_equal.any(2)
                is_matched = is_equal.any(1)
                is_matched &= ~is_matched.all(1, keepdims=True)
                unmatched_first = np.argsort(is_matched, 1, kind="stable")
                # Each background row starts at another player, so that none is favoured.
                turns = np.cumsum(is_unshared, 1) + np.arange(len(values))[:, None]
                turns %= (~is_matched).sum(1, keepdims=True)
                round_robin = np.take_along_axis(unmatched_first, turns, 1)
                choices = np.where(is_unshared, round_robin, is_equal.argmax(2))
                assigned[in_field] = players[choices][in_field]
        return assigned

    def _hash_replacements(self) -> np.ndarray:
        side, values = self.side, self.background.values
        keys = np.zeros((len(values), len(side)), np.uint64)
        rows, columns = np.nonzero(values)
        value_hashes = pd.util.hash_array(values[rows, columns])
        np.add.at(keys, (rows, self.background_players[rows, columns]), value_hashes)
        keys[:, self.real_players] -= pd.util.hash_array(self.real.values[0])
        if self.ignores_values:
            keys[:] = 0
        if side.has_id:
            is_real = (self.background.index == side.profile.index) & (self.real.edit == 0)
            # Negative, and of different parity per side, so that no id collides with a token.
            id_codes = -1 - 2 * self.background.index - (side.side == "item")
            keys[:, 0] = pd.util.hash_array(id_codes) * ~is_real
        return keys

    def mix(self, rows: np.ndarray, masks: np.ndarray) -> Profiles:
        """The background `rows` [N], with the players in `masks` [N, k] made real."""
        if masks.all():
            return self.real
        background = self.background.take(rows)
        if not masks.any():
            return background
        id_mask = masks[:, 0] if self.side.has_id else np.ones(len(masks), bool)
        background_mask = ~np.take_along_axis(masks, self.background_players[rows], 1)
        real_mask = masks[:, self.real_players]
        return mix_profiles(self.real, background, real_mask, background_mask, id_mask)
