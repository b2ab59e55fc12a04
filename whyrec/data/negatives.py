"""Negative sampling: random items that are not candidates a user's positives."""

import numpy as np

type Random = np.random.Generator | np.random.RandomState

_MAX_REJECTION_ROUNDS = 16
_LAUNCH_ALPHA = 0.01
"""The probability of falsely detecting any launch, in a catalogue that never changed."""
# Up to this many user-item cells, a dense boolean matrix is the fastest membership test.
_MAX_DENSE_CELLS = 300_000_000


class NegativeSampler:
    """Uniform over the items that have a positive and are not that user's positives."""

    def __init__(self, users: np.ndarray, items: np.ndarray) -> None:
        self.pool, positions = np.unique(items, return_inverse=True)
        self._keys = np.sort(users * len(self.pool) + positions)
        self._counts = np.bincount(users)
        self._cells: np.ndarray | None = None
        if len(self._counts) * len(self.pool) <= _MAX_DENSE_CELLS:
            self._cells = np.zeros(len(self._counts) * len(self.pool), dtype=bool)
            self._cells[self._keys] = True

    def list_candidates(self, user: int) -> np.ndarray:
        """Return every item that can be sampled for `user`."""
        size = len(self.pool)
        start, end = np.searchsorted(self._keys, [user * size, (user + 1) * size])
        return np.delete(self.pool, self._keys[start:end] % size)

    def draw(self, users: np.ndarray, random: Random) -> np.ndarray:
        """Sample one item per entry of `users`; −1 for a user without a candidate."""
        samples = np.full(len(users), -1)
        pending = np.arange(len(users))
        for _ in range(_MAX_REJECTION_ROUNDS):
            positions = self._sample_positions(self.pool, len(pending), random)
            is_rejected = self._is_positive(users[pending] * len(self.pool) + positions)
            samples[pending[~is_rejected]] = self.pool[positions[~is_rejected]]
            pending = pending[is_rejected]
        for user in np.unique(users[pending]):
            rows = pending[users[pending] == user]
            candidates = self.list_candidates(user)
            if len(candidates):
                samples[rows] = candidates[self._sample_positions(candidates, len(rows), random)]
        return samples

    def draw_launched(
        self, users: np.ndarray, times: np.ndarray, launch_times: np.ndarray, random: Random
    ) -> np.ndarray:
        """Like `draw`, but reject the items whose `launch_times` are after the entry's time."""
        samples, pending = np.full(len(users), -1), np.arange(len(users))
        for _ in range(_MAX_REJECTION_ROUNDS):
            items = self.draw(users[pending], random)
            is_accepted = (items < 0) | (launch_times[items] <= times[pending])
            samples[pending[is_accepted]] = items[is_accepted]
            pending = pending[~is_accepted]
        return samples

    def _sample_positions(self, candidates: np.ndarray, count: int, random: Random) -> np.ndarray:
        return (random.random(count) * len(candidates)).astype(np.int64)

    def _is_positive(self, keys: np.ndarray) -> np.ndarray:
        if self._cells is not None:
            return self._cells[keys]
        return self._keys[np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)] == keys


class PopularitySampler(NegativeSampler):
    """Samples an item in proportion to its count to the power `exponent`.

    Most uniform negatives are rare items with negligible gradients. With importance weights, the
    expected loss equals that of uniform sampling, at a lower variance.
    """

    def __init__(self, users: np.ndarray, items: np.ndarray, exponent: float) -> None:
        super().__init__(users, items)
        user_indices, positions = np.divmod(self._keys, len(self.pool))
        probabilities = (np.bincount(positions) + 1.0) ** exponent
        probabilities = probabilities / probabilities.sum()
        self._probabilities = np.zeros(self.pool[-1] + 1)
        self._probabilities[self.pool] = probabilities
        candidate_mass = 1 - np.bincount(user_indices, probabilities[positions])
        self._mean_probability = candidate_mass / np.maximum(len(self.pool) - self._counts, 1)

    def compute_importance_weights(self, users: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """Return the uniform probability divided by the sampling probability; 0 for item −1."""
        return np.where(
            samples < 0, 0, self._mean_probability[users] / self._probabilities[samples]
        )

    def _sample_positions(self, candidates: np.ndarray, count: int, random: Random) -> np.ndarray:
        probabilities = self._probabilities[candidates]
        return random.choice(len(candidates), count, p=probabilities / probabilities.sum())


def estimate_launch_times(items: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return each item's first time if it was evidently unavailable before that, otherwise −∞.

    An item that was always available has all its k interactions in the last fraction f of the
    rows with probability f^k. So a rare item's late first interaction is not taken for a launch.
    """
    counts = np.bincount(items)
    first_times = np.full(len(counts), np.inf)
    np.minimum.at(first_times, items, times)
    later_fractions = 1 - np.searchsorted(np.sort(times), first_times) / len(times)
    is_launch = later_fractions**counts < _LAUNCH_ALPHA / len(counts)
    return np.where(is_launch, first_times, -np.inf)
