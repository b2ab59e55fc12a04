"""Every tab of every page, under AppTest."""

import pytest
from streamlit import config

import whyrec
from tests import samples
from tests.ui.app_testing import PAGES, click_button, get_alerts, get_html, iterate_tabs, open_page
from whyrec.server.access import ALLOW_CHANGES_VARIABLE, DATASETS_VARIABLE, resolve_access
from whyrec.store import run_index

pytestmark = pytest.mark.usefixtures("fewer_rows")

LABELLED_WIDGETS = ("selectbox", "multiselect", "toggle", "button")
ALERTS_WITHOUT_ATTRIBUTES = {
    "affinity": "The affinity map needs a run that reads attributes on both sides.",
    "embeddings": "This run has no attribute embeddings.",
}


@pytest.mark.parametrize("model", ["gnna2", "lnnsr", "mf"])
@pytest.mark.parametrize("page", PAGES)
def test_every_tab_renders_and_escapes_names(stored_runs, page, model):
    for tab, app in iterate_tabs(page, dataset="dated", model=model, user="u3", item="i1"):
        assert 'class="wr-title"' in get_html(app) and "<b>x</b>" not in get_html(app)
        labels = [widget.label for kind in LABELLED_WIDGETS for widget in app.get(kind)]
        assert not any("![](" in label or "<b>" in label for label in labels)
        # The weak-model caveat is expected; any other alert is an error.
        runs = stored_runs.values() if page == "compare" else [stored_runs[model]]
        expected = [caveat for run in runs for caveat in run.caveats]
        if model == "mf" and tab in ALERTS_WITHOUT_ATTRIBUTES:
            expected.append(ALERTS_WITHOUT_ATTRIBUTES[tab])
        unexpected = [alert for alert in get_alerts(app) if not alert.endswith(tuple(expected))]
        assert not unexpected, tab


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_each_mechanism_has_a_tab(stored_runs, model):
    app = open_page(dataset="dated", model=model, user="u3", item="i1")
    assert set(stored_runs[model].model.mechanisms) <= set(app.session_state["tab_values"])


@pytest.mark.parametrize("page", ["explain", "recommend", "what_if"])
@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_empty_history_and_missing_attributes_render_no_nan(stored_runs, page, model):
    for _, app in iterate_tabs(page, dataset="dated", model=model, user="u0", item="i0"):
        assert "nan" not in get_html(app).split()


def test_default_page_shows_charts_and_random_pairs_are_held_out():
    app = open_page()
    initial_link = app.session_state["link"].copy()
    assert len(app.get("plotly_chart")) == 2 and initial_link["dataset"] == "groceries"
    selection = click_button(app, "Surprise me").session_state["selection"]
    assert selection.item != initial_link["item"]
    assert selection.run.explain(selection.user, selection.item).status == "held out"


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"user": "1x"}, "Unknown user"),
        ({"dataset": "grocery"}, "Did you mean &#x27;groceries"),
        ({"edits": "{"}, "cannot be read"),
        ({"edits": '{"remove_history":["1x"]}'}, "Unknown item"),
    ],
)
def test_invalid_parameter_shows_an_error_and_a_fallback(parameters, message):
    app = open_page("what_if", **parameters)
    assert message in get_html(app) and len(app.get("plotly_chart")) == 1


def test_run_parameter_does_not_open_a_path(stored_runs, tmp_path):
    path = str(stored_runs["mf"].save(tmp_path / "run"))
    app = open_page(run=path, dataset=path)
    assert "Unknown run" in get_html(app) and app.session_state["link"]["dataset"] == "groceries"


def test_off_loopback_the_app_is_view_only(stored_runs, monkeypatch):
    config.set_option("server.address", "0.0.0.0")
    app = open_page(
        "data", dataset="dated", run=run_index.find_run("dated/gnna2").metadata.id, tab="runs"
    )
    assert "view-only" in get_html(app) and not app.main.button and not app.get("file_uploader")
    assert set(app.dataframe[0].value["Dataset"]) == {"groceries", "sandbox", "sandbox-hobbies"}
    assert app.session_state["link"]["dataset"] == "groceries"
    monkeypatch.setenv(DATASETS_VARIABLE, "dated")
    assert set(open_page("data").dataframe[0].value["Dataset"]) == {"dated"}
    assert not resolve_access("127.0.0.1").may_change
    monkeypatch.setenv(ALLOW_CHANGES_VARIABLE, "1")
    assert resolve_access(None).may_change and not resolve_access(None).is_local


def test_deletion_needs_confirmation_and_corrupt_runs_are_listed(home, shop):
    run, corrupt_run = (
        whyrec.train(shop, model, config=samples.QUICK_CONFIG) for model in ("fm", "mf")
    )
    (corrupt_run.directory / "run.json").write_text("{")
    app = open_page("data", tab="runs", manage=run.id)
    assert "is damaged" in get_html(app)
    next(b for b in app.button if b.label == "Delete" and not b.key).click().run()
    assert run_index.find_run(run.id) and "Yes, delete" in [button.label for button in app.button]
