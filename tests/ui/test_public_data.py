"""Every tab of every page on samples of public datasets, with long titles and wide items."""

import pytest

import whyrec
from tests.ui.app_testing import PAGES, get_alerts, iterate_tabs
from whyrec.data.sampling import sample_users


@pytest.fixture(scope="module", params=["ml-100k.zip", "book-crossing-core.zip"])
def runs(public_data, fewer_rows, request):
    data = sample_users(whyrec.load_dataset(public_data / request.param), 2_000)
    settings = {"epochs": 1, "dim": 8}
    return [whyrec.train(data, model, config=settings) for model in ("gnna2", "lnnsr")]


@pytest.mark.parametrize("page", PAGES)
def test_every_tab_renders_with_no_alert_except_the_weak_model_caveat(runs, page):
    caveats = tuple(caveat for run in runs for caveat in run.caveats)
    for run in runs:
        for tab, app in iterate_tabs(page, run=run.id):
            assert [a for a in get_alerts(app) if not a.endswith(caveats)] == [], (run.title, tab)
