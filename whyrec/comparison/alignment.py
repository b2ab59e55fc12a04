"""Matching the users, items and interactions of different datasets by id."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from whyrec.analysis.overview.samples import PAIR_COLUMNS
from whyrec.context import RunContext
from whyrec.data.dataset import SIDES, Dataset, Side
from whyrec.data.dataset_names import DEFAULT_NAME
from whyrec.data.vocabulary import lookup_indices
from whyrec.evaluation.top_k import PADDING_INDEX, split_into_blocks
from whyrec.explain.edits import Edits, build_profile
from whyrec.progress import ProgressCallback, ignore_progress


def intersect_ids(side: Side, datasets: Sequence[Dataset]) -> pd.Index:
    """The ids that all `datasets` have, in the order of the first."""
    ids = datasets[0].get_table(side).index
    for data in datasets[1:]:
        ids = ids[ids.isin(data.get_table(side).index)]
    return ids


def have_same_unit(first: RunContext, second: RunContext) -> bool:
    """Whether the runs' outputs can be subtracted. Each plain score has its own unit."""
    return first.id == second.id or first.scale.kind == second.scale.kind != "score"


def are_related(first: Dataset, second: Dataset) -> bool:
    """Whether equal ids denote the same entities; unrelated datasets often share ids 1, 2, 3.

    That holds if the names are equal, or most item attributes, or most interactions.
    """
    if first.fingerprint == second.fingerprint:
        return True
    users, items = (intersect_ids(side, (first, second)) for side in SIDES)
    if users.empty or items.empty:
        return False
    if first.name == second.name != DEFAULT_NAME:
        return True
    columns = first.items.columns.intersection(second.items.columns)
    first_items, second_items = (d.items.loc[items, columns].fillna("") for d in (first, second))
    if len(columns) and (first_items == second_items).all(axis=1).mean() > 0.5:
        return True
    smaller, larger = sorted((first, second), key=lambda data: len(data.interactions))
    shared_pairs = smaller.interactions[PAIR_COLUMNS].merge(larger.interactions[PAIR_COLUMNS])
    # The density is the overlap that is expected by chance.
    density = len(larger.interactions) / len(larger.users) / len(larger.items)
    return len(shared_pairs) / len(smaller.interactions) >= (1 + density) / 2


def are_versions(first: Dataset, second: Dataset) -> bool:
    """Whether related datasets differ in content, and not only in how they were read."""
    if first.fingerprint == second.fingerprint:
        return False
    return first.name == second.name or not diff_interactions(first, second).empty


def diff_interactions(before: Dataset, after: Dataset) -> pd.DataFrame:
    """user_id, item_id, the latest `value`, and the `change`: `new`, `gone` or `revised`."""
    old, new = (
        rows[PAIR_COLUMNS].assign(value=rows.get("rating", rows.get("label", np.nan)))
        for rows in (before.interactions, after.interactions)
    )
    table = old.merge(new, "outer", PAIR_COLUMNS, suffixes=("_old", ""), indicator=True)
    is_revised = (table["value"] - table["value_old"]).abs() > 0
    conditions = [table["_merge"] == "right_only", table["_merge"] == "left_only", is_revised]
    table["change"] = np.select(conditions, ["new", "gone", "revised"], "")
    columns = [*PAIR_COLUMNS, "value", "change"]
    return table.loc[table["change"] != "", columns].reset_index(drop=True)


class SharedCatalogue:
    """The users and items that all `contexts` have. Arrays are indexed by position in `items`.

    Attributes:
        item_indices: Per context, its own index of each shared item.
    """

    def __init__(self, contexts: Sequence[RunContext]) -> None:
        datasets = [context.data for context in contexts]
        self.contexts = contexts
        self.users, self.items = (intersect_ids(side, datasets) for side in SIDES)
        self.item_indices = {c: lookup_indices(c.data, "item", self.items) for c in contexts}

    def sample_users(self, count: int) -> pd.Index:
        """Sample by the hash of the id, which is independent of the order of the contexts."""
        return self.users[np.sort(pd.util.hash_array(self.users.to_numpy()).argsort()[:count])]

    def get_candidate_mask(self, users: Sequence[str] | pd.Index) -> np.ndarray:
        """[users, items]: whether the item is unseen by the user in every dataset."""
        masks = [
            context.ranker.stack_unseen_masks(lookup_indices(context.data, "user", users))[:, items]
            for context, items in self.item_indices.items()
        ]
        return np.logical_and.reduce(masks)

    def score_items(self, context: RunContext, user: str, edits: Edits) -> np.ndarray:
        profile = build_profile(context.model, "user", user, edits)
        return context.ranker.score_catalogue(profile)[self.item_indices[context]]

    def rank_items(
        self, users: pd.Index, k: int, progress: ProgressCallback = ignore_progress
    ) -> np.ndarray:
        """[contexts, users, k]: each run's top items among the same candidates."""
        lists = np.full((len(self.contexts), len(users), k), PADDING_INDEX)
        for rows in split_into_blocks(np.arange(len(users)), len(self.items)):
            progress(rows[0] / len(users), f"ranking every item for {len(users):,} users")
            shared_mask = self.get_candidate_mask(users[rows])
            for index, context in enumerate(self.contexts):
                mask = np.zeros((len(rows), len(context.data.items)), bool)
                mask[:, self.item_indices[context]] = shared_mask
                user_indices = lookup_indices(context.data, "user", users[rows])
                items = context.ranker.rank_users(user_indices, mask, k).items
                # `get_indexer` maps the padding to −1, which is PADDING_INDEX.
                positions = pd.Index(self.item_indices[context]).get_indexer(
                    pd.Index(items.ravel())
                )
                lists[index, rows] = positions.reshape(items.shape)
        return lists


def compute_replaced_shares(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Per list of `before`, the share of its items that `after` lacks; NaN if it is empty."""
    is_item = before != PADDING_INDEX
    is_retained = np.array([np.isin(old, new) for old, new in zip(before, after, strict=True)])
    return (pd.Series((is_item & ~is_retained).sum(1)) / is_item.sum(1)).to_numpy()
