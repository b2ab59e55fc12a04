"""The shared implementation of `Scorer.with_intervention`."""

import copy
from abc import abstractmethod
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Self, cast

import numpy as np

from whyrec.data.dataset import ID
from whyrec.data.vocabulary import Player
from whyrec.errors import UnknownNameError, WhyRecError
from whyrec.models.intervention import Intervention, NodeKey
from whyrec.models.trainable import Recommender

_MAX_CACHED_INTERVENTIONS = 8


class IntervenableRecommender(Recommender):
    """An intervened scorer is a shallow copy: it shares the weights, and has its own cache."""

    network_intervention: Any
    """`intervention` in tokens and tensors, as the network's forward pass takes it."""

    @abstractmethod
    def compile_intervention(self, intervention: Intervention) -> Any:
        """Return the `network_intervention`, or raise if the network does not support it."""

    def changes_id_vectors(self, intervention: Intervention) -> bool:
        """Whether `intervention` invalidates the cached id vectors."""
        return False

    def with_intervention(self, intervention: Intervention) -> Self:
        create_copy: Callable[[Intervention], Self] = self.cache.setdefault(
            "interventions", lru_cache(_MAX_CACHED_INTERVENTIONS)(self._create_copy)
        )
        return create_copy(intervention) if intervention else self

    def _create_copy(self, intervention: Intervention) -> Self:
        for mechanism in intervention.uniform:
            if mechanism not in self.mechanisms:
                raise UnknownNameError("mechanism of this run", mechanism, self.mechanisms)
        merged = self.intervention.merge(intervention)
        scorer = copy.copy(self)
        scorer.cache, scorer.intervention = {}, merged
        scorer.network_intervention = self.compile_intervention(merged)
        if not self.changes_id_vectors(intervention):
            scorer.cache = {key: self.cache[key] for key in list(self.cache) if is_id_table(key)}
        return scorer

    @property
    def holdout_model(self) -> Recommender:
        holdout_model = cast(Self, super().holdout_model)
        if holdout_model is self:
            return self
        return holdout_model.with_intervention(self.intervention)

    def get_node_tokens(self, node: NodeKey) -> np.ndarray:
        """The tokens that `node` selects. The id's node has token 0 in every graph."""
        side, field, *value = node
        if value:
            return np.array([self.get_token(Player(side, field, *value))])
        if field == ID:
            return np.zeros(1, int)
        if (side, field) not in self.vocabulary.blocks:
            fields = [name for owner, name in self.vocabulary.blocks if owner == side]
            raise UnknownNameError(f"{side} field", field, fields)
        first_token, values = self.vocabulary.blocks[side, field]
        return first_token + np.arange(len(values))


def is_id_table(cache_key: object) -> bool:
    return isinstance(cache_key, tuple) and cache_key[0] == "residuals"


def reject_parameter(name: str, value: object, reason: str) -> None:
    """Raise if the intervention parameter `name` has a non-empty `value`."""
    if value:
        raise WhyRecError(f"This run does not support {name}: {reason}.")
