"""The users with the highest scores for one item."""

import pandas as pd

from whyrec.context import RunContext
from whyrec.data.vocabulary import lookup_indices
from whyrec.evaluation.top_k import validate_k


def recommend_users(context: RunContext, item_id: str, k: int, include_seen: bool) -> pd.DataFrame:
    """Return the table of `Run.audience`."""
    validate_k(k)
    item = lookup_indices(context.data, "item", [item_id])[0]
    candidate_mask = ~context.ranker.get_seen_user_mask(item) | include_seen
    users, outputs = context.ranker.select_top_users(item, candidate_mask, k)
    user_ids = context.data.users.index[users]
    return pd.DataFrame({"user_id": user_ids, "score": context.scale.to_score(outputs)})
