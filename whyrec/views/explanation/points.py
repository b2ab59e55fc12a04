"""Effects in the score's own unit, for readers who do not know log-odds."""

import numpy as np
from numpy.typing import ArrayLike

from whyrec.models.scale import Scale
from whyrec.views.charts import style

_MIN_STEP = 1e-6


def get_point_digits(scale: Scale) -> int:
    return 0 if scale.kind == "probability" else scale.digits


def get_point_unit(scale: Scale) -> str:
    return "percentage points" if scale.kind == "probability" else scale.unit


def convert_to_points(scale: Scale, output: float) -> float:
    """The score in points, rounded as `scale.format_score` rounds it."""
    return round(_convert_unrounded(scale, output), get_point_digits(scale))


def allocate_points(scale: Scale, start: float, end: float, effects: ArrayLike) -> np.ndarray:
    """Convert `effects`, which sum to `end - start`, to points that add up as printed.

    Points are proportional to the effects, and rounded by the largest remainder method.
    """
    secant_end = end if abs(end - start) > _MIN_STEP else start + _MIN_STEP
    rise = _convert_unrounded(scale, secant_end) - _convert_unrounded(scale, start)
    units_per_point = 10 ** get_point_digits(scale)
    exact_units = np.asarray(effects, float) * rise / (secant_end - start) * units_per_point
    units = np.floor(exact_units)
    total = (convert_to_points(scale, end) - convert_to_points(scale, start)) * units_per_point
    missing_count = max(round(total - units.sum()), 0)
    units[np.argsort(units - exact_units, kind="stable")[:missing_count]] += 1
    return units / units_per_point


def format_points(scale: Scale, points: float) -> str:
    """For example "+12" or "−0.25"."""
    return style.format_signed(points, get_point_digits(scale))


def _convert_unrounded(scale: Scale, output: float) -> float:
    if scale.kind == "score":
        return output  # Not `to_score`, which would restore a sentinel such as −1e9.
    return float(scale.to_score(output)) * (100 if scale.kind == "probability" else 1)
