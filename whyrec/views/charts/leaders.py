"""Whether the largest of several values is far enough ahead for a title to name it."""

import numpy as np
from numpy.typing import ArrayLike

from whyrec.views.charts.traces import Z_95


def find_leader(values: ArrayLike, margin: ArrayLike = 0.0) -> int | None:
    """The index of the maximum of `values`, if it exceeds each other value by more than `margin`.

    `margin` is a scalar, or has an entry per value.
    """
    flat_values = np.asarray(values, float).ravel()
    if np.isnan(flat_values).all():
        return None
    index = int(np.nanargmax(flat_values))
    is_close = flat_values[index] - flat_values <= np.asarray(margin, float)
    return None if np.delete(is_close, index).any() else index


def find_significant_leader(values: ArrayLike, errors: ArrayLike) -> int | None:
    """`find_leader`, with each margin the 95% interval that the standard `errors` imply."""
    values, errors = np.asarray(values, float), np.nan_to_num(np.asarray(errors, float))
    if np.isnan(values).all():
        return None
    return find_leader(values, Z_95 * np.hypot(errors, errors[np.nanargmax(values)]))
