"""On generated data, the reasons are the ones that were planted."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import whyrec
from tests import samples

both_models = pytest.mark.parametrize("model", ["gnna2", "lnnsr"])


@cache
def train_on_sample(sample, model):
    return whyrec.train(sample(), model, store=False)


def get_series(item):
    return item.partition("-")[0]


def compute_mean_sizes(run):
    log = run.data.interactions.sample(40, random_state=0)
    explanations = (
        run.explain(*pair, samples=128) for pair in zip(log.user_id, log.item_id, strict=True)
    )
    table = pd.concat(explanation.by_field for explanation in explanations)
    return table["effect"].abs().groupby([table["side"], table["field"]]).mean()


@both_models
def test_a_coin_toss_gets_no_credit_and_the_aisle_gets_its_own(model):
    sizes = compute_mean_sizes(train_on_sample(samples.make_aisles, model))
    assert sizes["user", "user_coin"] <= 0.15 * sizes["user", "stage"]
    assert sizes["item", "item_coin"] <= 0.15 * sizes["item", "aisle"]
    assert sizes["item", "aisle"] >= 2.5 * sizes["item", "id"]


@both_models
def test_a_new_item_is_scored_like_its_aisle_and_an_edit_moves_it_there(model):
    run = train_on_sample(samples.make_aisles, model)
    items, user = run.data.items, run.data.users.query("stage == 'parent'").index[0]
    mean_outputs = pd.Series([run.explain(user, item).output for item in items.index], items.index)
    mean_outputs = mean_outputs.groupby(items["aisle"]).mean()
    tool = items.query("aisle == 'tools'").index[0]
    for aisle, expected in mean_outputs.items():
        value = ("item", "aisle", aisle)
        new = run.what_if(user, None, add=[value, ("item", "item_coin", "heads")])
        moved = run.what_if(user, tool, [("item", "aisle", "tools")], [value])
        assert new.output == pytest.approx(expected, abs=0.25 * np.ptp(mean_outputs))
        assert moved.output == pytest.approx(expected, abs=0.35 * np.ptp(mean_outputs))


@both_models
def test_the_top_record_is_from_the_items_series(model):
    run, is_correct = train_on_sample(samples.make_series, model), []
    for user in run.data.users.index[:60]:
        entry = run.recommend(user, 1, reasons=True).iloc[0]
        top = run.explain(user, entry["item_id"]).history_effects.nlargest(1, "effect").iloc[0]
        is_correct.append(get_series(top["item_id"]) == get_series(entry["item_id"]))
        is_correct[-1] &= top["name"] in entry["reasons"]
    assert np.mean(is_correct) >= 0.85


@both_models
def test_three_items_of_a_series_bring_a_newcomer_the_rest(model):
    run, recalls = train_on_sample(samples.make_series, model), []
    for number in range(16):
        table = run.recommend(None, add_history=[f"s{number}-{part}" for part in range(3)])
        recalls.append((table["item_id"].map(get_series) == f"s{number}").sum() / 5)
        assert not table["seen"].any() and table["reasons"].str.len().all()
    assert np.mean(recalls) >= 0.75


@both_models
def test_a_planted_rule_is_the_strongest_interaction(model):
    data = samples.make_planted_rule()
    run = whyrec.train(data, model, store=False)
    students = data.users.index[data.users["job"] == "student"][:30]
    comics = data.items.index[data.items["genre"] == "comics"][:30]
    is_correct, sizes = [], []
    for explanation in map(run.explain, students, comics, strict=True):
        top = explanation.interactions.iloc[0]
        is_correct.append(
            (top["value_a"], top["value_b"]) == ("student", "comics") and top["effect"] > 0
        )
        sizes.append(explanation.contributions.set_index("field")["effect"].abs())
    means = pd.concat(sizes).groupby("field").mean()
    assert np.mean(is_correct) >= 0.9
    assert means.filter(like="user_noise").max() <= 0.15 * means["job"]
    assert means.filter(like="item_noise").max() <= 0.15 * means["genre"]


@both_models
def test_last_weeks_best_seller_tops_the_lists(model):
    random, rows = np.random.default_rng(0), []
    for user in range(100):
        rows += [
            (f"u{user}", f"p{item}", day) for day, item in enumerate(random.permutation(40)[:9])
        ]
        rows += [(f"u{user}", "hit", 99)] if user >= 20 else []
    log = pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp"])
    log["timestamp"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(log["timestamp"], "D")
    run = whyrec.train(whyrec.from_frames(log), model, store=False)
    assert [run.recommend(f"u{n}", 1)["item_id"][0] for n in range(20)] == ["hit"] * 20
    assert set(run.history("u50")["status"]) == {"trained on"}
    # The holdout model was trained without the item, and the run states this.
    assert run.model.holdout_model.is_cold("item", run.data.items.index.get_loc("hit"))
    assert "held them out" in run.accuracy_source
    assert "never saw this one" in run.explain("u50", "hit").get_view().outcome_text
