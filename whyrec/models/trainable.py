"""The contract of a trainable model, and id embeddings that are sums over interactions."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from whyrec.data.dataset import SIDES, Side
from whyrec.data.splits import Examples
from whyrec.models.interaction_index import HistoryChanges, InteractionIndex
from whyrec.models.neighbor_aggregation import NeighborAggregator, compute_degree_normalization
from whyrec.models.profiles import UNKNOWN_INDEX, History, Profiles
from whyrec.models.tensor_scorer import TensorScorer
from whyrec.progress import ProgressCallback

EMBEDDING_KEY, HOLDOUT_PREFIX = "network.embedding.weight", "held_out_fit."
COLD_START_GAIN = 2.5


class Batch(NamedTuple):
    """One training step: B users, each with the item of its interaction and then its negatives."""

    users: np.ndarray  # [B]
    items: np.ndarray  # [B, K]
    rows: np.ndarray  # [B], indices into the dataset's interactions


class EpochRunner(Protocol):
    """The part of the training loop that a model's training phases use."""

    epochs: int
    seed: int
    validation_examples: Examples
    """Empty in a refit on all interactions."""
    progress: ProgressCallback

    def run(self, epochs: range) -> None: ...


class Recommender(TensorScorer):
    """A trainable network whose `embedding` table has a row per token."""

    network: Any
    pools_histories: ClassVar[bool] = False
    """Whether the network pools histories separately from the ids, in every training step."""
    terms: Tensor | None
    """[tokens, d] neighbor embeddings: each id's summand in its neighbors' id embeddings."""
    new_item_weight: Tensor | None
    """The output offset of an item without interactions, fitted on validation rows."""
    OPTIONAL_BUFFERS = (*TensorScorer.OPTIONAL_BUFFERS, "terms", "new_item_weight")

    @abstractmethod
    def compute_training_outputs(self, batch: Batch, random: np.random.Generator) -> Tensor:
        """Return [B, K] outputs on the network's unit scale, with player dropout."""

    @abstractmethod
    def compute_edited_embeddings(
        self, side: Side, indexes: np.ndarray, changes: HistoryChanges
    ) -> Tensor:
        """Return [K, D] id vectors after `changes`. NaN marks history-independent columns."""

    def run_training_phases(self, create_loop: Callable[[], EpochRunner]) -> None:
        loop = create_loop()
        loop.run(range(loop.epochs))

    def collect_findings(self, validation: Examples) -> None:
        """Add to `findings` the measurements that need the trained model."""

    def copy_tuned_state(self, holdout_model: Recommender) -> None:
        """Before a refit, copy what `holdout_model` selected on its validation rows."""
        self.findings = holdout_model.findings

    @property
    def has_new_item_weight(self) -> bool:
        return False

    def get_layer_decay_factors(self) -> dict[nn.Module, float]:
        """Return the factor on `layer_decay` for the linear layers of each module."""
        return {self: 1.0}

    @property
    def holdout_model(self) -> Recommender:
        return getattr(self, "held_out_fit", self)

    def get_embeddings(self) -> np.ndarray | None:
        table = self.network.embedding
        return None if table is None else table.weight.detach().cpu().numpy()

    @cached_property
    def ratings(self) -> np.ndarray:
        """The rating or label of each interaction; NaN where it has neither."""
        table = self.split.data.interactions
        column = table.get("rating", table.get("label"))
        return np.full(len(table), np.nan) if column is None else column.to_numpy(float)

    def compute_neighbor_weights(self, ratings: np.ndarray) -> np.ndarray:
        """Return each interaction's weight in an id embedding: 0 for a non-positive in ranking."""
        data = self.split.data
        protocol = data.description.protocol
        min_rating = 1 if "label" in data.interactions else protocol.liked
        if self.split.task == "rating" or protocol.every_row_positive or min_rating is None:
            return np.ones(len(ratings))
        return (ratings >= min_rating).astype(float)

    @cached_property
    def id_rows(self) -> np.ndarray:
        """The interactions that id embeddings sum over."""
        return self.rows[self.compute_neighbor_weights(self.ratings[self.rows]) != 0]

    @cached_property
    def interaction_indices(self) -> dict[Side, InteractionIndex]:
        """The histories that the model reads when it scores."""
        data = self.split.data
        rows = self.rows if self.pools_histories else self.id_rows
        users, items = (indices[rows] for indices in data.pairs)
        return {
            "user": InteractionIndex(users, items, self.ratings[rows], len(data.users)),
            "item": InteractionIndex(items, users, self.ratings[rows], len(data.items)),
        }

    @cached_property
    def _degrees(self) -> dict[Side, np.ndarray]:
        return {
            side: np.bincount(indices[self.id_rows], minlength=len(self.id_tokens[side]))
            for side, indices in zip(SIDES, self.split.data.pairs, strict=True)
        }

    @property
    def _is_id_token(self) -> Tensor:
        """[tokens, 1]; also true for the padding token."""
        return torch.from_numpy(self.vocabulary.field_indices[:, None] < 0)

    def build_id_sums(self) -> NeighborAggregator:
        user_tokens, item_tokens = (
            self.id_tokens[side][indices[self.id_rows]]
            for side, indices in zip(SIDES, self.split.data.pairs, strict=True)
        )
        return NeighborAggregator(user_tokens, item_tokens, self.device)

    @torch.no_grad()
    def write_id_embeddings(self, aggregator: NeighborAggregator) -> None:
        """Fill the id rows of the embedding table from the neighbor embeddings."""
        assert self.terms is not None
        table = self.get_parameter(EMBEDDING_KEY)
        table.masked_fill_(self._is_id_token.to(self.device), 0)
        sums = aggregator.sum_neighbors(self.terms[aggregator.ids])
        table[aggregator.ids] = sums * compute_degree_normalization(aggregator.counts).unsqueeze(1)

    def compute_id_embeddings(
        self, side: Side, indexes: np.ndarray, changes: HistoryChanges | None = None
    ) -> Tensor:
        """Return the [K, d] id embeddings of these entities, after `changes` to their histories."""
        tokens = self.to_tensor(self.id_tokens[side][indexes])
        embeddings = self.network.embedding(tokens) * (tokens > 0).unsqueeze(1)
        if changes is None or self.terms is None:
            return embeddings
        weights = changes.sign * self.compute_neighbor_weights(changes.rating)
        old_degrees = self._degrees[side][indexes]
        degree_changes = np.bincount(changes.history, changes.sign * (weights != 0), len(indexes))
        new_degrees = self.to_tensor((old_degrees + degree_changes)[:, None])
        neighbor_tokens = self.id_tokens["item" if side == "user" else "user"][changes.neighbour]
        order = np.argsort(changes.history, kind="stable")
        sums = nn.functional.embedding_bag(
            self.to_tensor(neighbor_tokens[order]),
            self.terms,
            self.to_tensor(np.searchsorted(changes.history[order], np.arange(len(indexes)))),
            mode="sum",
            per_sample_weights=self.to_tensor(weights[order], torch.float),
        )
        sums += embeddings / compute_degree_normalization(self.to_tensor(old_degrees[:, None]))
        return sums * compute_degree_normalization(new_degrees) * (new_degrees > 0)

    @property
    def _embeds_history(self) -> bool:
        """Whether id vectors depend on the history."""
        return self.pools_histories or self.terms is not None

    @property
    def reads_history(self) -> bool:
        return self._embeds_history

    def get_history(self, side: Side, index: int) -> History:
        if not self.reads_history:
            return super().get_history(side, index)
        return self.interaction_indices[side].get_history(index)

    def reads_interaction(self, rating: float) -> bool:
        has_weight = bool(self.compute_neighbor_weights(np.array([rating]))[0])
        return self.reads_history and (self.pools_histories or has_weight)

    @property
    def reads_ratings(self) -> bool:
        return self.pools_histories and self.split.data.has_ratings

    def find_related_pairs(self, users: Profiles, items: Profiles) -> np.ndarray:
        if not self._embeds_history:
            return super().find_related_pairs(users, items)
        in_user_history = self.interaction_indices["user"].contains(users, items.origin)
        return in_user_history | self.interaction_indices["item"].contains(items, users.origin)

    def compute_residuals(
        self,
        side: Side,
        profiles: Profiles,
        predicted: Tensor,
        left_out: np.ndarray | None,
    ) -> tuple[Tensor, np.ndarray]:
        residuals, has_id = super().compute_residuals(side, profiles, predicted, left_out)
        if not self._embeds_history or (left_out is None and not profiles.edit.any()):
            return residuals, has_id
        interactions = self.interaction_indices[side]
        if left_out is None:
            left_out = np.full(len(profiles), UNKNOWN_INDEX)
        left_out = np.where(interactions.contains(profiles, left_out), left_out, UNKNOWN_INDEX)
        rows = np.flatnonzero((profiles.edit > 0) | (left_out != UNKNOWN_INDEX))
        if not len(rows):
            return residuals, has_id
        # Rows that differ only in their attributes share a history, which is embedded once.
        keys = profiles.index[rows] * len(profiles.edits) + profiles.edit[rows]
        keys = keys * (left_out.max() + 2) + left_out[rows] + 1
        _, first_rows, history = np.unique(keys, return_index=True, return_inverse=True)
        distinct = profiles.take(rows[first_rows])
        changes = interactions.compute_changes(distinct, left_out[rows[first_rows]])
        vectors = self.compute_edited_embeddings(side, distinct.index, changes)
        vectors = vectors[self.to_tensor(history)]
        baseline, is_known = predicted[self.to_tensor(rows)], has_id[rows]
        trained_baseline = self.predict_trained_ids(side, profiles.index[rows[is_known]])
        baseline[self.to_tensor(is_known, torch.bool)] = trained_baseline
        edited_residuals = (vectors - baseline).nan_to_num()
        if self.terms is not None:
            if side == "user" and self.prediction is not None and not is_known.all():
                is_cold, dim = self.to_tensor(~is_known, torch.bool), self.terms.shape[1]
                has_weight = self.compute_neighbor_weights(changes.rating) != 0
                degrees = np.bincount(changes.history, has_weight, len(distinct))
                content = self._sum_content_terms(changes, has_weight, len(distinct))
                edited_residuals[is_cold, :dim] = self._compute_cold_start_residuals(
                    vectors[is_cold, :dim],
                    content[self.to_tensor(history[~is_known])],
                    baseline[is_cold, :dim],
                    degrees[history[~is_known]],
                )
            # An empty history has no residual: only the attributes' prediction remains.
            length_changes = np.bincount(changes.history, changes.sign, len(distinct))
            has_history = (interactions.counts[distinct.index] + length_changes)[history] > 0
            edited_residuals *= self.to_tensor(has_history[:, None], torch.float)
            has_id[rows] = has_history
        residuals[self.to_tensor(rows)] = edited_residuals
        return residuals, has_id

    def get_content_terms(self) -> Tensor | None:
        """[items, d]: what each item's attributes add to the id of a cold-start user who has it."""
        return None

    def _sum_content_terms(
        self, changes: HistoryChanges, has_weight: np.ndarray, history_count: int
    ) -> Tensor:
        assert self.terms is not None
        sums = self.terms.new_zeros(history_count, self.terms.shape[1])
        if (terms := self.get_content_terms()) is None:
            return sums
        is_added = has_weight & (changes.sign > 0)
        histories, items = (
            self.to_tensor(a[is_added]) for a in (changes.history, changes.neighbour)
        )
        return sums.index_add_(0, histories, terms[items])

    def _compute_cold_start_residuals(
        self, embeddings: Tensor, content: Tensor, predicted: Tensor, degrees: np.ndarray
    ) -> Tensor:
        """Treat the few items of a cold-start user as a sample of a longer history.

        Their deviation from as many average items, with their `content` terms, is multiplied by
        `COLD_START_GAIN`. As `degrees` approaches the median user's, the result is interpolated to
        a known user's residual.
        """
        assert self.terms is not None
        if "mean history" not in self.cache:
            item_tokens = self.id_tokens["item"][self.split.data.pairs[1][self.id_rows]]
            frequencies = np.bincount(item_tokens, minlength=len(self.terms)) / len(item_tokens)
            user_degrees = self._degrees["user"]
            self.cache["mean history"] = (
                self.to_tensor(frequencies, torch.float) @ self.terms,
                float(np.median(user_degrees[user_degrees > 0])),
            )
        mean_embedding, median_degree = self.cache["mean history"]
        counts = self.to_tensor(degrees[:, None], torch.float)
        offsets = compute_degree_normalization(counts) * (content - counts * mean_embedding)
        deviations = COLD_START_GAIN * (embeddings + offsets)
        return deviations.lerp(embeddings - predicted, (counts / median_degree).clamp(max=1))

    def get_weights(self) -> dict[str, Tensor]:
        """Id rows can be recomputed, so `terms` holds the neighbor and the attribute embeddings."""
        weights = {
            name: tensor
            for name, tensor in super().get_weights().items()
            if not name.startswith(HOLDOUT_PREFIX)
        }
        if self.terms is not None:
            is_id = self._is_id_token.to(self.terms.device)
            weights["terms"] = torch.where(is_id, self.terms, weights.pop(EMBEDDING_KEY))
        return weights

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        if "terms" not in weights:
            return super().load_weights(weights)
        table = weights["terms"]
        terms = table * self._is_id_token.to(table.device)
        super().load_weights(weights | {EMBEDDING_KEY: table, "terms": terms})
        return self.write_id_embeddings(self.build_id_sums())


def sample_dropout_rates(
    row_count: int, fraction: float | None, random: np.random.Generator
) -> np.ndarray:
    """Return each row's player dropout rate: U(0, 1) in `fraction` of the rows, otherwise 0."""
    return random.random(row_count) * (random.random(row_count) < (fraction or 0))
