"""The estimator alone, on games whose values are known."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whyrec.shapley.background import sample_background
from whyrec.shapley.estimators import compute_interaction_values, compute_shapley_values


def create_random_game(players, background_size, seed):
    """A function with terms of every order, of values that are real or a background row's."""
    random = np.random.default_rng(seed)
    real, others = random.normal(size=players), random.normal(size=(background_size, players))
    mixing = random.normal(size=(players, 4))
    mixing[-1] = 0

    def outputs(rows, is_real):
        return np.tanh(np.where(is_real, real, others[rows]) @ mixing).sum(1)

    weights = random.random(background_size) + 0.5
    return outputs, weights / weights.sum()


def compute_coalition_value(outputs, weights, present):
    return outputs(np.arange(len(weights)), np.tile(present, (len(weights), 1))) @ weights


@given(st.integers(1, 5), st.integers(0, 99))
def test_exact_values_are_the_mean_over_all_orders(players, seed):
    outputs, weights = create_random_game(players, 7, seed)
    contributions = []
    for positions in map(np.array, permutations(range(players))):
        values = [
            compute_coalition_value(outputs, weights, positions < step)
            for step in range(players + 1)
        ]
        contributions.append(np.diff(values)[positions])
    attributions = compute_shapley_values(outputs, players, weights, exact=True)
    np.testing.assert_allclose(attributions.values, np.mean(contributions, 0), atol=1e-12)
    assert attributions.exact and not attributions.errors.any()


@given(st.integers(2, 12), st.integers(0, 99), st.sampled_from([None, 16, 100, 200, 900]))
def test_any_sample_adds_up_and_gives_an_ignored_player_nothing(players, seed, samples):
    outputs, weights = create_random_game(players, 100, seed)
    attributions = compute_shapley_values(outputs, players, weights, exact=False, samples=samples)
    ends = [
        compute_coalition_value(outputs, weights, np.full(players, real)) for real in (True, False)
    ]
    assert attributions.values.sum() == pytest.approx(ends[0] - ends[1], abs=1e-9)
    assert attributions.values[-1] == 0 and attributions.errors[-1] == 0


@pytest.mark.parametrize("samples", [128, 512, 1024, 4096, None])
def test_error_bars_cover_as_often_as_they_claim(samples):
    z_scores, relative = [], []
    for seed in range(40):
        outputs, weights = create_random_game(8, 512, seed)
        expected = compute_shapley_values(outputs, 8, weights, exact=True).values
        attributions = compute_shapley_values(outputs, 8, weights, exact=False, samples=samples)
        z_scores += list(np.abs(attributions.values - expected)[:-1] / attributions.errors[:-1])
        relative.append(np.linalg.norm(attributions.values - expected) / np.linalg.norm(expected))
    assert 0.9 < np.mean(np.array(z_scores) < 1.96) < 0.99
    assert 0.58 < np.mean(np.array(z_scores) < 1) < 0.8
    if samples is None:
        assert np.mean(relative) < 0.02


def test_an_interaction_is_a_second_difference():
    outputs, weights = create_random_game(5, 9, 0)
    attributions = compute_interaction_values(outputs, 5, np.array([0, 2, 4]), weights)

    def compute_value_without(*players):
        return compute_coalition_value(outputs, weights, ~np.isin(np.arange(5), players))

    expected = (
        compute_value_without()
        - compute_value_without(0)
        - compute_value_without(2)
        + compute_value_without(0, 2)
    )
    assert [attributions[0, 1], attributions[1, 0]] == pytest.approx([expected] * 2) and abs(
        expected
    ) > 1e-3
    assert not attributions[2].any() and not attributions.diagonal().any()


@given(st.integers(1, 700), st.integers(1, 700))
def test_background_entities_have_equal_weights(users, items):
    background = sample_background(np.arange(users), np.arange(items), 0)
    for indices, count in (
        (background.users, min(users, 512)),
        (background.items, min(items, 512)),
    ):
        shares = np.bincount(indices, background.weights)
        np.testing.assert_allclose(shares[shares > 0], np.full(count, 1 / count))
    assert len(background.weights) <= 1024
