"""Keeps removed users and values out of a dataset's stored description."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from whyrec.data.dataset import Note

HASH_PREFIX = "sha256:"
_QUOTED_PATTERN = re.compile(r"""(?<!\w)(['"])(?:\\.|(?!\1).)*\1""")


def hash_user_id(user_id: str) -> str:
    """Return the form in which a dropped user's id is stored. It is valid in `drop_users`."""
    if user_id.startswith(HASH_PREFIX):
        return user_id
    return HASH_PREFIX + hashlib.sha256(user_id.encode(errors="replace")).hexdigest()[:24]


def match_user_ids(ids: pd.Index, entries: Iterable[str]) -> list[str]:
    """Return the distinct `ids` that are in `entries`, either literally or hashed."""
    entries, ids = set(entries), ids.unique()
    if not any(entry.startswith(HASH_PREFIX) for entry in entries):
        return ids[ids.isin(entries)].tolist()
    return [user_id for user_id in ids.tolist() if {user_id, hash_user_id(user_id)} & entries]


def redact_note(note: Note, values: Iterable[str]) -> Note:
    """Replace each quoted example that shares a word with `values` by an ellipsis."""
    words = {word for value in values for word in re.findall(r"\w+", value)}

    def redact_example(match: re.Match[str]) -> str:
        example = match[0].replace("\\t", " ")
        return match[0] if words.isdisjoint(re.findall(r"\w+", example)) else "'…'"

    return replace(note, message=_QUOTED_PATTERN.sub(redact_example, note.message))
