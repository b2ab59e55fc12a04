"""The training loop that every model shares."""

import copy
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from whyrec.data.negatives import PopularitySampler, estimate_launch_times
from whyrec.data.splits import MIN_CUTOFF_ROWS, TRAIN, VALIDATION, Examples, Split, get_times
from whyrec.errors import WhyRecError
from whyrec.evaluation.holdout import compute_pair_metrics
from whyrec.models.device import configure_allocator
from whyrec.models.scale import Scale
from whyrec.models.trainable import Batch, Recommender
from whyrec.progress import ProgressCallback, ignore_progress
from whyrec.training.centering import EmbeddingCentering
from whyrec.training.neighbor_ids import NeighborIdTrainer
from whyrec.training.optimizer import Optimizer
from whyrec.training.plan import HUGE_ROW_COUNT

MAX_VALIDATION_EXAMPLES = 40_000
"""The number of validation examples that are scored after each epoch."""

LearningCurve = list[dict[str, Any]]


def ignore_curve(curve: LearningCurve) -> None:
    """The default callback for a new point on the learning curve."""


def compute_quality(point: dict[str, Any]) -> float:
    """Return the validation metric of a learning curve's `point`, negated if it is a loss."""
    return point["validation"] if point["metric"] == "auc" else -point["validation"]


def sample_validation_examples(split: Split) -> Examples:
    examples = split.get_examples(VALIDATION)
    if split.method == "cutoff":
        # Untrained ids score the same in every epoch, and only add noise to early stopping.
        training = split.get_interactions(TRAIN)
        is_warm = np.isin(examples.users, training.users) & np.isin(examples.items, training.items)
        if np.count_nonzero(examples.targets[is_warm]) >= MIN_CUTOFF_ROWS[VALIDATION]:
            examples = examples.take(is_warm)
    order = np.random.default_rng(0).permutation(len(examples.users))
    return examples.take(order[:MAX_VALIDATION_EXAMPLES])


class TrainingLoop:
    """Trains a model whose settings are fully resolved, and restores its best epoch."""

    def __init__(
        self,
        model: Recommender,
        seed: int = 0,
        progress: ProgressCallback = ignore_progress,
        on_epoch: Callable[[LearningCurve], None] = ignore_curve,
    ) -> None:
        settings, split = model.settings, model.split
        assert settings.epochs and settings.batch and settings.negatives
        configure_allocator(model.pools_histories and len(split.parts) > HUGE_ROW_COUNT)
        self.model, self.seed = model, seed
        self.progress, self.on_epoch = progress, on_epoch
        self.epochs, self.negative_count = settings.epochs, settings.negatives
        self.random = np.random.default_rng(seed)
        self.scale = Scale.from_split(split)
        self.interactions = split.get_interactions(TRAIN)
        self.steps_per_epoch = math.ceil(len(self.interactions.rows) / settings.batch)
        self.optimizer = Optimizer(model)
        self.curve: LearningCurve = []
        self.start_time = time.perf_counter()
        self.validation_examples = sample_validation_examples(split)
        self.sampler, self.launch_times = None, None
        if split.has_sampled_negatives:
            users, items = (indices[model.rows] for indices in split.data.pairs)
            self.sampler = PopularitySampler(users, items, settings.tilt)
            if settings.launched_negatives and "timestamp" in split.data.interactions:
                self.launch_times = estimate_launch_times(items, get_times(split.data)[model.rows])
        has_neighbor_ids = settings.neighbour_ids and settings.dim
        self.id_trainer = NeighborIdTrainer(model) if has_neighbor_ids else None
        self.centering = EmbeddingCentering(model) if settings.centred and settings.dim else None
        self._negatives: np.ndarray | None = None

    def run(self, epochs: range) -> None:
        """Train for `epochs` with early stopping, and restore the best one."""
        best_quality, best_state, stale_epochs = -np.inf, None, 0
        for epoch in epochs:
            self.model.train()
            losses = []
            for step, batch in enumerate(self.iterate_batches()):
                fraction = (epoch + step / self.steps_per_epoch) / self.epochs
                losses.append(self.train_batch(batch, fraction))
                self.progress(fraction, f"epoch {epoch + 1} of {self.epochs}")
            if self.id_trainer:
                self.id_trainer.end_epoch()
            self.model.eval()
            if not len(self.validation_examples.users):
                continue
            quality = self.validate_epoch(float(np.mean(losses)))
            if quality > best_quality:
                best_quality, stale_epochs = quality, 0
                best_state = copy.deepcopy(self.model.state_dict())
            elif (stale_epochs := stale_epochs + 1) >= self.model.settings.patience:
                break
        if best_state is not None:
            self.model.load_state_dict(best_state)
        self.model.eval()

    def iterate_batches(self) -> Iterator[Batch]:
        users, items, _, rows = self.interactions
        items = items[:, None]
        if self.sampler is not None:
            if self._negatives is None or self.model.settings.fresh_negatives:
                self._negatives = self._sample_negatives(self.sampler)
            items = np.hstack([items, self._negatives])
        batches = np.array_split(self.random.permutation(len(items)), self.steps_per_epoch)
        if self.id_trainer:
            self.id_trainer.start_epoch([rows[positions] for positions in batches])
        for positions in batches:
            yield Batch(users[positions], items[positions], rows[positions])

    def _sample_negatives(self, sampler: PopularitySampler) -> np.ndarray:
        users = self.interactions.users.repeat(self.negative_count)
        if self.launch_times is None:
            negatives = sampler.draw(users, self.random)
        else:
            times = get_times(self.model.split.data)[self.interactions.rows]
            times = times.repeat(self.negative_count)
            negatives = sampler.draw_launched(users, times, self.launch_times, self.random)
        return negatives.reshape(-1, self.negative_count)

    def train_batch(self, batch: Batch, fraction: float) -> float:
        """Take one step, at `fraction` of the learning rate schedule, and return its loss."""
        if self.id_trainer:
            self.id_trainer.exclude_rows(batch.rows)
        # A missing negative (−1) is replaced by the positive item, and has weight 0 in the loss.
        items = np.where(batch.items < 0, batch.items[:, :1], batch.items)
        outputs = self.model.compute_training_outputs(batch._replace(items=items), self.random)
        loss = self._compute_loss(outputs, batch)
        if not torch.isfinite(loss):
            raise WhyRecError("Training diverged. Set a lower learning_rate.")
        loss.backward()
        if self.id_trainer:
            self.id_trainer.collect_gradients(self.optimizer.get_learning_rate_factor(fraction))
        if self.centering:
            self.centering.project_gradients()
        self.optimizer.step(fraction)
        if self.centering:
            self.centering.center_embeddings()
        return loss.item()

    def _compute_loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        model = self.model
        targets = model.to_tensor(model.split.targets[batch.rows], torch.float).unsqueeze(1)
        if self.scale.is_rating:
            return functional.mse_loss(outputs, (targets - model.shift) / model.scale)
        if self.sampler is None:
            log_odds = model.rescale_outputs(outputs)
            return functional.binary_cross_entropy_with_logits(log_odds, targets)
        weights = self.sampler.compute_importance_weights(batch.users[:, None], batch.items[:, 1:])
        weights = model.to_tensor(model.settings.odds * weights, torch.float)
        # With this offset, outputs are log-odds against one negative for any value of `odds`.
        outputs = outputs - math.log(model.settings.odds)
        negative_loss = (functional.softplus(outputs[:, 1:]) * weights).mean()
        return (functional.softplus(-outputs[:, 0]).mean() + negative_loss) / 2

    def validate_epoch(self, loss: float) -> float:
        """Append a point to the learning curve, and return its quality."""
        model, examples = self.model, self.validation_examples
        # Cold-start splits are scored through the id regression, as the final model is.
        if model.settings.predicted_ids and model.split.method in ("new-users", "new-items"):
            model.fit_id_regression()
        outputs = model.score_pairs(examples.users, examples.items)
        model.prediction, model.cache = None, {}
        metrics = compute_pair_metrics(examples, outputs, self.scale)
        name = next(name for name in ("rmse", "auc", "log_loss") if name in metrics)
        seconds = round(time.perf_counter() - self.start_time, 2)
        point = {"epoch": len(self.curve) + 1, "seconds": seconds, "loss": loss}
        self.curve.append(point | {"metric": name, "validation": metrics[name]})
        self.on_epoch(self.curve)
        return compute_quality(self.curve[-1])
