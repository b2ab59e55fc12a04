"""Builds a Dataset from source tables and options."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from whyrec.data.dataset import SIDES, Dataset, Description, Note, Protocol, Wording
from whyrec.errors import WhyRecError
from whyrec.ingest import limits
from whyrec.ingest.assembly import SourceTables
from whyrec.ingest.columns import NO_COLUMN, Columns
from whyrec.ingest.entities import EntityTableBuilder
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.interactions.pairs import Pairs, extract_pairs
from whyrec.ingest.interactions.targets import FREQUENCY_LEVELS, infer_liked_threshold
from whyrec.ingest.redaction import redact_note
from whyrec.ingest.saved_options import serialize_options
from whyrec.ingest.schema_inference.column_roles import infer_column_roles, require_id_columns
from whyrec.ingest.schema_inference.keys import contains_ratings
from whyrec.ingest.sources.registry import apply_release_terms, resolve_dataset_name

PROTOCOL_OPTIONS = ("liked", "every_row_positive", "min_positives", "min_ratings")


def build_dataset(sources: SourceTables, options: Columns, *, name: str | None = None) -> Dataset:
    """Build the dataset. Its notes report everything that was dropped, changed or suspicious."""
    log, id_columns = sources.interactions, sources.resolve_id_columns(options)
    require_id_columns(log, id_columns)
    resolved = infer_column_roles(log, id_columns, options)
    builders = [EntityTableBuilder(side, sources, resolved) for side in SIDES]
    pairs = extract_pairs(log, resolved, {b.side: b.collect_ids() for b in builders})
    notes = [*sources.notes, *_report_extra_columns(log, resolved), *pairs.notes]
    notes += _report_possible_targets(log, resolved)
    frames, reading = {}, dict[str, Any]()
    for builder in builders:
        frames[builder.side], side_notes, side_reading = builder.build(pairs)
        notes += side_notes
        reading |= {str(builder.side): side_reading} if side_reading else {}
    if len(pairs.row_counts) < limits.MIN_PAIRS:
        message = f"Too small to split and train on: that takes {limits.MIN_PAIRS} usable pairs."
        notes.append(Note("warning", log.file, message, len(pairs.row_counts)))
    if options.drop_users:
        # `pairs.notes` names a dropped id only on purpose, for a shared account.
        shared_accounts = [note for note in pairs.notes if note not in log.notes]
        values = builders[0].collect_values(pairs.dropped_users).union(pairs.dropped_users)
        notes = [n if n in shared_accounts else redact_note(n, values) for n in notes]
    if not sources.known:
        reading |= {"options": serialize_options(options), "columns": log.columns}

    known = sources.known
    description = apply_release_terms(known, name) if known else Description("my-data")
    description = replace(
        description,
        name=resolve_dataset_name(name or description.name, known.name if known else None),
        title=description.title or (name or "My data")[: limits.MAX_TEXT_LENGTH],
        wording=_choose_wording(sources, resolved, pairs),
        protocol=_build_protocol(sources, resolved, pairs),
        notes=tuple(notes),
        reading=reading,
    )
    return Dataset(description, frames["user"], frames["item"], pairs.to_frame())


def infer_options(sources: SourceTables, options: Columns) -> Columns:
    """Complete `options` with the values that `build_dataset` would infer.

    A column that cannot be inferred is NO_COLUMN. Data errors are left for `build_dataset`.
    """
    log, id_columns = sources.interactions, sources.resolve_id_columns(options)
    resolved, pairs = infer_column_roles(log, id_columns, options), None
    builders = [EntityTableBuilder(side, sources, resolved) for side in SIDES]
    defaults: dict[str, Any] = {"every_row_positive": False, "min_positives": 0, "min_ratings": 0}
    with suppress(WhyRecError):
        require_id_columns(log, id_columns)
        pairs = extract_pairs(log, resolved, {b.side: b.collect_ids() for b in builders})
        protocol = _build_protocol(sources, resolved, pairs)
        defaults = {option: getattr(protocol, option) for option in PROTOCOL_OPTIONS}
        defaults["drop_users"] = pairs.dropped_users
        if "label" in pairs.values and resolved.rating:
            resolved = replace(resolved, rating=NO_COLUMN, label=resolved.rating)
    for builder in builders:
        resolved = replace(resolved, **builder.infer_options(pairs))
    return resolved.fill_defaults(defaults)


def override_protocol(protocol: Protocol, options: Columns) -> Protocol:
    """Apply the PROTOCOL_OPTIONS that are set in `options`."""
    overrides = {option: getattr(options, option) for option in PROTOCOL_OPTIONS}
    if options.liked is None or options.liked == protocol.liked:
        # Keep the original value: 4 and 4.0 give different fingerprints.
        del overrides["liked"]
    else:
        overrides["liked"] = float(options.liked)
        # A new threshold has no effect on ranking while every row is a positive.
        overrides["every_row_positive"] = bool(options.every_row_positive)
    return replace(
        protocol, **{key: value for key, value in overrides.items() if value is not None}
    )


def _build_protocol(sources: SourceTables, options: Columns, pairs: Pairs) -> Protocol:
    protocol = sources.known.protocol if sources.known else Protocol()
    if "rating" not in pairs.values:
        return replace(override_protocol(protocol, replace(options, liked=None)), liked=None)
    ratings = pairs.values["rating"]
    if options.frequency_as_rating:
        protocol = replace(protocol, liked=min(3.0, float(ratings.max())), every_row_positive=True)
    elif options.rating == options.quantity:
        median = float(np.quantile(ratings, 0.5, method="higher"))
        protocol = replace(protocol, liked=median, every_row_positive=True)
    elif protocol.liked is None:
        protocol = replace(protocol, liked=infer_liked_threshold(ratings))
    if options.liked is not None and not options.liked <= np.nanmax(ratings):
        raise WhyRecError(
            f"{sources.interactions.file}: no rating reaches {options.liked:g} (`liked`); "
            f"the highest is {np.nanmax(ratings):g}."
        )
    return override_protocol(protocol, options)


def _choose_wording(sources: SourceTables, options: Columns, pairs: Pairs) -> Wording:
    is_explicit = "rating" in pairs.values and pairs.row_counts.max() == 1 and not options.quantity
    wording = Wording(chose="rated") if is_explicit else Wording()
    wording = sources.known.wording if sources.known else wording
    if options.frequency_as_rating:
        return replace(wording, rating="frequency", levels=FREQUENCY_LEVELS)
    return wording


def _report_extra_columns(log: RawTable, options: Columns) -> list[Note]:
    """Report the side that each column without a role was assigned to."""
    owners = dict(options.sides)
    if options.frequency_as_rating:
        unused = {options.rating, options.label} - {options.quantity}
        owners |= {column: "neither" for column in unused if column}
    notes = []
    for owner in dict.fromkeys(owners.values()):
        names = ", ".join(repr(column) for column in owners if owners[column] == owner)
        if owner == "neither":
            message = f"Columns of neither the user nor the item: {names}. To use one, set `sides`."
            notes.append(Note("left out", log.file, message))
        else:
            message = f"Columns of the {owner}, whose latest value counts: {names}."
            notes.append(Note("changed", log.file, message))
    return notes


def _report_possible_targets(log: RawTable, options: Columns) -> tuple[Note, ...]:
    """Warn about unused columns whose values suggest ratings or returns."""
    table = replace(log, notes=())
    for column, owner in options.sides.items():
        if owner != "neither" or options.quantity or options.label:
            continue
        cells = log.cells[column]
        is_negative = cells.str.match(r"[$€£]?-[$€£]?[\d.,]*[1-9]")
        if 0 < is_negative.sum() < len(cells) / 3:
            message = f"{column!r} has negative values, such as in row {{row}}. If those rows are "
            message += "returns, choose it as `quantity`."
            table = table.report_rows("warning", is_negative, message)
        elif not options.rating and contains_ratings(cells) and cells.head(1000).nunique() > 2:
            message = f"{column!r} is not used, so every row is a positive. If it holds ratings "
            message += "or counts, choose it as `rating` or `quantity`."
            table = table.add_note("warning", message)
    return table.notes
