"""Deletion of runs and datasets. Every message names the data that remains."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from whyrec.errors import UnknownNameError, WhyRecError
from whyrec.store import jobs, run_index, snapshots
from whyrec.store.files import WriteError, remove_directory, remove_stale_temporary_files
from whyrec.store.run_metadata import METADATA_FILE

_FINGERPRINT_FIELD = re.compile(rb'"fingerprint":\s*"([0-9a-f]{16})"')


def find_dependent_runs(snapshot: Path) -> list[run_index.RunEntry]:
    """Return the stored runs whose dataset is `snapshot`."""
    entries = run_index.scan_runs()[0]
    return [entry for entry in entries if not entry.is_shipped and entry.snapshot == snapshot]


def delete_run(name: str) -> str:
    """Delete a stored run. Its dataset stays in the store.

    Args:
        name: The run's id, its label, or DATASET/MODEL[/VARIANT].

    Returns:
        A message that says what was deleted and what remains.
    """
    directory = run_index.find_stored_directory(name)
    snapshot = None
    with suppress(WhyRecError):
        snapshot = run_index.read_entry(directory).snapshot
    remove_directory(directory)
    remove_stale_temporary_files()
    message = f"Deleted the run {directory.name}."
    if snapshot is None or not snapshot.exists():
        return f"{message} Stored datasets stay until you delete them."
    version = snapshots.get_version_name(snapshot)
    if run_count := len(find_dependent_runs(snapshot)):
        return f"{message} Its data, {version}, stays with {format_count(run_count, 'other run')}."
    return (
        f"{message} No run needs its data now, but that stays in the store, with any personal "
        f"details, until you delete the dataset {version}."
    )


def delete_dataset(name: str, with_runs: bool = False) -> str:
    """Delete a stored dataset.

    Args:
        name: A dataset's name, for all its versions, or one version as `name@version`.
        with_runs: Also delete its runs, and cancel the app's training jobs on it. Otherwise,
            a dataset that has either is not deleted.

    Returns:
        A message that says what was deleted and what remains.

    Raises:
        WhyRecError: If another process is training on it, or if files could not be removed.
    """
    versions = _resolve_versions(name)
    dataset_name = snapshots.get_dataset_name(versions[0])
    other_versions = [
        path for path in snapshots.find_versions(dataset_name) if path not in versions
    ]
    dataset_jobs = [job for job in jobs.list_jobs() if job.snapshot in versions]
    running_jobs = [job for job in dataset_jobs if job.state == "running"]
    if running_jobs and not with_runs:
        raise WhyRecError(
            f"A job is training on {name}. Cancel it first, or delete the dataset with its runs."
        )
    for job in running_jobs:
        job.cancel()
    run_directories = [entry.directory for path in versions for entry in find_dependent_runs(path)]
    unreadable, unattributed = _find_unreadable_runs(dataset_name, versions, other_versions)
    run_directories += unreadable
    if run_directories and not with_runs:
        count = len(run_directories)
        raise WhyRecError(
            f"Stored runs need this dataset ({count}). Delete them first, or with it."
        )

    # Runs are removed first, so that every listed run has its data and a retry finds the rest.
    _remove_directories([*run_directories, *(job.directory for job in dataset_jobs)], name)
    _remove_directories(versions, name)
    remove_stale_temporary_files()

    runs_clause = f" and {format_count(len(run_directories), 'run')}" if run_directories else ""
    sentences = [f"Deleted {', '.join(map(snapshots.get_version_name, versions))}{runs_clause}."]
    if running_jobs:
        sentences.append(f"Cancelled {format_count(len(running_jobs), 'training job')}.")
    related = other_versions + snapshots.find_versions(f"{dataset_name}-sample")
    remaining = [*map(snapshots.get_version_name, related)]
    remaining += [f"the unreadable run {directory.name}" for directory in unattributed]
    if remaining:
        sentences.append(f"Still stored: {', '.join(remaining)}.")
    return " ".join([*sentences, "Your own files and exports are untouched."])


def _resolve_versions(name: str) -> list[Path]:
    """Return the snapshots that `name` refers to, if no process holds a lease on any."""
    for path in jobs.list_leased_snapshots():
        if name in (snapshots.get_dataset_name(path), snapshots.get_version_name(path)):
            raise WhyRecError(
                f"A process is training on {name}, so nothing was deleted. "
                "Stop it, or wait until it has finished."
            )
    if versions := snapshots.find_versions(name):
        return versions
    stored = snapshots.list_snapshots()
    names = [*map(snapshots.get_dataset_name, stored), *map(snapshots.get_version_name, stored)]
    raise UnknownNameError("stored dataset", name, names)


def _find_unreadable_runs(
    dataset_name: str, versions: list[Path], other_versions: list[Path]
) -> tuple[list[Path], list[Path]]:
    """Return the runs with unreadable metadata that are on `versions`, and those that may be.

    The evidence is the directory name, and any fingerprint that is left in the metadata.
    """
    names = [name for name in run_index.scan_runs()[1] if name.startswith(f"{dataset_name[:60]}-")]
    attributed, unattributed = [], []
    for name in names:
        directory, match = run_index.get_runs_directory() / name, None
        with suppress(OSError):
            match = _FINGERPRINT_FIELD.search((directory / METADATA_FILE).read_bytes())
        is_certain = _is_run_id_of(name, dataset_name)
        if not is_certain and _belongs_to_longer_name(name, dataset_name):
            continue
        snapshot = match and snapshots.get_snapshot_directory(dataset_name, match[1].decode())
        if snapshot in versions or (is_certain and not other_versions):
            attributed.append(directory)
        elif snapshot not in other_versions:
            unattributed.append(directory)
    return attributed, unattributed


def _is_run_id_of(run_id: str, dataset_name: str) -> bool:
    # The registry imports PyTorch, which only this rare case needs.
    from whyrec.models.registry import STORABLE_MODELS

    model_and_variant = run_id.removeprefix(f"{dataset_name}-").rsplit("-", 2)[0]
    return any(
        model_and_variant == f"{model}-{variant}"
        for model, spec in STORABLE_MODELS.items()
        for variant in spec.variants
    )


def _belongs_to_longer_name(run_id: str, dataset_name: str) -> bool:
    names = set(map(snapshots.get_dataset_name, snapshots.list_snapshots())) - {dataset_name}
    return any(_is_run_id_of(run_id, name) for name in names)


def _remove_directories(directories: Iterable[Path], name: str) -> None:
    """Remove as many as possible, and then report all failures."""
    failures = []
    for directory in directories:
        try:
            remove_directory(directory)
        except WriteError as error:
            failures.append(str(error))
    if failures:
        raise WriteError(f"The dataset {name} is still stored. {' '.join(failures)}")


def format_count(count: int, noun: str) -> str:
    """Return, for example, "1 run" or "2 runs"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
