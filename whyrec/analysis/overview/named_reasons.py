"""The attributes, interests and past interactions that a run's summaries name."""

import pandas as pd

from whyrec.analysis.overview.samples import iterate_explainers
from whyrec.context import RunContext
from whyrec.data.dataset import HISTORY
from whyrec.progress import ProgressCallback

_PERMUTATION_COUNT = 96
_COLUMNS = ["user_id", "item_id", "side", "field", "value", "raises"]


def collect_named_reasons(
    context: RunContext, pairs: pd.DataFrame, progress: ProgressCallback
) -> pd.DataFrame:
    """A row per pair and reason; an interaction has the field `history` and its item id as value.

    Popularity, activity and taste are omitted, since nearly every run names them.
    """
    rows, step = [], f"naming the reasons for {len(pairs)} pairs"
    for explainer in iterate_explainers(context, pairs, progress, step, _PERMUTATION_COUNT):
        for reason in explainer.selection.named:
            keys = {
                "record": (HISTORY, reason.item_id),
                "interest": ("interest", reason.label),
                "attribute": reason.player[1:],
            }
            if key := keys.get(reason.kind):
                rows.append((explainer.user, explainer.item, reason.side, *key, reason.effect > 0))
    dtypes = dict.fromkeys(_COLUMNS, "str") | {"raises": "bool"}
    return pd.DataFrame(rows, columns=_COLUMNS).astype(dtypes)
