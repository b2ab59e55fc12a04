"""Explanations and lists at a past time, against what-ifs that remove the later interactions."""

import numpy as np
import pandas as pd
import pytest

import whyrec
from tests import samples
from whyrec import WhyRecError
from whyrec.data.times import format_time, parse_time
from whyrec.explain.timeline import compute_score_timeline

START = pd.Timestamp("2024-01-01")


@pytest.fixture(scope="module")
def frames():
    log, users, items = samples.make_shop_frames()
    days = np.random.default_rng(0).integers(0, 60, len(log))
    return log.drop(columns="rating").assign(date=START + pd.to_timedelta(days, "D")), users, items


def wrap_history_length(log, users, items):
    return whyrec.wrap(lambda u, i: u["history"].map(len), log, users, items, history=True)


@pytest.fixture(scope="module", params=["gnna2", "lnnsr", "wrapped"])
def run(request, frames):
    if request.param == "wrapped":
        return wrap_history_length(*frames)
    data = whyrec.from_frames(*frames)
    return whyrec.train(data, request.param, config=samples.QUICK_CONFIG, store=False)


@pytest.fixture(scope="module")
def history(frames):
    return frames[0].query("user_id == 'u3'").sort_values("date", ignore_index=True)


@pytest.mark.parametrize("position", [0, 7])
def test_later_interactions_are_neither_read_nor_named(run, history, position):
    as_of, item = history.loc[position, ["date", "item_id"]]
    later = history.loc[history["date"] >= as_of, "item_id"]
    explanation = run.explain("u3", item, as_of=as_of)
    expected = run.what_if("u3", item, remove_history=later)
    assert explanation.output == pytest.approx(expected.output, abs=1e-5)
    assert set(explanation.history_effects["item_id"]) == set(history["item_id"]) - set(later)
    assert not explanation.reasons["item_id"].isin(later).any()
    assert any("may have been trained on later data" in note for note in explanation.notes)
    assert not run.history("u3", as_of=as_of)["item_id"].isin(later).any()

    top = run.recommend("u3", 40, as_of=as_of)
    pd.testing.assert_frame_equal(top, run.recommend("u3", 40, remove_history=later))
    assert set(later) <= set(top["item_id"])
    with pytest.raises(WhyRecError, match="not in the history"):
        run.what_if("u3", "i0", remove_history=[item], as_of=as_of)


def test_timeline_has_the_output_after_each_day(run, history):
    item = run.recommend("u3", 1)["item_id"][0]
    timeline = compute_score_timeline(run.explain("u3", item).explainer)
    days = history["date"].drop_duplicates()
    expected = [run.explain("u3", item, as_of=day).output for day in (*days, None)]
    np.testing.assert_allclose(timeline["output"], expected, atol=1e-5)
    assert sorted(timeline["item_ids"].sum()) == sorted(history["item_id"])


def test_a_repeated_pair_counts_from_its_first_time(frames, history):
    repeat = history.head(1).assign(date=START + pd.Timedelta(days=300))
    run = wrap_history_length(pd.concat([frames[0], repeat]), *frames[1:])
    assert run.what_if("u3", None, as_of="2024-06-01").score == len(history)
    assert (
        run.history("u3").set_index("item_id")["date"][repeat["item_id"][0]] == history["date"][0]
    )


def test_explain_many_uses_each_time_and_keeps_other_columns(frames, history, tmp_path):
    run = wrap_history_length(*frames)
    item = run.recommend("u3", 1)["item_id"][0]
    times = [history["date"][3], history["date"][9], None]
    pairs = pd.DataFrame({"user_id": "u3", "item_id": item, "timestamp": times})
    run.explain_many(pairs.assign(ticket=["a", "b", "c"], score=0.5), tmp_path / "out.parquet")
    rows = pd.read_parquet(tmp_path / "out.parquet").drop_duplicates("ticket")
    expected = [(history["date"] < time).sum() for time in times[:2]]
    assert list(rows["score"]) == [*expected, len(history)]
    assert list(rows["timestamp"][:2]) == times[:2] and (rows["input_score"] == 0.5).all()


def test_as_of_needs_timestamps_and_an_unambiguous_date(trained, frames):
    with pytest.raises(WhyRecError, match="as_of needs timestamps"):
        trained("gnna2").explain("u3", "i5", as_of="2024-01-01")
    for value in ("01/02/2024", "Tuesday", 1.7e12, float("nan")):
        with pytest.raises(WhyRecError, match="as_of must be a date"):
            parse_time(value)


@pytest.mark.parametrize(
    "value", ["2024-03-31", "2024-03-31 14:30:00", "1999-12-31 23:59:59.250000"]
)
def test_times_round_trip(value):
    assert format_time(parse_time(value)) == value
    assert parse_time(pd.Timestamp(value, tz="UTC").tz_convert("Asia/Tokyo")) == parse_time(value)
