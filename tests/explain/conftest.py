from functools import cache

import pytest

import whyrec


@pytest.fixture(scope="session")
def fitted(shop):
    """Runs on the shop that have learned its rule, by model name."""
    config = {"dim": 16, "epochs": 6}
    return cache(lambda model: whyrec.train(shop, model, config=config, store=False))


@pytest.fixture(params=["gnna2", "lnnsr"])
def run(request, fitted):
    return fitted(request.param)
