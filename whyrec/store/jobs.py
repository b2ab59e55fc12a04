"""Training that is in progress: background jobs, and the leases of foreground training."""

import json
from collections.abc import Generator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from whyrec.data.dataset import Dataset
from whyrec.locations import get_store_directory
from whyrec.store import snapshots
from whyrec.store.files import (
    TEMPORARY_PATTERN,
    WriteError,
    find_process,
    generate_temporary_path,
    remove_directory,
    remove_stale_paths,
    write_file,
)

REQUEST_FILE = "request.json"
STATUS_FILE = "status.json"
PROCESS_FILE = "process.json"
_CANCELLED_FILE = "cancelled"
_KILL_TIMEOUT_SECONDS = 2


def get_jobs_directory() -> Path:
    return get_store_directory() / "jobs"


@dataclass(frozen=True)
class Job:
    directory: Path
    title: str
    snapshot: Path
    state: str = "running"
    """running, done, failed or cancelled."""
    done: float = 0.0
    step: str = "starting"
    curve: list[dict[str, Any]] = field(default_factory=list)
    run_ids: list[str] = field(default_factory=list)
    reused: int = 0
    """The number of runs that the store already had."""

    def cancel(self) -> None:
        """Kill the process. Finished runs stay in the store."""
        write_file(self.directory / _CANCELLED_FILE, b"")
        if process := find_job_process(self.directory):
            with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                process.kill()
                process.wait(_KILL_TIMEOUT_SECONDS)

    def dismiss(self) -> None:
        remove_directory(self.directory)


def list_jobs() -> list[Job]:
    """Return all jobs, newest first."""
    dated_jobs = []
    for directory in get_jobs_directory().glob("[!.]*/"):
        with suppress(OSError, ValueError):
            dated_jobs.append(((directory / REQUEST_FILE).stat().st_mtime_ns, _read_job(directory)))
    return [job for _, job in sorted(dated_jobs, key=lambda dated: dated[0], reverse=True)]


def _read_job(directory: Path) -> Job:
    # Check the process before the status, which is final once the process has exited.
    is_alive = find_job_process(directory) is not None
    request = json.loads((directory / REQUEST_FILE).read_bytes())
    status_path = directory / STATUS_FILE
    status = json.loads(status_path.read_bytes()) if status_path.exists() else {}
    if "state" not in status and (directory / _CANCELLED_FILE).exists():
        status["state"] = "cancelled"
    elif "state" not in status and not is_alive:
        status |= {"state": "failed", "step": f"Training stopped unexpectedly. See {directory}."}
    snapshot = get_store_directory() / "datasets" / request["data"]
    return Job(directory, request["title"], snapshot, **status)


def find_job_process(directory: Path) -> psutil.Process | None:
    pid, start_time = json.loads((directory / PROCESS_FILE).read_bytes())
    with suppress(psutil.Error):
        process = find_process(pid)
        # Process ids are reused, so the start time must match too.
        if process and abs(process.create_time() - start_time) < 2:
            return process
    return None


@contextmanager
def lease_dataset(data: Dataset) -> Generator[None]:
    """For training on `data`: make it the newest version, and block its deletion until exit.

    The lease is a temporary file, so it expires if the process is killed.
    """
    path = generate_temporary_path(get_jobs_directory() / "lease")
    # Training does not require a writable store.
    with suppress(WriteError):
        write_file(
            path, snapshots.get_snapshot_directory(data.name, data.fingerprint).name.encode()
        )
        snapshots.mark_newest(data)
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()


def list_leased_snapshots() -> list[Path]:
    """Return the snapshots on which a process is training. They may not be stored yet."""
    remove_stale_paths(get_jobs_directory().glob(TEMPORARY_PATTERN))
    leased = []
    for path in get_jobs_directory().glob(TEMPORARY_PATTERN):
        with suppress(OSError):
            leased.append(get_store_directory() / "datasets" / path.read_text("utf-8"))
    return leased
