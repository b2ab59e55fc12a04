import atexit
import gc
import os
from functools import cache
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import whyrec
from tests import samples
from whyrec.analysis import segment
from whyrec.analysis.overview import analysis
from whyrec.evaluation import holdout

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")
# The models here are tiny, and tests may run in several processes.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session", autouse=True)
def isolated_home(tmp_path_factory):
    os.environ["WHYREC_HOME"] = str(tmp_path_factory.mktemp("home"))


def pytest_collection_finish():
    # Imported modules are never freed, so exclude them from garbage collection.
    gc.freeze()
    # Objects that are still frozen at exit are reported as leaks by nanobind extensions.
    atexit.register(gc.unfreeze)


@pytest.fixture(scope="module")
def fewer_rows():
    """For tests of pages: the long tables get fewer rows, which go through the same code."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(analysis, "EXPLAINED_PAIR_COUNT", 20)
        patch.setattr(analysis, "NAMED_PAIR_COUNT", 4)
        patch.setattr(analysis, "LISTED_USER_COUNT", 1)
        patch.setattr(analysis, "DELETION_PAIR_COUNT", 4)
        patch.setattr(segment, "RANKED_USER_COUNT", 3)
        for part in holdout.RANKED_PAIR_BUDGET:
            patch.setitem(holdout.RANKED_PAIR_BUDGET, part, 20_000)
        yield


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty store for one test."""
    monkeypatch.setenv("WHYREC_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def shop():
    return samples.make_shop()


@pytest.fixture(scope="session")
def trained(shop):
    """A quickly trained run on the shop, made once per model and variant, and not stored."""

    @cache
    def train(model, variant="full", task=None):
        config = {"epochs": 2} if model == "popularity" else samples.QUICK_CONFIG
        return whyrec.train(shop, model, variant, task=task, config=config, store=False)

    return train


@pytest.fixture(scope="session")
def demo():
    """The shipped runs, by MODEL[/VARIANT]."""
    return cache(lambda name: whyrec.load_run(f"groceries/{name}"))


@pytest.fixture(scope="session")
def public_data():
    if not os.environ.get("WHYREC_TEST_DATA"):
        pytest.skip("WHYREC_TEST_DATA does not name the directory with the public datasets")
    return Path(os.environ["WHYREC_TEST_DATA"])
