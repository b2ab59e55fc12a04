import json
import subprocess
import sys

import pandas as pd
import pytest

from tests.ingest.helpers import assemble_files
from whyrec.data.dataset import SIDES
from whyrec.data.sampling import sample_users
from whyrec.errors import WhyRecError
from whyrec.ingest.building import build_dataset, infer_options
from whyrec.ingest.columns import NO_COLUMN, Columns
from whyrec.ingest.loading import from_frames, load_dataset
from whyrec.ingest.report import summarize_dataset

EXPORT = {
    "export (3).csv": "SKU,Customer No,Stars,Till\nx,1,5,a\ny,1,2,b\nx,2,4,a\n",
    "sheet2.csv": "Ref,Full Name,City\n1,Ann,Oslo\n2,Bo,Rome\n",
    "catalogue.csv": "SKU,Product Name,Tags\nx,Tea,hot|dry\ny,Jam,sweet\n",
    "holidays.csv": "day,reason\nMonday,none\n",
}


def test_tables_and_columns_with_other_names_are_inferred(write_files):
    tables = assemble_files(EXPORT)
    assert [tables.feature_tables[side][0].file for side in SIDES] == [
        "sheet2.csv",
        "catalogue.csv",
    ]
    inferred = infer_options(tables, Columns())
    assert inferred == Columns(
        **{"user": "Customer No", "item": "SKU", "rating": "Stars"},
        **dict.fromkeys(["label", "timestamp", "split"], NO_COLUMN),
        **dict.fromkeys(["time_of_day", "event", "quantity"], NO_COLUMN),
        sides={"Till": "neither"},
        **{"user_key": "Ref", "user_name": "Full Name", "user_kinds": {"City": "category"}},
        **{"item_key": "SKU", "item_name": "Product Name", "item_kinds": {"Tags": "several"}},
        **{"liked": 4, "every_row_positive": False, "min_positives": 0, "min_ratings": 0},
        drop_users=(),
    )
    confirmed = build_dataset(tables, inferred)
    default = build_dataset(tables, Columns()).description
    # The stored options differ: they are the explicit ones.
    default.reading["options"] = confirmed.description.reading["options"]
    assert confirmed.description == default
    assert confirmed.fingerprint == load_dataset(write_files(EXPORT)).fingerprint


def test_inference_defers_errors_to_building():
    tables = assemble_files({"a.csv": "who,what,rating\n1,2,bad\n"})
    assert infer_options(tables, Columns()).user == NO_COLUMN
    with pytest.raises(WhyRecError, match=r"a\.csv: no column is clearly the user id.*'who'"):
        build_dataset(tables, Columns())
    assert infer_options(tables, Columns(user="WHO", item="what")).user == "who"


def test_the_report_counts_and_explains(write_files):
    report = json.loads(json.dumps(summarize_dataset(load_dataset(write_files(EXPORT)))))
    assert (report["users"], report["items"], report["interactions"]) == (2, 2, 3)
    assert report["fields"] == {"user": ["City"], "item": ["Tags"]}
    assert report["attributes"][1]["commonest"] == ["dry", "hot", "sweet"]
    assert [note["table"] for note in report["left_out"]] == ["holidays.csv", "export (3).csv"]
    assert report["scale"] == [2, 5]


def test_two_files_for_one_role_are_refused(write_files):
    log = "user_id,item_id\n1,2\n"
    with pytest.raises(WhyRecError, match=r"interactions\.csv and interactions\.tsv each hold"):
        load_dataset(write_files({"interactions.csv": log, "interactions.tsv": log}))


def test_unknown_sources_get_suggestions(write_files):
    with pytest.raises(WhyRecError, match=r"Unknown dataset 'grocery'\. Did you mean 'groceries'"):
        load_dataset("grocery")
    with pytest.raises(WhyRecError, match=r"Did you mean .*shop'"):
        load_dataset(write_files(EXPORT).with_name("shoq"))
    for source in ("", "x" * 5000, "a\0b"):
        with pytest.raises(WhyRecError, match="Unknown dataset"):
            load_dataset(source)


def test_user_data_cannot_take_a_published_name(write_files):
    directory = write_files(EXPORT, "Groceries")
    assert load_dataset(directory).name == "groceries-own"
    assert load_dataset(directory, name="../Café Nord").name == "cafe-nord"


def test_frames_are_read_like_files():
    times = pd.to_datetime(["1970-01-02", "1970-01-03"])
    rows = pd.DataFrame({"user_id": [1, 2**60], "item_id": [7.0, 8.0], "timestamp": times})
    users = pd.DataFrame({"member": [True, False]}, index=[1, 2**60])
    items = pd.DataFrame({"item_id": [8, 7], "tags": [["a", "b"], None]})
    before = rows.copy()
    data = from_frames(rows, users, items)
    assert data.interactions.to_numpy().tolist() == [["1", "7", 86400], [str(2**60), "8", 172800]]
    assert data.users["member"].to_dict() == {"1": "True", str(2**60): "False"}
    assert data.items["tags"].fillna("∅").to_dict() == {"8": "a|b", "7": "∅"}
    indexed = from_frames(rows.set_index(["user_id", "item_id"]), users, items.set_index("item_id"))
    assert indexed.fingerprint == data.fingerprint
    assert rows.equals(before)
    with pytest.raises(WhyRecError, match="interactions must be a DataFrame, not list"):
        from_frames([(1, 2)])


def test_row_numbers_are_ids_only_if_no_column_fits():
    rows = pd.DataFrame({"user_id": [1, 2], "item_id": [0, 1]})
    users = pd.DataFrame({"ref": [1, 2, 3], "city": ["Oslo", "Rome", "Oslo"]})
    data = from_frames(rows, users, pd.DataFrame({"size": ["S", "L"]}))
    assert data.users.to_dict() == {"city": {"1": "Oslo", "2": "Rome", "3": "Oslo"}}
    assert data.items.to_dict() == {"size": {"0": "S", "1": "L"}}


def test_a_sample_keeps_users_whole():
    pairs = [(user, item) for user in range(40) for item in range(user, user + 5)]
    data = from_frames(pd.DataFrame(pairs, columns=["user_id", "item_id"]))
    sample = sample_users(data, 48)
    assert sample.name == "my-data-sample"
    assert sample.interactions["user_id"].value_counts().tolist() == [5] * 10
    assert set(sample.items.index) == set(sample.interactions["item_id"])
    assert sample.description.notes[-1].rows == 150
    assert sample.fingerprint == sample_users(data, 48).fingerprint
    assert sample.fingerprint != sample_users(data, 48, seed=1).fingerprint
    assert sample_users(data, 10**6).fingerprint == data.fingerprint


def test_reading_data_needs_no_heavy_library():
    check = "import sys, whyrec.ingest.loading; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
