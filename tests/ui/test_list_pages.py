"""The Recommend and Audit pages, without a browser."""

import html
import re

import pytest

import whyrec
from tests.recommend import synthetic_market
from tests.recommend.synthetic_market import BURIED_ITEM
from tests.ui.app_testing import (
    assert_no_jargon,
    click_button,
    get_alerts,
    get_html,
    get_parameters,
    get_scores,
    get_visible_text,
    iterate_tabs,
    open_page,
)
from whyrec.server.access import MODEL_FILE_VARIABLE


@pytest.fixture
def run(stored_runs):
    return stored_runs["gnna2"]


def parse_entries(app):
    """Return each entry's two scores and name."""
    pattern = r'<b class="">(.*?)</b><span>(.*?)</span><div><h2[^>]*>\d+\. (.*?)</h2>'
    return [tuple(map(html.unescape, row)) for row in re.findall(pattern, get_html(app))]


def compute_expected_entries(run, user, **options):
    table, format_score = run.recommend(user, **options), run.context.scale.format_score
    entries = []
    for item_id, name in table[["item_id", "name"]].to_numpy():
        explanation = run.what_if(user, item_id, add_history=options.get("add_history"))
        entries.append(
            (format_score(explanation.output), format_score(explanation.for_everyone), name)
        )
    return entries


def test_entries_have_both_scores_in_the_personal_order(run):
    app = open_page("recommend", run=run.id, user="u3", order="personal")
    assert parse_entries(app) == compute_expected_entries(run, "u3", order="personal")


def test_a_visitor_adds_items_and_explains_an_entry(run):
    app = open_page("recommend", run=run.id, start="items")
    assert not parse_entries(app)
    next(button for button in app.button if button.key.startswith("suggested_")).click().run()
    app.button("like_2").click().run()
    likes = get_parameters(app)["likes"].split("|")
    assert len(likes) == 2
    assert parse_entries(app) == compute_expected_entries(run, None, add_history=likes)
    assert "ecause you like" in get_html(app) and "ecause they" not in get_html(app)
    first_item = run.recommend(None, add_history=likes)["item_id"][0]
    app.button("explain_1").click().run()
    output = run.what_if(None, first_item, add_history=likes).output
    assert get_scores(app) == [run.context.scale.format_score(output)] and "your" in get_html(app)


def test_ratings_are_offered_where_the_run_reads_them(stored_runs, run):
    parameters, rating_run = {"start": "items", "likes": "i4|i9"}, stored_runs["lnnsr"]
    app = open_page("recommend", run=rating_run.id, **parameters)
    app.selectbox("rating_i9").set_value("1").run()
    assert get_parameters(app)["ratings"] == "i9=1"
    expected = compute_expected_entries(rating_run, None, add_history={"i4": 5, "i9": 1})
    assert parse_entries(app) == expected
    app = open_page("recommend", run=run.id, **parameters)
    assert "rating_i9" not in [box.key for box in app.selectbox]


def test_a_bad_link_keeps_its_valid_likes(stored_runs):
    run, parameters = stored_runs["lnnsr"], {"likes": "i4|gone", "ratings": "i4=many|junk"}
    app = open_page("recommend", run=run.id, start="items", **parameters)
    assert any("gone" in alert for alert in get_alerts(app))
    assert parse_entries(app) == compute_expected_entries(run, None, add_history=["i4"])


def test_why_not_names_the_filter(run):
    item_id = run.recommend("u0", 40, where={"kind": "=1+1"})["item_id"].iloc[-1]
    parameters = {"user": "u0", "item": item_id, "where": "kind=<b>x</b>", "tab": "why-not"}
    app = open_page("recommend", run=run.id, **parameters)
    assert html.escape("the filter asks for <b>x</b>, and its kind is =1+1") in get_html(app)


def test_a_visitor_is_told_when_few_users_have_the_picks(run):
    counts = run.context.item_statistics.item_user_counts
    rarest = run.data.items.index[counts.argsort()[(counts < 3).sum()]]
    app = open_page("recommend", run=run.id, start="items", likes=rarest)
    assert "The model knows little from this pick: only" in get_html(app)


@pytest.mark.parametrize(
    ("page", "parameters"), [("audit", {}), ("recommend", {"start": "items", "likes": "i4|i9"})]
)
def test_the_stakeholder_view_has_no_jargon(run, page, parameters):
    for _, app in iterate_tabs(page, run=run.id, view="stakeholder", **parameters):
        assert_no_jargon(app)


def test_the_audit_names_both_faults_opens_them_and_fixes_the_buried_item(monkeypatch):
    run = synthetic_market.wrap_oracle(planted=True)[0]
    monkeypatch.setenv(MODEL_FILE_VARIABLE, "model.py")
    monkeypatch.setattr("whyrec.server.runs.load_run_from_script", lambda path: run)
    app = open_page("audit")
    assert "Under-served group: “Region: island”" in get_html(app)
    assert "Buried item: “Thing 7”" in get_html(app)
    app.button("open_group").click().run()
    assert "by region: lower for island" in get_html(app)
    app.button("open_buried").click().run()
    assert "Who gets “Thing 7”?" in get_html(app)
    app.button("fix_1").click().run()
    with synthetic_market.limit_evaluation():
        fixed = run.with_policy(boost={BURIED_ITEM: float(get_parameters(app)["boost"])})
    count = (fixed.recommend_all()["item_id"] == BURIED_ITEM).sum()
    assert count > 50 and re.search(rf"Lists with “Thing 7”\s+0\s+{count}\b", get_visible_text(app))
    assert "Save as a run" not in [button.label for button in app.button]


def test_a_fix_from_the_link_is_saved_as_a_run(run):
    parameters = {"penalty": "0.5", "limit_by": "kind", "exclude": "kind==1+1", "boost": "nan"}
    app = click_button(open_page("audit", run=run.id, tab="fix", **parameters), "Save as a run")
    saved_id = get_parameters(app)["run"]
    policy = whyrec.load_run(saved_id).context.metadata.policy
    whyrec.delete_run(saved_id)
    assert not app.exception and "policy" in get_html(app)
    assert policy == {
        "popularity_penalty": 0.5,
        "exclude": {"kind": ["=1+1"]},
        "max_per_value": {"kind": 2},
    }
