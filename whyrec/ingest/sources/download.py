"""Downloads a published dataset. Only a complete, valid archive is stored."""

import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

import requests

from whyrec.errors import WhyRecError
from whyrec.ingest import limits
from whyrec.ingest.formats.files import list_files
from whyrec.ingest.sources.registry import KnownDataset, get_download_path, read_known_layout
from whyrec.locations import restrict_store_permissions
from whyrec.progress import ProgressCallback, ignore_progress

_TIMEOUT_SECONDS = (10, 30)
"""The connect timeout and the read timeout."""
_RETRY_DELAYS = (0, 1, 3)
_FAILURE_CAUSES = {
    requests.exceptions.SSLError: "its certificate could not be verified",
    requests.exceptions.ProxyError: "the proxy could not be reached",
    requests.exceptions.Timeout: "it did not answer in time",
    requests.exceptions.ChunkedEncodingError: "the transfer was cut off",
    requests.exceptions.ConnectionError: "no connection",
}
"""Subclasses precede their base classes."""


class _SourceError(Exception):
    """One URL did not return the archive. The message is the cause."""


def download_dataset(known: KnownDataset, progress: ProgressCallback = ignore_progress) -> Path:
    """Download `known` from the first URL that succeeds, and return the archive's path."""
    if known.url is None:
        raise WhyRecError(
            f"{known.title} cannot be downloaded from here. {known.manual_instructions}"
        )
    target, failures = get_download_path(known.name), []
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        restrict_store_permissions()
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as directory:
            partial_path = Path(directory) / target.name
            for url in (known.url, *known.mirrors):
                try:
                    _fetch_with_retries(url, partial_path, f"Downloading {known.title}", progress)
                    _validate_archive(partial_path, known)
                    return partial_path.replace(target)
                except _SourceError as failure:
                    failures.append(f"{urlsplit(url).hostname}: {failure}")
    except OSError as error:
        message = f"{known.title} could not be saved in {target.parent}: {error.strerror}."
        raise WhyRecError(message) from error
    causes = "; ".join(failures)
    raise WhyRecError(
        f"{known.title} could not be downloaded ({causes}). {known.manual_instructions}"
    )


def _fetch_with_retries(url: str, path: Path, step: str, progress: ProgressCallback) -> None:
    """Retry after transient failures, including a transfer that is interrupted."""
    for delay in _RETRY_DELAYS:
        time.sleep(delay)
        try:
            return _fetch_url(url, path, step, progress)
        except requests.HTTPError as error:
            status = error.response.status_code if error.response is not None else 0
            cause, is_transient = f"it answered {status}", status in (408, 429) or status >= 500
        except requests.RequestException as error:
            known_causes = (
                text
                for error_type, text in _FAILURE_CAUSES.items()
                if isinstance(error, error_type)
            )
            cause = next(known_causes, "its answer could not be read")
            is_transient = not isinstance(error, requests.exceptions.SSLError)
        if not is_transient:
            break
    raise _SourceError(cause)


def _fetch_url(url: str, path: Path, step: str, progress: ProgressCallback) -> None:
    progress(0, step)
    with (
        requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response,
        path.open("wb") as file,
    ):
        response.raise_for_status()
        length = response.headers.get("Content-Length", "")
        size = int(length) if length.isdigit() else 0
        try:
            for chunk in response.iter_content(1 << 17):
                file.write(chunk)
                limits.check_limit(
                    limits.MAX_FILE_BYTES, max(size, file.tell()), "bytes", path.name
                )
                progress(min(file.tell() / size, 1) if size else 0, step)
        except requests.ConnectionError as error:
            # A timeout or reset after the response headers is an interrupted transfer.
            raise requests.exceptions.ChunkedEncodingError from error


def _validate_archive(path: Path, known: KnownDataset) -> None:
    """Validate the contents, not a checksum: publishers and mirrors repack their archives."""
    mismatch = _SourceError(f"what it sent is not {known.title}")
    try:
        tables = read_known_layout(list_files(path))
    except WhyRecError as error:
        raise mismatch from error
    if tables is None or tables.known is None or tables.known.name != known.layout:
        raise mismatch
    if tables.interactions.cells.empty:
        raise mismatch
