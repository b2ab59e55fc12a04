import hashlib
import io
import json
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whyrec.data.dataset import Dataset, Description, Protocol
from whyrec.store.snapshots import unpack_dataset

FIXTURES = Path(__file__).parent.parent / "fixtures"
PROTOCOL = (
    '{"liked": null, "every_row_positive": false, "sample_negatives": false, '
    '"min_positives": 0, "min_ratings": 0, "split_by_time": true}'
)


def create_dataset(items, protocol=None):
    """Create a dataset with one interaction, between the only user and the first item."""
    users = pd.DataFrame(index=pd.Index(["u"], name="user_id"))
    interactions = pd.DataFrame({"user_id": ["u"], "item_id": [items.index[0]]})
    return Dataset(Description("d", protocol=protocol or Protocol()), users, items, interactions)


def compute_expected_hash(items_text):
    content = f"{PROTOCOL}user_id\nu\n{items_text}".encode() + bytes(16)
    return hashlib.sha256(content).hexdigest()[:16]


ITEMS = pd.DataFrame(
    {"name": ['The "É", 2', None], "a,b": ["x|y", " z"]}, pd.Index(["1", "2\n"], name="item_id")
)


def test_the_layout_is_fixed():
    text = 'item_id,name,"a,b"\n1,"The ""É"", 2",x|y\n"2\n",, z\n'
    assert create_dataset(ITEMS).fingerprint == compute_expected_hash(text)


# The csv module's quoting of carriage returns varies by Python version, so they are excluded.
cell = st.text(st.sampled_from(list("a1 ,\"\n\t'\\é猫|;")), max_size=4)


@settings(max_examples=150)
@given(st.lists(cell, min_size=1, max_size=4, unique=True), st.lists(cell, max_size=3), st.data())
def test_the_layout_equals_the_csv_of_format_1(ids, column_names, data):
    column = st.lists(st.none() | cell, min_size=len(ids), max_size=len(ids))
    cells = {name: data.draw(column) for name in column_names}
    items = pd.DataFrame(cells, pd.Index(ids, name="item_id"), dtype="str")
    assert create_dataset(items).fingerprint == compute_expected_hash(
        items.to_csv(lineterminator="\n")
    )


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_format_1_data_keeps_its_fingerprint(model):
    archive = zipfile.ZipFile(io.BytesIO((FIXTURES / f"format-1-{model}.zip").read_bytes()))
    data = unpack_dataset(lambda name: archive.read(f"data/{name}"), model)
    assert data.fingerprint == json.loads(archive.read("run.json"))["fingerprint"]


def test_a_new_field_is_hashed_only_if_it_differs_from_its_default():
    @dataclass(frozen=True)
    class ExtendedProtocol(Protocol):
        newest_days: int = 0

    before = create_dataset(ITEMS)
    assert create_dataset(ITEMS, ExtendedProtocol()).fingerprint == before.fingerprint
    assert create_dataset(ITEMS, ExtendedProtocol(newest_days=7)).fingerprint != before.fingerprint
    retitled = replace(before, description=replace(before.description, name="e", title="Other"))
    assert retitled.fingerprint == before.fingerprint
