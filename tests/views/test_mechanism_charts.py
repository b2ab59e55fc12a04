"""The values that the mechanism charts derive from the trace, against independent computations."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import whyrec
from tests import samples
from tests.chart_checks import assert_csv_matches_chart
from whyrec.explain import mechanisms
from whyrec.explain.edits import Edits
from whyrec.explain.explainer import PairExplainer
from whyrec.explain.pair import PairQuery
from whyrec.models.intervention import Intervention
from whyrec.models.reference_distribution import ReferenceDistribution
from whyrec.views.charts.chart import Chart
from whyrec.views.charts.leaders import find_leader, find_significant_leader
from whyrec.views.mechanism_registry import create_mechanism_view


def create_view(run, user="u3", item="i5"):
    return create_mechanism_view(PairExplainer(run.context, PairQuery(user, item, Edits())))


def build_all_charts(view):
    charts = [
        view.build_chart(name) for section in view.sections.values() for name in section.charts
    ]
    return [chart for chart in charts if isinstance(chart, Chart)]


@pytest.mark.parametrize("variant", ["full", "mlp-update"])
def test_gate_effects_equal_the_output_lost_by_shutting_each_dimension(trained, variant):
    view = create_view(trained("gnna2", variant))
    explainer, model = view.analysis.explainer, view.context.model
    shut_models = [model.with_intervention(Intervention(shut_dimensions=(n,))) for n in range(1, 9)]
    effects = [explainer.output - shut.score(*explainer.pair.batch)[0] for shut in shut_models]
    np.testing.assert_allclose(view.inspector.gate_effects, effects, atol=2e-6)
    order = np.argsort(-np.abs(view.inspector.gate_effects))
    table = view.build_chart("broad_attention").table
    assert list(table.columns[2:]) == [str(index + 1) for index in order]
    gates = np.concatenate(list(view.analysis.internals["broad_attention"].values()))
    np.testing.assert_allclose(table.iloc[:, 2:], gates[:, order])


@pytest.mark.parametrize(
    ("model", "mechanism", "chart_name"),
    [
        ("gnna2", "fusion", "fusion_effects"),
        ("lnnsr", "attribute_attention", "attribute_attention"),
    ],
)
def test_reference_tick_is_the_background_mean(trained, monkeypatch, model, mechanism, chart_name):
    run = trained(model)
    monkeypatch.setattr(mechanisms, "REFERENCE_PAIR_COUNT", 40)
    monkeypatch.setattr(run.context.model, "cache", {})
    background = run.context.baseline.background
    users, items = run.data.users.index[background.users], run.data.items.index[background.items]
    analyses = [
        create_view(run, *pair).analysis for pair in zip(users[:40], items[:40], strict=True)
    ]
    age_weights = [analysis.inspector.get_received_weights(mechanism)[1] for analysis in analyses]
    table = create_view(run).build_chart(chart_name).table
    (tick,) = table.loc[table["label"].str.startswith("Age"), "typical"]
    assert tick == pytest.approx(np.mean(age_weights), abs=1e-5)
    deviations = [
        analysis.inspector.compute_importance_deviation(analysis.get_background)
        for analysis in analyses
    ]
    assert sum(deviation.outlier is not None for deviation in deviations) <= 4


def test_cosine_hover_text_has_the_counted_lift(trained):
    run = trained("gnna2")
    data = run.data
    positives = data.interactions.query("rating >= 4")
    positives = positives.join(data.users, on="user_id").join(data.items, on="item_id")
    has_age = positives["age"] == data.users.at["u3", "age"]
    has_kind = positives["kind"] == data.items.at["i5", "kind"]
    observed, expected = (has_age & has_kind).sum(), has_age.sum() * has_kind.mean()
    hover_texts = run.explain("u3", "i5").chart("cosine").data[0].hovertext
    assert f"{observed} records, {expected:.0f} expected" in hover_texts[1][1]
    assert f"{abs(np.log((observed + 5) / (expected + 5))):.2f} (log)" in hover_texts[1][1]
    assert "lift" not in hover_texts[0][1]


@pytest.mark.parametrize("side", ["user", "item"])
def test_history_caption_states_the_weight_that_is_drawn(trained, side):
    chart = create_view(trained("lnnsr")).build_chart(f"history_attention_{side}")
    percentage = float(re.search(r"hold ([\d.]+)%", chart.caption)[1])
    assert percentage == pytest.approx(100 * sum(chart.traces[0]["x"]), abs=0.5)


def test_granularity_title_names_a_field_only_if_the_restarts_agree(trained, monkeypatch):
    run = trained("lnnsr")
    model = run.context.model
    shares = model.network.granularity.numpy()
    largest, smallest = np.eye(4)[[shares.argmax(), shares.argmin()]]
    for restarts, names_field in (([largest, largest], True), ([largest, smallest], False)):
        monkeypatch.setitem(model.findings["granularity"], "restarts", restarts)
        assert ("“" in create_view(run).build_chart("granularity").title) == names_field


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_each_tab_has_at_most_two_charts_and_ids_are_named_as_such(trained, model):
    view = create_view(trained(model))
    assert all(len(section.charts) <= 2 for section in view.sections.values())
    text = " ".join(chart.title + chart.table.to_csv() for chart in build_all_charts(view))
    assert not re.search("popularity|reputation|past records", text)
    assert ("This item" in text) == (model == "gnna2")


def test_output_about_one_user_identifies_no_other():
    interactions, users, items = samples.make_shop_frames()
    users["name"] = "Person " + users["user_id"] + " Surname"
    for table in (interactions, users):
        table["user_id"] += "@example.org"
    data = whyrec.from_frames(interactions, users, items)
    run = whyrec.train(data, "lnnsr", config=samples.QUICK_CONFIG, store=False)
    explanation = run.explain("u3@example.org", "i5")
    item_history = explanation.internals["history_attention"]["item"]
    assert len(item_history) > 5 and set(item_history[0]) == {"rating", "weight"}
    outputs = [explanation.to_html(names=True), json.dumps(explanation.to_dict())]
    outputs += [explanation.chart(name).to_json() for name in explanation.chart_names]
    charts = build_all_charts(create_view(run, "u3@example.org"))
    outputs += [chart.table.to_csv() + chart.alt_text for chart in charts]
    assert set(re.findall(r"(u\d+)(?:@example| Surname)", " ".join(outputs))) == {"u3"}


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_charts_without_attributes_or_ratings_have_no_nan_in_their_text(model):
    interactions = samples.make_shop_frames()[0].drop(columns="rating")
    run = whyrec.train(
        whyrec.from_frames(interactions), model, config=samples.QUICK_CONFIG, store=False
    )
    for pair in (("u3", "i5"), (None, "i5"), (None, None)):
        for chart in build_all_charts(create_view(run, *pair)):
            assert not re.search(r"\bnan\b", chart.title + chart.caption)
            assert_csv_matches_chart(chart)


def test_a_planted_outlier_is_detected_and_noise_rarely_is():
    rng, groups = np.random.default_rng(0), np.arange(20)
    distribution = ReferenceDistribution(
        np.tile(groups, (256, 1)), rng.normal(groups, 1, (256, 20)), min_std=0.1
    )
    deviations = [distribution.compute_deviation(groups, rng.normal(groups)) for _ in range(300)]
    assert 0.03 < np.mean([deviation.outlier is not None for deviation in deviations]) < 0.2
    assert distribution.compute_deviation(groups, groups + 5.0 * (groups == 7)).outlier == (7,)


@given(st.lists(st.integers(0, 9), min_size=2, max_size=6), st.integers(0, 3))
def test_a_leader_exceeds_all_others_by_more_than_the_margin(values, margin):
    second, first = sorted(values)[-2:]
    assert find_leader(values, margin) == (values.index(first) if first - second > margin else None)
    assert find_significant_leader(values, [10] * len(values)) is None
