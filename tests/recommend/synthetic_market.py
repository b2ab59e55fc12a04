"""A market in which users choose by taste and popularity, with or without planted faults."""

from unittest.mock import patch

import numpy as np
import pandas as pd

import whyrec
from whyrec.evaluation.holdout import RANKED_PAIR_BUDGET

USER_COUNT, ITEM_COUNT, TASTE_COUNT = 480, 150, 3
UNDERSERVED_REGION, BURIED_ITEM = "island", "i7"


def generate_market(seed=0, has_random_cohort=False):
    """The log, the users, the items, and the true [users, items] utility.

    Region is independent of taste. With `has_random_cohort`, one region chooses at random.
    """
    rng = np.random.default_rng(seed)
    user_table = pd.DataFrame({"user_id": [f"u{n}" for n in range(USER_COUNT)]})
    user_table["region"] = rng.choice(["north", "south", "east", UNDERSERVED_REGION], USER_COUNT)
    user_table["plan"] = rng.choice(["free", "paid", "family"], USER_COUNT)
    item_table = pd.DataFrame({"item_id": [f"i{n}" for n in range(ITEM_COUNT)]})
    item_table["name"] = [f"Thing {n}" for n in range(ITEM_COUNT)]
    item_table["shelf"] = [f"shelf {n % TASTE_COUNT}" for n in range(ITEM_COUNT)]
    matches_taste = (
        rng.integers(TASTE_COUNT, size=(USER_COUNT, 1)) == np.arange(ITEM_COUNT) % TASTE_COUNT
    )
    utility = 2.5 * matches_taste - 0.9 * np.log(4 + np.arange(ITEM_COUNT))
    effective_utility = np.where(
        (user_table[["region"]] == UNDERSERVED_REGION) & has_random_cohort, 0, utility
    )
    positives = np.argsort(-effective_utility - rng.gumbel(size=effective_utility.shape))[:, :15]
    log = pd.DataFrame(
        {
            "user_id": user_table["user_id"].to_numpy().repeat(15),
            "item_id": item_table["item_id"].to_numpy()[rng.permuted(positives, axis=1).ravel()],
            "split": np.tile(["train"] * 9 + ["validation"] * 2 + ["test"] * 4, USER_COUNT),
        }
    )
    return log, user_table, item_table, utility


def wrap_oracle(seed=0, planted=False):
    """A model that knows the true utility; with `planted`, except for one region and one item."""
    log, user_table, item_table, utility = generate_market(seed)
    noise = np.random.default_rng(seed + 100).normal(size=utility.shape)
    scores = utility + 0.3 * noise
    if planted:
        scores = np.where(user_table[["region"]] == UNDERSERVED_REGION, utility + 2 * noise, scores)
        scores[:, int(BURIED_ITEM[1:])] -= 9

    def score(users, items):
        return scores[users["user_id"].str[1:].astype(int), items["item_id"].str[1:].astype(int)]

    return wrap_function(score, log, user_table, item_table), log, scores


def limit_evaluation():
    """Shrink the evaluation budget, for tests that ignore a run's own metrics."""
    return patch.dict(RANKED_PAIR_BUDGET, dict.fromkeys(RANKED_PAIR_BUDGET, ITEM_COUNT))


def wrap_function(score, *tables):
    with limit_evaluation():
        return whyrec.wrap(score, *tables)
