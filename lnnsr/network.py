"""The complete network: each side's vector (Eq. 19–21, 32–34) and the score (Eq. 35–38)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from lnnsr.attributes import AttributeAttention
from lnnsr.behaviour import Edges, HistoryAttention
from lnnsr.config import Config
from lnnsr.intervention import NO_INTERVENTION, Intervention
from lnnsr.layers import create_mlp

MAX_TILE_VALUES = 20_000
"""Attribute values embedded per call in inference, so that they fit in the CPU cache."""


class Entities(NamedTuple):
    """N users or N items. Column 0 is the id, and the other columns are attribute values."""

    tokens: Tensor  # [N, 1 + n]
    mask: Tensor  # [N, 1 + n]
    edges: Edges


class PooledEntities(NamedTuple):
    """N users or N items whose histories are already pooled."""

    values: Tensor  # [N, n] tokens
    mask: Tensor  # [N, n]
    id_embedding: Tensor  # [N, d]
    history: Tensor  # [N, d], the weighted mean of the messages


class SideEncoder(nn.Module):
    def __init__(self, level_count: int, config: Config) -> None:
        super().__init__()
        dim = config.dim
        self.shortcuts = config.shortcuts
        self.attention = AttributeAttention(dim)
        self.attribute_part = create_mlp(dim, dim, final_relu=True)
        self.behaviour = HistoryAttention(level_count, config)
        hidden_widths = [dim] * config.hidden_layers
        self.join = create_mlp(2 * dim, *hidden_widths, dim, final_relu=not self.shortcuts)

    def forward(self, attributes: Tensor, history: Tensor) -> Tensor:
        """The pooled `attributes` and `history` [N, d] → the entities' vectors [N, d]."""
        behavior = self.behaviour(history)
        joined = self.join(torch.cat([self.attribute_part(attributes), behavior], -1))
        return joined + behavior if self.shortcuts else joined


class Network(nn.Module):
    token_field: Tensor
    granularity: Tensor
    """Each field's ε, scaled to mean 1."""

    def __init__(
        self, token_field: Tensor, field_count: int, level_count: int, config: Config
    ) -> None:
        """`token_field` maps each attribute token to its field's index over both sides."""
        super().__init__()
        dim = config.dim
        self.shortcuts = config.shortcuts
        self.embedding = nn.Embedding(len(token_field), dim)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.user, self.item = SideEncoder(level_count, config), SideEncoder(level_count, config)
        input_width = (3 if self.shortcuts else 2) * dim
        self.head = create_mlp(input_width, *[dim] * config.hidden_layers, 1)
        self.register_buffer("token_field", token_field, persistent=False)
        self.register_buffer("granularity", torch.ones(max(field_count, 1)))

    def get_encoder(self, side: str) -> SideEncoder:
        return self.user if side == "user" else self.item

    def get_granularity(self, intervention: Intervention) -> Tensor:
        """[fields]: the allocation under `intervention`."""
        if intervention.granularity is not None:
            return intervention.granularity
        if "granularity" in intervention.uniform:
            return torch.ones_like(self.granularity)
        return self.granularity

    def attend_attributes(
        self,
        side: str,
        entities: PooledEntities,
        granularity: Tensor,
        intervention: Intervention = NO_INTERVENTION,
    ) -> tuple[Tensor, Tensor]:
        """The attribute attention [N, n] under `granularity`, and the weighted sum [N, d]."""
        values, mask = self.embedding(entities.values), entities.mask
        if intervention.muted_tokens is not None:
            mask = mask * ~torch.isin(entities.values, intervention.muted_tokens)
        epsilon = granularity[self.token_field[entities.values]]
        attention = self.get_encoder(side).attention(
            values,
            entities.id_embedding,
            epsilon,
            mask,
            "attribute_attention" in intervention.uniform,
        )
        return attention, (attention.unsqueeze(-1) * values).sum(1)

    def encode_entities(
        self, side: str, entities: PooledEntities, intervention: Intervention = NO_INTERVENTION
    ) -> Tensor:
        """The entities' vectors [N, d]."""
        is_large = entities.values.numel() > MAX_TILE_VALUES and len(entities.values) > 1
        if is_large and not torch.is_grad_enabled():
            halves = zip(*(part.chunk(2) for part in entities), strict=True)
            tiles = [PooledEntities(*half) for half in halves]
            return torch.cat([self.encode_entities(side, tile, intervention) for tile in tiles])
        granularity = self.get_granularity(intervention)
        _, attributes = self.attend_attributes(side, entities, granularity, intervention)
        return self.get_encoder(side)(attributes, entities.history)

    def pool_histories(self, side: str, entities: Entities) -> PooledEntities:
        tokens, mask, edges = entities
        attention = self.get_encoder(side).behaviour
        id_embedding = self.embedding(tokens[:, 0]) * mask[:, :1]
        messages = attention.compute_messages(self.embedding(edges.neighbor), edges.level)
        history = attention.pool_messages(messages, id_embedding, edges).mean
        return PooledEntities(tokens[:, 1:], mask[:, 1:], id_embedding, history)

    def score_vectors(self, user: Tensor, item: Tensor) -> Tensor:
        """Vectors [..., d] of equal shape → outputs [...]."""
        if not self.shortcuts:
            return self.head(torch.cat([user, item], -1)).sum(-1)
        product = user * item
        return self.head(torch.cat([user, item, product], -1)).sum(-1) + product.sum(-1)

    def forward(
        self, users: Entities, items: Entities, user_indices: Tensor, item_indices: Tensor
    ) -> Tensor:
        """The output [...] of each pair. The two index tensors broadcast."""
        user_table = self.encode_entities("user", self.pool_histories("user", users))
        user_vectors = nn.functional.embedding(user_indices, user_table)
        item_table = self.encode_entities("item", self.pool_histories("item", items))
        item_vectors = nn.functional.embedding(item_indices, item_table)
        return self.score_vectors(*torch.broadcast_tensors(user_vectors, item_vectors))
