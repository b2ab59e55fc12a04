"""The lists of many users, computed in blocks so that memory does not grow with users × items."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from whyrec.context import RunContext
from whyrec.data.vocabulary import lookup_indices
from whyrec.evaluation.top_k import PADDING_INDEX, split_into_blocks, validate_k
from whyrec.explain import bulk
from whyrec.progress import ProgressCallback, ignore_progress

type Annotator = Callable[[RunContext, pd.DataFrame], pd.DataFrame]
"""Adds columns to a block's lists. It runs in the workers, so it must be picklable."""

_MIN_PAIRS_PER_WORKER = 1_500_000
_PAIRS_PER_ANNOTATION = 3_000
_MAX_RETRIEVAL_BLOCK_USERS, _RETRIEVAL_SPEEDUP = 128, 7


def map_user_blocks(
    context: RunContext,
    function: Callable[[RunContext, np.ndarray], pd.DataFrame],
    users: np.ndarray,
    progress: ProgressCallback = ignore_progress,
    workers: int | None = None,
    scheduler: str | None = None,
    extra_pairs: int = 0,
) -> Iterator[pd.DataFrame]:
    """Yield `function(context, block)` for consecutive blocks of `users`.

    `extra_pairs` is the number of pairs that `function` scores per user besides the catalogue.
    """
    pairs_per_user = len(context.data.items) + extra_pairs
    blocks = split_into_blocks(users, pairs_per_user)
    if context.ranker.uses_retrieval(len(users)):
        blocks = split_into_blocks(users, pairs_per_user, _MAX_RETRIEVAL_BLOCK_USERS)
        pairs_per_user = len(context.data.items) // _RETRIEVAL_SPEEDUP + extra_pairs
    useful_workers = len(users) * pairs_per_user // _MIN_PAIRS_PER_WORKER
    tables = bulk.map_run_tasks(context, function, blocks, workers, scheduler, useful_workers)
    names = context.names
    step = f"ranking every {names.get_noun('item')} for {len(users):,} {names.get_plural('user')}"
    return bulk.report_progress(tables, len(blocks), step, progress)


def build_list_table(context: RunContext, users: np.ndarray, items: np.ndarray) -> pd.DataFrame:
    """Return user_id, rank and item_id for the padded lists `items` [users, k]."""
    rows, positions = np.nonzero(items != PADDING_INDEX)
    user_ids = context.data.users.index[users[rows]]
    item_ids = context.data.items.index[items[rows, positions]]
    return pd.DataFrame({"user_id": user_ids, "rank": positions + 1, "item_id": item_ids})


def _rank_block(
    context: RunContext,
    users: np.ndarray,
    k: int,
    include_seen: bool,
    annotate: Annotator | None,
    job_size: int,
) -> pd.DataFrame:
    candidate_mask = context.ranker.stack_unseen_masks(users) | include_seen
    items, outputs = context.ranker.rank_users(users, candidate_mask, k, job_size)
    table = build_list_table(context, users, items)
    table["score"] = context.scale.to_score(outputs[items != PADDING_INDEX])
    return annotate(context, table) if annotate else table


def iterate_lists(
    context: RunContext,
    k: int,
    user_ids: Iterable[object] | None = None,
    include_seen: bool = False,
    annotate: Annotator | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Iterator[pd.DataFrame]:
    """Yield user_id, rank, item_id and score for a block of `user_ids` at a time."""
    validate_k(k)
    users = np.arange(len(context.data.users))
    if user_ids is not None:
        users = pd.unique(lookup_indices(context.data, "user", user_ids))
    k = min(k, len(context.data.items))
    function = partial(
        _rank_block, k=k, include_seen=include_seen, annotate=annotate, job_size=len(users)
    )
    extra_pairs = k * _PAIRS_PER_ANNOTATION if annotate else 0
    return map_user_blocks(context, function, users, progress, workers, scheduler, extra_pairs)
