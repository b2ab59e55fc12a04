"""The partheno-genetic search (section 2.1.2): one parent per child, and Σε is invariant."""

from collections.abc import Callable
from functools import cache
from random import Random
from typing import NamedTuple

Shares = tuple[float, ...]


class SearchResult(NamedTuple):
    shares: Shares
    """The best allocation; it sums to 1."""
    best_per_generation: list[float]


def swap_genes(genes: list[float], source: int, target: int, rng: Random) -> None:
    genes[source], genes[target] = genes[target], genes[source]


def reverse_genes(genes: list[float], source: int, target: int, rng: Random) -> None:
    segment = slice(min(source, target), max(source, target) + 1)
    genes[segment] = genes[segment][::-1]


def move_gene(genes: list[float], source: int, target: int, rng: Random) -> None:
    genes.insert(target, genes.pop(source))


def transfer_share(genes: list[float], source: int, target: int, rng: Random) -> None:
    amount = genes[source] * rng.random()
    genes[source] -= amount
    genes[target] += amount


# Only `transfer_share` creates new values, so it is sampled with probability 1/2.
MUTATIONS = (swap_genes, reverse_genes, move_gene, *[transfer_share] * 3)


def search_allocation(
    objective: Callable[[Shares], float],
    field_count: int,
    seed: int,
    generation_count: int = 25,
    population_size: int = 12,
    elite_count: int = 3,
) -> SearchResult:
    """Maximize `objective`, starting from the uniform allocation and random ones."""
    rng = Random(seed)
    objective = cache(objective)

    def sample_shares() -> Shares:
        weights = [rng.expovariate(1) for _ in range(field_count)]
        return tuple(weight / sum(weights) for weight in weights)

    def mutate_shares(parent: Shares) -> Shares:
        genes = list(parent)
        if field_count > 1:
            source, target = rng.sample(range(field_count), 2)
            rng.choice(MUTATIONS)(genes, source, target, rng)
        return tuple(genes)

    uniform = (1 / field_count,) * field_count
    population = [uniform, *(sample_shares() for _ in range(population_size - 1))]
    best_per_generation = [objective(uniform)]
    for _ in range(generation_count):
        elite = sorted(population, key=objective, reverse=True)[:elite_count]
        children = [mutate_shares(rng.choice(elite)) for _ in range(population_size - elite_count)]
        population = elite + children
        best_per_generation.append(max(map(objective, population)))
    return SearchResult(max(population, key=objective), best_per_generation)
