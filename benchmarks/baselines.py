"""Conventional batched implementations of the two models, as baselines for training speed."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity
from torch_geometric.data import Data
from torch_geometric.nn import MessagePassing, global_add_pool
from torch_geometric.utils import softmax

import lnnsr
from whyrec.data.dataset import SIDES
from whyrec.models.lnnsr.adapter import Lnnsr
from whyrec.models.trainable import Batch


def build_pair_graph(user: Tensor, item: Tensor, label: float) -> Data:
    """Build one pair's graph, with its inner and cross edges."""
    tokens = torch.cat([user[user > 0], item[item > 0]])
    side = (torch.arange(len(tokens)) >= (user > 0).sum()).long()
    same = side[:, None] == side[None, :]
    edges = {"edge_index": same.nonzero().T, "cross_index": (~same).nonzero().T}
    return Data(x=tokens, side=side, y=torch.tensor([label]), **edges)


class _SelfAttention(MessagePassing):
    def __init__(self) -> None:
        super().__init__("sum")
        self.excite = nn.Sequential(nn.Linear(1, 16), nn.ReLU(), nn.Linear(16, 1), nn.Sigmoid())

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        return self.propagate(edges, x=x)

    def message(self, x_i: Tensor, x_j: Tensor) -> Tensor:  # ty: ignore[incompatible-method-override]
        return (1 + self.excite(4 * cosine_similarity(x_i, x_j)[:, None])) * x_i * x_j


class _Fusion(MessagePassing):
    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        return self.propagate(edges, x=x)

    def message(self, x_i: Tensor, x_j: Tensor, index: Tensor) -> Tensor:  # ty: ignore[incompatible-method-override]
        return softmax(4 * cosine_similarity(x_i, x_j), index)[:, None] * x_i * x_j


class PerEdgeGnnA2(nn.Module):
    """The `full` variant, with a message per edge."""

    def __init__(self, token_count: int, dim: int) -> None:
        super().__init__()

        def create_mlp() -> nn.Module:
            return nn.Sequential(
                nn.Linear(dim, dim), nn.LeakyReLU(), nn.Linear(dim, dim), nn.LeakyReLU()
            )

        self.embedding, self.linear = nn.Embedding(token_count, dim), nn.Embedding(token_count, 1)
        nn.init.normal_(self.embedding.weight, std=0.1)
        # PyG declares optional methods abstract, but does not enforce that.
        self.inner = _SelfAttention()  # ty: ignore[abstract-class-instantiation]
        self.cross = _Fusion("sum")  # ty: ignore[abstract-class-instantiation]
        self.mapping, self.enhancement, self.attend = (
            create_mlp(),
            create_mlp(),
            nn.Linear(2 * dim, dim),
        )
        self.sum_layer, self.product_layer = nn.Linear(dim, dim), nn.Linear(dim, dim)
        self.gru = nn.GRUCell(dim, dim)

    def forward(self, batch: Any) -> Tensor:
        e = self.embedding(batch.x)
        q, z = 5 * self.inner(e, batch.edge_index), 45 * self.cross(e, batch.cross_index)
        mapped = self.mapping(q + z)
        gate = self.attend(torch.cat([mapped, self.enhancement(mapped)], 1)).sigmoid()
        updated = self.gru(2 * self.product_layer(q * z) * self.sum_layer(q + z) * gate, e)
        sides = global_add_pool(updated, 2 * batch.batch + batch.side).view(len(batch), 2, -1)
        return sides.prod(1).sum(1) + global_add_pool(self.linear(batch.x), batch.batch)[:, 0]


class PerPairLnnsr(Lnnsr):
    """The same network, with each pair of a batch gathering its own two histories."""

    def compute_training_outputs(self, batch: Batch, random: np.random.Generator) -> Tensor:
        indexes = self.to_tensor(batch.users), self.to_tensor(batch.items[:, 0])
        tokens = self.user_tokens[indexes[0]], self.item_tokens[indexes[1]]
        sides = []
        for side_index, side in enumerate(SIDES):
            histories = self.get_histories(side)
            start, end = (
                torch.searchsorted(histories.entity, indexes[side_index] + k) for k in (0, 1)
            )
            owner = torch.repeat_interleave(end - start)
            edge = torch.arange(len(owner)) + (end - (end - start).cumsum(0))[owner]
            message = histories.message[edge]
            other = histories.neighbor[message] != tokens[1 - side_index][:, 0][owner]
            edges = histories.edges._replace(entity=owner[other], message=message[other])
            sides.append(
                lnnsr.Entities(tokens[side_index], (tokens[side_index] > 0).float(), edges)
            )
        positions = torch.arange(len(batch.users)).unsqueeze(1)
        return self.network(*sides, positions, positions)
