"""An item similarity matrix as a run."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from typing import Any

import pandas as pd

from whyrec.data.dataset import Dataset
from whyrec.factors import resolve_external_split
from whyrec.locations import PathArgument
from whyrec.models.item_similarity.files import read_matrix_file
from whyrec.models.item_similarity.matrices import label_matrix, match_matrix
from whyrec.models.linear_similarity import ImportedSimilarity
from whyrec.notices import logger
from whyrec.run import Run, store_run_or_warn
from whyrec.store.run_index import validate_label
from whyrec.store.run_metadata import compute_checksum
from whyrec.training.external import build_external_metadata


def from_item_similarity(
    matrix: Any,
    data: Dataset | pd.DataFrame | PathArgument,
    held_out: pd.DataFrame | PathArgument | None = None,
    name: str = "",
    store: bool = True,
    *,
    item_ids: Iterable[object] | None = None,
) -> Run:
    """Create a run from the weights of an item-kNN, EASE or SLIM model.

    An item's score is the sum of the entries from each of the user's liked items to that item.
    The diagonal is ignored, since an item is never part of its own history.

    Args:
        matrix: The weights from past item (rows) to target item (columns). It is a DataFrame
            labeled by item id; a SciPy sparse matrix or NumPy array with `item_ids`, or the
            tuple `(matrix, item_ids)`; or a file that holds such a table, or one row per entry
            with the past item, the target item and the weight.
        data: A dataset, what `load_dataset` takes, or a DataFrame of interactions.
        held_out: A table or file of the data's `user_id` and `item_id` pairs that the model never
            saw. They are left out of the histories. Without it, or a `split` column in the data,
            no accuracy is shown.
        name: The run's label in pages and reports.
        store: Whether to add the run to the store, where the app and the commands find it.
        item_ids: The id of each row and column of a matrix without labels.
    """
    label = validate_label(name)
    split = resolve_external_split(data, held_out, store)
    if isinstance(matrix, tuple) and len(matrix) == 2 and item_ids is None:
        matrix, item_ids = matrix
    if isinstance(matrix, str | PathLike) or hasattr(matrix, "getvalue"):
        labeled = read_matrix_file(matrix, split.data.items.index)
    else:
        labeled = label_matrix(matrix, item_ids)
    items, weights, notes = match_matrix(labeled, split.data)
    for note in notes:
        logger.warning(note)
    model = ImportedSimilarity.from_matrix(split, items, weights)
    arrays = items, weights.data, weights.indices.astype("<i8"), weights.indptr.astype("<i8")
    identity = [label, split.seed, *(compute_checksum(array.tobytes()) for array in arrays)]
    metadata = build_external_metadata(model, "item-similarity", label, identity)
    model.findings = {"unmatched": notes}
    metadata = replace(metadata, parameters=weights.nnz, findings=model.findings)
    return store_run_or_warn(metadata, model) if store else Run(metadata, model)
