"""Encodes one column of a feature table as attribute values."""

import dataclasses
import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from whyrec.data.dataset import SEPARATOR
from whyrec.ingest import bins, limits
from whyrec.ingest.columns import Kind
from whyrec.ingest.formats.cells import (
    factorize_cells,
    find_separator,
    format_number,
    is_missing,
    is_missing_number,
    parse_numbers,
)
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.ids import strip_zero_decimals

MAX_WORDS = 16
_STOP_WORD_PATTERN = re.compile(
    "a|an|and|are|as|at|be|but|by|for|from|has|have|in|into|is|it|its|of|on|or|that|the|this|"
    "to|was|were|with|you|your"
)


@dataclass(frozen=True)
class FeatureSpec:
    """How a column is encoded. It is stored with the dataset, and reused for updated tables."""

    field: str
    kind: Kind
    edges: list[float] = dataclasses.field(default_factory=list)
    labels: list[str] = dataclasses.field(default_factory=list)


def fit_bins(spec: FeatureSpec, table: RawTable, column: str, decimal: str | None) -> FeatureSpec:
    """Add bin edges and labels to a numeric `spec` that has none."""
    if spec.kind != "number" or spec.edges:
        return spec
    numbers = parse_numbers(table, column, decimal)
    numbers = numbers[~np.isnan(numbers)]
    if not len(numbers):
        problem = "is not a number. Choose another kind for this column."
        table.check_cells(column, ~is_missing_number(table.cells[column]), problem)
    if not (edges := bins.compute_bin_edges(numbers)):
        return spec
    return replace(spec, edges=edges, labels=bins.format_bin_labels(edges, not (numbers % 1).any()))


def encode_column(
    spec: FeatureSpec, table: RawTable, column: str, decimal: str | None
) -> tuple[RawTable, pd.Series]:
    """Return `table` with any new notes, and the attribute values, with NaN where missing."""
    if spec.kind == "number":
        return _encode_numbers(spec, table, column, decimal)
    codes, values = factorize_cells(table.cells[column])
    max_values = 1 if spec.kind == "category" else limits.MAX_VALUES_PER_ID
    truncated = values.str.slice(0, limits.MAX_TEXT_LENGTH * max_values)
    is_absent = is_missing(values)
    message = (
        f"{column!r}: NA counts as missing, such as in row {{row}}. If it is a code, write N.A."
    )
    table = table.report_rows("changed", (is_absent & (values == "NA")).to_numpy()[codes], message)
    values = normalize_text(truncated).mask(is_absent, "")
    if spec.kind == "words":
        word_lists = [_tokenize(text) for text in values.tolist()]
        values = pd.Series([SEPARATOR.join(words[:MAX_WORDS]) for words in word_lists], dtype="str")
        is_truncated = np.array([len(words) > MAX_WORDS for words in word_lists])[codes]
        message = f"{column!r}: only the first {MAX_WORDS} words of a text are used."
        table = table.report_rows("changed", is_truncated, message)
    elif spec.kind == "several":
        separator = find_separator(values, SEPARATOR if column in table.list_columns else "|;,")
        lists = [_normalize_list(text, separator or SEPARATOR) for text in values.tolist()]
        values = pd.Series(lists, dtype="str")
    else:
        table = report_truncation(table, column)
        values = strip_zero_decimals(values.str.replace(SEPARATOR, "/"))
    return table, values.mask(values == "").take(codes).set_axis(table.cells.index)


def normalize_text(cells: pd.Series) -> pd.Series:
    """Collapse whitespace, and compose accents, which macOS stores as separate code points."""
    if not cells.str.isascii().all():
        cells = cells.str.normalize("NFC")
    return cells.str.replace("[\\s\u00a0]+", " ", regex=True)


def report_truncation(table: RawTable, column: str) -> RawTable:
    max_length = limits.MAX_TEXT_LENGTH
    message = f"{column!r}: texts are cut to {max_length} characters, such as in row {{row}}."
    return table.report_rows("changed", table.cells[column].str.len() > max_length, message)


def _encode_numbers(
    spec: FeatureSpec, table: RawTable, column: str, decimal: str | None
) -> tuple[RawTable, pd.Series]:
    cells, numbers = table.cells[column], parse_numbers(table, column, decimal)
    if spec.edges:
        codes, labels = np.searchsorted(spec.edges, numbers, side="right"), spec.labels
    else:
        codes, distinct_numbers = pd.factorize(numbers, use_na_sentinel=False)
        labels = list(map(format_number, distinct_numbers))
    values = pd.Series(labels, dtype="str").take(codes).set_axis(cells.index)
    # An updated table may contain bin labels instead of numbers.
    values = values.mask(np.isnan(numbers)).mask(cells.isin(spec.labels), cells)
    is_invalid = values.isna() & ~is_missing_number(cells)
    if is_invalid.any():
        message = (
            f"{column!r}: cells that are not numbers count as missing, such as "
            f"{cells[is_invalid].iloc[0][:40]!r} in row {{row}}."
        )
        table = table.report_rows("changed", is_invalid, message)
    return table, values


def _normalize_list(text: str, separator: str) -> str:
    parts = (part.strip()[: limits.MAX_TEXT_LENGTH] for part in text.split(separator))
    return SEPARATOR.join(filter(None, dict.fromkeys(parts)))


def _tokenize(text: str) -> list[str]:
    words = dict.fromkeys(re.findall(r"[^\W_]{2,300}", text.lower()))
    return [word for word in words if not _STOP_WORD_PATTERN.fullmatch(word)]
