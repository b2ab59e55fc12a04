"""Training, validation and test splits.

Draws use NumPy's `RandomState`, whose stream is frozen, so a stored run's negatives stay the same.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from whyrec.data.dataset import Dataset
from whyrec.data.negatives import NegativeSampler
from whyrec.errors import WhyRecError

Task = Literal["ranking", "rating"]
SplitMethod = Literal["per-user", "random", "cutoff", "time", "given", "new-users", "new-items"]
UNUSED, TRAIN, VALIDATION, TEST = -1, 0, 1, 2
PART_NAMES = {"train": TRAIN, "validation": VALIDATION, "test": TEST}
MIN_SPLIT_ROWS = 20
MIN_CUTOFF_ROWS = {TEST: 20, VALIDATION: 10}
"""The cut-off split is the default only if it holds out this many rows, or positives."""
TEMPORAL_METHODS = ("cutoff", "time")

METHODS: dict[str, str] = {
    "per-user": "60/20/20 at random within each user",
    "random": "80/10/10 at random",
    "cutoff": "80/10/10 by time, with one cut-off for all users",
    "time": "each user's latest rows held out",
    "given": "the data's own split",
    "new-users": "a fifth of the users held out altogether",
    "new-items": "a fifth of the items held out altogether",
}


class Examples(NamedTuple):
    """Pairs with their targets. `rows` are their interactions; −1 marks a sampled negative."""

    users: np.ndarray
    items: np.ndarray
    targets: np.ndarray
    rows: np.ndarray

    def take(self, selection: np.ndarray) -> Examples:
        return Examples(*(column[selection] for column in self))


def samples_negatives(data: Dataset, task: Task) -> bool:
    has_labels = "label" in data.interactions and not data.description.protocol.sample_negatives
    return task == "ranking" and not has_labels


def compute_targets(data: Dataset, task: Task) -> np.ndarray:
    """Return each interaction's rating, or for ranking whether it is a positive."""
    table, protocol = data.interactions, data.description.protocol
    if task == "rating":
        if not data.has_ratings:
            raise WhyRecError(f"{data.name} has no ratings to predict. Use the task 'ranking'.")
        return table["rating"].to_numpy(np.float32)
    if "label" in table:
        return table["label"].to_numpy(np.float32)
    if data.has_ratings and protocol.liked is not None and not protocol.every_row_positive:
        return (table["rating"].to_numpy(float) >= protocol.liked).astype(np.float32)
    return np.ones(len(table), np.float32)


@dataclass(frozen=True, eq=False)
class Split:
    data: Dataset
    task: Task
    method: SplitMethod
    seed: int
    parts: np.ndarray
    """Per interaction: TRAIN, VALIDATION, TEST or UNUSED."""

    @property
    def has_sampled_negatives(self) -> bool:
        return samples_negatives(self.data, self.task)

    @property
    def protocol(self) -> str:
        negatives = ", with one sampled negative per positive" if self.has_sampled_negatives else ""
        return METHODS[self.method] + negatives

    @cached_property
    def targets(self) -> np.ndarray:
        return compute_targets(self.data, self.task)

    @property
    def has_held_out(self) -> bool:
        return bool((self.parts > TRAIN).any())

    def merge_into_training(self) -> Split:
        """Return the split with its validation and test rows moved to training."""
        return replace(self, parts=self.parts.clip(max=TRAIN))

    def get_interactions(self, part: int) -> Examples:
        """Return the interactions in `part`; with sampled negatives, only its positives."""
        mask = self.parts == part
        if self.has_sampled_negatives:
            mask &= self.targets > 0
        rows = np.flatnonzero(mask)
        users, items = self.data.pairs
        return Examples(users[rows], items[rows], self.targets[rows], rows)

    def get_examples(self, part: int) -> Examples:
        """Return the evaluation examples of `part`: its interactions and any sampled negatives."""
        interactions = self.get_interactions(part)
        if not self.has_sampled_negatives or not len(interactions.rows):
            return interactions
        users, items = self._negatives[part]
        negatives = users, items, np.zeros(len(users), np.float32), np.full(len(users), -1)
        return Examples(*map(np.concatenate, zip(interactions, negatives, strict=True)))

    @cached_property
    def _negatives(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """The (users, items) of each held-out part. No pair is repeated, within or across parts."""
        users, items = self.data.pairs
        positive = self.targets > 0
        if self.method == "new-items":
            # Negatives are cold items too; otherwise detecting cold items would score well.
            return {
                part: self._sample_negatives(
                    users, items, positive & (self.parts == part), (part,)
                )[part]
                for part in (VALIDATION, TEST)
            }
        if _filters_items(self.data, self.method):
            # The model has no embedding for a filtered item, so it is a trivial negative.
            positive = positive & (np.bincount(items, self.parts != UNUSED) > 0)[items]
        return self._sample_negatives(users, items, positive, (VALIDATION, TEST))

    def _sample_negatives(
        self, users: np.ndarray, items: np.ndarray, positive: np.ndarray, parts: tuple[int, ...]
    ) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        sampler = NegativeSampler(users[positive], items[positive])
        random = np.random.RandomState(self.seed + 1)
        rows = np.flatnonzero(positive & np.isin(self.parts, parts))
        rows = rows[random.permutation(len(rows))]
        row_users, negative_items = users[rows], np.full(len(rows), -1)
        pending = np.arange(len(rows))
        for _ in range(12):
            negative_items[pending] = sampler.draw(row_users[pending], random)
            _, first = np.unique((row_users << 32) + negative_items, return_index=True)
            pending = np.delete(np.arange(len(rows)), first)
            if not len(pending):
                break
        negative_items[pending] = -1
        masks = {part: (self.parts[rows] == part) & (negative_items >= 0) for part in parts}
        return {part: (row_users[mask], negative_items[mask]) for part, mask in masks.items()}


def choose_default_method(data: Dataset, task: Task, preferred: SplitMethod) -> SplitMethod:
    """Prefer the data's `split` column, then its timestamps, then the `preferred` method."""
    if "split" in data.interactions:
        return "given"
    if "timestamp" not in data.interactions or not data.description.protocol.split_by_time:
        return preferred
    targets = compute_targets(data, task)
    is_usable = _compute_usable_mask(data, task, "cutoff", targets)
    parts = _split_at_cutoffs(get_times(data)[is_usable])
    if task == "ranking":
        parts = parts[targets[is_usable] > 0]
    counts = np.bincount(parts, minlength=3)
    has_holdout = all(counts[part] >= minimum for part, minimum in MIN_CUTOFF_ROWS.items())
    # Coarse timestamps can force most of the rows into the held-out parts.
    return "cutoff" if has_holdout and 2 * counts[TRAIN] >= counts.sum() else "time"


def make_split(data: Dataset, task: Task, method: SplitMethod, seed: int = 0) -> Split:
    values = compute_targets(data, task)
    rows = np.flatnonzero(_compute_usable_mask(data, task, method, values))
    if len(rows) < MIN_SPLIT_ROWS:
        raise WhyRecError(
            f"{data.name} is too small to split: {len(rows)} rows can be used for {task}, "
            f"and at least {MIN_SPLIT_ROWS} are needed."
        )
    parts = np.full(len(values), UNUSED, np.int8)
    parts[rows] = _assign_parts(data, task, method, rows, values[rows], np.random.RandomState(seed))
    split = Split(data, task, method, seed, parts)
    for name, part in (("training", TRAIN), ("validation", VALIDATION)):
        if not len(split.get_interactions(part).rows):
            raise WhyRecError(
                f"{data.name} is too small to split ({METHODS[method]}): "
                f"no usable row is left for {name}."
            )
    return split


def _filters_items(data: Dataset, method: SplitMethod) -> bool:
    """Whether `min_ratings` applies to the ranking task too."""
    return method == "random" and bool(data.description.protocol.min_ratings) and data.has_ratings


def _compute_usable_mask(
    data: Dataset, task: Task, method: SplitMethod, values: np.ndarray
) -> np.ndarray:
    """Return the mask of the rows that pass the protocol's minimum counts."""
    protocol, (users, items) = data.description.protocol, data.pairs
    if task == "rating" or _filters_items(data, method):
        usable = data.interactions["rating"].notna().to_numpy().copy()
        while protocol.min_ratings:
            counts = [np.bincount(side, usable)[side] for side in (users, items)]
            below_minimum = usable & (np.minimum(*counts) < protocol.min_ratings)
            if not below_minimum.any():
                break
            usable &= ~below_minimum
        return usable
    has_min_positives = np.bincount(users, values > 0)[users] >= protocol.min_positives
    return has_min_positives & (values > 0) if samples_negatives(data, task) else has_min_positives


def _assign_parts(
    data: Dataset,
    task: Task,
    method: SplitMethod,
    rows: np.ndarray,
    values: np.ndarray,
    random: np.random.RandomState,
) -> np.ndarray:
    users, items = (side[rows] for side in data.pairs)
    shuffled = random.permutation(len(rows))
    column = "timestamp" if method in TEMPORAL_METHODS else {"given": "split"}.get(method)
    if column and column not in data.interactions:
        raise WhyRecError(f"The split {method!r} needs a {column} column; {data.name} has none.")
    if method == "given":
        parts = data.interactions["split"].map(PART_NAMES).to_numpy(np.int8)[rows]
        if not (parts == VALIDATION).any():
            parts[(parts == TRAIN) & (shuffled % 10 == 0)] = VALIDATION
        return parts
    if method in ("new-users", "new-items"):
        entities = users if method == "new-users" else items
        fold = random.permutation(entities.max() + 1)[entities] % 10
        return np.select([fold == 0, fold == 1], [VALIDATION, TEST], TRAIN)
    if method == "cutoff":
        return _split_at_cutoffs(get_times(data)[rows])
    if method == "random":
        return _split_groups(np.zeros_like(users), (shuffled,), 0.1, random)
    fraction = 0.1 if task == "rating" else 0.2
    if method == "time":
        return _split_groups(users, (shuffled, get_times(data)[rows]), fraction, random)
    return _split_groups(users * 2 + (values > 0), (shuffled,), 0.2, random)


def get_times(data: Dataset) -> np.ndarray:
    """Return each interaction's timestamp. A missing one is −∞, and so is never held out."""
    return np.nan_to_num(data.interactions["timestamp"].to_numpy(float), nan=-np.inf)


def _split_at_cutoffs(times: np.ndarray) -> np.ndarray:
    """Assign the latest 10% to TEST and the 10% before to VALIDATION. Ties stay together."""
    parts = np.full(len(times), TRAIN, np.int8)
    distinct_times, counts = np.unique(times, return_counts=True)
    for part in (TEST, VALIDATION):
        # The number of rows from each time onward. The earliest time always stays in training.
        later_counts = np.cumsum(counts[::-1])[::-1][1:]
        if len(later_counts):
            position = 1 + int(np.abs(later_counts - len(times) / 10).argmin())
            parts[(times >= distinct_times[position]) & (parts == TRAIN)] = part
            counts = counts[:position]
    return parts


def _split_groups(
    groups: np.ndarray, keys: tuple[np.ndarray, ...], fraction: float, random: np.random.RandomState
) -> np.ndarray:
    """Sort each group by `keys`; the last `fraction` is TEST, and the one before VALIDATION.

    Stochastic rounding keeps the fractions unbiased for small groups. Each group's first row is
    always TRAIN.
    """
    order = np.lexsort((*keys, groups))
    sizes = np.bincount(groups)
    from_end = np.empty(len(groups), np.int64)
    from_end[order] = np.cumsum(sizes)[groups[order]] - 1 - np.arange(len(groups))
    rounding = random.random_sample(len(sizes))
    test_counts = np.minimum(np.floor(sizes * fraction + rounding), sizes - 1)
    holdout_counts = np.minimum(np.floor(sizes * (2 * fraction) + rounding), sizes - 1)
    conditions = [from_end < test_counts[groups], from_end < holdout_counts[groups]]
    return np.select(conditions, [TEST, VALIDATION], TRAIN)
