"""Top-k lists, audiences and ranks of one model."""

import threading
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from cachetools import LRUCache, cachedmethod

from whyrec.data.dataset import SIDES, Side
from whyrec.evaluation.top_k import (
    PADDING_INDEX,
    TopKLists,
    select_top_k,
    select_top_k_lists,
    split_into_blocks,
)
from whyrec.models.contract import Scorer
from whyrec.models.policy import BoundPolicy, Policy
from whyrec.models.policy_scorer import apply_policy
from whyrec.models.profiles import Profile, Profiles
from whyrec.progress import ProgressCallback, ignore_progress
from whyrec.run_statistics.baseline import Baseline
from whyrec.run_statistics.interactions import InteractionLookup
from whyrec.run_statistics.item_means import compute_item_means
from whyrec.run_statistics.retrieval import Retriever, search_top_k
from whyrec.store import analyses

_ITEMS_PER_PROGRESS_STEP = 30_000
_MAX_CACHED_OUTPUTS, _MAX_CACHED_USERS = 8_000_000, 256
_RELATIVE_ROUNDING_ERROR = 1e-5
ITEM_MEANS_TABLE = "item-means"
MIN_RETRIEVAL_TARGETS, MIN_RETRIEVAL_PAIRS = 20_000, 1_000_000
"""The first stage repays its fit from this many targets per query, or this many pairs per job."""
_MAX_LIMITED_LIST_LENGTH = 100
_MAX_DIRECT_CANDIDATES = 2_000
_RANK_HEAD_SIZE, _RANK_STRATUM_COUNT = 2_000, 1_500


def _get_user_key(ranker: Ranker, user: Profile, *args: object, **kwargs: object) -> Profile:
    return user


class _ScoredItems(NamedTuple):
    items: np.ndarray
    outputs: np.ndarray
    weights: np.ndarray
    """The number of catalogue items that each one represents."""


class Variant(NamedTuple):
    """One way to rank a block of users."""

    candidate_mask: np.ndarray
    """[users, items]."""
    offsets: np.ndarray
    """Per item, what is added to its outputs."""


class Rank(NamedTuple):
    position: int
    """From 1. Tied items are in catalogue order, as in a list."""
    tie_count: int = 0
    """The number of other items with the same output."""
    is_estimated: bool = False
    is_blocked: bool = False
    """Whether a policy keeps the item out of the list. It then ranks after all other items."""


class Ranker(InteractionLookup):
    """Thread-safe, because all explanations and lists of a run share one."""

    def __init__(
        self,
        model: Scorer,
        directory: Path | None = None,
        table_prefix: str = "",
        parent: Ranker | None = None,
    ) -> None:
        """With a policy or an intervention, `parent` is the ranker of the unchanged model."""
        super().__init__(model)
        self.baseline = Baseline(model)
        self._directory, self._table_prefix, self._parent = directory, table_prefix, parent
        self._constraints = model.policy.constraints if model.policy else None
        cache_size = int(np.clip(_MAX_CACHED_OUTPUTS // self.item_count, 2, _MAX_CACHED_USERS))
        self._catalogue_cache: LRUCache[Profile, np.ndarray] = LRUCache(cache_size)
        self._sample_cache: LRUCache[Profile, _ScoredItems] = LRUCache(_MAX_CACHED_USERS)
        self._lock = threading.Lock()

    @cached_property
    def holdout_ranker(self) -> Ranker:
        """The ranker of the model that was trained without the held-out rows."""
        if self.model.holdout_model is self.model:
            return self
        parent = self._parent and self._parent.holdout_ranker
        return Ranker(self.model.holdout_model, self._directory, "holdout-", parent)

    def with_policy(self, policy: Policy) -> Ranker:
        """Return the ranker of this model with `policy` applied. It shares the first stage."""
        bound_policy = BoundPolicy(policy, self.data, lambda: self.item_means)
        holdout_policy = BoundPolicy(policy, self.data, lambda: self.holdout_ranker.item_means)
        return Ranker(apply_policy(self.model, bound_policy, holdout_policy), parent=self)

    @cached_property
    def item_means(self) -> np.ndarray:
        """Each item's output for everyone, before any policy or intervention."""
        if self._parent:
            return self._parent.item_means

        def compute_table() -> pd.DataFrame:
            return pd.DataFrame(
                {"mean": compute_item_means(self.baseline, self.retrievers["user"])}
            )

        name = self._table_prefix + ITEM_MEANS_TABLE
        return analyses.read_or_compute_table(self._directory, name, compute_table)[
            "mean"
        ].to_numpy()

    @cached_property
    def retrievers(self) -> dict[Side, Retriever]:
        """The first stage for the queries of each side."""
        if self._parent:
            return self._parent.retrievers
        arguments = self.baseline.background, self._directory, self._table_prefix
        return {side: Retriever(self.model, side, *arguments) for side in SIDES}

    def uses_retrieval(self, query_count: int = 1, side: Side = "user") -> bool:
        """Whether a job of `query_count` queries is large enough to try the first stage."""
        target_count = self.item_count if side == "user" else len(self.data.users)
        is_large = target_count >= MIN_RETRIEVAL_TARGETS
        is_large |= query_count * target_count >= MIN_RETRIEVAL_PAIRS
        return is_large and not self.model.intervention and self.retrievers[side].is_available

    def _get_expansion(
        self, query_count: int, side: Side = "user", progress: ProgressCallback = ignore_progress
    ) -> int | None:
        """Return the argument of `search_top_k`, or None if the job must be scored exactly."""
        if not self.uses_retrieval(query_count, side):
            return None
        return self.retrievers[side].get_index(progress).expansion

    def _approximate_outputs(self, users: Profiles) -> np.ndarray:
        outputs = self.retrievers["user"].approximate_outputs(users)
        return outputs + self.model.policy.offsets[:-1] if self.model.policy else outputs

    def _retrieve_items(
        self, users: Profiles, variant: Variant, k: int, expansion: int
    ) -> TopKLists:
        candidate_mask, offsets = variant

        def score_candidates(rows: np.ndarray, items: np.ndarray) -> np.ndarray:
            item_profiles = self.model.get_profiles("item", items)
            return self.model.score(users.select_pair_rows(rows), item_profiles) + offsets[items]

        approximations = self._approximate_outputs(users) + offsets.astype(np.float32)
        if self._constraints:
            candidate_mask = candidate_mask & self._constraints.eligible_mask
        return search_top_k(
            approximations, candidate_mask, k, expansion, score_candidates, self._constraints
        )

    @cachedmethod(attrgetter("_catalogue_cache"), _get_user_key, attrgetter("_lock"))
    def score_catalogue(
        self, user: Profile, progress: ProgressCallback = ignore_progress
    ) -> np.ndarray:
        """Return the exact output of every item for `user`, as a read-only array."""
        parts = []
        for start in range(0, self.item_count, _ITEMS_PER_PROGRESS_STEP):
            if self.item_count > _ITEMS_PER_PROGRESS_STEP:
                progress(start / self.item_count, f"ranking {self.item_count:,} items")
            stop = min(start + _ITEMS_PER_PROGRESS_STEP, self.item_count)
            parts.append(self.score_items(user, np.arange(start, stop)))
        outputs = np.concatenate(parts)
        outputs.setflags(write=False)
        return outputs

    def score_items(self, user: Profile, items: np.ndarray) -> np.ndarray:
        """Return the exact outputs of the `items` with these indices for `user`."""
        item_profiles = self.model.get_profiles("item", items)
        return self.model.score(Profiles.from_profiles([user]), item_profiles)

    def select_top_items(
        self,
        user: Profile,
        candidate_mask: np.ndarray,
        k: int,
        progress: ProgressCallback = ignore_progress,
        offsets: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices and outputs of the top `k` items within `candidate_mask`.

        Per-item `offsets` change the order, but not the outputs that are returned.
        """
        candidates, k = np.flatnonzero(candidate_mask), min(k, self.item_count)
        offsets = np.zeros(self.item_count) if offsets is None else offsets
        is_small = len(candidates) <= min(self.item_count // 4, _MAX_DIRECT_CANDIDATES)
        if is_small:
            outputs = np.zeros(self.item_count)
            outputs[candidates] = self.score_items(user, candidates) if len(candidates) else 0
        elif expansion := self._get_expansion(1, "user", progress):
            users = Profiles.from_profiles([user])
            lists = self._retrieve_items(
                users, Variant(candidate_mask[None], offsets), k, expansion
            )
            items, outputs = (values[lists.items != PADDING_INDEX] for values in lists)
            return items, outputs - offsets[items]
        else:
            outputs = self.score_catalogue(user, progress)
        items = select_top_k(outputs + offsets, candidate_mask, k, self._constraints)
        return items, outputs[items]

    def rank_users(
        self, users: np.ndarray, candidate_mask: np.ndarray, k: int, job_size: int = 1
    ) -> TopKLists:
        """Return the top `k` of a block of `users`, within `candidate_mask` [users, items].

        `job_size` is the number of users in all blocks, which decides on the first stage.
        """
        variant = Variant(candidate_mask, np.zeros(self.item_count))
        return self.rank_variants(users, [variant], k, job_size)[0]

    def rank_variants(
        self, users: np.ndarray, variants: list[Variant], k: int, job_size: int
    ) -> list[TopKLists]:
        """Return `rank_users` for each of `variants`. With exact scoring, they share one pass."""
        if expansion := self._get_expansion(job_size):
            profiles = self.model.get_profiles("user", users)
            return [self._retrieve_items(profiles, variant, k, expansion) for variant in variants]
        any_mask = np.logical_or.reduce([variant.candidate_mask for variant in variants])
        blocks = split_into_blocks(np.arange(len(users)), self.item_count)
        grid = np.vstack([self.model.score_grid(users[rows], any_mask[rows]) for rows in blocks])
        return [
            select_top_k_lists(grid + offsets, candidate_mask, k, self._constraints)
            for candidate_mask, offsets in variants
        ]

    def select_top_users(
        self, item: int, candidate_mask: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices and outputs of the top `k` users within `candidate_mask`."""
        items, k = np.array([item]), min(k, len(candidate_mask))
        if self._constraints and not self._constraints.eligible_mask[item]:
            return np.empty(0, int), np.empty(0)
        if expansion := self._get_expansion(1, "item"):
            profiles = self.model.get_profiles("item", items)
            approximations = self.retrievers["item"].approximate_outputs(profiles)
            lists = search_top_k(
                approximations,
                candidate_mask[None],
                k,
                expansion,
                lambda _, users: self.model.score_pairs(users, items),
            )
            is_listed = lists.items != PADDING_INDEX
            return lists.items[is_listed], lists.outputs[is_listed]
        users = np.flatnonzero(candidate_mask)
        outputs = self.model.score_pairs(users, items) if len(users) else np.empty(0)
        positions = select_top_k(outputs, np.ones(len(users), bool), k)
        return users[positions], outputs[positions]

    @cachedmethod(attrgetter("_sample_cache"), _get_user_key, attrgetter("_lock"))
    def _score_stratified_sample(self, user: Profile) -> _ScoredItems:
        """Score the head of the first stage's order, and one item of each stratum of its tail."""
        order = np.argsort(-self._approximate_outputs(Profiles.from_profiles([user]))[0])
        head_size = min(_RANK_HEAD_SIZE, self.item_count)
        tail_bounds = np.geomspace(head_size, self.item_count, _RANK_STRATUM_COUNT).round()
        bounds = np.union1d(np.arange(head_size), tail_bounds.astype(int))
        items = order[(bounds[:-1] + bounds[1:]) // 2]
        return _ScoredItems(items, self.score_items(user, items), np.diff(bounds))

    def compute_rank(
        self,
        user: Profile,
        item: int | None,
        output: float | None = None,
        candidate_mask: np.ndarray | None = None,
        progress: ProgressCallback = ignore_progress,
        offsets: np.ndarray | None = None,
    ) -> Rank:
        """Return the rank of `item` within `candidate_mask`, which defaults to all items.

        An edited or synthetic item needs its `output`; the latter's `item` is None. `offsets`
        are added to the outputs: one per item, and a last one for a synthetic item.
        """
        if expansion := self._get_expansion(1, "user", progress):
            items, outputs, weights = self._score_stratified_sample(user)
        else:
            items, outputs = np.arange(self.item_count), self.score_catalogue(user, progress)
            weights = np.ones(self.item_count, int)
        is_other = items != item
        # Rounding differs between batches, so the value that a list would use is preferred.
        for listed_output in outputs[~is_other]:
            if output is None or self._is_rounding_error(output, listed_output):
                output = listed_output
        if output is None:
            output = self.score_items(user, np.array([item]))[0]
        if offsets is not None:
            outputs = outputs + offsets[items]
            output = output + offsets[-1 if item is None else item]
        is_candidate = is_other if candidate_mask is None else is_other & candidate_mask[items]
        is_tied = is_candidate & (outputs == output)
        is_ahead = is_candidate & (outputs > output)
        is_ahead |= is_tied & (items < (self.item_count if item is None else item))
        # As in `search_top_k`: the head must reach well beyond the last item that is ahead.
        reach = np.flatnonzero(is_ahead).max(initial=0)
        is_estimated = bool(expansion and expansion * reach > _RANK_HEAD_SIZE)
        return Rank(1 + int(weights[is_ahead].sum()), int(weights[is_tied].sum()), is_estimated)

    def compute_list_rank(
        self,
        user: Profile,
        item: int | None,
        output: float,
        candidate_mask: np.ndarray,
        progress: ProgressCallback = ignore_progress,
        offsets: np.ndarray | None = None,
    ) -> Rank:
        """As `compute_rank`, but in a list that obeys the policy's exclusions and limits."""
        if not (policy := self.model.policy):
            return self.compute_rank(user, item, output, candidate_mask, progress, offsets)
        blocked_rank = Rank(int(candidate_mask.sum()), is_blocked=True)
        if item is not None and not policy.constraints.eligible_mask[item]:
            return blocked_rank
        candidate_mask = candidate_mask & policy.constraints.eligible_mask
        rank = self.compute_rank(user, item, output, candidate_mask, progress, offsets)
        if item is None or not policy.limit_rules:
            return rank
        offsets = np.zeros(self.item_count + 1) if offsets is None else offsets
        candidate_mask[item] = False
        list_length = min(rank.position, _MAX_LIMITED_LIST_LENGTH)
        items, outputs = self.select_top_items(
            user, candidate_mask, list_length, progress, offsets[:-1]
        )
        items_ahead = items[outputs + offsets[items] > output + offsets[item]]
        if policy.find_reached_limits(item, items_ahead):
            return blocked_rank
        if len(items_ahead) == _MAX_LIMITED_LIST_LENGTH:
            return Rank(rank.position, is_estimated=True)
        return Rank(len(items_ahead) + 1)

    def _is_rounding_error(self, output: float, other_output: float) -> bool:
        magnitude = abs(output) if self._has_plain_scores else max(abs(output), 1)
        return abs(output - other_output) <= _RELATIVE_ROUNDING_ERROR * magnitude

    @cached_property
    def _has_plain_scores(self) -> bool:
        return self.model.get_scale().kind == "score"
