"""The registered LNNSR model: the scorer with its training phases."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

import lnnsr
from whyrec.data.dataset import Side
from whyrec.data.splits import Examples
from whyrec.models.item_similarity.recommender import SimilarityRecommender
from whyrec.models.lnnsr import granularity
from whyrec.models.lnnsr.inspector import LnnsrInspector
from whyrec.models.lnnsr.scorer import LnnsrScorer
from whyrec.models.profiles import Pair
from whyrec.models.trainable import Batch, EpochRunner, Recommender, sample_dropout_rates

UNIFORM_EPOCH_FRACTION = 0.75
"""The fraction of epochs before the granularity search; the remaining epochs fine-tune."""


class Lnnsr(SimilarityRecommender, LnnsrScorer):
    def create_inspector(self, pair: Pair) -> LnnsrInspector:
        return LnnsrInspector(self, pair)

    def run_training_phases(self, create_loop: Callable[[], EpochRunner]) -> None:
        loop = create_loop()
        validation = loop.validation_examples
        if not self.vocabulary.attribute_fields or not len(validation.users):
            loop.run(range(loop.epochs))
            return
        uniform_epochs = math.ceil(loop.epochs * UNIFORM_EPOCH_FRACTION)
        loop.run(range(uniform_epochs))
        if self.settings.search:
            loop.progress(uniform_epochs / loop.epochs, "searching for the granularity")
            self.findings["granularity"] = granularity.fit_allocation(self, validation, loop.seed)
        # At least one epoch trains with the searched allocation.
        loop.run(range(min(uniform_epochs, loop.epochs - 1), loop.epochs))

    def collect_findings(self, validation: Examples) -> None:
        if self.vocabulary.attribute_fields:
            measurements = granularity.measure_allocation(self, validation)
            self.findings["granularity"] = self.findings.get("granularity", {}) | measurements

    def copy_tuned_state(self, holdout_model: Recommender) -> None:
        # Held-out rows can add a field, and then the allocation has the wrong length.
        if self.vocabulary.attribute_fields == holdout_model.vocabulary.attribute_fields:
            super().copy_tuned_state(holdout_model)
            self.network.granularity.copy_(holdout_model.network.granularity)

    def compute_training_outputs(self, batch: Batch, random: np.random.Generator) -> Tensor:
        draws = random.integers(256, size=len(self.rows), dtype=np.uint8)
        is_history = np.zeros(len(self.split.parts), bool)
        is_history[self.rows] = draws < 256 * self.settings.history_share
        is_history[batch.rows] = False
        is_history = is_history[self.rows]
        users, user_rows = self._sample_entities("user", batch.users[:, None], is_history, random)
        items, item_rows = self._sample_entities("item", batch.items, is_history, random)
        return self.network(users, items, user_rows, item_rows)

    def _sample_entities(
        self, side: Side, indices: np.ndarray, is_history: np.ndarray, random: np.random.Generator
    ) -> tuple[lnnsr.Entities, Tensor]:
        """The distinct entities in `indices` after dropout, and each index's row among them."""
        in_batch = np.bincount(indices.ravel(), minlength=len(self.get_tokens(side))) > 0
        batch_rows = np.cumsum(in_batch) - 1
        tokens = self.get_tokens(side)[self.to_tensor(np.flatnonzero(in_batch))]
        rates = sample_dropout_rates(len(tokens), self.settings.dropout, random)
        # The columns are the id, the attribute values, and last the history.
        keep_mask = random.random((len(tokens), tokens.shape[1] + 1)) >= rates[:, None]
        if side == "user":
            keep_mask[random.random(len(keep_mask)) < self.settings.anonymous, 1:-1] = False
        histories = self.get_histories(side)
        sampled = self.to_tensor(np.flatnonzero(is_history[self.interaction_indices[side].order]))
        entity_rows = self.to_tensor(np.where(in_batch & keep_mask[batch_rows, -1], batch_rows, -1))
        edge_rows = entity_rows.index_select(0, histories.entity.index_select(0, sampled))
        included = (edge_rows >= 0).nonzero().squeeze(1)
        edges = histories.edges._replace(
            entity=edge_rows.index_select(0, included),
            message=histories.message.index_select(0, sampled.index_select(0, included)),
            sample_fraction=self.settings.history_share,
        )
        mask = (tokens > 0) * self.to_tensor(keep_mask[:, :-1], torch.float)
        return lnnsr.Entities(tokens, mask, edges), self.to_tensor(batch_rows[indices])
