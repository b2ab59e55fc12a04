"""A table of user or item attributes with one row per id."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from whyrec.data.dataset import HISTORY, ID, NAME, Note, Side
from whyrec.errors import WhyRecError
from whyrec.ingest import aliases, limits
from whyrec.ingest.columns import Columns, Kind
from whyrec.ingest.features.aggregation import aggregate_by_id
from whyrec.ingest.features.encoding import (
    FeatureSpec,
    encode_column,
    fit_bins,
    normalize_text,
    report_truncation,
)
from whyrec.ingest.formats.cells import MISSING_IDS, parse_list_columns
from whyrec.ingest.formats.header_row import TOTAL_LABELS
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.ids import drop_missing_ids, validate_ids
from whyrec.ingest.schema_inference.display_names import find_name_parts, resolve_name_columns
from whyrec.ingest.schema_inference.feature_kinds import InferredKind, infer_kind

type FeatureSpecs = dict[str, FeatureSpec]
"""By source column."""


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """`key` is the id column. `name` is the display name's column, or several as `a + b`."""

    side: Side
    raw: RawTable
    key: str
    name: str | None

    @classmethod
    def from_raw(
        cls, side: Side, raw: RawTable, key: str, name: str | None, kinds: dict[str, Kind]
    ) -> FeatureTable:
        """Validate the ids and aggregate repeated ones. `kinds` marks multi-valued columns."""
        raw = drop_missing_ids(raw, key)
        if any(aliases.normalize_name(cell) in TOTAL_LABELS for cell in raw.cells[key].tail(1)):
            is_last = np.arange(len(raw.cells)) == len(raw.cells) - 1
            raw = raw.drop_rows(is_last, "The last row, which holds totals.")
        validate_ids(raw, key, pd.Index(raw.cells[key]))
        raw = parse_list_columns(raw, cls(side, raw, key, name).attribute_columns)
        name_kinds: dict[str, Kind] = dict.fromkeys(resolve_name_columns(raw, name), "category")
        return cls(side, aggregate_by_id(raw, key, kinds | name_kinds), key, name)

    @cached_property
    def ids(self) -> pd.Index:
        return pd.Index(self.raw.cells[self.key], name=f"{self.side}_id")

    @property
    def attribute_columns(self) -> list[str]:
        excluded = (self.key, *resolve_name_columns(self.raw, self.name))
        return [column for column in self.raw.columns if column not in excluded]

    def infer_kinds(
        self, target_statistics: pd.DataFrame, known_specs: FeatureSpecs, decimal: str | None
    ) -> dict[str, InferredKind]:
        """Infer the kind of each attribute column. `target_statistics` is indexed by id."""
        columns = self.attribute_columns
        kinds = {c: InferredKind(known_specs[c].kind) for c in columns if c in known_specs}
        for part in find_name_parts(self.side, columns):
            kinds |= dict.fromkeys(part, InferredKind("ignore", "it is part of a person's name"))
        if len(kinds) < len(columns):
            target_statistics = target_statistics.reindex(self.ids)
        return {
            column: kinds.get(column) or infer_kind(self.raw, column, target_statistics, decimal)
            for column in columns
        }

    def fit_specs(
        self, target_statistics: pd.DataFrame, known_specs: FeatureSpecs, options: Columns
    ) -> tuple[FeatureSpecs, list[Note]]:
        """Return a spec per column that is not ignored. `options` overrides the inferred kinds."""
        inferred_kinds = self.infer_kinds(target_statistics, known_specs, options.decimal)
        overrides = resolve_kind_overrides(self.raw, self.side, options)
        if self.name and overrides.get(self.name, "ignore") != "ignore":
            # A title can be both the display name and a `words` attribute.
            inferred_kinds[self.name] = InferredKind(overrides[self.name])
        reserved_names, file = (ID, HISTORY, NAME, f"{self.side}_id"), self.raw.file
        specs, notes = {}, []
        for column, inferred in inferred_kinds.items():
            kind = overrides.get(column, inferred.kind)
            if inferred.warning:
                notes.append(Note("warning", file, inferred.warning))
            if kind == "ignore":
                reason = (
                    inferred.ignore_reason if inferred.kind == kind else "you chose to ignore it"
                )
                notes.append(Note("left out", file, f"The column {column!r}: {reason}."))
                continue
            field = column
            while field.lower() in reserved_names or (field != column and field in inferred_kinds):
                field += "_attribute"
            if field != column:
                message = (
                    f"The column {column!r} is called {field!r}, because its name is reserved."
                )
                notes.append(Note("changed", file, message))
            spec = replace(
                known_specs.get(column, FeatureSpec(field, kind)), field=field, kind=kind
            )
            specs[column] = fit_bins(spec, self.raw, column, options.decimal)
            if specs[column].edges and column not in known_specs:
                message = f"{column!r} is cut into bins: {', '.join(specs[column].labels)}."
                notes.append(Note("changed", file, message))
        return specs, notes

    def encode(
        self, specs: FeatureSpecs, decimal: str | None
    ) -> tuple[pd.DataFrame, tuple[Note, ...]]:
        """Return the display names and attribute values, indexed by id, and notes on them."""
        raw, fields = replace(self.raw, notes=()), {}
        if name_columns := resolve_name_columns(raw, self.name):
            parts = (
                raw.cells[column].str.slice(0, limits.MAX_TEXT_LENGTH) for column in name_columns
            )
            present = (part.mask(part.isin(MISSING_IDS), "") for part in parts)
            names = normalize_text(
                reduce(lambda left, right: left + " " + right, present)
            ).str.strip()
            fields[NAME] = names.mask(names == "").array
            raw = report_truncation(raw, name_columns[0])
        for column, spec in specs.items():
            raw, values = encode_column(spec, raw, column, decimal)
            fields[spec.field] = values.array
        frame = pd.DataFrame(fields, index=self.ids, columns=pd.Index(list(fields), dtype="str"))
        check_value_counts(raw.file, frame)
        return frame, raw.notes


def resolve_kind_overrides(table: RawTable, side: Side, options: Columns) -> dict[str, Kind]:
    """Return the kinds in `options` that apply to `table`, keyed by its column names."""
    kinds = options.get_kinds(side).items()
    return {column: kind for name, kind in kinds if (column := table.find_column(name))}


def check_value_counts(file: str, frame: pd.DataFrame) -> None:
    """Reject an id with more than MAX_VALUES_PER_ID attribute values."""
    fields = [column for column in frame.columns if column != NAME]
    counts = pd.DataFrame({field: frame[field].str.count(r"\|") + 1 for field in fields})
    totals = counts.sum(axis=1)
    if len(totals) and totals.max() > limits.MAX_VALUES_PER_ID:
        raise WhyRecError(
            f"{file}: the id {totals.idxmax()!r} has {totals.max():.0f} attribute values, most of "
            f"them in column {counts.iloc[int(totals.argmax())].idxmax()!r}; the limit is "
            f"{limits.MAX_VALUES_PER_ID}. Ignore some columns."
        )
