"""An audit of the lists that were really served, read from a log."""

from functools import cached_property

import numpy as np
import pandas as pd

from whyrec.analysis.audit.analysis import AuditAnalysis
from whyrec.analysis.audit.top_k_results import TopKResults
from whyrec.context import RunContext
from whyrec.data.dataset import SIDES, Dataset
from whyrec.data.times import get_first_times
from whyrec.data.vocabulary import lookup_indices
from whyrec.errors import WhyRecError
from whyrec.evaluation.top_k import validate_k
from whyrec.explain.edits import Edits, build_profile
from whyrec.ingest.formats.tables import TableSource
from whyrec.ingest.pair_table import read_pair_table
from whyrec.notices import logger

MAX_CHECKED_PAIRS, MIN_CHECKED_LISTS = 250_000, 10
"""Lists are sampled for the comparison with the model to fit this number of pairs."""
SCORE_TOLERANCE = 0.01
"""A logged score differs if it is off by more than this share of the range of scores."""


class ServedAudit(AuditAnalysis):
    """The lists in `source`, cut to their top `k`. A list is one user's rows with one timestamp.

    Attributes:
        lists: user_id, rank, item_id, list_id, and any timestamp (in seconds) and score.
        unknown_row_count: The number of rows that were dropped for an id that the run lacks.
    """

    def __init__(self, context: RunContext, source: TableSource, k: int | None = None) -> None:
        log = read_pair_table(source, numeric_columns=("rank", "score"), name="lists")
        lists = _assign_ranks(log.filter(["user_id", "item_id", "rank", "timestamp", "score"]))
        is_known = _find_known_rows(context.data, lists)
        self.context, self.unknown_row_count = context, int((~is_known).sum())
        self.k = int(lists["rank"].max()) if k is None else k
        validate_k(self.k)
        self.lists = lists[is_known & (lists["rank"] <= self.k)].reset_index(drop=True)
        if self.lists.empty:
            raise WhyRecError(f"lists has no known entry with a rank of at most k={self.k}.")
        self.user_indices = np.unique(lookup_indices(context.data, "user", self.lists["user_id"]))

    @property
    def is_sample(self) -> bool:
        return False

    @property
    def relevant_counts(self) -> np.ndarray:
        """All 0, because a log does not say which interactions its lists were made without."""
        return np.zeros(len(self.user_indices), int)

    @cached_property
    def top_k_results(self) -> TopKResults:
        no_entries = np.zeros((len(self.user_indices), 1), int)
        return TopKResults(self.user_indices, no_entries, no_entries, no_entries)

    @cached_property
    def list_index(self) -> pd.DataFrame:
        """user_id and any timestamp, indexed by list_id, in ascending order of time per user."""
        return self.lists.groupby("list_id").first().filter(["user_id", "timestamp"])

    @cached_property
    def latest_lists(self) -> pd.DataFrame:
        list_ids = self.list_index.drop_duplicates("user_id", keep="last").index
        return self.lists[self.lists["list_id"].isin(list_ids)]

    @property
    def uses_time(self) -> bool:
        """Whether both the log and the dataset have timestamps, so that `as_of` applies."""
        return "timestamp" in self.lists and get_first_times(self.context.data) is not None

    def count_eligible_lists(self) -> np.ndarray:
        data, is_seen = self.context.data, self.context.ranker.seen_row_mask
        users, items = (side[is_seen] for side in data.pairs)
        list_users = lookup_indices(data, "user", self.list_index["user_id"])
        list_counts = np.bincount(list_users, minlength=len(data.users))[users]
        if self.uses_time and (times := get_first_times(data)) is not None:
            # Complex numbers sort by their real part first, so this searches by (user, time).
            keys = np.sort(list_users + 1j * self.list_index["timestamp"].to_numpy())
            first_later = np.searchsorted(keys, users + 1j * np.nan_to_num(times[is_seen]), "right")
            list_counts = np.searchsorted(keys.real, users, "right") - first_later
        return len(list_users) - np.bincount(items, list_counts, len(data.items)).astype(int)

    def get_edits(self, list_id: int) -> Edits:
        """Return the edits that show the model only the interactions before the list's time."""
        return Edits().with_time(self.list_index["timestamp"][list_id] if self.uses_time else None)

    def check_list(self, list_id: int) -> pd.DataFrame:
        """Return the list's entries beside the model's view of them at that time.

        The added columns are `model_score`, `model_rank` among the items that the user did not
        have, `is_rank_estimated`, `seen`, `model_would_list` and `score_differs`.
        """
        context, ranker, scale = self.context, self.context.ranker, self.context.scale
        entries, edits = self.lists[self.lists["list_id"] == list_id], self.get_edits(list_id)
        profile = build_profile(context.model, "user", entries["user_id"].iloc[0], edits)
        items = lookup_indices(context.data, "item", entries["item_id"])
        unseen_mask = ranker.get_unseen_mask(profile.origin, edits)
        outputs = ranker.score_items(profile, items)
        top_items, _ = ranker.select_top_items(profile, unseen_mask, int(entries["rank"].max()))
        ranks = [
            ranker.compute_list_rank(profile, item, output, unseen_mask)
            for item, output in zip(items, outputs, strict=True)
        ]
        scores = scale.to_score(outputs)
        logged_scores = entries["score"].to_numpy() if "score" in entries else np.nan
        # A log may hold either the displayed score or the raw output.
        errors = np.minimum(abs(logged_scores - scores), abs(logged_scores - outputs))
        return entries.assign(
            model_score=scores,
            model_rank=[rank.position for rank in ranks],
            is_rank_estimated=[rank.is_estimated for rank in ranks],
            seen=~unseen_mask[items],
            model_would_list=np.isin(items, top_items),
            score_differs=errors > SCORE_TOLERANCE * (scale.high - scale.low),
        )

    def check_user(self, user_id: str) -> pd.DataFrame:
        """Return `check_list` of each of the user's lists."""
        list_ids = self.list_index.index[self.list_index["user_id"] == user_id]
        if list_ids.empty:
            raise WhyRecError(f"lists has no row of the user {user_id!r}.")
        return pd.concat(map(self.check_list, list_ids), ignore_index=True)

    @cached_property
    def checked_entries(self) -> pd.DataFrame:
        """`check_list` of all lists, or of a fixed sample of them if they are many."""
        count = max(MAX_CHECKED_PAIRS // len(self.context.data.items), MIN_CHECKED_LISTS)
        list_ids = np.random.RandomState(0).permutation(self.list_index.index)[:count]
        return pd.concat(map(self.check_list, np.sort(list_ids)), ignore_index=True)


def _assign_ranks(log: pd.DataFrame) -> pd.DataFrame:
    """Validate `log`, and return it sorted, with `list_id` and a `rank` that starts from 1."""
    if log.empty:
        raise WhyRecError("lists has no rows.")
    log = log.drop(columns=[column for column in log if log[column].isna().all()])
    keys = ["user_id", "timestamp"] if "timestamp" in log else ["user_id"]

    def refuse_rows(is_invalid: pd.Series, problem: str) -> None:
        if is_invalid.any():
            row = log[is_invalid].iloc[0]
            pair = f"user {row['user_id']!r} and item {row['item_id']!r}"
            raise WhyRecError(f"In lists, the row of {pair} {problem}.")

    if "timestamp" in log:
        refuse_rows(log["timestamp"].isna(), "has no timestamp")
        # A list that was viewed twice at one time is logged twice.
        log = log.drop_duplicates()
    hint = "Give each of a user's lists its own timestamp"
    refuse_rows(log.duplicated([*keys, "item_id"]), f"repeats an item of its list. {hint}")
    list_ids = log.groupby(keys).ngroup()
    if "rank" in log:
        is_valid = log["rank"].between(0, 2**31) & (log["rank"] % 1 == 0)
        refuse_rows(~is_valid, "has a rank that is no whole number from 0 up")
        refuse_rows(log.duplicated([*keys, "rank"]), f"repeats a rank of its list. {hint}")
        ranks = log["rank"] + (log["rank"].min() == 0)
    else:
        scores = log.get("score", pd.Series(0, log.index)).groupby(list_ids)
        ranks = scores.rank("first", ascending=False, na_option="bottom")
    lists = log.assign(rank=ranks.astype(int), list_id=list_ids).sort_values(["list_id", "rank"])
    return lists.filter(["user_id", "rank", "item_id", "timestamp", "score", "list_id"])


def _find_known_rows(data: Dataset, lists: pd.DataFrame) -> pd.Series:
    """Return whether `data` has both ids of each row. A log of mostly other ids is refused."""
    is_known = pd.Series(True, lists.index)
    for side in SIDES:
        is_unknown = ~lists[f"{side}_id"].isin(data.get_table(side).index)
        if is_unknown.any():
            message = (
                f"{is_unknown.sum():,} of the {len(lists):,} rows of lists have an unknown {side}, "
                f"such as {lists[f'{side}_id'][is_unknown].iloc[0]!r}."
            )
            if is_unknown.mean() >= 0.5:
                raise WhyRecError(f"{message} The log must use the ids of the dataset {data.name}.")
            logger.warning(f"{message} They are left out.")
        is_known &= ~is_unknown
    return is_known
