"""The split of a segment's history effect among the interests."""

import numpy as np

from whyrec.context import RunContext
from whyrec.explain.history_game import (
    HistoryGame,
    sample_antithetic_permutations,
    score_cross_product,
)
from whyrec.run_statistics.peers import Peers

SAMPLED_USER_COUNT = 48
_PEER_COUNT, _ITEM_COUNT = 4, 3


def sample_history_contributions(
    context: RunContext, groups: tuple[np.ndarray, np.ndarray], items: np.ndarray
) -> np.ndarray:
    """[samples, interests + 1]: score changes from other users' histories to a segment user's.

    The last column is what the user's id adds apart from its history.
    """
    model, random, rows = context.model, np.random.RandomState(0), []
    tokens, interest_count = model.get_attribute_tokens("user"), len(context.interests)
    users = np.resize(random.permutation(groups[0]), SAMPLED_USER_COUNT)
    other_users = np.resize(random.permutation(groups[1]), (len(users), _PEER_COUNT))
    positions = sample_antithetic_permutations(other_users.size, interest_count)
    for user, others, order in zip(
        users, other_users, np.split(positions, len(users)), strict=True
    ):
        targets = [model.get_profile("item", item) for item in random.choice(items, _ITEM_COUNT)]
        # The attributes precede the id in half of all permutations of the user's fields.
        values = tokens[np.where(np.arange(_PEER_COUNT) < _PEER_COUNT // 2, user, others)]
        user_rows = model.get_profiles("user", np.full(_PEER_COUNT, user)).with_values(values)
        histories = [model.get_history("user", other) for other in others]
        peers = Peers(others, histories, np.zeros(interest_count))
        game = HistoryGame(context, model.get_profile("user", user), peers, user_rows)
        masks = order[:, None, :] < np.arange(interest_count + 1)[:, None]
        peer_rows = np.arange(_PEER_COUNT).repeat(interest_count + 1)
        outputs = game.evaluate_rows(peer_rows, masks.reshape(-1, interest_count), targets)
        scores = context.scale.to_score(outputs).mean(0).reshape(_PEER_COUNT, -1)
        other_rows = model.get_profiles("user", others).with_values(values)
        other_scores = context.scale.to_score(score_cross_product(model, other_rows, targets))
        contributions = np.take_along_axis(np.diff(scores), order, 1).mean(0)
        rows.append([*contributions, scores[:, 0].mean() - other_scores.mean()])
    return np.array(rows)
