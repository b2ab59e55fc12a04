"""The split of the user's id into activity, interests and single interactions.

The id is a coalition within the user's step, so its parts are Owen values. They enter in this
order, and therefore sum to the id's Shapley value:

    background user → peer (activity) → the user's id with the peer's history (identity)
    → the user's history (interests and single interactions, in random order)
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from whyrec.context import RunContext
from whyrec.explain.edits import get_edited_history
from whyrec.explain.history import score_removals
from whyrec.explain.history_game import (
    PERMUTATION_COUNT,
    HistoryEstimate,
    HistoryGame,
    sample_antithetic_permutations,
    score_cross_product,
)
from whyrec.explain.pair import ScoredPair
from whyrec.explain.players import Masker, SidePlayers
from whyrec.models.profiles import History, HistoryEdits, Profile, Profiles
from whyrec.run_statistics.peers import Peers

MAX_SINGLE_ITEMS = 3
_MIN_SINGLE_STEP_SHARE, _MIN_SINGLE_RELATIVE_EFFECT = 0.25, 0.12
"""A single interaction is a player if its removal effect reaches this share of the user's step,
and this many standard deviations of the outputs."""
_MAX_SHORT_HISTORY = 40
"""In a longer history, only the interactions in the strongest interests are candidates."""
_SCREENED_INTEREST_COUNT = 2


@dataclass(frozen=True, eq=False)
class HistorySplit:
    """For one pair. `effects` and `errors` have the interests, and then `single_items`.

    Attributes:
        history: What the model reads for this pair.
        removal_effects: Per interaction of `history`, its leave-one-out effect, or NaN.
        typical_counts: Per interest, the peers' mean number of interactions.
        identity_effect: What the user's id adds beyond their history.
        total_error: The standard error of the sum of `effects`.
    """

    history: History
    removal_effects: np.ndarray
    single_items: tuple[int, ...]
    effects: np.ndarray
    errors: np.ndarray
    typical_counts: np.ndarray
    identity_effect: float
    identity_error: float
    total_error: float


def split_histories(pairs: Sequence[ScoredPair]) -> list[HistorySplit]:
    """The split for each of `pairs`, which share their user, scored in common batches."""
    context, user = pairs[0].context, pairs[0].pair.user
    items = [scored.pair.item for scored in pairs]
    history = get_edited_history(context.model, "user", user)
    peers = context.peers.find_peers(user.origin, len(history.neighbours), context.interests)
    user_rows = _sample_attribute_contexts(context, user, len(peers.users))
    results: dict[tuple[int, tuple[int, ...]], HistoryEstimate] = {}

    def play_games(single_items: list[tuple[int, ...]]) -> list[HistoryEstimate]:
        pending = defaultdict(list)
        for key in enumerate(single_items):
            if key not in results:
                pending[key[1]].append(key)
        for singles, keys in pending.items():
            game = HistoryGame(context, user, peers, user_rows, singles)
            results.update(zip(keys, game.estimate([items[row] for row, _ in keys]), strict=True))
        return [results[key] for key in enumerate(single_items)]

    in_history = history.neighbours != np.array([[item.origin] for item in items])
    candidates = in_history.copy()
    if len(history.neighbours) > _MAX_SHORT_HISTORY:
        history_interests = context.interests.item_interests[history.neighbours]
        for mask, estimate in zip(candidates, play_games([()] * len(items)), strict=True):
            mask &= np.isin(
                history_interests, _screen_interests(context, estimate.attributions.values)
            )
    removal_effects = np.array([[scored.output] for scored in pairs]) - score_removals(
        context.model, user, items, history.neighbours, candidates
    )
    single_items = [
        _select_single_items(scored, history.neighbours, effects)
        for scored, effects in zip(pairs, removal_effects, strict=True)
    ]
    estimates = play_games(single_items)
    identity_effects = _compute_identity_effects(pairs, peers, user_rows, estimates)
    return [
        HistorySplit(
            history=History(history.neighbours[mask], history.ratings[mask]),
            removal_effects=removal_effects[row, mask],
            single_items=single_items[row],
            effects=estimate.attributions.values,
            errors=estimate.attributions.errors,
            typical_counts=peers.typical_counts,
            identity_effect=float(identity_effects[row].mean()),
            identity_error=_compute_standard_error(identity_effects[row]),
            total_error=_compute_standard_error(estimate.totals),
        )
        for row, (mask, estimate) in enumerate(zip(in_history, estimates, strict=True))
    ]


def _compute_standard_error(samples: np.ndarray) -> float:
    return float(samples.std() / np.sqrt(len(samples)))


def _sample_attribute_contexts(context: RunContext, user: Profile, count: int) -> Profiles:
    """The user's id, with the attributes that precede it in each of `count` permutations."""
    side = SidePlayers(context.model, "user", user)
    masker = Masker(side, np.resize(context.baseline.background.users, count))
    positions = sample_antithetic_permutations(count, len(side))
    return masker.mix(np.arange(count), positions <= positions[:, :1]).broadcast_to(count)


def _compute_identity_effects(
    pairs: Sequence[ScoredPair], peers: Peers, user_rows: Profiles, estimates: list[HistoryEstimate]
) -> np.ndarray:
    """[pairs, peers]: a peer's history under the user's id, minus the same under the peer's id."""
    model, count = pairs[0].context.model, min(len(peers.users), PERMUTATION_COUNT)
    if SidePlayers(model, "user", pairs[0].pair.user).is_cold:
        return np.zeros((len(pairs), 1))
    profiles = []
    for peer, history in zip(peers.users[:count].tolist(), peers.histories, strict=False):
        removed = np.setdiff1d(model.get_history("user", peer).neighbours, history.neighbours)
        profiles.append(Profile(index=peer, history_edits=HistoryEdits(tuple(removed.tolist()))))
    ids = Profiles.from_profiles(profiles)
    rows = replace(user_rows.take(slice(count)), index=ids.index, edit=ids.edit, edits=ids.edits)
    peer_outputs = score_cross_product(model, rows, [scored.pair.item for scored in pairs])
    return np.array([estimate.initial_outputs[:count] for estimate in estimates]) - peer_outputs


def _screen_interests(context: RunContext, effects: np.ndarray) -> list[int]:
    """The interests that raise the output most, and the one that lowers it most if it is large."""
    order = np.argsort(-effects).tolist()
    is_large = -effects.min() >= max(effects.max(), 0.5 * context.baseline.output_std)
    return order[:_SCREENED_INTEREST_COUNT] + order[-1:] * bool(is_large)


def _select_single_items(
    scored: ScoredPair, items: np.ndarray, removal_effects: np.ndarray
) -> tuple[int, ...]:
    threshold = max(
        _MIN_SINGLE_STEP_SHARE * abs(scored.output - scored.for_everyone),
        _MIN_SINGLE_RELATIVE_EFFECT * scored.context.baseline.output_std,
    )
    sizes = np.abs(np.nan_to_num(removal_effects))
    strongest = np.argsort(-sizes, kind="stable")[:MAX_SINGLE_ITEMS]
    return tuple(sorted(items[strongest[sizes[strongest] >= threshold]].tolist()))
