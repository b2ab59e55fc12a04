"""A grid of variants, settings and seeds. Each finished run is stored, so sweeps can resume."""

import math
import threading
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from whyrec.data.dataset import Dataset
from whyrec.errors import WhyRecError
from whyrec.models.device import choose_device
from whyrec.models.registry import get_model_spec
from whyrec.notices import logger
from whyrec.progress import ProgressCallback, ignore_progress
from whyrec.store import run_index, runs
from whyrec.store.files import Files, require_writable
from whyrec.store.jobs import lease_dataset
from whyrec.store.serialization import pack_run
from whyrec.training.plan import TrainingPlan, make_plan
from whyrec.training.trainer import compute_plan_id, execute_plan
from whyrec.workers import count_cores, map_tasks

MAX_SWEEP_RUNS = 10_000
# PyTorch's seed is global, so a worker with several threads must still train one run at a time.
_training_lock = threading.Lock()


class TrainingRequest(NamedTuple):
    model: str
    variant: str = "full"
    seed: int = 0
    task: str | None = None
    config: dict[str, Any] | None = None

    def create_plan(self, data: Dataset) -> TrainingPlan:
        return make_plan(data, *self)


def build_grid(
    model: str,
    variants: Sequence[str] | None,
    seeds: Sequence[int],
    task: str | None = None,
    settings: Mapping[str, Sequence[Any]] | None = None,
) -> list[TrainingRequest]:
    """Order the requests by seed, so that an interrupted sweep covers every configuration."""
    settings, names = settings or {}, variants or list(get_model_spec(model).variants)
    size = len(seeds) * len(names) * math.prod(map(len, settings.values()))
    if size > MAX_SWEEP_RUNS:
        raise WhyRecError(f"That is {size:,} runs; one sweep trains at most {MAX_SWEEP_RUNS:,}.")
    configs = [dict(zip(settings, values, strict=True)) for values in product(*settings.values())]
    combinations = product(seeds, names, configs)
    return [
        TrainingRequest(model, variant, seed, task, config)
        for seed, variant, config in combinations
    ]


def run_sweep(
    data: Dataset,
    requests: Sequence[TrainingRequest],
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    progress: ProgressCallback = ignore_progress,
) -> list[run_index.RunEntry]:
    """Return an entry per distinct request, training those that the store lacks."""
    # Plan every request first, so that an invalid setting is reported before any training.
    requests_by_id = {compute_plan_id(request.create_plan(data)): request for request in requests}
    with lease_dataset(data):
        finished = {}
        for run_id in requests_by_id:
            if entry := runs.find_finished_run(run_id, data):
                finished[run_id] = entry
        total = len(requests_by_id)
        if finished:
            logger.info(f"Runs that are trained already are reused: {len(finished)} of {total}.")
        progress(len(finished) / max(total, 1), f"{len(finished)} of {total} runs")
        missing = [request for run_id, request in requests_by_id.items() if run_id not in finished]
        for files in _train_requests(data, missing, workers, scheduler, device):
            entry = runs.store_trained_run(files, data)
            finished[entry.metadata.id] = entry
            progress(len(finished) / total, f"{len(finished)} of {total} runs")
    return [finished[run_id] for run_id in requests_by_id]


def _train_requests(
    data: Dataset,
    requests: list[TrainingRequest],
    workers: int | None,
    scheduler: str | None,
    device: str,
) -> Iterable[Files]:
    if not requests:
        return ()
    require_writable(run_index.get_runs_directory())
    # Several processes on one GPU would be serialized, and each would copy the data to it.
    on_gpu = scheduler is None and choose_device(device).type != "cpu"
    workers = min(workers or (1 if on_gpu else count_cores()), len(requests))
    return map_tasks(_train_request, (data, device), requests, workers, scheduler, ordered=False)


def _train_request(shared: tuple[Dataset, str], request: TrainingRequest) -> Files:
    data, device = shared
    with _training_lock:
        return pack_run(*execute_plan(request.create_plan(data), device))
