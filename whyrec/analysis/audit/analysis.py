"""The tables and metrics of an audit. Each is computed on first access."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from whyrec.analysis.audit import exposure
from whyrec.analysis.audit.top_k_results import DEFAULT_K, get_top_k_results, sample_users
from whyrec.context import RunContext
from whyrec.errors import UnknownNameError
from whyrec.evaluation.cohorts import MIN_COHORT_SIZE, assign_cohorts, compare_cohorts
from whyrec.evaluation.list_metrics import (
    compute_exposure_metrics,
    compute_personalisation,
    count_exposures,
)
from whyrec.evaluation.metrics import compute_ndcg, compute_recall
from whyrec.evaluation.top_k import PADDING_INDEX
from whyrec.recommend.batch import build_list_table

BEST_SELLER_SHARE = 0.05
"""The most popular share of the catalogue, which counts as best-sellers."""
COLLAPSED_SHARE = 0.8
"""A model is collapsed if one ranking for all users reproduces this share of its entries."""
MEASURES = ("ndcg", "recall", "best_sellers")
"""The columns of `users` by which cohorts can be compared."""


class AuditAnalysis:
    """The top-`k` lists of a sample of `users`. `Audit` documents the tables."""

    def __init__(
        self,
        context: RunContext,
        k: int = DEFAULT_K,
        users: int | str | None = None,
        **options: Any,
    ) -> None:
        self.context, self.k = context, k
        self.top_k_results = get_top_k_results(context, k, sample_users(context, users), **options)
        self.user_indices = self.top_k_results.users

    @property
    def is_sample(self) -> bool:
        return len(self.user_indices) < len(self.context.data.users)

    @cached_property
    def lists(self) -> pd.DataFrame:
        return build_list_table(self.context, self.user_indices, self.top_k_results.items)

    @property
    def latest_lists(self) -> pd.DataFrame:
        """The rows of `lists` that belong to each user's latest list."""
        return self.lists

    @property
    def relevant_counts(self) -> np.ndarray:
        """Per audited user, the number of held-out positives."""
        return self.context.top_k_protocol.relevant_counts[self.user_indices]

    @cached_property
    def users(self) -> pd.DataFrame:
        context, results = self.context, self.top_k_results
        relevant_counts = self.relevant_counts
        table = pd.DataFrame({"user_id": context.data.users.index[results.users]})
        for prefix, hits in (("", results.hits), ("popularity_", results.popular_hits)):
            table[f"{prefix}recall"] = compute_recall(hits, relevant_counts)
            table[f"{prefix}ndcg"] = compute_ndcg(hits, relevant_counts)
        best_seller_shares = self._compute_best_seller_shares(self.lists)
        return table.assign(
            best_sellers=table["user_id"].map(best_seller_shares), held_out=relevant_counts
        )

    def _compute_best_seller_shares(self, lists: pd.DataFrame) -> pd.Series:
        """Return, per user id, the share of best-sellers among their entries in `lists`."""
        order = np.argsort(-self.context.item_statistics.item_user_counts, kind="stable")
        best_sellers = order[: max(1, round(BEST_SELLER_SHARE * len(order)))]
        is_best_seller = lists["item_id"].isin(self.context.data.items.index[best_sellers])
        return is_best_seller.groupby(lists["user_id"]).mean()

    @property
    def evaluated_user_count(self) -> int:
        """The number of audited users with a held-out positive."""
        return int(self.users["ndcg"].count())

    @cached_property
    def metrics(self) -> dict[str, float]:
        columns = ["recall", "ndcg", "popularity_recall", "popularity_ndcg"]
        accuracy = {f"{column}@{self.k}": float(self.users[column].mean()) for column in columns}
        metrics = accuracy if self.evaluated_user_count else {}
        for prefix, lists, latest_lists in (
            ("", self.lists, self.latest_lists),
            ("popularity_", self.popularity_lists, self.popularity_lists),
        ):
            diversity = compute_exposure_metrics(lists, self.context.data.items.index)
            if latest_lists["user_id"].nunique() > 1:
                diversity["personalisation"] = compute_personalisation(latest_lists)
            diversity["best_sellers"] = float(self._compute_best_seller_shares(lists).mean())
            metrics |= {prefix + name: value for name, value in diversity.items()}
        return metrics

    def _build_unpersonalised_lists(self, item_scores: np.ndarray) -> pd.DataFrame:
        """Return the lists of a model that gives every user the same `item_scores`."""
        ranker, order = self.context.ranker, np.argsort(-item_scores, kind="stable")
        items = np.full((len(self.user_indices), min(self.k, len(order))), PADDING_INDEX)
        for row, user in zip(items, self.user_indices, strict=True):
            head = order[: self.k + len(ranker.get_user_rows(user))]
            top_items = head[ranker.get_unseen_mask(user)[head]][: self.k]
            row[: len(top_items)] = top_items
        return build_list_table(self.context, self.user_indices, items)

    @cached_property
    def popularity_lists(self) -> pd.DataFrame:
        """The audited users' lists of the most popular items that they do not have."""
        return self._build_unpersonalised_lists(self.context.item_statistics.item_user_counts)

    @cached_property
    def unpersonalised_share(self) -> float:
        """The share of the entries that one ranking by exposure rate, for all users, reproduces."""
        rates = self.items["shown"] / self.items["eligible"].clip(lower=1)
        shared_lists = self._build_unpersonalised_lists(rates.to_numpy())
        shared_entries = self.latest_lists.merge(shared_lists, on=["user_id", "item_id"])
        return len(shared_entries) / max(len(self.latest_lists), 1)

    @property
    def is_collapsed(self) -> bool:
        """Whether the lists differ mainly in what each user already has."""
        # With few users or little choice, any lists are nearly the same.
        has_choice = self.items["eligible"].sum() >= 2 * len(self.lists)
        has_enough_users = len(self.user_indices) >= MIN_COHORT_SIZE
        return bool(
            has_choice and has_enough_users and self.unpersonalised_share >= COLLAPSED_SHARE
        )

    @cached_property
    def cohort_members(self) -> pd.DataFrame:
        """A row of user_id, field and value for each cohort of each audited user."""
        return assign_cohorts(self.context.model.holdout_model.split, self.user_indices)

    def compare_cohorts(self, measure: str = "ndcg", field: str | None = None) -> pd.DataFrame:
        if measure not in MEASURES:
            raise UnknownNameError("measure", measure, MEASURES)
        table = compare_cohorts(self.users.set_index("user_id")[measure], self.cohort_members)
        if field is None:
            return table
        if field not in set(table["field"]):
            raise UnknownNameError("user field", field, table["field"].unique())
        return table[table["field"] == field].reset_index(drop=True)

    def count_eligible_lists(self) -> np.ndarray:
        """Return, per item, the number of lists whose user did not have it."""
        users, items = self.context.data.pairs
        is_seen = self.context.ranker.seen_row_mask & np.isin(users, self.user_indices)
        seen_counts = np.bincount(items[is_seen], minlength=len(self.context.data.items))
        policy = self.context.model.policy
        is_eligible = policy.constraints.eligible_mask if policy else True
        return (len(self.user_indices) - seen_counts) * is_eligible

    @cached_property
    def items(self) -> pd.DataFrame:
        exposure_counts = count_exposures(self.lists, self.context.data.items.index)
        eligible_counts = np.maximum(self.count_eligible_lists(), exposure_counts)
        return exposure.compute_item_exposure(self.context, exposure_counts, eligible_counts)

    @cached_property
    def values(self) -> pd.DataFrame:
        return exposure.compute_value_exposure(self.context, self.items)

    def select_item_outliers(self, count: int) -> pd.DataFrame:
        deviations = self.items["shown"] - self.items["expected"]
        return exposure.select_outliers(self.items, deviations, count)

    def select_value_outliers(self, count: int) -> pd.DataFrame:
        deviations = self.values["shown_share"] - self.values["chosen_share"]
        return exposure.select_outliers(self.values, deviations, count)
