"""The caller's `score(users, items)` as a Scorer."""

import threading
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import logit

from whyrec.data.dataset import SIDES, Side
from whyrec.data.splits import TRAIN, Split
from whyrec.data.vocabulary import Player, Vocabulary
from whyrec.errors import WhyRecError
from whyrec.models.contract import Scorer
from whyrec.models.profiles import Profile, Profiles, count_pairs
from whyrec.models.scale import Scale, ScoreKind, to_probability
from whyrec.models.wrapped import sentinels
from whyrec.models.wrapped.custom_numbers import CustomNumbers
from whyrec.models.wrapped.feature_table import FeatureTable, format_cells
from whyrec.models.wrapped.score_function import (
    ScoreFunction,
    call_score_function,
    check_rows_are_independent,
)

_MAX_BATCH_SIZE = 200_000
_MAX_SAMPLE_SIZE = 50_000
_CHECKED_ENTITY_COUNT = 8


class WrappedScorer(Scorer):
    """Each of the caller's cells is one player, whatever it holds."""

    def __init__(
        self,
        function: ScoreFunction,
        kind: ScoreKind,
        split: Split,
        tables: dict[Side, FeatureTable],
    ) -> None:
        self.function, self.kind, self.split, self.tables = function, kind, split, tables
        self.rows, self.findings = np.flatnonzero(split.parts == TRAIN), {}
        blocks = [pd.DataFrame({"side": [""], "field": "", "value": ""})]
        for side, table in tables.items():
            for field, column in table.columns.items():
                values = format_cells(column.cells)
                blocks.append(pd.DataFrame({"side": side, "field": field, "value": values}))
        self.vocabulary = Vocabulary(pd.concat(blocks, ignore_index=True).astype(str))
        self.custom_numbers = CustomNumbers(len(self.vocabulary))
        self._tokens = {side: self._encode_entities(side) for side in SIDES}
        # The caller's function need not be thread-safe.
        self._lock = threading.RLock()

    def _encode_entities(self, side: Side) -> np.ndarray:
        entities = np.arange(len(self.split.data.get_table(side)))
        tokens = np.zeros((len(entities), len(self.tables[side].columns)), np.int64)
        for position, (field, column) in enumerate(self.tables[side].columns.items()):
            if len(column.cells):
                first_token = self.vocabulary.blocks[side, field][0]
                tokens[:, position] = np.where(column.codes < 0, 0, first_token + column.codes)
        return Profiles(tokens, entities, entities, entities).with_values(tokens).values

    def get_attribute_tokens(self, side: Side) -> np.ndarray:
        return self._tokens[side]

    def reads_id(self, side: Side) -> bool:
        return True

    def score(self, users: Profiles, items: Profiles) -> np.ndarray:
        outputs = self._to_outputs(self._call_function(users, items))
        return sentinels.replace_sentinels(outputs, self._sentinels)

    def validate_function(self) -> None:
        """Raise if the function is random, reorders its rows or depends on its batch."""
        rows = np.random.RandomState(0).choice(self.rows, _CHECKED_ENTITY_COUNT)
        # A grid, so that normalisation per user and per item is detected too.
        grid = np.meshgrid(*(indexes[rows] for indexes in self.split.data.pairs))
        users, items = map(self.get_profiles, SIDES, map(np.ravel, grid), strict=True)
        check_rows_are_independent(
            lambda rows: self._call_function(users.take(rows), items.take(rows)), len(users)
        )

    def _call_function(self, users: Profiles, items: Profiles) -> np.ndarray:
        scores = np.empty(count_pairs(users, items))
        for start in range(0, len(scores), _MAX_BATCH_SIZE):
            rows = np.arange(start, min(start + _MAX_BATCH_SIZE, len(scores)))
            batch = (side.select_pair_rows(rows).broadcast_to(len(rows)) for side in (users, items))
            frames = self.build_frames(*batch)
            with self._lock:
                scores[rows] = call_score_function(self.function, *frames)
        return scores

    def _to_outputs(self, scores: np.ndarray) -> np.ndarray:
        if self.kind != "probability":
            return scores
        if ((scores < 0) | (scores > 1)).any():
            raise WhyRecError(
                f"The score function returned {scores.min():g} to {scores.max():g}, which are no "
                "probabilities. Leave kind unset for a plain score."
            )
        return logit(scores)

    @cached_property
    def _sample_outputs(self) -> np.ndarray:
        """Raw outputs of recorded pairs, and of random pairs that cover the users and items."""
        random, data = np.random.RandomState(0), self.split.data
        sample_size = min(max(len(data.users), len(data.items), 2_000), _MAX_SAMPLE_SIZE)
        rows = random.choice(self.rows, 1_000)
        users, items = (
            np.r_[indexes[rows], random.permutation(max(sample_size, count))[:sample_size] % count]
            for indexes, count in zip(data.pairs, (len(data.users), len(data.items)), strict=True)
        )
        profiles = self.get_profiles("user", users), self.get_profiles("item", items)
        return self._to_outputs(self._call_function(*profiles))

    @cached_property
    def _sentinels(self) -> tuple[sentinels.Sentinel, ...]:
        if self.kind == "probability":
            return sentinels.find_probability_sentinels(self._sample_outputs)
        return sentinels.find_score_sentinels(self._sample_outputs)

    def build_frames(self, users: Profiles, items: Profiles) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The score function's arguments for two batches of equal length."""
        return self._build_frame("user", users), self._build_frame("item", items)

    def _build_frame(self, side: Side, profiles: Profiles) -> pd.DataFrame:
        tokens, cells = profiles.values, {}
        custom_tokens = np.unique(tokens[tokens >= len(self.vocabulary)]).tolist()
        custom_numbers = [self.custom_numbers[token] for token in custom_tokens]
        for field, column in self.tables[side].columns.items():
            first_token = self.vocabulary.blocks[side, field][0] if len(column.cells) else 0
            codes = tokens - first_token
            codes = np.where(codes < len(column.cells), codes, -1).max(axis=1, initial=-1)
            if entries := [entry for entry in custom_numbers if entry.player.field == field]:
                for code, entry in enumerate(entries, len(column.cells)):
                    codes[(tokens == entry.token).any(axis=1)] = code
                numbers = pd.Series([entry.number for entry in entries]).astype(column.cells.dtype)
                column = replace(column, cells=pd.concat([column.cells, numbers]))
            cells[column.name] = column.take(codes)
        return self.tables[side].build_frame(profiles.index, cells)

    @cached_property
    def accepts_unknown(self) -> bool:
        blank = Profiles.from_profiles([Profile()])
        try:
            self.score(blank, blank)
        except WhyRecError:
            return False
        return True

    def get_scale(self) -> Scale:
        return self._scale

    @cached_property
    def _scale(self) -> Scale:
        if self.kind == "score":
            return Scale.from_plain_scores(self.split, self.score_pairs, self._sentinels)
        rare_share = np.mean(to_probability(self._sample_outputs) < 0.01)
        is_rare = self.kind == "probability" and rare_share > 0.9
        scale = Scale.from_split(self.split)
        return replace(scale, sentinels=self._sentinels, is_rare=bool(is_rare))

    def get_player(self, token: int) -> Player:
        if token >= len(self.vocabulary):
            return self.custom_numbers[token].player
        return self.vocabulary.get_player(token)

    def get_token(self, player: Player) -> int:
        """Accepts a raw cell, any number for a numeric column, or one of the dataset's bins."""
        side: Side = "user" if player.side == "user" else "item"
        block = self.vocabulary.blocks.get(player[:2])
        if block is None or player.value in block[1]:
            return self.vocabulary.get_token(player)
        column, table = self.tables[side].columns[player.field], self.split.data.get_table(side)
        if player.field in table:
            in_bin = (table[player.field] == player.value).to_numpy(bool, na_value=False)
            if len(codes := column.codes[in_bin & (column.codes >= 0)]):
                if pd.api.types.is_numeric_dtype(column.cells):
                    codes = codes[np.argsort(column.cells.iloc[codes].to_numpy())]
                return block[0] + int(codes[len(codes) // 2])
        number = float(pd.to_numeric(player.value, errors="coerce"))
        if not np.isfinite(number) or column.cells.dtype.kind not in "iuf":
            return self.vocabulary.get_token(player)
        if column.cells.dtype.kind != "f" and not number.is_integer():
            raise WhyRecError(f"{player.field} holds whole numbers, so it cannot be {number:g}.")
        if (is_equal := (column.cells == number).to_numpy(bool)).any():
            return block[0] + int(is_equal.argmax())
        return self.custom_numbers.get_token(player, number)

    def get_profile_token(self, profile: Profile, player: Player) -> int:
        """An entity's raw cell also matches the label of the dataset's bin that contains it."""
        table = self.split.data.get_table("user" if player.side == "user" else "item")
        tokens = [token for token in profile.values if self.get_player(token).field == player.field]
        is_listed = player.field in table and profile.origin >= 0
        if tokens and is_listed and table[player.field].iloc[profile.origin] == player.value:
            return tokens[0]
        return self.get_token(player)

    def add_value(self, values: tuple[int, ...], player: Player) -> tuple[int, ...]:
        """A cell holds one value, so `player` replaces its field's token."""
        other_tokens = (token for token in values if self.get_player(token).field != player.field)
        return (*other_tokens, self.get_token(player))
