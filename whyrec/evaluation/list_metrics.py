"""Exposure and diversity metrics of `lists`: a table with a row per user_id and item_id."""

import numpy as np
import pandas as pd


def count_exposures(lists: pd.DataFrame, item_ids: pd.Index) -> np.ndarray:
    """Return the number of `lists` that contain each of `item_ids`."""
    return lists["item_id"].value_counts().reindex(item_ids, fill_value=0).to_numpy()


def count_head_items(counts: np.ndarray) -> int:
    """Return the smallest number of items whose exposure `counts` make up half of the total."""
    return int(np.searchsorted(np.cumsum(np.sort(counts)[::-1]), counts.sum() / 2)) + 1


def compute_gini(counts: np.ndarray) -> float:
    """Return the Gini coefficient: 0 for equal `counts`, and near 1 if only one is nonzero."""
    size = len(counts)
    weights = 2 * np.arange(size) - size + 1
    return float(weights @ np.sort(counts).astype(float) / max(size * counts.sum(), 1))


def compute_exposure_metrics(lists: pd.DataFrame, item_ids: pd.Index) -> dict[str, float]:
    """Return the share of `item_ids` that are in any list, and the Gini coefficient of exposure."""
    counts = count_exposures(lists, item_ids)
    return {"coverage": float(np.mean(counts > 0)), "concentration": compute_gini(counts)}


def compute_personalisation(lists: pd.DataFrame) -> float:
    """Return 1 minus the mean cosine similarity of two users' lists, with one list per user."""
    user_count = lists["user_id"].nunique()
    lengths = lists.groupby("user_id")["item_id"].transform("size")
    # The squared norm of a sum of unit vectors is the sum of their pairwise cosines.
    vector_sum = (lengths**-0.5).groupby(lists["item_id"]).sum()
    cosine_sum = (vector_sum**2).sum() - user_count
    return float(1 - cosine_sum / (user_count * (user_count - 1)))
