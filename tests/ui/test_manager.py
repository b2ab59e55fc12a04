"""The tabs that change the store, without a browser."""

import pandas as pd
import pytest
from streamlit import config
from streamlit.testing.v1 import AppTest

import whyrec
from tests import samples
from tests.ui.app_testing import get_html, open_page
from whyrec.store import snapshots
from whyrec.store.run_index import find_run


@pytest.fixture
def run(home, shop):
    config.set_option("server.address", "127.0.0.1")
    return whyrec.train(shop, "fm", config=samples.QUICK_CONFIG)


def click_button(app, label):
    return next(button for button in app.button if button.label == label).click().run()


def render_other_dataset():
    from tests import samples
    from whyrec.ui import manager

    manager.render_store_button(samples.make_shop(seed=1))


@pytest.mark.parametrize(("choice", "names"), [(None, "shop-2 shop"), ("version", "shop shop")])
def test_a_used_name_gets_a_new_version_only_on_request(run, choice, names):
    app = AppTest.from_function(render_other_dataset, default_timeout=60).run()
    if choice:
        app.radio[0].set_value(choice).run()
    click_button(app, "Use this data")
    assert list(map(snapshots.get_dataset_name, snapshots.list_snapshots())) == names.split()


def test_train_offers_the_open_runs_data(run):
    updated = run.with_sheet("item", pd.DataFrame({"item_id": ["new"], "kind": ["tea"]}))
    for opened in (run, updated):
        app = open_page("data", tab="train", run=opened.id)
        assert app.selectbox(key="widget_train").value == find_run(opened.id).snapshot.name


def test_a_sheet_is_reported_before_and_after_it_is_used(run):
    app = open_page("data", tab="runs", run=run.id)
    sheet = app.file_uploader(key=f"sheet_{run.id}")
    sheet.set_value(("items.csv", b"item_id,Sort\ni1,boat\nnew,ship\n", "text/csv")).run()
    assert "none of the item columns" in get_html(app)
    app.selectbox(key="field_of_Sort").select("kind").run()
    assert "1 new, 1 changed" in get_html(app)
    click_button(app, "Make the updated run")
    assert "Made the run" in get_html(app) and "1 new, 1 changed" in get_html(app)
    assert whyrec.load_run("shop/fm").data.items.at["i1", "kind"] == "boat"
    assert app.session_state["link"]["run"] == run.id


def test_a_similarity_matrix_is_uploaded_as_a_run(run):
    app = open_page("data", tab="factors", run=run.id)
    app.radio("external_model_kind").set_value("item-similarity").run()
    content = b"from,to,weight\ni1,i2,0.5\ni3,i2,0.25\n"
    app.file_uploader("uploader_item_similarity").set_value(("knn.csv", content, "text/csv")).run()
    click_button(app, "Add this model")
    explanation = whyrec.load_run("shop/item-similarity").what_if(
        None, "i2", add_history=["i1", "i3"]
    )
    assert explanation.output == 0.75
