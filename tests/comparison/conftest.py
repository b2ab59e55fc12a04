from functools import cache
from types import SimpleNamespace

import pandas as pd
import pytest
from streamlit import config

import whyrec
from tests import samples
from whyrec.analysis.overview import analysis

SETTINGS = {"epochs": 4, "dim": 8, "batch": 48}


@pytest.fixture(scope="session")
def store_directory(tmp_path_factory):
    return str(tmp_path_factory.mktemp("months"))


@pytest.fixture(scope="module")
def store(store_directory):
    config.set_option("server.address", "127.0.0.1")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WHYREC_HOME", store_directory)
        patch.setattr(analysis, "NAMED_PAIR_COUNT", 30)
        yield train_two_versions()


@cache
def train_two_versions():
    """In the second version of the dataset, most users buy `i7`, and `u3` buys six teas."""
    log, users, items = samples.make_shop_frames(users=90, items=60)
    log = log[(log["rating"] >= 3) & ~log["item_id"].eq("i7")].drop(columns="rating")
    log.loc[len(log) * 9] = "u1", "i7"
    teas = items.loc[items["kind"] == "tea", "item_id"][:6]
    added = [(f"u{n}", "i7") for n in range(30, 90)] + [("u3", tea) for tea in teas]
    added += [("newcomer", "i1"), ("u3", "novelty")]
    later_log = pd.concat([log, pd.DataFrame(added, columns=log.columns)]).drop_duplicates()
    january = whyrec.from_frames(log, users, items, name="shop")
    february = whyrec.from_frames(later_log, users[::-1], items[::-1], name="shop")

    def train_run(data, variant="full", seed=0):
        return whyrec.train(data, "gnna2", variant, seed, config=SETTINGS)

    return SimpleNamespace(
        frames=(log, users, items),
        later_log=later_log,
        old=train_run(january),
        other_seed=train_run(january, seed=1),
        ablated=train_run(january, "no-fusion"),
        new=train_run(february),
    )
