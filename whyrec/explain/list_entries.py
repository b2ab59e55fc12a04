"""Explainers for several items of one user, whose user steps are scored in common batches."""

from collections.abc import Iterable

import numpy as np

from whyrec.context import RunContext
from whyrec.explain.edits import Edits
from whyrec.explain.explainer import PairExplainer
from whyrec.explain.history_game import sample_antithetic_permutations, score_cross_product
from whyrec.explain.history_split import split_histories
from whyrec.explain.pair import PairQuery
from whyrec.explain.players import Masker
from whyrec.shapley.estimators import enforce_efficiency

ITEM_PERMUTATIONS = 96
_USER_PERMUTATIONS = 16
_BATCH_SIZE = 20


def explain_items(
    context: RunContext, user: str | None, item_ids: Iterable[str], edits: Edits | None = None
) -> list[PairExplainer]:
    """The interests and records equal a single explanation's; attributes get fewer permutations."""
    edits = Edits() if edits is None else edits
    explainers = [
        PairExplainer(context, PairQuery(user, item_id, edits), samples=ITEM_PERMUTATIONS)
        for item_id in item_ids
    ]
    if not context.is_weak_model:
        for start in range(0, len(explainers), _BATCH_SIZE):
            _compute_user_steps(explainers[start : start + _BATCH_SIZE])
    return explainers


def _compute_user_steps(explainers: list[PairExplainer]) -> None:
    """Fill the cached properties of `explainers` that their user's reasons are built from."""
    model, background = explainers[0].context.model, explainers[0].context.baseline.background
    side, items = explainers[0].sides[0], [explainer.pair.item for explainer in explainers]
    if not len(side):
        return
    weights = background.weights[:_USER_PERMUTATIONS]
    positions = sample_antithetic_permutations(len(weights), len(side))
    masks = (positions[:, None, :] < np.arange(len(side) + 1)[:, None]).reshape(-1, len(side))
    rows = np.arange(len(weights)).repeat(len(side) + 1)
    masker = Masker(side, background.users[: len(weights)])
    hashes = (masker.keys[rows] * ~masks).sum(1, dtype=np.uint64)
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    outputs = score_cross_product(model, masker.mix(rows[first], masks[first]), items)[:, inverse]
    for explainer, item_outputs in zip(explainers, outputs, strict=True):
        differences = np.diff(item_outputs.reshape(len(weights), -1))
        contributions = np.take_along_axis(differences, positions, 1)
        explainer.output = float(item_outputs[len(side)])  # The first permutation's last row.
        step = explainer.output - explainer.for_everyone
        explainer.user_attributions = enforce_efficiency(contributions, weights, step)
    if splittable := [explainer for explainer in explainers if explainer.has_history]:
        for explainer, split in zip(splittable, split_histories(splittable), strict=True):
            explainer.history_split = split
