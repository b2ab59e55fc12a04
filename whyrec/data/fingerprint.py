"""The fingerprint of a dataset: a hash of its contents in a fixed byte layout.

Stored runs reference their dataset by it, so changing the layout would invalidate them.
"""

import hashlib
import json
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

_ALWAYS_HASHED = (
    "liked",
    "every_row_positive",
    "sample_negatives",
    "min_positives",
    "min_ratings",
    "split_by_time",
)
"""Other protocol fields are hashed only if they differ from their defaults."""
_MISSING_NUMBER = -1e300


def compute_fingerprint(
    protocol: Any,
    users: pd.DataFrame,
    items: pd.DataFrame,
    interactions: pd.DataFrame,
    pairs: tuple[np.ndarray, np.ndarray],
) -> str:
    """Return 16 hexadecimal digits. `protocol` is a dataclass; `pairs` is `Dataset.pairs`."""
    digest = hashlib.sha256(_serialize_protocol(protocol).encode())
    for table in (users, items):
        digest.update(_serialize_table(table).encode())
    for indices in pairs:
        digest.update(indices.astype("<i8").tobytes())
    for column in ("rating", "label", "timestamp", "first_timestamp"):
        if column in interactions:
            values = interactions[column].to_numpy("<f8")
            digest.update(column.encode() + np.nan_to_num(values, nan=_MISSING_NUMBER).tobytes())
    if "split" in interactions:
        digest.update("".join(interactions["split"].tolist()).encode())
    return digest.hexdigest()[:16]


def _serialize_protocol(protocol: Any) -> str:
    values, defaults = asdict(protocol), asdict(type(protocol)())
    added = sorted(values.keys() - _ALWAYS_HASHED)
    names = [*_ALWAYS_HASHED, *(name for name in added if values[name] != defaults[name])]
    return json.dumps({name: values[name] for name in names})


def _serialize_table(table: pd.DataFrame) -> str:
    """Return CSV with a header. A CSV library could change its output between versions."""
    columns = [(table.index.name, table.index), *table.items()]
    cells = [_quote_cells([name]) + _quote_cells(values) for name, values in columns]
    return "".join((",".join(row) or '""') + "\n" for row in zip(*cells, strict=True))


def _quote_cells(values: Any) -> list[str]:
    """Quote the cells that contain a comma, a quote or a line feed. Missing cells are empty."""
    texts = pd.Series(pd.array(values, dtype="str")).fillna("")
    quoted = '"' + texts.str.replace('"', '""', regex=False) + '"'
    return texts.mask(texts.str.contains('[,"\n]'), quoted).tolist()
