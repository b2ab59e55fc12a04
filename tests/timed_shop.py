"""A stored run on the sample shop, in which each user has one interaction a day."""

from functools import cache

import pandas as pd

import whyrec
from tests import samples
from whyrec.run import store_run


def store_timed_shop_run():
    """Add the run to the current store. It is trained only once."""
    run = _train_timed_shop_run()
    return store_run(run.context.metadata, run.context.model)


@cache
def _train_timed_shop_run():
    interactions, users, items = samples.make_shop_frames()
    day_numbers = interactions.groupby("user_id").cumcount()
    interactions["timestamp"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(day_numbers, "D")
    dataset = whyrec.from_frames(interactions, users, items, name="shop")
    return whyrec.train(dataset, "fm", config=samples.QUICK_CONFIG, store=False)
