import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn

from whyrec.data.splits import TEST
from whyrec.evaluation import metrics
from whyrec.models.scale import to_probability
from whyrec.run import Run


@given(st.integers(0, 999), st.sampled_from([0, 1, 6]))
def test_ranking_metrics_agree_with_scikit_learn(seed, decimals):
    rng = np.random.default_rng(seed)
    users, labels = rng.integers(8, size=150), rng.integers(2, size=150).astype(float)
    outputs = (labels + rng.normal(size=150)).round(decimals)
    actual = metrics.compute_ranking_metrics(users, labels, outputs)
    assert actual["auc"] == pytest.approx(sklearn.roc_auc_score(labels, outputs))
    assert actual["log_loss"] == pytest.approx(sklearn.log_loss(labels, to_probability(outputs)))
    for k in (5, 10):
        each = [
            sklearn.ndcg_score([labels[users == u]], [outputs[users == u]], k=k) for u in range(8)
        ]
        assert actual[f"ndcg@{k}"] == pytest.approx(np.mean(each))


def test_calibration_error_weighs_each_bins_gap():
    labels, chances = np.array([0, 1, 1, 1]), np.array([0.1, 0.1, 0.9, 0.9])
    assert metrics.compute_calibration_error(labels, chances) == pytest.approx((0.4 + 0.1) / 2)


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_a_runs_metrics_are_those_of_its_test_rows(trained, model):
    run = Run(trained(model).metadata, trained(model).model.holdout_model)
    rows = run.model.split.get_examples(TEST)
    scores = run.predict(run.data.users.index[rows.users], run.data.items.index[rows.items])
    if model == "gnna2":
        assert run.metrics["auc"] == pytest.approx(sklearn.roc_auc_score(rows.targets, scores))
    else:
        assert run.metrics["rmse"] == pytest.approx(
            sklearn.root_mean_squared_error(rows.targets, scores)
        )
        assert run.metrics["mae"] == pytest.approx(
            sklearn.mean_absolute_error(rows.targets, scores)
        )


def test_top_lists_rank_every_item_not_seen_before(trained):
    whole = trained("lnnsr", task="ranking")
    run = Run(whole.metadata, whole.model.holdout_model)
    log, items = (
        run.data.interactions.assign(part=run.model.split.parts),
        run.data.items.index,
    )
    items, rows = items[items.isin(log.loc[log["part"] >= 0, "item_id"])], []
    gains = []
    for user, user_rows in log.groupby("user_id"):
        relevant = set(user_rows.loc[user_rows["part"] == TEST, "item_id"])
        scores = pd.Series(run.predict(user, items), items).drop(
            user_rows.loc[user_rows["part"].isin([0, 1]), "item_id"]
        )
        hits = [item in relevant for item in scores.nlargest(10).index]
        if relevant:
            gains.append(sklearn.ndcg_score([scores.index.isin(relevant)], [scores], k=10))
            rows.append(
                (
                    sum(hits) / len(relevant),
                    1 / (1 + hits.index(True)) if any(hits) else 0,
                    any(hits),
                )
            )
    actual = [run.metrics[name] for name in ("recall@10", "mrr@10", "hr@10")]
    np.testing.assert_allclose(actual, np.mean(rows, 0))
    assert run.metrics["catalogue_ndcg@10"] == pytest.approx(np.mean(gains))
