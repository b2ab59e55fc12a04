"""Text elements. Output is escaped HTML, because Markdown would interpret names in the data."""

import re
from collections.abc import Iterable
from html import escape

import pandas as pd
import streamlit as st

_TAGS = {"title": "h1", "heading": "h2"}
_ASCII_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")


def format_block(text: str, style: str = "text") -> str:
    """HTML for `text`; `style` is the suffix of a `wr-` class in the style sheet."""
    tag = _TAGS.get(style, "p")
    return f'<{tag} class="wr-{style}">{escape(text)}</{tag}>'


def escape_markdown(text: str) -> str:
    """Escape `text` for a widget label, which Streamlit always parses as Markdown."""
    escaped = _ASCII_PUNCTUATION.sub(r"\\\g<0>", text)
    # U+2060 (word joiner) is invisible, and prevents autolinks and :emoji: shortcodes.
    return re.sub("[:.@]", "\\g<0>\u2060", escaped)


def format_chips(chips: Iterable[tuple[str, str]]) -> str:
    """HTML for (text, side) pairs; an empty side gives a neutral colour."""
    spans = (f'<span class="wr-chip {side}">{escape(text)}</span>' for text, side in chips)
    return f'<div class="wr-chips">{"".join(spans)}</div>'


def render_text(text: str, style: str = "text", note: str = "") -> None:
    st.html(format_block(text, style) + (format_block(note, "note") if note else ""))


def render_alert(message: object) -> None:
    st.html(f'<p class="wr-alert" role="alert">{escape(str(message))}</p>')


def render_info(message: str) -> None:
    st.html(f'<p class="wr-alert wr-info" role="status">{escape(message)}</p>')


def render_table(table: pd.DataFrame) -> None:
    """A small static table whose cells wrap."""
    st.html(table.to_html(index=False, border=0, classes="wr-table", na_rep="", justify="left"))
