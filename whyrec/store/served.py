"""The runs that a read-only app serves. Later data under the same name is excluded."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from whyrec.errors import WhyRecError
from whyrec.locations import get_store_directory
from whyrec.store import run_index
from whyrec.store.run_index import RunEntry
from whyrec.store.run_metadata import RunMetadata
from whyrec.store.snapshots import format_version_label, format_version_name

_ALL_VERSIONS = "all"


def filter_served_runs(names: frozenset[str], entries: list[RunEntry]) -> list[RunEntry]:
    """Select the runs on the datasets `names`, including their feature table updates."""
    versions, origins = resolve_served_versions(names), _map_origin_fingerprints(entries)

    def is_served(metadata: RunMetadata) -> bool:
        matches = (metadata.fingerprint, origins[metadata.fingerprint], None)
        return any((metadata.dataset, fingerprint) in versions for fingerprint in matches)

    return [entry for entry in entries if is_served(entry.metadata)]


def resolve_served_versions(names: frozenset[str]) -> frozenset[tuple[str, str | None]]:
    """Resolve each of `names` to (dataset, fingerprint); None matches every fingerprint.

    The result is cached, so that data stored after the first call is not served.
    """
    return _resolve_versions(names, get_store_directory())


@cache
def _resolve_versions(names: frozenset[str], store: Path) -> frozenset[tuple[str, str | None]]:
    entries = [entry for entry in run_index.scan_runs()[0] if entry.metadata.has_weights]
    return frozenset(_resolve_version(name, entries) for name in sorted(names))


def _resolve_version(name: str, entries: list[RunEntry]) -> tuple[str, str | None]:
    dataset, _, version = name.partition("@")
    candidates = [entry for entry in entries if entry.metadata.dataset == dataset]
    if not candidates:
        known = ", ".join(sorted({entry.metadata.dataset for entry in entries}))
        raise WhyRecError(f"No run is on a dataset called {dataset!r}. These have runs: {known}.")
    if version == _ALL_VERSIONS:
        return dataset, None
    runs = [entry.metadata for entry in candidates]
    if version:
        matches = [run for run in runs if format_version_name(dataset, run.fingerprint) == name]
    else:
        shipped = [entry.metadata for entry in candidates if entry.is_shipped]
        originals = set(_map_origin_fingerprints(candidates).values())
        matches = shipped or [metadata for metadata in runs if metadata.fingerprint in originals]
    if len({metadata.fingerprint for metadata in matches}) != 1:
        problem = "is several datasets" if matches else "is not stored"
        raise WhyRecError(
            f"{name} {problem}. Serve one of {_format_versions(matches or runs)}, "
            f"or {dataset}@{_ALL_VERSIONS}."
        )
    return dataset, matches[0].fingerprint


def _format_versions(runs: Iterable[RunMetadata]) -> str:
    versions = dict.fromkeys((run.dataset, run.fingerprint) for run in runs)
    return ", ".join(format_version_label(*version) for version in versions)


def _map_origin_fingerprints(entries: list[RunEntry]) -> dict[str, str]:
    """Map each fingerprint to that of the version from which feature table updates derived it.

    Shipped data is served by default, so a private update of it is its own origin.
    """
    public = {entry.metadata.fingerprint for entry in entries if entry.is_shipped}
    by_run = {entry.metadata.id: entry.metadata.fingerprint for entry in entries}
    origins: dict[str, str] = {}
    for metadata in sorted(
        (entry.metadata for entry in entries), key=lambda metadata: metadata.created
    ):
        origin = origins.get(by_run.get(metadata.parent, ""), metadata.fingerprint)
        origins.setdefault(
            metadata.fingerprint, metadata.fingerprint if origin in public else origin
        )
    return origins
