"""Tables of factors as a run."""

from dataclasses import replace

import pandas as pd

from whyrec.data.dataset import SIDES, Dataset
from whyrec.data.splits import Split
from whyrec.errors import WhyRecError
from whyrec.ingest.loading import from_frames
from whyrec.locations import PathArgument
from whyrec.models.factors.adapter import FactorScorer
from whyrec.models.factors.tables import match_factor_tables
from whyrec.notices import logger
from whyrec.run import Run, store_run_or_warn
from whyrec.run_training import resolve_dataset
from whyrec.store.library import read_pairs
from whyrec.store.run_index import validate_label
from whyrec.store.run_metadata import compute_checksum
from whyrec.training.external import (
    build_external_metadata,
    make_external_split,
    make_holdout_split,
)


def from_factors(
    user_factors: pd.DataFrame,
    item_factors: pd.DataFrame,
    data: Dataset | pd.DataFrame | PathArgument,
    held_out: pd.DataFrame | PathArgument | None = None,
    name: str = "",
    store: bool = True,
) -> Run:
    """A run whose scores are the dot products of factors that were trained elsewhere.

    It is explained through what the data's attributes predict of the factors. An id that has no
    factors gets that prediction, and one that the data lacks is left out; a notice counts both.

    Args:
        user_factors: A row of numbers per user, indexed by id.
        item_factors: The same for items, with as many columns.
        data: A dataset, what `load_dataset` takes, or a DataFrame of interactions.
        held_out: A table or file of the data's `user_id` and `item_id` pairs that the model never
            saw. Without it, or a `split` column in the data, no accuracy is shown.
        name: What pages and reports call the run.
        store: Add it to the store, where the app and the commands find it.
    """
    label = validate_label(name)
    split = resolve_external_split(data, held_out, store)
    tables, notes = match_factor_tables(user_factors, item_factors, split.data)
    for note in notes:
        logger.warning(note)
    model = FactorScorer.from_tables(split, tables)
    hashes = (pd.util.hash_pandas_object(tables[side].sort_index()) for side in SIDES)
    identity = [
        label,
        split.seed,
        *(compute_checksum(rows.to_numpy().tobytes()) for rows in hashes),
    ]
    metadata = build_external_metadata(model, "factors", label, identity)
    size = sum(table.size for table in tables.values())
    metadata = replace(metadata, parameters=size, findings={"unmatched": notes})
    model.findings = metadata.findings
    return store_run_or_warn(metadata, model) if store else Run(metadata, model)


def resolve_external_split(
    data: Dataset | pd.DataFrame | PathArgument,
    held_out: pd.DataFrame | PathArgument | None,
    store: bool,
) -> Split:
    """Return the ranking split for the arguments of a function that imports a model."""
    data = resolve_dataset(from_frames(data) if isinstance(data, pd.DataFrame) else data, store)
    if held_out is None:
        return make_external_split(data, "ranking")
    if "split" in data.interactions:
        raise WhyRecError("The data's split column says what was held out; leave held_out unset.")
    return make_holdout_split(data, "ranking", read_pairs(held_out))
