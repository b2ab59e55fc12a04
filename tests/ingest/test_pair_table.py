import io

import numpy as np
import pandas as pd
import pytest

from whyrec.errors import WhyRecError
from whyrec.export import to_csv
from whyrec.ingest.columns import Columns
from whyrec.ingest.loading import load_dataset
from whyrec.ingest.pair_table import read_pair_table
from whyrec.ingest.updating import update_feature_table

SERVED_LOG = "Customer ID;SKU;Rank;Served at;slot\n007;a;1;1970-01-02;01\n007;a;;;02\n"


def test_paths_and_uploads_keep_every_row_and_column(tmp_path):
    path = tmp_path / "served.csv"
    path.write_text(SERVED_LOG)
    upload = io.BytesIO(SERVED_LOG.encode())
    upload.name = path.name
    expected = {
        "user_id": ["007", "007"],
        "item_id": ["a", "a"],
        "timestamp": [86400, np.nan],
        "rank": [1, np.nan],
        "Served at": ["1970-01-02", ""],
        "slot": ["01", "02"],
    }
    for source in (path, str(path), upload):
        pairs = read_pair_table(source, numeric_columns=["rank", "score"])
        np.testing.assert_equal(pairs.to_dict("list"), expected)


def test_a_frame_keeps_the_dtypes_of_its_other_columns():
    frame = pd.DataFrame({"user_id": [1, 2], "item_id": [7.0, 8.0], "price": [1.5, 2]}, [9, 4])
    frame["timestamp"] = pd.to_datetime(["1970-01-01 01:00+01:00", "1970-01-01 02:00+01:00"])
    assert read_pair_table(frame).to_dict("list") == {
        "user_id": ["1", "2"],
        "item_id": ["7", "8"],
        "timestamp": [0, 3600],
        "price": [1.5, 2],
    }


def test_an_ambiguous_date_needs_an_order():
    frame = pd.DataFrame({"user_id": ["u"], "item_id": ["i"], "date": ["02/01/1970"]})
    with pytest.raises(WhyRecError, match="`day_first`"):
        read_pair_table(frame)
    assert read_pair_table(frame, columns=Columns(day_first=True))["timestamp"][0] == 86400
    assert "timestamp" not in read_pair_table(frame, parse_timestamps=False)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"user_id": ["u"], "thing": ["i"]}, "needs a column item_id; it has user_id, thing"),
        ({"user_id": ["u"], "item_id": [""]}, "row 1: '' is no item id"),
        ({"user_id": ["u"], "item_id": ["i"], "rank": ["top"]}, "'top' is not a number"),
        ({"user_id": ["u"], "item_id": ["i"], "timestamp": ["2024-13-45"]}, "is not a date"),
        ({"user_id": ["u"], "item_id": ["i"], "timestamp": ["soon"]}, "'soon' is not a date"),
    ],
)
def test_invalid_tables_name_the_cause(cells, message):
    with pytest.raises(WhyRecError, match=message):
        read_pair_table(pd.DataFrame(cells), numeric_columns=["rank"])


def test_every_reader_reverses_the_formula_escaping_of_exports(tmp_path):
    ids = ["+4420", "=A1", "@ann", "-x", "-5", "'+4420", "''=A1", "'-5", "'ann"]
    pairs = pd.DataFrame({"user_id": ids, "item_id": ids[::-1]})
    (tmp_path / "pairs.csv").write_bytes(to_csv(pairs))
    assert read_pair_table(tmp_path / "pairs.csv").equals(pairs)
    data = load_dataset(tmp_path / "pairs.csv")
    assert data.interactions.equals(pairs)
    users = pd.DataFrame({"user_id": ids, "name": ids})
    (tmp_path / "users.csv").write_bytes(to_csv(users))
    assert (
        update_feature_table(data, "user", tmp_path / "users.csv").users.reset_index().equals(users)
    )
