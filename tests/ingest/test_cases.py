"""Each directory in `cases/` is a small synthetic example of one input layout.

Unless a test says otherwise, they have 12 users, 8 items and 48 pairs.
"""

from pathlib import Path

import pandas as pd
import pytest

from whyrec.errors import WhyRecError
from whyrec.ingest.columns import Columns
from whyrec.ingest.loading import load_dataset

CASES = Path(__file__).parent / "cases"


def load_case(name, **options):
    return load_dataset(CASES / name, columns=Columns(**options))


def get_sizes(data):
    return len(data.users), len(data.items), len(data.interactions)


def to_seconds(text):
    return pd.Timestamp(text, tz="UTC").timestamp()


def test_one_table(find_note):
    data = load_case("one-table")
    assert get_sizes(data) == (12, 8, 48)
    assert data.users.loc["u00"].to_dict() == {"name": "Shopper 00", "Tier": "Gold"}
    assert data.items.loc["p1"].to_dict() == {"name": "Jam no. 1", "Aisle": "jam"}
    find_note(data, "left out", "'Order No', 'Delivery', 'Amount'")
    reading = data.description.reading["user"]
    assert (reading["key"], reading["name"]) == ("Customer ID", "Customer Name")
    assert reading["fields"]["Tier"]["field"] == "Tier"
    corrected = load_case("one-table", sides={"Delivery": "user", "aisle": "neither"})
    assert (corrected.get_fields("user"), corrected.get_fields("item")) == (
        ["Delivery", "Tier"],
        [],
    )


def test_tag_rows():
    data = load_case("tag-rows")
    assert data.items.loc["p2"].to_dict() == {"aisle": "tea", "tag": "organic|gift|local"}
    sheets = data.description.reading["item"]["sheets"]
    assert [(sheet["file"], sheet["columns"]) for sheet in sheets] == [
        ("items.csv", ["aisle"]),
        ("item_tags.csv", ["tag"]),
    ]
    assert load_case("tag-rows", item_kinds={"tag": "category"}).items.loc["p2", "tag"] == "local"


def test_workbook(find_note):
    data = load_case("workbook")
    assert data.items["aisle"].sort_index().tolist() == ["tea", "jam"] * 4
    assert find_note(data, "left out", "does not seem to describe").table == "shop.xlsx: People"


def test_atomic():
    data = load_case("atomic")
    assert (data.items.loc["p0", "tags"], data.users.loc["u00", "tier"]) == ("organic|gift", "Gold")


@pytest.mark.parametrize("name", ["no-header", "gzip", "json-lines", "atomic"])
def test_other_formats(name):
    data = load_case(name)
    assert get_sizes(data) == (12, 8, 48)
    assert data.interactions.iloc[:2, :3].to_numpy().tolist() == [
        ["u00", "p0", 4],
        ["u00", "p2", 5],
    ]


def test_list_cells():
    assert load_case("list-cells").items["tags"].tolist()[:2] == ["organic|gift", "gift"]


def test_cyrillic(find_note):
    data = load_case("cyrillic")
    assert set(data.items["aisle"]) == {"Чай", "Варенье"}
    assert find_note(data, "warning", "p0,Чай").table == "items.csv"
    assert len(data.description.notes) == 1


@pytest.mark.parametrize("ids", [{}, {"user": "Bill To", "item": "Part No"}])
def test_odd_headers(ids):
    data = load_case("odd-headers", **ids)
    assert data.users.count().to_dict() == {"Tier": 12, "Age": 12}
    assert data.items.count().to_dict() == {"Aisle": 8}


def test_events():
    with pytest.raises(WhyRecError, match=r"'view' \(48\), 'purchase' \(24\).*`events`"):
        load_case("events")
    assert len(load_case("events", events=["purchase"]).interactions) == 24
    assert len(load_case("events", events=["Purchase", "view"]).interactions) == 48
    with pytest.raises(WhyRecError, match="Did you mean 'purchase'"):
        load_case("events", events="purchased")


def test_returns():
    rows = load_case("returns").interactions
    assert len(rows) == 45
    assert rows["item_id"][rows["user_id"] == "u00"].tolist() == ["p6"]


def test_play_counts():
    assert len(load_case("play-counts").interactions) == 47
    rated = load_case("play-counts", rating="plays")
    assert rated.interactions.iloc[:2].to_numpy().tolist() == [
        ["u00", "p0", 101],
        ["u00", "p4", 12],
    ]
    assert rated.description.protocol.every_row_positive
    assert load_case("play-counts", frequency_as_rating=True).interactions["rating"][0] == 5


def test_two_logs():
    with pytest.raises(WhyRecError, match=r"purchases\.csv and views\.csv each .*`roles`"):
        load_case("two-logs")
    assert len(load_case("two-logs", roles={"purchases": "interactions"}).interactions) == 12
    assert len(load_case("two-logs", roles={"purchases.csv": "ignore"}).interactions) == 48
    both = load_case("two-logs", roles=dict.fromkeys(["purchases", "views"], "interactions"))
    assert (len(both.interactions), both.get_fields("user")) == (48, [])


def test_two_candidates():
    data = load_case("two-candidates")
    assert data.interactions.iloc[0].tolist() == ["u00", "p0", 4, to_seconds("2024-01-13")]
    assert data.get_fields("item") == ["release_date", "average_rating"]


def test_date_and_time():
    assert load_case("date-and-time").interactions["timestamp"][0] == to_seconds("2024-01-13 23:00")
    dates = load_case("date-and-time", time_of_day="")
    assert dates.interactions["timestamp"][0] == to_seconds("2024-01-13")


def test_time_is_a_word(find_note):
    data = load_case("time-is-a-word")
    assert (list(data.interactions), data.get_fields("item")) == (
        ["user_id", "item_id", "rating"],
        [],
    )
    find_note(data, "left out", "'time'")


def test_two_digit_years():
    with pytest.raises(WhyRecError, match="row 2: '23-12-30' could have the day or the year first"):
        load_case("two-digit-years")
    for option, day in (("year_first", "2023-12-30"), ("day_first", "2030-12-23")):
        assert load_case("two-digit-years", **{option: True}).interactions["timestamp"][
            0
        ] == to_seconds(day)


def test_stray_rating():
    with pytest.raises(WhyRecError, match="row 2: '99'"):
        load_case("stray-rating")
    assert load_case("stray-rating", rating_scale=(1, 5)).interactions["rating"].count() == 47
    assert len(load_case("stray-rating", where="rating<=5").interactions) == 47


def test_rounded_ids():
    with pytest.raises(WhyRecError, match="a spreadsheet has rounded"):
        load_case("rounded-ids")


def test_zero_labels():
    assert load_case("zero-labels").interactions["label"].value_counts().to_dict() == {1: 12, 0: 84}
