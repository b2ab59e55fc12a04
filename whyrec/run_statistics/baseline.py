"""A run's outputs for typical users: the base, and each item's output for everyone."""

import threading
from collections.abc import Callable, Hashable
from functools import cached_property

import numpy as np
from cachetools import LRUCache, cachedmethod

from whyrec.data.splits import TRAIN
from whyrec.models.contract import Scorer
from whyrec.models.profiles import Profile, Profiles
from whyrec.shapley.background import sample_background

_CACHE_SIZE = 8_192


class Baseline:
    """Shared by all explanations of a run. Nothing here depends on the explained user."""

    def __init__(self, model: Scorer) -> None:
        self.model, split = model, model.split
        users, items = (
            np.flatnonzero(np.bincount(indices[split.parts == TRAIN]))
            for indices in split.data.pairs
        )
        self.background = sample_background(users, items, split.seed)
        self.users = model.get_profiles("user", self.background.users)
        self.cache: LRUCache = LRUCache(_CACHE_SIZE)
        self._lock = threading.Lock()

    @cached_property
    def outputs(self) -> np.ndarray:
        """The output of each background pair."""
        return self.model.score_pairs(self.background.users, self.background.items).astype(float)

    @cached_property
    def base(self) -> float:
        """The mean output of the background pairs."""
        return self.compute_mean(self.outputs)

    @cached_property
    def output_std(self) -> float:
        """The standard deviation of the outputs, which is the unit of effect thresholds."""
        return float(self.outputs.std()) or 1.0

    def compute_mean(self, outputs: np.ndarray) -> float:
        """The weighted mean of one output per background row."""
        return float(np.sum(outputs * self.background.weights))

    def compute_item_mean(self, item: Profile) -> float:
        """The item's output for everyone."""
        return self.compute_mean(self.get_item_outputs(item))

    def estimate_item_means(self, items: np.ndarray, user_count: int = 32) -> np.ndarray:
        """`compute_item_mean` of many item indices, from the first `user_count` users."""
        users = self.background.users[:user_count]
        outputs = self.model.score_pairs(np.tile(users, len(items)), np.repeat(items, len(users)))
        return outputs.reshape(len(items), -1).mean(1)

    def get_item_outputs(self, item: Profile) -> np.ndarray:
        """The item's output for each background user."""
        items = Profiles.from_profiles([item])
        return self.memoize(item, lambda: self.model.score(self.users, items).astype(float))

    @cachedmethod(lambda self: self.cache, lambda _, key, __: key, lambda self: self._lock)
    def memoize[Result](self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Cache the result of `compute`, which must not depend on the explained user."""
        return compute()
