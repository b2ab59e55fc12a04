"""The index of stored and shipped runs. It reads only metadata, and needs no PyTorch."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from whyrec.errors import UnknownNameError, WhyRecError
from whyrec.locations import get_app_root, get_store_directory, restrict_store_permissions
from whyrec.store import snapshots
from whyrec.store.files import write_file
from whyrec.store.run_metadata import METADATA_FILE, RunMetadata, create_damage_error

MAX_LABEL_LENGTH = 80


def get_runs_directory() -> Path:
    return get_store_directory() / "runs"


def get_shipped_directory() -> Path:
    return get_app_root() / "assets" / "runs"


@dataclass(frozen=True)
class RunEntry:
    directory: Path
    metadata: RunMetadata

    @property
    def is_shipped(self) -> bool:
        return self.directory.parent == get_shipped_directory()

    @property
    def snapshot(self) -> Path:
        """The directory of the run's dataset in the store."""
        return snapshots.get_snapshot_directory(self.metadata.dataset, self.metadata.fingerprint)


def read_entry(directory: Path) -> RunEntry:
    try:
        stat = (directory / METADATA_FILE).stat()
        return _read_entry(directory, (stat.st_mtime_ns, stat.st_size, stat.st_ino))
    except PermissionError as error:
        raise WhyRecError(f"Could not read the run {directory.name}: {error.strerror}.") from None
    except OSError:
        raise create_damage_error(directory.name, f"{METADATA_FILE} is missing") from None


@lru_cache(maxsize=4096)
def _read_entry(directory: Path, cache_key: object) -> RunEntry:
    content = (directory / METADATA_FILE).read_bytes()
    return RunEntry(directory, RunMetadata.from_bytes(content, directory.name))


def scan_runs() -> tuple[list[RunEntry], dict[str, str]]:
    """Return all runs in order of precedence, and the error of each unreadable directory.

    Stored runs come first: those on the newest version of their dataset, and among them the most
    recent. A baseline ships for both tasks, and its ranking run has precedence.
    """
    restrict_store_permissions()
    stored, shipped, errors = [], [], {}
    for root, entries in ((get_runs_directory(), stored), (get_shipped_directory(), shipped)):
        for directory in sorted(root.glob("[!.]*/")):
            try:
                entries.append(read_entry(directory))
            except WhyRecError as error:
                errors[directory.name] = str(error)
    version_counts: Counter[str] = Counter()
    version_ranks = {}
    for snapshot in snapshots.list_snapshots():
        name = snapshots.get_dataset_name(snapshot)
        version_ranks[snapshot] = version_counts[name]
        version_counts[name] += 1
    stored.sort(key=lambda entry: entry.metadata.created, reverse=True)
    stored.sort(key=lambda entry: version_ranks.get(entry.snapshot, len(version_ranks)))
    shipped.sort(key=lambda entry: entry.metadata.task == "rating")
    stored_ids = {entry.metadata.id for entry in stored}
    return stored + [entry for entry in shipped if entry.metadata.id not in stored_ids], errors


def index_by_name(entries: list[RunEntry]) -> dict[str, RunEntry]:
    """Map each run's id, label and DATASET/MODEL[/VARIANT] to the first matching entry."""
    names: dict[str, RunEntry] = {}
    for entry in (entry for entry in entries if entry.metadata.has_weights):
        metadata = entry.metadata
        short_name = f"{metadata.dataset}/{metadata.model}"
        # Trying out a policy must not change what the short name serves.
        if not metadata.policy:
            if metadata.variant == "full":
                names.setdefault(short_name, entry)
            names.setdefault(f"{short_name}/{metadata.variant}", entry)
    for entry in (entry for entry in entries if entry.metadata.name):
        names.setdefault(entry.metadata.name, entry)
    return names | {entry.metadata.id: entry for entry in entries}


def find_run(name: str) -> RunEntry:
    """Look up `name` in the index. It is never interpreted as a path."""
    entries, errors = scan_runs()
    if name in errors:
        raise WhyRecError(errors[name])
    names = index_by_name(entries)
    if name not in names:
        raise UnknownNameError("run", name, names)
    return names[name]


def find_stored_directory(run_id: str) -> Path:
    """Compare directory names instead of joining paths, which prevents path traversal."""
    for directory in get_runs_directory().glob("[!.]*/"):
        if directory.name == run_id:
            return directory
    entry = find_run(run_id)
    if entry.is_shipped:
        raise WhyRecError(f"The run {run_id} ships with WhyRec, and cannot be changed.")
    return entry.directory


def validate_label(name: str) -> str:
    label = " ".join(name.split())
    if len(label) > MAX_LABEL_LENGTH or not label.isprintable():
        raise WhyRecError(f"A label is at most {MAX_LABEL_LENGTH} printable characters.")
    return label


def require_available_label(label: str, run_id: str) -> None:
    """Raise WhyRecError if `label` already refers to a run other than `run_id`."""
    entry = index_by_name(scan_runs()[0]).get(label) if label else None
    if entry and entry.metadata.id != run_id:
        raise WhyRecError(f"{label!r} names the run {entry.metadata.id} already.")


def rename_run(run_id: str, name: str) -> str:
    """Set a stored run's label to `name`, or clear it if empty. Return a status message."""
    entry = read_entry(find_stored_directory(run_id))
    label = validate_label(name)
    require_available_label(label, entry.metadata.id)
    write_file(entry.directory / METADATA_FILE, replace(entry.metadata, name=label).to_bytes())
    outcome = f"is now called “{label}”" if label else "has no label"
    return f"The run {entry.metadata.id} {outcome}."
