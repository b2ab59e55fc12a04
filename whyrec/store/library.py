"""Loading datasets by name, and listing the store. This module does not import PyTorch."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from whyrec.data.dataset import Dataset, Description
from whyrec.evaluation.metrics import LOWER_IS_BETTER
from whyrec.ingest import loading
from whyrec.ingest.columns import Columns
from whyrec.ingest.pair_table import read_pair_table
from whyrec.ingest.saved_options import load_options
from whyrec.ingest.sources.registry import is_downloaded
from whyrec.locations import PathArgument
from whyrec.progress import ProgressCallback, ignore_progress
from whyrec.store import run_index, snapshots
from whyrec.store.deletion import find_dependent_runs
from whyrec.store.files import remove_stale_temporary_files


def load_dataset(
    source: PathArgument,
    *,
    name: str | None = None,
    columns: Columns | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Dataset:
    """Load a dataset.

    Args:
        source: A known name such as `groceries` or `ml-1m`, which is downloaded if need be; the
            name of a dataset in the store; or the path of a directory, a zip, a workbook or one
            file of interactions.
        name: What to call the dataset; by default, as its directory or file is called.
        columns: Your choices, wherever a guess would be wrong. Those of the stored dataset with
            the same name carry over, unless `carry_over` is False.
        progress: Called with the share done, from 0 to 1, and the name of the step.

    Returns:
        The dataset. `description.notes` lists what was left out, changed or looks suspicious.

    Raises:
        WhyRecError: If something is ambiguous or cannot be read. The message names the choice
            that settles it.
    """
    source = source if isinstance(source, str) else Path(source)
    as_stored = name is None and columns in (None, Columns())
    if as_stored and isinstance(source, str) and not is_downloaded(source):
        versions = snapshots.find_versions(source)
        if versions and not Path(source).exists():
            return snapshots.open_snapshot(versions[0])
    stored = iterate_descriptions_with_options()
    return loading.load_dataset(
        source, name=name, columns=columns, progress=progress, stored=stored
    )


def iterate_descriptions_with_options() -> Iterator[Description]:
    """Yield the description of each dataset's newest version, if it was read with any options."""
    newest: dict[str, Path] = {}
    for snapshot in snapshots.list_snapshots():
        newest.setdefault(snapshots.get_dataset_name(snapshot), snapshot)
    for snapshot in newest.values():
        try:
            stored = json.loads((snapshot / snapshots.DESCRIPTION_FILE).read_bytes())
            description = Description.from_json(stored)
            has_options = load_options(description) != Columns()
        except OSError, ValueError, TypeError, AttributeError:
            # A damaged snapshot is reported when it is opened.
            continue
        if has_options:
            yield description


def read_pairs(source: pd.DataFrame | PathArgument) -> pd.DataFrame:
    """Read only the `user_id` and `item_id` columns of a file or DataFrame."""
    return read_pair_table(source, parse_timestamps=False)[["user_id", "item_id"]]


def summarize_run(entry: run_index.RunEntry) -> dict[str, Any]:
    keys = ("id", "name", "dataset", "model", "variant", "seed", "task", "asked", "metrics")
    summary = {key: getattr(entry.metadata, key) for key in (*keys, "seconds", "created")}
    return summary | {"shipped": entry.is_shipped, "has_weights": entry.metadata.has_weights}


def build_run_table(entries: Iterable[run_index.RunEntry]) -> pd.DataFrame:
    """One row per run, with a column per metric and per changed setting."""
    rows = list(map(summarize_run, entries))
    for row in rows:
        row |= row.pop("asked") | row.pop("metrics")
    return pd.DataFrame(rows)


def build_ranked_table(entries: Sequence[run_index.RunEntry]) -> pd.DataFrame:
    """Extend `build_run_table` with `validation_…` metrics, and sort it by `rank`.

    Runs are ranked by the mean over seeds of the first validation metric that all of them have,
    which `attrs["ranked_by"]` names. Test metrics are never used for selection.
    """
    runs = [entry.metadata for entry in entries]
    validation = pd.DataFrame([metadata.validation for metadata in runs])
    table = build_run_table(entries).join(validation.add_prefix("validation_"))
    common_metrics = validation.dropna(axis=1).columns
    if common_metrics.empty:
        return table.assign(rank=None)
    configurations = pd.factorize(pd.Series([metadata.configuration_key for metadata in runs]))[0]
    means = validation[common_metrics[0]].groupby(configurations).transform("mean").round(12)
    ranks = means.rank(method="dense", ascending=common_metrics[0] in LOWER_IS_BETTER)
    table.insert(0, "rank", ranks.astype(int))
    table = table.sort_values(["rank", "seed"], ignore_index=True)
    table.attrs["ranked_by"] = common_metrics[0]
    return table


def list_runs() -> pd.DataFrame:
    """Return a row per run: the stored runs, newest first, then the shipped ones."""
    remove_stale_temporary_files()
    entries = run_index.scan_runs()[0]
    entries.sort(key=lambda entry: "" if entry.is_shipped else entry.metadata.created, reverse=True)
    return build_run_table(entries)


def list_datasets() -> pd.DataFrame:
    """Return a row per stored version of a dataset, newest first.

    The columns are `name`, `version`, the time at which it was `stored`, and its numbers of
    interaction `rows`, of `runs` and of `bytes`.
    """
    remove_stale_temporary_files()
    rows = [
        (
            snapshots.get_dataset_name(directory),
            snapshots.get_version_name(directory),
            snapshots.read_version_info(directory).created[:19] + "+00:00",
            snapshots.count_rows(directory),
            len(find_dependent_runs(directory)),
            sum(file.stat().st_size for file in directory.iterdir()),
        )
        for directory in snapshots.list_snapshots()
    ]
    return pd.DataFrame(rows, columns=["name", "version", "stored", "rows", "runs", "bytes"])
