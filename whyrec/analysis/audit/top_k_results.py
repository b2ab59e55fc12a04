"""The ranking pass of an audit. Its result is a small table, which is stored with the run."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whyrec.context import RunContext
from whyrec.errors import WhyRecError
from whyrec.evaluation.holdout import TopKProtocol
from whyrec.evaluation.top_k import select_top_k_lists, validate_k
from whyrec.models.policy import compute_popularity_offsets
from whyrec.recommend.batch import map_user_blocks
from whyrec.run_statistics.ranker import Ranker, Variant
from whyrec.store import analyses

DEFAULT_K, MAX_K = 10, 100
MAX_SAMPLED_PAIRS, MIN_SAMPLED_USERS = 4_000_000, 30
"""By default, users are sampled to fit this number of pairs, down to this number of users."""


class TopKResults(NamedTuple):
    users: np.ndarray
    items: np.ndarray
    """[users, k]: the padded lists, as `Run.recommend` returns them."""
    hits: np.ndarray
    """[users, k]: whether each entry of the holdout model's list is a held-out positive."""
    popular_hits: np.ndarray
    """The same for the popularity baseline."""


def sample_users(context: RunContext, users: int | str | None) -> np.ndarray:
    """Return the sorted indices of a fixed sample; `users` is the argument of `Run.audit`."""
    user_count = len(context.data.users)
    if users is None:
        users = max(MAX_SAMPLED_PAIRS // len(context.data.items), MIN_SAMPLED_USERS)
    elif users == "all":
        users = user_count
    if not isinstance(users, int | np.integer) or users < 1:
        raise WhyRecError(f"users must be 'all' or a whole number from 1 up, not {users!r}.")
    return np.sort(np.random.RandomState(0).permutation(user_count)[:users])


def rank_with_penalties(
    ranker: Ranker,
    protocol: TopKProtocol,
    users: np.ndarray,
    k: int,
    job_size: int,
    penalties: Sequence[float] = (0.0,),
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return, per popularity penalty, the lists of `users` and the holdout model's hits."""

    def build_variants(fit: Ranker, candidate_mask: np.ndarray) -> list[Variant]:
        means = fit.item_means if any(penalties) else np.zeros(fit.item_count)
        return [Variant(candidate_mask, compute_popularity_offsets(means, p)) for p in penalties]

    holdout_ranker = ranker.holdout_ranker
    variants = build_variants(ranker, ranker.stack_unseen_masks(users))
    holdout_variants = build_variants(holdout_ranker, protocol.get_candidate_mask(users))
    if holdout_ranker is ranker:
        results = ranker.rank_variants(users, variants + holdout_variants, k, job_size)
    else:
        results = ranker.rank_variants(users, variants, k, job_size)
        results += holdout_ranker.rank_variants(users, holdout_variants, k, job_size)
    pairs = zip(results[: len(penalties)], results[len(penalties) :], strict=True)
    return [(lists.items, protocol.mark_hits(users, holdout.items)) for lists, holdout in pairs]


def _rank_block(context: RunContext, users: np.ndarray, k: int, job_size: int) -> pd.DataFrame:
    protocol = context.top_k_protocol
    [(items, hits)] = rank_with_penalties(context.ranker, protocol, users, k, job_size)
    candidate_mask = protocol.get_candidate_mask(users)
    popular_items = select_top_k_lists(protocol.training_counts, candidate_mask, k).items
    columns = {
        "item": items.astype(np.int32),
        "hit": hits,
        "popular_hit": protocol.mark_hits(users, popular_items),
    }
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def get_table_name(k: int, users: np.ndarray) -> str:
    return f"audit-{k}-{len(users)}"


def get_top_k_table(context: RunContext, k: int, users: np.ndarray, **options: Any) -> pd.DataFrame:
    def compute_table() -> pd.DataFrame:
        tables = map_user_blocks(
            context, partial(_rank_block, k=k, job_size=len(users)), users, **options
        )
        return pd.concat(tables, ignore_index=True)

    name = get_table_name(k, users)
    return analyses.read_or_compute_table(context.directory, name, compute_table)


def get_top_k_results(
    context: RunContext, k: int, users: np.ndarray, **options: Any
) -> TopKResults:
    """Read or compute the lists of `users`; `options` go to `map_user_blocks`."""
    validate_k(k)
    if k > MAX_K:
        raise WhyRecError(f"k must be at most {MAX_K} for an audit, not {k:,}.")
    # A shorter list is a prefix of the default one, so both share a stored table.
    table = get_top_k_table(context, max(k, DEFAULT_K), users, **options)
    arrays = (table[column].to_numpy().reshape(len(users), -1)[:, :k] for column in table)
    return TopKResults(users, *arrays)
