"""Resolution of a request into a training plan. Unset settings depend on the data size."""

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from whyrec.data.dataset import Dataset
from whyrec.data.splits import (
    TEMPORAL_METHODS,
    TRAIN,
    Split,
    Task,
    choose_default_method,
    make_split,
)
from whyrec.errors import UnknownNameError, WhyRecError
from whyrec.models.item_similarity.ease import select_items
from whyrec.models.registry import get_model_spec
from whyrec.models.settings import HyperparameterDefaults, Settings, update_settings

MAX_DECAY, MAX_EPOCHS = 2.0, 30
LARGE_ROW_COUNT, HUGE_ROW_COUNT = 350_000, 2_000_000
MIN_NEIGHBOR_ID_STEPS = 8
"""With fewer steps per epoch, excluding a step's interactions removes too much of each sum."""
REFIT_COST_RATIO = 1.1
"""The number of rows that a refit processes, relative to the holdout model's best epoch."""
MIN_DENSE_ROWS_PER_ID = 10
"""Data is sparse if it has fewer training interactions per user or item."""


@dataclass(frozen=True, eq=False)
class TrainingPlan:
    split: Split
    model: str
    variant: str
    seed: int
    settings: Settings
    """Fully resolved."""
    overrides: dict[str, Any]
    """The settings that the user specified."""


def make_plan(
    data: Dataset,
    model: str,
    variant: str = "full",
    seed: int = 0,
    task: str | None = None,
    config: Mapping[str, Any] | None = None,
) -> TrainingPlan:
    spec = get_model_spec(model)
    if task not in (None, "ranking", "rating"):
        raise UnknownNameError("task", str(task), ("ranking", "rating"))
    if not 0 <= seed < 2**31:
        raise WhyRecError(f"The seed must be from 0 to {2**31 - 1}, not {seed}.")
    is_rating = task == "rating" or (task is None and spec.prefers_ratings and data.has_ratings)
    resolved_task: Task = "rating" if is_rating else "ranking"
    explicit_values = {**spec.get_variant(variant).values, **(config or {})}
    settings = update_settings(spec.settings, explicit_values)
    if settings.dim < spec.min_dim:
        raise WhyRecError(f"The setting dim must be at least {spec.min_dim} for {spec.title}.")
    if settings.refit is None:
        # Published datasets (those with license terms) and explicit splits keep their protocol.
        has_protocol = data.description.terms or settings.split or "split" in data.interactions
        settings = replace(settings, refit=not has_protocol)
    preferred_method = spec.get_preferred_split(resolved_task)
    method = settings.split or choose_default_method(data, resolved_task, preferred_method)
    split = make_split(data, resolved_task, method, settings.split_seed)
    if settings.item_similarity:
        # Enforce the limit on items before the network is trained.
        fitted_split = split.merge_into_training() if settings.refit else split
        select_items(fitted_split.get_interactions(TRAIN).items, settings.similarity_items)
    overrides = {name: getattr(settings, name) for name in config or {}}
    settings = replace(settings, split=method)
    settings = _derive_settings(settings, split, spec.hyperparameter_defaults, explicit_values)
    return TrainingPlan(split, model, variant, seed, settings, overrides)


def make_refit_plan(plan: TrainingPlan, epochs: int) -> TrainingPlan:
    """Return `plan` without held-out rows, at about the cost of `epochs` of the original."""
    split, settings = plan.split.merge_into_training(), plan.settings
    growth = len(split.get_interactions(TRAIN).rows) / len(plan.split.get_interactions(TRAIN).rows)
    assert settings.batch
    batch_size = settings.batch
    # If each step pools all histories, more steps would make the cost quadratic in `growth`.
    if get_model_spec(plan.model).hyperparameter_defaults.max_batch_size > HUGE_ROW_COUNT:
        batch_size = math.ceil(batch_size * growth)
    if plan.split.method == "cutoff":
        # Drift after the cut-off makes the best epoch underestimate what all interactions need.
        epochs = max(epochs, math.ceil((settings.epochs or 0) / 2))
    epochs = max(min(epochs, 2), round(epochs * REFIT_COST_RATIO / growth))
    return replace(plan, split=split, settings=replace(settings, batch=batch_size, epochs=epochs))


def _derive_settings(
    settings: Settings, split: Split, defaults: HyperparameterDefaults, explicit: Container[str]
) -> Settings:
    users, items, _, rows = split.get_interactions(TRAIN)
    row_count = len(rows)
    default_batch_size = min(defaults.max_batch_size, math.ceil(row_count / defaults.steps))
    batch_size = settings.batch or max(8, default_batch_size)
    steps = math.ceil(row_count / batch_size)
    id_count = np.count_nonzero(np.bincount(users)) + np.count_nonzero(np.bincount(items))
    is_sparse = row_count < MIN_DENSE_ROWS_PER_ID * id_count
    is_rating = split.task == "rating"

    # On small or sparse data, further epochs only overfit.
    epoch_factor = 0.5 if is_sparse else min(1.0, max(0.5, math.sqrt(row_count / LARGE_ROW_COUNT)))
    min_epochs = min(MAX_EPOCHS, defaults.min_total_steps // steps)
    decay = defaults.decay * (defaults.rating_decay if is_rating else 1) * (2 if is_sparse else 1)
    is_large = epoch_factor == 1 and row_count < HUGE_ROW_COUNT
    if is_large and defaults.large_data_dim and "dim" not in explicit:
        settings = replace(settings, dim=defaults.large_data_dim)
    if settings.neighbour_ids is None:
        suits_task = defaults.neighbor_ids_for_ratings or not is_rating
        settings = replace(settings, neighbour_ids=steps >= MIN_NEIGHBOR_ID_STEPS and suits_task)
    if settings.neighbour_ids:
        learning_rate = defaults.neighbor_learning_rate
    else:
        # Epochs with few steps need a higher learning rate.
        learning_rate = defaults.learning_rate * (2 if steps < 2 * defaults.steps else 1)
    negatives = defaults.negatives
    if defaults.small_batch_negatives and 2 * batch_size < defaults.max_batch_size:
        negatives = defaults.small_batch_negatives

    derived: dict[str, Any] = {
        "batch": batch_size,
        "epochs": max(round(defaults.epochs * epoch_factor), min_epochs),
        "learning_rate": learning_rate,
        "decay": round(min(MAX_DECAY, decay / steps**0.75), 4),
        "negatives": negatives,
        "dropout": 0.1,
        "launched_negatives": split.has_sampled_negatives and split.method in TEMPORAL_METHODS,
    }
    if is_sparse and is_rating:
        derived.update(defaults.sparse_rating_settings)
    unset = {name: value for name, value in derived.items() if getattr(settings, name) is None}
    return replace(settings, **unset)
