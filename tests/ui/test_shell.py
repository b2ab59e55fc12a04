"""The components that all pages share: search, pickers, query state and the view mode."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from streamlit.testing.v1 import AppTest

from tests.ui.app_testing import (
    assert_no_jargon,
    follow_link,
    get_alerts,
    get_parameters,
    get_visible_text,
    open_page,
    pick_first_match,
)
from whyrec.explain.edits import Edits
from whyrec.ui import query_state, search
from whyrec.views.charts import report
from whyrec.views.charts.chart import Chart
from whyrec.views.charts.forms import plot_bars

USER_EDITS = Edits.from_arguments(
    add=[("user", "age", "19-24")], remove_history=["5"], remove_interests=["tea"]
)
ITEM_EDITS = Edits.from_arguments(add=[("item", "brand", "private")])


def test_search_matches_ids_and_words_in_any_order(demo):
    data = demo("gnna2").data
    index, names = search.get_entity_index(data, "item"), data.items["name"].str.lower()
    assert next(iter(index.find_matches(" 129005 ", 5))) == "129005"
    expected = set(names.index[names.str.contains("white") & names.str.contains("milk")])
    assert expected and set(index.find_matches("White milk", 99)) == expected
    assert set(index.find_matches("milk white", 99)) == expected
    assert next(iter(index.find_matches("", 1))) == data.interactions["item_id"].mode()[0]
    assert next(iter(search.get_entity_index(data, "user").find_matches("7", 5))) == "7"


def test_search_prefers_whole_words_and_ignores_accents_and_regex_syntax():
    labels = {"1": "Buttermilk", "2": "Milk", "3": "Amélie (2001)", "4": "M*A*S*H"}
    index = search.SearchIndex(labels)
    assert list(index.find_matches("milk", 9)) == ["2", "1"]
    assert list(index.find_matches("(2001 amelie", 9)) == ["3"]
    assert list(index.find_matches("m*a*", 9)) == ["4"]
    assert index.find_matches("\\ [", 9) == {}


@given(st.lists(st.text('ab|",\n =%'), min_size=1))
def test_list_encoding_round_trips(values):
    state = {"link": {"key": query_state.encode_list(values)}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(query_state.st, "session_state", state)
        assert query_state.get_list("key") == values


@pytest.mark.parametrize(
    ("selection", "expected_edits"),
    [
        ({"item": "2"}, USER_EDITS),
        ({"new": "item"}, USER_EDITS),
        ({"user": "2"}, ITEM_EDITS),
        ({"start": "items"}, ITEM_EDITS),
        ({"user": "2", "item": "2"}, Edits()),
        ({"dataset": "other"}, Edits()),
    ],
)
def test_selection_preserves_the_edits_of_the_other_side(monkeypatch, selection, expected_edits):
    edits = (USER_EDITS + ITEM_EDITS).to_json()
    parameters = {"user": "1", "item": "1", "edits": edits, "view": "stakeholder"}
    monkeypatch.setattr(query_state.st, "session_state", {"link": parameters})
    query_state.select_values(**selection)
    assert query_state.get_edits() == expected_edits
    assert parameters["view"] == "stakeholder"


def test_multi_picker_stores_its_ids_in_the_link():
    def render_page():
        import streamlit as st

        from whyrec.ui import pickers, query_state, search

        query_state.read_url()
        index = search.SearchIndex({"1": "Milk", "2": "Tea", "3": "Bread"})
        st.session_state["ids"] = pickers.render_multi_picker(
            "Likes", "likes", index, "Add", limit=2
        )
        query_state.write_url()

    app = follow_link(AppTest.from_function(render_page, default_timeout=60), likes="1|unknown")
    assert app.session_state["ids"] == ["1"] and "unknown" in get_alerts(app)[0]
    pick_first_match(app, "likes", "tea")
    assert get_parameters(app)["likes"] == "1|2" and not app.text_input
    app.button(key="drop_likes_1").click().run()
    assert app.session_state["ids"] == ["2"]


def test_stakeholder_view_omits_expert_tabs_equations_and_csv_buttons():
    def render_page():
        import pandas as pd

        from whyrec.ui import display, query_state, text, view_mode

        query_state.read_url()
        labels = {"why": "Why", "inside": "Embeddings"}
        value, tab = query_state.render_tabs(labels, expert=["inside"])
        with tab:
            text.render_text(view_mode.select_for_mode(f"{value} in log-odds", f"{value} in words"))
            display.render_equation("x", "A Shapley value.")
            display.render_csv_button(pd.DataFrame({"x": [1]}), "table")

    app = AppTest.from_function(render_page, default_timeout=60)
    with pytest.raises(AssertionError, match=r"(?s)log-odds.*Shapley.*Embeddings"):
        assert_no_jargon(follow_link(app, tab="inside"))
    assert app.get("download_button")
    assert_no_jargon(follow_link(app, tab="inside", view="stakeholder"))
    assert "why in words" in get_visible_text(app) and not app.get("download_button")


def test_jargon_check_reads_the_charts_of_a_report():
    def render_report(unit):
        plot = plot_bars(pd.DataFrame({"label": ["a"], "value": [1]}), "value", unit)
        return report.render_page(
            "Report", [report.render_figure(Chart("Title", "Caption.", plot))]
        )

    assert_no_jargon(render_report("stars"))
    with pytest.raises(AssertionError, match="RMSE"):
        assert_no_jargon(render_report("RMSE"))


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_explain_has_no_jargon_for_stakeholders(model):
    assert_no_jargon(open_page(model=model, view="stakeholder", show_history="1"))


def test_each_report_has_its_own_file_name(stored_runs, monkeypatch):
    file_names = []
    monkeypatch.setattr(
        "streamlit.download_button", lambda label, data, name, **_: file_names.append(name)
    )
    first = {"run": stored_runs["gnna2"].id, "user": "u3", "item": "i5"}
    variations = [
        {},
        {"user": "u4"},
        {"item": "i6"},
        {"run": stored_runs["mf"].id},
        {"view": "stakeholder"},
        {"as_of": "2023-11-20"},
        {"edits": Edits.from_arguments(add_history=["i7"]).to_json()},
        {"edits": Edits.from_arguments(add_history=["i8"]).to_json()},
    ]
    for variation in variations:
        open_page("what_if", **first | variation)
    reports = [name for name in file_names if name.endswith(".html")]
    assert len(set(reports)) == len(variations)
    assert reports[0].startswith("dated-GNN-A2-") and reports[0].endswith("-u3-i5.html")
