"""The complete network: embedding (Eq. 3), the modules, and the score (Eq. 16–17)."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gnna2.broad import BroadAttention
from gnna2.config import Config
from gnna2.fusion import Fusion
from gnna2.intervention import NO_INTERVENTION, Intervention
from gnna2.nodes import PackedNodes, compute_weighted_sum
from gnna2.self_attention import SelfAttention
from gnna2.update import UPDATES, GruUpdate

EMBEDDING_STD = 0.1
NOISE_SAMPLE_SIZE = 1_024
# These scale q and z to order one at EMBEDDING_STD. They are constants, because learned gains
# decay and remove the mechanisms' effect.
GAINS = (5.0, 45.0)


class Graphs(NamedTuple):
    """One side of a batch. Leading dimensions broadcast, so shared graphs are computed once."""

    tokens: Tensor
    """[..., n]: each node's row in the embedding table."""
    mask: Tensor
    """[..., n]: 1 for a present node, 0 for padding or a removed node."""
    id_vector: Tensor | None = None
    """[..., d + 1]: overrides the first node's embedding and linear weight."""

    def embed_nodes(self, table: nn.Embedding) -> Tensor:
        """[..., n, d]: each node's embedding."""
        embeddings = table(self.tokens)
        if self.id_vector is not None:
            embeddings[..., 0, :] = self.id_vector[..., :-1]
        return embeddings

    def get_linear_weights(self, table: nn.Embedding) -> Tensor:
        """[..., n]: each node's linear weight, times its mask."""
        weights = table(self.tokens)
        if self.id_vector is not None:
            weights[..., 0, 0] = self.id_vector[..., -1]
        return weights.squeeze(-1) * self.mask

    def sum_linear_weights(self, table: nn.Embedding) -> Tensor:
        """[...]: each graph's sum of linear weights."""
        return self.get_linear_weights(table).sum(-1)


@dataclass(frozen=True)
class SideTrace:
    """One side's intermediate values; None for a module that the variant removes."""

    embedding: Tensor  # e [..., n, d]
    cosine: Tensor  # [..., n, n]
    self_attention: Tensor | None  # α [..., n, n]
    edge_weights: Tensor  # 1 + α, or 0 for a muted edge [..., n, n]
    inner: Tensor  # q [..., n, d]
    fusion: Tensor  # γ [..., n, m]
    cross: Tensor  # z [..., n, d]
    ungated: Tensor  # Γ before the gate [..., n, d]
    gate: Tensor | None  # [..., n, d]
    message: Tensor  # Γ [..., n, d]
    updated: Tensor  # ê [..., n, d]


@dataclass(frozen=True)
class Trace:
    user: SideTrace
    item: SideTrace
    cosine: Tensor  # [..., n, m]


class Network(nn.Module):
    def __init__(self, token_count: int, config: Config) -> None:
        super().__init__()
        self.embedding = nn.Embedding(token_count, config.dim)
        nn.init.normal_(self.embedding.weight, std=EMBEDDING_STD)
        self.self_attention = SelfAttention(config)
        self.fusion = Fusion(config)
        self.broad = BroadAttention(config) if config.broad else None
        self.update = UPDATES[config.update](config.dim)
        if config.rescale and isinstance(self.update, GruUpdate):
            self.update.initialize_as_identity()
        self.inner_gain, self.cross_gain = GAINS if config.rescale else (1.0, 1.0)
        self.noise = config.noise
        self.linear = nn.Embedding(token_count, 1) if config.linear else None
        if self.linear is not None:
            nn.init.zeros_(self.linear.weight)
            self.bias = nn.Parameter(torch.zeros(()))

    def _add_noise(self, embeddings: Tensor) -> Tensor:
        """Add rows of a small Gaussian sample, which is faster than sampling every entry."""
        sample = embeddings.new_empty(NOISE_SAMPLE_SIZE, embeddings.shape[-1])
        sample.normal_(std=self.noise)
        rows = torch.randint(NOISE_SAMPLE_SIZE, embeddings.shape[:-1], device=embeddings.device)
        return embeddings + nn.functional.embedding(rows, sample)

    def forward(
        self,
        user: Graphs,
        item: Graphs,
        intervention: Intervention = NO_INTERVENTION,
        trace: bool = False,
    ) -> tuple[Tensor, Trace | None]:
        """The output [...] of each pair, and with `trace` the intermediate values."""
        graphs = user, item
        batch_shape = torch.broadcast_shapes(*(part.shape[:-1] for part in (*user[:2], *item[:2])))
        embeddings = [graph.embed_nodes(self.embedding) for graph in graphs]
        if self.training and self.noise:
            embeddings = [self._add_noise(embedding) for embedding in embeddings]
        products = [embedding @ embedding.mT for embedding in embeddings]
        inverse_norms = [
            product.diagonal(0, -1, -2).add(1e-16).rsqrt().unsqueeze(-1) for product in products
        ]
        cross_products = compute_weighted_sum(embeddings[1], embeddings[0].mT).mT
        cosine = cross_products * inverse_norms[0] * inverse_norms[1].mT
        affinity = self.fusion.compute_affinity(cosine, "fusion" in intervention.uniform)
        affinity = intervention.mute_edges(affinity, "cross", user.tokens, item.tokens)

        vectors, traces = [], []
        for index, (side, side_affinity) in enumerate((("user", affinity), ("item", affinity.mT))):
            graph, embedding = graphs[index], embeddings[index]
            nodes = PackedNodes(graph.mask, batch_shape)
            state = nodes.pack_rows(embedding)
            inner_cosine = products[index] * inverse_norms[index] * inverse_norms[index].mT
            edge_weights, alpha = self.self_attention(
                products[index], inner_cosine, graph.mask, "self_attention" in intervention.uniform
            )
            edge_weights = intervention.mute_edges(edge_weights, side, graph.tokens, graph.tokens)
            gamma = self.fusion(side_affinity, graphs[1 - index].mask)
            inner_sum = compute_weighted_sum(edge_weights * self.inner_gain, embedding)
            cross_sum = compute_weighted_sum(gamma * self.cross_gain, embeddings[1 - index])
            inner = nodes.multiply_rows(embedding, state, inner_sum)
            cross = nodes.multiply_rows(embedding, state, cross_sum)
            if self.broad is None:
                ungated = message = inner + cross
                gate = None
            else:
                ungated, gate = self.broad(inner, cross, nodes, intervention)
                message = ungated * gate if trace else ungated.mul_(gate)
            updated = self.update(embedding, state, message, nodes)
            vectors.append(nodes.sum_graphs(updated))
            if trace:
                side_trace = SideTrace(
                    embedding=embedding,
                    cosine=inner_cosine,
                    self_attention=alpha,
                    edge_weights=edge_weights,
                    inner=nodes.unpack_rows(inner),
                    fusion=gamma,
                    cross=nodes.unpack_rows(cross),
                    ungated=nodes.unpack_rows(ungated),
                    gate=None if gate is None else nodes.unpack_rows(gate),
                    message=nodes.unpack_rows(message),
                    updated=nodes.unpack_rows(updated),
                )
                traces.append(side_trace)

        output = (vectors[0] * vectors[1]).sum(-1)
        if self.linear is not None:
            output = output + user.sum_linear_weights(self.linear)
            output = output + item.sum_linear_weights(self.linear) + self.bias
        return output, Trace(traces[0], traces[1], cosine) if trace else None
