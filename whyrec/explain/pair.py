"""A query for one user and one item, and what takes a single model call to answer."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from whyrec.context import RunContext
from whyrec.data.dataset import SIDES, Side
from whyrec.explain.edits import Edits, build_profile
from whyrec.models.policy import COLD_START_PENALTY, compute_popularity_offsets
from whyrec.models.profiles import UNKNOWN_INDEX, Pair
from whyrec.progress import ProgressCallback, ignore_progress
from whyrec.run_statistics.interactions import Outcome
from whyrec.run_statistics.ranker import Rank


@dataclass(frozen=True)
class PairQuery:
    """A user id and an item id, with edits. None is a synthetic entity, made of the edits."""

    user: str | None
    item: str | None
    edits: Edits = field(default_factory=Edits)


class ScoredPair:
    """A query bound to a run. Each result is computed on first access."""

    def __init__(self, context: RunContext, query: PairQuery) -> None:
        self.context, self.query, self.edits = context, query, query.edits
        self.user, self.item = (
            None if entity_id is None else str(entity_id) for entity_id in (query.user, query.item)
        )
        self.pair = Pair(
            build_profile(context.model, "user", self.user, self.edits),
            build_profile(context.model, "item", self.item, self.edits),
        )
        self._ranks: dict[bool, Rank] = {}

    def with_query(self, query: PairQuery) -> Self:
        """Another query on the same run, with the same options."""
        return type(self)(self.context, query)

    def with_edits(self, edits: Edits) -> Self:
        """The same query, with `edits` replacing its own at the same time `as_of`."""
        return self.with_query(replace(self.query, edits=edits.with_time(self.edits.as_of)))

    @property
    def indexes(self) -> tuple[int | None, int | None]:
        """The user's and the item's index in the dataset; None for a synthetic one."""
        user, item = (None if side.origin == UNKNOWN_INDEX else side.origin for side in self.pair)
        return user, item

    @cached_property
    def output(self) -> float:
        """The model's raw value: log-odds, the unclipped rating, or a plain score."""
        return float(self.context.model.score(*self.pair.batch)[0])

    @property
    def score(self) -> float:
        """The output on the scale that is displayed."""
        return float(self.context.scale.to_score(self.output))

    @property
    def base(self) -> float:
        """The mean output of the background pairs."""
        return self.context.baseline.base

    @cached_property
    def for_everyone(self) -> float:
        """The mean output of this item for the background users."""
        return self.context.baseline.compute_item_mean(self.pair.item)

    @property
    def verdict(self) -> bool:
        """Whether the output reaches the scale's threshold."""
        return self.output >= self.context.scale.threshold

    @property
    def outcome(self) -> Outcome:
        """The dataset's interaction for this pair, if any, and its part of the split."""
        return self.context.ranker.get_outcome(*self.indexes)

    @property
    def cold_start_sides(self) -> list[Side]:
        """The sides for which the model has no interactions."""
        return [
            side
            for side, profile in zip(SIDES, self.pair, strict=True)
            if self.context.model.is_cold(side, profile.origin) and not profile.history_edits.added
        ]

    @property
    def is_new_to_user(self) -> bool:
        """Whether the item is a candidate for the user's list, which excludes seen items."""
        user, item = self.indexes
        return item is None or bool(self.context.ranker.get_unseen_mask(user, self.edits)[item])

    @cached_property
    def list_offsets(self) -> np.ndarray:
        """The offsets of the user's default list: one per item, then one for a synthetic item."""
        ranker = self.context.ranker
        if self.user is not None or not self.edits.add_history:
            return np.zeros(ranker.item_count + 1)
        synthetic_mean = self.for_everyone if self.item is None else 0
        item_means = np.append(ranker.item_means, synthetic_mean)
        return compute_popularity_offsets(item_means, COLD_START_PENALTY)

    def compute_rank(
        self, unseen_only: bool = False, progress: ProgressCallback = ignore_progress
    ) -> Rank:
        """The item's rank by output among all items, or its rank in the user's default list."""
        if unseen_only not in self._ranks:
            ranker, (user, item) = self.context.ranker, self.indexes
            if unseen_only:
                mask = ranker.get_unseen_mask(user, self.edits)
                rank = ranker.compute_list_rank(
                    self.pair.user, item, self.output, mask, progress, self.list_offsets
                )
            else:
                rank = ranker.compute_rank(self.pair.user, item, self.output, None, progress)
            self._ranks[unseen_only] = rank
        return self._ranks[unseen_only]

    def compute_ranks(self, progress: ProgressCallback = ignore_progress) -> tuple[int, int]:
        """The item's position among all items, and among those that are new to the user."""
        return self.compute_rank(False, progress).position, self.compute_rank(True).position

    @property
    def list_rank(self) -> int:
        """The position among unseen items; for a seen item, among all."""
        return self.compute_rank(self.is_new_to_user).position
