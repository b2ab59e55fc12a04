"""Interests, dates and the `as_of` parameter, under AppTest."""

import json
from datetime import date

import pytest

from tests.ui.app_testing import get_alerts, get_parameters, get_scores, open_page

AS_OF = "2023-11-22"


@pytest.fixture
def run(stored_runs):
    return stored_runs["lnnsr"]


def open_pair(page, run, **parameters):
    return open_page(page, run=run.id, user="u3", item="i5", **parameters)


def get_first_trace(app):
    return json.loads(app.get("plotly_chart")[0].proto.spec)["data"][0]


def test_date_picker_sets_the_time_of_every_page(run):
    app = open_pair("explain", run)
    app.date_input("widget_as_of").set_value(date.fromisoformat(AS_OF)).run()
    assert get_parameters(app)["as_of"] == AS_OF
    expected = run.context.scale.format_score(run.explain("u3", "i5", as_of=AS_OF).output)
    assert get_scores(app) == [expected]
    assert get_scores(app.switch_page("what_if_page.py").run()) == [expected, expected]

    table = open_pair("recommend", run, as_of=AS_OF, tab="history").dataframe[0].value
    assert 0 < len(table) == len(run.history("u3", as_of=AS_OF)) < len(run.history("u3"))
    assert table["Date"].is_monotonic_decreasing and (table["Date"] < AS_OF).all()


def test_invalid_time_is_reported_and_ignored(run):
    app = open_pair("explain", run, as_of="Tuesday")
    assert "as_of must be a date" in get_alerts(app)[0] and "as_of" not in get_parameters(app)


def test_dataset_without_timestamps_has_no_time_controls():
    app = open_page(dataset="groceries", as_of=AS_OF)
    assert not app.date_input and "timeline" not in app.session_state["tab_values"]
    assert not get_alerts(app)


def test_interest_opens_to_its_records_before_the_time(run):
    interests = run.get_interests().set_index("item_id")["interest"]
    records = run.explain("u3", "i5", as_of=AS_OF).history_effects
    interest = interests[records["item_id"][0]]
    app = open_pair("explain", run, tab="history", interest=interest, as_of=AS_OF)
    expected = records[(interests[records["item_id"]] == interest).to_numpy()]
    table = app.dataframe[0].value
    assert list(table["Item"]) == list(expected["name"]) and (table["Date"] < AS_OF).all()
    assert sum(get_first_trace(app)["x"]) == len(run.history("u3", as_of=AS_OF))


def test_timeline_ends_at_the_score_of_the_pair(run):
    trace = get_first_trace(open_pair("explain", run, tab="timeline", as_of=AS_OF))
    explanation = run.explain("u3", "i5", as_of=AS_OF)
    assert (trace["x"][0], trace["x"][-1]) == (0, len(explanation.history_effects))
    assert trace["y"][-1] == pytest.approx(explanation.score, abs=0.005)
