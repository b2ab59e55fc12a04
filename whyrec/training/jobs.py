"""Background training in a subprocess, which outlives the page that started it."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import torch

from whyrec.data.dataset import Dataset
from whyrec.errors import WhyRecError
from whyrec.locations import get_store_directory
from whyrec.store import runs, snapshots
from whyrec.store.files import WriteError, write_directory, write_file
from whyrec.store.jobs import PROCESS_FILE, REQUEST_FILE, STATUS_FILE, get_jobs_directory, list_jobs
from whyrec.store.run_metadata import compute_checksum
from whyrec.store.serialization import pack_run
from whyrec.training.sweep import TrainingRequest
from whyrec.training.trainer import compute_plan_id, execute_plan

_STATUS_INTERVAL_SECONDS = 0.5
_start_lock = threading.Lock()


def start_job(data: Dataset, requests: Sequence[TrainingRequest], title: str) -> None:
    """Train `requests` on `data` as a job called `title`, unless an equal job is running."""
    snapshot = snapshots.store_dataset(data)
    snapshots.mark_newest(data)
    content = json.dumps({"title": title, "data": snapshot.name, "runs": requests}).encode()
    directory = get_jobs_directory() / compute_checksum(content)
    with _start_lock:
        if not any(job.directory == directory and job.state == "running" for job in list_jobs()):
            write_directory(directory, {REQUEST_FILE: content}, replace=True)
            _launch_process(directory)


def _launch_process(directory: Path) -> None:
    with (directory / "log.txt").open("wb") as log:
        process = psutil.Popen(
            [sys.executable, "-P", "-m", __name__, str(directory)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            # Spin-waiting OpenMP threads make two concurrent jobs five times slower.
            env={"OMP_WAIT_POLICY": "PASSIVE"} | os.environ,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    # A low priority keeps the app responsive.
    process.nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", None) or max(10, process.nice()))
    write_file(directory / PROCESS_FILE, json.dumps([process.pid, process.create_time()]).encode())


def compute_threads_per_job(cores: int, running: int) -> int:
    """Divide the cores evenly among the jobs, and reserve one for the app."""
    return max(1, (cores - 1) // max(1, running))


class _Worker:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.status: dict[str, Any] = {"run_ids": [], "reused": 0}
        self.last_write_time, self.cores = 0.0, torch.get_num_threads()

    def write_status(self, **changes: Any) -> None:
        self.status |= changes
        is_final = "state" in changes
        if not is_final and time.monotonic() - self.last_write_time < _STATUS_INTERVAL_SECONDS:
            return
        self.last_write_time = time.monotonic()
        # Windows cannot replace a file that is open for reading, so the final status retries.
        for _ in range(20 if is_final else 1):
            with suppress(WriteError):
                write_file(self.directory / STATUS_FILE, json.dumps(self.status).encode())
                return
            time.sleep(0.05)

    def run_requests(self) -> None:
        request = json.loads((self.directory / REQUEST_FILE).read_bytes())
        try:
            data = snapshots.open_snapshot(get_store_directory() / "datasets" / request["data"])
            for index, arguments in enumerate(request["runs"]):
                self.train_request(data, TrainingRequest(*arguments), index, len(request["runs"]))
        except WhyRecError as error:
            self.write_status(state="failed", step=str(error))
        except MemoryError:
            self.write_status(state="failed", step="There is not enough memory for this training.")
        else:
            self.write_status(state="done", done=1.0, step="finished")

    def train_request(
        self, data: Dataset, request: TrainingRequest, index: int, total: int
    ) -> None:
        plan = request.create_plan(data)
        prefix = f"run {index + 1} of {total} ({request.variant}), " if total > 1 else ""

        def report_progress(fraction: float, step: str) -> None:
            self.write_status(done=(index + fraction) / total, step=prefix + step)

        if runs.find_finished_run(compute_plan_id(plan), data):
            self.status["reused"] += 1
        else:
            running = sum(job.state == "running" for job in list_jobs())
            torch.set_num_threads(compute_threads_per_job(self.cores, running))
            run = execute_plan(
                plan, "auto", report_progress, lambda curve: self.write_status(curve=curve)
            )
            runs.store_trained_run(pack_run(*run), data)
        self.status["run_ids"].append(compute_plan_id(plan))


if __name__ == "__main__":
    _Worker(Path(sys.argv[1])).run_requests()
