"""Accuracy metrics, as functions of arrays.

They are tested against scikit-learn, which is not imported here because of its start-up time.
"""

import numpy as np
import pandas as pd

from whyrec.models.scale import to_probability

LOWER_IS_BETTER = {"log_loss", "ece", "rmse", "mae"}
METRIC_LABELS = {
    "auc": "AUC",
    "ndcg@5": "Sampled NDCG@5",
    "ndcg@10": "Sampled NDCG@10",
    "log_loss": "Log loss",
    "ece": "Calibration error",
    "rmse": "RMSE",
    "mae": "MAE",
    "recall@10": "Recall@10",
    "catalogue_ndcg@10": "NDCG@10",
    "mrr@10": "MRR@10",
    "hr@10": "HR@10",
}


def select_headline_metrics(metrics: dict[str, float]) -> list[str]:
    """Return the names of the whole-catalogue metrics, or else the first name in `metrics`."""
    names: list[str] = [name for name in ("recall@10", "catalogue_ndcg@10") if name in metrics]
    return names or list(metrics)[:1]


def format_headline_metrics(metrics: dict[str, float], popularity: dict[str, float]) -> str:
    """Format `metrics` beside those of `popularity`, as in "RMSE 0.912 (popularity 1.019)"."""
    return ", ".join(
        f"{METRIC_LABELS.get(name, name)} {metrics[name]:.3f}"
        + (f" (popularity {popularity[name]:.3f})" if name in popularity else "")
        for name in select_headline_metrics(metrics)
    )


def compute_auc(labels: np.ndarray, scores: np.ndarray) -> float:
    """Return the probability that a positive outscores a negative; a tie counts as one half."""
    positive_count = int(labels.sum())
    negative_count = len(labels) - positive_count
    if not positive_count or not negative_count:
        return float("nan")
    rank_sum = pd.Series(scores).rank().to_numpy()[labels > 0].sum()
    u_statistic = rank_sum - positive_count * (positive_count + 1) / 2
    return float(u_statistic / positive_count / negative_count)


def compute_log_loss(labels: np.ndarray, log_odds: np.ndarray) -> float:
    return float(np.mean(np.logaddexp(0, log_odds.astype(float)) - labels * log_odds))


def compute_calibration_error(
    labels: np.ndarray, probabilities: np.ndarray, bin_count: int = 15
) -> float:
    """Return the expected calibration error over `bin_count` bins of equal width."""
    bins = np.minimum((probabilities * bin_count).astype(int), bin_count - 1)
    return float(np.abs(np.bincount(bins, probabilities - labels)).sum() / len(labels))


def compute_ndcg(gains: np.ndarray, relevant_counts: np.ndarray) -> np.ndarray:
    """Return each user's NDCG from `gains` [users, k]; NaN where `relevant_counts` is 0."""
    k = gains.shape[1]
    discounts = 1 / np.log2(np.arange(k) + 2)
    ideal_dcg = np.append(np.nan, np.cumsum(discounts))[np.minimum(relevant_counts, k)]
    return (gains * discounts).sum(1) / ideal_dcg


def compute_recall(hits: np.ndarray, relevant_counts: np.ndarray) -> np.ndarray:
    """Return each user's recall from `hits` [users, k]; NaN where `relevant_counts` is 0."""
    return hits.sum(1) / np.where(relevant_counts > 0, relevant_counts, np.nan)


def compute_sampled_ndcg(
    users: np.ndarray, labels: np.ndarray, scores: np.ndarray, k: int
) -> float:
    """Return the mean NDCG@`k` over each user's own rows. Tied rows get their mean label."""
    if not labels.any():
        return float("nan")
    order = np.lexsort((-scores, users))
    users, labels, scores = users[order], labels[order], scores[order]
    starts_user = np.r_[True, users[1:] != users[:-1]]
    user_groups = np.cumsum(starts_user) - 1
    tie_groups = np.cumsum(starts_user | np.r_[True, scores[1:] != scores[:-1]]) - 1
    mean_labels = (np.bincount(tie_groups, labels) / np.bincount(tie_groups))[tie_groups]
    positions = np.arange(len(users)) - np.flatnonzero(starts_user)[user_groups]
    in_top_k = positions < k
    gains = np.zeros((starts_user.sum(), k))
    gains[user_groups[in_top_k], positions[in_top_k]] = mean_labels[in_top_k]
    return float(np.nanmean(compute_ndcg(gains, np.bincount(user_groups, labels).astype(int))))


def compute_ranking_metrics(
    users: np.ndarray, labels: np.ndarray, outputs: np.ndarray
) -> dict[str, float]:
    return {
        "auc": compute_auc(labels, outputs),
        "ndcg@5": compute_sampled_ndcg(users, labels, outputs, 5),
        "ndcg@10": compute_sampled_ndcg(users, labels, outputs, 10),
        "log_loss": compute_log_loss(labels, outputs),
        "ece": compute_calibration_error(labels, to_probability(outputs)),
    }


def compute_rating_metrics(ratings: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    errors = scores.astype(float) - ratings
    return {"rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(np.mean(np.abs(errors)))}


def compute_top_k_metrics(hits: np.ndarray, relevant_counts: np.ndarray) -> dict[str, float]:
    """Return the means over users; `hits` [users, 10] marks the listed held-out positives."""
    has_hit = hits.any(1)
    return {
        "recall@10": float(compute_recall(hits, relevant_counts).mean()),
        "catalogue_ndcg@10": float(compute_ndcg(hits, relevant_counts).mean()),
        "mrr@10": float(np.mean(has_hit / (1 + hits.argmax(1)))),
        "hr@10": float(has_hit.mean()),
    }
