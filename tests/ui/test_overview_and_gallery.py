"""The Overview and the Gallery: plain for stakeholders, and scored card opens what it claims."""

import html
import re

import pytest
from streamlit import config

import whyrec
from tests import samples
from tests.ui.app_testing import assert_no_jargon, follow_link, get_html, iterate_tabs, open_page
from whyrec.analysis.gallery import find_gallery_cases
from whyrec.explain.explainer import PairExplainer
from whyrec.store import run_index
from whyrec.views.explanation.view import ExplanationView
from whyrec.views.overview.gallery import describe_case


@pytest.fixture(scope="module")
def runs(fewer_rows):
    data, settings = samples.make_shop("cards"), {"epochs": 12, "dim": 8}
    runs = {model: whyrec.train(data, model, config=settings) for model in ("gnna2", "lnnsr")}
    for model, run in runs.items():
        run_index.rename_run(run.id, f"Our {model}")
    return runs


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_the_stakeholder_view_has_no_jargon(runs, model):
    for page in ("overview", "gallery"):
        for _, app in iterate_tabs(page, run=runs[model].id, view="stakeholder"):
            assert_no_jargon(app)
    assert_no_jargon(runs[model].segment({"age": "young"}, {"kind": "toy"}).to_html(plain=True))


def test_the_view_only_listing_is_plain_too():
    config.set_option("server.address", "0.0.0.0")
    app = open_page("data", view="stakeholder")
    assert "of the time" in get_html(app)
    assert_no_jargon(app)


def test_trust_leads_with_the_forgetting_test(runs):
    app = open_page("overview", run=runs["gnna2"].id, tab="trust")
    assert "named records" in re.search(r'wr-heading">(.*?)<', get_html(app))[1]


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_each_card_is_true_and_is_what_opens(runs, model):
    run = runs[model]
    cases = find_gallery_cases(run.overview)
    app = open_page("gallery", run=run.id)
    assert {"hit", "new user"} <= {case.kind for case in cases}
    for case in cases:
        pair = case.pair
        _, description = describe_case(
            case, ExplanationView(PairExplainer(run.context, pair.query))
        )
        assert run.context.scale.is_rating or not re.search(r"\b(yes|no) \(", description)
        if case.kind in ("interest", "record", "attribute"):
            rank = list(run.recommend(pair.user, 10)["item_id"]).index(pair.item) + 1
            assert f"from #{rank} in their list to #{pair.list_rank}" in description
        if case.kind in ("hit", "miss"):
            assert pair.outcome.is_held_out and pair.verdict == (case.kind == "hit")
            assert "a fit that never saw this one" in description
        follow_link(app.switch_page("gallery_page.py"), run=run.id)
        app.button(f"open_{case.kind}").click().run()
        assert run.context.scale.format_score(pair.output) in html.unescape(get_html(app))
        assert app.session_state["link"]["item"] == pair.item
        if pair.user is None:
            assert set(app.session_state["selection"].query.edits.add) == set(pair.edits.add)
        else:
            assert app.session_state["link"].get("edits", "") == pair.edits.to_json()
