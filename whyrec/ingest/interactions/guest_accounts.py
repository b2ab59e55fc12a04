"""Detects ids with a disproportionate share of the rows, such as a shop's guest account."""

import re

import pandas as pd

from whyrec.data.dataset import Side
from whyrec.ingest.formats.raw_table import RawTable

_GUEST_PATTERN = re.compile(r"(?i)(guest|anon(ymous)?|unknown|walk.?in|none|n/a)([\W_].*)?")
_MIN_ROW_SHARE = 0.1
_MIN_RATIO_TO_MEDIAN = 10


def drop_users(
    table: RawTable, user_column: str, row_counts: dict[Side, pd.Series], user_ids: list[str] | None
) -> tuple[RawTable, list[str]]:
    """Warn about dominant ids, and drop `user_ids`: by default, dominant ids named like a guest.

    The notes name a dropped id only if it is dominant, and so stands for many people.
    """
    dominant = {side: _select_dominant(counts) for side, counts in row_counts.items()}
    for side, counts in dominant.items():
        for entity_id, count in counts.items():
            message = (
                f"The {side} {entity_id!r} has {count / len(table.cells):.0%} of the rows. If it "
                f"stands for many, as a {'guest account' if side == 'user' else 'placeholder'} "
                "does, it blurs what a model learns."
            )
            table = table.add_note("warning", message, int(count))
    if user_ids is None:
        user_ids = list(filter(_GUEST_PATTERN.fullmatch, dominant["user"].index))
    for user_id in dominant["user"].index.intersection(user_ids):
        reason = f"The rows of the user {user_id!r}. Set `drop_users` to change this."
        table = table.drop_rows(table.cells[user_column] == user_id, reason)
    reason = "The rows of the users in `drop_users`."
    return table.drop_rows(table.cells[user_column].isin(user_ids), reason), user_ids


def _select_dominant(counts: pd.Series) -> pd.Series:
    return counts[
        counts >= max(_MIN_ROW_SHARE * counts.sum(), _MIN_RATIO_TO_MEDIAN * counts.median())
    ]
