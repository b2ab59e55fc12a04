"""LNNSR's granularity on a dataset: the budget, the search, and each field's sensitivity."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lnnsr.granular import compute_coverage_and_specificity
from lnnsr.search import Shares, search_allocation
from whyrec.data.splits import Examples
from whyrec.models.lnnsr.scorer import LnnsrScorer
from whyrec.models.scale import Scale

MAX_VALIDATION_ROWS = 1_000
RESTART_COUNT = 3
TARGET_COVERAGE = 0.6
"""Under the uniform allocation. At a much higher coverage, Q is near 0 for every allocation."""


class AllocationEvaluator:
    """Measures the coverage and specificity of allocations on validation rows."""

    def __init__(self, model: LnnsrScorer, validation: Examples) -> None:
        examples = validation.take(np.arange(min(MAX_VALIDATION_ROWS, len(validation.users))))
        self.model, self.scale = model, Scale.from_split(model.split)
        self.granular = model.create_granular_network(
            model.get_profiles("user", examples.users), model.get_profiles("item", examples.items)
        )
        self.targets = model.to_tensor(examples.targets, torch.float)

    def _normalize_ratings(self, ratings: Tensor) -> Tensor:
        """Map `ratings` to the 1–5 scale that Q's exp(−width) assumes."""
        return 1 + 4 * (ratings - self.scale.low) / ((self.scale.high - self.scale.low) or 1)

    @torch.no_grad()
    def evaluate_allocation(self, allocation: Tensor, budget: float) -> tuple[float, float]:
        """The coverage and the specificity at a mean ε of `budget`."""
        intervals = self.granular.compute_input_intervals(allocation, allocation * budget)
        bound = self.granular.compute_bound(intervals)
        endpoints = self.model.rescale_outputs(torch.stack([bound.low, bound.high])).sort(0).values
        if self.scale.is_rating:
            low, high = self._normalize_ratings(endpoints)
            targets = self._normalize_ratings(self.targets)
            return compute_coverage_and_specificity(low, high, targets)
        # A probability never reaches 0 or 1, so an endpoint within 0.1 of a label covers it.
        low, high = endpoints.sigmoid()
        is_covered = torch.where(self.targets > 0, high > 0.9, low < 0.1)
        return is_covered.float().mean().item(), (low - high).mean().exp().item()

    def find_budget(self) -> float:
        """Bisect for the mean ε at which the uniform allocation reaches TARGET_COVERAGE."""
        uniform = torch.ones_like(self.model.granularity)
        low, high = np.log(1e-5), 0.0
        for _ in range(14):
            middle = (low + high) / 2
            coverage, _ = self.evaluate_allocation(uniform, float(np.exp(middle)))
            low, high = (low, middle) if coverage >= TARGET_COVERAGE else (middle, high)
        return float(np.exp(high))

    @torch.no_grad()
    def compute_sensitivities(self, budget: float) -> list[float]:
        """Per field, the mean reached output range when only that field is widened by `budget`."""
        allocation, widths = self.model.granularity, []
        for one_hot in torch.eye(len(allocation), device=allocation.device):
            intervals = self.granular.compute_input_intervals(allocation, one_hot * budget)
            radius = self.granular.compute_reached_range(intervals).radius.mean()
            widths.append((2 * radius * self.model.scale.abs()).item())
        return widths


def fit_allocation(model: LnnsrScorer, validation: Examples, seed: int) -> dict[str, Any]:
    """Set the network's allocation to the best of several searches, and return their results."""
    evaluator = AllocationEvaluator(model, validation)
    budget, field_count = evaluator.find_budget(), len(model.granularity)

    def compute_q(shares: Shares) -> float:
        allocation = model.to_tensor(shares, torch.float) * field_count
        coverage, specificity = evaluator.evaluate_allocation(allocation, budget)
        return coverage * specificity

    results = [
        search_allocation(compute_q, field_count, seed * RESTART_COUNT + restart)
        for restart in range(RESTART_COUNT)
    ]
    best = max(results, key=lambda result: result.best_per_generation[-1])
    model.network.granularity.copy_(model.to_tensor(best.shares, torch.float) * field_count)
    return {
        "restarts": [list(result.shares) for result in results],
        "search": [result.best_per_generation for result in results],
    }


def measure_allocation(model: LnnsrScorer, validation: Examples) -> dict[str, Any]:
    """The trained network's budget, and each field's sensitivity."""
    evaluator = AllocationEvaluator(model, validation)
    budget = evaluator.find_budget()
    return {"budget": budget, "sensitivity": evaluator.compute_sensitivities(budget)}
