"""Fixed samples of pairs and lists, and their explanations."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from whyrec.context import RunContext
from whyrec.data.splits import TRAIN
from whyrec.data.vocabulary import Player
from whyrec.evaluation.holdout import get_holdout_part
from whyrec.evaluation.top_k import PADDING_INDEX, split_into_blocks
from whyrec.explain.explainer import PairExplainer
from whyrec.explain.pair import PairQuery
from whyrec.progress import ProgressCallback, ignore_progress

PAIR_COLUMNS = ["user_id", "item_id"]
LIST_LENGTH = 10
_MAX_SCORED_PAIRS = 4_000
_PERMUTATION_COUNT = 48
"""Per pair. Its error is small compared with that of sampling the pairs."""


def list_players(table: pd.DataFrame) -> list[Player]:
    """Convert the columns side, field and value of `table`."""
    return list(map(Player._make, table[list(Player._fields)].to_numpy()))


def convert_to_ids(context: RunContext, lists: pd.DataFrame) -> pd.DataFrame:
    """Convert the indices in the columns `user` and `item` of `lists` to `PAIR_COLUMNS`."""
    users, items = context.data.users.index, context.data.items.index
    return pd.DataFrame({"user_id": users[lists["user"]], "item_id": items[lists["item"]]})


def sample_holdout_pairs(context: RunContext) -> pd.DataFrame:
    """Sample held-out interactions, or training interactions if none is held out.

    `output` comes from the holdout model, and `shown` from the model that the run scores with.
    """
    model, data = context.model.holdout_model, context.data
    part = get_holdout_part(model.split) if model.split.has_held_out else TRAIN
    rows = model.split.get_interactions(part)
    # Ordering by hash makes runs sample the same pairs where their held-out parts overlap.
    order = pd.util.hash_array((rows.users << 32) + rows.items).argsort()
    rows = rows.take(order[:_MAX_SCORED_PAIRS])
    return pd.DataFrame(
        {
            "user_id": data.users.index[rows.users],
            "item_id": data.items.index[rows.items],
            "target": rows.targets,
            "output": model.score_pairs(rows.users, rows.items),
            "shown": context.model.score_pairs(rows.users, rows.items),
        }
    )


def sample_top_lists(
    context: RunContext, user_count: int, progress: ProgressCallback
) -> pd.DataFrame:
    """The `user` and `item` index of each entry in the top lists of `user_count` users."""
    ranker, rows = context.ranker, []
    users = pd.util.hash_array(np.arange(len(context.data.users))).argsort()[:user_count]
    blocks = split_into_blocks(users, ranker.item_count)
    for index, block in enumerate(blocks):
        progress(index / len(blocks), f"ranking every item for {len(users)} users")
        lists = ranker.rank_users(block, ranker.stack_unseen_masks(block), LIST_LENGTH)
        rows += zip(block.repeat(LIST_LENGTH), lists.items.ravel(), strict=True)
    table = pd.DataFrame(rows, columns=["user", "item"])
    return table[table["item"] != PADDING_INDEX].reset_index(drop=True)


def iterate_explainers(
    context: RunContext,
    pairs: pd.DataFrame,
    progress: ProgressCallback = ignore_progress,
    step: str = "",
    samples: int = _PERMUTATION_COUNT,
) -> Iterator[PairExplainer]:
    """Yield an explainer per row of `pairs`, and report `step` to `progress`."""
    for index, (user, item) in enumerate(pairs[PAIR_COLUMNS].to_numpy()):
        progress(index / len(pairs), step)
        yield PairExplainer(context, PairQuery(user, item), samples=samples)


def collect_effects(
    context: RunContext, pairs: pd.DataFrame, progress: ProgressCallback
) -> pd.DataFrame:
    """A row per player of each of `pairs`; the column `pair` is its position in `pairs`."""
    step = f"explaining {len(pairs)} sampled records"
    rows = [
        (index, *player, effect)
        for index, explainer in enumerate(iterate_explainers(context, pairs, progress, step))
        for player, effect in zip(explainer.players, explainer.effects, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["pair", *Player._fields, "effect"])
    return table.astype({"effect": "float32"})
