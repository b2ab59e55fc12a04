"""The tables that a shipped run includes, so that its lists and its audit open at once."""

import pandas as pd

from whyrec.analysis.audit.analysis import AuditAnalysis
from whyrec.analysis.audit.fixes import get_curve_table_name, get_penalty_curve
from whyrec.analysis.audit.top_k_results import get_table_name, get_top_k_table
from whyrec.context import RunContext
from whyrec.run_statistics.ranker import ITEM_MEANS_TABLE


def compute_shipped_tables(context: RunContext) -> dict[str, pd.DataFrame]:
    """Return the tables by name."""
    audit, ranker = AuditAnalysis(context), context.ranker
    k, users = audit.k, audit.user_indices
    return {
        get_table_name(k, users): get_top_k_table(context, k, users),
        get_curve_table_name(k, len(users)): get_penalty_curve(audit),
        ITEM_MEANS_TABLE: pd.DataFrame({"mean": ranker.item_means}),
    }
