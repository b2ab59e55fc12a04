"""Options carry over to a dataset's next version, and removed users and values stay removed."""

import json

import pandas as pd
import pytest

import whyrec
from tests.ingest.helpers import create_files
from whyrec.errors import WhyRecError
from whyrec.ingest.columns import Columns
from whyrec.ingest.draft import DatasetDraft
from whyrec.ingest.updating import get_update_notes, update_feature_table
from whyrec.store import snapshots

ORDERS = "Who,What,Till\n" + "".join(f"c{n // 3},p{n % 5},t{n % 2}\n" for n in range(30))
PRODUCTS = "What,name,aisle\np0,Müsli,a\np1,Tea,b\np2,Jam,a\np3,Figs,b\np4,Oil,a\n"
CUSTOMERS = "Who,name,city\n" + "".join(
    "c7,Zoë Quist,Tromsø\n" if n == 7 else f"c{n},Shopper {n},{'AB'[n % 2]}town\n"
    for n in range(11)
)
OPTIONS = Columns(
    user="who",
    item="what",
    encoding="cp850",
    drop_users=["c7"],
    item_kinds={"aisle": "ignore"},
    roles={"orders-01.csv": "interactions", "returns-01.csv": "ignore"},
)


def create_export(month):
    texts = {f"orders-{month}.csv": ORDERS, f"returns-{month}.csv": ORDERS}
    texts |= {"products.csv": PRODUCTS, "customers.csv": CUSTOMERS}
    return {name: text.encode("cp850") for name, text in texts.items()}


def serialize(data):
    tables = [table.to_csv() for table in (data.users, data.items, data.interactions)]
    return json.dumps([data.description.to_json(), tables], ensure_ascii=False)


@pytest.fixture
def january(home, write_files):
    data = whyrec.load_dataset(write_files(create_export("01")), columns=OPTIONS)
    return snapshots.open_snapshot(snapshots.store_dataset(data))


def test_a_dropped_user_leaves_nothing_behind(january):
    assert (len(january.users), len(january.interactions)) == (10, 27)
    assert not any(text in serialize(january) for text in ("'c7", '"c7', "c7,", "Quist", "Troms"))


def test_a_user_without_interactions_can_be_dropped_but_not_an_unknown_one(load_files):
    files, ids = {"a.csv": ORDERS, "customers.csv": CUSTOMERS}, {"user": "Who", "item": "What"}
    assert "c10" not in serialize(load_files(files, **ids, drop_users=["c10"]))
    with pytest.raises(WhyRecError, match="Unknown user 'c77'"):
        load_files(files, **ids, drop_users=["c77"])


def test_the_next_export_is_read_with_the_stored_options(january, write_files, find_note):
    directory = write_files(create_export("02"), "february")
    february = whyrec.load_dataset(directory, name="Shop")
    assert february.fingerprint == january.fingerprint
    assert "`encoding`: 'cp850'" in find_note(february, "changed", "carried over").message
    narrower = whyrec.load_dataset(directory, name="shop", columns=Columns(drop_users=["c1"]))
    assert not {"c1", "c7"} & set(narrower.users.index)
    restored = whyrec.load_dataset(directory, name="shop", columns=Columns(drop_users=[]))
    assert restored.users.at["c7", "name"] == "Zoë Quist"
    with pytest.raises(WhyRecError, match=r"Unknown column 'Whom'.*`carry_over`"):
        whyrec.load_dataset(directory, name="shop", columns=Columns(user="Whom"))
    with pytest.raises(WhyRecError, match="each hold interactions"):
        whyrec.load_dataset(directory, name="shop", columns=Columns(carry_over=False))


def test_stored_options_for_missing_files_and_columns_are_skipped(january, write_files):
    directory = write_files({"a.csv": "user_id,item_id\nann,tea\n"}, "other")
    assert list(whyrec.load_dataset(directory, name="shop").users.index) == ["ann"]


def test_a_draft_finds_its_previous_version_by_its_columns(january):
    draft = DatasetDraft("The upload", create_files(create_export("02")))
    draft.carry_over(draft.find_previous_version([january.description]))
    assert draft.build_dataset().fingerprint == january.fingerprint
    unrelated = DatasetDraft("The upload", create_files({"a.csv": "user,item\n1,2\n"}))
    assert unrelated.find_previous_version([january.description]) is None


@pytest.mark.parametrize("encoding", ["cp850", "utf-8"])
@pytest.mark.parametrize(
    ("side", "text"), [("item", PRODUCTS), ("user", CUSTOMERS)], ids=["item", "user"]
)
def test_an_update_with_the_same_table_changes_nothing(january, tmp_path, side, text, encoding):
    (tmp_path / "new.csv").write_bytes(text.encode(encoding))
    updated = update_feature_table(january, side, tmp_path / "new.csv")
    assert updated.fingerprint == january.fingerprint and "Quist" not in serialize(updated)
    assert any("carried over" in note.message for note in get_update_notes(january, updated))


def test_an_encoding_that_is_set_for_an_update_applies_to_the_next(january, tmp_path):
    path = tmp_path / "new.csv"
    path.write_bytes("What,name\np1,Чай\n".encode("cp866"))
    updated = update_feature_table(january, "item", path, None, Columns(encoding="cp866"))
    assert update_feature_table(updated, "item", path).items.at["p1", "name"] == "Чай"


@pytest.mark.parametrize("side", ["user", "item"])
def test_a_cleared_value_leaves_nothing_behind(load_csv, side):
    table = f"{side}_id,name,place\n1,Zoë Quist,Bodø\n2,Bo,Rome\n".encode("cp1252")
    data = load_csv("user_id,item_id\n1,1\n2,2\n", **{f"{side}s": table})
    for cells in ({"place": "Narvik"}, {"place": "(none)", "name": "(none)"}):
        data = update_feature_table(data, side, pd.DataFrame([{f"{side}_id": 1} | cells]))
    assert "Quist" not in serialize(data) and "Narvik" not in serialize(data)
