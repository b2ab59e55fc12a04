"""The waterfall and the graph: what they draw adds up, agrees, and is what the captions say."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import whyrec
from tests import samples
from tests.chart_checks import assert_csv_matches_chart
from tests.ui.app_testing import assert_no_jargon, get_report_text
from whyrec.explain.edits import Edits
from whyrec.models.scale import Scale
from whyrec.results.explanation import Explanation
from whyrec.views.explanation import effect_charts, points
from whyrec.views.mode import ViewMode


@pytest.fixture(scope="module", params=["gnna2", "lnnsr", "wrapped"])
def explanations(request, shop):
    if request.param == "wrapped":
        run = whyrec.wrap(
            lambda users, items: 900.0 * (users["age"] == "old") * (items["kind"] == "tea"),
            *samples.make_shop_frames(),
        )
    else:
        run = whyrec.train(shop, request.param, config={"dim": 16, "epochs": 6}, store=False)
    return [run.explain(f"u{n}", f"i{n}") for n in range(5)]


def parse_number(text):
    return float(re.sub(r"[%,<> ]", "", text).replace("−", "-"))


@given(
    st.sampled_from([Scale("probability", 0, 1, 0), Scale("rating", 1, 5, 4)]),
    st.floats(-6, 6),
    st.lists(st.floats(-4, 4), min_size=1, max_size=9),
)
def test_points_add_up_as_printed_and_keep_their_signs(scale, start, effects):
    end = start + sum(effects)
    allocated = points.allocate_points(scale, start, end, effects)
    printed = sum(parse_number(points.format_points(scale, each)) for each in allocated)
    assert printed == pytest.approx(
        points.convert_to_points(scale, end) - points.convert_to_points(scale, start)
    )
    assert (allocated * effects >= 0).all()


def test_a_stakeholder_can_add_the_reasons_up_to_the_score(explanations):
    for explanation in explanations:
        numbers, marks = explanation.chart("main_reasons").data[2:4]
        base, for_everyone, score = (re.sub("</?b>", "", text).strip() for text in marks.text)
        assert score == explanation.explainer.context.scale.format_score(explanation.output)
        steps = np.array([parse_number(text) for text in numbers.text])
        is_first = np.array(numbers.y) < marks.y[1]
        assert parse_number(base) + steps[is_first].sum() == pytest.approx(
            parse_number(for_everyone)
        )
        assert parse_number(base) + steps.sum() == pytest.approx(parse_number(score))


def test_the_graph_has_the_effects_and_the_models_weights(explanations):
    for explanation in explanations:
        graph, data = explanation.to_networkx(), explanation.to_pyg()
        total = sum(effect for _, effect in graph.nodes("effect"))
        assert total == pytest.approx(explanation.output - explanation.base, rel=1e-4, abs=1e-4)
        assert data.effect.tolist() == pytest.approx([e for _, e in graph.nodes("effect")])
        assert data.num_edges == len(data.weight) == 2 * graph.number_of_edges()
        for edge in explanation.get_view().mechanism_view.analysis.edges:
            assert graph.edges[edge.source, edge.target]["weight"] == edge.weight
        for row, player in enumerate(explanation.players):
            if player.field != "id":
                assert graph.nodes[row]["effect"] == explanation.explainer.effects[row]


def test_the_csvs_and_captions_are_true_of_what_is_drawn(explanations):
    for explanation in explanations:
        for name, options in (("waterfall", {}), ("main_reasons", {}), ("graph", {})):
            assert_csv_matches_chart(explanation.get_view().build_chart(name, **options))
        ends = explanation.get_view().build_chart("waterfall").table["running total"].iloc[[0, -1]]
        assert list(ends) == pytest.approx([explanation.base, explanation.output])


def test_the_graph_says_how_many_edges_it_leaves_out():
    run = whyrec.train(samples.make_library(12), "gnna2", config=samples.QUICK_CONFIG, store=False)
    explanation = run.explain("u3", "i1")
    chart, count = explanation.get_view().build_chart("graph"), len(explanation.players)
    edge_count = chart.table["kind"].isin(["edge: user", "edge: item", "edge: cross"]).sum()
    assert f"the {edge_count} strongest of {count * (count - 1) // 2} are drawn" in chart.caption


@pytest.mark.parametrize("name", ["waterfall", "main_reasons"])
def test_every_node_highlights_one_bar(explanations, name):
    explanation = explanations[3]
    # The id's node has no bar if all parts of the history have their own.
    for label in {label for _, label in explanation.to_networkx().nodes("label")} - {
        "Their history"
    }:
        bars = explanation.chart(name, focus=label).data[1]
        highlighted_rows = [row for row, opacity in enumerate(bars.marker.opacity) if opacity == 1]
        assert len(highlighted_rows) == 1 and label in bars.customdata[highlighted_rows[0]]
        assert label in explanation.get_view().build_chart("graph", focus=label).title


def test_a_what_ifs_report_has_before_and_after_in_plain_words(explanations):
    before = explanations[3]
    age = next(player for player in before.players if player.field == "age")
    other = "old" if age.value == "young" else "young"
    edits = Edits.from_arguments([age], [age._replace(value=other)])
    after = Explanation(before.explainer.with_edits(edits))
    for plain in (False, True):
        text = get_report_text(after.to_html(plain=plain))
        assert all(
            line in text for each in (before, after) for line in (each.headline, *each.details)
        )
        assert f"from {age.value} to {other}" in text
        assert_csv_matches_chart(
            effect_charts.build_edit_chart(
                *(each.get_view(ViewMode.from_plain(plain)) for each in (before, after))
            )
        )
    for explanation in (before, after):
        assert_no_jargon(explanation.to_html(plain=True))
