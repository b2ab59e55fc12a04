"""Selection of EASE's penalty, and of its weight beside a network, on validation rows."""

from collections.abc import Callable

import numpy as np

from whyrec.data.splits import VALIDATION
from whyrec.evaluation.holdout import TopKProtocol
from whyrec.evaluation.metrics import compute_ndcg
from whyrec.evaluation.top_k import select_top_k_lists, split_into_blocks
from whyrec.models.item_similarity.ease import EaseTerm
from whyrec.models.item_similarity.recommender import SimilarityRecommender
from whyrec.training.loop import sample_validation_examples

INITIAL_PENALTY = 400.0
PENALTY_RANGE = 3.0, 13_000.0
RANKING_WEIGHTS = (0, 1, 2, 4, 8, 16, 32)
"""In log-odds per unit of the term, before calibration."""
CUTOFF = 50
"""NDCG at this cutoff has a lower variance than NDCG@10."""
_PAIR_BUDGET, _MIN_USERS, _MAX_PAIRS = 4_000_000, 500, 30_000_000

type Objective = Callable[[EaseTerm], tuple[float, float]]
"""Returns the best validation quality with a term, and the weight that reaches it."""


def tune_similarity(model: SimilarityRecommender) -> None:
    """Add the term to a trained `model`. The penalty is doubled or halved while that helps."""
    is_rating = model.split.task == "rating"
    evaluate = _create_rating_objective(model) if is_rating else _create_ranking_objective(model)
    fixed_penalty = model.settings.similarity_penalty
    best_term = model.create_ease_term(fixed_penalty or INITIAL_PENALTY)
    best_quality, best_weight = evaluate(best_term)
    for factor in () if fixed_penalty else (2, 0.5):
        while PENALTY_RANGE[0] <= best_term.penalty * factor <= PENALTY_RANGE[1]:
            term = model.create_ease_term(best_term.penalty * factor)
            quality, weight = evaluate(term)
            if quality <= best_quality:
                break
            best_term, best_quality, best_weight = term, quality, weight
        if best_term.penalty != INITIAL_PENALTY:
            break
    model.set_ease_term(best_term, best_weight)
    model.findings["item_similarity"] = {"penalty": best_term.penalty, "weight": best_weight}


def _create_rating_objective(model: SimilarityRecommender) -> Objective:
    """Least squares on the network's residuals, with a non-negative weight."""
    examples = sample_validation_examples(model.split)
    pairs = model.get_profiles("user", examples.users), model.get_profiles("item", examples.items)
    residuals = (examples.targets - model.score(*pairs)) / model.scale.item()

    def evaluate(term: EaseTerm) -> tuple[float, float]:
        terms = term.score(*pairs)
        weight = max(0.0, float(terms @ residuals / (terms @ terms + 1e-12)))
        return -float(np.mean((residuals - weight * terms) ** 2)), weight

    return evaluate


def _create_ranking_objective(model: SimilarityRecommender) -> Objective:
    protocol, item_count = TopKProtocol(model.split, VALIDATION), len(model.split.data.items)
    pair_count = min(max(_PAIR_BUDGET, _MIN_USERS * item_count), _MAX_PAIRS)
    users = np.random.default_rng(0).permutation(np.flatnonzero(protocol.relevant_counts))
    blocks = []
    for block in split_into_blocks(users[: max(1, pair_count // item_count)], item_count):
        mask = protocol.get_candidate_mask(block)
        blocks.append((block, mask, model.score_grid(block, mask).astype(np.float32)))
    weights = (1,) if model.is_linear else RANKING_WEIGHTS

    def evaluate(term: EaseTerm) -> tuple[float, float]:
        qualities = np.zeros(len(weights))
        for block, mask, outputs in blocks:
            terms = term.score_grid(block)
            for index, weight in enumerate(weights):
                lists = select_top_k_lists(outputs + weight * terms, mask, CUTOFF)
                hits = protocol.mark_hits(block, lists.items)
                qualities[index] += compute_ndcg(hits, protocol.relevant_counts[block]).sum()
        return qualities.max(), float(weights[qualities.argmax()])

    return evaluate
