"""Colours and label formatting. The palette is colour-blind safe, in light and dark themes."""

import html
import re
import textwrap
from itertools import pairwise

POSITIVE_COLOUR, NEGATIVE_COLOUR = "#0E9F78", "#E0662A"
SIDE_COLOURS = {"user": "#3B8EDE", "item": "#C873AC"}
SIDE_MARKS = {"user": "●", "item": "■"}
SIDE_SYMBOLS = {"user": "circle", "item": "square"}
ATTENTION_COLOUR = "#7F74E0"
"""For attention weights, as opposed to measured effects."""
NEUTRAL_COLOUR, GRID_COLOUR = "#8A93A3", "rgba(138,147,163,0.22)"
SERIES_COLOURS = ("#5560D8", "#DDA21E", "#38AFC4", "#8A93A3")
SERIES_SYMBOLS = ("circle", "diamond", "square", "triangle-up")
SERIES_DASHES = ("solid", "dash", "dot", "dashdot")
SERIES_PATTERNS = ("", "/", ".", "x")
FONT = '"Source Sans", "Segoe UI", system-ui, -apple-system, Helvetica, Arial, sans-serif'
_MAX_WIDTH_FACTOR = 1.15
_WORD_BREAK = "\N{ZERO WIDTH SPACE}"
"""Ends a line that splits a word, so that `parse_label` can rejoin the word."""


def _parse_rgb(colour: str) -> list[int]:
    return [int(colour[start : start + 2], 16) for start in (1, 3, 5)]


def apply_opacity(colour: str, opacity: float) -> str:
    return "rgba({},{},{},{:.2f})".format(*_parse_rgb(colour), opacity)


def get_sign_colour(value: float) -> str:
    return POSITIVE_COLOUR if value >= 0 else NEGATIVE_COLOUR


def get_effect_colour(share: float) -> str:
    """Interpolate from grey at `share` 0 to the sign's colour at ±1."""
    channel_pairs = zip(_parse_rgb("#C4C9D2"), _parse_rgb(get_sign_colour(share)), strict=True)
    weight = min(1.0, abs(share)) ** 0.6
    channels = (round(grey + (full - grey) * weight) for grey, full in channel_pairs)
    return "rgb({},{},{})".format(*channels)


# Translucent at zero, so that the page's own background shows through in either theme.
SIGNED_SCALE = [
    [0, apply_opacity(NEGATIVE_COLOUR, 0.9)],
    [0.5, apply_opacity(NEUTRAL_COLOUR, 0.06)],
    [1, apply_opacity(POSITIVE_COLOUR, 0.9)],
]
ATTENTION_SCALE = [
    [0, apply_opacity(ATTENTION_COLOUR, 0.05)],
    [1, apply_opacity(ATTENTION_COLOUR, 0.95)],
]
SIMILARITY_SCALE = [
    [0, apply_opacity(SERIES_COLOURS[1], 0.9)],
    [0.5, apply_opacity(NEUTRAL_COLOUR, 0.06)],
    [1, apply_opacity(ATTENTION_COLOUR, 0.95)],
]


def format_signed(value: float, digits: int = 2) -> str:
    text = f"{value:+.{digits}f}"
    return text[1:] if not float(text) else text.replace("-", "−")


def escape_text(text: object) -> str:
    """Escape `text` so that Plotly reads no tags in it, and a notebook no TeX."""
    return html.escape(str(text), quote=False).replace("$", "&#36;")


def format_label(text: object, side: str | None = None, width: int = 32, lines: int = 2) -> str:
    """Escape and wrap `text` for a chart, without truncating it.

    Args:
        text: Any text.
        side: "user" or "item", to append that side's mark.
        width: The characters per line.
        lines: The preferred number of lines; if more are needed, `width` grows by 15%.
    """
    text = " ".join(str(text).split())
    wrapped_lines = _wrap_text(text, width)
    if len(wrapped_lines) > lines:
        wrapped_lines = _wrap_text(text, round(width * _MAX_WIDTH_FACTOR))
    label = "<br>".join(map(escape_text, wrapped_lines))
    if side is None:
        return label
    return f'{label} <span style="color:{SIDE_COLOURS[side]}">{SIDE_MARKS[side]}</span>'


def _wrap_text(text: str, width: int) -> list[str]:
    chunks = textwrap.wrap(text, width, break_on_hyphens=False, drop_whitespace=False)
    lines = []
    for chunk, next_chunk in pairwise([*chunks, " "]):
        splits_word = not (chunk.endswith(" ") or next_chunk.startswith(" "))
        lines.append(chunk.strip() + (_WORD_BREAK if splits_word else ""))
    return list(filter(None, lines))


def parse_label(label: object) -> tuple[str, str | None]:
    """Invert `format_label`: return the plain text of `label`, and its side."""
    text, side = str(label), None
    for candidate_side in SIDE_MARKS:
        if text.endswith(suffix := format_label("", candidate_side)):
            text, side = text.removesuffix(suffix), candidate_side
    text = text.replace(f"{_WORD_BREAK}<br>", "").replace("<br>", " ")
    return " ".join(html.unescape(re.sub("<[^>]*>", "", text)).split()), side
