"""Converts the bytes of a text file to UTF-8."""

import codecs
import io
from itertools import islice

import chardetng_py

from whyrec.ingest.formats.files import translate_read_errors

_BOM_ENCODINGS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32"}
_BOM_ENCODINGS |= {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_MAX_SAMPLE_LINES = 2_000
_MIN_DISTINCT_BYTES = 4
"""With fewer distinct non-ASCII bytes, the detector is given a prior for Western European text."""


def transcode_to_utf8(name: str, content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """Return the UTF-8 content and the source encoding.

    `encoding`, or else the detected one, applies only if `content` is not evidently Unicode. One
    option can therefore be set for files in different encodings.
    """
    advice = "Set `encoding`, such as cp1252."
    with translate_read_errors(name, UnicodeError, LookupError, advice=advice):
        # UTF-16 without a byte order mark can be valid UTF-8, but then contains NUL bytes.
        is_wide = encoding and b"\0" in "a".encode(encoding) and b"\0" in content
        bom_encodings = (codec for bom, codec in _BOM_ENCODINGS.items() if content.startswith(bom))
        if not is_wide and _is_utf8(content):
            return content.removeprefix(codecs.BOM_UTF8), "utf-8"
        encoding = next(bom_encodings, None) or encoding or _detect_encoding(content)
        return content.decode(encoding).encode().removeprefix(codecs.BOM_UTF8), encoding


def sample_non_ascii_lines(content: bytes, max_lines: int) -> bytes:
    return b"".join(islice((line for line in io.BytesIO(content) if not line.isascii()), max_lines))


def _is_utf8(content: bytes) -> bool:
    try:
        return content.isascii() or bool(content.decode())
    except UnicodeDecodeError:
        return False


def _detect_encoding(content: bytes) -> str:
    sample = sample_non_ascii_lines(content, _MAX_SAMPLE_LINES)
    is_sparse = sum(byte > 127 for byte in set(sample)) < _MIN_DISTINCT_BYTES
    return chardetng_py.detect(sample, tld=b"uk" if is_sparse else None)
