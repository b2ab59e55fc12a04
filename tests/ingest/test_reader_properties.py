"""Property tests of the readers."""

import csv
import io
from contextlib import suppress

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.ingest.helpers import assemble_files
from whyrec.data.times import get_first_times
from whyrec.errors import WhyRecError
from whyrec.ingest.bins import compute_bin_edges, format_bin_labels
from whyrec.ingest.building import build_dataset, infer_options
from whyrec.ingest.columns import Columns
from whyrec.ingest.formats.cells import MISSING_IDS
from whyrec.ingest.loading import from_frames
from whyrec.ingest.report import summarize_dataset

quick_settings = settings(max_examples=40, derandomize=True, deadline=None, database=None)
ids = st.one_of(
    st.sampled_from(["007", "7", "1e5", "NA", "nan", "None", "=1+1"]),
    st.text("abé01 ,;|'\"\t", min_size=1, max_size=5).map(str.strip),
).filter(lambda text: text not in MISSING_IDS)
item_ids = st.sampled_from("abc")


@quick_settings
@given(
    st.lists(st.tuples(ids, ids), min_size=1, max_size=12, unique=True),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_ids_round_trip_unchanged(pairs, delimiter, encoding, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(
        [("user_id", "item_id"), *pairs]
    )
    data = build_dataset(assemble_files({"log.csv": text.getvalue().encode(encoding)}), Columns())
    assert list(data.interactions.itertuples(index=False, name=None)) == pairs


@quick_settings
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a", "b", ""]),
            item_ids,
            st.integers(2, 5),
            st.integers(0, 3),
            st.sampled_from(["train", "validation", "test"]),
        ),
        max_size=15,
    )
)
def test_every_row_is_accounted_for_and_a_pair_has_one_row(rows):
    rows = [("y", "a", 2, 0, "train"), ("z", "a", 5, 1, "train"), *rows]
    columns = ["user_id", "item_id", "rating", "timestamp", "split"]
    data = from_frames(pd.DataFrame(rows, columns=columns))
    expected = {}
    for user, item, rating, time, split in sorted(rows, key=lambda row: row[3]):
        if user:
            splits = [split, *expected.get((user, item), ())[2:]]
            earliest = min(splits, key=["train", "validation", "test"].index)
            expected[user, item] = (rating, time, earliest)
    actual = list(data.interactions[columns].itertuples(index=False, name=None))
    first_times = [min(row[3] for row in rows if row[:2] == pair[:2]) for pair in actual]
    assert get_first_times(data).tolist() == first_times
    assert sorted(actual) == sorted(pair + values for pair, values in expected.items())
    drop_notes = [
        note for note in data.description.notes if note.message.startswith(("Rows", "Repeats"))
    ]
    assert len(actual) + sum(note.rows for note in drop_notes) == len(rows)


@quick_settings
@given(st.lists(st.floats(-1e9, 1e9, width=32), min_size=11, max_size=40, unique=True))
def test_bins_are_ordered_and_have_distinct_labels(numbers):
    edges = compute_bin_edges(np.array(numbers))
    assert edges == sorted(set(edges))
    assert len(set(format_bin_labels(edges, is_integer=False))) == len(edges) + 1 > 1


cells = st.sampled_from(
    ["", "1", "2", "2.0", "1,5", "x", '"', "a|b", "NULL", "1/2/24", "train", "５"]
)
lines = st.lists(st.lists(cells, max_size=4).map(",".join), max_size=5).map("\n".join)


@settings(quick_settings, max_examples=80)
@given(st.sampled_from(["rating", "label", "timestamp", "split", "user_id"]), lines, lines)
def test_any_text_gives_a_dataset_or_a_one_line_error(column, log, items):
    uploads = [
        ("interactions.csv", f"user_id,item_id,{column}\n1,2,1\n{log}".encode()),
        ("items.csv", f"item_id,size,name,\n2,1,x\n{items}".encode()),
    ]
    with suppress(WhyRecError):
        tables = assemble_files(dict(uploads))
        try:
            data = build_dataset(tables, infer_options(tables, Columns()))
        except WhyRecError as error:
            assert "\n" not in str(error)
        else:
            assert data.items.index.is_unique
            assert min(indexes.min() for indexes in data.pairs) >= 0
            assert summarize_dataset(data)["interactions"] >= 1
