"""EASE, the hybrid variants and imported matrices, against dense NumPy equations."""

import copy

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import whyrec
from tests import samples
from whyrec.data.splits import TRAIN
from whyrec.errors import WhyRecError
from whyrec.models.item_similarity import ease
from whyrec.models.profiles import Pair


def build_interaction_matrix(model):
    interactions, data = model.split.get_interactions(TRAIN), model.split.data
    matrix = np.zeros((len(data.users), len(data.items)))
    mean = interactions.targets.mean() if model.split.task == "rating" else 0
    matrix[interactions.users, interactions.items] = interactions.targets - mean
    return matrix


def fit_ridge_column(interactions, target, penalty):
    """EASE by its definition: regress the target's column on all the other columns."""
    features = interactions.copy()
    features[:, target] = 0
    gram = features.T @ features + penalty * np.eye(features.shape[1])
    return np.linalg.solve(gram, features.T @ interactions[:, target])


def get_history_effects(run, user, item):
    return run.explain(user, item).history_effects.set_index("item_id")["effect"]


def test_ease_scores_and_effects_equal_the_ridge_regression(shop):
    run = whyrec.train(shop, "ease", config={"similarity_penalty": 5}, store=False)
    interactions = build_interaction_matrix(run.context.model)
    for target in (1, 5, 9):
        weights = fit_ridge_column(interactions, target, 5)
        scores = run.predict(shop.users.index, f"i{target}")
        np.testing.assert_allclose(scores, interactions @ weights, atol=1e-5)
        effects = get_history_effects(run, "u3", f"i{target}")
        assert len(effects) >= interactions[3].sum() - 1
        np.testing.assert_allclose(
            effects, pd.Series(weights, shop.items.index)[effects.index], atol=1e-5
        )


def test_ease_finds_the_planted_series():
    run = whyrec.train(samples.make_series(users=150), "ease", store=False)
    assert run.metrics["recall@10"] > 3 * run.context.metadata.popularity["recall@10"]
    visitor_list = run.recommend(None, k=3, add_history=["s2-0", "s2-1"])
    assert visitor_list["item_id"].str.startswith("s2-").all()


@pytest.mark.parametrize(
    ("model", "task"), [("gnna2", None), ("lnnsr", None), ("lnnsr", "ranking")]
)
def test_the_hybrid_term_is_that_of_a_fit_without_the_pairs_own_interaction(trained, model, task):
    hybrid = copy.deepcopy(trained(model, "hybrid", task).context.model)
    hybrid.set_ease_term(hybrid.create_ease_term(penalty=5.0), weight=2.0)
    network = copy.copy(hybrid)
    network.similarity = None
    interactions, items = build_interaction_matrix(hybrid), np.arange(40)
    user = 3
    expected = np.zeros((40, 40))
    for target in items:
        others = interactions.copy()
        others[user, target] = 0
        expected[target] = others[user] * fit_ridge_column(others, target, 5)
    expected *= 2 * hybrid.scale.item()
    users = np.array([user])
    outputs = hybrid.score_pairs(users, items)
    np.testing.assert_allclose(
        outputs - network.score_pairs(users, items), expected.sum(1), atol=1e-4
    )
    np.testing.assert_allclose(
        hybrid.score_grid(users, np.ones((1, 40), bool))[0], outputs, atol=1e-4
    )
    target = np.flatnonzero(interactions[user])[0]
    pair = Pair(hybrid.get_profile("user", user), hybrid.get_profile("item", target))
    past_items, addends = hybrid.get_item_similarity_terms(pair)
    assert set(past_items) == set(np.flatnonzero(interactions[user])) - {target}
    np.testing.assert_allclose(addends, expected[target, past_items], atol=1e-4)


def test_a_hybrid_improves_on_an_undertrained_network():
    data, config = (
        samples.make_series(users=150),
        {"epochs": 1, "batch": 256, "dim": 4, "refit": False},
    )
    full, hybrid = (
        whyrec.train(data, "gnna2", name, config=config, store=False) for name in ("full", "hybrid")
    )
    assert hybrid.metrics["catalogue_ndcg@10"] > 1.5 * full.metrics["catalogue_ndcg@10"]
    assert full.context.model.get_item_similarity_terms(None) is None


def test_the_item_limit_is_enforced_and_a_large_matrix_is_stored(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(ease, "MAX_ITEMS", 30)
    monkeypatch.setattr(ease, "MAX_RECOMPUTED_ITEMS", 10)
    for model, variant in (("ease", "full"), ("gnna2", "hybrid")):
        with pytest.raises(WhyRecError, match=r"limited to 30 items.*similarity_items"):
            whyrec.train(shop, model, variant, store=False, progress=pytest.fail)
    run = whyrec.train(shop, "ease", config={"similarity_items": 12}, store=False)
    scores = run.predict("u3", shop.items.index)
    assert np.count_nonzero(scores) == 12
    monkeypatch.delattr("torch.cholesky_inverse")
    reloaded = whyrec.load_run(run.save(tmp_path / "run"))
    np.testing.assert_array_equal(reloaded.predict("u3", shop.items.index), scores)


@pytest.fixture(scope="module")
def matrix(shop):
    """Asymmetric and half empty, with a diagonal that must be ignored."""
    random, ids = np.random.default_rng(0), shop.items.index
    weights = random.normal(size=(40, 40)) * (random.random((40, 40)) < 0.5) + 9 * np.eye(40)
    return pd.DataFrame(weights.astype(np.float32), ids, list(ids))


def test_an_imported_matrix_is_a_stored_run_whose_effects_are_its_entries(shop, matrix, home):
    shuffled = matrix.sample(frac=1, random_state=0)
    run = whyrec.load_run(whyrec.from_item_similarity(shuffled, shop, name="kNN").id)
    liked = shop.interactions.query("user_id == 'u3' and rating >= 4")["item_id"]
    for target in (liked.iloc[0], "i0"):
        expected = matrix.loc[liked[liked != target], target]
        effects = get_history_effects(run, "u3", target)
        np.testing.assert_allclose(effects[expected.index], expected, atol=1e-5)
        assert run.predict("u3", target)[0] == pytest.approx(expected.sum(), abs=1e-5)
    explanation = run.what_if("u3", "i0", remove_history=liked[:2], add_history=["i39"])
    assert explanation.output == pytest.approx(
        matrix.loc[[*liked[2:], "i39"], "i0"].sum(), abs=1e-5
    )
    assert explanation.base + explanation.reasons["effect"].sum() == pytest.approx(
        explanation.output, abs=1e-4
    )
    updated = run.with_sheet("item", pd.DataFrame({"item_id": ["new"], "kind": ["tea"]}))
    np.testing.assert_allclose(
        updated.predict("u3", ["i0", "new"]), [run.predict("u3", "i0")[0], 0]
    )


def test_every_form_of_a_matrix_gives_the_same_run(shop, matrix, tmp_path):
    matrix.to_csv(tmp_path / "wide.csv")
    entries = matrix.stack().rename_axis(["past_item", "item"]).rename("weight").reset_index()
    entries[entries["weight"] != 0].to_parquet(tmp_path / "long.parquet")
    sparse_matrix = sparse.csr_matrix(matrix.to_numpy())
    forms = [
        matrix,
        (sparse_matrix, matrix.index),
        tmp_path / "wide.csv",
        tmp_path / "long.parquet",
    ]
    runs = [whyrec.from_item_similarity(form, shop, store=False) for form in forms]
    runs.append(
        whyrec.from_item_similarity(sparse_matrix, shop, item_ids=matrix.index, store=False)
    )
    assert len({run.id for run in runs}) == 1


@pytest.mark.parametrize("item_count", [30, 1_001])
def test_files_with_numeric_ids_are_read_at_any_width(item_count, tmp_path):
    random, ids = np.random.default_rng(0), np.arange(1, item_count + 1)
    interactions = pd.DataFrame(
        {"user_id": np.r_[ids % 7, ids % 7 + 7], "item_id": np.tile(ids, 2)}
    )
    weights = pd.DataFrame((random.random((item_count, item_count)) < 0.1) / 4, ids, ids)
    weights.to_csv(tmp_path / "matrix.csv")
    weights.rename(columns=str).to_parquet(tmp_path / "matrix.parquet")
    data = whyrec.from_frames(interactions)
    forms = (weights, tmp_path / "matrix.csv", tmp_path / "matrix.parquet")
    assert len({whyrec.from_item_similarity(form, data, store=False).id for form in forms}) == 1


def test_held_out_pairs_are_measured_and_unmatched_ids_are_reported(shop, matrix, caplog):
    held_out = shop.interactions.query("rating >= 4").iloc[::5]
    partial = matrix.rename(index={"i1": "other"}, columns={"i1": "other"})
    run = whyrec.from_item_similarity(partial, shop, held_out, store=False)
    assert "recall@10" in run.metrics and run.predict("u3", "i1")[0] == 0
    assert "1 of 40, such as 'other'" in caplog.text and "1 of 40, such as 'i1'" in caplog.text
    user, item = held_out.iloc[0][["user_id", "item_id"]]
    assert item not in get_history_effects(run, user, "i0").index


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.mask(m > 9), "no NaN.*from 'i"),
        (lambda m: m.assign(i3="text"), "only numbers"),
        (lambda m: m.rename(index={"i1": "i2"}), "rows of matrix have the id 'i2' twice"),
        (lambda m: m.add_prefix("x"), "columns of matrix share no id"),
        (lambda m: m * 0, "no non-zero entry"),
        (lambda m: m.iloc[:0], "a row per past item"),
        (lambda m: sparse.csr_array(m.to_numpy()), "needs item_ids"),
        (lambda m: (m.to_numpy()[:, :5], m.index), r"shape \(40, 5\)"),
        (lambda m: m.to_dict(), "not dict"),
    ],
)
def test_an_invalid_matrix_is_refused(shop, matrix, change, message):
    with pytest.raises(WhyRecError, match=message):
        whyrec.from_item_similarity(change(matrix), shop, store=False)
