"""Input size limits, checked before the input is loaded into memory."""

from whyrec.errors import WhyRecError

MAX_FILE_BYTES = 2 * 1024**3
"""Equal to the app's upload limit, `maxUploadSize` in `.streamlit/config.toml`."""
MAX_UNPACKED_BYTES = 4 * 1024**3
MAX_ROWS = 50_000_000
MAX_COLUMNS = 1_000
MAX_TEXT_LENGTH = 300
"""Longer names and attribute values are truncated, and longer ids are rejected."""
MAX_VALUES_PER_ID = 128
"""Attribute values of one user or item; each is a node in a complete graph."""
MIN_PAIRS = 20
"""A dataset with fewer pairs can be loaded but not split."""


def check_limit(limit: int, count: int, unit: str, file: str) -> None:
    if count > limit:
        raise WhyRecError(f"{file} is too large: it has {count:,} {unit}; the limit is {limit:,}.")
