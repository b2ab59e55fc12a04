"""The personal reasons of sampled list entries, and what they say about each interest."""

import numpy as np
import pandas as pd

from whyrec.context import RunContext
from whyrec.explain.list_entries import explain_items
from whyrec.progress import ProgressCallback

_DTYPES = {"user": "int64", "item": "int64", "interest": "int64", "record": "int64"}
NO_RECORD = -1


def collect_list_reasons(
    context: RunContext, lists: pd.DataFrame, progress: ProgressCallback
) -> pd.DataFrame:
    """A row per entry of `lists` and named interest or interaction that raises its output.

    `record` is the past item's index, or `NO_RECORD` for an interest. Strongest first per entry.
    An interest that is named because the user has few records in it is omitted.
    """
    data, rows = context.data, []
    users = lists["user"].unique() if context.model.reads_history else []
    for index, user in enumerate(users):
        progress(index / len(users), f"explaining the lists of {len(users)} users")
        items = lists["item"][lists["user"] == user].to_numpy()
        user_id = data.users.index[int(user)]
        explainers = explain_items(context, user_id, data.items.index[items])
        for item, explainer in zip(items, explainers, strict=True):
            for reason in explainer.selection.user_reasons:
                if (
                    reason.effect > 0
                    and reason.interest is not None
                    and reason.count_direction >= 0
                ):
                    record = (
                        data.items.index.get_loc(reason.item_id) if reason.item_id else NO_RECORD
                    )
                    rows.append((user, item, reason.interest, record))
    return pd.DataFrame(rows, columns=list(_DTYPES)).astype(_DTYPES)


def summarize_interests(
    context: RunContext, lists: pd.DataFrame, list_reasons: pd.DataFrame
) -> pd.DataFrame:
    """Per interest: its `item_count`, and its share of the positives and of the list entries.

    `reason_share` is the share of the entries whose strongest named reason is in the interest.
    """
    interests, entry_count = context.interests, max(len(lists), 1)
    user_counts = context.item_statistics.item_user_counts
    positive_counts = np.bincount(interests.item_interests, user_counts, len(interests))
    strongest = list_reasons.drop_duplicates(["user", "item"])["interest"]
    return pd.DataFrame(
        {
            "interest": interests.labels,
            "item_count": np.bincount(interests.item_interests, minlength=len(interests)),
            "record_share": positive_counts / max(positive_counts.sum(), 1),
            "list_share": interests.count_items(lists["item"].to_numpy(int)) / entry_count,
            "reason_share": np.bincount(strongest, minlength=len(interests)) / entry_count,
        }
    )
