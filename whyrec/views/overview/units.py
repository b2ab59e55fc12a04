"""The unit in which a view mode shows effects, and labels that the overview charts share."""

from typing import Any

import numpy as np
import pandas as pd

from whyrec.context import RunContext
from whyrec.data.names import capitalize_first
from whyrec.views.charts.forms import plot_bars
from whyrec.views.charts.plot import Plot
from whyrec.views.mode import ViewMode


class EffectUnit:
    """Stakeholders get percentage points instead of log-odds, and no error bars.

    One `factor` converts all effects, which preserves their ratios: the regression slope of the
    background pairs' scores on their outputs.
    """

    def __init__(self, context: RunContext, mode: ViewMode) -> None:
        scale, baseline = context.scale, context.baseline
        self.factor, self.name, self.digits = 1.0, scale.unit, scale.digits
        self.has_error_bars = mode is ViewMode.EXPERT
        self.error_bar_note = " Whiskers show 95%." if self.has_error_bars else ""
        if mode is ViewMode.STAKEHOLDER and scale.kind == "probability":
            covariance = np.cov(baseline.outputs, scale.to_score(baseline.outputs), bias=True)[0, 1]
            self.factor = float(100 * covariance / baseline.output_std**2)
            self.name, self.digits = "percentage points, roughly", 1

    def plot_bars(
        self, table: pd.DataFrame, value: str, signed: bool = False, **options: Any
    ) -> Plot:
        """`forms.plot_bars` in this unit, with the column `error` if `table` has one."""
        error = "error" if self.has_error_bars and "error" in table else None
        table = table.assign(**{name: table[name] * self.factor for name in (value, error) if name})
        digits = self.digits + (0 < table[value].abs().max() < 10.0 ** (1 - self.digits))
        number_format = f"{'+' if signed else ''}z.{digits}f"
        return plot_bars(
            table, value, self.name, error=error, number_format=number_format, **options
        )


def format_field_labels(context: RunContext, table: pd.DataFrame) -> list[str]:
    """The display name of each row's `side` and `field`."""
    keys = table[["side", "field"]].to_numpy()
    return [capitalize_first(context.names.format_qualified_field(*key)) for key in keys]


def get_natural_sort_key(value: str) -> tuple[float, str]:
    """Sorts "under 18" before "18-24", and "$5–10" before "$10 or more"."""
    numbers = "".join(c if c.isdecimal() else " " for c in value.replace(",", "")).split()
    if not numbers:
        return (-1 if value.startswith("no ") else np.inf), value
    return float(numbers[0]) - 0.5 * value.lower().startswith("under"), value
