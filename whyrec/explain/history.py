"""Removal effects: how far the output falls when interactions leave the user's history."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from whyrec.data.vocabulary import Player
from whyrec.explain.edits import get_edited_history
from whyrec.explain.pair import ScoredPair
from whyrec.models.contract import Scorer
from whyrec.models.profiles import History, Profile, Profiles

_MAX_SHARED_VALUE_SHARE = 0.35
"""A value that a larger share of the items have does not count as shared."""


def get_pair_history(scored: ScoredPair) -> History:
    """The history that the model reads for this pair, which excludes the pair's own item."""
    history = get_edited_history(scored.context.model, "user", scored.pair.user)
    is_other_item = history.neighbours != scored.pair.item.origin
    return History(history.neighbours[is_other_item], history.ratings[is_other_item])


def compute_removal_effects(scored: ScoredPair, item_groups: Sequence[Sequence[int]]) -> np.ndarray:
    """Per group of item indices, the output minus the output without that group."""
    if not item_groups:
        return np.empty(0)
    user, item = scored.pair
    users = [
        replace(user, history_edits=user.history_edits.remove_neighbours(group))
        for group in item_groups
    ]
    batch = Profiles.from_profiles(users), Profiles.from_profiles([item])
    return scored.output - scored.context.model.score(*batch).astype(float)


def find_shared_values(scored: ScoredPair, items: np.ndarray) -> dict[Player, np.ndarray]:
    """The target item's uncommon values, rarest first, each with a mask over `items`."""
    if not len(items):
        return {}
    model, shares = scored.context.model, scored.context.item_statistics.value_shares
    tokens = [t for t in scored.pair.item.values if shares[t] <= _MAX_SHARED_VALUE_SHARE]
    item_tokens = model.get_attribute_tokens("item")[items]
    return {
        model.get_player(token): (item_tokens == token).any(1)
        for token in sorted(tokens, key=shares.__getitem__)
    }


def compute_record_effects(scored: ScoredPair) -> pd.DataFrame:
    """The table of `Explanation.history_effects`."""
    names = scored.context.names
    items, ratings = get_pair_history(scored)
    effects = compute_removal_effects(scored, [[item] for item in items.tolist()])
    order = np.argsort(-np.abs(effects), kind="stable")
    items, shared_labels = items[order], np.full(len(items), None, object)
    for player, has_value in reversed(find_shared_values(scored, items).items()):
        shared_labels[has_value] = names.format_player(player)
    return names.build_name_table("item", items).assign(
        rating=ratings[order], effect=effects[order], shares=pd.array(shared_labels, "str")
    )


def compute_group_effects(scored: ScoredPair) -> pd.DataFrame:
    """The table of `Explanation.history_groups`."""
    items = get_pair_history(scored).neighbours
    groups = {
        player: items[has_value].tolist()
        for player, has_value in find_shared_values(scored, items).items()
        if has_value.sum() > 1
    }
    table = pd.DataFrame([player[1:] for player in groups], columns=["field", "value"])
    table["records"] = np.array([len(group) for group in groups.values()], int)
    table["effect"] = compute_removal_effects(scored, list(groups.values()))
    return table.sort_values("effect", key=abs, ascending=False, ignore_index=True)


def score_removals(
    model: Scorer,
    user: Profile,
    items: Sequence[Profile],
    neighbours: np.ndarray,
    mask: np.ndarray,
) -> np.ndarray:
    """[items, neighbours]: the output without that neighbour where `mask` is set, else NaN."""
    outputs, columns = np.full(mask.shape, np.nan), np.flatnonzero(mask.any(0))
    if len(columns):
        edits = (user.history_edits.remove_neighbours([n]) for n in neighbours[columns].tolist())
        users = Profiles.from_profiles([replace(user, history_edits=edit) for edit in edits])
        item_rows, user_rows = np.nonzero(mask[:, columns])
        batch = users.take(user_rows), Profiles.from_profiles(items).select_pair_rows(item_rows)
        outputs[item_rows, columns[user_rows]] = model.score(*batch)
    return outputs
