"""An audit against direct counts, reference libraries, and planted faults."""

import json
from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import ndcg_score
from torch_geometric import metrics as pyg

import whyrec
from tests import samples
from tests.recommend import synthetic_market
from tests.recommend.synthetic_market import BURIED_ITEM, UNDERSERVED_REGION
from tests.ui.app_testing import assert_no_jargon, get_report_text
from whyrec.analysis.audit import top_k_results
from whyrec.cli import main
from whyrec.evaluation import list_metrics
from whyrec.evaluation.metrics import format_headline_metrics
from whyrec.views.audit.view import AuditView


@pytest.fixture(scope="module")
def planted():
    run, log, scores = synthetic_market.wrap_oracle(planted=True)
    return run.audit(), log, scores


def get_findings(audit):
    return AuditView(audit.analysis).findings


def parse_indices(ids):
    return ids.str[1:].astype(int).to_numpy()


@pytest.mark.parametrize(("model", "k"), [("gnna2", 10), ("lnnsr", 4), ("mf", 30)])
def test_exposure_matches_a_direct_count(trained, model, k):
    run = trained(model)
    audit, lists = run.audit(k), run.recommend_all(k)
    assert audit.lists.equals(lists.drop(columns="score"))
    counts = Counter(lists["item_id"])
    exposure_counts = [counts[item] for item in run.data.items.index]
    assert list(audit.items["item_id"]) == list(run.data.items.index)
    assert list(audit.items["shown"]) == exposure_counts
    assert audit.metrics["coverage"] == len(counts) / 40
    differences = sum(abs(a - b) for a in exposure_counts for b in exposure_counts)
    assert audit.metrics["concentration"] == pytest.approx(
        differences / (2 * 40 * sum(exposure_counts))
    )
    log, _, item_table = samples.make_shop_frames()
    liked = log.loc[log["rating"] >= 4, "item_id"]
    assert list(audit.items["chosen"]) == [(liked == item).sum() for item in item_table["item_id"]]
    with_a = item_table.loc[item_table["tags"].str.contains("a", na=False), "item_id"]
    row = audit.values.set_index(["field", "value"]).loc["tags", "a"]
    assert row["shown_share"] == pytest.approx(lists["item_id"].isin(with_a).mean())
    assert row["chosen_share"] == pytest.approx(liked.isin(with_a).mean())


@given(st.lists(st.sets(st.integers(0, 6), min_size=1), min_size=2, max_size=6))
def test_personalisation_is_one_minus_the_mean_overlap(lists):
    rows = [(user, item) for user, items in enumerate(lists) for item in items]
    actual = list_metrics.compute_personalisation(
        pd.DataFrame(rows, columns=["user_id", "item_id"])
    )
    overlaps = [len(a & b) / (len(a) * len(b)) ** 0.5 for a, b in combinations(lists, 2)]
    assert actual == pytest.approx(1 - np.mean(overlaps), abs=1e-9)


def test_quality_agrees_with_pyg_and_scikit_learn(planted):
    audit, log, scores = planted
    pairs = {
        part: (parse_indices(r["user_id"]), parse_indices(r["item_id"]))
        for part, r in log.groupby("split")
    }
    truth, relevant = np.zeros(scores.shape), torch.tensor(np.array(pairs["test"]))
    truth[pairs["test"]] = 1
    counts = np.bincount(pairs["train"][1], minlength=synthetic_market.ITEM_COUNT)
    # Of equally popular items, the earliest comes first.
    popularity = np.tile(counts - np.arange(len(counts)) / 1e3, (len(scores), 1))
    for prefix, ranked in (("", scores.copy()), ("popularity_", popularity)):
        ranked[pairs["train"]] = ranked[pairs["validation"]] = -1e3
        for name, metric in (("recall", pyg.LinkPredRecall(10)), ("ndcg", pyg.LinkPredNDCG(10))):
            metric.update(torch.tensor(ranked).topk(10).indices, relevant)
            assert audit.metrics[f"{prefix}{name}@10"] == pytest.approx(float(metric.compute()))
        assert audit.metrics[f"{prefix}ndcg@10"] == pytest.approx(ndcg_score(truth, ranked, k=10))
    lists = torch.tensor(parse_indices(audit.lists["item_id"])).view(-1, 10)
    reference_metrics = (
        pyg.LinkPredCoverage(10, synthetic_market.ITEM_COUNT),
        pyg.LinkPredPersonalization(10),
    )
    for name, metric in zip(("coverage", "personalisation"), reference_metrics, strict=True):
        metric.update(lists, relevant)
        assert audit.metrics[name] == pytest.approx(float(metric.compute()), abs=1e-5)


def test_accuracy_uses_the_holdout_model(trained):
    run = trained("gnna2")
    assert run.model.holdout_model is not run.model
    assert run.audit().metrics["recall@10"] == pytest.approx(run.metrics["recall@10"])
    assert run.audit().metrics["ndcg@10"] == pytest.approx(run.metrics["catalogue_ndcg@10"])


def test_a_cohort_has_its_mean_and_interval(planted):
    audit = planted[0]
    ndcg, is_in = (
        audit.users["ndcg"],
        (audit.analysis.context.data.users["region"] == UNDERSERVED_REGION).to_numpy(),
    )
    row = audit.cohorts("ndcg", "region").set_index("value").loc[UNDERSERVED_REGION]
    low, high = stats.ttest_1samp(ndcg[is_in], 0).confidence_interval()
    assert (row["users"], row["verdict"]) == (is_in.sum(), "lower")
    expected = [low, high, ndcg[~is_in].mean()]
    actual = [row["mean"] - row["margin"], row["mean"] + row["margin"], row["others"]]
    assert actual == pytest.approx(expected)
    assert set(audit.cohorts("ndcg", "plan")["verdict"]) == {"within noise"}


@pytest.mark.parametrize("seed", [0, 2])
def test_planted_faults_are_named_and_fair_data_has_none(seed):
    group, item = get_findings(synthetic_market.wrap_oracle(seed, planted=True)[0].audit())
    assert (
        group.field == "region"
        and UNDERSERVED_REGION in group.title
        and "predicts them less" in group.text
    )
    assert item.item_id == BURIED_ITEM and "this one alone" in item.text
    fair = get_findings(synthetic_market.wrap_oracle(seed)[0].audit())
    assert [finding.title for finding in fair] == [
        "No group is clearly under-served",
        "No item is clearly buried",
    ]


@pytest.mark.parametrize("planted", [False, True])
def test_faults_in_the_data_are_found_through_a_trained_model(planted):
    log, user_table, item_table, _ = synthetic_market.generate_market(has_random_cohort=planted)
    if planted:
        # Nearly all of its records come too late for training.
        log.loc[log.index[log["item_id"] == BURIED_ITEM][3:], "split"] = "validation"
    data = whyrec.from_frames(log, user_table, item_table)
    run = whyrec.train(data, "fm", config={"epochs": 8, "dim": 8}, store=False)
    group, item = get_findings(run.audit())
    assert (group.field, item.item_id) == (("region", BURIED_ITEM) if planted else (None, None))
    if planted:
        assert UNDERSERVED_REGION in group.title and "less mainstream" in group.text
        assert "fewer of its records" in item.text


def test_a_value_with_a_negative_effect_is_named_as_the_reason():
    log, user_table, item_table, appeal = synthetic_market.generate_market()
    item_table["maker"] = np.where(np.arange(len(item_table)) % 7 == 3, "small", "large")

    def score(users, items):
        utilities = appeal[parse_indices(users["user_id"]), parse_indices(items["item_id"])]
        return utilities - 5 * (items["maker"] == "small").to_numpy()

    audit = synthetic_market.wrap_function(score, log, user_table, item_table).audit()
    value, item = audit.unusual_values().iloc[0], audit.unusual_items().iloc[0]
    assert value["name"] == "Maker: small" and "The value itself lowers" in value["reason"]
    assert int(item["item_id"][1:]) % 7 == 3
    assert "its maker (small) counts against it" in item["reason"]


def test_an_items_view_matches_direct_counts(trained):
    run, (log, user_table, item_table) = trained("gnna2"), samples.make_shop_frames()
    audit = run.audit(3)
    toy = item_table.loc[item_table["kind"] == "toy", "item_id"].iloc[0]
    view, lists = audit.item(toy), run.recommend_all(3).groupby("user_id")["item_id"].agg(set)
    best = run.audience(toy, 60)["user_id"]
    best = best.sort_values(
        key=lambda ids: ids.map(lambda user: toy not in lists[user]), kind="stable"
    )
    assert list(view.audience["user_id"]) == list(best[:6])
    assert list(view.audience["shown"]) == [toy in lists[user] for user in best[:6]]
    missing = [user for user in best if toy not in lists[user]][:6]
    counts = Counter(item for user in missing for item in lists[user])
    assert list(view.displacers["audience"] * 6) == [count for _, count in counts.most_common(6)]
    assert all(counts[row.item_id] == row.audience * 6 for row in view.displacers.itertuples())
    ages = user_table.set_index("user_id")["age"]
    expected = ["age", "young", (ages[best[:6]] == "young").mean(), (ages[best] == "young").mean()]
    assert list(view.traits.iloc[0]) == pytest.approx(expected)
    first = view.leading_items.iloc[0]
    holders = log[(log["item_id"] == first["item_id"]) & (log["rating"] >= 4)]["user_id"]
    drops = [
        run.explain(user, toy).output
        - run.what_if(user, toy, remove_history=[first["item_id"]]).output
        for user in set(best[:6]) & set(holders)
    ]
    assert [first["audience"], first["effect"]] == pytest.approx(
        [len(drops) / 6, sum(drops) / 6], abs=1e-5
    )


def test_large_data_gets_a_stated_sample_which_is_stored(shop, home, monkeypatch):
    monkeypatch.setattr(top_k_results, "MAX_SAMPLED_PAIRS", 35 * 40)
    run, steps = whyrec.train(shop, "popularity"), []
    audit = run.audit(progress=lambda done, step: steps.append(done))
    assert audit.is_sample and steps[-1] == 1 and audit.items["shown"].sum() == 35 * 10
    assert (
        "sample of 35 of the 60" in AuditView(audit.analysis).scope
        and "--users all" in AuditView(audit.analysis).scope
    )
    assert not run.audit(users="all").is_sample
    reloaded = whyrec.load_run(run.id).audit(5, progress=lambda *_: pytest.fail("Ranked again."))
    assert reloaded.lists.equals(audit.lists[audit.lists["rank"] <= 5].reset_index(drop=True))


def test_a_model_with_no_held_out_rows_shows_no_quality():
    log, user_table, item_table = samples.make_shop_frames()
    run = whyrec.wrap(
        lambda users, items: parse_indices(items["item_id"]), log, user_table, item_table
    )
    audit = run.audit()
    names = {"coverage", "concentration", "personalisation", "best_sellers"}
    assert set(audit.metrics) == names | {f"popularity_{name}" for name in names}
    assert "quality is not shown" in get_report_text(audit.to_html())


def test_the_report_and_the_command(planted, tmp_path, capsys):
    assert_no_jargon(planted[0].to_html(plain=True))
    assert "Buried item: “Thing 7”" in get_report_text(planted[0].to_html())
    run = whyrec.train(samples.make_hostile_shop(), "fm", config=samples.QUICK_CONFIG, store=False)
    saved, report = str(run.save(tmp_path / "run")), tmp_path / "audit.html"
    assert main(["audit", saved, "-k", "5", "--json", "--html", str(report)]) == 0
    assert json.loads(capsys.readouterr().out)["metrics"] == pytest.approx(run.audit(5).metrics)
    body = report.read_text("utf-8").partition("<body>")[2]
    assert "<b>x</b>" not in body and "Secret" not in body
    assert main(["audit", saved]) == main(["audience", saved, "--item", "i1"]) == 0
    assert "Coverage" in capsys.readouterr().out


def test_headline_metrics_are_the_whole_catalogue_ones(trained):
    record = trained("gnna2").metadata
    actual, popular = (f"{m['catalogue_ndcg@10']:.3f}" for m in (record.metrics, record.popularity))
    assert f"NDCG@10 {actual} (popularity {popular})" in format_headline_metrics(
        record.metrics, record.popularity
    )
    assert (
        format_headline_metrics({"auc": 0.9, "ndcg@10": 0.95}, {"auc": 0.8})
        == "AUC 0.900 (popularity 0.800)"
    )


def test_every_list_metric_has_the_popularity_models_value_beside_it():
    log, user_table, item_table, _ = synthetic_market.generate_market()
    counts = log["item_id"].value_counts()
    popularity = synthetic_market.wrap_function(
        lambda users, items: counts.reindex(items["item_id"], fill_value=0).to_numpy(),
        log,
        user_table,
        item_table,
    ).audit()
    audit = synthetic_market.wrap_oracle()[0].audit()
    for name in ("coverage", "concentration", "personalisation", "best_sellers"):
        assert audit.metrics[f"popularity_{name}"] == pytest.approx(popularity.metrics[name])
    assert all("Popularity gets" in tile.note for tile in AuditView(audit.analysis).metric_tiles)
    assert "collapsed" in popularity.findings[-1]
    assert not any("collapsed" in finding for finding in audit.findings)


def test_one_ranking_of_unpopular_items_is_a_collapse():
    log, user_table, item_table, _ = synthetic_market.generate_market()

    def score(users, items):
        return parse_indices(items["item_id"]) + parse_indices(users["user_id"]) / 7

    audit = synthetic_market.wrap_function(score, log, user_table, item_table).audit()
    assert audit.findings[-1].startswith("Nearly everyone gets the same list")


def test_an_items_recipients_come_first_whatever_their_scores():
    log, user_table, item_table, utility = synthetic_market.generate_market()
    recipients = sorted(set(user_table["user_id"]) - set(log["user_id"][log["item_id"] == "i90"]))[
        :2
    ]
    rows = parse_indices(pd.Series(recipients))
    utility[:, 90] = -20
    utility[rows] = -100
    utility[rows, 90] = -30

    def score(users, items):
        return utility[parse_indices(users["user_id"]), parse_indices(items["item_id"])]

    view = synthetic_market.wrap_function(score, log, user_table, item_table).audit().item("i90")
    assert set(view.audience["user_id"][:2]) == set(recipients)
    assert list(view.audience["shown"][:3]) == [True, True, False]
