"""The effects of many pairs, streamed to a file."""

from functools import partial

import pandas as pd
import pyarrow as pa

from whyrec.context import RunContext
from whyrec.data.dataset import SIDES
from whyrec.data.times import get_first_times
from whyrec.data.vocabulary import lookup_indices
from whyrec.explain import bulk
from whyrec.explain.edits import Edits
from whyrec.explain.explainer import REASON_COLUMNS, PairExplainer
from whyrec.explain.pair import PairQuery
from whyrec.ingest.pair_table import read_pair_table
from whyrec.locations import PathArgument
from whyrec.progress import ProgressCallback, ignore_progress

PAIRS_PER_TASK = 25
_MIN_PAIRS_PER_WORKER = 100
_ID_TYPES = dict.fromkeys(("user_id", "item_id"), pa.string())
_TOTAL_TYPES = dict.fromkeys(("score", "output", "base", "for_everyone"), pa.float64())
_PLAYER_TYPES = dict.fromkeys(("side", "field", "value"), pa.string()) | dict.fromkeys(
    ("effect", "error", "inferred"), pa.float64()
)
_REASON_TYPES = {
    "record_item_id" if name == "item_id" else name: pa.string() if dtype == "str" else pa.float64()
    for name, dtype in REASON_COLUMNS.items()
} | {"in_summary": pa.bool_()}


def explain_many(
    context: RunContext,
    pairs: pd.DataFrame | PathArgument,
    out: PathArgument,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
    reasons: bool = False,
) -> int:
    """Write each pair's contributions, or its `reasons`, in order, and return the pair count.

    A row with a `timestamp` is explained as of that time. Other columns of `pairs` are copied, with
    the prefix `input_` where the output has a column of the same name.
    """
    path, table = bulk.resolve_table_path(out, overwrite), read_pair_table(pairs)
    for side in SIDES:
        lookup_indices(context.data, side, table[f"{side}_id"])
    result_types = (_REASON_TYPES if reasons else _PLAYER_TYPES) | _TOTAL_TYPES
    table = table.rename(columns={name: f"input_{name}" for name in result_types})
    if "timestamp" in table:
        table["timestamp"] = pd.to_datetime(table["timestamp"], unit="s")
    input_schema = pa.Schema.from_pandas(table, preserve_index=False)
    schema = pa.schema(
        _ID_TYPES
        | result_types
        | {field.name: field.type for field in input_schema if field.name not in _ID_TYPES}
    )
    starts = range(0, len(table), PAIRS_PER_TASK)
    tasks = (table.iloc[start : start + PAIRS_PER_TASK] for start in starts)
    max_useful_workers = len(table) // _MIN_PAIRS_PER_WORKER
    results = bulk.map_run_tasks(
        context, partial(_explain_pairs, reasons), tasks, workers, scheduler, max_useful_workers
    )
    step = f"explaining {len(table):,} pairs"
    bulk.write_table_stream(
        bulk.report_progress(results, len(starts), step, progress), schema, path
    )
    return len(table)


def _explain_pairs(reasons: bool, context: RunContext, pairs: pd.DataFrame) -> pd.DataFrame:
    rows, has_times = [], "timestamp" in pairs and get_first_times(context.data) is not None
    for pair in pairs.to_dict("records"):
        as_of = pair["timestamp"] if has_times and pd.notna(pair["timestamp"]) else None
        query = PairQuery(pair["user_id"], pair["item_id"], Edits().with_time(as_of))
        explainer = PairExplainer(context, query)
        totals = {name: getattr(explainer, name) for name in _TOTAL_TYPES}
        table = explainer.reasons if reasons else explainer.contributions
        table = table.rename(columns={"item_id": "record_item_id"})
        # A pair without players gets one empty row, so that every pair is in the output.
        records = table.to_dict("records") or [dict.fromkeys(table.columns) | {"effect": 0.0}]
        rows += [pair | record | totals for record in records]
    return pd.DataFrame(rows)
