"""Parses a set of files, assigns their roles, and combines them into a dataset's source tables."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from whyrec.data.dataset import SIDES, Description, Note, Side
from whyrec.errors import WhyRecError
from whyrec.ingest import aliases
from whyrec.ingest.columns import COLUMN_ROLES, Columns, Role
from whyrec.ingest.features.feature_table import FeatureSpecs
from whyrec.ingest.formats.files import File, get_format_suffix
from whyrec.ingest.formats.header_row import apply_header, make_unique
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.formats.readers import GENERIC_SUFFIXES, SUFFIXES, read_grids
from whyrec.ingest.schema_inference import keys
from whyrec.ingest.schema_inference.column_roles import infer_column_roles, require_id_columns
from whyrec.ingest.schema_inference.lookups import join_lookups
from whyrec.ingest.schema_inference.reshaping import LOG_ROLES, reshape_log
from whyrec.ingest.schema_inference.table_roles import (
    FEATURE_ROLES,
    TableRoles,
    get_standard_role,
    infer_side,
    infer_table_roles,
    is_entity_table,
    is_split_file,
)

_DOCUMENTATION_PATTERN = re.compile(r"readme|licen[cs]e|notes|changelog|requirements")

type ParsedFiles = dict[str, RawTable | WhyRecError]
"""The table or the parse error of each file or worksheet, by name."""


@dataclass(frozen=True, eq=False)
class SourceTables:
    """The raw tables of one dataset."""

    interactions: RawTable
    feature_tables: dict[Side, list[RawTable]] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    id_columns: dict[Side, str] | None = None
    """The id columns of `interactions`, if they were inferred together with the table roles."""
    known: Description | None = None
    """The description of a published dataset, whose tables are already in the standard layout."""
    feature_specs: dict[Side, FeatureSpecs] = field(default_factory=dict)
    """The fixed attribute encodings of a published dataset."""

    @classmethod
    def from_tables(
        cls, interactions: RawTable, users: RawTable | None, items: RawTable | None, **fields: Any
    ) -> SourceTables:
        tables = {side: [table] for side, table in zip(SIDES, (users, items), strict=True) if table}
        return cls(interactions, tables, **fields)

    def resolve_id_columns(self, options: Columns) -> dict[Side, str]:
        if self.id_columns and options.user is None and options.item is None:
            return self.id_columns
        table_sides = _map_sides(self.feature_tables)
        return keys.infer_id_columns(self.interactions, table_sides, options)[0]


@dataclass(frozen=True, eq=False)
class RoleAssignment:
    """The tables with their headers applied, their roles, and the roles that the user set."""

    tables: ParsedFiles
    roles: TableRoles
    overrides: dict[str, Role]


def parse_files(files: Sequence[File], options: Columns) -> ParsedFiles:
    """Parse every file. Errors are deferred, because a file may turn out to be irrelevant."""
    parsed: ParsedFiles = {}
    aliases.resolve_file_keys(options.encodings, [file.name for file in files])
    ignored_names = [name for name, role in options.roles.items() if role == "ignore"]
    for file in files:
        name = make_unique(file.name, parsed, "{} ({})")
        try:
            if any(aliases.matches_file(ignored, name) for ignored in ignored_names):
                raise WhyRecError(f"{name} was not opened.")
            for grid in read_grids(file, options):
                table_name = name + grid.file.removeprefix(file.name)
                parsed[table_name] = replace(grid, file=table_name)
        except WhyRecError as error:
            parsed[name] = error
    return parsed


def assign_roles(parsed: ParsedFiles, options: Columns) -> RoleAssignment:
    """Determine each table's header and role."""
    overrides = aliases.resolve_file_keys(options.roles, parsed)
    header_rows = aliases.resolve_file_keys(options.header_rows, parsed)
    tables, usable = dict(parsed), []
    for name, grid in parsed.items():
        try:
            if isinstance(grid, RawTable):
                tables[name] = table = apply_header(grid, header_rows.get(name))
                usable += [] if overrides.get(name) == "ignore" else [table]
        except WhyRecError as error:
            tables[name] = error
    usable = [t for t in usable if t.file in overrides or not _is_auxiliary(t)] or usable
    usable_overrides = {t.file: overrides[t.file] for t in usable if t.file in overrides}
    roles = overrides | infer_table_roles(usable, usable_overrides, options)
    return RoleAssignment(tables, {name: roles.get(name, "ignore") for name in tables}, overrides)


def assemble_tables(assignment: RoleAssignment, options: Columns, source: str) -> SourceTables:
    """Join and concatenate the tables by role. `source` names the whole input in messages."""
    _raise_relevant_errors(assignment, source)
    by_role: dict[Role | None, list[RawTable]] = defaultdict(list)
    for name, table in assignment.tables.items():
        if isinstance(table, RawTable):
            by_role[assignment.roles[name]].append(table)
    if len(ambiguous := [table.file for table in by_role[None]]) > 1:
        raise WhyRecError(
            f"{' and '.join(ambiguous[:5])} each hold interactions. Say with `roles` which to "
            "use: choose 'interactions' for one of them, or for each."
        )
    logs = [reshape_log(t, role, options) for role in (*LOG_ROLES, None) for t in by_role[role]]
    if not logs:
        files = " and ".join(list(assignment.tables)[:5])
        raise WhyRecError(f"None of {files} holds interactions. If one does, set `roles`.")
    features = {side: by_role[role] for side, role in FEATURE_ROLES.items() if by_role[role]}
    _join_lookups_in_place(by_role["lookup"], [logs, *features.values()])

    table_sides = _map_sides(features)
    id_columns, _ = keys.infer_id_columns(logs[0], table_sides, options)
    notes = _report_ignored_files(assignment, logs[0], id_columns, source)
    # A side that was itself inferred from the column order cannot confirm that order.
    declared_sides = {
        table: infer_side(
            table, assignment.overrides.get(table.file) or get_standard_role(table.file)
        )
        for table in table_sides
    }
    if keys.infer_id_columns(logs[0], declared_sides, options)[1]:
        message = (
            f"Going by their order, {id_columns['user']!r} holds the users and "
            f"{id_columns['item']!r} the items. If not, set `user` and `item`."
        )
        notes.append(Note("warning", logs[0].file, message))
    log = RawTable.concatenate(_align_logs(logs, id_columns, options) if logs[1:] else logs)
    features = {side: _concatenate_same_schema(tables) for side, tables in features.items()}
    return SourceTables(log, features, tuple(notes), id_columns)


def _map_sides(feature_tables: dict[Side, list[RawTable]]) -> dict[RawTable, Side | None]:
    return {table: side for side, tables in feature_tables.items() for table in tables}


def _is_auxiliary(table: RawTable) -> bool:
    return table.is_hidden or _is_documentation(table.file)


def _is_documentation(file: str) -> bool:
    return bool(_DOCUMENTATION_PATTERN.fullmatch(aliases.get_table_stem(file)))


def _raise_relevant_errors(assignment: RoleAssignment, source: str) -> None:
    """Raise a file's parse error, unless the file is ignored or is probably not a table."""
    errors = {
        name: error
        for name, error in assignment.tables.items()
        if isinstance(error, WhyRecError) and assignment.overrides.get(name) != "ignore"
    }
    has_log = any(role in (*LOG_ROLES, None) for role in assignment.roles.values())
    has_all_standard_files = len(set(map(get_standard_role, assignment.tables)) - {None}) == 3
    for name, error in errors.items():
        suffix = get_format_suffix(name)
        if name in assignment.overrides or (get_standard_role(name) and suffix in SUFFIXES):
            raise error
        is_optional = (
            has_all_standard_files or suffix in GENERIC_SUFFIXES or _is_documentation(name)
        )
        if suffix in SUFFIXES and not (has_log and is_optional):
            advice = " To go on without it, set `roles`." if len(assignment.tables) > 1 else ""
            raise WhyRecError(f"{error}{advice}")
    if len(errors) == len(assignment.tables):
        formats = ", ".join(SUFFIXES)
        raise WhyRecError(f"{source} holds no table. It needs a file of interactions: {formats}.")


def _join_lookups_in_place(lookups: list[RawTable], table_lists: list[list[RawTable]]) -> None:
    unused = lookups
    for tables in table_lists:
        for index, table in enumerate(tables):
            tables[index], joined = join_lookups(table, lookups)
            unused = [lookup for lookup in unused if lookup not in joined]
    if unused:
        problem = "is no lookup: no other table has a column that names its rows."
        raise WhyRecError(f"{unused[0].file} {problem} Change it in `roles`.")


def _align_logs(
    logs: list[RawTable], id_columns: dict[Side, str], options: Columns
) -> list[RawTable]:
    """Give each role one column name in all logs, and derive `split` from names like `test.csv`."""
    common_names = {str(side): column for side, column in id_columns.items()}
    aligned = []
    for log in logs:
        inapplicable: dict[str, Any] = {
            role: None
            for role in COLUMN_ROLES
            if (name := getattr(options, role)) and not log.find_column(name)
        }
        log_options, log_ids = replace(options, **inapplicable, sides={}), id_columns
        if not set(id_columns.values()) <= set(log.columns):
            references = {RawTable("", logs[0].cells[[c]]): s for s, c in id_columns.items() if c}
            log_ids, _ = keys.infer_id_columns(log, references, log_options)
        require_id_columns(log, log_ids)
        roles = infer_column_roles(log, log_ids, log_options)
        renames = {
            column: common_names.setdefault(role, getattr(options, role) or column)
            for role in COLUMN_ROLES
            if (column := getattr(roles, role))
        }
        collisions = [n for n in renames.values() if n in log.columns and n not in renames]
        log = replace(log, cells=log.cells.drop(columns=collisions).rename(columns=renames))
        if all(map(is_split_file, logs)) and not roles.split:
            log = log.assign_columns({"split": aliases.get_table_stem(log.file)})
        aligned.append(log)
    return aligned


def _concatenate_same_schema(tables: list[RawTable]) -> list[RawTable]:
    """Concatenate feature tables that have the same columns. The primary table comes first."""
    groups: dict[object, list[RawTable]] = defaultdict(list)
    for table in sorted(
        tables, key=lambda t: (not get_standard_role(t.file), not is_entity_table(t))
    ):
        groups[table if table.header_row == 0 else tuple(table.columns)].append(table)
    # An id's last row wins, so `items.csv` must follow any copy of it.
    return [
        RawTable.concatenate(sorted(group, key=lambda table: bool(get_standard_role(table.file))))
        for group in groups.values()
    ]


def _report_ignored_files(
    assignment: RoleAssignment, log: RawTable, id_columns: dict[Side, str], source: str
) -> list[Note]:
    notes, unread_names = [], []
    for name, table in assignment.tables.items():
        if assignment.roles[name] != "ignore":
            continue
        is_supported = get_format_suffix(name) in SUFFIXES or ": " in name
        if name in assignment.overrides:
            notes.append(Note("left out", name, "You chose to ignore it."))
        elif isinstance(table, RawTable) and table.is_hidden:
            message = "The sheet is hidden. To use it, set `roles`."
            notes.append(Note("left out", name, message, len(table.cells)))
        elif _is_documentation(name) or not (is_supported or isinstance(table, RawTable)):
            unread_names.append(name)
        elif not isinstance(table, RawTable):
            notes.append(Note("warning", name, f"It is left out. {table}"))
        elif table.header_row and all(
            keys.find_id_by_name(table, side) or id_columns[side] in table.columns for side in SIDES
        ):
            message = f"It holds interactions too, beside {log.file}. To add them, set `roles`."
            notes.append(Note("warning", name, message, len(table.cells)))
        else:
            message = "It does not seem to describe the users or items. To use it, set `roles`."
            notes.append(Note("left out", name, message, len(table.cells)))
    if unread_names:
        listing = ", ".join(unread_names[:10]) + ("…" if unread_names[10:] else ".")
        notes.append(Note("left out", source, f"Files that were not read: {listing}"))
    return notes
