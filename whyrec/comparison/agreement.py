"""The similarity of two runs' lists and reasons."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from whyrec.analysis.disagreements import filter_known_pairs
from whyrec.analysis.overview.analysis import LISTED_USER_COUNT, OverviewAnalysis
from whyrec.analysis.overview.named_reasons import collect_named_reasons
from whyrec.analysis.overview.samples import LIST_LENGTH, PAIR_COLUMNS
from whyrec.comparison.alignment import SharedCatalogue, compute_replaced_shares
from whyrec.progress import ProgressCallback


class Agreement(NamedTuple):
    top_10_overlap: float
    reasons_kept: float
    """The share of the first run's named reasons that the other names with the same sign."""
    reasons: int


def compute_agreement(
    first: OverviewAnalysis, other: OverviewAnalysis, progress: ProgressCallback
) -> Agreement:
    reasons = filter_known_pairs(first.get_table("named_reasons", progress), other.context.data)
    if first.named_pairs.equals(other.named_pairs):
        other_reasons = other.get_table("named_reasons", progress)
    else:
        pairs = reasons[PAIR_COLUMNS].drop_duplicates()
        other_reasons = collect_named_reasons(other.context, pairs, progress)
    if first.context.model.is_storable != other.context.model.is_storable:
        # A wrapped function reads raw cells and a trained model reads bins, so values differ.
        reasons, other_reasons = (
            table.drop(columns="value").drop_duplicates() for table in (reasons, other_reasons)
        )
    shared_share = len(reasons.merge(other_reasons)) / len(reasons) if len(reasons) else np.nan
    return Agreement(_compute_list_overlap(first, other, progress), shared_share, len(reasons))


def _compute_list_overlap(
    first: OverviewAnalysis, other: OverviewAnalysis, progress: ProgressCallback
) -> float:
    if first.context.metadata.fingerprint == other.context.metadata.fingerprint:
        entries = first.get_table("top_lists", progress)
        return len(entries.merge(other.get_table("top_lists", progress))) / max(len(entries), 1)
    catalogue = SharedCatalogue([first.context, other.context])
    lists = catalogue.rank_items(catalogue.sample_users(LISTED_USER_COUNT), LIST_LENGTH, progress)
    return 1 - float(pd.Series(compute_replaced_shares(lists[0], lists[1])).mean())


def compute_effect_similarity(
    first: OverviewAnalysis, other: OverviewAnalysis, progress: ProgressCallback
) -> tuple[float, int]:
    """The mean cosine between the runs' effect vectors, and the number of shared pairs."""
    columns = {}
    for name, overview in (("a", first), ("b", other)):
        effects = overview.get_table("effects", progress)
        effects = effects.join(overview.get_table("held_out")[PAIR_COLUMNS], on="pair")
        columns[name] = effects.groupby([*PAIR_COLUMNS, "side", "field", "value"])["effect"].sum()
    table = pd.concat(columns, axis=1).fillna(0.0)
    a, b = table["a"], table["b"]
    products = pd.DataFrame({"ab": a * b, "aa": a * a, "bb": b * b})
    sums = products.groupby(PAIR_COLUMNS).sum().query("aa > 0 and bb > 0")
    return float((sums["ab"] / (sums["aa"] * sums["bb"]) ** 0.5).mean()), len(sums)
