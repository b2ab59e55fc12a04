"""Audits of logged lists."""

import numpy as np
import pandas as pd
import pytest

import whyrec
from tests import samples
from tests.ui.app_testing import assert_no_jargon, get_report_text

DAY = 86_400


@pytest.fixture(scope="module")
def dated_run():
    log, users, items = samples.make_shop_frames()
    log["timestamp"] = 1_700_000_000 + DAY * log.groupby("user_id").cumcount()
    data = whyrec.from_frames(log, users, items)
    return whyrec.train(data, config=samples.QUICK_CONFIG, store=False)


def test_the_models_own_lists_have_the_ordinary_audits_exposure(trained, tmp_path):
    run = trained("gnna2")
    run.write_lists(tmp_path / "lists.csv")
    expected, lists = run.audit(), run.recommend_all()
    shuffled = lists.sample(frac=1, random_state=0)
    for source in (
        tmp_path / "lists.csv",
        shuffled.drop(columns="rank"),
        lists[["user_id", "item_id"]],
    ):
        audit = run.audit(lists=source)
        pd.testing.assert_frame_equal(audit.items, expected.items)
        pd.testing.assert_frame_equal(audit.values, expected.values)
        assert audit.metrics == {name: expected.metrics[name] for name in audit.metrics}
        assert {"coverage", "personalisation", "popularity_coverage"} <= set(audit.metrics)
        assert len(audit.lists[["user_id", "item_id"]].merge(lists)) == len(lists)
    assert not audit.check_entries()["note"].any()
    assert "the model's own lists" in audit.findings[0]
    assert run.audit(3, lists=lists).metrics["coverage"] == run.audit(3).metrics["coverage"]


def test_entries_of_a_business_rule_or_another_version_are_named(trained):
    run = trained("gnna2")
    lists, worst = run.recommend_all(3, users=["u1", "u2"]), run.recommend("u1", 40).iloc[-1]
    lists.loc[0, ["item_id", "score"]] = worst["item_id"], worst["score"]
    lists.loc[1, "item_id"] = run.history("u1")["item_id"][0]
    lists.loc[3, "score"] += 0.1
    lists["score"] = lists["score"].round(2)
    audit = run.audit(lists=lists)
    entries = audit.check_entries()
    assert list(entries["model_would_list"]) == [False, False, True, True, True, True]
    assert "its rank is #26" in entries["note"][0] and "logged score" not in entries["note"][0]
    assert "already" in entries["note"][1] and "The logged score is" in entries["note"][3]
    assert list(entries["note"] == "") == [False, False, True, False, True, True]
    assert "would not have listed 2" in audit.findings[0] and "business rule" in audit.findings[0]
    assert len(audit.check_entries("u2")) == 3
    assert "Audit of served lists" in get_report_text(audit.to_html())
    assert_no_jargon(audit.to_html(plain=True))
    assert audit.to_dict()["users"] == 2


def test_each_list_is_checked_as_of_its_own_time(dated_run):
    times = [1_700_000_000 + DAY * day for day in (3, 9)]
    served = pd.concat(
        dated_run.recommend(user, 4, as_of=time).assign(
            user_id=user, timestamp=pd.Timestamp(time, unit="s")
        )
        for user in ("u1", "u2")
        for time in times
    )
    audit = dated_run.audit(lists=served)
    entries = audit.check_entries()
    assert list(entries["model_rank"]) == [1, 2, 3, 4] * 4 and not entries["note"].any()
    assert audit.items["shown"].sum() == 16
    log = dated_run.data.interactions
    log = log[log["user_id"].isin(["u1", "u2"])]
    seen_counts = sum((log["timestamp"] < time).groupby(log["item_id"]).sum() for time in times)
    expected = 4 - seen_counts.reindex(audit.items["item_id"], fill_value=0)
    np.testing.assert_array_equal(audit.items["eligible"], expected)


def test_a_few_unknown_ids_are_left_out_and_counted(trained, caplog):
    lists = trained("popularity").recommend_all(2).assign(timestamp="2024-03-05")
    lists.loc[0, "item_id"] = "discontinued"
    audit = trained("popularity").audit(lists=lists)
    assert audit.items["shown"].sum() == len(lists) - 1 and "'discontinued'" in caplog.text
    report = get_report_text(audit.to_html())
    assert "on 2024-03-05" in report and "unknown ids" in report and "no dates" in report


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"item_id": None}, "needs a column item_id"),
        ({"user_id": ["x", "y"]}, "unknown user, such as 'x'"),
        ({"item_id": ["i1", "i1"]}, "repeats an item"),
        ({"rank": [1, 1]}, "repeats a rank"),
        ({"rank": [1, -2]}, "no whole number"),
        ({"rank": [1, 2.5]}, "no whole number"),
        ({"score": [1, "high"]}, "high"),
        ({"timestamp": ["2024-03-05", None]}, "has no timestamp"),
        ({"timestamp": ["soon", "later"]}, "soon"),
        ({"user_id": [], "item_id": []}, "no rows|empty"),
    ],
)
def test_a_bad_log_is_refused_with_its_cause(trained, columns, message):
    columns = {"user_id": ["u1", "u1"], "item_id": ["i1", "i2"]} | columns
    log = pd.DataFrame({name: values for name, values in columns.items() if values is not None})
    with pytest.raises(whyrec.WhyRecError, match=message):
        trained("popularity").audit(lists=log)
