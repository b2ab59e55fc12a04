"""Execution of a training plan, and evaluation of the result."""

import time
from collections.abc import Callable
from dataclasses import asdict, replace
from itertools import islice
from typing import Any

import torch

from whyrec.data.dataset import Dataset
from whyrec.data.splits import TEST, TRAIN, VALIDATION, Split
from whyrec.evaluation.holdout import Evaluation, evaluate_model, get_holdout_part
from whyrec.models.contract import Scorer
from whyrec.models.device import choose_device
from whyrec.models.item_similarity.ease import select_items
from whyrec.models.registry import MODELS
from whyrec.models.tensor_scorer import TensorScorer
from whyrec.models.trainable import Recommender
from whyrec.progress import ProgressCallback, ignore_progress
from whyrec.store.migrations import select_identity_settings
from whyrec.store.run_metadata import RunMetadata, compute_run_id, format_time
from whyrec.store.serialization import rebuild_model
from whyrec.training.fit import build_untrained_model, fit_model
from whyrec.training.loop import LearningCurve, TrainingLoop, ignore_curve
from whyrec.training.plan import REFIT_COST_RATIO, TrainingPlan


def compute_plan_id(plan: TrainingPlan) -> str:
    data = plan.split.data
    settings = select_identity_settings(plan.model, asdict(plan.settings))
    identity = data.fingerprint, plan.split.task, settings
    return compute_run_id(data.name, plan.model, plan.variant, plan.seed, *identity)


def execute_plan(
    plan: TrainingPlan,
    device: str = "auto",
    progress: ProgressCallback = ignore_progress,
    on_epoch: Callable[[LearningCurve], None] = ignore_curve,
) -> tuple[RunMetadata, Recommender]:
    start_time = time.perf_counter()
    model, curve = fit_model(plan, choose_device(device), progress, on_epoch)
    seconds = time.perf_counter() - start_time
    progress(1.0, "measuring accuracy")
    split, part = plan.split, get_holdout_part(plan.split)
    metadata = RunMetadata(
        id=compute_plan_id(plan),
        dataset=split.data.name,
        fingerprint=split.data.fingerprint,
        model=plan.model,
        variant=plan.variant,
        seed=plan.seed,
        task=split.task,
        settings=asdict(plan.settings),
        asked=plan.overrides,
        protocol=split.protocol,
        scored_on="test" if part == TEST else "validation",
        popularity=evaluate_popularity(split).metrics,
        curve=curve,
        findings=model.holdout_model.findings,
        parameters=sum(parameter.numel() for parameter in model.network.parameters()),
        seconds=round(seconds, 1),
        **compute_metric_fields(model.holdout_model),
    )
    return metadata, model


def evaluate_popularity(split: Split) -> Evaluation:
    """Evaluate the popularity baseline on the held-out rows of `split`."""
    plan = TrainingPlan(split, "popularity", "full", 0, MODELS["popularity"].settings, {})
    return evaluate_model(fit_model(plan, torch.device("cpu"))[0], get_holdout_part(split))


def compute_metric_fields(model: Scorer) -> dict[str, Any]:
    """Evaluate `model`, and return the resulting fields of RunMetadata."""
    evaluation = evaluate_model(model, get_holdout_part(model.split))
    return evaluation._asdict() | {
        "validation": evaluate_model(model, VALIDATION).metrics,
        "created": format_time(),
    }


def rebind_to_updated_data(
    parent: RunMetadata, trained: TensorScorer, data: Dataset
) -> tuple[RunMetadata, TensorScorer]:
    """Return a new run that applies the trained weights to updated feature tables."""
    fits = dict.fromkeys([trained, trained.holdout_model])
    parts = trained.holdout_model.split.parts
    model = rebuild_model(
        parent, data, parts, [(fit.vocabulary, fit.get_weights()) for fit in fits]
    )
    model.copy_residuals_from(trained)
    model.holdout_model.copy_residuals_from(trained.holdout_model)
    new_id = compute_run_id(
        data.name, parent.model, parent.variant, parent.seed, data.fingerprint, parent.id
    )
    metadata = replace(parent, id=new_id, fingerprint=data.fingerprint, parent=parent.id, name="")
    return replace(metadata, **compute_metric_fields(model.holdout_model)), model


def estimate_seconds(plan: TrainingPlan, device: str = "auto") -> float:
    """Extrapolate from the time of a few steps. Early stopping can only shorten training."""
    fit_count = 1 + REFIT_COST_RATIO if plan.settings.refit else 1
    similarity_seconds = _estimate_similarity_seconds(plan)
    if plan.model in ("popularity", "ease"):
        return 2.0 + similarity_seconds
    loop = TrainingLoop(build_untrained_model(plan, choose_device(device)).train())
    step_seconds = []
    for batch in islice(loop.iterate_batches(), 4):
        start_time = time.perf_counter()
        loop.train_batch(batch, 0.0)
        step_seconds.append(time.perf_counter() - start_time)
    # Validation, the granularity search and evaluation add about 20%.
    return (
        15
        + similarity_seconds
        + 1.2 * fit_count * loop.epochs * loop.steps_per_epoch * min(step_seconds)
    )


def _estimate_similarity_seconds(plan: TrainingPlan) -> float:
    """Assume five matrix inversions of n³ operations each, at 30 GFLOPS."""
    settings = plan.settings
    if not settings.item_similarity:
        return 0.0
    items = select_items(plan.split.get_interactions(TRAIN).items, settings.similarity_items)
    return 5 * len(items) ** 3 / 30e9
