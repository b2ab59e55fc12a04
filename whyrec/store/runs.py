"""Opening run directories, and adding runs to the store."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from whyrec.data.dataset import Dataset
from whyrec.errors import WhyRecError
from whyrec.ingest.loading import load_dataset
from whyrec.models.tensor_scorer import TensorScorer
from whyrec.notices import logger
from whyrec.store import exports, run_index, snapshots
from whyrec.store.files import Files, remove_stale_temporary_files, write_directory
from whyrec.store.run_metadata import METADATA_FILE, RunMetadata
from whyrec.store.serialization import pack_run, unpack_run


def open_run_directory(directory: Path) -> tuple[RunMetadata, TensorScorer]:
    """Open the shipped, stored or exported run in `directory`."""
    entry = run_index.read_entry(exports.resolve_file(directory, METADATA_FILE).parent)
    data = None
    if entry.is_shipped:
        data = _load_shipped_dataset(entry.metadata.dataset).copy()
    elif not (directory / "data").exists():
        data = snapshots.open_snapshot(entry.snapshot)

    def read_file(name: str) -> bytes:
        return exports.resolve_file(directory, name).read_bytes()

    return unpack_run(read_file, directory.name, data)


@cache
def _load_shipped_dataset(name: str) -> Dataset:
    return load_dataset(name).copy_validated()


def find_finished_run(run_id: str, data: Dataset) -> run_index.RunEntry | None:
    """Return the stored or shipped run `run_id` if it opens; None if it must be trained."""
    for root in (run_index.get_runs_directory(), run_index.get_shipped_directory()):
        if not (root / run_id).exists():
            continue
        if root == run_index.get_runs_directory():
            # Rewriting a damaged snapshot repairs its runs.
            with suppress(WhyRecError):
                snapshots.store_dataset(data)
        try:
            entry = run_index.read_entry(root / run_id)
            if entry.metadata.has_weights and open_run_directory(entry.directory)[0].id == run_id:
                return entry
        except WhyRecError as error:
            logger.warning(f"{error} It is trained again.")
            return None
    return None


def store_run(files: Files, data: Dataset, parent: RunMetadata | None = None) -> run_index.RunEntry:
    """Add a run's packed `files` to the store. An existing run is replaced only if damaged.

    `parent` is the run from whose dataset a feature table update produced `data`.
    """
    metadata = RunMetadata.from_bytes(files[METADATA_FILE], "to be stored")
    run_index.require_available_label(metadata.name, metadata.id)
    # The snapshot is written first, so that every listed run has its data.
    if parent:
        snapshots.store_updated_dataset(data, parent)
    else:
        snapshots.store_dataset(data, selected=metadata.created)
    directory = run_index.get_runs_directory() / metadata.id
    if not write_directory(directory, files) and not _is_intact(directory):
        with suppress(WhyRecError):
            old_label = run_index.read_entry(directory).metadata.name
            metadata = replace(metadata, name=old_label or metadata.name)
        write_directory(directory, {**files, METADATA_FILE: metadata.to_bytes()}, replace=True)
    remove_stale_temporary_files()
    return run_index.read_entry(directory)


def store_trained_run(files: Files, data: Dataset) -> run_index.RunEntry:
    """Like `store_run`, but on failure save a recovery copy, which the error names."""
    try:
        return store_run(files, data)
    except WhyRecError as error:
        raise exports.save_recovery_copy(files, data, error) from error


def import_run(metadata: RunMetadata, model: TensorScorer) -> tuple[run_index.RunEntry, str]:
    """Add an exported run to the store. Return its entry and a status message."""
    data, directory = model.split.data, run_index.get_runs_directory() / metadata.id
    if directory.exists() and _is_intact(directory):
        entry = run_index.read_entry(directory)
        stored = entry.metadata
        if (stored.fingerprint, stored.created) != (metadata.fingerprint, metadata.created):
            outcome = f"The store has another training of the run {metadata.id}, which stays."
            return entry, f"{outcome} Delete it to import this one."
        return entry, f"The store has the run {metadata.id} already, so nothing was changed."
    action = "Replaced the damaged run" if directory.exists() else "Imported the run"
    sentences = [f"{action} {metadata.id}, with its data {data.name}."]
    try:
        run_index.require_available_label(metadata.name, metadata.id)
    except WhyRecError as error:
        sentences.append(f"{error} The imported run has no label.")
        metadata = replace(metadata, name="")
    is_new_version = snapshots.is_name_taken(data)
    entry = store_run(pack_run(metadata, model), data)
    if is_new_version:
        version = snapshots.get_version_name(entry.snapshot)
        newest = snapshots.get_version_name(snapshots.find_versions(data.name)[0])
        sentences.append(f"It is stored as the version {version}; the newest is {newest}.")
    return entry, " ".join(sentences)


def _is_intact(directory: Path) -> bool:
    try:
        return open_run_directory(directory)[0].id == directory.name
    except WhyRecError:
        return False
