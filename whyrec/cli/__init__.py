"""The `whyrec` command. A handler is imported only when it runs, so that `--help` is instant."""

import io
import logging
import os
import sys
from collections.abc import Generator, Sequence
from contextlib import contextmanager, redirect_stdout
from pkgutil import resolve_name
from typing import Any, TextIO, cast

from whyrec.cli.parser import build_parser
from whyrec.errors import WhyRecError
from whyrec.notices import logger
from whyrec.printable import escape_control_codes, escape_to_one_line


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, by default `sys.argv`, and return the exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    options = build_parser().parse_args(arguments)
    exit_status = None
    try:
        handle_command = resolve_name(options.handler)
        if options.command == "app":
            handle_command(options)
        else:
            with _log_to_stderr(), redirect_stdout(cast(TextIO, _EscapingStream(sys.stdout))):
                exit_status = handle_command(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # A reader such as `head` closed the pipe; the flush at exit would raise again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (WhyRecError, OSError) as error:
        print(f"whyrec: {escape_to_one_line(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("whyrec: interrupted. Finished runs are kept.", file=sys.stderr)
        return 130
    return exit_status or 0


class _EscapingStream:
    """Wraps standard output, so that no command can write control codes to a terminal."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(escape_control_codes(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from whyrec.cli.terminal import print_message

        print_message(record.getMessage())


@contextmanager
def _log_to_stderr() -> Generator[None]:
    handler, previous_level = _StderrHandler(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
