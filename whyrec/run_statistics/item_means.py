"""Every item's output for everyone."""

import numpy as np
import pandas as pd

from whyrec.run_statistics.baseline import Baseline
from whyrec.run_statistics.retrieval import Retriever

MAX_EXACT_PAIRS = 500_000
"""Beyond this number of pairs, a model's first stage estimates the means."""
MAX_PAIRS, MIN_USERS = 1_200_000, 8
"""Without a first stage, users are sampled to fit this number of pairs, down to this number."""
_CALIBRATION_ITEM_COUNT = 16


def compute_item_means(baseline: Baseline, retriever: Retriever) -> np.ndarray:
    """Return each item's mean output for the background users."""
    model, background, item_count = baseline.model, baseline.background, retriever.target_count
    weights = pd.Series(background.weights).groupby(background.users, sort=False).sum()
    if len(weights) * item_count > MAX_EXACT_PAIRS and retriever.is_available:
        return _estimate_with_first_stage(baseline, retriever)
    weights, items = weights.head(max(MAX_PAIRS // item_count, MIN_USERS)), np.arange(item_count)
    means = np.zeros(item_count)
    for user, weight in (weights / weights.sum()).items():
        means += weight * model.score_pairs(np.array([user]), items).astype(float)
    return means


def _estimate_with_first_stage(baseline: Baseline, retriever: Retriever) -> np.ndarray:
    """Extrapolate from the anchors' exact outputs to all background users."""
    model, background, index = baseline.model, baseline.background, retriever.get_index()
    vectors = retriever.compute_vectors("user", model.get_profiles("user", background.users))
    means = index.target_vectors @ (background.weights @ vectors).astype(np.float32) + index.biases
    # The first stage omits each user's constant, so a few exact means set the level.
    items = background.items[:_CALIBRATION_ITEM_COUNT]
    exact_means = [baseline.compute_item_mean(model.get_profile("item", item)) for item in items]
    return means + np.mean(exact_means - means[items])
