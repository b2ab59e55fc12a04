import pytest
from streamlit import config

import whyrec
from tests import samples


@pytest.fixture(autouse=True)
def set_loopback_address():
    config.set_option("server.address", "127.0.0.1")


@pytest.fixture(scope="session")
def stored_runs(isolated_home):
    """Model name → a stored run on the shop with markup in its names and a day between records."""
    data = samples.make_hostile_shop()
    interactions = data.interactions.assign(
        timestamp=1.7e9 + 86_400 * (data.interactions.index % 14)
    )
    data = whyrec.from_frames(
        interactions, data.users.reset_index(), data.items.reset_index(), name="dated"
    )
    models = ("gnna2", "lnnsr", "mf")
    return {model: whyrec.train(data, model, config=samples.QUICK_CONFIG) for model in models}
