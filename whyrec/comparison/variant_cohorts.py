"""Each variant's difference from the reference variant, by cohort of users."""

import numpy as np
import pandas as pd

from whyrec.analysis.audit.analysis import AuditAnalysis
from whyrec.comparison.accuracy import BETTER, WORSE
from whyrec.evaluation.cohorts import MIN_COHORT_SIZE, NOISE, TOO_FEW, compare_cohorts
from whyrec.evaluation.holdout import get_holdout_part
from whyrec.evaluation.metrics import LOWER_IS_BETTER
from whyrec.evaluation.significance import compute_critical_value

OTHER_SEED, ALL_USERS = "another seed", "(everyone)"


def compute_user_metric(audit: AuditAnalysis) -> pd.Series:
    """By id of each audited user: the MAE of a rating run, or else NDCG."""
    context, users = audit.context, audit.users.set_index("user_id")
    if not context.scale.is_rating:
        return users["ndcg"]
    model = context.model.holdout_model
    rows = model.split.get_interactions(get_holdout_part(model.split))
    rows = rows.take(np.isin(rows.users, audit.user_indices))
    scores = context.scale.to_score(model.score_pairs(rows.users, rows.items))
    errors = pd.Series(np.abs(scores - rows.targets), context.data.users.index[rows.users])
    return errors.groupby(level=0).mean().reindex(users.index)


def compare_variants_by_cohort(
    values: pd.DataFrame, members: pd.DataFrame, metric: str
) -> pd.DataFrame:
    """`values` has a row per user and a column per variant; the first column is the reference.

    A verdict is Bonferroni-corrected, and needs a larger gap than that of `OTHER_SEED`.
    """
    all_users = pd.DataFrame({"user_id": values.index, "field": ALL_USERS, "value": "everyone"})
    members = pd.concat([all_users, members], ignore_index=True)
    gaps = values.iloc[:, 1:].sub(values.iloc[:, 0], axis=0)
    tables = {variant: compare_cohorts(column, members) for variant, column in gaps.items()}
    table = pd.concat(tables, names=["variant", "cohort"]).reset_index()
    table = table.rename(columns={"mean": "difference"})
    seed_gaps = table["cohort"].map(tables[OTHER_SEED]["mean"].abs()) if OTHER_SEED in tables else 0
    is_tested, degrees_of_freedom = table["users"] >= MIN_COHORT_SIZE, table["users"] - 1
    errors = table["margin"] / compute_critical_value(degrees_of_freedom)
    thresholds = errors * compute_critical_value(degrees_of_freedom, int(is_tested.sum()))
    is_significant = table["difference"].abs() > np.maximum(thresholds, seed_gaps)
    is_better = (table["difference"] < 0) == (metric in LOWER_IS_BETTER)
    verdicts = np.select([~is_tested, ~is_significant, is_better], [TOO_FEW, NOISE, BETTER], WORSE)
    columns = ["variant", "field", "value", "users", "difference", "margin"]
    return table[columns].assign(verdict=verdicts)
