"""Bring the shipped runs up to date: `python assets/rebuild.py [DATASET ...]`.

Only missing runs are trained, and only missing tables are computed, so an interrupted rebuild
resumes. To recompute a table, delete its file; to recompute all, increment `ANALYSIS_DIRECTORY`.
"""

import argparse
import shutil
from dataclasses import replace

from whyrec.analysis.audit.shipped import compute_shipped_tables
from whyrec.analysis.overview.analysis import TABLE_NAMES
from whyrec.ingest.sources.registry import BUILT_IN_DATASETS, DEMO_NAME
from whyrec.models.registry import MODELS
from whyrec.run import load_run
from whyrec.store import run_index
from whyrec.store.analyses import ANALYSIS_DIRECTORY
from whyrec.store.files import to_parquet, write_directory, write_file
from whyrec.store.library import load_dataset
from whyrec.store.run_index import RunEntry
from whyrec.store.run_metadata import METADATA_FILE
from whyrec.training.sweep import TrainingRequest, build_grid, run_sweep
from whyrec.training.trainer import compute_plan_id

SEEDS = range(3)
SANDBOX_VARIANTS = {
    "gnna2": ["full", "no-attention", "no-fusion", "no-broad"],
    "popularity": ["full"],
}


def list_requests(dataset: str) -> list[TrainingRequest]:
    if dataset != DEMO_NAME:
        return [
            r for model, names in SANDBOX_VARIANTS.items() for r in build_grid(model, names, SEEDS)
        ]
    requests = [request for model in MODELS for request in build_grid(model, None, SEEDS)]
    # LNNSR predicts ratings, so it needs baselines that do.
    for model in ("popularity", "mf"):
        requests += build_grid(model, None, SEEDS, "rating")
    return requests


def copy_run(entry: RunEntry) -> None:
    """Ship metrics for every seed, and weights for seed 0 and for each full model's seed 1."""
    metadata = entry.metadata
    is_full_model = metadata.variant == "full" and not MODELS[metadata.model].is_baseline
    files = {METADATA_FILE: replace(metadata, checksums={}).to_bytes()}
    if metadata.seed <= is_full_model:
        names = (METADATA_FILE, *metadata.checksums)
        files = {name: (entry.directory / name).read_bytes() for name in names}
    write_directory(run_index.get_shipped_directory() / metadata.id, files)


def list_shipped_runs(dataset: str) -> list[RunEntry]:
    entries = map(run_index.read_entry, sorted(run_index.get_shipped_directory().glob("[!.]*/")))
    return [entry for entry in entries if entry.metadata.dataset == dataset]


def update_runs(dataset: str, workers: int | None) -> None:
    data = load_dataset(dataset).copy_validated()
    requests = {compute_plan_id(r.create_plan(data)): r for r in list_requests(dataset)}
    shipped = {entry.metadata.id: entry for entry in list_shipped_runs(dataset)}
    missing = [request for run_id, request in requests.items() if run_id not in shipped]
    for entry in run_sweep(data, missing, workers):
        copy_run(entry)
    for run_id in shipped.keys() - requests.keys():
        shutil.rmtree(shipped[run_id].directory)
    print(f"{dataset}: trained {len(missing)} of {len(requests)} runs.")


def update_tables(entry: RunEntry) -> None:
    directory, run = entry.directory / ANALYSIS_DIRECTORY, load_run(entry.directory)
    for outdated in set(entry.directory.glob("analysis-*")) - {directory}:
        shutil.rmtree(outdated)
    tables = {name: run.overview.get_table(name) for name in TABLE_NAMES}
    for name, table in (tables | compute_shipped_tables(run.context)).items():
        if not (path := directory / f"{name}.parquet").exists():
            write_file(path, to_parquet(table))
    print(f"{entry.metadata.id}: tables are up to date.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", choices=BUILT_IN_DATASETS, help="default: all")
    parser.add_argument("--workers", type=int, help="training processes; default: one per core")
    options = parser.parse_args()
    for dataset in options.datasets or BUILT_IN_DATASETS:
        update_runs(dataset, options.workers)
        for entry in list_shipped_runs(dataset):
            if entry.metadata.has_weights:
                update_tables(entry)


if __name__ == "__main__":
    main()
