"""Escapes users' text so that a terminal displays it and does not interpret it."""

import re

# Control codes other than tab and line feed, and the bidirectional overrides.
CONTROL_CODE_PATTERN = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


def escape_control_codes(text: str) -> str:
    r"""Replace control codes in `text` with JSON escapes such as \u001b, so JSON stays valid."""
    return re.sub(CONTROL_CODE_PATTERN, lambda match: f"\\u{ord(match[0]):04x}", text)


def escape_to_one_line(text: str) -> str:
    """Escape control codes and line feeds, so that `text` cannot forge a row or a message."""
    return escape_control_codes(text).replace("\n", "\\n").replace("\t", " ")
