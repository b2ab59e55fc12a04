import numpy as np
import plotly.graph_objects as go
import pytest

import whyrec
from tests import samples
from tests.chart_checks import assert_csv_matches_chart
from whyrec.errors import WhyRecError
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.comparison.pair import PairComparisonView
from whyrec.views.explanation.side_by_side import build_side_by_side_charts
from whyrec.views.mode import ViewMode
from whyrec.views.overview.segment import SegmentView

pytestmark = pytest.mark.usefixtures("fewer_rows")


def assert_chart_is_valid(chart):
    """Run the Plotly validation that the app skips, and check that markup is escaped."""
    if isinstance(chart, Chart):
        drawn = go.Figure(chart.to_figure().to_dict()).to_plotly_json()
        for trace in drawn["data"]:
            trace.pop("customdata", None)
        assert "<b>x</b>" not in str(drawn) and "$5" not in str(drawn)
        assert chart.title and chart.caption and len(chart.table)
        assert_csv_matches_chart(chart)


@pytest.fixture(scope="module")
def hostile():
    data = samples.make_hostile_shop()
    return {
        m: whyrec.train(data, m, config=samples.QUICK_CONFIG, store=False)
        for m in ("gnna2", "lnnsr", "fm")
    }


@pytest.mark.parametrize("model", ["gnna2", "lnnsr", "fm"])
@pytest.mark.parametrize("ids", [("u3", "i1"), ("u0", "i0"), (None, "i1"), (None, None)])
def test_every_chart_of_a_pair_is_valid(hostile, model, ids):
    explanation = hostile[model].explain(*ids)
    charts = [explanation.get_view().build_chart(name) for name in explanation.chart_names]
    charts += [
        explanation.get_view().build_chart("graph", weights="interactions"),
    ]
    for chart in charts:
        assert_chart_is_valid(chart)
    if ids == ("u3", "i1"):
        assert not any(isinstance(chart, MissingChart) for chart in charts)


def test_every_chart_of_a_run_or_a_comparison_is_valid(hostile):
    run = hostile["gnna2"]
    choices = {"affinity": ("region", "kind"), "cohorts": ("item", "kind")}
    charts = [run.overview.build_chart(n, *choices.get(n, ())) for n in run.overview.chart_names]
    segment = SegmentView(run.segment({"region": "<b>x</b>"}, "i1").analysis)
    charts += map(segment.build_chart, ("effects", "items"))
    charts += whyrec.compare(*hostile.values()).view.accuracy_views[0].build_charts().values()
    explainers = {name: run.explain("u3", "i1").explainer for name, run in hostile.items()}
    pair = PairComparisonView(explainers, ViewMode.EXPERT)
    charts += [chart for name in pair.chart_titles for chart in pair.build_charts(name, True)]
    for chart in charts:
        assert_chart_is_valid(chart)


def test_the_waterfall_runs_from_the_base_to_the_output(trained):
    explanation = trained("gnna2").explain("u3", "i5")
    bars = explanation.chart("waterfall").data[1]
    is_item_bar = np.array(bars.y) < explanation.chart("waterfall").data[3].y[1]
    assert np.array(bars.x)[is_item_bar].sum() == pytest.approx(
        explanation.for_everyone - explanation.base
    )
    np.testing.assert_allclose(np.diff(bars.base), bars.x[:-1], atol=1e-6)
    np.testing.assert_allclose(
        [bars.base[0], bars.base[-1] + bars.x[-1]],
        [explanation.base, explanation.output],
        atol=1e-4,
    )


def test_heatmaps_draw_the_trace(trained):
    explanation = trained("gnna2").explain("u3", "i5")
    internals = explanation.internals
    np.testing.assert_allclose(
        explanation.chart("self_attention_item").data[0].z, 1 + internals["self_attention"]["item"]
    )
    np.testing.assert_allclose(explanation.chart("cosine").data[0].z, internals["cosine"])
    np.testing.assert_allclose(internals["fusion"]["item"].sum(1), 1, atol=1e-6)


def test_focus_keeps_one_nodes_edges_and_all_positions(trained):
    explanation = trained("gnna2").explain("u3", "i5")
    unfocused, focused = (
        explanation.chart("graph"),
        explanation.chart("graph", focus=explanation.explainer.labels[1]),
    )
    n = len(explanation.players)
    assert (
        len(unfocused.data[-3].x) == explanation.to_networkx().number_of_edges() >= n * (n - 1) // 2
    )
    assert len(focused.data[-3].x) == n - 1
    assert unfocused.data[-2].y == focused.data[-2].y


def test_a_removed_module_is_named_and_not_drawn(trained):
    views = {
        variant: trained("gnna2", variant).explain("u3", "i5").get_view()
        for variant in ("full", "no-fusion")
    }
    drawn, removed = build_side_by_side_charts(views, "cosine")
    assert isinstance(drawn, Chart) and removed == MissingChart(
        "no-fusion", "Removed in this variant."
    )
    with pytest.raises(WhyRecError, match="Removed in this variant"):
        trained("gnna2", "no-fusion").explain("u3", "i5").chart("cosine")


def test_reports_keep_text_as_text_and_people_unnamed(hostile):
    for run in (hostile["gnna2"], hostile["lnnsr"]):
        explanation = run.explain("u3", "i1")
        reports = (
            explanation.to_html(),
            whyrec.compare(*hostile.values()).to_html(user="u3", item="i1"),
            explanation._repr_html_(),
        )
        assert not any("Secret" in html or "<b>x</b>" in html for html in reports)
        assert run.id in reports[0] and "&lt;b&gt;x&lt;/b&gt; 1" in reports[0]
    assert "Secret" in explanation.to_html(names=True)
