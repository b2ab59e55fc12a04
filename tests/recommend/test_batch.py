"""Many lists at once are those that `recommend` gives one by one."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import whyrec
from tests import samples
from whyrec.cli import main
from whyrec.evaluation import top_k


def recommend_sequentially(run, k, users=None, **options):
    tables = {user: run.recommend(user, k, **options) for user in users or run.data.users.index}
    table = pd.concat(tables, names=["user_id", "rank"]).reset_index()
    return table.assign(rank=table["rank"] + 1)


def assert_tables_equal(actual, expected):
    pd.testing.assert_frame_equal(actual, expected[actual.columns], check_dtype=False, atol=1e-5)


@pytest.fixture(scope="module")
def saved_path(trained, tmp_path_factory):
    return str(trained("gnna2").save(tmp_path_factory.mktemp("lists") / "run"))


@pytest.mark.parametrize("model", ["gnna2", "lnnsr", "gmcf", "fm", "popularity"])
@pytest.mark.parametrize("include_seen", [False, True])
def test_all_lists_match_recommend(trained, model, include_seen):
    run, users = trained(model), [f"u{n}" for n in range(0, 60, 5)]
    actual = run.recommend_all(7, include_seen=include_seen)
    assert list(actual) == ["user_id", "rank", "item_id", "score"] and len(actual) == 60 * 7
    subset = actual[actual["user_id"].isin(users)].reset_index(drop=True)
    assert_tables_equal(subset, recommend_sequentially(run, 7, users, include_seen=include_seen))


def test_short_lists_and_no_users(trained):
    run = trained("gnna2")
    lengths = run.recommend_all(1_000).groupby("user_id").size()
    assert lengths["u0"] == 40 and set(lengths.drop("u0")) == {40 - 14}
    assert list(run.recommend_all(users=[])) == ["user_id", "rank", "item_id", "score"]


def test_reasons_match_recommend(trained):
    run, users = trained("gnna2"), ["u7", "u2"]
    actual = run.recommend_all(2, users=users, reasons=True)
    assert_tables_equal(actual, recommend_sequentially(run, 2, users, reasons=True))


def test_the_command_streams_from_workers(trained, saved_path, tmp_path):
    expected = trained("gnna2").recommend_all(3)
    for file, read, workers in (("a.parquet", pd.read_parquet, "2"), ("a.csv", pd.read_csv, "1")):
        command = ["recommend-all", saved_path, "-k", "3", "--out", str(tmp_path / file)]
        assert main([*command, "--workers", workers]) == 0
        assert_tables_equal(read(tmp_path / file), expected)
        before = (tmp_path / file).read_bytes()
        assert main(command) == 1 and (tmp_path / file).read_bytes() == before


def test_a_dask_cluster_gives_the_same_lists(trained):
    from distributed import LocalCluster

    run, options = trained("lnnsr"), {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, processes=False, protocol="tcp://", **options) as cluster:
        actual = run.recommend_all(3, scheduler=cluster.scheduler_address)
    assert_tables_equal(actual, run.recommend_all(3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run, _: run.recommend_all(0), "at least 1"),
        (lambda run, _: run.recommend_all(2.5), "whole number"),
        (lambda run, _: run.recommend_all(users=["nobody"]), "Unknown user"),
        (lambda run, directory: run.write_lists(directory / "a.txt"), "must end in"),
        (lambda run, _: run.recommend_all(user="u1"), "Unknown argument 'user'.*users"),
        (
            lambda run, directory: run.write_lists(directory / "a.csv", user="u1"),
            "Unknown argument",
        ),
        (lambda run, _: run.audience("nothing"), "Unknown item"),
        (lambda run, _: run.audit(101), "at most 100"),
        (lambda run, _: run.audit(users="most"), "'all' or a whole number"),
        (lambda run, _: run.audit().cohorts("ndcg", "height"), "Unknown user field"),
    ],
)
def test_bad_input_is_named(trained, tmp_path, call, message):
    with pytest.raises(whyrec.WhyRecError, match=message):
        call(trained("popularity"), tmp_path)
    assert not list(tmp_path.iterdir())


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans()), max_size=12), st.integers(1, 6))
def test_top_k_matches_a_stable_sort(rows, k):
    outputs, mask = np.array([r[0] for r in rows], float), np.array([r[1] for r in rows], bool)
    expected = sorted(np.flatnonzero(mask), key=lambda index: -outputs[index])[:k]
    assert list(top_k.select_top_k(outputs, mask, k)) == expected


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_an_audience_is_the_best_of_those_without_the_item(trained, shop, model):
    run, log = trained(model), samples.make_shop_frames()[0]
    scores = pd.Series(run.predict(shop.users.index, "i3"), shop.users.index)
    without = scores.drop(log.loc[log["item_id"] == "i3", "user_id"])
    for expected, include_seen in ((without, False), (scores, True)):
        actual = run.audience("i3", 6, include_seen)
        assert list(actual) == ["user_id", "score"]
        assert np.allclose(actual["score"], expected.nlargest(6), atol=1e-5)
        assert np.allclose(actual["score"], expected[actual["user_id"]], atol=1e-5)


def test_candidates_on_the_command_line(trained, saved_path, capsys):
    run, candidates = trained("gnna2"), ["i1", "i5", "i9", "i5"]
    assert (
        main(["recommend", saved_path, "--user", "u0", "--json", "--candidates", *candidates]) == 0
    )
    expected = pd.Series(run.predict("u0", candidates[:3]), candidates[:3]).sort_values(
        ascending=False
    )
    actual = pd.DataFrame(json.loads(capsys.readouterr().out))
    assert list(actual["item_id"]) == list(expected.index)
    assert np.allclose(actual["score"], expected, atol=1e-5)


def test_the_personal_order_is_that_of_measuring_every_item():
    run = whyrec.train(samples.make_planted_rule(), "fm", config=samples.QUICK_CONFIG, store=False)
    for user in ("u1", "u2", "u3", "u4"):
        explanations = [run.explain(user, item) for item in run.recommend(user, 100)["item_id"]]
        explanations.sort(key=lambda explanation: explanation.for_everyone - explanation.output)
        actual = run.recommend(user, order="personal")["item_id"]
        assert list(actual) == [explanation.item for explanation in explanations[:10]]


def test_why_not_names_the_filter_whatever_the_score(trained, shop):
    run = trained("gnna2")
    worst = run.recommend("u0", 40, where={"kind": "tea"})["item_id"].iloc[-1]
    message = run.why_not("u0", worst, 2, where={"kind": "toy"}).attrs["left_out"]
    assert "the filter asks for toy, and its kind is tea" in message
    assert not run.why_not("u0", worst, 2).attrs["left_out"]
    assert "already" in run.why_not("u1", run.history("u1")["item_id"][0]).attrs["left_out"]
