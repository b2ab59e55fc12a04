import numpy as np
import pandas as pd
import pytest
import torch

import whyrec
from tests import samples
from whyrec.data.splits import VALIDATION
from whyrec.evaluation.holdout import evaluate_model
from whyrec.models.scale import to_probability
from whyrec.training import optimizer


@pytest.fixture(scope="module")
def larger_shop():
    return samples.make_shop(users=150, items=60)


@pytest.mark.parametrize("model", ["gnna2", "lnnsr", "fm", "gmcf"])
def test_models_learn_what_popularity_cannot(larger_shop, model):
    config = {"refit": False} | ({} if model == "lnnsr" else {"dim": 16, "epochs": 6})
    run = whyrec.train(larger_shop, model, config=config, store=False)
    if model == "lnnsr":
        assert run.metrics["rmse"] < run.metadata.popularity["rmse"] - 0.2
    else:
        assert run.metrics["auc"] > run.metadata.popularity["auc"] + 0.1
    assert not run.caveats


def test_updating_only_the_rows_in_use_learns_as_well(larger_shop, monkeypatch):
    dense = whyrec.train(larger_shop, "fm", store=False).metrics["auc"]
    monkeypatch.setattr(optimizer, "MIN_SPARSE_TABLE_ROWS", 1)
    run = whyrec.train(larger_shop, "fm", store=False)
    assert run.model.network.embedding.sparse
    assert run.metrics["auc"] == pytest.approx(dense, abs=0.02)
    assert (
        whyrec.train(larger_shop, "lnnsr", config={"epochs": 6}, store=False).metrics["rmse"] < 0.95
    )


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_the_seed_decides_the_weights_and_not_the_split(shop, trained, model):
    same, other = (
        whyrec.train(shop, model, seed=s, config=samples.QUICK_CONFIG, store=False) for s in (0, 1)
    )
    torch.testing.assert_close(same.model.state_dict(), trained(model).model.state_dict())
    assert other.metrics != same.metrics and other.id != same.id
    np.testing.assert_array_equal(
        other.model.holdout_model.split.parts, same.model.holdout_model.split.parts
    )


def test_training_stops_early_on_its_best_epoch(shop):
    config = {
        "epochs": 200,
        "patience": 2,
        "decay": 0,
        "predicted_ids": False,
        "schedule": "constant",
        "learning_rate": 0.05,
    }
    reports = []
    run = whyrec.train(
        shop, "mf", task="rating", config=config, store=False, progress=lambda *r: reports.append(r)
    )
    curve = [point["validation"] for point in run.metadata.curve]
    assert len(curve) == np.argmin(curve) + 3 < 200
    assert evaluate_model(run.model.holdout_model, VALIDATION).metrics["rmse"] == pytest.approx(
        min(curve)
    )
    assert [done for done, _ in reports] == sorted(done for done, _ in reports) and reports[-1][
        0
    ] == 1


def test_calibration_matches_the_validation_rate(larger_shop):
    model = whyrec.train(
        larger_shop, "gnna2", config=samples.QUICK_CONFIG, store=False
    ).model.holdout_model
    rows = model.split.get_examples(VALIDATION)
    assert to_probability(model.score_pairs(rows.users, rows.items)).mean() == pytest.approx(
        rows.targets.mean(), abs=0.005
    )


def test_a_weak_run_and_one_without_dropout_say_so(shop, trained):
    weak = whyrec.train(
        shop, "mf", task="rating", config={"epochs": 9, "decay": 0, "learning_rate": 3}, store=False
    )
    assert "does not beat popularity" in weak.explain("u1", "i1").notes[0]
    removed = trained("gnna2", "paper").what_if(
        "u1", "i1", [("user", *next(shop.users.loc["u1"].items()))]
    )
    assert "never saw an attribute removed" in removed.notes[-1]


def test_the_taobao_protocol_on_generated_data(tmp_path):
    from benchmarks.generated import write_taobao_log

    write_taobao_log(tmp_path, users=60, items=300, rows=9_000)
    config = {"dim": 16, "epochs": 4}
    run = whyrec.train(whyrec.load_dataset(tmp_path), "gnna2", config=config, store=False)
    split, interactions = run.model.split, run.data.interactions
    clicks = interactions.groupby("user_id")["label"].transform("sum")
    assert (
        run.data.name == "taobao" and split.has_sampled_negatives and 0 < (clicks < 20).mean() < 1
    )
    np.testing.assert_array_equal(split.parts >= 0, (clicks >= 20) & (interactions["label"] == 1))
    assert run.metrics["auc"] > 0.55


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_both_models_train_and_explain_on_book_crossing(public_data, fewer_rows, model):
    from whyrec.data.sampling import sample_users

    data = sample_users(whyrec.load_dataset(public_data / "book-crossing-core.zip"), 2_000)
    run = whyrec.train(data, model, config={"epochs": 1, "dim": 8}, store=False)
    longest = data.items["title_words"].str.count(r"\|").idxmax()
    explanation = run.explain(data.users.index[0], longest)
    assert explanation.base + explanation.contributions["effect"].sum() == pytest.approx(
        explanation.output, abs=1e-4
    )
    assert all(explanation.get_view().build_chart(name).title for name in explanation.chart_names)


def test_an_item_that_most_users_bought_last_is_recommended_to_the_others():
    interactions, users, items = samples.make_shop_frames(81, 40, 14)
    launch = pd.DataFrame({"user_id": users["user_id"][1:66], "item_id": "new"})
    interactions = pd.concat([interactions.drop(columns="rating"), launch], ignore_index=True)
    interactions["timestamp"] = 1_700_000_000 + 3_600 * interactions.index
    items = pd.concat([items, pd.DataFrame({"item_id": ["new"], "kind": ["tool"]})])
    data = whyrec.from_frames(interactions, users, items)
    run = whyrec.train(data, config={"batch": 64, "epochs": 6}, store=False)
    lists = run.recommend_all(3, users=users["user_id"][66:], workers=1)
    assert (lists["item_id"] == "new").sum() == 15
