"""Shapley values of a game whose absent players take their values from a background sample.

    φᵢ = Σ over S without i of |S|!(k − |S| − 1)!/k! × (v(S + i) − v(S))

where v(S) is the mean output over the background rows, with the players in S present.
"""

from collections.abc import Callable
from functools import cache
from math import comb
from typing import NamedTuple

import numpy as np

CoalitionFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Maps background rows [N] and coalition masks [N, k] to outputs [N]."""

TOLERANCE = 0.0125
"""Sampling stops when the L2 norm of the standard errors is this share of that of the values."""
_SUBSAMPLE_TOLERANCE = 0.009
"""Stricter, since the standard errors of a subsample are themselves noisy."""
MAX_MODEL_ROWS = 70_000
"""Sampling also stops before a stage that would score more rows than this."""
_SUBSAMPLE_SIZES = (64, 128, 224)
"""The background rows that are tried first, for values that are small beside others."""
_PERMUTATIONS_BY_STAGE = (2, 8, 32)
"""Per background row, after a first stage with one."""
_MAX_ALWAYS_EXACT_PLAYERS = 3
_REPEAT_INTERVAL, _MIN_REPEATED_ROWS = 6, 64
_BATCH_SIZE = 500_000


class Attributions(NamedTuple):
    values: np.ndarray
    errors: np.ndarray
    """Standard errors, relative to the exact values on the same background."""
    exact: bool


def compute_shapley_values(
    function: CoalitionFunction,
    player_count: int,
    weights: np.ndarray,
    exact: bool | None = None,
    samples: int | None = None,
    other_norm: float = 0.0,
) -> Attributions:
    """Values that sum to v(all) − v(none), and are 0 for a null player.

    Args:
        function: The game.
        player_count: The number of players, k.
        weights: The weight of each background row.
        exact: True enumerates all coalitions, and False never does.
        samples: The number of permutations. By default, enough to reach `TOLERANCE`.
        other_norm: The norm of other effects that are shown with these, for the tolerance.
    """
    is_small = exact is None and samples is None and player_count <= _MAX_ALWAYS_EXACT_PLAYERS
    if exact or player_count <= 1 or is_small:
        return _compute_exact_values(function, player_count, weights)
    if samples is not None and samples < len(weights):
        return _estimate_on_subsample(function, player_count, weights, samples)
    if samples is not None:
        return _estimate_by_permutations(function, player_count, weights, samples // len(weights))

    def is_accurate(estimate: Attributions, tolerance: float = TOLERANCE) -> bool:
        norm = np.hypot(np.linalg.norm(estimate.values), other_norm)
        return bool(np.linalg.norm(estimate.errors) <= tolerance * norm)

    # Each stage extends the permutations of the one before, which a memoizing game reuses.
    for row_count in (
        _SUBSAMPLE_SIZES if other_norm and len(weights) > 2 * _SUBSAMPLE_SIZES[-1] else ()
    ):
        estimate = _estimate_on_subsample(function, player_count, weights, row_count)
        if is_accurate(estimate, _SUBSAMPLE_TOLERANCE):
            return estimate
    estimate = _estimate_by_permutations(function, player_count, weights, 1)
    for permutation_count in _PERMUTATIONS_BY_STAGE:
        if is_accurate(estimate):
            break
        if exact is None and 2**player_count <= permutation_count * player_count:
            return _compute_exact_values(function, player_count, weights)
        if permutation_count * player_count * len(weights) > MAX_MODEL_ROWS:
            break
        estimate = _estimate_by_permutations(function, player_count, weights, permutation_count)
    return estimate


def sample_permutations(count: int, player_count: int, seed: int = 0) -> np.ndarray:
    """[count, k]: each player's position. A larger `count` extends the same sequence."""
    return np.random.RandomState(seed).random_sample((count, player_count)).argsort(1)


def evaluate_permutations(
    function: CoalitionFunction, rows: np.ndarray, positions: np.ndarray
) -> np.ndarray:
    """[N, k]: marginal contributions, for background `rows` [N] and `positions` [N, k]."""
    count, player_count = positions.shape
    masks = positions[:, None, :] < np.arange(player_count + 1)[:, None]
    outputs = function(rows.repeat(player_count + 1), masks.reshape(-1, player_count))
    return np.take_along_axis(np.diff(outputs.reshape(count, -1)), positions, 1)


def enforce_efficiency(
    contributions: np.ndarray, weights: np.ndarray, total: float, sampled_share: float = 0
) -> Attributions:
    """The mean of `contributions` [N, k], adjusted to sum to `total`.

    This is the regression estimator with the row sums as the control variate. `sampled_share` is
    the share of the background that the N rows cover.
    """
    weights = weights / weights.sum()
    mean = np.einsum("n,nk->k", weights, contributions)
    centered = contributions - mean
    slopes = np.einsum("n,nk->k", weights * centered.sum(1), centered)
    if slopes.sum() < 1e-12:
        slopes = np.abs(mean) if mean.any() else np.ones_like(mean)
    slopes = slopes / slopes.sum()
    residuals = centered - np.outer(centered.sum(1), slopes)
    variances = np.einsum("n,nk->k", weights**2, residuals**2) * (1 - sampled_share / 2)
    return Attributions(mean + slopes * (total - mean.sum()), np.sqrt(variances), False)


def _estimate_on_subsample(
    function: CoalitionFunction, player_count: int, weights: np.ndarray, row_count: int
) -> Attributions:
    """One permutation for each of the first `row_count` background rows."""
    # Permutations first, so that a memoizing game already has the grand coalition.
    positions = sample_permutations(row_count, player_count)
    contributions = evaluate_permutations(function, np.arange(row_count), positions)
    end_masks = np.repeat([[False], [True]], player_count, 1)
    start, end = evaluate_coalitions(function, end_masks, weights)
    sampled_share = row_count / len(weights)
    return enforce_efficiency(contributions, weights[:row_count], end - start, sampled_share)


def _estimate_by_permutations(
    function: CoalitionFunction, player_count: int, weights: np.ndarray, permutation_count: int
) -> Attributions:
    """From two permutations per row on, they are antithetic: pairwise terms are then exact."""
    row_count, round_count = len(weights), max(1, permutation_count // 2)
    # With one round, some rows get a second permutation, to estimate the variance.
    repeat_count = 0
    if round_count == 1:
        repeat_count = max(row_count // _REPEAT_INTERVAL, min(row_count, _MIN_REPEATED_ROWS))
    rows = np.arange(round_count * row_count + repeat_count) % row_count
    positions = sample_permutations(len(rows), player_count)
    contributions = evaluate_permutations(function, rows, positions)
    if permutation_count > 1:
        contributions += evaluate_permutations(function, rows, player_count - 1 - positions)
        contributions /= 2
    by_round = contributions[: round_count * row_count].reshape(round_count, row_count, -1)
    if repeat_count:
        differences = contributions[:repeat_count] - contributions[row_count:]
        variances = np.mean(differences**2, 0) / 2 * np.sum(weights**2)
    else:
        variances = np.einsum("n,nk->k", weights**2, by_round.var(0, ddof=1)) / round_count
    return Attributions(np.einsum("n,nk->k", weights, by_round.mean(0)), np.sqrt(variances), False)


@cache
def enumerate_coalitions(player_count: int) -> np.ndarray:
    """[2ᵏ, k]. Player j is present in row s if bit j of s is set."""
    return ((np.arange(2**player_count)[:, None] >> np.arange(player_count)) & 1).astype(bool)


def evaluate_coalitions(
    function: CoalitionFunction, masks: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """v(S) for each row of `masks` [M, k], over the first `len(weights)` background rows."""
    means, row_count = [np.empty(0)], len(weights)
    batch_size = max(1, _BATCH_SIZE // row_count)
    for start in range(0, len(masks), batch_size):
        batch = masks[start : start + batch_size]
        outputs = function(np.tile(np.arange(row_count), len(batch)), batch.repeat(row_count, 0))
        # Not a BLAS product: its threads keep spinning, and slow PyTorch's next call.
        means.append((outputs.reshape(-1, row_count) * weights).sum(1) / weights.sum())
    return np.concatenate(means)


def _compute_exact_values(
    function: CoalitionFunction, player_count: int, weights: np.ndarray
) -> Attributions:
    masks = enumerate_coalitions(player_count)
    coalition_values = evaluate_coalitions(function, masks, weights)
    size_weights = np.array(
        [1 / (player_count * comb(player_count - 1, size)) for size in range(player_count)]
    )
    values = np.zeros(player_count)
    for player in range(player_count):
        without = np.flatnonzero(~masks[:, player])
        contributions = coalition_values[without | 1 << player] - coalition_values[without]
        values[player] = np.sum(size_weights[masks[without].sum(1)] * contributions)
    return Attributions(values, np.zeros(player_count), True)


def compute_interaction_values(
    function: CoalitionFunction, player_count: int, players: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """v(all) − v(all − i) − v(all − j) + v(all − i − j) among `players`; the diagonal is 0."""
    first, second = np.triu_indices(len(players), 1)
    without_one = np.arange(player_count) != players[:, None]
    without_two = without_one[first] & without_one[second]
    masks = np.vstack([np.ones((1, player_count), bool), without_one, without_two])
    values = evaluate_coalitions(function, masks, weights)
    grand, singles, pairs = np.split(values, [1, 1 + len(players)])
    matrix = np.zeros((len(players), len(players)))
    matrix[first, second] = (grand - singles[first]) - (singles[second] - pairs)
    return matrix + matrix.T
