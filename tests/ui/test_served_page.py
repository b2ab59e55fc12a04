"""The Served page, under AppTest."""

import pandas as pd
import pytest
from streamlit import config

from tests.ui.app_testing import (
    assert_no_jargon,
    follow_link,
    get_alerts,
    get_html,
    get_parameters,
    get_scores,
    get_visible_text,
    open_page,
    pick_first_match,
)

TIMES = ("2023-11-20 09:30:00", "2023-11-23 18:00:00")


@pytest.fixture(scope="module")
def served_lists(stored_runs):
    """The model's own top 3, except that u7's first list ends with the model's last item."""
    run, lists = stored_runs["gnna2"], []
    for user in ("u7", "u8"):
        for time in TIMES:
            ranking = run.recommend(user, 40, as_of=time)
            rows = [0, 1, -1] if (user, time) == ("u7", TIMES[0]) else [0, 1, 2]
            lists.append(ranking.iloc[rows].assign(user_id=user, timestamp=time, rank=[1, 2, 3]))
    return pd.concat(lists)[["user_id", "item_id", "rank", "timestamp", "score"]]


def upload_lists(run, lists, **parameters):
    app = open_page("served", run=run.id, user="u3", item="i1", **parameters)
    content = lists.to_csv(index=False).encode()
    app.file_uploader("uploader_served_lists").upload("served.csv", content).run()
    assert not app.exception
    return app


def test_entry_opens_as_of_the_time_it_was_served(stored_runs, served_lists):
    run = stored_runs["gnna2"]
    app = upload_lists(run, served_lists)
    assert get_parameters(app)["user"] in ("u7", "u8")
    pick_first_match(app, "served_user", "u7")
    assert "The model agrees with this list" in get_html(app)
    app.selectbox("widget_day").set_value("2023-11-20").run()
    assert "differs on 1 of these 3" in get_html(app) and "business rule" in get_html(app)

    app.button("explain_3").click().run()
    item = served_lists["item_id"].iloc[2]
    expected = {"user": "u7", "item": item, "as_of": TIMES[0]}
    assert expected.items() <= get_parameters(app).items()
    output = run.explain("u7", item, as_of=TIMES[0]).output
    assert get_scores(app) == [run.context.scale.format_score(output)]


def test_differing_scores_and_missing_users_are_reported(stored_runs, served_lists):
    run = stored_runs["gnna2"]
    app = upload_lists(run, served_lists.assign(score=7.5), view="stakeholder")
    assert "The logged score is 7.5" in get_html(app) and "<b>x</b>" not in get_html(app)
    assert_no_jargon(app)
    follow_link(app, run=run.id, user="u3", view="stakeholder")
    assert "The file has no list for" in get_html(app)
    follow_link(app, run=run.id, tab="audit", view="stakeholder")
    assert "The served lists differ" in get_visible_text(app) and app.get("plotly_chart")
    assert_no_jargon(app)


def test_invalid_file_shows_its_error_and_can_be_removed(stored_runs, served_lists):
    app = upload_lists(stored_runs["gnna2"], served_lists.assign(user_id=range(len(served_lists))))
    assert "unknown user" in get_alerts(app)[0]
    app.button("drop_file_served_lists").click().run()
    assert not get_alerts(app) and app.get("file_uploader")


def test_view_only_app_has_no_uploader():
    config.set_option("server.address", "0.0.0.0")
    app = open_page("served")
    assert "view-only" in get_html(app) and not app.get("file_uploader")
