"""The attributions of one pair."""

from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from whyrec.context import RunContext
from whyrec.data.dataset import SIDES, Side
from whyrec.data.vocabulary import Player
from whyrec.errors import WhyRecError
from whyrec.explain import gradients, history
from whyrec.explain.game import Game
from whyrec.explain.history_split import HistorySplit, split_histories
from whyrec.explain.item_step import compute_inferred_effects, get_item_attributions
from whyrec.explain.pair import PairQuery, ScoredPair
from whyrec.explain.players import SidePlayers
from whyrec.explain.reasons import Reason, build_item_reasons, build_user_reasons
from whyrec.explain.selection import ReasonSelection
from whyrec.models.intervention import Intervention
from whyrec.shapley.estimators import (
    Attributions,
    compute_interaction_values,
    compute_shapley_values,
)

MAX_EXACT_PLAYERS = 14
"""Per side."""
MIN_SAMPLES, MAX_SAMPLES = 8, 100_000
REASON_COLUMNS = {
    "side": "str",
    "kind": "str",
    "label": "str",
    "effect": "float64",
    "error": "float64",
    "item_id": "str",
    "record_count": "float64",
    "typical_count": "float64",
    "example_item_id": "str",
    "inferred": "float64",
}
_MAX_FULL_INTERACTION_PLAYERS, _TOP_INTERACTION_PLAYERS = 14, 10
"""With more players than the first, interactions are computed among this many of the strongest."""


class PairExplainer(ScoredPair):
    """Shapley values in two steps: from `base` to `for_everyone`, and from there to `output`.

    Attributes:
        players: The user's, then the item's. Each side's id comes first.
    """

    def __init__(
        self,
        context: RunContext,
        query: PairQuery,
        exact: bool | None = None,
        samples: int | None = None,
    ) -> None:
        super().__init__(context, query)
        self._sampling = exact, samples
        self.sides = [
            SidePlayers(context.model, side, profile)
            for side, profile in zip(SIDES, self.pair, strict=True)
        ]
        self.players = [player for side in self.sides for player in side.players]
        self.tokens = [token for side in self.sides for token in side.tokens]
        if exact and (player_count := max(map(len, self.sides))) > MAX_EXACT_PLAYERS:
            raise WhyRecError(
                f"{player_count} players on one side are too many for exact=True; "
                f"the limit is {MAX_EXACT_PLAYERS}."
            )
        if samples is not None and not MIN_SAMPLES <= samples <= MAX_SAMPLES:
            raise WhyRecError(
                f"samples must be from {MIN_SAMPLES} to {MAX_SAMPLES:,}, not {samples}."
            )

    def with_query(self, query: PairQuery) -> Self:
        return type(self)(self.context, query, *self._sampling)

    @cached_property
    def labels(self) -> list[str]:
        """The display name of each player."""
        return [self.context.names.format_player(player) for player in self.players]

    @cached_property
    def game(self) -> Game:
        """The game among the players of both sides."""
        baseline = self.context.baseline
        game = Game(self.context.model, self.pair, baseline.background)
        game.set_initial_outputs("user", baseline.get_item_outputs(self.pair.item))
        return game

    @cached_property
    def user_attributions(self) -> Attributions:
        """The Shapley values of the user's players."""
        return compute_shapley_values(
            self.game.get_step_function("user"),
            len(self.sides[0]),
            self.game.background.weights,
            *self._sampling,
            other_norm=abs(self.for_everyone - self.base),
        )

    def get_step_attributions(self, side: Side) -> Attributions:
        """The Shapley values of one `side`'s players."""
        if side == "user":
            return self.user_attributions
        return get_item_attributions(self.context, self.pair.item, *self._sampling)

    @cached_property
    def effects(self) -> np.ndarray:
        """The Shapley value of each player."""
        return np.concatenate([self.get_step_attributions(side).values for side in SIDES])

    @property
    def errors(self) -> np.ndarray:
        """The standard error of each effect; 0 where it is exact."""
        return np.concatenate([self.get_step_attributions(side).errors for side in SIDES])

    @cached_property
    def inferred_effects(self) -> np.ndarray:
        """The part of each effect that comes from the id regression of a known item."""
        item_parts = compute_inferred_effects(self.context, self.sides[1], *self._sampling)
        return np.append(np.zeros(len(self.sides[0])), item_parts)

    @property
    def exact(self) -> bool:
        """Whether every coalition of each side's players was evaluated."""
        return all(self.get_step_attributions(side).exact for side in SIDES)

    def _build_player_table(self, **columns: np.ndarray) -> pd.DataFrame:
        table = pd.DataFrame(self.players, columns=list(Player._fields), dtype="str")
        table = table.assign(**columns)
        return table.sort_values("effect", key=lambda e: -e.abs(), kind="stable", ignore_index=True)

    @property
    def contributions(self) -> pd.DataFrame:
        """A row per player, by descending absolute effect."""
        return self._build_player_table(
            effect=self.effects, error=self.errors, inferred=self.inferred_effects
        )

    @property
    def by_field(self) -> pd.DataFrame:
        """Effects summed per field, with errors combined as if independent."""
        table = self._build_player_table(effect=self.effects, error=self.errors**2)
        aggregations = {"value": ", ".join, "effect": "sum", "error": "sum"}
        table = table.groupby(["side", "field"], as_index=False, sort=False).agg(aggregations)
        table["error"] **= 0.5
        return table.sort_values("effect", key=abs, ascending=False, ignore_index=True)

    @property
    def has_history(self) -> bool:
        """Whether the model reads any interactions of the user for this pair."""
        return self.sides[0].has_id and len(history.get_pair_history(self).neighbours) > 0

    @cached_property
    def history_split(self) -> HistorySplit | None:
        """The parts of the user's id; None without a history."""
        return split_histories([self])[0] if self.has_history else None

    @property
    def interest_effects(self) -> np.ndarray | None:
        """Per interest, its effect plus those of its single records; None without a history."""
        if (split := self.history_split) is None:
            return None
        interests = self.context.interests
        owners = np.append(
            np.arange(len(interests)), interests.item_interests[[*split.single_items]]
        )
        return np.bincount(owners, split.effects)

    @cached_property
    def _user_reasons(self) -> list[Reason]:
        return build_user_reasons(self, self.sides[0], self.user_attributions, self.history_split)

    @cached_property
    def _item_reasons(self) -> list[Reason]:
        inferred = self.inferred_effects[len(self.sides[0]) :]
        return build_item_reasons(self, self.sides[1], self.get_step_attributions("item"), inferred)

    def get_step_reasons(self, side: Side) -> list[Reason]:
        """One `side`'s reasons, by descending absolute effect."""
        return self._user_reasons if side == "user" else self._item_reasons

    @cached_property
    def selection(self) -> ReasonSelection:
        """The reasons that the summary names."""
        return ReasonSelection(self, self.get_step_reasons)

    @property
    def reasons(self) -> pd.DataFrame:
        """The item's reasons and then the user's. Their effects sum to `output - base`."""
        reasons = [*self._item_reasons, *self._user_reasons]
        table = pd.DataFrame(reasons, columns=Reason._fields)[list(REASON_COLUMNS)]
        in_summary = np.array([reason in self.selection.named for reason in reasons], bool)
        return table.astype(REASON_COLUMNS).assign(in_summary=in_summary)

    @cached_property
    def history_effects(self) -> pd.DataFrame:
        """The leave-one-out effect of each interaction in the user's history."""
        return history.compute_record_effects(self)

    @cached_property
    def history_groups(self) -> pd.DataFrame:
        """Per value of the item, the effect of removing all interactions that share it."""
        return history.compute_group_effects(self)

    @cached_property
    def interaction_matrix(self) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the players that are included, and their pairwise interactions."""
        player_count = len(self.players)
        included = np.arange(player_count)
        if player_count > _MAX_FULL_INTERACTION_PLAYERS:
            strongest = np.argsort(-np.abs(self.effects), kind="stable")
            included = np.sort(strongest[:_TOP_INTERACTION_PLAYERS])
        function, weights = self.game.evaluate_rows, self.game.background.weights
        return included, compute_interaction_values(function, player_count, included, weights)

    @property
    def interactions(self) -> pd.DataFrame:
        """A row per pair of players, by descending absolute interaction."""
        included, matrix = self.interaction_matrix
        rows = [
            (*self.players[included[a]], *self.players[included[b]], matrix[a, b])
            for a, b in zip(*np.triu_indices(len(included), 1), strict=True)
        ]
        rows.sort(key=lambda row: -abs(row[-1]))
        columns = [f"{name}_{suffix}" for suffix in "ab" for name in Player._fields]
        return pd.DataFrame(rows, columns=[*columns, "effect"])

    def compute_gradient_effects(
        self, background_size: int = gradients.BACKGROUND_SIZE, tolerance: float = 0.01
    ) -> np.ndarray:
        """Integrated Gradients per player, from `background_size` background rows.

        Each step's convergence error is at most `tolerance` times the outputs' standard deviation.
        """
        max_error = tolerance * self.context.baseline.output_std
        totals = self.output - self.for_everyone, self.for_everyone - self.base
        step_effects = [
            gradients.compute_integrated_gradients(
                self.game, side, total, background_size, max_error
            )
            for side, total in zip(SIDES, totals, strict=True)
        ]
        return np.concatenate(step_effects)

    @cached_property
    def integrated_gradients(self) -> pd.DataFrame:
        """Captum's attributions beside the Shapley values, with `attrs["convergence_error"]`."""
        effects = self.compute_gradient_effects()
        table = self._build_player_table(effect=effects, shapley=self.effects)
        table.attrs["convergence_error"] = abs(float(effects.sum()) - (self.output - self.base))
        return table

    def compute_uniform_output(self, mechanism: str) -> float:
        """The output with the weights of `mechanism` replaced by their mean."""
        model = self.context.model
        intervention = Intervention.parse({"uniform": [mechanism]})
        return float(model.with_intervention(intervention).score(*self.pair.batch)[0])
