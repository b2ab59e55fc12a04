"""The sample of real users and items from which an absent player takes its value."""

from typing import NamedTuple

import numpy as np

MAX_BACKGROUND_SIZE = 512


class BackgroundSample(NamedTuple):
    """Pairs of user and item indices, with weights that sum to 1."""

    users: np.ndarray
    items: np.ndarray
    weights: np.ndarray


def sample_background(users: np.ndarray, items: np.ndarray, seed: int) -> BackgroundSample:
    """Sample up to 512 `users` and `items`, paired so that all of a side have equal weight."""
    random = np.random.RandomState(seed)
    samples = [random.permutation(side)[:MAX_BACKGROUND_SIZE] for side in (users, items)]
    if len(samples[0]) * len(samples[1]) <= 2 * MAX_BACKGROUND_SIZE:
        users, items = (grid.ravel() for grid in np.meshgrid(*samples))
        weights = np.ones(len(users))
    else:
        # Both sequences partition one interval evenly. Each overlap of two cells is a pair,
        # weighted by its length.
        users, items = (_repeat_shuffled(sample, random) for sample in samples)
        user_bounds = np.arange(len(users) + 1) * len(items)
        item_bounds = np.arange(len(items) + 1) * len(users)
        bounds = np.union1d(user_bounds, item_bounds)
        users, items = users[bounds[:-1] // len(items)], items[bounds[:-1] // len(users)]
        weights = np.diff(bounds)
    # After the shuffle, any prefix is a uniform subsample.
    order = random.permutation(len(users))
    return BackgroundSample(users[order], items[order], weights[order] / weights.sum())


def _repeat_shuffled(indices: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    repeat_count = MAX_BACKGROUND_SIZE // len(indices)
    return np.concatenate([random.permutation(indices) for _ in range(repeat_count)])
