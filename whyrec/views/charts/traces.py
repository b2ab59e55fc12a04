"""Plotly traces, for the common forms and for charts with a form of their own."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from whyrec.views.charts import style
from whyrec.views.charts.plot import Spec

Z_95 = 1.96
"""Standard errors in half of a 95% interval."""


def _format_values(values: np.ndarray, number_format: str | None) -> list[str]:
    digits = 2 if np.abs(np.nan_to_num(values)).max(initial=0) >= 0.095 else 3

    def format_value(value: float) -> str:
        if np.isnan(value):
            return ""
        if number_format:
            return format(value, number_format).replace("-", "−")
        return style.format_signed(value, digits)

    return [format_value(value) for value in values]


def create_bar_trace(
    labels: Iterable[object],
    values: Any,
    colour: str | list[str] | None = None,
    errors: Any = None,
    number_format: str | None = None,
    **options: Any,
) -> Spec:
    """Create horizontal bars, coloured by sign unless `colour` is given.

    `errors` are standard errors, drawn as 95% intervals. `options` are Plotly trace attributes.
    """
    values = np.asarray(values, float)
    texts = _format_values(values, number_format)
    hover_texts = [
        f"{style.escape_text(label)}: {text}" for label, text in zip(labels, texts, strict=True)
    ]
    trace = {
        "type": "bar",
        "orientation": "h",
        "y": list(range(len(values))),
        "x": values.tolist(),
        "marker": {"color": colour or [style.get_sign_colour(value) for value in values]},
        "text": texts,
        "textposition": "outside",
        "constraintext": "none",
        "cliponaxis": False,
        "hoverinfo": "text",
        "hovertext": hover_texts,
    }
    margins = Z_95 * np.nan_to_num(np.asarray([] if errors is None else errors, float))
    if margins.any():
        trace |= {
            "error_x": {"array": margins.tolist(), "color": style.NEUTRAL_COLOUR, "thickness": 1.2},
            "hovertext": [
                f"{text} ± {margin:.3f}" for text, margin in zip(hover_texts, margins, strict=True)
            ],
            # The text would overlap the error bars; `add_value_labels` draws it past them.
            "textposition": "none",
        }
    return trace | options


def create_text_trace(
    x: Iterable[float], y: Iterable[float], texts: list[str], **options: Any
) -> Spec:
    """Create annotations at (`x`, `y`) that do not respond to the pointer."""
    trace = {"type": "scatter", "mode": "text", "hoverinfo": "skip", "text": texts}
    return trace | {"x": np.asarray(x).tolist(), "y": np.asarray(y).tolist()} | options


def add_value_labels(bar_trace: Spec) -> list[Spec]:
    """Return `bar_trace` and, if it has error bars, a text trace with its values past them."""
    if "error_x" not in bar_trace:
        return [bar_trace]
    values = np.array(bar_trace["x"])
    margins = np.copysign(bar_trace["error_x"]["array"], values)
    value_labels = create_text_trace(
        np.array(bar_trace.get("base", 0)) + values + margins,
        bar_trace["y"],
        [f" {text} " for text in bar_trace["text"]],
        textposition=["middle right" if value >= 0 else "middle left" for value in values],
        cliponaxis=False,
    )
    return [bar_trace, value_labels]


def create_line_trace(name: str, x: Any, y: Any, *, style_index: int = 0, **options: Any) -> Spec:
    """Create a line with markers; `style_index` selects its colour, dash and symbol."""
    style_index %= len(style.SERIES_COLOURS)
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": style.format_label(name, width=60),
        "x": list(x),
        "y": list(y),
        "line": {
            "color": style.SERIES_COLOURS[style_index],
            "dash": style.SERIES_DASHES[style_index],
        },
        "marker": {"symbol": style.SERIES_SYMBOLS[style_index], "size": 6},
    } | options
