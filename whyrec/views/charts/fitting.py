"""Fits a figure to a screen: enough height for its labels, and no invisible digits."""

import math
from itertools import pairwise
from typing import Any

from whyrec.views.charts.plot import Spec

_LINE_HEIGHT, _ROW_GAP = 1.3, 2
_MARGIN_HEIGHT = 60
"""Pixels that the margins and the x axis take."""
_SIGNIFICANT_DIGITS = 6


def fit_layout_to_labels(layout: Spec, font_size: int) -> Spec:
    """Return `layout` with labels of `font_size`, and a height at which none of them overlap."""
    layout = dict(layout)
    for name in ("xaxis", "yaxis"):
        if "ticktext" in layout.get(name, {}):
            layout[name] = {"tickfont": {"size": font_size}} | layout[name]
    x_axis, y_axis = layout.get("xaxis", {}), layout.get("yaxis", {})
    line_counts = [str(text).count("<br>") + 1 for text in y_axis.get("ticktext", ())]
    # A chart with ticks at other values than 0, 1, 2… sets its own spacing and height.
    if not line_counts or list(y_axis.get("tickvals", ())) != list(range(len(line_counts))):
        return layout
    # Labels are centred on their rows, so adjacent labels share the space between them.
    lines_per_row = max((above + below) / 2 for above, below in pairwise([1, *line_counts, 1]))
    row_height = lines_per_row * _LINE_HEIGHT * y_axis["tickfont"].get("size", font_size) + _ROW_GAP
    slanted_labels = x_axis.get("ticktext", ()) if x_axis.get("tickangle") else ()
    slanted_height = 4 * max((len(str(text).split("<")[0]) for text in slanted_labels), default=0)
    min_height = math.ceil(len(line_counts) * row_height + _MARGIN_HEIGHT + slanted_height)
    return layout | {"height": max(layout["height"], min_height)}


def round_floats(value: Any) -> Any:
    """Return `value` with the floats in its nested dicts and lists rounded for display."""
    if isinstance(value, float):
        return float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
    if isinstance(value, dict):
        return {key: round_floats(element) for key, element in value.items()}
    if isinstance(value, list | tuple):
        return [round_floats(element) for element in value]
    return value
