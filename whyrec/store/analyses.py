"""A cache of expensive tables in a run's directory. All can be recomputed."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from whyrec.errors import WhyRecError
from whyrec.store.files import from_parquet, to_parquet, write_file
from whyrec.store.run_index import get_runs_directory

ANALYSIS_DIRECTORY = "analysis-3"
"""Increment the number when a table's meaning changes, to invalidate the cache."""


def _get_table_path(directory: Path | None, name: str) -> Path | None:
    return directory / ANALYSIS_DIRECTORY / f"{name}.parquet" if directory else None


def read_table(directory: Path | None, name: str) -> pd.DataFrame | None:
    path = _get_table_path(directory, name)
    with suppress(OSError, ValueError):
        return from_parquet(path.read_bytes()) if path else None
    return None


def read_or_compute_table(
    directory: Path | None, name: str, compute: Callable[[], pd.DataFrame]
) -> pd.DataFrame:
    table = read_table(directory, name)
    if table is None:
        table, path = compute(), _get_table_path(directory, name)
        # Write only inside the store. A failed write must not discard the result.
        if path and directory and directory.parent == get_runs_directory() and directory.exists():
            with suppress(WhyRecError):
                write_file(path, to_parquet(table))
    return table
