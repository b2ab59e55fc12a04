"""Infers the kind of an attribute column, and detects target leakage."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from whyrec.data.dataset import SEPARATOR
from whyrec.errors import WhyRecError
from whyrec.ingest import aliases, limits
from whyrec.ingest.bins import MAX_UNBINNED_VALUES
from whyrec.ingest.columns import Kind
from whyrec.ingest.formats.cells import is_missing, is_missing_number, is_numeric, parse_numbers
from whyrec.ingest.formats.raw_table import RawTable

_MIN_SAMPLE_ROWS = 20
"""With fewer rows, distinct counts and correlations are unreliable."""
_CODE_WORDS = {"id", "code", "zip", "zipcode", "postcode", "postal", "plz", "sku", "ean", "upc"}
_CODE_WORDS |= {"isbn", "phone", "no", "nr", "key", "barcode", "category", "store", "brand"}
_TARGET_WORDS = {"sold", "sales", "count", "orders", "purchases", "rating", "ratings", "reviews"}
_TARGET_WORDS |= {"popularity", "views", "clicks", "total", "rank", "score", "votes", "plays"}
_PERSON_ID_PATTERN = f"(?:{'|'.join(aliases.NOUNS['user'])})(?:unique|master|global)id"


class InferredKind(NamedTuple):
    kind: Kind
    ignore_reason: str = ""
    warning: str = ""
    """Reported even if the user overrides `kind`."""


def infer_kind(
    table: RawTable, column: str, target_statistics: pd.DataFrame, decimal: str | None
) -> InferredKind:
    """`target_statistics` has a row per row of `table`, and a column per interaction statistic."""
    cells = table.cells[column].str.slice(0, 10 * limits.MAX_TEXT_LENGTH)
    values = cells[~is_missing(cells)]
    if values.empty:
        return InferredKind("ignore", "it is empty")
    if column in table.list_columns:
        return InferredKind("several")
    if values.str.fullmatch(r"[^@ ]+@[^@ ]+\.\w+").all():
        return InferredKind("ignore", "it holds e-mail addresses")
    distinct_count = values.nunique()
    # One value plus missing cells is a flag, not a constant.
    if distinct_count == 1 and len(values) == len(cells):
        return InferredKind("ignore", "it has one value throughout")
    if values.str.contains(SEPARATOR, regex=False).any():
        is_prose = values.str.count(" ").mean() > 8 * (values.str.count(r"\|").mean() + 1)
        return InferredKind("ignore", "it is free text") if is_prose else InferredKind("several")

    is_unique = len(values) >= _MIN_SAMPLE_ROWS and distinct_count > 0.9 * len(values)
    is_person_id = re.fullmatch(_PERSON_ID_PATTERN, aliases.normalize_name(column))
    if is_person_id and 1 < distinct_count < len(values):
        warning = f"{column!r} seems to identify the user across rows. If so, choose it as `user`."
        return InferredKind("ignore", "it is an id", warning)
    is_binnable = distinct_count > MAX_UNBINNED_VALUES
    numbers = values[~is_missing_number(values)]
    counts = numbers.value_counts()
    numeric_share = counts[is_numeric(counts.index.to_series())].sum() / max(len(numbers), 1)
    if numeric_share == 1 or (numeric_share >= 0.9 and is_binnable):
        is_index = aliases.normalize_name(column) in ("column1", "unnamed0", "index", "row")
        if is_index and values.is_unique:
            return InferredKind("ignore", "it numbers the rows")
        if not is_numeric_code(column, numbers):
            return _inspect_numbers(table, column, numbers, target_statistics, decimal)
        warning = f"{column!r} looks like a number but seems to be a code, with no order."
        if is_unique:
            return InferredKind("ignore", "nearly every row has its own value", warning)
        return InferredKind("category", warning=warning if is_binnable else "")
    if _contains_delimited_lists(values):
        return InferredKind("several")
    if values.str.count(" ").mean() >= 8 and distinct_count > len(values) / 2:
        return InferredKind("ignore", "it is free text; choose the kind 'words' to use it")
    if is_unique:
        return InferredKind("ignore", "nearly every row has its own value, as in free text")
    return InferredKind("category", warning=_describe_spelling_variants(column, values))


def is_numeric_code(column: str, numbers: pd.Series) -> bool:
    """Whether integers are nominal, going by leading zeros or by the column name's last word."""
    if not numbers.str.fullmatch(r"\d+(?:[.,]0)?").mean() >= 0.9:
        return False
    has_code_name = not _CODE_WORDS.isdisjoint(aliases.split_words(column)[-1:])
    return has_code_name or bool(numbers.str.match(r"0\d").any())


def _contains_delimited_lists(values: pd.Series) -> bool:
    """Whether many distinct cells combine few parts: true for genres, false for `Leeds, UK`."""
    cells = values.drop_duplicates().head(2000)
    if len(cells) < _MIN_SAMPLE_ROWS or not cells.str.contains("[,;].*[,;]").any():
        return False
    return cells.str.split("[,;]", regex=True).explode().str.strip().nunique() <= len(cells) / 2


def _describe_spelling_variants(column: str, values: pd.Series) -> str:
    distinct = values.drop_duplicates()
    normalized = distinct.str.lower().str.rstrip(".")
    if normalized.is_unique:
        return ""
    first, second = distinct[normalized == normalized[normalized.duplicated()].iloc[0]].iloc[:2]
    return f"{column!r} has spellings such as {first!r} and {second!r}, which count as different."


def _inspect_numbers(
    table: RawTable, column: str, texts: pd.Series, statistics: pd.DataFrame, decimal: str | None
) -> InferredKind:
    try:
        numbers = parse_numbers(table, column, decimal)
    except WhyRecError:
        # Encoding the column raises this error again, unless the user overrides the kind.
        return InferredKind("number")
    correlations = {name: _correlate_ranks(numbers, statistics[name]) for name in statistics}
    closest = max(correlations, key=correlations.__getitem__, default=None)
    has_target_name = not _TARGET_WORDS.isdisjoint(aliases.split_words(column))
    if closest and correlations[closest] >= (0.7 if has_target_name else 0.9):
        warning = (
            f"{column!r} restates the target: it follows the {closest} (rank correlation "
            f"{correlations[closest]:.2f}), so a model would lean on it and explain little."
        )
        is_leak = has_target_name or np.allclose(numbers, statistics[closest], atol=0.05)
        return InferredKind("ignore" if is_leak else "number", "it restates the target", warning)
    lengths = texts.str.len()
    if texts.str.isdigit().all() and lengths.min() == lengths.max() >= 5 and len(texts) > 10:
        warning = (
            f"{column!r} has {lengths.min()} digits in every row. If it is a code and not an "
            "amount, choose the kind 'category'."
        )
        return InferredKind("number", warning=warning)
    return InferredKind("number")


def _correlate_ranks(numbers: np.ndarray, statistic: pd.Series) -> float:
    """The absolute Spearman correlation, or 0 for too few rows or a constant."""
    rows = pd.DataFrame({"attribute": numbers, "statistic": statistic.to_numpy()}).dropna()
    if len(rows) < _MIN_SAMPLE_ROWS or rows.nunique().min() < 2:
        return 0.0
    return abs(float(rows.rank().corr().to_numpy()[0, 1]))
