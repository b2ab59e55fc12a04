"""Parses the rating or label, the timestamp and the split of each interaction."""

import numpy as np
import pandas as pd

from whyrec.errors import WhyRecError
from whyrec.ingest.columns import FIRST_TIMESTAMP, Columns
from whyrec.ingest.formats.cells import factorize_cells, format_number, parse_strict_numbers
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.formats.timestamps import parse_timestamp_columns, parse_timestamps

SPLITS = ("train", "validation", "test")
_SPLIT_CODES = {"train": 0, "training": 0, "test": 2, "testing": 2}
_SPLIT_CODES |= dict.fromkeys(("validation", "valid", "val", "dev"), 1)
FREQUENCY_LEVELS = {"1": "once", "2": "twice", "3": "3–4 times", "4": "5–9 times"}
FREQUENCY_LEVELS |= {"5": "10 or more times"}
_FREQUENCY_EDGES = [1, 2, 3, 5, 10]

type ColumnArrays = dict[str, np.ndarray]
"""Arrays with an entry per row, keyed by their column in `Dataset.interactions`."""


def compute_frequency_levels(counts: np.ndarray) -> np.ndarray:
    """Map counts to the ratings 1 to 5 of FREQUENCY_LEVELS."""
    return np.searchsorted(_FREQUENCY_EDGES, counts, side="right").astype(np.float64)


def parse_targets(table: RawTable, options: Columns) -> tuple[RawTable, ColumnArrays]:
    """Return the table without unlabelled rows, and the parsed values of its rows."""
    values: ColumnArrays = {}
    has_feedback = options.label or options.rating not in ("", None, options.quantity)
    if has_feedback and not options.frequency_as_rating:
        table, values = _parse_feedback(table, options)
    if options.timestamp:
        seconds = parse_timestamp_columns(table, options)
        is_missing = np.isnan(seconds)
        if is_missing.all() or np.nanmin(seconds) == np.nanmax(seconds):
            message = f"The column {options.timestamp!r}: its times do not differ."
            table = table.add_note("left out", message)
        else:
            values["timestamp"] = np.where(is_missing, np.nanmin(seconds), seconds)
            message = "Rows with no time, such as row {row}, come first."
            table = table.report_rows("changed", is_missing, message)
            if FIRST_TIMESTAMP in table.columns and options.timestamp == "timestamp":
                first_seconds = parse_timestamps(table, FIRST_TIMESTAMP, options.date_order)
                values[FIRST_TIMESTAMP] = np.fmin(first_seconds, values["timestamp"])
    if options.split:
        values["split"] = _parse_splits(table, options.split)
    return table, values


def infer_liked_threshold(ratings: np.ndarray) -> float:
    """Return 4 on a scale of 5, 7 on a scale of 10, and otherwise the median."""
    ratings = ratings[~np.isnan(ratings)]
    low, high = _compute_robust_range(ratings)
    if low >= 0 and 4 < high <= 10:
        return 4.0 if high <= 5 else 7.0 if high >= 7 else float(np.ceil(0.7 * high))
    median = np.quantile(ratings, 0.5, method="higher")
    above_minimum = ratings[ratings > ratings.min()]
    return float(max(median, above_minimum.min()) if len(above_minimum) else median)


def _compute_robust_range(ratings: np.ndarray) -> tuple[float, float]:
    """Return the range, excluding up to 1% of outliers from a scale of 0–5 or 0–10."""
    for maximum in (5, 10):
        inliers = ratings[(ratings >= 0) & (ratings <= maximum)]
        if len(inliers) >= 0.99 * len(ratings):
            return inliers.min(), inliers.max()
    return ratings.min(), ratings.max()


def _parse_feedback(table: RawTable, options: Columns) -> tuple[RawTable, ColumnArrays]:
    column, advice = options.rating or options.label or "", "Correct it, or choose another column."
    scores = parse_strict_numbers(table, column, options.decimal, advice, accept_booleans=True)
    if options.rating and options.rating_scale:
        low, high = options.rating_scale
        is_outside = (scores < low) | (scores > high)
        scale = f"{format_number(low)} to {format_number(high)}"
        message = f"Ratings outside {scale} count as missing, such as in row {{row}}."
        table = table.report_rows("changed", is_outside, message)
        scores[is_outside] = np.nan
    elif options.rating:
        _reject_sentinel_ratings(table, column, scores)
    is_missing = np.isnan(scores)
    levels = set(np.unique(scores[~is_missing]).tolist())
    is_binary = levels <= {0, 1} or levels == {-1, 1}
    if options.label and not is_binary:
        problem = "is not a label, 0 or 1. Choose this column as `rating` instead."
        raise table.create_cell_error(column, ~is_missing & ~np.isin(scores, (0, 1)), problem)
    if levels == {0}:
        problem = "every value is 0, so none is positive."
        raise WhyRecError(f"{table.file}, column {column!r}: {problem}")
    if len(levels) < 2:
        message = f"The column {column!r}: its values do not differ, so every row is a positive."
        return table.add_note("left out", message), {}
    if is_binary:
        if options.rating:
            message = f"{column!r} says only yes or no, so it is read as a label."
            table = table.add_note("changed", message)
        table = table.drop_rows(is_missing, "Rows with no label, such as row {row}.")
        return table, {"label": (scores[~is_missing] == 1).astype(np.int8)}

    message = "Rows with no rating, such as row {row}, are kept as records without an opinion."
    table = table.report_rows("changed", is_missing, message)
    low, high = _compute_robust_range(scores[~is_missing])
    is_outlier = (scores < low) | (scores > high)
    if is_outlier.any() and not options.rating_scale:
        message = (
            f"{column!r} runs from {format_number(low)} to {format_number(high)}, but for values "
            f"such as {format_number(scores[is_outlier][0])} in row {{row}}. They are kept."
        )
        table = table.report_rows("warning", is_outlier, message)
    return table, {"rating": scores}


def _reject_sentinel_ratings(table: RawTable, column: str, scores: np.ndarray) -> None:
    """Reject a few values far outside a scale of 5 or 10: typos, or codes for "not rated"."""
    counts = pd.Series(scores).value_counts()
    for maximum in (5, 10):
        inliers = counts[(counts.index >= 0) & (counts.index <= maximum)]
        outliers = counts.index.difference(inliers.index)
        if outliers.empty:
            return
        low, high = inliers.index.min(), inliers.index.max()
        spans_scale = len(inliers) >= 3 and high >= 0.7 * maximum
        are_distant = ((outliers > 2 * maximum) | (outliers <= low - 2)).all()
        are_rare = len(outliers) <= 3 and inliers.sum() >= 0.75 * counts.sum()
        if spans_scale and are_distant and are_rare:
            problem = (
                f"is far from the other ratings, which run from {format_number(low)} to "
                f"{format_number(high)}. Correct it, or give the lowest and highest rating as "
                "`rating_scale`."
            )
            raise table.create_cell_error(column, np.isin(scores, outliers), problem)


def _parse_splits(table: RawTable, column: str) -> np.ndarray:
    codes, names = factorize_cells(table.cells[column])
    splits = np.array([_SPLIT_CODES.get(name.lower(), -1) for name in names], np.int8)[codes]
    table.check_cells(column, splits < 0, "is not train, validation or test.")
    if not (splits == 0).any():
        raise WhyRecError(f"{table.file}, column {column!r}: no row is in the train split.")
    return splits
