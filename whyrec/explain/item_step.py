"""The item's step, from the base to its output for everyone. It does not depend on the user."""

import numpy as np

from whyrec.context import RunContext
from whyrec.explain.game import Game
from whyrec.explain.players import SidePlayers
from whyrec.models.profiles import Pair, Profile
from whyrec.shapley.estimators import Attributions, compute_shapley_values

_DIRECT_PERMUTATIONS = 96
_MIN_INFERRED_Z_SCORE = 2.0


def get_item_attributions(
    context: RunContext,
    item: Profile,
    exact: bool | None = None,
    samples: int | None = None,
    infers_id: bool = True,
) -> Attributions:
    """The Shapley values of the item's players, cached per run.

    Without `infers_id`, attribute values act through the network alone.
    """
    model, baseline = context.base_model, context.base_ranker.baseline

    def compute_attributions() -> Attributions:
        game = Game(model, Pair(Profile(), item), baseline.background, infers_id)
        game.set_initial_outputs("item", baseline.outputs)
        if infers_id or item == model.get_profile("item", item.index):
            game.set_initial_outputs("user", baseline.get_item_outputs(item))
        player_count, weights = len(game.maskers["item"].side), baseline.background.weights
        function = game.get_step_function("item")
        return compute_shapley_values(function, player_count, weights, exact, samples)

    key = "attributions", item, exact, samples, infers_id
    attributions = baseline.memoize(key, compute_attributions)
    # A policy's offset is additive and follows the id, so it needs no sampling.
    is_id = np.arange(len(attributions.values)) == 0
    values = attributions.values + is_id * compute_policy_effect(context, item)
    return attributions._replace(values=values)


def compute_policy_effect(context: RunContext, item: Profile) -> float:
    """What the run's policy adds to the item's outputs, beyond what it adds to a typical item's."""
    if (policy := context.model.policy) is None:
        return 0.0
    mean_offset = context.baseline.compute_mean(policy.offsets[context.baseline.background.items])
    return float(policy.offsets[item.index] - mean_offset)


def compute_inferred_effects(
    context: RunContext, side: SidePlayers, exact: bool | None, samples: int | None
) -> np.ndarray:
    """Per player, the part of its effect that the id regression adds to what the network reads."""
    model, is_attribute = context.model, np.arange(len(side)) >= side.has_id
    attributions = get_item_attributions(context, side.profile, exact, samples)
    if not model.reads_attributes:
        return attributions.values * is_attribute
    # A cold-start item's id is the prediction, so the model really reads all of it.
    if not model.has_id_regression or side.is_cold or not is_attribute.any():
        return np.zeros(len(side))
    direct = get_item_attributions(context, side.profile, exact, _DIRECT_PERMUTATIONS, False)
    inferred = attributions.values - direct.values
    noise = _MIN_INFERRED_Z_SCORE * np.hypot(attributions.errors, direct.errors)
    return np.where(is_attribute & (np.abs(inferred) > noise), inferred, 0.0)
