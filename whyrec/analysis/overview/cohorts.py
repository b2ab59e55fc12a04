"""Accuracy, calibration and effects for cohorts of users or items."""

import numpy as np
import pandas as pd

from whyrec.context import RunContext
from whyrec.data.dataset import ID, SIDES
from whyrec.data.vocabulary import lookup_indices
from whyrec.evaluation.cohorts import ACTIVITY_FIELDS, iterate_cohorts
from whyrec.evaluation.holdout import get_holdout_part
from whyrec.evaluation.metrics import compute_auc, compute_calibration_error, compute_rating_metrics
from whyrec.models.scale import Scale
from whyrec.progress import ProgressCallback


def evaluate_cohorts(
    context: RunContext, pairs: pd.DataFrame, effects: pd.DataFrame, progress: ProgressCallback
) -> pd.DataFrame:
    """A row per cohort, over all test rows. `effect` is from the `effects` of `pairs` only."""
    model, scale = context.model.holdout_model, context.scale
    progress(0, "scoring the test rows")
    examples = model.split.get_examples(get_holdout_part(model.split))
    scores = scale.to_score(model.score_pairs(examples.users, examples.items))
    rows = []
    for side, entities in zip(SIDES, (examples.users, examples.items), strict=True):
        progress(0.5 + 0.25 * (side == "item"), "measuring each group")
        side_effects = effects[effects["side"] == side]
        explained = lookup_indices(context.data, side, pairs[f"{side}_id"])[side_effects["pair"]]
        for field, value, member_mask in iterate_cohorts(model.split, side):
            row_mask = member_mask[entities]
            if not row_mask.any():
                continue
            if field == ACTIVITY_FIELDS[side]:
                effect_mask = member_mask[explained] & side_effects["field"].eq(ID)
            else:
                effect_mask = side_effects["field"].eq(field) & side_effects["value"].eq(value)
            pair_effects = side_effects[effect_mask].groupby("pair")["effect"].sum()
            rows.append(
                {"side": side, "field": field, "value": value}
                | {"members": len(np.unique(entities[row_mask])), "rows": int(row_mask.sum())}
                | _compute_metrics(examples.targets[row_mask], scores[row_mask], scale)
                | {"effect": pair_effects.mean(), "explained": len(pair_effects)}
            )
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["side", "field", "value"])


def _compute_metrics(targets: np.ndarray, scores: np.ndarray, scale: Scale) -> dict[str, float]:
    if scale.is_rating:
        metrics = {"rmse": compute_rating_metrics(targets, scores)["rmse"]}
        metrics["calibration_error"] = abs(float(np.mean(scores - targets)))
    else:
        metrics = {"auc": compute_auc(targets, scores), "calibration_error": np.nan}
        if scale.kind == "probability":
            metrics["calibration_error"] = compute_calibration_error(targets, scores)
    return metrics | {"mean_score": scores.mean(), "observed": targets.mean()}
