"""The callback through which long computations report their progress."""

from collections.abc import Callable

ProgressCallback = Callable[[float, str], None]
"""Called with the completed fraction, from 0 to 1, and the name of the current step."""


def ignore_progress(fraction: float, step: str) -> None:
    """The default `ProgressCallback`, which does nothing."""
