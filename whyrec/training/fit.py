"""The stages of a training plan: train, calibrate, and optionally refit on all interactions."""

import math
from collections.abc import Callable
from typing import TypeGuard

import numpy as np
import torch

from whyrec.data.splits import TRAIN
from whyrec.errors import WhyRecError
from whyrec.models.item_similarity.recommender import SimilarityRecommender
from whyrec.models.registry import get_model_spec
from whyrec.models.trainable import Recommender
from whyrec.progress import ProgressCallback, ignore_progress
from whyrec.training.calibration import fit_calibration
from whyrec.training.loop import (
    LearningCurve,
    TrainingLoop,
    compute_quality,
    ignore_curve,
    sample_validation_examples,
)
from whyrec.training.plan import TrainingPlan, make_refit_plan
from whyrec.training.similarity_tuning import tune_similarity


def build_untrained_model(plan: TrainingPlan, device: torch.device) -> Recommender:
    torch.manual_seed(plan.seed)
    model = get_model_spec(plan.model).build(plan.split, plan.settings, None).to(device)
    targets = plan.split.get_interactions(TRAIN).targets
    if plan.split.task == "rating":
        model.shift.fill_(float(targets.mean()))
        model.scale.fill_(float(targets.std()) or 1.0)
    elif not plan.split.has_sampled_negatives:
        if targets.min() == targets.max():
            raise WhyRecError(
                f"Every training label is {targets[0]:g}, so there is nothing to learn."
            )
        model.shift.fill_(math.log(targets.mean() / (1 - targets.mean())))
    return model


def fit_model(
    plan: TrainingPlan,
    device: torch.device,
    progress: ProgressCallback = ignore_progress,
    on_epoch: Callable[[LearningCurve], None] = ignore_curve,
) -> tuple[Recommender, LearningCurve]:
    """Return the scoring model, and the learning curve of its holdout model."""
    holdout_fraction = 0.5 if plan.settings.refit else 1.0

    def report_holdout_progress(fraction: float, step: str) -> None:
        progress(holdout_fraction * fraction, step)

    def report_refit_progress(fraction: float, step: str) -> None:
        progress((1 + fraction) / 2, f"with every record, {step}")

    holdout_model = build_untrained_model(plan, device)
    curve = _train_model(holdout_model, plan.seed, report_holdout_progress, on_epoch)
    if _needs_similarity(holdout_model):
        report_holdout_progress(1.0, "fitting the item-to-item weights")
        tune_similarity(holdout_model)
    calibration = fit_calibration(holdout_model)
    calibration.apply_to(holdout_model)
    holdout_model.collect_findings(sample_validation_examples(plan.split))
    if not plan.settings.refit:
        return holdout_model, curve

    best_epoch = 1 + int(np.argmax([compute_quality(point) for point in curve] or [0]))
    model = build_untrained_model(make_refit_plan(plan, best_epoch), device)
    model.copy_tuned_state(holdout_model)
    _train_model(model, plan.seed, report_refit_progress, ignore_curve)
    if _needs_similarity(model):
        tuned = holdout_model.findings["item_similarity"]
        model.set_ease_term(model.create_ease_term(tuned["penalty"]), tuned["weight"])
    calibration.apply_to(model)
    model.held_out_fit = holdout_model
    return model, curve


def _needs_similarity(model: Recommender) -> TypeGuard[SimilarityRecommender]:
    return isinstance(model, SimilarityRecommender) and model.settings.item_similarity


def _train_model(
    model: Recommender,
    seed: int,
    progress: ProgressCallback,
    on_epoch: Callable[[LearningCurve], None],
) -> LearningCurve:
    curve: LearningCurve = []

    def record_curve(points: LearningCurve) -> None:
        curve[:] = points
        on_epoch(points)

    model.run_training_phases(lambda: TrainingLoop(model, seed, progress, record_curve))
    model.eval().requires_grad_(False)
    if model.settings.predicted_ids:
        model.fit_id_regression()
    return curve
