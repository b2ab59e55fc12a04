import errno
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import whyrec
from tests import samples
from whyrec.errors import WhyRecError
from whyrec.run import store_run
from whyrec.store import run_index, snapshots
from whyrec.store.deletion import delete_dataset, delete_run
from whyrec.store.files import create_temporary_path, remove_stale_temporary_files
from whyrec.store.run_metadata import FORMAT
from whyrec.training.plan import make_plan
from whyrec.training.trainer import compute_plan_id

FIXTURES = Path(__file__).parent.parent / "fixtures"


@pytest.fixture
def run(trained, home):
    return store_run(trained("gnna2").metadata, trained("gnna2").model)


def list_stored_ids():
    return [entry.metadata.id for entry in run_index.scan_runs()[0] if not entry.is_shipped]


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_a_format_1_run_is_fully_loaded(model, home):
    expected = json.loads((FIXTURES / "format-1.json").read_text("utf-8"))[model]
    run = whyrec.load_run(FIXTURES / f"format-1-{model}.zip")
    explanation = run.explain("u3", "i5")
    assert run.metadata.format == 1 and run.metrics == expected["metrics"]
    assert explanation.base + explanation.contributions["effect"].sum() == pytest.approx(
        explanation.output, abs=1e-4
    )
    assert (run.metadata.settings["tilt"], run.model.terms, run.model.prediction) == (0, None, None)
    reloaded = whyrec.load_run(run.save(home / "again.zip"))
    assert (
        reloaded.metadata.format == FORMAT
        and reloaded.explain("u3", "i5").to_dict() == explanation.to_dict()
    )
    np.testing.assert_allclose(
        run.predict("u3", run.data.items.index), expected["scores"], atol=1e-5
    )
    cohorts = run.overview.get_table("mechanisms")
    assert cohorts["usual"].iloc[0] == pytest.approx(next(iter(run.metrics.values())), abs=1e-4)


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_a_format_2_run_is_fully_loaded(model, home):
    expected = json.loads((FIXTURES / "format-2.json").read_text("utf-8"))[model]
    run = whyrec.load_run(FIXTURES / f"format-2-{model}.zip")
    items = run.data.items.index
    assert run.metadata.format == 2 and run.metrics == expected["metrics"]
    for name, actual in {
        "scores": run.predict("u3", items),
        "newcomer": run.predict("u0", items),
        "tested": run.model.holdout_model.score_pairs(np.array([3]), np.arange(len(items))),
        "forgotten": run.explain("u3", "i5").history_effects["effect"],
    }.items():
        np.testing.assert_allclose(actual, expected[name], atol=1e-5)


@pytest.mark.parametrize("name", ["gnna2", "lnnsr", "item-similarity", "policy"])
def test_a_format_3_run_is_fully_loaded(name, home):
    expected = json.loads((FIXTURES / "format-3.json").read_text("utf-8"))[name]
    run = whyrec.load_run(FIXTURES / f"format-3-{name}.zip")
    assert run.metadata.format == 3 and run.metrics == expected["metrics"]
    scores = run.predict("u3", run.data.items.index)
    np.testing.assert_allclose(scores, expected["scores"], atol=1e-5)


def test_a_run_id_does_not_depend_on_the_release_or_on_neutral_newer_settings(home, monkeypatch):
    monkeypatch.setattr(whyrec, "__version__", "99.0")
    run = whyrec.load_run(FIXTURES / "format-2-gnna2.zip")
    assert compute_plan_id(make_plan(run.data, "gnna2", config=run.metadata.settings)) == run.id
    config = run.metadata.settings | {"item_similarity": True}
    assert compute_plan_id(make_plan(run.data, "gnna2", config=config)) != run.id


def test_names_find_the_newest_run_and_else_the_shipped_one(run, shop):
    newer = whyrec.train(shop, "gnna2", seed=1, config=samples.QUICK_CONFIG)
    assert whyrec.load_run("shop/gnna2").id == whyrec.load_run("shop/gnna2/full").id == newer.id
    run_index.rename_run(run.id, "My best")
    assert whyrec.load_run("My best").id == run.id
    assert run_index.find_run("groceries/gnna2").is_shipped
    with pytest.raises(WhyRecError, match="Did you mean 'shop/gnna2'"):
        whyrec.load_run("shop/gnn2")


def test_the_id_follows_the_data_and_every_setting(shop, home):
    def train_for_id(data, **config):
        return whyrec.train(data, "fm", config={"epochs": 1} | config).id

    ids = [
        train_for_id(shop),
        train_for_id(samples.make_shop(seed=1)),
        train_for_id(shop, decay=0.123),
        train_for_id(shop, split_seed=1),
    ]
    assert (
        len(set(ids)) == 4
        and train_for_id(samples.make_shop()) == ids[0]
        and len(list_stored_ids()) == 4
    )


@pytest.mark.parametrize("name", ["saved", "saved.zip"])
def test_a_saved_run_needs_no_store_and_requires_overwrite_to_be_replaced(
    run, trained, home, tmp_path, name
):
    target = run.save(tmp_path / name)
    shutil.rmtree(home)
    with pytest.raises(WhyRecError, match="exists already"):
        trained("fm").save(target)
    assert whyrec.load_run(target).explain("u3", "i5").output == run.explain("u3", "i5").output
    assert whyrec.load_run(trained("fm").save(target, overwrite=True)).metadata.model == "fm"
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_directory_that_is_not_a_run_is_never_replaced(run, tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    with pytest.raises(WhyRecError, match="not a saved run"):
        run.save(tmp_path, overwrite=True)
    assert (tmp_path / "thesis.txt").read_text() == "years of work"


def test_a_kill_during_a_save_leaves_no_partial_run(run):
    script = """
import os, psutil, whyrec
from tests import samples
calls, fsync = [], os.fsync
os.fsync = lambda file: psutil.Process().kill() if len(calls) == 3 else calls.append(fsync(file))
whyrec.train(samples.make_shop(), "popularity")
"""
    root = FIXTURES.parent.parent
    assert subprocess.run([sys.executable, "-c", script], cwd=root, check=False).returncode
    assert list(run_index.get_runs_directory().glob(".draft-*/weights.safetensors"))
    assert list_stored_ids() == [run.id] and not run_index.scan_runs()[1]
    assert whyrec.load_run(run.id).metrics == run.metrics
    with create_temporary_path(run.directory) as live_path:
        live_path.touch()
        remove_stale_temporary_files()
        assert list(run_index.get_runs_directory().glob(".draft-*")) == [live_path]


def test_a_full_disk_is_named_and_loses_nothing(run, trained, tmp_path, monkeypatch):
    target = run.save(tmp_path / "saved")

    def raise_disk_full(file):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    for attempt in (
        lambda: store_run(trained("fm").metadata, trained("fm").model),
        lambda: trained("fm").save(target, True),
    ):
        with pytest.raises(WhyRecError, match="No space left"):
            attempt()
    assert [directory.name for directory in run_index.get_runs_directory().iterdir()] == [run.id]
    assert whyrec.load_run(target).id == whyrec.load_run(run.id).id


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("weights.safetensors", lambda old: old[:-4] + b"\0\1\2\3", "damaged: weights"),
        ("split.parquet", None, "damaged: split.parquet is missing"),
        ("run.json", lambda old: old[:50], "damaged: run.json"),
        ("run.json", lambda old: old.replace(b'"id": "', b'"id": "../'), "damaged: run.json"),
        ("run.json", lambda old: old.replace(b'"dim": 8, "e', b'"dim": 9, "e'), "do not fit"),
        ("run.json", lambda old: old.replace(b'"tilt"', b'"noise"'), "do not fit"),
        ("run.json", lambda old: b'{"format": 99}', "format 99, from a newer WhyRec"),
    ],
)
def test_a_damaged_or_newer_run_raises_a_specific_error(run, file, change, message):
    path = run.directory / file
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(WhyRecError, match=message):
        whyrec.load_run(run.id)
    assert len(whyrec.list_runs())
    delete_run(run.id)
    assert not list_stored_ids() and not run_index.scan_runs()[1]


def test_an_imported_archive_cannot_escape_the_store(run, tmp_path):
    archive = run.save(tmp_path / "deep" / "run.zip")
    with zipfile.ZipFile(archive, "a") as opened:
        opened.writestr("../escaped.txt", "x")
    imported = whyrec.load_run(archive)
    store_run(imported.metadata, imported.model)
    assert not list(tmp_path.rglob("escaped.txt"))


def test_deleting_reaches_only_the_users_own_runs(run):
    for name in ("..", "../datasets", "groceries/gnna2"):
        with pytest.raises(WhyRecError):
            delete_run(name)
    with pytest.raises(WhyRecError, match="need this dataset"):
        delete_dataset("shop")
    delete_run(run.id)
    assert whyrec.load_dataset("shop").fingerprint == run.data.fingerprint
    delete_dataset("shop")
    assert not snapshots.list_snapshots()


def test_analysis_tables_are_cached_with_the_run(run):
    table = run.overview.get_table("held_out")
    reloaded = whyrec.load_run(run.id).overview
    assert reloaded.is_ready("held_out") and not reloaded.is_ready("effects")
    assert reloaded.get_table("held_out").equals(table)
