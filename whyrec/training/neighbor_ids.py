"""Training of the neighbor embeddings whose sums are the id embeddings.

A free vector per entity memorizes its few interactions. Here a user's embedding is a sum over its
items, and an item's a sum over its users, so similar histories give similar embeddings. The sums
are written into the embedding table, which the network reads.
"""

import numpy as np
import torch

from whyrec.models.neighbor_aggregation import compute_degree_normalization
from whyrec.models.trainable import EMBEDDING_KEY, Recommender

ROUNDS_PER_EPOCH = 64
"""Each round aggregates over all interactions, so the number must not grow with the data."""
LEARNING_RATE = 0.03


class NeighborIdTrainer:
    """Groups steps into rounds, and excludes a round's interactions to prevent target leakage."""

    def __init__(self, model: Recommender) -> None:
        self.model, self.aggregator = model, model.build_id_sums()
        self.table = model.get_parameter(EMBEDDING_KEY)
        self.tokens = self.aggregator.ids
        self.edge_rows = model.id_rows[self.aggregator.edge_interactions]
        self.penalty = model.settings.id_penalty / len(self.edge_rows)
        is_attribute = model.vocabulary.field_indices[:, None] >= 0
        self.attribute_mask = model.to_tensor(is_attribute, torch.float)
        self.damping = (self.aggregator.counts + 1.0).rsqrt().unsqueeze(1)
        """A neighbor embedding is its parameter over √(degree + 1), which damps popular ids."""
        self.parameters = self.table.detach()[self.tokens]
        self.optimizer = torch.optim.AdamW(
            [self.parameters], betas=(0.9, 0.99), weight_decay=0, fused=True
        )
        self.gradient_sum = torch.zeros_like(self.table)
        self.row_rounds = np.full(len(model.split.parts), -1, np.int16)
        self.current_round: int | None = None
        self.step_count, self.learning_rate_factor = 0, 0.0
        model.terms = torch.zeros_like(self.table)
        self.end_epoch()

    def start_epoch(self, rows_per_step: list[np.ndarray]) -> None:
        assert self.model.terms is not None
        # The loop may have restored `terms` from its best epoch.
        self.parameters.copy_(self.model.terms[self.tokens] / self.damping)
        steps_per_round = max(1, round(len(rows_per_step) / ROUNDS_PER_EPOCH))
        for step, rows in enumerate(rows_per_step):
            self.row_rounds[rows] = step // steps_per_round
        self.edge_rounds = torch.from_numpy(self.row_rounds[self.edge_rows]).to(self.tokens.device)

    def exclude_rows(self, rows: np.ndarray) -> None:
        """Before a step on `rows`, write id embeddings without the interactions of their round."""
        round_index = int(self.row_rounds[rows[0]])
        if round_index == self.current_round:
            return
        self._update_parameters()
        self.current_round = round_index
        is_excluded = self.edge_rounds == round_index
        self.edge_mask = (~is_excluded).float()
        degrees = self.aggregator.counts - self.aggregator.count_neighbors(is_excluded)
        self.normalization = compute_degree_normalization(degrees).unsqueeze(1)
        with torch.no_grad():
            sums = self.aggregator.sum_neighbors(self.parameters * self.damping, self.edge_mask)
            sums *= self.normalization
            self.table.index_copy_(0, self.tokens, sums)

    def collect_gradients(self, learning_rate_factor: float) -> None:
        """After a backward pass, accumulate the id rows' gradients and zero them in the table."""
        gradient = self.table.grad
        assert gradient is not None
        self.gradient_sum.add_(gradient)
        if gradient.is_sparse:
            gradient._values().mul_(self.attribute_mask[gradient._indices()[0]])
        else:
            gradient.mul_(self.attribute_mask)
        self.step_count += 1
        self.learning_rate_factor = learning_rate_factor

    def end_epoch(self) -> None:
        """Prepare the model for scoring, with all interactions in the sums."""
        assert self.model.terms is not None
        self._update_parameters()
        self.current_round = None
        self.model.terms[self.tokens] = self.parameters * self.damping
        self.model.write_id_embeddings(self.aggregator)

    def _update_parameters(self) -> None:
        if not self.step_count:
            return
        id_gradients = self.gradient_sum.index_select(0, self.tokens).div_(self.step_count)
        # The masked adjacency matrix is symmetric, so it is its own transpose.
        gradient = self.aggregator.sum_neighbors(id_gradients * self.normalization, self.edge_mask)
        gradient *= self.damping
        self.parameters.grad = gradient.add_(self.parameters, alpha=self.penalty)
        self.optimizer.param_groups[0]["lr"] = LEARNING_RATE * self.learning_rate_factor
        self.optimizer.step()
        self.gradient_sum.zero_()
        self.step_count = 0
