"""Tasks on one run, distributed over workers and streamed to a file."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from whyrec.context import RunContext
from whyrec.errors import WhyRecError
from whyrec.export import escape_formulas, resolve_output_path
from whyrec.locations import PathArgument
from whyrec.models.device import configure_allocator
from whyrec.models.intervention import Intervention
from whyrec.models.tensor_scorer import TensorScorer
from whyrec.progress import ProgressCallback
from whyrec.store import serialization
from whyrec.store.files import Files, create_temporary_path
from whyrec.workers import count_cores, map_tasks

TaskFunction = Callable[[RunContext, Any], pd.DataFrame]


class _SerializedRun:
    """A run's files, which a worker unpacks once. Workers need no shared disk."""

    def __init__(self, files: Files, device: str, intervention: Intervention) -> None:
        self.files, self.device, self.intervention = files, device, intervention

    def __reduce__(self) -> tuple[type, tuple[Files, str, Intervention]]:
        return _SerializedRun, (self.files, self.device, self.intervention)

    @cached_property
    def context(self) -> RunContext:
        metadata, model = serialization.unpack_run(self.files.__getitem__, "sent to a worker")
        return RunContext(metadata, model.to(self.device).with_intervention(self.intervention))


def _execute_task(
    function: TaskFunction, source: _SerializedRun | RunContext, task: Any
) -> pd.DataFrame:
    configure_allocator()
    return function(source.context if isinstance(source, _SerializedRun) else source, task)


def map_run_tasks(
    context: RunContext,
    function: TaskFunction,
    tasks: Iterable[Any],
    workers: int | None,
    scheduler: str | None,
    max_useful_workers: int,
) -> Iterator[pd.DataFrame]:
    """`function(context, task)` for each task, in order.

    Args:
        context: Sent once to each worker.
        function: Must be picklable.
        tasks: May be lazy.
        workers: The number of local processes; by default one per core.
        scheduler: The address of a Dask cluster to use instead.
        max_useful_workers: Caps the default of `workers`, since each has a start-up cost.
    """
    model, source = context.base_model, context
    if model.is_storable and isinstance(model, TensorScorer):
        device = str(model.device)
        workers = workers or (min(count_cores(), max_useful_workers) if device == "cpu" else 1)
        if workers > 1 or scheduler:
            files = serialization.pack_run(context.metadata, model, with_data=True)
            source = _SerializedRun(files, device, model.intervention)
    elif scheduler or (workers or 1) > 1:
        raise WhyRecError(
            "This run exists only in this process, so it takes no workers or scheduler."
        )
    return map_tasks(partial(_execute_task, function), source, tasks, workers or 1, scheduler)


def resolve_table_path(out: PathArgument, overwrite: bool) -> Path:
    """Validate `out` as a target for `write_table_stream`."""
    path = resolve_output_path(out, overwrite)
    if path.suffix.lower() not in (".parquet", ".csv"):
        raise WhyRecError(f"{out} must end in .parquet or .csv.")
    return path


def write_table_stream(tables: Iterable[pd.DataFrame], schema: pa.Schema, path: Path) -> int:
    """Write `tables` to `path` atomically, and return the row count."""
    writer_type = _CsvWriter if path.suffix.lower() == ".csv" else pq.ParquetWriter
    row_count = 0
    with create_temporary_path(path) as temporary_path:
        with closing(writer_type(temporary_path, schema)) as writer:
            for table in tables:
                writer.write_table(pa.Table.from_pandas(table, schema, preserve_index=False))
                row_count += len(table)
        temporary_path.replace(path)
    return row_count


def report_progress(
    tables: Iterable[pd.DataFrame], count: int, step: str, progress: ProgressCallback
) -> Iterator[pd.DataFrame]:
    """Yield the `count` tables, and call `progress` after each."""
    for number, table in enumerate(tables, 1):
        yield table
        progress(number / count, step)


class _CsvWriter:
    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self.file = path.open("w", encoding="utf-8", newline="")
        pd.DataFrame(columns=schema.names).to_csv(self.file, index=False, lineterminator="\n")

    def write_table(self, table: pa.Table) -> None:
        rows = escape_formulas(table.to_pandas())
        rows.to_csv(self.file, header=False, index=False, lineterminator="\n")

    def close(self) -> None:
        self.file.close()
