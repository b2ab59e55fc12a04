"""Merges an updated user or item table into a dataset."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from whyrec.data.dataset import NAME, SEPARATOR, SIDES, Dataset, Note, Side
from whyrec.errors import UnknownNameError, WhyRecError
from whyrec.ingest import aliases
from whyrec.ingest.columns import Columns, Kind
from whyrec.ingest.features.encoding import FeatureSpec
from whyrec.ingest.features.feature_table import FeatureTable, check_value_counts
from whyrec.ingest.formats.files import sanitize_file_name
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.formats.tables import TableSource, convert_feature_frame, open_table
from whyrec.ingest.ids import needs_decimal_stripping, strip_zero_decimals, subtract_ids
from whyrec.ingest.redaction import match_user_ids, redact_note
from whyrec.ingest.saved_options import (
    load_options,
    load_update_options,
    merge_options,
    report_carried_options,
)
from whyrec.ingest.schema_inference.display_names import resolve_name_columns

CLEAR_MARKER = "(none)"
"""The cell value that removes an attribute value. A blank cell keeps it."""
_MIN_AGREEMENT = 0.6
"""The share of a renamed column's cells that must match a field."""
_SAMPLE_ROWS = 1_000
_GENERIC_VALUES = ("yes", "no", "true", "false", "none", "other", "unknown")


def update_feature_table(
    dataset: Dataset,
    side: Side,
    source: TableSource,
    columns: Mapping[str, str] | None = None,
    options: Columns | None = None,
) -> Dataset:
    """Merge `source` into the table of `side`, using the original kinds and bins.

    Existing ids keep their position, and new ids are appended. Blank cells, and ids and columns
    that `source` lacks, keep their values. `columns` maps a source column to a field, `id` or
    `name`. `options` overrides the file format. The changes are appended to the dataset's notes.
    """
    if side not in SIDES:
        raise UnknownNameError("side", side, SIDES)
    old = dataset.get_table(side)
    update = _TableUpdate(dataset, side, source, columns or {}, options or Columns())
    table, file = update.table, update.table.raw.file
    matched_by_name = update.match_by_name()
    matched_by_values = update.match_by_values(matched_by_name)
    field_columns = matched_by_name | matched_by_values
    if dataset.get_fields(side) and not field_columns:
        expected = ", ".join(map(repr, dataset.get_fields(side)))
        raise WhyRecError(
            f"{file} has none of the {side} columns: {expected}. Rename its columns, or say which "
            "is which."
        )

    new_ids = subtract_ids(table.ids, old.index)
    new = old.reindex(old.index.append(new_ids).rename(old.index.name))
    notes, cleared_values = list(table.raw.notes), set()
    for field, column in field_columns.items():
        values, value_notes = update.encode_field(field, column)
        cleared_ids = table.ids[table.raw.cells[column].str.lower() == CLEAR_MARKER]
        values = values.reindex(new.index)
        values = values.fillna(new[field]) if field in new else values
        is_cleared = new.index.isin(cleared_ids)
        cleared_values.update(values[is_cleared].dropna())
        new[field] = values.mask(is_cleared)
        notes += value_notes
    check_value_counts(file, new)

    for field, column in matched_by_values.items():
        message = f"The column {column!r} is read as {field!r}, whose values it has."
        notes.append(Note("changed", file, message))
    missing_fields = [field for field in dataset.get_fields(side) if field not in field_columns]
    notes += _report_unmatched(file, update.list_unmatched(field_columns), missing_fields, new_ids)
    old_notes = [redact_note(note, cleared_values) for note in dataset.description.notes]
    description = replace(
        dataset.description,
        notes=(*old_notes, *_report_changes(file, side, old, new), *notes),
        reading=dataset.description.reading | {side: update.reading},
    )
    return replace(dataset, description=description, **{f"{side}s": new})


def get_update_notes(old: Dataset, new: Dataset) -> tuple[Note, ...]:
    """Return the notes that `update_feature_table` added when it derived `new` from `old`."""
    return new.description.notes[len(old.description.notes) :]


class _TableUpdate:
    """Reads an updated table, and matches its columns to the dataset's fields."""

    def __init__(
        self,
        dataset: Dataset,
        side: Side,
        source: TableSource,
        columns: Mapping[str, str],
        options: Columns,
    ) -> None:
        self.side, self.old = side, dataset.get_table(side)
        self.description = dataset.description
        format_options = {"encoding": options.encoding, "decimal": options.decimal}
        self.reading: dict[str, Any] = self.description.reading.get(side, {}) | {
            name: value for name, value in format_options.items() if value
        }
        self.key_names = [self.reading.get("key") or f"{side}_id", f"{side}_id", "id"]
        self.key_names += aliases.KEY_ALIASES[side]
        stored_specs = {
            c: FeatureSpec(**spec) for c, spec in self.reading.get("fields", {}).items()
        }
        self.original_columns = {spec.field: column for column, spec in stored_specs.items()}
        self.specs = {field: FeatureSpec(field, "category") for field in dataset.get_fields(side)}
        self.specs |= {spec.field: spec for spec in stored_specs.values() if spec.field in self.old}

        raw = self._join_name_parts(self._open(source, options))
        self.overrides = {field: raw.require_column(column) for column, field in columns.items()}
        for field in self.overrides.keys() - {"id", NAME, *self.old.columns}:
            raise UnknownNameError(f"{side} field", field, ["id", *self.old.columns])
        self.table = self._create_table(raw, self.overrides.pop("id", "") or self._find_key(raw))

    def match_by_name(self) -> dict[str, str]:
        """Map fields to columns by the overrides, the field names and the original headings."""
        matches = dict(self.overrides)
        for field in self.specs:
            column = aliases.find_column(self._list_headings(field), self.list_unmatched(matches))
            if column:
                matches.setdefault(field, column)
        # The original name column may also be matched to a `words` attribute.
        name = aliases.find_column([self.reading.get("name") or ""], self.table.attribute_columns)
        name = name or aliases.find_column(aliases.ALIASES["name"], self.list_unmatched(matches))
        return ({NAME: name} if name else {}) | matches

    def match_by_values(self, existing_matches: dict[str, str]) -> dict[str, str]:
        """Map the remaining fields to columns whose values fit, where the match is one-to-one."""
        candidates = [
            (field, column)
            for field in self.old.columns
            for column in self.list_unmatched(existing_matches)
            if field not in existing_matches and self._has_field_values(field, column)
        ]
        field_counts = Counter(field for field, _ in candidates)
        column_counts = Counter(column for _, column in candidates)
        return {f: c for f, c in candidates if field_counts[f] == column_counts[c] == 1}

    def list_unmatched(self, matches: dict[str, str]) -> list[str]:
        return [c for c in self.table.attribute_columns if c not in matches.values()]

    def encode_field(
        self, field: str, column: str, max_rows: int | None = None
    ) -> tuple[pd.Series, tuple[Note, ...]]:
        key = self.table.key
        cells = self.table.raw.cells[[key, column]].iloc[:max_rows]
        cells[column] = cells[column].mask(cells[column].str.lower() == CLEAR_MARKER, "")
        name, specs = (column, {}) if field == NAME else (None, {column: self.specs[field]})
        table = FeatureTable.from_raw(
            self.side, replace(self.table.raw, cells=cells), key, name, {}
        )
        frame, notes = table.encode(specs, self.reading.get("decimal"))
        return frame[field], notes

    def _list_headings(self, field: str) -> list[str]:
        return [field, self.original_columns.get(field, field)]

    def _open(self, source: TableSource, options: Columns) -> RawTable:
        name = f"{self.side}s"
        if isinstance(source, str | PathLike) and options.carry_over is not False:
            file = sanitize_file_name(Path(source).name)
            saved = load_update_options(self.description, self.side, file)
            notes = report_carried_options(file, self.description.name, saved, options)
            return open_table(source, merge_options(saved, options), name).add_notes(*notes)
        if not isinstance(source, pd.DataFrame):
            return open_table(source, options, name)
        # A RangeIndex holds ids only if it did in the original table.
        is_range = source.index.equals(pd.RangeIndex(len(source))) and self.key_names[0] != "index"
        first_column = [str(column) for column in source.columns[:1] if is_range]
        return convert_feature_frame(name, source, [*self.key_names, *first_column])

    def _join_name_parts(self, raw: RawTable) -> RawTable:
        """Replace the columns of a display name such as `first + last` with their concatenation."""
        name = self.reading.get("name") or ""
        parts = resolve_name_columns(raw, name)
        if len(parts) < 2:
            return raw
        names = raw.cells[parts[0]].str.cat(raw.cells[parts[1:]], sep=" ").str.strip()
        return replace(raw, cells=raw.cells.drop(columns=parts)).assign_columns({name: names})

    def _find_key(self, raw: RawTable) -> str:
        """Find the id column by name, or accept the first column if it holds mostly known ids."""
        if key := raw.find_column(*self.key_names):
            return key
        for first in raw.columns[:1]:
            attribute_names = [*self.old.columns, *self.original_columns.values()]
            is_attribute = aliases.find_column(attribute_names, [first])
            if not is_attribute and raw.cells[first].isin(self.old.index).mean() >= _MIN_AGREEMENT:
                return first
        problem = f"has no column {self.key_names[0]!r}. Rename its id column, or say which it is."
        raise WhyRecError(f"{raw.file} {problem}")

    def _create_table(self, raw: RawTable, key: str) -> FeatureTable:
        """Aggregate `raw` by id, after converting ids such as 7.0 to the dataset's spelling."""
        ids, old_ids = raw.cells[key], self.old.index
        if needs_decimal_stripping(pd.Index(ids), old_ids):
            spellings = dict(zip(strip_zero_decimals(old_ids)[::-1], old_ids[::-1], strict=True))
            ids = strip_zero_decimals(ids)
            raw = raw.assign_columns({key: ids.map(spellings).fillna(ids).astype("str")})
        if self.side == "user":
            dropped_ids = load_options(self.description).drop_users or ()
            is_dropped = raw.cells[key].isin(match_user_ids(pd.Index(raw.cells[key]), dropped_ids))
            values = set(raw.cells[is_dropped].to_numpy().ravel())
            raw = replace(raw, notes=tuple(redact_note(note, values) for note in raw.notes))
            raw = raw.drop_rows(is_dropped, "Users who were removed with `drop_users`.")
        # Only a multi-valued field may have a row per value. For others, the last row wins.
        kinds: dict[str, Kind] = dict.fromkeys(raw.columns, "category")
        for field, spec in self.specs.items():
            column = raw.find_column(*self._list_headings(field))
            if column and not raw.cells[column].str.contains(SEPARATOR, regex=False).any():
                kinds[column] = spec.kind
        return FeatureTable.from_raw(self.side, raw, key, None, kinds)

    def _has_field_values(self, field: str, column: str) -> bool:
        try:
            values = self.encode_field(field, column, _SAMPLE_ROWS)[0].dropna()
        except WhyRecError:
            return False
        old_values = self.old[field].reindex(values.index).dropna()
        if old_values.nunique() > 1 and len(old_values) >= 10:
            chance = old_values.value_counts(normalize=True).iloc[0]
            agreement = (values[old_values.index] == old_values).mean()
            return bool(agreement >= chance + _MIN_AGREEMENT * (1 - chance))
        # With few known ids, only known words are evidence: every number falls into some bin.
        if field != NAME and self.specs[field].kind == "number":
            return False
        is_specific = values.str.contains(r"[^\W\d]{2}") & ~values.str.lower().isin(_GENERIC_VALUES)
        return bool((is_specific & values.isin(self.old[field])).mean() >= _MIN_AGREEMENT)


def _report_changes(file: str, side: Side, old: pd.DataFrame, new: pd.DataFrame) -> list[Note]:
    """Count the new and changed ids, and give an example per changed field."""
    before = old.reindex(columns=new.columns).astype("str").fillna(CLEAR_MARKER)
    after = new.iloc[: len(old)].fillna(CLEAR_MARKER)
    is_changed = before != after
    new_count, changed_count = len(new) - len(old), int(is_changed.any(axis=1).sum())
    message = f"{side.capitalize()}s: {new_count:,} new, {changed_count:,} changed"
    notes = [Note("changed", file, f"{message}, {len(old) - changed_count:,} as they were.")]
    if new_count:
        notes.append(Note("changed", file, f"New, such as {new.index[len(old)]!r}.", new_count))
    for field in new.columns[is_changed.any()]:
        entity_id = str(is_changed[field].idxmax())
        old_value, new_value = before[field][entity_id][:60], after[field][entity_id][:60]
        message = f"{field!r} changed, such as for {entity_id!r}"
        # Notes are stored, so they must not retain a user's values, or a value that was cleared.
        is_public = side == "item" and new_value != CLEAR_MARKER
        message += f", from {old_value!r} to {new_value!r}." if is_public else "."
        notes.append(Note("changed", file, message, int(is_changed[field].sum())))
    return notes


def _report_unmatched(
    file: str, columns: list[str], fields: list[str], new_ids: pd.Index
) -> list[Note]:
    """Report the `columns` without a field, and the `fields` without a column."""
    notes = []
    if columns:
        message = f"Columns that are not attributes of this data: {', '.join(map(repr, columns))}."
        notes.append(Note("left out", file, message))
    if fields and (columns or len(new_ids)):
        message = f"The sheet lacks {', '.join(map(repr, fields))}"
        message += ", so newcomers have no value there." if len(new_ids) else "."
        message += " If a column was renamed, say which is which." if columns else ""
        notes.append(Note("warning", file, message))
    return notes
