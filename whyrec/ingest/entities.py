"""Builds the user or item table from feature tables and from columns of the interactions."""

from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from whyrec.data.dataset import NAME, Note, Side
from whyrec.errors import UnknownNameError, WhyRecError
from whyrec.ingest import aliases
from whyrec.ingest.assembly import SourceTables
from whyrec.ingest.columns import NO_COLUMN, Columns, Kind
from whyrec.ingest.features.aggregation import select_latest_values
from whyrec.ingest.features.feature_table import (
    FeatureTable,
    check_value_counts,
    resolve_kind_overrides,
)
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.ids import report_unmatched_ids, strip_zero_decimals, subtract_ids
from whyrec.ingest.interactions.pairs import Pairs
from whyrec.ingest.schema_inference import keys
from whyrec.ingest.schema_inference.column_roles import create_missing_id_error
from whyrec.ingest.schema_inference.display_names import (
    NAME_SEPARATOR,
    infer_name_column,
    resolve_name_columns,
)
from whyrec.ingest.schema_inference.table_roles import get_standard_role


class EntityTableBuilder:
    """Builds one side's table. `options` has the roles and sides of the log's columns resolved."""

    def __init__(self, side: Side, sources: SourceTables, options: Columns) -> None:
        self.side, self.sources, self.options = side, sources, options
        self.log, self.id_column = sources.interactions, options.get_id_column(side) or NO_COLUMN
        self.raw_tables = sources.feature_tables.get(side, [])
        self.known_specs = sources.feature_specs.get(side, {})

    def collect_ids(self) -> pd.Index:
        """Return the distinct ids of the feature tables."""
        empty = pd.Index([], dtype="str")
        return empty.append([table.ids for table in self._file_tables]).unique()

    def collect_values(self, ids: list[str]) -> set[str]:
        """Return the cells that describe `ids`, from the feature tables and from the log."""
        columns = [column for column, owner in self.options.sides.items() if owner == self.side]
        frames = [self.log.cells[columns][self.log.cells[self.id_column].isin(ids)]]
        for raw, table in zip(self.raw_tables, self._file_tables, strict=True):
            frames.append(raw.cells[raw.cells[table.key].isin(ids)].drop(columns=table.key))
        return {cell for frame in frames for cell in frame.to_numpy().ravel()}

    def build(self, pairs: Pairs) -> tuple[pd.DataFrame, list[Note], dict[str, Any] | None]:
        """Return the table, its notes, and its entry of `Description.reading`."""
        interaction_ids = pairs.ids[self.side].rename(f"{self.side}_id")
        tables = self._list_tables(pairs)
        if not tables:
            return pd.DataFrame(index=interaction_ids, columns=pd.Index([], dtype="str")), [], None
        self._validate_options(tables)
        statistics = pairs.compute_target_statistics(self.side)
        fitted_specs, frames, notes, provenance = {}, [], [], []
        for table in tables:
            self._check_overlap(table, interaction_ids)
            known_specs, file = self.known_specs | fitted_specs, table.raw.file
            specs, spec_notes = table.fit_specs(statistics, known_specs, self.options)
            frame, value_notes = table.encode(specs, self.options.decimal)
            notes += [*table.raw.notes, *spec_notes, *value_notes]
            if frames and (repeated := [repr(c) for c in specs if c in known_specs]):
                message = (
                    f"An earlier sheet has {', '.join(repeated)} too; here they only fill gaps."
                )
                notes.append(Note("changed", file, message))
            fitted_specs |= specs
            frames.append(frame)
            provenance.append(
                {"file": file, "key": table.key, "name": table.name, "columns": [*specs]}
            )
        entities = _merge_frames(frames, tables[0].raw.file)
        notes += report_unmatched_ids(
            self.side, tables[0].raw.file, interaction_ids, entities.index
        )
        all_ids = entities.index.append(subtract_ids(interaction_ids, entities.index))
        reading = {
            "key": tables[0].key,
            "name": next((table.name for table in tables if table.name), None),
            "decimal": self.options.decimal,
            "encoding": self.options.get_encoding(tables[0].raw.file),
            "fields": {column: asdict(spec) for column, spec in fitted_specs.items()},
            "sheets": provenance,
        }
        return entities.reindex(all_ids), notes, reading

    def infer_options(self, pairs: Pairs | None) -> dict[str, Any]:
        """Return the key, display name and kinds that `build` would use, ignoring data errors."""
        tables: list[FeatureTable] = []
        with suppress(WhyRecError):
            tables = self._list_tables(pairs)
        statistics = pairs.compute_target_statistics(self.side) if pairs else pd.DataFrame()
        kinds: dict[str, Kind] = {}
        for table in tables:
            inferred = table.infer_kinds(statistics, self.known_specs, self.options.decimal)
            table_kinds = {column: result.kind for column, result in inferred.items()}
            table_kinds |= resolve_kind_overrides(table.raw, self.side, self.options)
            kinds |= {column: kind for column, kind in table_kinds.items() if column not in kinds}
        key = self._resolve_key(self.raw_tables[0]) if self.raw_tables else NO_COLUMN
        name = next((table.name for table in tables if table.name), NO_COLUMN)
        return {f"{self.side}_key": key, f"{self.side}_name": name, f"{self.side}_kinds": kinds}

    @cached_property
    def _file_tables(self) -> list[FeatureTable]:
        tables = []
        for raw in self.raw_tables:
            if not (key := self._resolve_key(raw)):
                raise create_missing_id_error(raw, self.side, f"{self.side}_key")
            is_standard = (
                get_standard_role(raw.file) or self.sources.known or raw.header_row is None
            )
            tables.append(self._create_table(raw, key, infer_name_from_values=not is_standard))
        return tables

    def _resolve_key(self, raw: RawTable) -> str:
        override = self.options.get_key_column(self.side)
        if override is not None:
            if not any(other.find_column(override) for other in self.raw_tables):
                return override and raw.require_column(override)
            # With several tables, the override applies to those that have the column.
            if key := raw.find_column(override):
                return key
        return keys.infer_key(self.side, raw, self.log, self.id_column)

    def _create_table(self, raw: RawTable, key: str, infer_name_from_values: bool) -> FeatureTable:
        override = self.options.get_name_column(self.side)
        kinds = resolve_kind_overrides(raw, self.side, self.options)
        if override is not None:
            name = NAME_SEPARATOR.join(resolve_name_columns(raw, override))
        elif not (name := infer_name_column(self.side, raw, key, False)) and infer_name_from_values:
            # A column with an explicit kind is an attribute, even if its values look like names.
            untyped = replace(raw, cells=raw.cells.drop(columns=list(kinds.keys() - {key})))
            name = infer_name_column(self.side, untyped, key, True)
        return FeatureTable.from_raw(self.side, raw, key, name or None, kinds)

    def _list_tables(self, pairs: Pairs | None) -> list[FeatureTable]:
        """Return the files' tables with ids normalized as in `pairs`, then one from the log."""
        tables = list(self._file_tables)
        if pairs and self.side in pairs.stripped_sides:
            for index, table in enumerate(tables):
                raw = table.raw.assign_columns({table.key: strip_zero_decimals(table.ids).array})
                tables[index] = FeatureTable.from_raw(self.side, raw, table.key, table.name, {})
        if pairs and self.side == "user" and pairs.dropped_users:
            for index, table in enumerate(tables):
                cells = table.raw.cells[~table.ids.isin(pairs.dropped_users)]
                tables[index] = replace(table, raw=replace(table.raw, cells=cells))
        columns = [column for column, owner in self.options.sides.items() if owner == self.side]
        if not columns:
            return tables
        if pairs is None:
            sample = self.log.cells[[self.id_column, *columns]].head(10_000)
            cells = sample.drop_duplicates(self.id_column)
        else:
            rows = pairs.rows
            order = (
                slice(None) if rows.timestamps is None else rows.timestamps.argsort(kind="stable")
            )
            positions, id_codes = rows.positions[order], rows.codes[self.side][order]
            cells = select_latest_values(self.log, columns, positions, id_codes)
            cells.insert(0, self.id_column, pairs.ids[self.side].array)
        raw = replace(self.log, cells=cells, notes=())
        return [*tables, self._create_table(raw, self.id_column, infer_name_from_values=True)]

    def _validate_options(self, tables: list[FeatureTable]) -> None:
        columns = [column for table in tables for column in table.raw.columns]
        names = list(self.options.get_kinds(self.side))
        name_override = self.options.get_name_column(self.side)
        if name_override and not any(table.name for table in tables):
            names.append(name_override)
        for name in names:
            if not aliases.find_column([name], [*columns, *self.options.sides]):
                error = UnknownNameError("column", name, columns)
                raise WhyRecError(f"{tables[0].raw.file}: {error}")

    def _check_overlap(self, table: FeatureTable, interaction_ids: pd.Index) -> None:
        if len(table.ids) and not self.sources.known:
            problem = (
                f"and every other id here is unlike the interactions' {interaction_ids[0]!r}. "
                f"Choose the id column with `{self.side}_key`, or change `roles`."
            )
            if (table.ids.get_indexer(interaction_ids) < 0).all():
                raise table.raw.create_cell_error(table.key, np.ones(1), problem)


def _merge_frames(frames: list[pd.DataFrame], file: str) -> pd.DataFrame:
    """Outer-join `frames` by id. If a column repeats, the first non-missing value is kept."""
    merged, *others = frames
    if not others:
        return merged
    for frame in others:
        merged = merged.reindex(merged.index.append(frame.index).unique())
        for column, values in frame.reindex(merged.index).items():
            merged[column] = merged[column].fillna(values) if column in merged else values
    check_value_counts(file, merged)
    return merged[sorted(merged.columns, key=lambda column: column != NAME)]
