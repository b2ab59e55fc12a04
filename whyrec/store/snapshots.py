"""Parquet snapshots of datasets, which make runs independent of their source files.

A name can have several versions, such as weekly exports, which differ in their fingerprint.
"""

import json
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq

from whyrec.data.dataset import Dataset, Description
from whyrec.data.dataset_names import DEFAULT_NAME
from whyrec.errors import WhyRecError
from whyrec.locations import get_store_directory
from whyrec.notices import logger
from whyrec.store.files import Files, from_parquet, to_parquet, write_directory, write_file
from whyrec.store.run_metadata import RunMetadata, format_time

TABLES = ("users", "items", "interactions")
DESCRIPTION_FILE = "dataset.json"
_VERSION_FILE = "version.json"
SNAPSHOT_FILES = (DESCRIPTION_FILE, *(f"{table}.parquet" for table in TABLES))


def get_snapshot_directory(name: str, fingerprint: str) -> Path:
    return get_store_directory() / "datasets" / f"{name}-{fingerprint}"


def format_version_name(name: str, fingerprint: str) -> str:
    """Return the public name of a version, such as shop@3fa2c1."""
    return f"{name}@{fingerprint[:6]}"


def get_dataset_name(snapshot: Path) -> str:
    return unicodedata.normalize("NFC", snapshot.name.rpartition("-")[0])


def get_version_name(snapshot: Path) -> str:
    return format_version_name(get_dataset_name(snapshot), snapshot.name.rpartition("-")[2])


class VersionInfo(NamedTuple):
    """The ISO times of a version. Versions are ordered by (`selected`, `updated`)."""

    created: str
    selected: str
    """When the data was last uploaded or trained on. A feature table update inherits it."""
    updated: str = ""
    """When a feature table update produced this version from one with the same `selected`."""


def read_version_info(snapshot: Path) -> VersionInfo:
    """Snapshots from before format 3 have only the modification time of their directory."""
    with suppress(OSError, ValueError, TypeError):
        return VersionInfo(*map(str, json.loads((snapshot / _VERSION_FILE).read_bytes())))
    modified = format_time(datetime.fromtimestamp(snapshot.stat().st_mtime, UTC))
    return VersionInfo(modified, modified)


def count_rows(snapshot: Path) -> int | None:
    """Return the number of interactions, from the Parquet footer; None if it is damaged."""
    with suppress(OSError, ValueError):
        return pq.read_metadata(snapshot / "interactions.parquet").num_rows
    return None


def format_version_label(name: str, fingerprint: str) -> str:
    """Return a label such as "shop@3fa2c1 (2027-01-09, 8,260 rows)", if the version is stored."""
    snapshot, version = (
        get_snapshot_directory(name, fingerprint),
        format_version_name(name, fingerprint),
    )
    if (row_count := count_rows(snapshot)) is None:
        return version
    info = read_version_info(snapshot)
    suffix = ", updated sheet" if info.updated else ""
    return f"{version} ({info.created[:10]}, {row_count:,} rows{suffix})"


def get_version_label(snapshot: Path) -> str:
    return format_version_label(get_dataset_name(snapshot), snapshot.name.rpartition("-")[2])


def list_snapshots() -> list[Path]:
    """Return every snapshot directory, newest first."""
    sort_keys = {}
    for directory in (get_store_directory() / "datasets").glob("[!.]*-*/"):
        with suppress(OSError):
            info = read_version_info(directory)
            sort_keys[directory] = info.selected, info.updated, directory.name
    return sorted(sort_keys, key=sort_keys.__getitem__, reverse=True)


def find_versions(name: str) -> list[Path]:
    """Return the snapshots that match `name` or `name@version`, newest first."""
    return [
        path
        for path in list_snapshots()
        if name in (get_dataset_name(path), get_version_name(path))
    ]


def pack_dataset(data: Dataset) -> Files:
    data = data.copy_unedited()
    files = {f"{table}.parquet": to_parquet(getattr(data, table)) for table in TABLES}
    return files | {DESCRIPTION_FILE: json.dumps(data.description.to_json()).encode()}


def unpack_dataset(read: Callable[[str], bytes], source_name: str) -> Dataset:
    try:
        description = Description.from_json(json.loads(read(DESCRIPTION_FILE)))
        data = Dataset(description, *(from_parquet(read(f"{table}.parquet")) for table in TABLES))
        _ = data.fingerprint
    # Corrupt Parquet and missing columns raise many unrelated exception types.
    except Exception as error:
        raise WhyRecError(f"The data stored in {source_name} is missing or damaged.") from error
    return data


def store_dataset(data: Dataset, selected: str = "", updated: str = "") -> Path:
    """Write a snapshot of `data` unless an intact one exists, and return its directory.

    `selected` (by default, now) and `updated` order a new version; see VersionInfo.
    """
    directory = get_snapshot_directory(data.name, data.fingerprint)
    info = VersionInfo(format_time(), selected or format_time(), updated)
    if exists := directory.exists():
        with suppress(WhyRecError):
            open_snapshot(directory)
            return directory
        info = read_version_info(directory)
    write_directory(
        directory, {**pack_dataset(data), _VERSION_FILE: json.dumps(info).encode()}, exists
    )
    return directory


def store_updated_dataset(data: Dataset, parent: RunMetadata) -> None:
    """Store a feature table update of `parent`'s data, ordered directly after that version."""
    source = get_snapshot_directory(parent.dataset, parent.fingerprint)
    selected = read_version_info(source).selected if source.exists() else parent.created
    updated = format_time()
    directory = store_dataset(data, selected, updated)
    info = read_version_info(directory)
    if directory != source and (info.selected, info.updated) < (selected, updated):
        _write_version_info(directory, info._replace(selected=selected, updated=updated))


def mark_newest(data: Dataset) -> None:
    """Make `data` the version that its name refers to, if it is stored."""
    directory = get_snapshot_directory(data.name, data.fingerprint)
    if directory in find_versions(data.name)[1:]:
        _write_version_info(
            directory, read_version_info(directory)._replace(selected=format_time())
        )


def _write_version_info(snapshot: Path, info: VersionInfo) -> None:
    write_file(snapshot / _VERSION_FILE, json.dumps(info).encode())


def open_snapshot(directory: Path) -> Dataset:
    """Return a copy-on-write view of the cached dataset in `directory`."""
    statuses = [path.stat() for name in SNAPSHOT_FILES if (path := directory / name).exists()]
    cache_key = tuple((status.st_mtime_ns, status.st_size) for status in statuses)
    return _read_snapshot(directory, cache_key).copy()


@lru_cache(maxsize=3)
def _read_snapshot(directory: Path, cache_key: object) -> Dataset:
    data = unpack_dataset(lambda name: (directory / name).read_bytes(), str(directory))
    if not directory.name.endswith(data.fingerprint):
        raise WhyRecError(f"The data stored in {directory} is damaged: its fingerprint differs.")
    return data


def is_name_taken(data: Dataset) -> bool:
    """Whether the name of `data` is used only by different stored data."""
    is_stored = get_snapshot_directory(data.name, data.fingerprint).exists()
    return not is_stored and bool(find_versions(data.name))


def assign_unused_name(data: Dataset) -> Dataset:
    """Append a number to the name: the one that `data` is stored under, or an unused one."""
    numbered = (f"{data.name}-{number}" for number in count(2))
    name = next(
        name
        for name in numbered
        if get_snapshot_directory(name, data.fingerprint).exists() or not find_versions(name)
    )
    return data.copy(replace(data.description, name=name))


def resolve_store_name(data: Dataset) -> Dataset:
    """An explicit name gets a new version. The default name is numbered instead."""
    if not is_name_taken(data):
        return data
    if data.name == DEFAULT_NAME:
        data = assign_unused_name(data)
        logger.warning(f"Other data is stored as {DEFAULT_NAME}, so this is called {data.name}.")
    else:
        logger.warning(
            f"The store has other data called {data.name}. This is kept beside it as the newest "
            f"version, {format_version_name(data.name, data.fingerprint)}."
        )
    return data
