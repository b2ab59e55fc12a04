"""A model's accuracy on a held-out part, under the split's protocol."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from whyrec.data.splits import TEST, TRAIN, UNUSED, VALIDATION, Examples, Split, compute_targets
from whyrec.evaluation.metrics import (
    compute_ranking_metrics,
    compute_rating_metrics,
    compute_top_k_metrics,
)
from whyrec.evaluation.top_k import PADDING_INDEX, GridScorer, rank_catalogue, split_into_blocks
from whyrec.models.contract import Scorer
from whyrec.models.policy import ListConstraints
from whyrec.models.scale import Scale

FOLD_COUNT = 20
"""Users are assigned to this many fixed folds, on which two runs get a paired interval."""
RANKED_PAIR_BUDGET = {TEST: 1_600_000, VALIDATION: 400_000}
"""Per part, the number of pairs to score for the top-k metrics. Users are sampled to fit it."""
MIN_RANKED_USERS = {TEST: 100, VALIDATION: 25}
"""The budget grows up to sixfold to include this many users."""
MAX_RANKED_PAIRS = 100_000_000


class Evaluation(NamedTuple):
    metrics: dict[str, float]
    folds: dict[str, list[float | None]]
    ranked_users: int = 0
    """The number of users in the top-k metrics."""


class Hits(NamedTuple):
    users: np.ndarray
    hits: np.ndarray
    """[users, 10]: whether each listed item is a held-out positive."""
    relevant_counts: np.ndarray


class TopKProtocol:
    """The candidates and relevant items of each user, for top-k metrics on one held-out `part`.

    Attributes:
        relevant_counts: Per user, the number of positives in `part`.
        catalogue_mask: Per item, whether any part of the split uses it.
        training_counts: Per item, the number of positives in the training part.
    """

    def __init__(self, split: Split, part: int) -> None:
        data, (users, items) = split.data, split.data.pairs
        shape = (len(data.users), len(data.items))

        def build_matrix(row_mask: np.ndarray) -> sparse.csr_array:
            entries = (row_mask[row_mask], (users[row_mask], items[row_mask]))
            return sparse.csr_array(entries, shape=shape)

        is_positive = compute_targets(data, "ranking") > 0
        is_seen = (split.parts >= TRAIN) & (split.parts < part)
        if "label" in data.interactions:
            is_seen &= is_positive
        self._seen = build_matrix(is_seen)
        self._relevant = build_matrix(is_positive & (split.parts == part))
        self.relevant_counts = np.diff(self._relevant.indptr)
        self.catalogue_mask = np.bincount(items[split.parts != UNUSED], minlength=shape[1]) > 0
        training_items = items[is_positive & (split.parts == TRAIN)]
        self.training_counts = np.bincount(training_items, minlength=shape[1])

    def get_candidate_mask(self, users: np.ndarray) -> np.ndarray:
        """[users, items]: the items in no earlier part; none for a user without relevant items."""
        has_relevant_items = self.relevant_counts[users, None] > 0
        return self.catalogue_mask & has_relevant_items & ~self._seen[users].toarray()

    def mark_hits(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Return whether each of the listed `items` [users, k] is relevant to its user."""
        is_relevant = np.take_along_axis(self._relevant[users].toarray(), items, 1)
        return is_relevant & (items != PADDING_INDEX)


def compute_pair_metrics(examples: Examples, outputs: np.ndarray, scale: Scale) -> dict[str, float]:
    """Return the metrics that are defined for the `outputs` of these `examples`."""
    if not len(outputs):
        return {}
    if scale.is_rating:
        return compute_rating_metrics(examples.targets, scale.to_score(outputs))
    metrics = compute_ranking_metrics(examples.users, examples.targets, outputs)
    if scale.kind == "score":  # These two are defined only for probabilities.
        del metrics["log_loss"], metrics["ece"]
    return {name: value for name, value in metrics.items() if not np.isnan(value)}


def get_holdout_part(split: Split) -> int:
    """Return the test part, or the validation part if `split` has no test rows."""
    return TEST if len(split.get_interactions(TEST).rows) else VALIDATION


def evaluate_model(model: Scorer, part: int) -> Evaluation:
    """Evaluate `model` on `part`. For ranking, the whole-catalogue metrics come first."""
    split, scale = model.split, model.get_scale()
    examples = split.get_examples(part)
    outputs = model.score_pairs(examples.users, examples.items)
    metrics = compute_pair_metrics(examples, outputs, scale)
    fold_masks = (examples.users % FOLD_COUNT == fold for fold in range(FOLD_COUNT))
    folds = [compute_pair_metrics(examples.take(mask), outputs[mask], scale) for mask in fold_masks]
    ranked_user_count = 0
    if split.task == "ranking" and examples.targets.any():
        constraints = model.policy.constraints if model.policy else None
        users, hits, relevant_counts = compute_top_k_hits(
            split, part, model.score_grid, constraints=constraints
        )
        metrics = compute_top_k_metrics(hits, relevant_counts) | metrics
        ranked_user_count = len(users)
        for fold, fold_metrics in enumerate(folds):
            if (mask := users % FOLD_COUNT == fold).any():
                fold_metrics |= compute_top_k_metrics(hits[mask], relevant_counts[mask])
    values_by_fold = {name: [fold.get(name) for fold in folds] for name in metrics}
    return Evaluation(metrics, values_by_fold, ranked_user_count)


def compute_top_k_hits(
    split: Split,
    part: int,
    score_grid: GridScorer,
    max_pairs: int | None = None,
    constraints: ListConstraints | None = None,
) -> Hits:
    """Rank all candidates exactly for the users who have a positive in `part`.

    A fixed sample of users is ranked if all of them would exceed `max_pairs`, which defaults to
    the budget of a run's own metrics.
    """
    protocol = TopKProtocol(split, part)
    item_count = int(protocol.catalogue_mask.sum())
    max_pairs = max_pairs or _get_pair_budget(split, part, item_count)
    users = np.random.RandomState(0).permutation(np.flatnonzero(protocol.relevant_counts))
    users = np.sort(users[: max(1, max_pairs // item_count)])
    hits = []
    for block in split_into_blocks(users, len(split.data.items)):
        candidate_mask = protocol.get_candidate_mask(block)
        lists = rank_catalogue(score_grid, block, candidate_mask, 10, constraints)
        hits.append(protocol.mark_hits(block, lists.items))
    return Hits(users, np.concatenate(hits), protocol.relevant_counts[users])


def _get_pair_budget(split: Split, part: int, item_count: int) -> int:
    if split.method == "random" and part == TEST:  # LNNSR's protocol ranks every user.
        return MAX_RANKED_PAIRS
    budget = RANKED_PAIR_BUDGET[part]
    return int(np.clip(MIN_RANKED_USERS[part] * item_count, budget, 6 * budget))
