"""Quantile bins for numeric attributes."""

from itertools import pairwise

import numpy as np

from whyrec.ingest.formats.cells import format_number

MAX_UNBINNED_VALUES = 10
_BIN_COUNT = 5


def compute_bin_edges(numbers: np.ndarray) -> list[float]:
    """Return rounded quantiles, or no edges for at most MAX_UNBINNED_VALUES distinct numbers."""
    values = np.unique(numbers)
    if len(values) <= MAX_UNBINNED_VALUES:
        return []
    quantiles = np.quantile(numbers, np.arange(1, _BIN_COUNT) / _BIN_COUNT, method="higher")
    if quantiles[0] == values[0]:
        # A very frequent minimum, typically 0, gets its own bin.
        levels = np.arange(_BIN_COUNT - 1) / (_BIN_COUNT - 1)
        quantiles = np.quantile(numbers[numbers > values[0]], levels, method="higher")
    bounds = np.unique([values[0], *quantiles])
    widths = np.diff(bounds)
    edges = set()
    for index, edge in enumerate(bounds[1:]):
        digits = -int(np.floor(np.log10(widths[index : index + 2].min() / 2)))
        edges.add(round(float(edge), digits))
    return sorted(edges)


def format_bin_labels(edges: list[float], is_integer: bool) -> list[str]:
    """Return len(edges) + 1 labels. A bin includes its lower edge and excludes its upper edge."""

    def format_range(low: float, high: float) -> str:
        if not is_integer:
            return f"{format_number(low)} to under {format_number(high)}"
        if high - low == 1:
            return format_number(low)
        return f"{format_number(low)}{'-' if low >= 0 else ' to '}{format_number(high - 1)}"

    inner = [format_range(low, high) for low, high in pairwise(edges)]
    return [f"under {format_number(edges[0])}", *inner, f"{format_number(edges[-1])} or more"]
