"""Baseline models: popularity, MF, FM and GMCF."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from gnna2 import Graphs
from gnna2.nodes import PackedNodes, compute_weighted_sum
from gnna2.update import GruUpdate
from whyrec.data.dataset import ID, Dataset, Side
from whyrec.data.splits import TRAIN, Split
from whyrec.data.vocabulary import Vocabulary
from whyrec.models.graph_model import GraphRecommender
from whyrec.models.item_similarity.recommender import SimilarityRecommender
from whyrec.models.settings import GRAPH_DEFAULTS, HyperparameterDefaults, Settings
from whyrec.models.spec import ModelSpec, name_sampled_metrics
from whyrec.models.trainable import EpochRunner

RATING_DAMPING = 10


class Factorization(nn.Module):
    """bias + Σ weights + (Σ user embeddings) · (Σ item embeddings)."""

    def __init__(self, token_count: int, dim: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(token_count, dim) if dim else None
        self.linear = nn.Embedding(token_count, 1)
        self.bias = nn.Parameter(torch.zeros(()))
        nn.init.zeros_(self.linear.weight)
        if self.embedding is not None:
            nn.init.normal_(self.embedding.weight, std=0.05)

    def forward(self, user: Graphs, item: Graphs) -> tuple[Tensor, None]:
        output = self.bias + user.sum_linear_weights(self.linear)
        output = output + item.sum_linear_weights(self.linear)
        if self.embedding is not None:
            output = output + self.compute_interaction(self.embedding, user, item)
        return output, None

    def compute_interaction(self, embedding: nn.Embedding, user: Graphs, item: Graphs) -> Tensor:
        return (_sum_embeddings(embedding, user) * _sum_embeddings(embedding, item)).sum(-1)


def _sum_embeddings(embedding: nn.Embedding, side: Graphs) -> Tensor:
    return (side.mask.unsqueeze(-1) * side.embed_nodes(embedding)).sum(-2)


class GraphMatching(Factorization):
    """GMCF (Su et al., SIGIR 2021): a GRU reads each node's (e, inner, cross) messages."""

    def __init__(self, token_count: int, dim: int) -> None:
        super().__init__(token_count, dim)
        self.widen, self.narrow = nn.Linear(dim, 4 * dim), nn.Linear(4 * dim, dim)
        self.gru = GruUpdate(dim)
        for parameter in self.embedding.parameters() if self.embedding else ():
            nn.init.normal_(parameter, std=0.3)

    def compute_interaction(self, embedding: nn.Embedding, user: Graphs, item: Graphs) -> Tensor:
        batch = torch.broadcast_shapes(*(part.shape[:-1] for part in (*user[:2], *item[:2])))
        nodes = [side.embed_nodes(embedding) for side in (user, item)]
        # The mean tends to zero with the mask, as Integrated Gradients requires.
        mean_weights = [
            mask / mask.sum(-1, keepdim=True).clamp(min=1) for mask in (user.mask, item.mask)
        ]
        vectors = []
        for side, other in ((0, 1), (1, 0)):
            e, packed = nodes[side], PackedNodes(mean_weights[side], batch)
            hidden = nn.functional.leaky_relu(self.widen(e.unsqueeze(-2) * e.unsqueeze(-3)), 0.0)
            mean = compute_weighted_sum(mean_weights[side].unsqueeze(-2), hidden.flatten(-2))
            inner = self.narrow(mean.view(*mean.shape[:-2], e.shape[-2], -1))
            cross = e * compute_weighted_sum(mean_weights[other].unsqueeze(-2), nodes[other])
            state = torch.zeros_like(packed.pack_rows(e))
            for message in (e, inner, cross):
                state = self.gru.compute_next_state(state, packed.pack_rows(message))
            vectors.append(packed.sum_graphs(state))
        return (vectors[0] * vectors[1]).sum(-1)


class Fm(SimilarityRecommender, GraphRecommender):
    """A factorization machine that crosses every user value with every item value."""

    network: Factorization
    network_type = Factorization
    max_tile_nodes = 40_000

    def __init__(
        self, split: Split, settings: Settings, vocabulary: Vocabulary | None = None
    ) -> None:
        super().__init__(split, settings, vocabulary)
        self.network = self.network_type(len(self.vocabulary), settings.dim)


class Gmcf(Fm):
    network_type = GraphMatching
    max_tile_nodes = 4_000


class Mf(Fm):
    """Matrix factorization with biases: the ids alone. With `dim=0`, the biases alone."""

    def get_fields(self, data: Dataset, side: Side) -> list[str]:
        return [ID]


class Popularity(Fm):
    """One weight per item, computed from counts."""

    def get_fields(self, data: Dataset, side: Side) -> list[str]:
        return [ID] if side == "item" else []

    @torch.no_grad()
    def run_training_phases(self, create_loop: Callable[[], EpochRunner]) -> None:
        """Use log(1 + count) with sampled negatives, otherwise the item's damped mean target."""
        interactions = self.split.get_interactions(TRAIN)
        tokens = self.item_tokens[:, 0].cpu().numpy()[interactions.items]
        counts = np.bincount(tokens, minlength=len(self.vocabulary))
        if self.split.has_sampled_negatives:
            weights = np.log1p(counts)
        else:
            deviations = interactions.targets - interactions.targets.mean()
            weights = (
                np.bincount(tokens, deviations, len(counts))
                / (counts + RATING_DAMPING)
                / self.scale.item()
            )
        self.network.linear.weight[:, 0] = self.to_tensor(weights, torch.float)


_FACTORIZATION_DEFAULTS = HyperparameterDefaults(
    decay=13,
    epochs=14,
    min_total_steps=2_000,
    negatives=4,
    rating_decay=3.8,
    neighbor_ids_for_ratings=False,
)
_PAPER_PROTOCOL = "ranking", "per-user", "full"
POPULARITY = ModelSpec(
    "Popularity",
    Popularity,
    Settings(dim=0, predicted_ids=False),
    _FACTORIZATION_DEFAULTS,
    min_dim=0,
)
MF = ModelSpec(
    "MF",
    Mf,
    Settings(dim=64, dropout=0.05),
    _FACTORIZATION_DEFAULTS,
    min_dim=0,
)
FM = ModelSpec(
    "FM",
    Fm,
    Settings(dim=64, neighbour_ids=None),
    _FACTORIZATION_DEFAULTS,
    min_dim=0,
    published={
        ("ml-1m", *_PAPER_PROTOCOL): name_sampled_metrics(0.8761, 0.8431, 0.8143, 0.4409),
        ("book-crossing", *_PAPER_PROTOCOL): name_sampled_metrics(0.7417, 0.8029, 0.7616, 0.5771),
    },
)
GMCF = ModelSpec(
    "GMCF",
    Gmcf,
    Settings(),
    GRAPH_DEFAULTS._replace(decay=2, epochs=10, learning_rate=0.025),
    published={("ml-1m", *_PAPER_PROTOCOL): name_sampled_metrics(0.9127, 0.9436, 0.9374, 0.3789)},
)
