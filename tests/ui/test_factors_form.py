"""The "Or bring a model" tab."""

import numpy as np
import pandas as pd

import whyrec
from tests import samples
from tests.ui.app_testing import follow_link, get_alerts, get_visible_text, open_page


def upload_factors(app, side, ids):
    factors = pd.DataFrame(np.random.default_rng(0).normal(size=(len(ids), 4)), index=ids)
    content = factors.add_prefix("f").to_csv().encode()
    app.file_uploader(f"uploader_{side}_factors").upload(f"{side}s.csv", content).run()


def test_form_survives_tab_and_page_changes(home, shop):
    run = whyrec.train(shop, "mf", config=samples.QUICK_CONFIG)
    app = open_page("data", run=run.id, tab="factors")
    app.text_input("external_model_name").input("My ALS").run()
    upload_factors(app, "user", shop.users.index)
    upload_factors(app, "item", shop.items.index)

    follow_link(app, run=run.id, tab="runs")
    app.switch_page("recommend_page.py").run().switch_page("data_page.py")
    follow_link(app, run=run.id, tab="factors")

    assert app.text_input("external_model_name").value == "My ALS"
    next(button for button in app.button if button.label == "Add this model").click().run()
    assert not get_alerts(app) and "Added “My ALS”" in get_visible_text(app)
    assert whyrec.load_run("My ALS").data.fingerprint == run.data.fingerprint
    app.button("drop_file_user_factors").click().run()
    assert app.file_uploader("uploader_user_factors").value is None
