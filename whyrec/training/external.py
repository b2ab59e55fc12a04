"""The split and metadata of a model that was trained outside WhyRec."""

from typing import Any

import numpy as np
import pandas as pd

from whyrec.data.dataset import Dataset
from whyrec.data.splits import PART_NAMES, TEST, TRAIN, Split, Task, make_split
from whyrec.errors import WhyRecError
from whyrec.evaluation.holdout import get_holdout_part
from whyrec.models.contract import Scorer
from whyrec.store.run_metadata import RunMetadata, compute_checksum, compute_run_id, format_time
from whyrec.training.trainer import compute_metric_fields, evaluate_popularity


def make_external_split(data: Dataset, task: Task) -> Split:
    """Hold out exactly the rows that the data's `split` column specifies, if any."""
    if "split" not in data.interactions:
        return Split(data, task, "given", 0, np.full(len(data.interactions), TRAIN, np.int8))
    split = make_split(data, task, "given")
    # `make_split` may move training rows to validation, but this model was trained on them.
    declared_parts = data.interactions["split"].map(PART_NAMES).to_numpy(np.int8)
    return Split(data, task, "given", 0, np.minimum(split.parts, declared_parts))


def make_holdout_split(data: Dataset, task: Task, pairs: pd.DataFrame) -> Split:
    """Hold out the `user_id` and `item_id` `pairs`, on which the model was not trained."""
    pair_index = pd.MultiIndex.from_frame(pairs)
    rows = pd.MultiIndex.from_frame(data.interactions[list(pairs)]).get_indexer(pair_index)
    if (rows < 0).any():
        user, item = pairs.iloc[int(rows.argmin())]
        raise WhyRecError(
            f"The data lacks {(rows < 0).sum():,} of the held-out pairs, such as {user!r} and "
            f"{item!r}. Give it with all its rows, also those that the model never saw."
        )
    parts = np.full(len(data.interactions), TRAIN, np.int8)
    parts[rows] = TEST
    # The seed is a hash of the parts, so only runs with equal test rows share an evaluation key.
    split = Split(data, task, "given", int(compute_checksum(parts.tobytes())[:7], 16), parts)
    for part, where in ((TEST, "is among"), (TRAIN, "is left beside")):
        if not split.get_interactions(part).targets.any():
            raise WhyRecError(f"No record of a liked item {where} the held-out pairs.")
    return split


def build_external_metadata(model: Scorer, kind: str, name: str, identity: object) -> RunMetadata:
    """`identity` is JSON data that distinguishes `model` from others of its `kind`."""
    split, data = model.split, model.split.data
    metric_fields: dict[str, Any] = {"metrics": {}, "validation": {}, "folds": {}, "popularity": {}}
    metric_fields["created"] = format_time()
    if split.has_held_out:
        metric_fields = compute_metric_fields(model) | {
            "popularity": evaluate_popularity(split).metrics
        }
    return RunMetadata(
        id=compute_run_id(data.name, kind, "full", 0, data.fingerprint, identity),
        dataset=data.name,
        fingerprint=data.fingerprint,
        model=kind,
        variant="full",
        seed=0,
        task=split.task,
        settings={"split": "given", "split_seed": split.seed, "identity": identity},
        asked={},
        protocol=split.protocol if split.has_held_out else "no rows are said to be held out",
        scored_on="test" if get_holdout_part(split) == TEST else "validation",
        curve=[],
        findings={},
        parameters=0,
        seconds=0.0,
        name=name,
        **metric_fields,
    )
