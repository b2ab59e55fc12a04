"""A table with the Plotly traces that were built from it, and the axes that plots share."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from whyrec.views.charts import style

type Spec = dict[str, Any]
"""A Plotly trace, layout or axis as plain data."""
type Sides = Iterable[object] | None
"""For each label, "user" or "item" to add that side's mark; any other value adds none."""

ROW_HEIGHT = 30


@dataclass(frozen=True, eq=False)
class Plot:
    """`traces` and `layout` are built from `table`, which is also the chart's CSV."""

    table: pd.DataFrame
    traces: list[Spec]
    layout: Spec

    def with_layout(self, **changes: Any) -> Plot:
        """Return a copy with `changes` in its layout; a dict is merged into the existing one."""
        merged = {
            key: self.layout.get(key, {}) | value if isinstance(value, dict) else value
            for key, value in changes.items()
        }
        return replace(self, layout=self.layout | merged)


def create_axis(title: str = "", **options: Any) -> Spec:
    """Create a numeric axis; `options` are Plotly axis attributes."""
    defaults = {"title": {"text": style.escape_text(title)}, "fixedrange": True, "showgrid": True}
    return defaults | options


def create_label_axis(labels: Iterable[object], sides: Sides = None, **wrapping: int) -> Spec:
    """Create a top-down axis with a tick per label; `wrapping` goes to `style.format_label`.

    Ticks are at 0, 1, 2…, so that equal or numeric labels stay separate rows.
    """
    labels = list(labels)
    sides = [None] * len(labels) if sides is None else sides
    tick_texts = [
        style.format_label(label, side if isinstance(side, str) else None, **wrapping)
        for label, side in zip(labels, sides, strict=True)
    ]
    return create_axis(
        ticktext=tick_texts,
        tickvals=list(range(len(labels))),
        tickmode="array",
        range=[len(labels) - 0.5, -0.5],
        showgrid=False,
        zeroline=False,
    )


def compute_plot_height(labels: Iterable[object], series: int = 1) -> int:
    """Return the height in pixels for a row per label, with `series` bars in each row."""
    lengths = [len(str(label)) for label in labels]
    has_wrapped_label = max(lengths, default=0) > 32
    row_height = max(ROW_HEIGHT + 6 * has_wrapped_label, 8 + 15 * series)
    legend_height = 30 if series > 1 else 0
    # With less than two rows of height, Plotly draws the axis title over the ticks.
    return 70 + max(len(lengths), 2) * row_height + legend_height


def compute_padded_range(*ends: Any, share: float = 0.16) -> list[float]:
    """Return an axis range over 0 and all `ends`, padded by `share` for the value labels."""
    values = np.concatenate([[0.0], *map(np.ravel, ends)]).astype(float)
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    padding = share * ((high - low) or 1)
    return [low - padding if low < 0 else low, high + padding]
