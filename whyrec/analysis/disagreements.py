"""The pairs on which two runs differ most."""

import pandas as pd

from whyrec.analysis.overview.analysis import OverviewAnalysis
from whyrec.analysis.overview.samples import PAIR_COLUMNS
from whyrec.data.dataset import SIDES, Dataset
from whyrec.data.vocabulary import lookup_indices


def find_disagreements(
    first: OverviewAnalysis, second: OverviewAnalysis, count: int = 10
) -> pd.DataFrame:
    """The `count` sampled pairs with the largest gap in score, or in percentile if units differ.

    `attrs` holds the `unit`, the number of sampled `pairs`, and whether both runs `held_out` them.
    """
    pairs, is_held_out = _sample_shared_pairs(first, second)
    for suffix, context in zip("ab", (first.context, second.context), strict=True):
        users, items = (lookup_indices(context.data, side, pairs[f"{side}_id"]) for side in SIDES)
        outputs = pd.Series(
            context.model.score_pairs(users, items) if len(pairs) else [], dtype=float
        )
        pairs[f"output_{suffix}"] = outputs
        pairs[f"score_{suffix}"] = context.scale.to_score(outputs.to_numpy())
        pairs[f"percentile_{suffix}"] = outputs.rank(pct=True)
        pairs[f"place_{suffix}"] = outputs.rank(ascending=False, method="min").astype(int)
    has_same_unit = first.context.scale.kind == second.context.scale.kind != "score"
    unit = "score" if has_same_unit else "percentile"
    pairs["gap"] = pairs[f"{unit}_a"] - pairs[f"{unit}_b"]
    largest = pairs.sort_values("gap", key=abs, ascending=False, ignore_index=True).head(count)
    largest.attrs = {"unit": unit, "pairs": len(pairs), "held_out": is_held_out}
    return largest


def _sample_shared_pairs(
    first: OverviewAnalysis, second: OverviewAnalysis
) -> tuple[pd.DataFrame, bool]:
    """Pairs that both runs hold out, with True; or else one run's sample, with False."""
    sampled, other = (first, second) if first.has_held_out else (second, first)
    pairs = sampled.get_table("held_out")[PAIR_COLUMNS]
    if first.has_held_out and second.has_held_out:
        shared_pairs = pairs.merge(other.get_table("held_out")[PAIR_COLUMNS])
        if len(shared_pairs):
            return shared_pairs, True
    return filter_known_pairs(pairs, other.context.data), False


def filter_known_pairs(pairs: pd.DataFrame, data: Dataset) -> pd.DataFrame:
    """The rows of `pairs` whose user and item are in `data`."""
    is_known = pairs["user_id"].isin(data.users.index) & pairs["item_id"].isin(data.items.index)
    return pairs[is_known].reset_index(drop=True)
