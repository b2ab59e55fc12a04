"""Validation and normalization of user and item ids."""

import pandas as pd

from whyrec.data.dataset import Note, Side
from whyrec.ingest import limits
from whyrec.ingest.formats.cells import MISSING_IDS
from whyrec.ingest.formats.raw_table import RawTable

_ZERO_DECIMAL_PATTERN = r"^(-?\d+)[.,]0+$"
_SCIENTIFIC_NOTATION_PATTERN = r"\d(?:[.,]\d{1,9})?[Ee]\+[1-9]\d"


def drop_missing_ids(table: RawTable, *columns: str) -> RawTable:
    for column in columns:
        reason = f"Rows with no id in {column!r}, such as row {{row}}."
        table = table.drop_rows(table.cells[column].isin(MISSING_IDS), reason)
    return table


def validate_ids(table: RawTable, column: str, ids: pd.Index) -> None:
    """Reject overlong ids and rounded ids. `ids` holds the distinct values of `column`."""
    overlong = ids[ids.str.len() > limits.MAX_TEXT_LENGTH]
    if len(overlong):
        problem = f"is too long for an id; the limit is {limits.MAX_TEXT_LENGTH} characters."
        raise table.create_cell_error(column, table.cells[column] == overlong[0], problem)
    rounded = ids[ids.str.fullmatch(_SCIENTIFIC_NOTATION_PATTERN)]
    if len(rounded):
        problem = (
            "is an id that a spreadsheet has rounded, so different ids now look alike. Export the "
            "file again with this column as text, or exclude such rows with `where`."
        )
        raise table.create_cell_error(column, table.cells[column] == rounded[0], problem)


def report_suspicious_ids(table: RawTable, column: str, ids: pd.Index) -> RawTable:
    """Warn about ids that were rounded to 15 significant digits, or that look like lists."""
    long_ids = ids[ids.str.fullmatch(r"\d{16,}")]
    if len(long_ids) > 1 and long_ids.str.endswith("0").all():
        message = (
            f"The long ids in {column!r}, such as {long_ids[0]!r}, all end in 0: they seem to be "
            "rounded, as a spreadsheet does after 15 digits, which merges different ids. Export "
            "the data again with this column as text."
        )
        table = table.add_note("warning", message, len(long_ids))
    sample = ids[:1000]
    lists = sample[sample.str.fullmatch(r"(?:[^\s,;|]*\d[^\s,;|]*[\s,;|]+){2,}\S*\d\S*")]
    if len(lists) > len(sample) / 4:
        message = f"Cells of {column!r}, such as {lists[0][:40]!r}, look like lists of ids but "
        message += "are read as one id each. To split items, set `roles` to 'baskets'."
        table = table.add_note("warning", message)
    return table


def strip_zero_decimals[Ids: (pd.Index, pd.Series)](ids: Ids) -> Ids:
    """Convert `7.0` to `7`."""
    return ids.str.replace(_ZERO_DECIMAL_PATTERN, r"\1", regex=True)  # ty: ignore[invalid-explicit-return]


def needs_decimal_stripping(interaction_ids: pd.Index, table_ids: pd.Index) -> bool:
    """Whether an id occurs as both `7` and `7.0`. If `table_ids` has both, they are two ids."""

    def has_both_forms(ids: pd.Index) -> bool:
        decimal_ids = ids[ids.str.match(_ZERO_DECIMAL_PATTERN)]
        return len(decimal_ids) > 0 and bool(strip_zero_decimals(decimal_ids).isin(ids).any())

    return has_both_forms(interaction_ids.append(table_ids)) and not has_both_forms(table_ids)


def subtract_ids(ids: pd.Index, other_ids: pd.Index) -> pd.Index:
    """Return the `ids` that are not in the unique index `other_ids`, in their original order."""
    return ids[other_ids.get_indexer(ids) < 0]


def report_unmatched_ids(
    side: Side, file: str, interaction_ids: pd.Index, table_ids: pd.Index
) -> list[Note]:
    """Warn about ids that are only in the interactions, or only in the feature table `file`."""
    unlisted = subtract_ids(interaction_ids, table_ids)
    unused = subtract_ids(table_ids, interaction_ids)
    loose_unlisted, loose_unused = (ids.str.lstrip("0").str.lower() for ids in (unlisted, unused))
    near_matches = unlisted[loose_unused.unique().get_indexer(loose_unlisted) >= 0]
    plural = f"{side.capitalize()}s"
    templates = (
        f"{plural} with interactions but no row here, such as {{!r}}; they are kept without "
        "attributes.",
        "Ids such as {!r} match a row here but for leading zeros or capitals. They count as "
        "different ids; write them alike to join them.",
        f"{plural} with no interactions, such as {{!r}}; they are scored from their attributes "
        "alone.",
    )
    return [
        Note("warning", file, template.format(ids[0]), len(ids))
        for template, ids in zip(templates, (unlisted, near_matches, unused), strict=True)
        if len(ids)
    ]
