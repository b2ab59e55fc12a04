"""Top-10 entries with clear personal reasons, to serve as first examples."""

import numpy as np
import pandas as pd

from whyrec.analysis.overview.samples import PAIR_COLUMNS, convert_to_ids
from whyrec.context import RunContext
from whyrec.explain.explainer import PairExplainer
from whyrec.explain.list_entries import explain_items

_EXPLAINED_COUNT, _MAX_ENTRIES_PER_USER = 12, 2


def find_stories(context: RunContext, lists: pd.DataFrame) -> pd.DataFrame:
    """The ids of the entries of `lists` far above their score for everyone, the clearest first."""
    users, items = lists["user"].to_numpy(), lists["item"].to_numpy()
    distinct_items, positions = np.unique(items, return_inverse=True)
    mean_outputs = context.baseline.estimate_item_means(distinct_items)[positions]
    scores = context.scale.to_score(context.model.score_pairs(users, items))
    pairs = convert_to_ids(context, lists).assign(
        gain=scores - context.scale.to_score(mean_outputs)
    )
    pairs = pairs.sort_values("gain", ascending=False, kind="stable")
    pairs = pairs.groupby("user_id").head(_MAX_ENTRIES_PER_USER).head(_EXPLAINED_COUNT)
    clarities = [
        _compute_clarity(explain_items(context, user, [item])[0])
        for user, item in pairs[PAIR_COLUMNS].to_numpy()
    ]
    pairs["clarity"] = pairs["gain"].clip(lower=0) * clarities
    pairs = pairs.sort_values("clarity", ascending=False, kind="stable", ignore_index=True)
    return pairs[PAIR_COLUMNS]


def _compute_clarity(explainer: PairExplainer) -> float:
    """The leading reason's effect, with a bonus for each property that makes it easy to read."""
    selection = explainer.selection
    if (lead := selection.lead) is None or lead.effect < 0 or lead.kind in ("activity", "taste"):
        return 0.0
    interests, item = explainer.context.interests, explainer.pair.item.origin
    bonuses = (
        selection.is_majority([lead]),
        lead.count_direction > 0,
        bool(lead.example_item_id or lead.item_id),
        lead.interest is not None and lead.interest == interests.item_interests[item],
    )
    return lead.effect * 1.5 ** sum(map(bool, bonuses))
