"""Calls to the caller's score function, and validation of what it returns."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from whyrec.errors import WhyRecError

type ScoreFunction = Callable[[pd.DataFrame, pd.DataFrame], Any]
_SINGLE_ROW_COUNT = 6
_RELATIVE_TOLERANCE = 1e-4
"""Allows for float32 rounding, which differs between batch sizes."""


def call_score_function(
    function: ScoreFunction, users: pd.DataFrame, items: pd.DataFrame
) -> np.ndarray:
    """Return one finite score per row, or raise a WhyRecError that names the cause."""
    row_count = len(users)
    try:
        result = function(users, items)
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        raise WhyRecError(f"The score function raised {cause}") from error
    try:
        scores = np.atleast_1d(np.asarray(result, float))
    except TypeError, ValueError, RuntimeError:
        type_name = type(result).__name__
        raise WhyRecError(f"The score function returned a {type_name}, not numbers.") from None
    if scores.shape not in ((row_count,), (row_count, 1)):
        raise WhyRecError(
            f"The score function returned the wrong length: the shape {scores.shape} for "
            f"{row_count:,} pairs. It must return one number per row."
        )
    if invalid_count := np.count_nonzero(~np.isfinite(scores)):
        has_missing = users.isna().any(axis=None) or items.isna().any(axis=None)
        raise WhyRecError(
            f"The score function returned NaN or infinity for {invalid_count:,} of {row_count:,} "
            "pairs."
            + (" Some of their values are missing." if has_missing else "")
            + (" To mask an item, return -1e9." if np.isneginf(scores).any() else "")
        )
    return scores.ravel()


def check_rows_are_independent(
    score_rows: Callable[[np.ndarray], np.ndarray], row_count: int
) -> None:
    """Raise unless a pair's score depends on its own row alone.

    `score_rows` scores the given rows, out of `row_count` sample pairs, in one call.
    """
    rows = np.arange(row_count)
    expected = score_rows(rows)
    tolerance = _RELATIVE_TOLERANCE * (np.abs(expected) + np.median(np.abs(expected)))

    def require_equal(subset: np.ndarray, situation: str, advice: str) -> None:
        try:
            actual = score_rows(subset)
        except WhyRecError as error:
            raise WhyRecError(f"{error} That happened {situation}. {advice}") from error
        if (differs := np.abs(actual - expected[subset]) > tolerance[subset]).any():
            first = differs.argmax()
            raise WhyRecError(
                f"The score function gave a pair {expected[subset][first]:.6g}, and then "
                f"{actual[first]:.6g} {situation}. {advice}"
            )

    require_equal(
        rows,
        "in an identical call",
        "It must not be random or keep state: turn off dropout, noise and sampling.",
    )
    shuffled = np.random.RandomState(0).permutation(rows)
    require_equal(
        shuffled,
        "with the rows shuffled",
        "It must return the scores in the order of the rows: do not sort, group or merge them.",
    )
    extremes = [expected.argmin(), expected.argmax()]
    for row in (*extremes, *shuffled[:_SINGLE_ROW_COUNT]):
        require_equal(
            np.array([row]),
            "with one row in the batch",
            "A score must not depend on the other rows: do not scale, rank or softmax within the "
            "batch.",
        )
