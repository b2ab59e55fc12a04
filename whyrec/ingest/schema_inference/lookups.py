"""Many-to-one joins, such as order lines to `orders` or products to `aisles`."""

from collections.abc import Sequence

from whyrec.data.dataset import Note
from whyrec.ingest.aliases import get_table_stem, is_generated_name, normalize_name
from whyrec.ingest.formats.raw_table import RawTable


def find_lookup_key(table: RawTable, lookup: RawTable) -> str | None:
    """Return a unique column of `lookup` that matches a column of `table` in name and values."""
    for key in lookup.columns:
        column = None if is_generated_name(key) else table.find_column(key)
        if column and normalize_name(key) not in ("id", "name") and lookup.cells[key].is_unique:
            sample = table.cells[column].head(1000)
            if sample[sample != ""].isin(lookup.cells[key]).mean() >= 0.5:
                return key
    return None


def join_lookups(table: RawTable, lookups: Sequence[RawTable]) -> tuple[RawTable, list[RawTable]]:
    """Join all `lookups` that connect to `table`, directly or in a chain. Also return those."""
    joined: list[RawTable] = []
    while lookup := next(
        (t for t in lookups if t not in joined and find_lookup_key(table, t)), None
    ):
        table = _join_lookup(table, lookup)
        joined.append(lookup)
    return table, joined


def _join_lookup(table: RawTable, lookup: RawTable) -> RawTable:
    """Left-join `lookup` to `table`."""
    key = find_lookup_key(table, lookup) or ""
    column = table.require_column(key)
    rows = lookup.cells.set_index(key).reindex(table.cells[column]).fillna("")
    joined = {}
    for name in rows.columns:
        # Prefix `name` too: an aisle's name must not become the display name of its products.
        needs_prefix = name in table.columns or normalize_name(name) in ("name", "title")
        joined[f"{get_table_stem(lookup.file)} {name}" if needs_prefix else name] = rows[name].array
    note = Note("changed", lookup.file, f"Its columns are added to {table.file}, by {column!r}.")
    return table.assign_columns(joined).add_notes(*lookup.notes, note)
