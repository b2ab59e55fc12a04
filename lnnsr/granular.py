"""The granular network (Eq. 1–8): intervals on the attribute embeddings, and on the output."""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor

from lnnsr.intervals import Interval
from lnnsr.intervention import NO_INTERVENTION, Intervention
from lnnsr.network import Network, PooledEntities


def compute_field_ranges(network: Network, attribute_tokens: Tensor) -> Tensor:
    """[fields, d]: the maximum minus the minimum embedding of each field's values."""
    values = network.embedding.weight.detach()[attribute_tokens]
    fields = network.token_field[attribute_tokens].unsqueeze(1).expand_as(values)
    zeros = values.new_zeros(len(network.granularity), values.shape[1])
    maxima = zeros.scatter_reduce(0, fields, values, "amax", include_self=False)
    return maxima - zeros.scatter_reduce(0, fields, values, "amin", include_self=False)


@dataclass(frozen=True)
class GranularNetwork:
    """A trained network on P pairs. The attention is fixed at its point values."""

    network: Network
    user: PooledEntities
    item: PooledEntities
    ranges: Tensor
    intervention: Intervention = NO_INTERVENTION

    def compute_input_intervals(self, granularity: Tensor, epsilon: Tensor) -> list[Interval]:
        """Each side's attribute sum [P, d], with each field widened by ± ε × its range.

        `granularity` scales the attention logits. It is `epsilon` scaled to mean 1, except when
        a single field is widened.
        """
        intervals = []
        for side, entities in (("user", self.user), ("item", self.item)):
            attention, center = self.network.attend_attributes(
                side, entities, granularity, self.intervention
            )
            fields = self.network.token_field[entities.values]
            field_attention = center.new_zeros(len(center), len(epsilon))
            field_attention.scatter_add_(1, fields, attention)
            radius = field_attention @ (epsilon.unsqueeze(1) * self.ranges)
            intervals.append(Interval(center, radius))
        return intervals

    def compute_output(self, user_attributes: Tensor, item_attributes: Tensor) -> Tensor:
        user = self.network.user(user_attributes, self.user.history)
        item = self.network.item(item_attributes, self.item.history)
        return self.network.score_vectors(user, item)

    def compute_bound(self, intervals: list[Interval]) -> Interval:
        """[P]: a loose outer bound on the output for every input within `intervals`."""
        return cast(Interval, self.compute_output(*cast(list[Tensor], intervals)))

    def compute_reached_range(self, intervals: list[Interval], step_count: int = 3) -> Interval:
        """[P]: an inner bound on the output range, from signed-gradient steps in `intervals`."""
        endpoints = []
        for direction in (-1, 1):
            points = [interval.center for interval in intervals]
            best = direction * self.compute_output(*points).detach()
            for _ in range(step_count):
                with torch.enable_grad():
                    points = [point.detach().requires_grad_() for point in points]
                    gradients = torch.autograd.grad(self.compute_output(*points).sum(), points)
                points = [
                    interval.center + direction * gradient.sign() * interval.radius
                    for interval, gradient in zip(intervals, gradients, strict=True)
                ]
                best = torch.maximum(best, direction * self.compute_output(*points).detach())
            endpoints.append(direction * best)
        return Interval.from_endpoints(*endpoints)


def compute_coverage_and_specificity(
    low: Tensor, high: Tensor, target: Tensor
) -> tuple[float, float]:
    """Eq. 7 and Eq. 6. Their product is Q."""
    is_covered = (low <= target) & (target <= high)
    return is_covered.float().mean().item(), (low - high).mean().exp().item()
