"""The functions that train runs."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from whyrec.data.dataset import Dataset
from whyrec.errors import WhyRecError
from whyrec.locations import PathArgument
from whyrec.notices import logger
from whyrec.progress import ProgressCallback, ignore_progress
from whyrec.run import Run, load_run, store_run_or_warn
from whyrec.store import runs, snapshots
from whyrec.store.jobs import lease_dataset
from whyrec.store.library import build_ranked_table, load_dataset
from whyrec.training import sweep as sweeping
from whyrec.training.plan import make_plan
from whyrec.training.trainer import (
    compute_plan_id,
    execute_plan,
)


def resolve_dataset(data: Dataset | PathArgument, store: bool = True) -> Dataset:
    """Load and validate `data`. If `store` is set, give it the name that the store will use."""
    data = (data if isinstance(data, Dataset) else load_dataset(data)).copy_validated()
    return snapshots.resolve_store_name(data) if store else data


def train(
    data: Dataset | PathArgument,
    model: str = "gnna2",
    variant: str = "full",
    seed: int = 0,
    task: str | None = None,
    config: Mapping[str, Any] | None = None,
    device: str = "auto",
    progress: ProgressCallback = ignore_progress,
    store: bool = True,
) -> Run:
    """Train a run and add it to the store. An identical stored run is returned without training.

    Args:
        data: A dataset, or what `load_dataset` takes.
        model: The model's name, such as `gnna2`, `lnnsr` or `ease`.
        variant: The name of one of the model's variants.
        seed: The seed of all random numbers.
        task: `ranking` or `rating`; by default, the model's usual task for this data.
        config: Settings that replace their defaults.
        device: `auto`, `cpu` or `cuda[:N]`.
        progress: Called with the fraction done and the step's name.
        store: If false, or if the store is not writable, the run exists only in memory.
    """
    plan = make_plan(resolve_dataset(data, store), model, variant, seed, task, config)
    if not store:
        return Run(*execute_plan(plan, device, progress))
    with lease_dataset(plan.split.data):
        if entry := runs.find_finished_run(compute_plan_id(plan), plan.split.data):
            logger.info(f"The run {entry.metadata.id} is trained already, so it is reused.")
            return load_run(entry.directory, device)
        return store_run_or_warn(*execute_plan(plan, device, progress))


def sweep(
    data: Dataset | PathArgument,
    model: str = "gnna2",
    variants: Sequence[str] | None = None,
    seeds: int = 1,
    task: str | None = None,
    settings: Mapping[str, Sequence[Any]] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    progress: ProgressCallback = ignore_progress,
) -> pd.DataFrame:
    """Train every variant × setting × seed that the store lacks, and give a row per run.

    The best come first, by their `validation_…` figures. The other figures are on the test rows.

    Args:
        data: A dataset, or what `load_dataset` takes.
        model: The model's name.
        variants: Their names; by default, all of the model's.
        seeds: How many seeds of each.
        task: `ranking` or `rating`.
        settings: Per setting, the values to try.
        workers: How many local processes; by default, one per core.
        scheduler: The address of a Dask cluster to use instead.
        device: `auto`, `cpu` or `cuda[:N]`.
        progress: Called with the share done and the step's name.
    """
    if not 1 <= seeds <= sweeping.MAX_SWEEP_RUNS:
        raise WhyRecError(f"A sweep takes 1 to {sweeping.MAX_SWEEP_RUNS:,} seeds, not {seeds:,}.")
    requests = sweeping.build_grid(model, variants, range(seeds), task, settings)
    return build_ranked_table(
        sweeping.run_sweep(resolve_dataset(data), requests, workers, scheduler, device, progress)
    )
