"""AdamW with a one-cycle schedule, and sparse updates for large embedding tables."""

import math

import torch
from torch import Tensor, nn

from whyrec.models.trainable import Recommender

MIN_SPARSE_TABLE_ROWS = 50_000
"""From this size, a step updates only the embedding rows that its batch used."""
_BETA2 = 0.999
_DECAY_INTERVAL = 32
_WARMUP_FRACTION = 0.1
_BIAS_DECAY = 0.1
"""Linear weights rarely overfit, so they get this fraction of the embeddings' weight decay."""


class RowwiseAdamW:
    """AdamW for a table with sparse gradients.

    There is no momentum, which would only delay a rare row's update. The decay of all weights and
    second moments is deferred, and applied every `_DECAY_INTERVAL` steps.
    """

    def __init__(self, weight: Tensor, decay: float, l2: float) -> None:
        self.weight, self.decay, self.l2 = weight, decay, l2
        self.second_moments = torch.zeros_like(weight)
        self.step_count, self.pending_decay = 0, 1.0

    @torch.no_grad()
    def step(self, rate: float) -> None:
        assert self.weight.grad is not None
        rows, inverse = self.weight.grad._indices()[0].unique(return_inverse=True)
        values = self.weight.grad._values()
        gradient = values.new_zeros(len(rows), values.shape[1]).index_add_(0, inverse, values)
        self.weight.grad = None
        current = self.weight.index_select(0, rows)
        gradient.add_(current, alpha=self.l2)
        self.step_count += 1
        moments = self.second_moments.index_select(0, rows).addcmul_(
            gradient, gradient, value=1 - _BETA2
        )
        self.second_moments.index_copy_(0, rows, moments)
        denominator = moments.div_(1 - _BETA2**self.step_count).sqrt_().add_(1e-8)
        self.weight.index_copy_(0, rows, current.addcdiv_(gradient, denominator, value=-rate))
        self.pending_decay *= 1 - rate * self.decay
        if self.step_count % _DECAY_INTERVAL == 0:
            self.weight.mul_(self.pending_decay)
            self.second_moments.mul_(_BETA2**_DECAY_INTERVAL)
            self.pending_decay = 1.0


class Optimizer:
    def __init__(self, model: Recommender) -> None:
        self.settings = settings = model.settings
        decay = settings.decay or 0.0
        tables = [module for module in model.modules() if isinstance(module, nn.Embedding)]
        for table in tables:
            table.sparse = table.num_embeddings >= MIN_SPARSE_TABLE_ROWS
        decays: dict[Tensor, float] = dict.fromkeys(model.parameters(), 0.0)
        for module, factor in model.get_layer_decay_factors().items():
            for layer in (layer for layer in module.modules() if isinstance(layer, nn.Linear)):
                decays[layer.weight] = factor * settings.layer_decay
        for table in tables:
            decays[table.weight] = decay * (_BIAS_DECAY if table.embedding_dim == 1 else 1)
        self.rowwise = [
            RowwiseAdamW(table.weight, decays.pop(table.weight), settings.l2)
            for table in tables
            if table.sparse
        ]
        self.parameters = list(decays)
        groups = [
            {"params": [p for p in decays if decays[p] == value], "weight_decay": value}
            for value in set(decays.values())
        ]
        self.dense = torch.optim.AdamW(groups, betas=(0.9, _BETA2), fused=True)

    def get_learning_rate_factor(self, fraction: float) -> float:
        """Return the factor on the learning rate at `fraction` of the schedule."""
        if self.settings.schedule == "constant":
            return 1.0
        annealed = max(0.0, fraction - _WARMUP_FRACTION) / (1 - _WARMUP_FRACTION)
        return min(1.0, 0.05 + fraction / _WARMUP_FRACTION) * (1 + math.cos(math.pi * annealed)) / 2

    def step(self, fraction: float) -> None:
        """Apply the gradients, and clear them."""
        rate = (self.settings.learning_rate or 0.0) * self.get_learning_rate_factor(fraction)
        if self.settings.l2:
            for parameter in self.parameters:
                if parameter.grad is not None:
                    parameter.grad.add_(parameter.detach(), alpha=self.settings.l2)
        for group in self.dense.param_groups:
            group["lr"] = rate
        self.dense.step()
        self.dense.zero_grad()
        for table in self.rowwise:
            table.step(rate)
