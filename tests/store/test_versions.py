"""Which version of a dataset its name refers to."""

import shutil
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

import whyrec
from tests import samples
from whyrec.errors import WhyRecError
from whyrec.store import run_index, runs, snapshots

NEW_ITEM = pd.DataFrame({"item_id": ["new"], "kind": ["tea"]})


@pytest.fixture
def months(home):
    """Runs on January's and February's data. February lacks the user u1."""
    interactions, users, items = samples.make_shop_frames()
    january = whyrec.from_frames(interactions, users, items, name="shop")
    frames = (table[table["user_id"] != "u1"] for table in (interactions, users))
    february = whyrec.from_frames(*frames, items, name="shop")
    return [whyrec.train(data, "popularity") for data in (january, february)]


def assert_newest(run):
    assert whyrec.load_run("shop/popularity").id == run.id
    assert whyrec.load_dataset("shop").fingerprint == run.data.fingerprint
    assert whyrec.list_datasets()["version"][0] == f"shop@{run.data.fingerprint[:6]}"


def test_a_sheet_update_is_ordered_directly_after_its_own_version(months):
    january, february = months
    updated_january = january.with_sheet("item", NEW_ITEM)
    assert_newest(february)
    assert "u1" not in whyrec.load_dataset("shop").users.index
    assert whyrec.list_runs()["id"][0] == updated_january.id
    assert_newest(february.with_sheet("item", NEW_ITEM))


@pytest.mark.parametrize("function", [whyrec.train, whyrec.sweep])
def test_training_on_an_earlier_version_again_makes_it_the_newest(months, function):
    function(months[0].data, "popularity")
    assert_newest(months[0])


def test_an_old_export_does_not_become_the_newest_version(months, tmp_path):
    january, february = months
    exported = whyrec.load_run(january.save(tmp_path / "january.zip"))
    version = f"shop@{january.data.fingerprint[:6]}"
    whyrec.delete_dataset(version, with_runs=True)
    exported.with_sheet("item", NEW_ITEM)
    assert version in runs.import_run(exported.metadata, exported.model)[1]
    assert_newest(february)


def test_the_order_survives_a_repair_and_a_copy_of_the_store(months, home, tmp_path, monkeypatch):
    (snapshots.list_snapshots()[1] / "items.parquet").unlink()
    snapshots.store_dataset(months[0].data)
    shutil.copytree(home, tmp_path / "copy", copy_function=shutil.copy)
    monkeypatch.setenv("WHYREC_HOME", str(tmp_path / "copy"))
    for snapshot in snapshots.list_snapshots():
        snapshot.touch()
    assert_newest(months[1])


def test_versions_are_listed_with_their_date_and_row_count(months):
    # Snapshots of earlier releases have no version file.
    (snapshots.list_snapshots()[1] / "version.json").unlink()
    table = whyrec.list_datasets().sort_values("rows")
    assert list(table["rows"]) == [812, 826]
    assert (datetime.now(UTC) - pd.to_datetime(table["stored"]) < pd.Timedelta(hours=1)).all()
    label = snapshots.format_version_label("shop", months[1].data.fingerprint)
    assert label == f"{table['version'].iloc[0]} ({table['stored'].iloc[0][:10]}, 812 rows)"


@pytest.mark.parametrize("label", ["groceries/gnna2", "shop/popularity", "Mine"])
def test_a_new_run_cannot_take_a_name_in_use(months, label):
    january, february = months
    run_index.rename_run(january.id, "Mine")
    owner = whyrec.load_run(label).id
    factors = [
        pd.DataFrame(np.ones((len(t), 2)), t.index)
        for t in (february.data.users, february.data.items)
    ]
    with pytest.raises(WhyRecError, match=f"names the run {owner} already"):
        whyrec.from_factors(*factors, february.data, name=label)
    assert whyrec.load_run(label).id == owner
    repeated = [whyrec.from_factors(*factors, february.data, name="Free").id for _ in range(2)]
    assert repeated == [whyrec.load_run("Free").id] * 2


def test_an_imported_run_loses_a_label_that_is_in_use(months, tmp_path):
    january, february = months
    run_index.rename_run(january.id, "Best")
    exported = whyrec.load_run(whyrec.load_run("Best").save(tmp_path / "best.zip"))
    whyrec.delete_run("Best")
    run_index.rename_run(february.id, "Best")
    assert "has no label" in runs.import_run(exported.metadata, exported.model)[1]
    assert whyrec.load_run("Best").id == february.id
