"""The adapter for networks that read two token sets: GNN-A² and the baselines."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from gnna2 import Graphs
from whyrec.data.dataset import SIDES, Side
from whyrec.models.interaction_index import HistoryChanges
from whyrec.models.profiles import Profiles
from whyrec.models.tensor_scorer import Inputs
from whyrec.models.trainable import Batch, Recommender, sample_dropout_rates

# The cost of padding is quadratic in a tile's width, so graphs are bucketed by width.
_WIDTH_BUCKETS = np.array([5, 8, 12, 18, 28, 44, 70, 110])
_GPU_TILE_FACTOR = 50
CONTENT_GAIN = 0.8
_COVARIANCE_RIDGE, _MAX_COVARIANCE_ROWS = 0.3, 100_000


class GraphRecommender(Recommender):
    """Its network has the tables `embedding` and `linear`, either of which may be None.

    The network takes (user graphs, item graphs), reads their nodes through `Graphs.embed_nodes`
    and `Graphs.sum_linear_weights`, and returns (outputs, trace).
    """

    max_tile_nodes = 12_000
    """Padded nodes per network call in inference, so that a tile fits in the CPU cache."""

    def run_network(self, user: Graphs, item: Graphs) -> Tensor:
        return self.network(user, item)[0]

    def compute_training_outputs(self, batch: Batch, random: np.random.Generator) -> Tensor:
        user_tokens = self.user_tokens[self.to_tensor(batch.users)].unsqueeze(1)
        item_tokens = self.item_tokens[self.to_tensor(batch.items)]
        rates = sample_dropout_rates(len(user_tokens), self.settings.dropout, random)[:, None, None]
        graphs = []
        for tokens in (user_tokens, item_tokens):
            keep_mask = self.to_tensor(random.random(tokens.shape) >= rates, torch.float)
            graphs.append(Graphs(tokens, (tokens > 0) * keep_mask))
        user, item = graphs
        is_anonymous = random.random(len(user_tokens)) < self.settings.anonymous
        user.mask[self.to_tensor(is_anonymous, torch.bool), :, 1:] = 0
        return self._run_in_tiles(user, item, max_nodes=None)

    def get_id_embeddings(self, side: Side, indexes: np.ndarray) -> Tensor:
        """The id's embedding, followed by its linear weight."""
        tokens, network = self.to_tensor(self.id_tokens[side][indexes]), self.network
        zeros = self.scale.new_zeros(len(tokens), 1)
        embeddings = zeros[:, :0] if network.embedding is None else network.embedding(tokens)
        weights = zeros if network.linear is None else network.linear(tokens)
        return torch.cat([embeddings, weights], 1)

    def compute_edited_embeddings(
        self, side: Side, indexes: np.ndarray, changes: HistoryChanges
    ) -> Tensor:
        weights = self.get_id_embeddings(side, indexes)[:, -1:]
        weights[self.to_tensor(self.id_tokens[side][indexes] == 0, torch.bool)] = torch.nan
        return torch.cat([self.compute_id_embeddings(side, indexes, changes), weights], 1)

    @property
    def has_new_item_weight(self) -> bool:
        return self.prediction is not None and self.network.linear is not None

    def compute_residuals(
        self, side: Side, profiles: Profiles, predicted: Tensor, left_out: np.ndarray | None
    ) -> tuple[Tensor, np.ndarray]:
        residuals, has_id = super().compute_residuals(side, profiles, predicted, left_out)
        if side == "item" and self.new_item_weight is not None:
            residuals[:, -1] += self.new_item_weight * self.to_tensor(~has_id, torch.float)
        return residuals, has_id

    def create_graphs(self, inputs: Inputs) -> Graphs:
        """The id's node is first, and has token 0."""
        tokens = torch.nn.functional.pad(inputs.values, (1, 0))
        mask = torch.cat([inputs.id_mask.unsqueeze(1), inputs.mask], 1)
        return Graphs(tokens, mask, inputs.id_vectors)

    def compute_outputs(self, users: Inputs, items: Inputs) -> Tensor:
        user, item = self.create_graphs(users), self.create_graphs(items)
        if user.mask.requires_grad or item.mask.requires_grad:
            # Interpolated graphs have padding in any column, so they cannot be trimmed.
            return self.run_network(user, item)
        factor = 1 if self.device.type == "cpu" else _GPU_TILE_FACTOR
        return self._run_in_tiles(user, item, self.max_tile_nodes * factor)

    @torch.no_grad()
    def get_content_terms(self) -> Tensor | None:
        """Fold the items' attribute embeddings in, as alternating least squares would.

        They are centred and multiplied by the inverse covariance of the item vectors. Each then
        gets `CONTENT_GAIN` times the typical norm of a neighbor term.
        """
        if "content terms" not in self.cache and self.terms is not None:
            items = self.split.data.pairs[1][self.id_rows]
            sample = self.to_tensor(items[:: 1 + len(items) // _MAX_COVARIANCE_ROWS])
            tokens, table = self.item_tokens, self.network.embedding.weight
            weights = (tokens > 0).float()
            weights[:, 0] = 0  # The id's column.
            content = embedding_bag(tokens, table, mode="sum", per_sample_weights=weights)
            item_vectors = content[sample] + table[tokens[sample, 0]]
            covariance = torch.atleast_2d(item_vectors.T.cov())
            covariance.diagonal().add_(_COVARIANCE_RIDGE * covariance.diagonal().mean() + 1e-12)
            # In double precision, so that items that all have the same values get exactly 0.
            centered = content - content[sample].double().mean(0).float()
            directions = normalize(centered @ covariance.inverse())
            term_norm = self.terms[tokens[sample, 0]].var(0).sum().sqrt()
            self.cache["content terms"] = CONTENT_GAIN * term_norm * directions
        return self.cache.get("content terms")

    @torch.no_grad()
    def compute_retrieval_vectors(self, side: Side, profiles: Profiles) -> np.ndarray | None:
        """The sum of each graph's input embeddings, as in a factorisation machine."""
        if self.network.embedding is None:
            return None
        graphs = self.create_graphs(self.build_inputs(side, profiles, None))
        embeddings = graphs.embed_nodes(self.network.embedding)
        return (graphs.mask.unsqueeze(1) @ embeddings).squeeze(1).cpu().numpy()

    @torch.no_grad()
    def score_grid(self, users: np.ndarray, candidate_mask: np.ndarray) -> np.ndarray:
        """Score tiles of users × items, which share the computation within each graph."""
        items = np.flatnonzero(candidate_mask.any(0))
        outputs = np.full(candidate_mask.shape, -np.inf)
        if not len(items):
            return outputs
        user, item = (
            self.create_graphs(self.build_inputs(side, self.get_profiles(side, indexes), None))
            for side, indexes in zip(SIDES, (users, items), strict=True)
        )
        user = Graphs(*(part.unsqueeze(1) for part in user if part is not None))
        user_width, item_widths = int(_get_widths(user.tokens).max()), _get_widths(item.tokens)
        user = _trim_graphs(user, self.to_tensor(np.arange(len(users))), user_width)
        factor = 2 if self.device.type == "cpu" else _GPU_TILE_FACTOR
        max_nodes = self.max_tile_nodes * factor // len(users)
        raw_outputs = self.scale.new_empty(len(users), len(items))
        for tile in _split_into_tiles(np.full(len(items), user_width), item_widths, max_nodes):
            columns = self.to_tensor(tile)
            item_tile = _trim_graphs(item, columns, item_widths[tile].max())
            raw_outputs[:, columns] = self.run_network(user, item_tile)
        outputs[:, items] = self.rescale_outputs(raw_outputs).cpu()
        # A pair's own interaction is excluded from both ids, so those pairs are scored separately.
        in_history = np.zeros_like(candidate_mask)
        for row, user_index in zip(in_history, users, strict=True):
            row[self.get_history("user", user_index).neighbours] = True
        rows, seen_items = np.nonzero(candidate_mask & in_history)
        if len(rows):
            outputs[rows, seen_items] = self.score_pairs(users[rows], seen_items)
        return np.where(candidate_mask, outputs, -np.inf)

    def _run_in_tiles(self, user: Graphs, item: Graphs, max_nodes: int | None) -> Tensor:
        """The network's output per row; a side with one row is shared by all rows."""
        row_count = max(len(user.tokens), len(item.tokens))
        user_widths = np.broadcast_to(_get_widths(user.tokens), row_count)
        item_widths = np.broadcast_to(_get_widths(item.tokens), row_count)
        outputs, tile_rows = [], []
        for tile in _split_into_tiles(user_widths, item_widths, max_nodes):
            rows = self.to_tensor(tile)
            user_tile = _trim_graphs(user, rows, int(user_widths[tile].max()))
            item_tile = _trim_graphs(item, rows, int(item_widths[tile].max()))
            outputs.append(self.run_network(user_tile, item_tile))
            tile_rows.append(rows)
        return torch.cat(outputs)[torch.cat(tile_rows).argsort()]


def _get_widths(tokens: Tensor) -> np.ndarray:
    """Per row, the number of columns before the padding. Column 0 is the id's."""
    counts = (tokens[..., 1:] > 0).sum(-1) + 1
    return counts.view(len(tokens), -1).amax(1).cpu().numpy()


def _trim_graphs(graphs: Graphs, rows: Tensor, width: int) -> Graphs:
    def select_rows(part: Tensor) -> Tensor:
        return part if len(part) == 1 else part.index_select(0, rows)

    id_vector = None if graphs.id_vector is None else select_rows(graphs.id_vector)
    return Graphs(
        select_rows(graphs.tokens[..., :width]), select_rows(graphs.mask[..., :width]), id_vector
    )


def _split_into_tiles(
    user_widths: np.ndarray, item_widths: np.ndarray, max_nodes: int | None
) -> Iterator[np.ndarray]:
    """Yield row indexes, in groups of similar width with at most `max_nodes` padded nodes."""
    buckets = np.searchsorted(_WIDTH_BUCKETS, np.maximum(user_widths, item_widths))
    for bucket in np.flatnonzero(np.bincount(buckets)):
        rows = np.flatnonzero(buckets == bucket)
        if max_nodes is None:
            yield rows
            continue
        node_counts = (user_widths[rows] + item_widths[rows]).astype(np.int16)
        rows = rows[np.argsort(node_counts, kind="stable")]
        tile_size = max(1, max_nodes // int(user_widths[rows].max() + item_widths[rows].max()))
        yield from np.array_split(rows, -(-len(rows) // tile_size))
