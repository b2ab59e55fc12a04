from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import whyrec
from tests.chart_checks import assert_csv_matches_chart
from tests.ui.app_testing import assert_no_jargon, get_report_text
from whyrec.comparison import variant_cohorts
from whyrec.data.splits import TEST
from whyrec.explain.explainer import PairExplainer
from whyrec.explain.pair import PairQuery
from whyrec.models.intervention import Intervention
from whyrec.run import Run
from whyrec.views.comparison.ablation import AblationView
from whyrec.views.comparison.changes import ChangesView
from whyrec.views.comparison.modules import ModulesView
from whyrec.views.comparison.pair import PairComparisonView
from whyrec.views.comparison.reason_keys import sum_effects_by_key
from whyrec.views.comparison.user_change import UserChangeView
from whyrec.views.mode import ViewMode


def test_the_first_run_is_the_reference(store):
    metrics = whyrec.compare(store.ablated, store.old).metrics.query("metric == 'auc'")
    assert set(metrics["reference"]) == {store.ablated.title}
    mean = (store.old.metrics["auc"] + store.other_seed.metrics["auc"]) / 2
    assert np.isnan(metrics["difference"].iloc[0])
    assert metrics["difference"].iloc[1] == pytest.approx(mean - store.ablated.metrics["auc"])


def test_a_run_that_lacks_the_newer_metrics_shares_the_rest(store):
    metrics = {"auc": store.ablated.metrics["auc"]}
    older = Run(replace(store.ablated.metadata, metrics=metrics), store.ablated.model)
    for runs in ((older, store.old), (store.old, older)):
        comparison = whyrec.compare(*runs)
        assert list(comparison.metrics.dropna(subset="difference")["metric"]) == ["auc"]
        (view,) = comparison.view.accuracy_views
        assert "not measured" in view.format_table("recall@10").to_csv()
        assert_csv_matches_chart(view.build_charts("recall@10")["metric"])


def test_reasons_kept_matches_a_set_intersection(store):
    first, reseeded = (
        set(map(tuple, run.overview.get_table("named_reasons").to_numpy()))
        for run in (store.old, store.other_seed)
    )
    seed_row = whyrec.compare(store.old, store.ablated).view.build_agreement_table().iloc[-1]
    assert seed_row["reasons"] == len(first) > 20 and "id" not in {row[3] for row in first}
    assert seed_row["reasons_kept"] == pytest.approx(len(first & reseeded) / len(first))


def test_the_difference_of_graphs_is_that_of_their_effects(store):
    first, second = (run.explain("u3", "i5").explainer for run in (store.old, store.ablated))
    view = PairComparisonView({"first": first, "second": second}, ViewMode.EXPERT)
    _, chart = view.build_charts("graph", difference=True)
    assert_csv_matches_chart(chart)
    effects = chart.table.dropna(subset="effect").set_index("label")["effect"]
    np.testing.assert_allclose(effects[first.labels], second.effects - first.effects, atol=1e-6)


def test_a_wrapped_function_compares_under_any_name_without_metrics(store):
    def score(users, items):
        return 100.0 * ((users["age"] == "young") == (items["kind"] == "toy"))

    wrapped = whyrec.wrap(score, *store.frames, name="My rule")
    comparison = whyrec.compare(wrapped, store.old)
    assert not comparison.view.version_titles
    assert comparison.view.accuracy.groups == [[store.old.title]]
    gaps, _ = comparison.view.format_disagreements(store.old.title)
    assert all(text.startswith("#") for text in gaps["b"])
    text = get_report_text(comparison.to_html(user="u3", item="i5"))
    assert "My rule has no accuracy to show" in text and "places in the sample" in text


def test_the_report_has_changes_and_disagreements_and_can_be_plain(store):
    comparison = whyrec.compare(store.old, store.new, store.ablated)
    for plain in (False, True):
        html = comparison.to_html(user="u3", item="i5", plain=plain)
        assert (
            ChangesView(comparison.changes().analysis).headline in html
            and "The largest gaps" in html
        )
        assert UserChangeView(comparison.changes().of_user("u3")).headline in html
        assert ("All variants" in html) == ("Each module" in html) == (not plain)
    assert_no_jargon(html)


def test_an_ablation_has_each_variant_overall_and_by_cohort(store, tmp_path):
    ablation = whyrec.ablation(store.ablated)
    table = ablation.table.set_index("variant")
    assert dict(table["seeds"]) == {"full": 2, "no-fusion": 1}
    gap = (
        store.ablated.metrics["auc"]
        - (store.old.metrics["auc"] + store.other_seed.metrics["auc"]) / 2
    )
    assert table.at["no-fusion", "auc_difference"] == pytest.approx(gap)
    exposed_count = store.ablated.recommend_all(10)["item_id"].nunique()
    assert table.at["no-fusion", "coverage"] == pytest.approx(exposed_count / 60)
    full, ablated = (run.audit().users.set_index("user_id") for run in (store.old, store.ablated))
    young = (store.old.data.users["age"] == "young") & full["ndcg"].notna()
    low, high = stats.ttest_rel(ablated["ndcg"][young], full["ndcg"][young]).confidence_interval()
    row = ablation.cohorts.set_index(["variant", "value"]).loc["no-fusion", "young"]
    assert row["difference"] + np.array([-1, 1]) * row["margin"] == pytest.approx([low, high])
    for name in ablation.chart_names:
        assert_csv_matches_chart(AblationView(ablation.analysis).build_chart(name))
    ablation.to_csv(tmp_path / "table.csv")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "table.csv")["auc"], table["auc"])
    latex = ablation.to_latex()
    assert f"\\mathbf{{{table['auc'].max():.4f}}}" in latex and latex.isascii()
    assert [line.count("&") for line in latex.splitlines() if "&" in line] == [7, 7, 7]


@pytest.mark.parametrize("seed", range(5))
def test_only_a_planted_cohort_gap_gets_a_verdict(seed):
    random = np.random.default_rng(seed)
    names = ["full", "harmless", "harmful", variant_cohorts.OTHER_SEED]
    values = pd.DataFrame(random.random((600, 1)) + random.normal(0, 0.1, (600, 4)), columns=names)
    members = pd.DataFrame({"user_id": values.index, "field": "job"})
    members["value"] = random.choice(list("abcdef"), 600)
    values.loc[members["value"] == "c", "harmful"] -= 0.1
    table = variant_cohorts.compare_variants_by_cohort(values, members, "catalogue_ndcg@10").query(
        "field == 'job'"
    )
    significant = table[table["verdict"] != "within noise"]
    assert significant[["variant", "value", "verdict"]].to_numpy().tolist() == [
        ["harmful", "c", "worse"]
    ]


def test_a_rating_models_cohorts_are_judged_by_their_errors(shop, home):
    config = {"epochs": 1, "dim": 4, "batch": 64, "refit": False}
    runs = [whyrec.train(shop, "gnna2", v, 0, "rating", config) for v in ("full", "no-broad")]
    test_rows = shop.interactions[runs[0].model.split.parts == TEST]
    full, ablated = (
        (test_rows["rating"] - run.predict(test_rows["user_id"], test_rows["item_id"])).abs()
        for run in runs
    )
    ablation = whyrec.ablation(runs[0])
    gap = (ablated - full).groupby(test_rows["user_id"]).mean().mean()
    assert ablation.cohorts["difference"][0] == pytest.approx(gap, abs=1e-6)
    assert_csv_matches_chart(AblationView(ablation.analysis).build_chart("cohorts", "age"))


def test_each_module_is_switched_off_and_retrained_without(store):
    modules = whyrec.ablation(store.ablated).modules.set_index("mechanism")
    holdout_model = store.old.context.model.holdout_model
    rows = holdout_model.split.get_examples(TEST)
    uniform_model = holdout_model.with_intervention(Intervention(uniform=("fusion",)))
    auc = roc_auc_score(rows.targets, uniform_model.score_pairs(rows.users, rows.items))
    assert modules.at["fusion", "switched_off"] == pytest.approx(auc - store.old.metrics["auc"])
    full_auc = (store.old.metrics["auc"] + store.other_seed.metrics["auc"]) / 2
    assert modules.at["fusion", "retrained"] == pytest.approx(
        store.ablated.metrics["auc"] - full_auc
    )
    assert modules.at["self_attention", "retrained_verdict"] == "not trained"


@pytest.mark.parametrize(
    ("switched_off", "retrained", "verdict", "conclusion"),
    [
        (-0.2, -0.1, "worse", "Needed"),
        (-0.2, -0.003, "worse", "Helps a little"),
        (-0.2, 0.001, "within noise", "Used, but replaceable"),
        (0.0, 0.001, "within noise", "Idle"),
        (-0.2, -0.1, "within noise", "Unclear"),
        (-0.2, -0.1, "within noise", "Often needed"),
    ],
)
def test_a_modules_conclusion_follows_its_changes(
    store, switched_off, retrained, verdict, conclusion
):
    row = {"seeds": 3, "worse_seeds": 2 if conclusion == "Often needed" else 0}
    row |= {"mechanism": "fusion", "switched_off": switched_off, "retrained": retrained}
    row |= {"switched_off_verdict": "worse" if switched_off else "within noise"}
    row |= {"retrained_verdict": verdict, "switched_off_margin": 0.01, "retrained_margin": 0.01}
    view = ModulesView(store.old.context, pd.DataFrame([row]))
    assert view.format_table()["Conclusion"][0].startswith(conclusion)
    assert ("needs cosine fusion" in view.headline) == conclusion.lower().endswith("needed")


def test_a_pair_is_shown_with_another_seed_and_its_effects_add_up(store):
    view = whyrec.compare(store.old, store.ablated).view
    contexts = view.select_contexts("u3", "i5")
    assert [context.id for context in contexts.values()][2:] == [store.other_seed.id]
    explainers = {title: PairExplainer(c, PairQuery("u3", "i5")) for title, c in contexts.items()}
    pair = PairComparisonView(explainers, view.mode, view.seed_title)
    assert f"{store.other_seed.explain('u3', 'i5').score:.0%}" in pair.describe_gaps()
    for run_view in pair.views.values():
        effects, explainer = sum_effects_by_key(run_view), run_view.explainer
        assert sum(effects.values()) == pytest.approx(explainer.output - explainer.base, abs=1e-4)
        assert {label for label, _ in effects} & set(store.old.get_interests()["interest"])
