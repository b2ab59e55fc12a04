import numpy as np
import pytest

from whyrec.data.dataset import Protocol
from whyrec.errors import WhyRecError
from whyrec.ingest.columns import NO_COLUMN
from whyrec.ingest.loading import from_frames


def create_log(column, values):
    rows = (f'u{row},i{row},"{value}"\n' for row, value in enumerate(values))
    return f"user_id,item_id,{column}\n" + "".join(rows)


@pytest.mark.parametrize(
    ("ratings", "liked"),
    [
        ([1, 3, 5], 4),
        ([0.5, 2.5, 4.5], 4),
        ([0, 6, 10], 7),
        ([1, 2, 3], 2),
        ([-10, -1, 3.5, 10], 3.5),
        ([1, 1, 1, 20, 900], 20),
    ],
)
def test_any_scale_has_a_threshold(load_csv, ratings, liked):
    data = load_csv(create_log("rating", ratings))
    assert data.interactions["rating"].tolist() == ratings
    assert data.description.protocol == Protocol(liked=liked)


@pytest.mark.parametrize("outlier", [99, -1])
def test_an_outlier_rating_requires_a_scale_and_does_not_move_the_threshold(
    load_csv, find_note, outlier
):
    text = create_log("rating", [1, 2, 3, 4, 5] * 40 + [outlier])
    with pytest.raises(WhyRecError, match=f"row 202: '{outlier}' is far .* 1 to 5.*`rating_scale`"):
        load_csv(text)
    data = load_csv(text, rating_scale=(1, 5))
    assert data.description.protocol.liked == 4
    assert data.interactions["rating"].isna().tolist() == [False] * 200 + [True]
    assert find_note(data, "changed", "outside 1 to 5").rows == 1
    widened = load_csv(text, rating_scale=(-1, 99))
    assert (widened.interactions["rating"].iloc[-1], widened.description.protocol.liked) == (
        outlier,
        4,
    )


@pytest.mark.parametrize("column", ["rating", "label"])
@pytest.mark.parametrize(
    "values", [(1, 0), ("1.0", "0.0"), ("TRUE", "false"), ("yes", "no"), (1, -1)]
)
def test_yes_or_no_is_a_label(load_csv, column, values):
    data = load_csv(create_log(column, values))
    assert data.interactions.columns.tolist() == ["user_id", "item_id", "label"]
    assert data.interactions["label"].tolist() == [1, 0]
    assert data.description.protocol.liked is None


def test_rows_are_dropped_for_a_missing_label_or_id_but_not_rating(load_csv, find_note):
    rated = load_csv(create_log("rating", [5, "NULL", 2]) + ",i9,3\nu9,NULL,3\n")
    np.testing.assert_equal(rated.interactions["rating"].to_numpy(), [5, np.nan, 2])
    assert find_note(rated, "left out", "no id in 'user_id', such as row 5").rows == 1
    assert find_note(rated, "left out", "no id in 'item_id', such as row 6").rows == 1
    labelled = load_csv(create_log("label", [1, "?", 0]))
    assert labelled.users.index.tolist() == ["u0", "u2"]
    assert find_note(labelled, "left out", "no label").rows == 1


@pytest.mark.parametrize("column", ["rating", "label", "timestamp"])
def test_a_constant_column_is_dropped(load_csv, find_note, column):
    data = load_csv(create_log(column, [1, 1]))
    assert data.interactions.columns.tolist() == ["user_id", "item_id"]
    find_note(data, "left out", "do not differ")


@pytest.mark.parametrize(
    "days",
    [
        ("1705104000", "1706832000"),
        ("1705104000000", "1706832000000"),
        ("2024-01-13", "2024-02-02 00:00:00"),
        ("2024-01-13T01:00:00+01:00", "2024-02-02T00:00:00Z"),
        ("13/01/2024", "2/2/2024"),
        ("1/13/24 12:00 AM", "2/2/24 12:00 AM"),
        ("13.01.2024 00:00", "02.02.2024 00:00"),
        ("Jan 13, 2024", "2 February 2024"),
        ("20240113", "20240202"),
        ("45304", "45324"),
    ],
)
def test_times_become_seconds(load_csv, days):
    data = load_csv(create_log("Order Date", days))
    assert data.interactions["timestamp"].tolist() == [1705104000, 1706832000]


def test_options_resolve_ambiguous_values(load_csv):
    dates = create_log("timestamp", ["01/02/1970", "01/01/1970"])
    assert load_csv(dates, day_first=True).interactions["timestamp"][0] == 31 * 86400
    assert load_csv(dates, day_first=False).interactions["timestamp"][0] == 86400
    assert "timestamp" not in load_csv(dates, timestamp=NO_COLUMN).interactions
    numbers = create_log("rating", ["1,234", "7"])
    assert load_csv(numbers, decimal=",").interactions["rating"][0] == 1.234
    assert load_csv(numbers, decimal=".").interactions["rating"][0] == 1234


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("rating", [4, "good"], "'rating', row 3: 'good' is not a number"),
        ("rating", [4, "inf"], "'rating', row 3: 'inf' is not a number"),
        ("rating", [7, "1,234"], "'rating', row 3: '1,234' could have a decimal mark"),
        ("label", [1, 3], "'label', row 3: '3' is not a label"),
        ("label", [0, 0], "'label': every value is 0"),
        ("timestamp", ["01/02/2024", "03/02/2024"], "'timestamp', row 2: '01/02/2024' could"),
        ("timestamp", ["2024-01-02", "soon"], "'timestamp', row 3: 'soon' is not a date"),
        ("split", ["train", "holdout"], "'split', row 3: 'holdout' is not train"),
        ("split", ["test", "test"], "'split': no row is in the train split"),
    ],
)
def test_errors_name_the_invalid_cell(load_csv, column, values, message):
    with pytest.raises(WhyRecError, match=rf"^interactions\.csv, column {message}"):
        load_csv(create_log(column, values))


def test_a_repeated_pair_keeps_its_latest_rating_and_one_split(load_csv, find_note):
    data = load_csv(
        "user_id,item_id,rating,timestamp,split\n"
        "a,x,2,30,test\nb,x,1,5,Valid\na,x,5,10,train\na,x,,40,test\n"
    )
    assert data.interactions.to_numpy().tolist() == [
        ["a", "x", 2, 40, "train", 10],
        ["b", "x", 1, 5, "validation", 5],
    ]
    reloaded = from_frames(data.interactions)
    assert reloaded.interactions[data.interactions.columns].equals(data.interactions)
    assert (reloaded.fingerprint, reloaded.get_fields("user")) == (data.fingerprint, [])
    assert find_note(data, "changed", "Repeats of a pair").rows == 2
    assert find_note(data, "changed", "several splits").rows == 1


def test_a_repeated_pair_is_positive_if_any_row_is(load_csv):
    data = load_csv("user_id,item_id,label\na,x,1\na,x,0\nb,x,0\nb,x,0\n")
    assert data.interactions["label"].tolist() == [1, 0]


def test_repeats_can_be_the_rating(load_csv):
    times = [1, 2, 3, 4, 5, 9, 10]
    text = "user_id,item_id\n" + "".join(f"u{n},x\n" * n for n in times)
    data = load_csv(text, frequency_as_rating=True)
    assert data.interactions["rating"].tolist() == [1, 2, 3, 3, 4, 4, 5]
    assert data.description.protocol == Protocol(liked=3, every_row_positive=True)
    assert data.wording.levels["3"] == "3–4 times"


def test_positives_and_filters_can_be_chosen(load_csv):
    text = create_log("rating", [1, 3, 5])
    data = load_csv(text, liked=3, min_positives=2, min_ratings=4)
    assert data.description.protocol == Protocol(liked=3, min_positives=2, min_ratings=4)
    assert len(data.interactions) == 3
    with pytest.raises(WhyRecError, match=r"no rating reaches 6 \(`liked`\); the highest is 5"):
        load_csv(text, liked=6)


@pytest.mark.parametrize(("dominant_id", "is_retained"), [("Guest", False), ("4711", True)])
def test_a_dominant_id_is_reported(load_csv, find_note, dominant_id, is_retained):
    text = "user_id,item_id\n" + "".join(f"u{n},i{n}\n{dominant_id},i{n}\n" for n in range(30))
    data = load_csv(text)
    assert find_note(data, "warning", f"{dominant_id!r} has 50% of the rows").rows == 30
    assert (dominant_id in data.users.index) == is_retained
    assert dominant_id in load_csv(text, drop_users=()).users.index
    assert find_note(load_csv(text, drop_users=[dominant_id]), "left out", dominant_id).rows == 30


def test_data_too_small_to_split_is_read_with_a_warning(load_csv, find_note):
    assert find_note(load_csv(create_log("rating", range(19))), "warning", "Too small").rows == 19
    assert not load_csv(create_log("rating", range(20))).description.notes
