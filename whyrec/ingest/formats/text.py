"""Reads delimited text and JSON."""

import csv
import io
import json
import re
import statistics
from dataclasses import dataclass, replace

import clevercsv
import pandas as pd
import pyarrow as pa

from whyrec.errors import WhyRecError
from whyrec.ingest import limits
from whyrec.ingest.formats.decoding import sample_non_ascii_lines, transcode_to_utf8
from whyrec.ingest.formats.files import File, translate_read_errors
from whyrec.ingest.formats.raw_table import RawTable

_SEPARATORS = ("::", ",", ";", "\t", "|")
_SAMPLE_LINES = 60
_UNBALANCED_LINE_PATTERN = re.compile(
    rb'(?<![^\r\n])(?:[^"\r\n]*+"[^"\r\n]*+")*+[^"\r\n]*+"[^"\r\n]*+'
)
"""A line with an odd number of quotes."""
_NON_STRUCTURAL_BYTES = bytes(byte for byte in range(256) if byte not in b'"\r\n')
_QUOTE_PLACEHOLDER = "\uffff"
# With an Arrow dtype the parser creates no Python strings, and is four times faster.
_PARSER_OPTIONS: dict = {
    "dtype": pd.ArrowDtype(pa.large_string()),
    "na_filter": False,
    "skip_blank_lines": False,
}


@dataclass(frozen=True)
class TextFormat:
    """The dialect of a text file. Fields that are None are detected."""

    encoding: str | None = None
    separator: str | None = None
    has_quotes: bool = True
    has_backslash_escapes: bool = False
    column_indices: list[int] | None = None
    """The only columns to read, to save memory."""


def read_text(file: File, text_format: TextFormat) -> RawTable:
    """Read every line as a row, including any title and header."""
    content = file.read_bytes()
    limits.check_limit(limits.MAX_ROWS, content.count(b"\n") - 1, "rows", file.name)
    content, encoding = transcode_to_utf8(file.name, content, text_format.encoding)
    # Fixed-width exports pad their fields with NUL bytes.
    content = content.replace(b"\0", b"")
    if file.suffix in (".json", ".jsonl", ".ndjson"):
        table = _parse_json(file.name, content)
    else:
        table = _parse_delimited(file, content, text_format)
    if encoding.lower().startswith("utf"):
        return table
    line = sample_non_ascii_lines(content, 1).decode()
    example = re.search(r"[^\r\n]{0,50}[^\x00-\x7f][^\r\n]{0,50}|$", line)
    message = f"Read as {encoding}: {example and example[0]!r}. If that is wrong, set `encoding`."
    table = replace(table, legacy_encoding=encoding)
    return table.add_note("changed" if text_format.encoding else "warning", message)


def _parse_json(name: str, content: bytes) -> RawTable:
    if not content.lstrip().startswith(b"["):
        content = b"[%s]" % b",\n".join(line for line in content.splitlines() if line.strip())
    advice = "It must hold an object per line, or a list."
    with translate_read_errors(name, ValueError, TypeError, advice=advice):
        # Keep numbers as text, because they may be ids.
        objects = json.loads(content, parse_int=str, parse_float=str)
        return RawTable.from_frame(name, pd.json_normalize(objects))


def _parse_delimited(file: File, content: bytes, text_format: TextFormat) -> RawTable:
    head = _decode_head(content)
    separator = text_format.separator or _detect_separator(head, file.suffix)
    has_quotes = text_format.has_quotes and separator != "::" and b'"' in content
    if len(separator) > 1:
        # The parsers accept only single-character separators.
        content, separator = content.replace(separator.encode(), b"\x1f"), "\x1f"
    has_escapes = text_format.has_backslash_escapes
    if has_quotes and not has_escapes and _uses_backslash_escapes(content, separator):
        # The parser drops every backslash. Double those that escape nothing, as in `\N`.
        escape_pattern = rb'(\\["\\\r\n%s])|(\\)' % re.escape(separator.encode())
        content, has_escapes = re.sub(escape_pattern, rb"\1\2\2", content), True
    stray_line_number = None
    if has_quotes and not has_escapes:
        content, stray_line_number = _mask_stray_quotes(content, separator.encode())
    dialect: dict = {
        "delimiter": separator,
        "skipinitialspace": True,
        "quoting": csv.QUOTE_MINIMAL if has_quotes else csv.QUOTE_NONE,
        "escapechar": "\\" if has_escapes else None,
    }
    table = _parse_grid(file.name, content, dialect, text_format.column_indices)
    if stray_line_number is None:
        return table
    cells = table.cells.apply(lambda column: column.str.replace(_QUOTE_PLACEHOLDER, '"'))
    message = f"Unbalanced quotes, such as in line {stray_line_number}, are read as text."
    return replace(table, cells=cells).add_note("changed", message)


def _parse_grid(name: str, content: bytes, dialect: dict, usecols: list[int] | None) -> RawTable:
    advice = "Put quotes around values that contain the separator, or set `separator`."
    with translate_read_errors(name, ValueError, csv.Error, advice=advice):
        widths = _count_fields(content, dialect)
        column_count = max(widths, default=0)
        limits.check_limit(limits.MAX_COLUMNS, column_count, "columns", name)
        # The extra column captures an overlong line, which is reported with its row number.
        names = range(column_count if usecols else column_count + 1)
        try:
            options = _PARSER_OPTIONS | dialect
            grid = pd.read_csv(io.BytesIO(content), names=names, usecols=usecols, **options)
        except pd.errors.ParserError as error:
            if match := re.search(r"inside string starting at row (\d+)", str(error)):
                problem = f"row {int(match[1]) + 1}: a quote opens here and is never closed."
                raise WhyRecError(f"{name}, {problem}") from error
            raise
    table = RawTable.from_grid(name, grid)
    return replace(table, separator=dialect["delimiter"], line_widths=tuple(widths[:1000]))


def _mask_stray_quotes(content: bytes, separator: bytes) -> tuple[bytes, int | None]:
    """Mask unbalanced quotes if every line that has one is a complete row by itself.

    Such quotes would merge rows. Return the content and the first masked line's number, or None.
    """
    # Fast path: with only quotes and line ends left, balanced quotes are adjacent pairs.
    if b'"' not in content.translate(None, _NON_STRUCTURAL_BYTES).replace(b'""', b""):
        return content, None
    sample = _decode_head(content).encode().splitlines()
    separator_count = statistics.mode([line.count(separator) for line in sample if line] or [0])
    unbalanced = {}
    for match in _UNBALANCED_LINE_PATTERN.finditer(content):
        if separator_count < 2 or match[0].count(separator) != separator_count:
            return content, None
        unbalanced[match.start()] = match[0]
    # A quote inside a field, as in `12" pan`, is already literal.
    starts = (i for i, line in unbalanced.items() if separator + b'"' in separator + line)
    if (start := next(starts, None)) is None:
        return content, None
    placeholder = _QUOTE_PLACEHOLDER.encode()
    masked = _UNBALANCED_LINE_PATTERN.sub(lambda line: line[0].replace(b'"', placeholder), content)
    return masked, len(content[: start + 1].splitlines())


def _decode_head(content: bytes) -> str:
    return content[: csv.field_size_limit()].decode(errors="ignore")


def _count_fields(content: bytes, dialect: dict) -> list[int]:
    """Count the fields of the first lines, or of all lines if the counts vary, as in baskets."""
    head = io.StringIO(_decode_head(content), newline="")
    widths = [len(row) for row in csv.reader(head, **dialect)]
    if len(set(widths)) <= 4:
        return widths
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    return [len(row) for row in csv.reader(lines, **dialect)]


def _detect_separator(head: str, suffix: str) -> str:
    lines = [line[:1000] for line in head.splitlines() if line.strip()][:_SAMPLE_LINES]
    # Count lines, not occurrences: a list cell such as `a|b|c` can outnumber the separator.
    line_counts = {mark: sum(mark in line for line in lines) for mark in _SEPARATORS}
    max_count = max(line_counts.values())
    candidates = [mark for mark in _SEPARATORS if line_counts[mark] == max_count > len(lines) / 4]
    candidates = candidates or ["," if suffix in (".csv", ".tsv") else " "]
    if len(candidates) == 1 or candidates[0] == "::":
        return candidates[0]
    dialect = clevercsv.Sniffer().sniff("\n".join(lines), delimiters=candidates)
    return dialect.delimiter if dialect and dialect.delimiter else candidates[0]


def _uses_backslash_escapes(content: bytes, separator: str) -> bool:
    """Test the first line and the lines around the first `\\"`, which may be far down."""
    if (index := content.find(b'\\"')) < 0:
        return False
    start = max(content.rfind(line_end, 0, index) for line_end in (b"\n", b"\r")) + 1
    lines = _decode_head(content).splitlines()[:1] + _decode_head(content[start:]).splitlines()
    sample = "\n".join(line[:1000] for line in lines[:_SAMPLE_LINES])
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=[separator])
    return bool(dialect and dialect.escapechar == "\\")
