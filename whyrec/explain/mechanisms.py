"""A model's mechanism weights for one pair, aligned with the explainer's players and effects."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from whyrec.data.dataset import ID
from whyrec.explain.explainer import PairExplainer
from whyrec.models.inspector import AttentionEdge
from whyrec.models.profiles import Profiles

REFERENCE_PAIR_COUNT = 256
"""The number of background pairs that a pair's weights are compared with."""


class MechanismAnalysis:
    def __init__(self, explainer: PairExplainer) -> None:
        self.explainer, self.context = explainer, explainer.context
        self.inspector = self.context.model.create_inspector(explainer.pair)

    @cached_property
    def player_indices(self) -> np.ndarray:
        """Per node of the inspector, its index in `explainer.players`."""
        indices = {
            player[:2] if player.field == ID else tuple(player): index
            for index, player in enumerate(self.explainer.players)
        }
        return np.array([indices[node.key] for node in self.inspector.nodes], int)

    @property
    def importance_mechanism(self) -> str | None:
        return self.inspector.importance_mechanism

    @cached_property
    def internals(self) -> dict[str, Any]:
        return self.inspector.get_internals(self.context.names)

    @cached_property
    def edges(self) -> list[AttentionEdge]:
        """The attention weights, with `source` and `target` as indices into the players."""
        players = self.player_indices.tolist()
        return [
            edge._replace(source=players[edge.source], target=players[edge.target])
            for edge in self.inspector.get_edges()
        ]

    def get_background(self) -> tuple[Profiles, Profiles]:
        model, background = self.context.model, self.context.baseline.background
        return (
            model.get_profiles("user", background.users[:REFERENCE_PAIR_COUNT]),
            model.get_profiles("item", background.items[:REFERENCE_PAIR_COUNT]),
        )

    def get_relative_weights(self, mechanism: str) -> np.ndarray:
        """Per player, its weight relative to its side's mean; NaN if it has none."""
        weights = np.full(len(self.explainer.players), np.nan)
        weights[self.player_indices] = self.inspector.get_relative_weights(mechanism)
        return weights

    def compute_agreement(self, mechanism: str) -> float | None:
        """Spearman's correlation of the weights with the absolute effects; None if undefined."""
        if mechanism == "history_attention" and mechanism in self.context.model.mechanisms:
            table = pd.DataFrame(self.internals[mechanism]["user"], columns=["id", "weight"])
            effects = self.explainer.history_effects.set_index("item_id")["effect"]
            table["effect"] = table["id"].map(effects)
        else:
            weights = self.get_relative_weights(mechanism)
            table = pd.DataFrame({"weight": weights, "effect": self.explainer.effects})
        table = table[["weight", "effect"]].dropna().astype(float).abs()
        if len(table) < 3 or np.ptp(table.to_numpy(), axis=0).min() < 1e-7:
            return None
        return float(table.corr("spearman").to_numpy()[0, 1])
