"""Each module of a network: switched off after training, and left out before training."""

import numpy as np
import pandas as pd

from whyrec.analysis.overview.analysis import OverviewAnalysis
from whyrec.comparison.accuracy import BETTER, WORSE, AccuracyComparison
from whyrec.comparison.stored_runs import StoredRuns
from whyrec.evaluation.cohorts import NOISE
from whyrec.evaluation.metrics import LOWER_IS_BETTER
from whyrec.progress import ProgressCallback, ignore_progress

NOT_TRAINED = "not trained"
MIN_CHANGE = 0.01
"""A change in the metric below this is slight, even if it is significant."""
_VARIANTS_WITHOUT = {
    "self_attention": "no-attention",
    "fusion": "no-fusion",
    "broad_attention": "no-broad",
    "granularity": "even-granularity",
}


def compare_modules(
    full: OverviewAnalysis, stored: StoredRuns, progress: ProgressCallback = ignore_progress
) -> pd.DataFrame:
    """A row per mechanism of the run `full`, with two changes in `metric`.

    `switched_off` makes the mechanism uniform in this run. `retrained` is the mean over the seeds
    of the `variant` without it, minus that of the full model. Each has a `…_margin` and a
    `…_verdict`. Of the variant's `seeds`, `worse_seeds` are behind every seed of the full model.
    """
    metadata, shifts = full.context.metadata, full.get_table("mechanisms", progress)
    stored_variants, rows = stored.find_variants(metadata), []
    accuracy = AccuracyComparison(stored_variants, stored.metadata)
    for shift in shifts.to_dict("records"):
        metric, change = shift["metric"], shift["uniform"] - shift["usual"]
        verdict = BETTER if (change < 0) == (metric in LOWER_IS_BETTER) else WORSE
        row = {
            "mechanism": shift["mechanism"],
            "metric": metric,
            "full": shift["usual"],
            "switched_off": change,
            "switched_off_margin": shift["margin"],
            "switched_off_verdict": verdict if abs(change) > shift["margin"] else NOISE,
            "variant": _VARIANTS_WITHOUT.get(shift["mechanism"]),
            "retrained": np.nan,
            "retrained_margin": np.nan,
            "retrained_verdict": NOT_TRAINED,
            "seeds": 0,
            "worse_seeds": 0,
        }
        for result in accuracy.select_rows([str(row["variant"])], metric).to_dict("records"):
            row |= {"retrained": result["difference"], "seeds": result["seeds"]}
            row |= {"retrained_margin": result["margin"], "retrained_verdict": result["verdict"]}
            row["worse_seeds"] = _count_worse_seeds(accuracy, result["run"], metric)
        rows.append(row)
    return pd.DataFrame(rows)


def _count_worse_seeds(accuracy: AccuracyComparison, variant: str, metric: str) -> int:
    """Training may fail in some seeds only, which a mean and its interval do not show."""
    losses = accuracy.seeds.set_index("run")[metric] * (1 if metric in LOWER_IS_BETTER else -1)
    return int((losses.loc[[variant]] >= losses.loc[["full"]].max() + MIN_CHANGE).sum())
