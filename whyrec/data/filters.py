"""Selecting users or items by their attribute values."""

from collections.abc import Mapping, Sequence

import numpy as np

from whyrec.data.dataset import Dataset, Side
from whyrec.data.vocabulary import get_attribute_values
from whyrec.errors import UnknownNameError

Filter = Mapping[str, str | Sequence[str]]
"""Maps a field to its accepted value or values. Every field must match."""


def compute_filter_mask(data: Dataset, side: Side, where: Filter) -> np.ndarray:
    """Return, per entity on `side`, whether it matches `where`."""
    mask = np.ones(len(data.get_table(side)), bool)
    for field, accepted in where.items():
        if field not in data.get_fields(side):
            raise UnknownNameError(f"{side} field", field, data.get_fields(side))
        values = get_attribute_values(data, side, field)
        accepted = [accepted] if isinstance(accepted, str) else list(accepted)
        matches = values[values.isin(accepted)]
        for missing in set(accepted) - set(matches):
            raise UnknownNameError(f"value of {field}", str(missing), values.unique())
        mask &= np.bincount(matches.index, minlength=len(mask)) > 0
    return mask
