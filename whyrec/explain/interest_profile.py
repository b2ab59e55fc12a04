"""Tables of the catalogue's interests, and of one user's."""

import pandas as pd

from whyrec.context import RunContext
from whyrec.explain.edits import Edits, build_profile, get_edited_history


def build_catalogue_table(context: RunContext) -> pd.DataFrame:
    """The `item_id` and `interest` of every item."""
    labels = pd.array(context.interests.labels, "str")[context.interests.item_interests]
    return pd.DataFrame({"item_id": context.data.items.index, "interest": labels})


def build_interest_profile(
    context: RunContext, user: str | None, edits: Edits | None = None
) -> pd.DataFrame:
    """Per `interest`, the user's `record_count` and the `typical_count` of their peers."""
    edits = Edits() if edits is None else edits
    profile, interests = build_profile(context.model, "user", user, edits), context.interests
    if context.model.reads_history:
        items = get_edited_history(context.model, "user", profile).neighbours
    else:
        items = context.peers.get_history(profile.index).neighbours
        if edits.as_of is not None:
            items = items[~context.ranker.get_unseen_mask(profile.index, edits)[items]]
    peers = context.peers.find_peers(profile.origin, len(items), interests)
    table = pd.DataFrame(
        {
            "interest": interests.labels,
            "record_count": interests.count_items(items),
            "typical_count": peers.typical_counts,
        }
    )
    return table.sort_values("record_count", ascending=False, kind="stable", ignore_index=True)
