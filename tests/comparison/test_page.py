import numpy as np
import pandas as pd
import pytest

import whyrec
from tests.ui.app_testing import (
    PAGES,
    assert_no_jargon,
    get_alerts,
    get_html,
    get_visible_text,
    iterate_tabs,
    open_page,
)
from whyrec.server.access import MODEL_FILE_VARIABLE

pytestmark = pytest.mark.usefixtures("fewer_rows")
MODEL_SCRIPT = """
import whyrec

data = whyrec.load_run({run!r}).data
run = whyrec.wrap(
    lambda users, items: (items["kind"] == "toy").to_numpy() * 3.0 + (users["age"] == "old"),
    data.interactions, data.users, data.items, name="Another name",
)
"""


def get_unexpected_alerts(app):
    """All alerts except the caveats of runs that do not beat popularity."""
    caveats = "This run does not beat popularity (", " does no better than offering what is popular"
    return [alert for alert in get_alerts(app) if not any(caveat in alert for caveat in caveats)]


@pytest.mark.parametrize("view", ["", "stakeholder"])
def test_a_newer_version_opens_on_what_changed(store, view):
    tabs = []
    for tab, app in iterate_tabs("compare", run=store.new.id, user="u3", item="i5", view=view):
        assert app.multiselect[0].value == [
            store.old.id,
            store.new.id,
        ] and not get_unexpected_alerts(app)
        tabs.append(tab)
        if tab == "changes":
            assert "training again on unchanged data" in get_html(app)
        if view:
            app.sidebar.children.clear()
            assert_no_jargon(app)
    assert tabs[0] == "changes" and ("variants" in tabs) == (not view)


def test_a_pair_that_only_the_later_data_has(store):
    for tab in ("changes", "pair"):
        app = open_page("compare", run=store.new.id, user="newcomer", item="i5", tab=tab)
        assert not get_unexpected_alerts(app) and "wr-info" in get_html(app)


def test_the_first_linked_run_is_the_reference(store):
    app = open_page("compare", run=store.old.id, runs=f"{store.ablated.id},{store.old.id}")
    assert f"Against {store.ablated.title}" in get_visible_text(app)


def test_a_wrapped_run_is_offered_trained_runs_on_its_data(store, tmp_path, monkeypatch):
    (tmp_path / "model.py").write_text(MODEL_SCRIPT.format(run=store.old.id))
    monkeypatch.setenv(MODEL_FILE_VARIABLE, str(tmp_path / "model.py"))
    for _, app in iterate_tabs("compare", user="u3", item="i5", difference="1", plot="graph"):
        assert len(app.multiselect[0].value) > 1 and not get_unexpected_alerts(app)
        assert not any("groceries" in key for key in app.multiselect[0].value)


@pytest.mark.parametrize("page", [page for page in PAGES if page != "data"])
def test_every_page_opens_factors(store, page):
    data, random = store.old.data, np.random.default_rng(0)
    users, items = (
        pd.DataFrame(random.normal(size=(len(t), 3)), t.index) for t in (data.users, data.items)
    )
    run = whyrec.from_factors(users[1:], items[1:], data)
    try:
        for tab, app in iterate_tabs(page, run=run.id, user="u3", item="i5"):
            assert not get_unexpected_alerts(app) or tab == "embeddings", tab
    finally:
        whyrec.delete_run(run.id)


def test_uploaded_factors_are_compared_with_runs_on_their_own_version(store):
    random, runs = np.random.default_rng(0), []
    try:
        for data in (store.new.data, store.old.data):
            tables = (
                pd.DataFrame(random.normal(size=(len(t), 3)), t.index)
                for t in (data.users, data.items)
            )
            runs.append(whyrec.from_factors(*tables, data, name=f"Upload {len(runs)}"))
        run_ids = open_page("compare", run=runs[1].id).multiselect[0].value
        fingerprints = {whyrec.load_run(run_id).data.fingerprint for run_id in run_ids}
        assert len(run_ids) == 3 and fingerprints == {store.old.data.fingerprint}
    finally:
        for run in runs:
            whyrec.delete_run(run.id)
