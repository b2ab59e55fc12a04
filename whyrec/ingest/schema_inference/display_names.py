"""Infers the columns that hold the display name of a user or item."""

import re

from whyrec.data.dataset import Side
from whyrec.ingest import aliases
from whyrec.ingest.formats.cells import MISSING_IDS
from whyrec.ingest.formats.raw_table import RawTable

NAME_SEPARATOR = " + "
"""Joins the column names of a display name that spans several columns."""
_NAME_PART_PATTERNS = (
    "firstname|givenname|forename|fname|first|vorname|prénom|prenom",
    "middlename|middleinitial",
    "lastname|surname|familyname|lname|last|nachname|apellido|apellidos",
    "nom|nombre",
)
_MIN_SAMPLE_ROWS = 8


def find_name_parts(side: Side, columns: list[str]) -> list[list[str]]:
    """Return the columns of first names, middle names and last names, each part as one list."""
    prefix = f"(?:{'|'.join(aliases.NOUNS[side])}|cust|billing|shipping)?"
    names = {column: aliases.normalize_name(column) for column in columns}
    parts = [
        [column for column in columns if re.fullmatch(f"{prefix}(?:{pattern})", names[column])]
        for pattern in _NAME_PART_PATTERNS
    ]
    # Without another part, `first`, `last`, `nom` and `nombre` have other meanings.
    matches = [names[column] for part in parts[:-1] for column in part]
    return [] if matches in ([], ["first"], ["last"]) else [part for part in parts if part]


def infer_name_column(side: Side, table: RawTable, key: str, use_values: bool) -> str:
    """Return the display name's columns, or "". `use_values` also accepts short unique texts."""
    columns = [column for column in table.columns if column != key]
    parts = [part[0] for part in find_name_parts(side, columns)]
    # Next to a person's name, `title` is an honorific.
    generic = [alias for alias in aliases.GENERIC_NAME_ALIASES if not parts or alias != "title"]
    name = aliases.find_column([*generic, *aliases.combine_nouns(side, ("name", "title"))], columns)
    # Next to a German or French first name, `name` is the last name.
    if name and list(map(aliases.normalize_name, parts)) in (["vorname"], ["prénom"], ["prenom"]):
        return NAME_SEPARATOR.join([*parts, name])
    if name := name or NAME_SEPARATOR.join(parts):
        return name
    if use_values:
        return next((column for column in columns if _contains_names(table, column)), "")
    return aliases.find_column(aliases.ALIASES["name"], columns) or ""


def resolve_name_columns(table: RawTable, name: str | None) -> list[str]:
    """Split a display name such as `first + last` into columns; empty if one is missing."""
    parts = [name] if not name or name in table.columns else name.split(NAME_SEPARATOR)
    columns = [table.find_column(part.strip()) for part in parts if part]
    return list(filter(None, columns)) if all(columns) else []


def _contains_names(table: RawTable, column: str) -> bool:
    cells = table.cells[column].head(1000)
    cells = cells[~cells.isin(MISSING_IDS)]
    is_unique = len(cells) >= _MIN_SAMPLE_ROWS and cells.nunique() >= 0.9 * len(cells)
    if not is_unique or column in table.list_columns:
        return False
    is_text = cells.str.contains(r"[^\s!-@]{2}") & ~cells.str.contains("[|@/]")
    has_space = cells.str.contains(" ", regex=False)
    return bool(is_text.mean() >= 0.8 and has_space.mean() >= 0.3 and cells.str.len().mean() <= 60)
