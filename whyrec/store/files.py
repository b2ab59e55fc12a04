"""Atomic writes of files and directories."""

import io
import os
import platform
import re
import shutil
import stat
import time
import uuid
import zlib
from collections.abc import Generator, Iterable, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

import pandas as pd
import psutil

from whyrec.errors import WhyRecError
from whyrec.locations import STORE_SUBDIRECTORIES, get_store_directory, restrict_store_permissions

Files = Mapping[str, bytes]
"""File contents, keyed by relative path."""

TEMPORARY_PATTERN = ".draft-*"
_HOST_ID = f"{zlib.crc32(platform.node().encode()):08x}"
_TEMPORARY_NAME = re.compile(
    r"\.draft-(?:(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,9})-)?[0-9a-f]{32}"
)
_EXPIRY_SECONDS = 24 * 3600


class WriteError(WhyRecError):
    """A file or directory could not be written or removed."""


def generate_temporary_path(target: Path) -> Path:
    """The name contains the host and process id, so that stale paths can be detected."""
    return target.with_name(f".draft-{_HOST_ID}-{os.getpid()}-{uuid.uuid4().hex}")


@contextmanager
def create_temporary_path(target: Path, label: str = "") -> Generator[Path]:
    """Yield a hidden sibling path of `target`, and remove it on exit.

    An OSError becomes a WriteError that names `label`, or `target` if that is empty.
    """
    temporary_path = generate_temporary_path(target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        restrict_store_permissions()
        remove_stale_paths(target.parent.glob(TEMPORARY_PATTERN))
        yield temporary_path
    except OSError as error:
        cause = error.strerror or error
        raise WriteError(f"Could not write {label or target}: {cause}.") from error
    finally:
        _remove_path(temporary_path)


def require_writable(directory: Path) -> None:
    """Raise WriteError if `directory` is not writable, before any expensive work."""
    with create_temporary_path(directory / "probe", f"in {directory}") as temporary_path:
        temporary_path.touch()


def write_file(target: Path, content: bytes) -> None:
    """Atomically create or replace the file `target`."""
    with create_temporary_path(target) as temporary_path:
        write_synced(temporary_path, content)
        temporary_path.replace(target)


def write_directory(target: Path, files: Files, replace: bool = False) -> bool:
    """Atomically create the directory `target`. Return False if it exists and is not empty.

    `replace` discards its contents, so use it only on directories that WhyRec owns.
    """
    with create_temporary_path(target) as temporary_path:
        for name, content in files.items():
            write_synced(temporary_path / name, content)
        backup_path = generate_temporary_path(target)
        if target.is_dir() and (replace or not any(target.iterdir())):
            target.rename(backup_path)
        try:
            temporary_path.rename(target)
        except OSError:
            if backup_path.exists():
                backup_path.rename(target)
            elif target.exists():
                return False
            raise
        _remove_path(backup_path)
    return True


def remove_directory(target: Path) -> None:
    """Remove `target` completely, or raise a WriteError that names what remains.

    It is renamed first, so that an interrupted removal leaves no damaged entry.
    """
    if target.is_symlink():
        raise WriteError(f"Could not delete {target}: it is a link to {target.resolve()}.")
    temporary_path = generate_temporary_path(target)
    try:
        target.rename(temporary_path)
    except OSError as error:
        raise WriteError(f"Could not delete {target}: {error.strerror}.") from error
    _remove_path(temporary_path)
    if temporary_path.exists():
        # Under its original name, the remainder stays visible and can be deleted later.
        temporary_path.rename(target)
        paths = sorted(path for path in target.rglob("*") if path.is_file())
        names = ", ".join(path.relative_to(target).as_posix() for path in paths)
        raise WriteError(f"Could not delete {target}, which still contains {names or 'files'}.")


def remove_stale_temporary_files() -> None:
    """Remove the temporary files of terminated processes from the store."""
    for name in STORE_SUBDIRECTORIES:
        directory = get_store_directory() / name
        remove_stale_paths(directory.rglob(TEMPORARY_PATTERN))
        for path in (*directory.glob(".partial-*"), *directory.glob(".replaced-*")):
            if _is_expired(path):
                _remove_path(path)


def remove_stale_paths(paths: Iterable[Path]) -> None:
    """Remove those of the temporary `paths` whose process has terminated."""
    for path in list(paths):
        if match := _TEMPORARY_NAME.fullmatch(path.name):
            # The processes of other hosts cannot be inspected, so their paths expire by age.
            is_local = match["machine"] == _HOST_ID
            if (is_local and not find_process(int(match["process"]))) or _is_expired(path):
                _remove_path(path)


def find_process(pid: int) -> psutil.Process | None:
    """Return the process `pid`, unless it has terminated."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return process
    return None


def to_parquet(table: pd.DataFrame) -> bytes:
    return table.to_parquet(compression="zstd")


def from_parquet(content: bytes) -> pd.DataFrame:
    return pd.read_parquet(io.BytesIO(content))


def _is_expired(path: Path) -> bool:
    with suppress(OSError):
        status = path.stat()
        return time.time() - max(status.st_mtime, status.st_ctime) > _EXPIRY_SECONDS
    return False


def write_synced(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _remove_path(path: Path) -> None:
    """Remove as much as possible, including read-only entries. Links are never followed."""
    if path.is_symlink() or not path.is_dir():
        with suppress(OSError):
            path.unlink()
        return
    shutil.rmtree(path, ignore_errors=True)
    for entry in chain([path], path.rglob("*")):
        if not entry.is_symlink():
            with suppress(OSError):
                entry.chmod(stat.S_IRWXU)
    shutil.rmtree(path, ignore_errors=True)
