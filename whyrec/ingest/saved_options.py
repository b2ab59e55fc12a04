"""Stores the explicit options with a dataset, so that its next version is read the same way."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

from whyrec.data.dataset import SIDES, Description, Note, Side
from whyrec.ingest.aliases import matches_file
from whyrec.ingest.columns import Columns
from whyrec.ingest.redaction import hash_user_id

_DEFAULTS = asdict(Columns())
_PER_FILE_OPTIONS = ("roles", "header_rows", "encodings")


def get_explicit_options(options: Columns) -> dict[str, Any]:
    return {name: value for name, value in asdict(options).items() if value != _DEFAULTS[name]}


def serialize_options(options: Columns) -> dict[str, Any]:
    """Return the value of `Description.reading["options"]`. Dropped users' ids are hashed."""
    hashed_ids = options.drop_users and tuple(map(hash_user_id, options.drop_users))
    explicit = get_explicit_options(replace(options, drop_users=hashed_ids, carry_over=None))
    return json.loads(json.dumps(explicit))


def load_options(description: Description, file_names: Iterable[str] = ()) -> Columns:
    """Return the stored options. Per-file options follow `file_names` that differ in digits."""
    # Datasets of formats 1 and 2 store only these two options, per side.
    per_side = {
        name: value
        for side in SIDES
        for name in ("encoding", "decimal")
        if (value := description.reading.get(side, {}).get(name))
    }
    stored = dict(description.reading.get("options", per_side))
    file_names = list(file_names)
    for name in stored.keys() & _PER_FILE_OPTIONS:
        stored[name] = {_match_file(key, file_names): value for key, value in stored[name].items()}
    return Columns(**{name: value for name, value in stored.items() if name in _DEFAULTS})


def load_update_options(description: Description, side: Side, file_name: str) -> Columns:
    """Return the stored format options for `file_name`, an updated feature table of `side`."""
    saved, reading = load_options(description, [file_name]), description.reading.get(side, {})
    options = Columns(
        encoding=reading.get("encoding") or saved.encoding,
        decimal=reading.get("decimal") or saved.decimal,
    )
    # The separator and the header row are properties of one export, identified by its name.
    if not any(_match_file(t["file"], [file_name]) == file_name for t in reading.get("sheets", [])):
        return options
    rows = {key: row for key, row in saved.header_rows.items() if matches_file(key, file_name)}
    return replace(options, separator=saved.separator, header_rows=rows)


def merge_options(saved: Columns, explicit: Columns) -> Columns:
    """Override `saved` with `explicit`. Mappings and a non-empty `drop_users` are combined."""
    overrides = get_explicit_options(explicit)
    for name, value in overrides.items():
        if isinstance(value, dict):
            overrides[name] = getattr(saved, name) | value
    if explicit.drop_users:
        overrides["drop_users"] = tuple(
            dict.fromkeys((saved.drop_users or ()) + explicit.drop_users)
        )
    if explicit.rating or explicit.label:
        saved = replace(saved, rating=None, label=None, liked=None, rating_scale=None)
    if explicit.event is not None:
        saved = replace(saved, events=None)
    if explicit.date_order:
        saved = replace(saved, day_first=None, year_first=None)
    return replace(saved, **overrides)


def format_options(options: Columns) -> str:
    """List the explicit options for a message, without the ids in `drop_users`."""

    def format_value(name: str, value: Any) -> str:
        if name == "drop_users":
            return f"{len(value):,} {'id' if len(value) == 1 else 'ids'}"
        if isinstance(value, dict):
            return ", ".join(f"{key} = {entry}" for key, entry in value.items())
        if isinstance(value, bool):
            return "yes" if value else "no"
        return ", ".join(map(repr, value if isinstance(value, tuple) else [value]))

    explicit = get_explicit_options(replace(options, carry_over=None)).items()
    return "; ".join(f"`{name}`: {format_value(name, value)}" for name, value in explicit)


def report_carried_options(
    source: str, dataset_name: str, saved: Columns, explicit: Columns
) -> tuple[Note, ...]:
    """Return a note that lists the `saved` options that `explicit` does not override, if any."""
    overridden = {
        name: _DEFAULTS[name]
        for name, value in get_explicit_options(explicit).items()
        if not isinstance(value, dict) and not (name == "drop_users" and value)
    }
    listing = format_options(replace(saved, **overridden))
    message = f"Choices carried over from {dataset_name}: {listing}."
    return (Note("changed", source, message),) if listing else ()


def _match_file(key: str, file_names: list[str]) -> str:
    """Map a key such as `orders-01.xlsx: Lines` to the one file named like `orders-02.xlsx`."""
    file, colon, worksheet = key.partition(": ")
    matches = [name for name in file_names if re.sub(r"\d", "", name) == re.sub(r"\d", "", file)]
    return matches[0] + colon + worksheet if len(matches) == 1 else key
