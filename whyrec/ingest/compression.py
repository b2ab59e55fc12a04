"""Compressed files, which are recognised by their suffix."""

import bz2
import gzip
import lzma
from collections.abc import Callable
from pathlib import PurePosixPath

DECOMPRESSORS: dict[str, Callable] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def strip_compression_suffix(name: str) -> PurePosixPath:
    """Convert `a.csv.gz` to `a.csv`."""
    path = PurePosixPath(name)
    return PurePosixPath(path.stem) if path.suffix.lower() in DECOMPRESSORS else path
