"""The cold-start user is the same on every page, and no single click deletes them."""

import pytest

from tests.ui.app_testing import (
    click_button,
    get_html,
    get_parameters,
    get_scores,
    get_visible_text,
    open_page,
    pick_first_match,
)
from whyrec.explain.edits import Edits

LIKES, TRAIT = ["i4", "i9"], ("user", "region", "M*A*S*H")
DEFINITION = {"likes": "i4|i9", "traits": "region=M*A*S*H"}


@pytest.fixture
def run(stored_runs):
    return stored_runs["gnna2"]


def open_as_cold_start_user(page, run, **overrides):
    parameters = {"run": run.id, "user": "u3", "item": "i5", "start": "items"}
    return open_page(page, **parameters | DEFINITION | overrides)


def compute_score_text(run, likes=LIKES, item="i5"):
    output = run.what_if(None, item, add=[TRAIT], add_history=likes).output
    return run.context.scale.format_score(output)


@pytest.mark.parametrize("page", ["explain", "what_if", "network", "recommend", "compare"])
def test_pair_pages_show_the_cold_start_user(run, page):
    app = open_as_cold_start_user(page, run, tab="pair")
    assert app.sidebar.get("popover")[0].proto.popover.label == "You"
    assert " for you" in get_html(app) and "Secret" not in get_html(app)
    if page in ("explain", "what_if"):
        assert get_scores(app)[-1] == compute_score_text(run)


def test_selecting_a_dataset_user_is_reversible(run):
    app = pick_first_match(open_as_cold_start_user("explain", run), "user", "u3")
    assert "Secret" in get_html(app) and DEFINITION.items() <= get_parameters(app).items()
    click_button(app, "Back to you")
    assert get_scores(app) == [compute_score_text(run)]


def test_random_pair_changes_only_the_item(run):
    app = click_button(open_as_cold_start_user("explain", run), "Surprise me")
    item = get_parameters(app)["item"]
    assert item not in ("i5", *LIKES) and get_scores(app) == [compute_score_text(run, item=item)]


def test_what_if_edits_apply_on_top_of_the_definition(run):
    app = open_as_cold_start_user("what_if", run, edit="history")
    pick_first_match(app, "forget", "i9")
    assert get_scores(app) == [compute_score_text(run), compute_score_text(run, ["i4"])]
    click_button(app, "Undo all edits")
    assert get_scores(app)[1] == compute_score_text(run)
    assert DEFINITION.items() <= get_parameters(app).items()


def test_user_made_up_on_what_if_carries_over_to_other_pages(run):
    app = open_page("what_if", run=run.id, user="u3", item="i5", start="items")
    app.selectbox("edit_user_region").set_value(TRAIT[2]).run()
    app.switch_page("explain_page.py").run()
    assert get_scores(app) == [compute_score_text(run, [])]


def test_link_with_a_made_up_user_never_replaces_an_existing_one(run):
    edits = Edits.from_arguments(add=[TRAIT], add_history=LIKES).to_json()
    app = open_page("what_if", run=run.id, item="i5", new="user", edits=edits)
    assert DEFINITION.items() <= get_parameters(app).items()
    assert get_scores(app)[1] == compute_score_text(run)
    app = open_page("what_if", run=run.id, item="i5", new="user", edits=edits, likes="i7")
    assert get_parameters(app)["likes"] == "i7"


def test_model_without_history_ignores_the_likes_and_keeps_them(stored_runs):
    app = open_as_cold_start_user("recommend", stored_runs["mf"])
    assert "reads no past records" in get_visible_text(app)
    assert DEFINITION.items() <= get_parameters(app).items()


def test_explain_states_the_position_that_recommend_showed(run):
    item = run.recommend(None, add=[TRAIT], add_history=LIKES)["item_id"][2]
    app = open_as_cold_start_user("explain", run, item=item)
    assert "#3 in your top 10" in get_html(app)
