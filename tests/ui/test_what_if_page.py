"""The What if page, under AppTest."""

import pytest

from tests.ui.app_testing import (
    assert_no_jargon,
    click_button,
    follow_link,
    get_alerts,
    get_parameters,
    get_scores,
    get_visible_text,
    iterate_tabs,
    open_page,
    pick_first_match,
)
from whyrec.explain.edits import Edits

ITEM_EDIT = ("item", "kind", "=1+1")


def build_parameters(run, **overrides):
    return {"run": run.id, "user": "u3", "item": "i5"} | overrides


def format_score(run, explanation):
    return run.context.scale.format_score(explanation.output)


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_history_toggle_preserves_the_other_edits(stored_runs, model):
    run = stored_runs[model]
    past_item = run.explain("u3", "i5").history_effects["item_id"][0]
    edits = Edits.from_arguments(add=[ITEM_EDIT], remove_history=[past_item])
    app = open_page("what_if", **build_parameters(run, edit="history", edits=edits.to_json()))
    app.toggle("edit_user_id").set_value(False).run()
    toggled = Edits.from_json(get_parameters(app)["edits"])
    assert (toggled.add, toggled.remove_history, len(toggled.remove)) == (
        edits.add,
        (past_item,),
        1,
    )
    assert set(get_alerts(app)) <= set(run.caveats) and "not apply" not in get_visible_text(app)
    app.toggle("edit_user_id").set_value(True).run()
    assert get_parameters(app)["edits"] == edits.to_json()


def test_inapplicable_edit_is_skipped_and_stays_in_the_link(stored_runs):
    past_item = stored_runs["lnnsr"].explain("u3", "i5").history_effects["item_id"][0]
    run, removed = stored_runs["mf"], [("item", "id", "i5")]
    edits = Edits.from_arguments(removed, remove_history=[past_item]).to_json()
    app = open_page("what_if", **build_parameters(run, edits=edits))
    assert "One edit does not apply" in get_visible_text(app)
    assert set(get_alerts(app)) <= set(run.caveats)
    assert get_scores(app)[1] == format_score(run, run.what_if("u3", "i5", removed))
    assert get_parameters(app)["edits"] == edits


def test_dropping_an_interest_equals_forgetting_its_records(stored_runs):
    run = stored_runs["gnna2"]
    interest = run.get_interests("u3")["interest"][0]
    app = open_page("what_if", **build_parameters(run, edit="history"))
    pick_first_match(app, "interest", interest)
    interests = run.get_interests().set_index("item_id")["interest"]
    past_items = run.explain("u3", "i5").history_effects["item_id"]
    expected = run.what_if(
        "u3", "i5", remove_history=[i for i in past_items if interests[i] == interest]
    )
    assert get_scores(app)[1] == format_score(run, expected)
    assert "edits" not in get_parameters(click_button(app, "Undo"))


def test_ranking_run_aims_at_the_top_10_and_shows_no_verdict(stored_runs):
    run = stored_runs["gnna2"]
    top_item = run.recommend("u3", 1)["item_id"][0]
    app = open_page("what_if", **build_parameters(run, item=top_item, tab="smallest"))
    visible_text = get_visible_text(app)
    assert "Move it out of the top 10" in visible_text and "#1" in visible_text
    assert "verdict" not in visible_text and "Yes" not in visible_text
    seen_item = run.history("u3")["item_id"].iloc[0]
    follow_link(app, **build_parameters(run, item=seen_item, tab="smallest"))
    assert "already has it" in get_visible_text(app) and "new to them" not in get_visible_text(app)


def test_rating_run_keeps_its_verdict(stored_runs):
    app = open_page("what_if", **build_parameters(stored_runs["lnnsr"], tab="smallest"))
    assert "Flip the verdict" in get_visible_text(app)


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_stakeholder_view_has_no_jargon(stored_runs, model):
    edits = Edits.from_arguments(add=[ITEM_EDIT], add_history=["i7"]).to_json()
    parameters = build_parameters(stored_runs[model], view="stakeholder", edit="history")
    assert_no_jargon(open_page(**parameters, show_history="1", show_timeline="1"))
    for _, app in iterate_tabs("what_if", **parameters, edits=edits):
        assert_no_jargon(app)
