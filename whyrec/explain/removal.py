"""The smallest sets of players that decide the verdict. A removed player becomes unknown."""

from dataclasses import replace

import numpy as np

from whyrec.data.dataset import ID
from whyrec.data.vocabulary import Player
from whyrec.explain.explainer import MAX_EXACT_PLAYERS, PairExplainer
from whyrec.explain.players import SidePlayers
from whyrec.models.profiles import UNKNOWN_INDEX, Profiles
from whyrec.shapley.estimators import enumerate_coalitions


def find_minimal_player_set(explainer: PairExplainer, removing: bool) -> list[Player] | None:
    """The fewest players whose removal flips the verdict or, if not `removing`, that keep it."""
    context, players = explainer.context, explainer.players
    if not context.model.accepts_unknown:
        return None
    is_id = np.array([player.field == ID for player in players], bool)
    removable = np.flatnonzero(is_id | (np.array(explainer.tokens) > 0))
    if len(removable) <= MAX_EXACT_PLAYERS:
        subsets = enumerate_coalitions(len(removable))
    else:
        # Greedy: prefixes of the players, ordered by their support for the verdict.
        support = explainer.effects[removable] * (1 if explainer.verdict else -1)
        subsets = np.argsort(np.argsort(-support)) < np.arange(len(removable) + 1)[:, None]
    masks = np.zeros((len(subsets), len(players)), bool)
    masks[:, removable] = ~subsets if removing else subsets
    user_side, item_side = explainer.sides
    user_masks, item_masks = np.hsplit(masks, [len(user_side)])
    batch = _mask_players(user_side, user_masks), _mask_players(item_side, item_masks)
    margins = context.model.score(*batch) - context.scale.threshold
    is_flipped = (margins >= 0) != explainer.verdict
    solutions = np.flatnonzero(is_flipped == removing)
    if not len(solutions):
        return None
    order = np.lexsort((-np.abs(margins[solutions]), subsets[solutions].sum(1)))
    return [players[index] for index in removable[subsets[solutions[order[0]]]]]


def _mask_players(side: SidePlayers, masks: np.ndarray) -> Profiles:
    profiles = Profiles.from_profiles([side.profile]).broadcast_to(len(masks))
    if side.has_id:
        index = np.where(masks[:, 0], profiles.index, UNKNOWN_INDEX)
        profiles = replace(profiles, index=index, edit=profiles.edit * masks[:, 0])
    return profiles.with_values(masks * np.array(side.tokens, np.int64))
