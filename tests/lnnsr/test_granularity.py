import random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lnnsr.search import MUTATIONS, search_allocation
from whyrec.data.splits import VALIDATION
from whyrec.explain.pair import PairQuery, ScoredPair
from whyrec.models.intervention import Intervention


@pytest.mark.parametrize("variant", ["full", "paper"])
@pytest.mark.parametrize("budget", [0.02, 0.5])
def test_points_inside_the_input_intervals_map_inside_the_bound(trained, variant, budget):
    torch.manual_seed(0)
    model = trained("lnnsr", variant).context.model.holdout_model
    network, rows = model.network, model.split.get_interactions(VALIDATION)
    granular = model.create_granular_network(
        model.get_profiles("user", rows.users), model.get_profiles("item", rows.items)
    )
    epsilon = network.granularity * budget
    intervals = granular.compute_input_intervals(network.granularity, epsilon)
    bound, reached = granular.compute_bound(intervals), granular.compute_reached_range(intervals)
    assert bound.radius.max() > 0
    assert (reached.low >= bound.low - 1e-5).all() and (reached.high <= bound.high + 1e-5).all()
    radius = (epsilon[:, None] * granular.ranges)[network.token_field]
    for draw in range(40):
        noise = torch.rand_like(radius) * 2 - 1
        perturbed = network.embedding.weight + radius * (noise.sign() if draw % 2 else noise)
        sums = []
        for name, side in (("user", granular.user), ("item", granular.item)):
            attention, _ = network.attend_attributes(name, side, network.granularity)
            sums.append((attention[..., None] * perturbed[side.values]).sum(1))
        output = granular.compute_output(*sums)
        assert ((bound.low - 1e-5 <= output) & (output <= bound.high + 1e-5)).all()


def test_the_searched_allocation_reaches_the_attention(trained):
    run = trained("lnnsr")
    model, pair = run.context.model, ScoredPair(run.context, PairQuery("u1", "i1")).pair
    shares = [row["share"] for row in run.explain("u1", "i1").internals["granularity"]]
    assert sum(shares) == pytest.approx(1) and np.ptp(shares) > 0.05
    assert any(
        np.allclose(shares, result, atol=1e-6)
        for result in model.findings["granularity"]["restarts"]
    )
    uniform = model.with_intervention(Intervention(uniform=("granularity",)))
    weights = [
        scorer.create_inspector(pair).get_received_weights("attribute_attention")
        for scorer in (model, uniform)
    ]
    assert np.nanmax(np.abs(weights[0] - weights[1])) > 1e-3


@given(
    st.lists(st.floats(0, 1), min_size=2, max_size=9),
    st.integers(0, 99),
    st.sampled_from(MUTATIONS),
)
def test_mutations_preserve_the_total(genes, seed, mutate):
    rng, perturbed = random.Random(seed), list(genes)
    mutate(perturbed, *rng.sample(range(len(genes)), 2), rng)
    assert (
        sum(perturbed) == pytest.approx(sum(genes))
        and min(perturbed) >= 0
        and len(perturbed) == len(genes)
    )


def test_search_finds_a_planted_optimum_and_improves_monotonically():
    best = np.array([0.6, 0.0, 0.3, 0.1])
    result = search_allocation(
        lambda shares: -float(np.abs(shares - best).sum()), 4, seed=0, generation_count=80
    )
    np.testing.assert_allclose(result.shares, best, atol=0.03)
    assert result.best_per_generation == sorted(result.best_per_generation)
