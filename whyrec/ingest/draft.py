"""The state of an interactive import: its files, its options and the cached results."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from whyrec.data.dataset import SIDES, Dataset, Description
from whyrec.data.dataset_names import DEFAULT_NAME
from whyrec.errors import WhyRecError
from whyrec.ingest.aliases import find_column, matches_file
from whyrec.ingest.assembly import (
    RoleAssignment,
    SourceTables,
    assemble_tables,
    assign_roles,
    parse_files,
)
from whyrec.ingest.building import build_dataset, infer_options
from whyrec.ingest.columns import COLUMN_ROLES, Columns
from whyrec.ingest.formats.files import File
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.saved_options import load_options, merge_options
from whyrec.ingest.schema_inference.display_names import NAME_SEPARATOR
from whyrec.ingest.schema_inference.reshaping import LOG_ROLES
from whyrec.ingest.sources.registry import read_known_layout, resolve_dataset_name


@dataclass
class DatasetDraft:
    """Each stage is recomputed only when its inputs change.

    An option that names a missing file or column is retained, but not applied.
    """

    source: str
    """The name of the whole input in messages."""
    files: list[File] = field(default_factory=list)
    options: Columns = field(default_factory=Columns)
    name: str = DEFAULT_NAME
    use_known_layout: bool = True
    """Whether files in a publisher's layout are read as that published dataset."""
    carried_from: str | None = None
    """The stored dataset whose options were applied; "" if the user declined them."""
    _cache: dict[str, tuple[tuple, Any]] = field(default_factory=dict, repr=False)

    def add_files(self, files: Iterable[File]) -> None:
        """Add `files`, replacing any with the same name. An empty file replaces nothing."""
        new_files, old_names = list(files), {file.name for file in self.files}
        empty = [file for file in new_files if file.name in old_names and file.is_blank()]
        new_files = [file for file in new_files if file not in empty]
        new_names = {file.name for file in new_files}
        self.files = [file for file in self.files if file.name not in new_names] + new_files
        if empty:
            raise WhyRecError(f"The new {empty[0].name} is empty, so the earlier one is kept.")

    def remove_file(self, name: str) -> None:
        self.files = [file for file in self.files if file.name != name]
        self._cache.clear()

    def reset(self) -> None:
        vars(self).update(vars(DatasetDraft(self.source)))

    def set_options(self, **options: Any) -> None:
        self.options = replace(self.options, **options)

    def carry_over(self, previous: Description) -> None:
        """Apply the options stored with `previous`, except where the draft has its own."""
        saved = load_options(previous, [file.name for file in self.files])
        self.options, self.carried_from = merge_options(saved, self.options), previous.name

    def find_previous_version(self, candidates: list[Description]) -> Description | None:
        """Return the candidate with this draft's name, or else the first with its log's columns."""
        assignment, name = self.assign_roles(), resolve_dataset_name(self.name, None)
        headers = [
            set(table.columns)
            for file, table in assignment.tables.items()
            if isinstance(table, RawTable) and assignment.roles[file] in (*LOG_ROLES, None)
        ]
        matches = [c for c in candidates if c.name == name != DEFAULT_NAME]
        matches += [c for c in candidates if set(c.reading.get("columns", ())) in headers]
        return next(iter(matches), None)

    def detect_known_layout(self) -> SourceTables | None:
        """Return a published dataset's tables, or None if the files differ or cannot be parsed."""

        def read_layout() -> SourceTables | None:
            with suppress(WhyRecError):
                return read_known_layout(self.files)

        return self._memoize("known", read_layout, *self.files)

    def assign_roles(self) -> RoleAssignment:
        options = self.options
        encodings = _select_files(options.encodings, [file.name for file in self.files])
        text_options = Columns(
            encoding=options.encoding, encodings=encodings, separator=options.separator
        )
        parsed = self._memoize(
            "parsed", lambda: parse_files(self.files, text_options), text_options, *self.files
        )
        file_options = Columns(
            roles=_select_files(options.roles, parsed),
            header_rows=_select_files(options.header_rows, parsed),
        )
        id_options = replace(file_options, user=options.user, item=options.item)

        def assign() -> RoleAssignment:
            try:
                return assign_roles(parsed, id_options)
            except WhyRecError:
                # The id options name columns of a file that was removed or has a new role.
                return assign_roles(parsed, file_options)

        return self._memoize("roles", assign, id_options, parsed)

    def assemble_tables(self) -> SourceTables:
        if known := self.use_known_layout and self.detect_known_layout():
            return known
        assignment = self.assign_roles()
        log_columns = {
            column
            for name, table in assignment.tables.items()
            if isinstance(table, RawTable)
            and assignment.roles[name] not in ("users", "items", "ignore")
            for column in table.columns
        }
        options = Columns(**_select_present(self.options, COLUMN_ROLES, log_columns))
        return self._memoize(
            "tables", lambda: assemble_tables(assignment, options, self.source), assignment, options
        )

    def infer_options(self) -> Columns:
        """Return the applicable options, completed with inferred values."""
        inputs = self.get_build_inputs()
        return self._memoize("inferred", lambda: infer_options(*inputs), *inputs)

    def build_dataset(self) -> Dataset:
        sources, options = self.get_build_inputs()
        data = self._memoize("dataset", lambda: build_dataset(sources, options), sources, options)
        if sources.known:
            return data
        name, title = resolve_dataset_name(self.name, None), self.name or data.description.title
        description = replace(data.description, name=name, title=title)
        return self._memoize("named", lambda: replace(data, description=description), data, title)

    def get_build_inputs(self) -> tuple[SourceTables, Columns]:
        """Return the tables, and the options without those that name a missing column."""
        sources, options = self.assemble_tables(), self.options
        if sources.known:
            return sources, Columns()
        log_columns = set(sources.interactions.columns)
        applicable = _select_present(options, COLUMN_ROLES, log_columns)
        owners = {
            column: side
            for column, side in options.sides.items()
            if _is_present(column, log_columns)
        }
        for side in SIDES:
            table_columns = {
                c for table in sources.feature_tables.get(side, []) for c in table.columns
            }
            columns = table_columns | {c for c in log_columns if owners.get(c, side) == side}
            applicable |= _select_present(options, [f"{side}_key"], table_columns)
            applicable |= _select_present(options, [f"{side}_name"], columns)
            kinds = options.get_kinds(side)
            applicable[f"{side}_kinds"] = {c: kinds[c] for c in kinds if _is_present(c, columns)}
        if options.event and not applicable["event"]:
            applicable["events"] = None
        return sources, replace(options, **applicable, sides=owners)

    def _memoize[Result](
        self, stage: str, compute: Callable[[], Result], *inputs: object
    ) -> Result:
        """Cache the last result per stage. `inputs` are compared by equality, not hashed."""
        if stage not in self._cache or self._cache[stage][0] != inputs:
            self._cache.pop(stage, None)
            self._cache[stage] = inputs, compute()
        return self._cache[stage][1]


def _select_present(options: Columns, names: Iterable[str], columns: set[str]) -> dict[str, Any]:
    """Return the options `names`, with None for each one that refers to a missing column."""
    values = {name: getattr(options, name) for name in names}
    return {name: v if not v or _is_present(v, columns) else None for name, v in values.items()}


def _is_present(name: str, columns: set[str]) -> bool:
    parts = [name] if name in columns else name.split(NAME_SEPARATOR)
    return all(find_column([part], list(columns)) for part in parts)


def _select_files[Value](option: dict[str, Value], files: Collection[str]) -> dict[str, Value]:
    return {key: value for key, value in option.items() if any(matches_file(key, f) for f in files)}
