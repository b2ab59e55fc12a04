"""The sandbox datasets follow their stated rules, and the shipped runs have learned them."""

from functools import cache

import numpy as np
import pytest
from scipy.special import expit

import whyrec
from tests.chart_checks import assert_csv_matches_chart
from tests.ui.app_testing import get_alerts, get_html, open_page
from whyrec.analysis.overview.true_effects import collect_true_effects, correlate_effects
from whyrec.explain.explainer import PairExplainer
from whyrec.explain.pair import PairQuery
from whyrec.ingest.sources.sandbox import SANDBOXES, find_sandbox
from whyrec.progress import ignore_progress

load_run = cache(whyrec.load_run)


def is_in_season(row):
    is_winter = (row.hemisphere, row.month) in (("north", "January"), ("south", "July"))
    return is_winter == ((row.origin, row.launch) in (("north", "January"), ("south", "July")))


def shares_hobby(row):
    return bool(set(row.hobby.split("|")) & set(row.theme.split("|")))


@pytest.mark.parametrize(
    ("name", "rule"), [("sandbox", is_in_season), ("sandbox-hobbies", shares_hobby)]
)
def test_labels_and_true_outputs_follow_the_stated_rules(name, rule):
    run = load_run(f"{name}/gnna2")
    data = run.data
    rows = data.interactions.join(data.users, on="user_id").join(data.items, on="item_id")
    signs = np.where(list(map(rule, rows.itertuples())), 1, -1)
    log_odds = 2.5 * signs
    if "price" in rows:
        log_odds += np.where(rows["price"] == "discounted", 0.5, -0.5)
    rates = rows["label"].groupby(log_odds).mean()
    assert list(rates) == pytest.approx(expit(list(rates.index)), abs=0.015)
    assert np.array_equal(run.overview.rule_context.model.score_pairs(*data.pairs), log_odds)


def test_true_effects_are_zero_for_unused_fields_and_add_up():
    rules = load_run("sandbox-hobbies/gnna2").overview.rule_context
    truth = PairExplainer(rules, PairQuery("1", "1"), exact=True)
    effects = truth.by_field.groupby("field")["effect"].sum()
    assert list(effects[["id", "age", "colour"]]) == pytest.approx([0, 0, 0], abs=1e-9)
    assert abs(effects["price"]) == pytest.approx(0.5, abs=0.1)
    assert effects.sum() == pytest.approx(truth.output - truth.base)


@pytest.mark.parametrize(
    ("name", "mechanism"), [("sandbox", "self_attention"), ("sandbox-hobbies", "fusion")]
)
def test_the_shipped_runs_need_a_module_and_approximate_the_true_effects(name, mechanism):
    run = load_run(f"{name}/gnna2")
    row = (
        whyrec.compare(run, f"{name}/popularity")
        .analysis.compare_modules()
        .set_index("mechanism")
        .loc[mechanism]
    )
    assert row["seeds"] == 3 and row["retrained"] <= -0.03 and row["worse_seeds"] >= 2
    table = run.overview.get_table("true_effects")
    assert correlate_effects(table)[0] >= 0.7 and not run.caveats
    pairs = run.overview.get_table("held_out").head(2)
    fresh = collect_true_effects(run.context, run.overview.rule_context, pairs, ignore_progress)
    columns = ["effect", "true_effect"]
    np.testing.assert_allclose(table[columns].head(len(fresh)), fresh[columns], atol=0.05)


def test_only_unedited_sandbox_data_has_rules():
    data = whyrec.load_dataset("sandbox-hobbies")
    assert find_sandbox(data) is SANDBOXES["sandbox-hobbies"]
    data.items.loc["1", "theme"] = "juggling"
    assert find_sandbox(data.copy_validated()) is None


def test_the_app_states_the_rules_beside_the_true_effects(fewer_rows):
    app = open_page("overview", dataset="sandbox-hobbies")
    html = get_html(app)
    assert "four hobbies" in html and "built to need" in html and "found the rules" in html
    assert not get_alerts(app)
    assert_csv_matches_chart(load_run("sandbox-hobbies/gnna2").overview.build_chart("true_effects"))
    app = open_page("compare", dataset="sandbox-hobbies", tab="modules")
    assert "needs cosine fusion" in get_html(app)
    app.button("modules_on_sandbox").click().run()
    assert "needs self-attention" in get_html(app)
