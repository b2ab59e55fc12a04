import numpy as np
import pandas as pd
import pytest
from implicit.als import AlternatingLeastSquares
from scipy import sparse
from sklearn.metrics import ndcg_score

import whyrec
from tests import samples
from whyrec import WhyRecError
from whyrec.ingest.formats.tables import read_table
from whyrec.models.factors.tables import read_factor_table

pytestmark = pytest.mark.filterwarnings("ignore:OpenBLAS is configured")


@pytest.fixture(scope="module")
def data():
    log, user_table, item_table = samples.make_shop_frames(users=120, items=60, per_user=16)
    return whyrec.from_frames(
        log[log["rating"] >= 3].drop(columns="rating"), user_table, item_table
    )


@pytest.fixture(scope="module")
def held(data):
    return data.interactions.sample(frac=0.2, random_state=0)


@pytest.fixture(scope="module")
def als(data, held):
    seen = ~data.interactions.index.isin(held.index)
    indices = tuple(side[seen] for side in data.pairs)
    matrix = sparse.csr_matrix((np.ones(seen.sum()), indices), (len(data.users), len(data.items)))
    model = AlternatingLeastSquares(4, 1.0, iterations=10, num_threads=1, random_state=0)
    model.fit(matrix, show_progress=False)
    users = pd.DataFrame(model.user_factors, data.users.index)
    return model, matrix, users, pd.DataFrame(model.item_factors, data.items.index)


@pytest.fixture(scope="module")
def run(als, data, held):
    return whyrec.from_factors(*als[2:], data, held, store=False)


def compute_dot_products(users, items):
    return users.astype(float) @ items.astype(float).T


def test_scores_equal_dot_products_and_lists_equal_implicit(run, als, data):
    model, _, users, items = als
    expected_scores = compute_dot_products(users, items)
    for number, user in enumerate(data.users.index[1:6], 1):
        np.testing.assert_allclose(
            run.predict(user, items.index), expected_scores.loc[user], atol=1e-12
        )
        assert run.explain(user, "i7").score == pytest.approx(
            expected_scores.at[user, "i7"], abs=1e-12
        )
        seen_items = data.pairs[1][data.pairs[0] == number]
        implicit_top, _ = model.recommend(number, None, 10, False, filter_items=seen_items)
        assert list(run.recommend(user)["item_id"]) == list(items.index[implicit_top])


def test_accuracy_is_of_the_held_out_pairs_alone(run, als, data, held):
    _, matrix, users, items = als
    scores = np.where(matrix.toarray() > 0, -1e9, compute_dot_products(users, items))
    relevance = pd.crosstab(held["user_id"], held["item_id"]).reindex(columns=items.index).fillna(0)
    expected = ndcg_score(relevance, scores[users.index.get_indexer(relevance.index)], k=10)
    assert run.metrics["catalogue_ndcg@10"] == pytest.approx(expected)
    assert run.explain(*held.iloc[0][["user_id", "item_id"]]).status == "held out"
    assert whyrec.from_factors(users, items, data, store=False).metrics == {}
    other = whyrec.from_factors(users, items, data, held[:50], store=False)
    assert other.metadata.evaluation_key != run.metadata.evaluation_key
    split_labels = np.where(data.interactions.index.isin(held.index), "test", "train")
    marked = whyrec.from_factors(
        users, items, data.interactions.assign(split=split_labels), store=False
    )
    assert marked.metrics["catalogue_ndcg@10"] == pytest.approx(expected)


def test_attributes_of_a_known_user_have_no_effect(run, data):
    young = data.users.index[data.users["age"] == "young"][1]
    toy = data.items.index[data.items["kind"] == "toy"][0]
    explanation = run.explain(young, toy)
    effects = explanation.by_field.set_index(["side", "field"])["effect"]
    assert explanation.base + effects.sum() == pytest.approx(explanation.output)
    assert effects["user", "age"] == effects["user", "region"] == 0
    old = run.what_if(young, toy, [("user", "age", "young")], [("user", "age", "old")])
    assert old.score == pytest.approx(explanation.score)
    cold_scores = [
        run.what_if(None, toy, add=[("user", "age", age)]).score for age in ("young", "old")
    ]
    assert cold_scores[0] > cold_scores[1]
    assert explanation.integrated_gradients.attrs["convergence_error"] < 1e-4
    assert "score points" in explanation.to_html()


def test_it_is_stored_exported_and_updated_but_never_trained(als, data, home, tmp_path):
    users, items = als[2:]
    run = whyrec.from_factors(users, items, data, name="My ALS")
    assert whyrec.from_factors(users[::-1], items, data, name="My ALS").id == run.id
    assert whyrec.from_factors(users * 2, items, data, name="My ALS", store=False).id != run.id
    expected_scores = compute_dot_products(users, items).loc["u3"]
    updated = run.with_sheet("item", pd.DataFrame({"item_id": ["new"], "kind": ["toy"]}))
    for name in ("My ALS", run.save(tmp_path / "als.zip"), updated.id):
        opened = whyrec.load_run(name)
        np.testing.assert_allclose(opened.predict("u3", items.index), expected_scores, atol=1e-12)
        assert opened.metrics == {}
    assert updated.explain("u3", "new").explainer.cold_start_sides == ["item"]
    with pytest.raises(WhyRecError, match="Unknown model"):
        whyrec.train(data, "factors")


def test_ids_on_one_side_only_are_counted(als, data, caplog):
    users, items = als[2:]
    run = whyrec.from_factors(users.rename({"u5": "stranger"}), items[1:], data, store=False)
    assert "left out: 1 of 120, such as 'stranger'" in caplog.text
    assert "predict: 1 of 120, such as 'u5'" in caplog.text and "1 of 60" in caplog.text
    assert run.explain("u5", "i3").explainer.cold_start_sides == ["user"]
    assert run.predict("u6", "i3")[0] == pytest.approx(
        compute_dot_products(users, items).at["u6", "i3"]
    )


@pytest.mark.parametrize(
    "write",
    [
        lambda table: table.rename_axis(None).to_csv(),
        lambda table: table.to_csv(header=False),
        lambda table: table.rename_axis("key").reset_index().to_csv(),
        lambda table: table.rename_axis("user_id").reset_index().iloc[:, ::-1].to_csv(index=False),
    ],
)
def test_a_file_gives_its_ids_and_factors_alone(als, write):
    users = als[2].set_axis(range(500, 620))
    read = read_factor_table("user", read_table("users.csv", write(users).encode()))
    assert list(read.index) == list(map(str, users.index))
    np.testing.assert_allclose(np.sort(read.astype(float)), np.sort(users), atol=1e-6)


def test_columns_pair_up_by_name(als, data):
    users, items = (table.add_prefix("f") for table in als[2:])
    run = whyrec.from_factors(users, items.iloc[:, ::-1], data, store=False)
    expected_scores = compute_dot_products(users, items).loc["u3"]
    np.testing.assert_allclose(run.predict("u3", items.index), expected_scores, atol=1e-6)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda users: users.iloc[:, :3], "3 columns and item_factors 4"),
        (lambda users: users.mask(users == users.at["u2", 1]), "'u2' has nan in the column '1'"),
        (lambda users: users.replace(users.at["u2", 1], np.inf), "has inf"),
        (lambda users: users.assign(name="Ann"), "has Ann in the column 'name'"),
        (lambda users: users.rename({"u2": "u1"}), "'u1' more than once"),
        (lambda users: users.add_prefix("x", axis=0), "shares no id"),
        (lambda users: users.reset_index(drop=True), "by row number"),
        (lambda users: users.to_numpy(), "not ndarray"),
        (lambda users: users.assign(number=range(120)), "row numbers in the column 'number'"),
        (lambda users: users[:0], "a row per id"),
    ],
)
def test_bad_factors_are_refused_with_the_cause(als, data, corrupt, message):
    with pytest.raises(WhyRecError, match=message):
        whyrec.from_factors(corrupt(als[2]), als[3], data, store=False)


def test_held_out_pairs_must_be_records(als, data):
    unknown_pair = pd.DataFrame({"user_id": ["u0"], "item_id": ["i1"]})
    for pairs, message in ((unknown_pair, "lacks 1 of"), (data.interactions, "is left beside")):
        with pytest.raises(WhyRecError, match=message):
            whyrec.from_factors(*als[2:], data, pairs, store=False)
