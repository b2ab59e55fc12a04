"""Runs outside the store: directories and zip files that include their dataset."""

import io
import json
import shutil
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import IO

from whyrec.data.dataset import Dataset, Description
from whyrec.errors import WhyRecError
from whyrec.models.tensor_scorer import TensorScorer
from whyrec.store import run_index
from whyrec.store.files import (
    Files,
    create_temporary_path,
    write_directory,
    write_file,
    write_synced,
)
from whyrec.store.run_metadata import METADATA_FILE, RunMetadata, compute_checksum
from whyrec.store.serialization import unpack_run
from whyrec.store.snapshots import DESCRIPTION_FILE, SNAPSHOT_FILES, pack_dataset

MAX_UNPACKED_BYTES = 4 << 30
PENDING_DIRECTORY = ".pending-run"
_ANALYSIS_PATTERN = "analysis-*/*.parquet"
_DATA_FILES = frozenset(f"data/{name}" for name in SNAPSHOT_FILES)


def create_zip(files: Files) -> bytes:
    """Return the bytes of an uncompressed zip of `files`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def read_zip(source: Path | IO[bytes], source_name: str) -> tuple[RunMetadata, TensorScorer]:
    """Read the run in the zip `source`. Errors refer to it as `source_name`.

    Members are read by name and never extracted, which prevents path traversal.
    """
    # On corrupt input, `zipfile` and its decompressors raise many unrelated exception types.
    try:
        archive = zipfile.ZipFile(source)
    except PermissionError as error:
        raise WhyRecError(f"Could not read {source_name}: {error.strerror}.") from error
    except Exception as error:
        raise WhyRecError(
            f"{source_name} is not an exported run: it is not a valid zip file."
        ) from error

    def read_member(name: str) -> bytes:
        try:
            return archive.read(prefix + name)
        except Exception as error:
            raise OSError(name) from error

    with archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise WhyRecError(f"{source_name} unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB.")
        metadata_paths = [name for name in archive.namelist() if Path(name).name == METADATA_FILE]
        if not metadata_paths:
            raise WhyRecError(f"{source_name} is not an exported run: it has no {METADATA_FILE}.")
        prefix = min(metadata_paths, key=len).removesuffix(METADATA_FILE)
        return unpack_run(read_member, source_name)


def check_target(target: Path) -> None:
    """Raise WhyRecError if saving at `target` would replace anything but an exported run."""
    store_roots = (run_index.get_runs_directory().resolve(), run_index.get_shipped_directory())
    if target.resolve().parent in store_roots and target.exists():
        raise WhyRecError(f"{target} is a run in the store, so it will not be overwritten.")
    if _is_zip(target):
        is_replaceable = not target.is_dir() and not _has_unrelated_members(target)
    else:
        is_empty = not target.exists() or (target.is_dir() and not _list_visible_files(target))
        is_replaceable = is_empty or bool(_list_run_files(target))
    if not is_replaceable:
        raise WhyRecError(f"{target} is not a saved run, so it will not be overwritten.")


def write_export(target: Path, files: Files, overwrite: bool) -> None:
    """Save a run's `files` at `target`. Unrelated files in a directory are preserved."""
    if _is_zip(target):
        write_file(target, create_zip(files))
    elif target.is_dir() and (overwrite or not _list_visible_files(target)):
        _overwrite_directory(target, files)
    elif not write_directory(target, files):
        raise WhyRecError(f"{target} appeared while saving, and was left as it is.")


def save_recovery_copy(files: Files, data: Dataset, cause: WhyRecError) -> WhyRecError:
    """Save the run in a temporary zip, and return `cause` extended with its path."""
    files = {**files, **{f"data/{name}": content for name, content in pack_dataset(data).items()}}
    with suppress(OSError, WhyRecError):
        target = Path(tempfile.mkdtemp(prefix="whyrec-")) / "run.zip"
        write_file(target, create_zip(files))
        return WhyRecError(f"{cause} The finished run is saved as {target} instead.")
    return cause


def _is_zip(target: Path) -> bool:
    return target.suffix.lower() == ".zip"


def _list_visible_files(directory: Path) -> list[Path]:
    return [path for path in directory.iterdir() if not path.name.startswith(".draft-")]


def _has_unrelated_members(target: Path) -> bool:
    """Whether `target` is a zip with members that are not part of a run."""
    if not zipfile.is_zipfile(target):
        return False
    with suppress(Exception), zipfile.ZipFile(target) as archive:
        names = set(archive.namelist())
        metadata = RunMetadata.from_bytes(archive.read(METADATA_FILE), target.name)
        return not names <= {METADATA_FILE, *metadata.checksums, *_DATA_FILES}
    return True


def _list_run_files(directory: Path) -> set[str]:
    """Return the relative paths of the run saved in `directory`; empty if there is none."""
    try:
        metadata = run_index.read_entry(resolve_file(directory, METADATA_FILE).parent).metadata
    except WhyRecError:
        return set()
    names = {METADATA_FILE, *metadata.checksums}
    with suppress(OSError, ValueError):
        description_path = resolve_file(directory, f"data/{DESCRIPTION_FILE}")
        Description.from_json(json.loads(description_path.read_bytes()))
        names |= _DATA_FILES
    return names


def resolve_file(directory: Path, name: str) -> Path:
    """Return the current path of the run's file `name`, also after an interrupted overwrite."""
    pending_path = directory / PENDING_DIRECTORY / name
    return pending_path if pending_path.exists() else directory / name


def _overwrite_directory(directory: Path, files: Files) -> None:
    """Replace the run in `directory`. One rename commits the new files as PENDING_DIRECTORY."""
    with create_temporary_path(directory / PENDING_DIRECTORY, f"in {directory}") as staging:
        _apply_pending_files(directory)
        for name in sorted(files.keys() - _list_run_files(directory)):
            if (path := directory / name).exists():
                raise WhyRecError(f"WhyRec did not write {path}, so it will not replace it.")
        for name, content in files.items():
            write_synced(staging / name, content)
            (directory / name).parent.mkdir(exist_ok=True)
        # The cached tables have no checksums, so they must not outlive the old run.
        for path in directory.glob(_ANALYSIS_PATTERN) if _list_run_files(directory) else ():
            path.unlink()
        staging.rename(directory / PENDING_DIRECTORY)
        _apply_pending_files(directory)


def _apply_pending_files(directory: Path) -> None:
    """Move committed files into place. This is idempotent, since the metadata moves last."""
    pending = directory / PENDING_DIRECTORY
    if (pending / METADATA_FILE).exists():
        checksums = run_index.read_entry(pending).metadata.checksums
        with suppress(WhyRecError):
            for name, checksum in run_index.read_entry(directory).metadata.checksums.items():
                # Metadata can list any name; only the checksum proves that the file is the run's.
                path = directory / name
                is_obsolete = name not in checksums and path.is_file()
                if is_obsolete and compute_checksum(path.read_bytes()) == checksum:
                    path.unlink()
        for name in (*checksums, *_DATA_FILES, METADATA_FILE):
            if (pending / name).exists():
                (pending / name).replace(directory / name)
    if pending.exists():
        shutil.rmtree(pending)
