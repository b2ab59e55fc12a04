"""Policies that address an audit's findings, and the trade-off of accuracy against coverage."""

from functools import partial

import numpy as np
import pandas as pd

from whyrec.analysis.audit.analysis import AuditAnalysis
from whyrec.analysis.audit.item_audience import ItemAudience
from whyrec.analysis.audit.top_k_results import rank_with_penalties
from whyrec.context import RunContext
from whyrec.data.vocabulary import lookup_indices
from whyrec.evaluation.metrics import compute_ndcg, compute_recall
from whyrec.evaluation.top_k import PADDING_INDEX
from whyrec.progress import ProgressCallback, ignore_progress
from whyrec.recommend.batch import map_user_blocks
from whyrec.store import analyses

CURVE_PENALTIES = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)


def suggest_boost(item: ItemAudience) -> float:
    """Return the boost that gives `item` the exposure of equally popular items."""
    audit, context, users = item.audit, item.context, item.eligible_users
    last_entries = audit.latest_lists.drop_duplicates("user_id", keep="last").set_index("user_id")
    users = users[~users["shown"] & users["user_id"].isin(last_entries.index)]
    if users.empty:
        return 0.0
    last_items = lookup_indices(context.data, "item", last_entries["item_id"][users["user_id"]])
    gaps = context.model.score_pairs(users.index.to_numpy(), last_items) - users["output"]
    row = audit.items.iloc[item.index]
    missing_count = np.clip(round(row["expected"] - row["shown"]), 1, len(gaps))
    gap = max(np.sort(gaps)[missing_count - 1], 0.01 * context.baseline.output_std)
    # Rounded up to two significant digits, so that the item passes the last entry.
    digits = 1 - int(np.floor(np.log10(gap)))
    return round((np.floor(gap * 10.0**digits) + 1) / 10.0**digits, digits)


def _rank_block(context: RunContext, users: np.ndarray, k: int, job_size: int) -> pd.DataFrame:
    """Return a row per penalty and user, for the model without its policy."""
    protocol, tables = context.top_k_protocol, []
    counts = protocol.relevant_counts[users]
    results = rank_with_penalties(
        context.base_ranker, protocol, users, k, job_size, CURVE_PENALTIES
    )
    for penalty, (items, hits) in zip(CURVE_PENALTIES, results, strict=True):
        metrics = {"recall": compute_recall(hits, counts), "ndcg": compute_ndcg(hits, counts)}
        tables.append(pd.DataFrame({"penalty": penalty, "items": list(items), **metrics}))
    return pd.concat(tables)


def get_curve_table_name(k: int, user_count: int) -> str:
    return f"penalty-curve-{k}-{user_count}"


def get_penalty_curve(
    audit: AuditAnalysis, progress: ProgressCallback = ignore_progress
) -> pd.DataFrame:
    """Return `coverage`, `recall` and `ndcg` of the audited users' lists per `penalty`."""
    context, users = audit.context, audit.user_indices

    def compute_coverage(lists: pd.Series) -> float:
        items = np.setdiff1d(np.concatenate(list(lists)), PADDING_INDEX)
        return len(items) / len(context.data.items)

    def compute_table() -> pd.DataFrame:
        function = partial(_rank_block, k=audit.k, job_size=len(users))
        rows = pd.concat(map_user_blocks(context, function, users, progress, workers=1))
        return rows.groupby("penalty", as_index=False).agg(
            coverage=("items", compute_coverage), recall=("recall", "mean"), ndcg=("ndcg", "mean")
        )

    name = get_curve_table_name(audit.k, len(users))
    return analyses.read_or_compute_table(context.directory, name, compute_table)
