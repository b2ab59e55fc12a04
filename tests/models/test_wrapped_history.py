"""Wrapped functions that read a history, against matrices and `implicit`."""

import numpy as np
import pandas as pd
import pytest
from implicit.als import AlternatingLeastSquares
from scipy import sparse

import whyrec
from tests import samples
from whyrec import WhyRecError

pytestmark = pytest.mark.filterwarnings("ignore:OpenBLAS is configured")


@pytest.fixture(scope="module")
def frames():
    log, users, items = samples.make_shop_frames()
    log["timestamp"] = 1_700_000_000 + 3_600 * np.random.default_rng(0).permutation(len(log))
    return log, users, items


@pytest.fixture(scope="module")
def matrix(frames):
    ids = frames[2]["item_id"]
    return pd.DataFrame(np.random.default_rng(1).normal(size=(len(ids), len(ids))), ids, ids)


@pytest.fixture(scope="module")
def linear_run(frames, matrix):
    weights = matrix.to_dict()

    def score(users, items):
        rows = zip(users["history"], items["item_id"], strict=True)
        return [sum(weights[target][item] for item in history) for history, target in rows]

    return whyrec.wrap(score, *frames, history=True)


def record_calls(frames):
    """A run, and the (history, ratings, target) rows that its function has received."""
    rows = []

    def score(users, items):
        rows.extend(zip(users["history"], users["history_ratings"], items["item_id"], strict=True))
        return users["history"].map(len)

    run = whyrec.wrap(score, *frames, history=True)
    rows.clear()
    return run, rows


def test_history_is_oldest_first_without_the_target(frames):
    run, rows = record_calls(frames)
    expected = frames[0].query("user_id == 'u3'").sort_values("timestamp")
    target = expected["item_id"].iloc[4]
    run.predict("u3", target)
    expected = expected[expected["item_id"] != target]
    assert rows == [(tuple(expected["item_id"]), tuple(expected["rating"]), target)]
    assert run.what_if("u0", "i5", add_history={"i9": 2, "i1": 5}).score == 2
    assert rows[-1] == (("i9", "i1"), (2, 5), "i5")


def test_history_has_the_callers_id_type_and_no_held_out_or_rejected_rows():
    random = np.random.default_rng(0)
    log = pd.DataFrame({"user_id": np.repeat(np.arange(20), 8), "label": np.tile([1, 1, 1, 0], 40)})
    log["item_id"] = np.concatenate([random.permutation(30)[:8] + 100 for _ in range(20)])
    log["split"] = np.where(np.arange(len(log)) % 8 == 1, "test", "train")
    run, rows = record_calls((log,))
    run.what_if("3", None).output  # noqa: B018 (the call is recorded)
    expected = log.query("user_id == 3 and label == 1 and split == 'train'")["item_id"]
    assert rows[-1][:2] == (tuple(expected), (1.0,) * 5)


def test_history_effects_equal_the_matrix_entries(linear_run, matrix, frames):
    explanation = linear_run.explain("u3", "i5")
    effects = explanation.history_effects.set_index("item_id")["effect"]
    assert set(effects.index) == set(frames[0].query("user_id == 'u3'")["item_id"]) - {"i5"}
    np.testing.assert_allclose(effects, matrix.loc[effects.index, "i5"])
    total = explanation.base + explanation.reasons["effect"].sum()
    assert total == pytest.approx(explanation.output)


def test_a_list_starts_from_a_few_items(linear_run, matrix):
    top = linear_run.recommend(None, 40, add_history=["i1", "i2"]).set_index("item_id")
    np.testing.assert_allclose(top["score"], matrix.loc[["i1", "i2"], top.index].sum())
    assert len(top) == 38


def test_wrapped_als_has_the_top_record_of_implicit():
    data = samples.make_series(users=150)
    matrix = sparse.csr_matrix((np.ones(len(data.interactions)), data.pairs))
    model = AlternatingLeastSquares(12, 5.0, num_threads=1, random_state=0)
    model.fit(matrix, show_progress=False)
    position = {item: index for index, item in enumerate(data.items.index)}

    def score(users, items):
        codes, histories = pd.factorize(users["history"])
        columns = np.array([position[item] for history in histories for item in history], int)
        starts = np.cumsum([0, *map(len, histories)])
        shape = len(histories), len(position)
        rows = sparse.csr_matrix((np.ones(len(columns)), columns, starts), shape)
        vectors = model.recalculate_user(np.arange(len(histories)), rows)
        return (vectors[codes] * model.item_factors[items["item_id"].map(position)]).sum(1)

    run = whyrec.wrap(score, data.interactions, history=True)
    matches = []
    for index, user in enumerate(data.users.index[:25]):
        item = run.recommend(user, 1)["item_id"][0]
        effects = run.explain(user, item).history_effects.set_index("item_id")["effect"]
        contributions = model.explain(index, matrix, position[item], N=1)[1]
        matches.append(position[effects.idxmax()] == contributions[0][0])
    assert np.mean(matches) >= 0.8


def test_a_users_column_called_history_is_refused(frames):
    log, users, items = frames
    with pytest.raises(WhyRecError, match="column 'history'"):
        whyrec.wrap(lambda u, i: i.index, log, users.assign(history="new"), items, history=True)
