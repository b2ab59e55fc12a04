"""The runs that a server offers. Pages and HTTP routes share one loaded copy of each."""

import os
import threading
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path

from cachetools import LRUCache, cached

from whyrec.locations import get_store_directory
from whyrec.models.registry import STORABLE_MODELS
from whyrec.run import Run, load_run
from whyrec.server.access import MODEL_FILE_VARIABLE, Access
from whyrec.store import run_index
from whyrec.store.run_index import RunEntry
from whyrec.store.run_metadata import METADATA_FILE
from whyrec.store.served import filter_served_runs
from whyrec.wrapping import load_run_from_script

MAX_LOADED_RUNS = 10


def get_model_file_run() -> Run | None:
    """Return the run of `whyrec app --model FILE.py`, if that option was given."""
    path = os.environ.get(MODEL_FILE_VARIABLE)
    return load_run_from_script(path) if path else None


def list_visible_runs(access: Access, dataset: str | None = None) -> list[RunEntry]:
    """List the runs that `access` may open: full models first, and the newest of each first."""
    entries = _list_stored_runs(access.datasets, _get_store_signature())
    if model_file_run := get_model_file_run():
        model_file_entry = RunEntry(Path(os.environ[MODEL_FILE_VARIABLE]), model_file_run.metadata)
        other_entries = (entry for entry in entries if entry.metadata.id != model_file_run.id)
        entries = [model_file_entry, *other_entries]
    return [entry for entry in entries if dataset in (None, entry.metadata.dataset)]


def open_run(entry: RunEntry) -> Run:
    """Return the shared run for an `entry` of `list_visible_runs`, loading it if necessary."""
    model_file_run = get_model_file_run()
    if model_file_run and model_file_run.id == entry.metadata.id:
        return model_file_run
    return _load_run(entry.directory, entry.metadata.created, entry.metadata.name)


@cached(LRUCache(MAX_LOADED_RUNS), condition=threading.Condition())
def _load_run(directory: Path, created: str, label: str) -> Run:
    """`created` and `label` are in the key so that a retrained or renamed run is reloaded."""
    return load_run(directory)


def _get_store_signature() -> frozenset[object]:
    """Return a value that changes when a run, or the order of dataset versions, changes."""
    file_signatures = set()
    run_files = run_index.get_runs_directory().glob(f"*/{METADATA_FILE}")
    for path in chain(run_files, get_store_directory().glob("datasets/*/version.json")):
        with suppress(OSError):
            stat = path.stat()
            file_signatures.add((path, stat.st_mtime_ns, stat.st_size, stat.st_ino))
    return frozenset(file_signatures)


@lru_cache(maxsize=4)
def _list_stored_runs(datasets: frozenset[str] | None, store_signature: object) -> list[RunEntry]:
    entries, _ = run_index.scan_runs()
    if datasets is not None:
        entries = filter_served_runs(datasets, entries)
    usable_entries = (
        entry
        for entry in entries
        if entry.metadata.has_weights and entry.metadata.model in STORABLE_MODELS
    )
    return sorted(usable_entries, key=_get_sort_key)


def _get_sort_key(entry: RunEntry) -> tuple[bool, int, int]:
    metadata = entry.metadata
    model_spec = STORABLE_MODELS[metadata.model]
    is_extra_seed = entry.is_shipped and metadata.seed > 0
    is_secondary = model_spec.is_baseline or metadata.variant != "full" or is_extra_seed
    variant_index = [*model_spec.variants, metadata.variant].index(metadata.variant)
    return is_secondary, list(STORABLE_MODELS).index(metadata.model), variant_index
