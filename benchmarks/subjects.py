"""The runs that are timed."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import lru_cache

import torch

from benchmarks import generated, report
from whyrec.data.dataset import Dataset
from whyrec.run import store_run
from whyrec.store import run_index
from whyrec.store.library import load_dataset
from whyrec.training.fit import build_untrained_model
from whyrec.training.neighbor_ids import NeighborIdTrainer
from whyrec.training.plan import make_plan
from whyrec.training.trainer import compute_plan_id

DATASETS: dict[str, Callable[[], Dataset]] = {
    "groceries": lambda: load_dataset("groceries"),
    "ml-1m": lambda: load_dataset(report.resolve_source("ml-1m")),
    "book-crossing": lambda: load_dataset(report.resolve_source("book-crossing")),
    "taobao-shaped": generated.generate_taobao_shaped,
    "generated-10m": lambda: generated.generate_by_row_count(10),
}


@lru_cache(maxsize=1)
def get_dataset(name: str) -> Dataset:
    return DATASETS[name]()


def ensure_stored_run(data: str, model: str) -> str:
    """Return the run's name. A missing run is stored untrained: weights do not affect timing."""
    name = f"{data}/{model}"
    if name not in run_index.index_by_name(run_index.scan_runs()[0]):
        plan = make_plan(get_dataset(data), model, config={"refit": False})
        metadata = replace(
            run_index.find_run(f"groceries/{model}").metadata,
            id=compute_plan_id(plan),
            dataset=data,
            fingerprint=plan.split.data.fingerprint,
            settings=asdict(plan.settings),
            findings={},
        )
        network = build_untrained_model(plan, torch.device("cpu"))
        NeighborIdTrainer(network)  # This creates the neighbour embeddings.
        network.eval().requires_grad_(False).fit_id_regression()
        store_run(metadata, network)
    return name
