"""The history attention, Eq. 14–18 and 27–31."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from lnnsr.aggregation import aggregate_neighbors
from lnnsr.config import Config
from lnnsr.intervention import NO_INTERVENTION, Intervention
from lnnsr.layers import apply_relu, create_mlp

# Shrinkage is not shift-invariant, so logits are clamped instead of shifted by their maximum.
LOGIT_BOUND = 8.0
BEHAVIOR_SCALE = 0.3


class Edges(NamedTuple):
    """Histories. A message depends only on (neighbor, rating level), so edges share a table."""

    entity: Tensor
    """[E]: the entity's index, ascending."""
    message: Tensor
    """[E]: the row of the message table."""
    neighbor: Tensor
    """[T]: the message table's id tokens."""
    level: Tensor
    """[T]: the message table's rating levels."""
    sample_fraction: float = 1.0
    """The fraction of all edges that these are, if they are a sample."""


class PooledHistory(NamedTuple):
    mean: Tensor
    """[N, d]: each entity's weighted mean of its messages."""
    attention: Tensor
    """[E]; empty in training."""
    exponentials: Tensor
    """[E]: the softmax's numerators."""


class HistoryAttention(nn.Module):
    def __init__(self, level_count: int, config: Config) -> None:
        super().__init__()
        dim = config.dim
        self.shrinkage = config.shrinkage
        self.opinion = nn.Parameter(torch.randn(level_count, dim) * 0.1)
        self.of_neighbour, self.of_opinion = nn.Linear(dim, dim), nn.Linear(dim, dim, bias=False)
        self.fuse = nn.Linear(dim, dim)
        self.of_message = nn.Linear(dim, config.history_width)
        self.of_id = nn.Linear(dim, config.history_width, bias=False)
        self.logit = nn.Linear(config.history_width, 1)
        self.gain = self.normalise = None
        if config.shortcuts:
            # Level 0 is an unrated interaction; the other levels ascend by rating.
            gain = torch.cat([torch.ones(1), torch.linspace(1, -1, level_count - 1).flip(0)])
            self.gain = nn.Parameter(gain)
            self.normalise = nn.BatchNorm1d(dim, affine=False)
        self.project = create_mlp(dim, dim, final_relu=not config.shortcuts)

    def compute_messages(self, neighbors: Tensor, levels: Tensor) -> Tensor:
        """Eq. 16: the embeddings of `neighbors` [T, d] and their rating `levels` [T] → [T, d]."""
        opinions = self.of_opinion(self.opinion).index_select(0, levels)
        messages = self.fuse(apply_relu(self.of_neighbour(neighbors) + opinions))
        if self.gain is None:
            return messages
        return messages + self.gain.index_select(0, levels).unsqueeze(1) * neighbors

    def pool_messages(
        self,
        messages: Tensor,
        id_embedding: Tensor,
        edges: Edges,
        intervention: Intervention = NO_INTERVENTION,
    ) -> PooledHistory:
        """Eq. 17–18: attend over each entity's `messages`, given its `id_embedding` [N, d]."""
        entity_count = len(id_embedding)

        def gather_edges(rows: Tensor, indices: Tensor) -> Tensor:
            # Edges are the last dimension, because gathering narrow rows is twice as slow.
            return rows.T.contiguous().gather(1, indices.expand(rows.shape[1], -1))

        def sum_edges(values: Tensor) -> Tensor:
            return values.new_zeros(entity_count).scatter_add(0, edges.entity, values)

        hidden = gather_edges(self.of_message(messages), edges.message)
        hidden = apply_relu(hidden + gather_edges(self.of_id(id_embedding), edges.entity))
        logits = torch.addmm(self.logit.bias, self.logit.weight, hidden).squeeze(0)
        weights = logits.clamp(-LOGIT_BOUND, LOGIT_BOUND).exp()
        if "history_attention" in intervention.uniform:
            weights = (sum_edges(weights) / sum_edges(torch.ones_like(weights)))[edges.entity]
        if intervention.muted_tokens is not None:
            is_muted = torch.isin(edges.neighbor, intervention.muted_tokens)
            weights = weights * ~is_muted[edges.message]
        # The lower bound makes the mean of an empty history 0 instead of NaN.
        totals = sum_edges(weights) + max(self.shrinkage * edges.sample_fraction, 1e-6)
        sums = aggregate_neighbors(weights, edges.entity, edges.message, messages, entity_count)
        attention = weights[:0] if self.training else weights / totals[edges.entity]
        return PooledHistory(sums / totals.unsqueeze(1), attention, weights)

    def forward(self, mean: Tensor) -> Tensor:
        """The pooled `mean` [N, d] → the behavior vector [N, d]."""
        if self.normalise is not None:
            # Batch statistics require at least two entities.
            self.normalise.train(self.training and len(mean) > 1)
            mean = BEHAVIOR_SCALE * self.normalise(mean)
        return self.project(mean)
