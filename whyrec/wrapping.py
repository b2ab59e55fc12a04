"""Any scoring function as a run."""

import runpy
import sys
from functools import cache
from pathlib import Path

import pandas as pd

from whyrec.data.dataset import SIDES
from whyrec.errors import UnknownNameError, WhyRecError
from whyrec.ingest.columns import Columns
from whyrec.ingest.loading import from_frames
from whyrec.locations import PathArgument
from whyrec.models.scale import ScoreKind
from whyrec.models.wrapped.adapter import WrappedScorer
from whyrec.models.wrapped.feature_table import FeatureTable
from whyrec.models.wrapped.history_adapter import WrappedHistoryScorer
from whyrec.models.wrapped.score_function import ScoreFunction
from whyrec.run import Run
from whyrec.store.run_metadata import compute_checksum
from whyrec.training.external import build_external_metadata, make_external_split

KINDS = ("score", "probability", "rating")


def wrap(
    score: ScoreFunction,
    interactions: pd.DataFrame,
    users: pd.DataFrame | None = None,
    items: pd.DataFrame | None = None,
    name: str = "my model",
    kind: ScoreKind = "score",
    columns: Columns | None = None,
    history: bool = False,
) -> Run:
    """Explain a model that was trained elsewhere. The run lives in memory, and is never stored.

    Args:
        score: Called as `score(users, items)` with two DataFrames of equal length, a row per pair,
            in your own columns, dtypes and ids. It returns one number per row, which depends on
            that row alone. Rows mix the values of real users and items, so it should read its
            features from the columns.
        interactions: Who chose or rated what. Accuracy is measured only on the rows that a `split`
            column calls `test` or `validation`.
        users: A row per user, with its id in a column or as the index.
        items: A row per item, likewise.
        name: What pages and reports call the run.
        kind: `score` for a plain one, `probability`, or `rating`.
        columns: Which column is which, where the guess is wrong.
        history: Add the columns `history` and `history_ratings` to the `users` frame: tuples of
            the user's item ids and ratings, oldest first, without the pair's own item.
    """
    if not callable(score):
        raise WhyRecError(
            f"score must be a function of (users, items), not {type(score).__name__}."
        )
    if kind not in KINDS:
        raise UnknownNameError("kind", kind, KINDS)
    data = from_frames(interactions, users, items, name=name, columns=columns)
    split = make_external_split(data, "rating" if kind == "rating" else "ranking")
    tables = {
        side: FeatureTable(data, side, table, interactions)
        for side, table in zip(SIDES, (users, items), strict=True)
    }
    model = (WrappedHistoryScorer if history else WrappedScorer)(score, kind, split, tables)
    model.validate_function()
    # The same model gets the same id, so that links to the app outlive a restart.
    outputs = model.score_pairs(*(side[:1_000] for side in data.pairs))
    identity = [name, kind, compute_checksum(outputs.astype("float32").tobytes())]
    return Run(build_external_metadata(model, "wrapped", name, identity), model)


@cache
def load_run_from_script(path: PathArgument) -> Run:
    """Execute a Python file that the user named on the command line, and give its `run`."""
    file = Path(path).expanduser().resolve()
    if not file.is_file():
        raise WhyRecError(f"There is no file {path}.")
    sys.path.insert(0, str(file.parent))
    try:
        run = runpy.run_path(str(file), run_name="whyrec_model").get("run")
    except Exception as error:
        cause = error if isinstance(error, WhyRecError) else f"{type(error).__name__}: {error}"
        raise WhyRecError(f"{file.name} failed: {' '.join(str(cause).split())}") from error
    if not isinstance(run, Run):
        raise WhyRecError(f"{file.name} must define `run`, as in run = whyrec.wrap(…).")
    return run
