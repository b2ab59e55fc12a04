"""Lists the files of a directory, a zip or an upload. Archives are never extracted to disk."""

import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Generator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from whyrec.errors import WhyRecError
from whyrec.ingest import limits
from whyrec.ingest.compression import DECOMPRESSORS, strip_compression_suffix

# zipfile raises RuntimeError for an encrypted member or an unsupported compression method.
_READ_ERRORS = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
_CHUNK_BYTES = 1 << 24


@dataclass(frozen=True)
class File:
    """A named byte stream. `name` has no directory part."""

    name: str
    size: int
    open: Callable[[], IO[bytes]]

    @classmethod
    def from_path(cls, path: Path) -> File:
        name = sanitize_file_name(path.name)
        with translate_read_errors(name):
            return cls(name, path.stat().st_size, lambda: path.open("rb"))

    @classmethod
    def from_bytes(cls, name: str, content: bytes) -> File:
        return cls(sanitize_file_name(name), len(content), lambda: io.BytesIO(content))

    @property
    def suffix(self) -> str:
        return get_format_suffix(self.name)

    def is_blank(self) -> bool:
        """Whether the file starts with nothing but whitespace and a byte order mark."""
        return not self.read_bytes(1 << 16).strip(b" \t\r\n\0\xef\xbb\xbf\xfe\xff")

    def read_bytes(self, max_bytes: int | None = None) -> bytes:
        """Return the decompressed content, or its first `max_bytes`."""
        limits.check_limit(limits.MAX_FILE_BYTES, self.size, "bytes", self.name)
        decompress = DECOMPRESSORS.get(PurePosixPath(self.name).suffix.lower(), nullcontext)
        with translate_read_errors(self.name), self.open() as source, decompress(source) as stream:
            if max_bytes:
                return stream.read(max_bytes)
            buffer = io.BytesIO()
            while buffer.write(stream.read(_CHUNK_BYTES)):
                limits.check_limit(limits.MAX_FILE_BYTES, buffer.tell(), "bytes or more", self.name)
        return buffer.getvalue()


def get_format_suffix(name: str) -> str:
    return strip_compression_suffix(name).suffix.lower()


def list_files(path: Path) -> list[File]:
    """Return the files in a directory or zip, or the single file at `path`."""
    if not path.is_dir():
        return expand_archive(File.from_path(path))
    with translate_read_errors(sanitize_file_name(path.name)):
        entries = [entry for entry in sorted(path.iterdir()) if not _is_system_file(entry.name)]
    if len(entries) == 1 and not entries[0].is_symlink():
        # Extracting a zip often produces a single nested directory.
        return list_files(entries[0])
    return [File.from_path(entry) for entry in entries if entry.is_file()]


def expand_archive(file: File) -> list[File]:
    """Return the members of a zip, or `[file]` for any other format."""
    if file.suffix != ".zip":
        return [file]
    archive = open_archive(file)
    members = [
        File(sanitize_file_name(member.filename), member.file_size, partial(archive.open, member))
        for member in archive.infolist()
        if not member.is_dir() and not _is_system_file(member.filename)
    ]
    if not members:
        raise WhyRecError(f"{file.name} is empty: the zip contains no files.")
    return members


def open_archive(file: File) -> zipfile.ZipFile:
    # Read into memory: on Windows, an open handle would prevent moving or deleting the file.
    with translate_read_errors(file.name):
        archive = zipfile.ZipFile(io.BytesIO(file.read_bytes()))
    size = sum(member.file_size for member in archive.infolist())
    limits.check_limit(limits.MAX_UNPACKED_BYTES, size, "bytes when unpacked", file.name)
    return archive


def sanitize_file_name(path: str) -> str:
    """Return the last component of `path`, with `?` for bytes that are not UTF-8."""
    printable = path.encode(errors="replace").decode().replace("\\", "/")
    return " ".join(PurePosixPath(printable).name.split())[-limits.MAX_TEXT_LENGTH :]


def _is_system_file(path: str) -> bool:
    """Whether `path` is a hidden file, a macOS resource fork or an Excel lock file."""
    return "__MACOSX" in path or sanitize_file_name(path).startswith((".", "~$"))


@contextmanager
def translate_read_errors(name: str, *errors: type[Exception], advice: str = "") -> Generator[None]:
    """Convert I/O errors and `errors` to a one-line WhyRecError about the file `name`."""
    expected_errors: tuple[type[Exception], ...] = (*_READ_ERRORS, *errors)
    try:
        yield
    except WhyRecError:
        raise
    except expected_errors as error:
        reason = " ".join(str(error).split())[:200].rstrip(".")
        raise WhyRecError(f"{name} cannot be read: {reason}. {advice}".strip()) from error
