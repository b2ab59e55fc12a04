import errno
import io
import json
import logging
import os
import random
import re
import shutil
import zipfile

import pandas as pd
import pytest

import whyrec
from tests import samples
from whyrec.cli import main
from whyrec.errors import WhyRecError
from whyrec.store import exports, files, run_index, runs, snapshots


def read_contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def train_popularity(data, **options):
    return whyrec.train(data, "popularity", **options)


@pytest.fixture
def read_only(monkeypatch):
    """Make writes below a directory fail. File modes do not restrict root."""

    def make_read_only(directory):
        write = files.write_synced

        def write_or_fail(path, content):
            if path.is_relative_to(directory):
                raise OSError(errno.EROFS, os.strerror(errno.EROFS))
            write(path, content)

        monkeypatch.setattr(files, "write_synced", write_or_fail)

    return make_read_only


def test_saving_over_a_run_keeps_every_other_file(trained, tmp_path):
    target = trained("fm").save(tmp_path / "run")
    unrelated = [
        target / "report.html",
        target / "data" / "notes.txt",
        target / "analysis-1" / "my.csv",
    ]
    (target / "analysis-1").mkdir()
    for path in (*unrelated, target / "analysis-1" / "effects.parquet"):
        path.write_text("mine")
    trained("mf").save(target, overwrite=True)
    assert whyrec.load_run(target).metadata.model == "mf"
    assert [
        path for path, content in sorted(read_contents(target).items()) if content == b"mine"
    ] == (sorted(unrelated))


def test_what_whyrec_did_not_write_is_never_replaced(trained, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "run.json").write_text('{"tool": "another"}')
    (tmp_path / "file").write_text("text")
    (tmp_path / "photos.zip").write_bytes(exports.create_zip({"cat.jpg": b"x"}))
    with zipfile.ZipFile(trained("fm").save(tmp_path / "annotated.zip"), "a") as archive:
        archive.writestr("notes.txt", "mine")
    (trained("fm").save(tmp_path / "own-data") / "data" / "dataset.json").write_text("[]")
    before = read_contents(tmp_path)
    for target in tmp_path.iterdir():
        with pytest.raises(WhyRecError, match="will not"):
            trained("mf").save(target, overwrite=True)
    assert read_contents(tmp_path) == before


def test_metadata_cannot_claim_other_files(trained, tmp_path):
    target = trained("fm").save(tmp_path / "run")
    metadata = json.loads((target / "run.json").read_bytes())
    metadata["checksums"]["thesis.txt"] = "0"
    (target / "run.json").write_text(json.dumps(metadata))
    (target / "thesis.txt").write_text("years of work")
    trained("mf").save(target, overwrite=True)
    assert (target / "thesis.txt").exists()


EDITS = {
    "rating": lambda data: data.interactions.__setitem__("rating", 6 - data.interactions["rating"]),
    "rows": lambda data: data.interactions.drop(index=range(50), inplace=True),
    "column": lambda data: data.items.insert(1, "shelf", [n % 3 for n in range(40)]),
    "cell": lambda data: data.users.iloc.__setitem__((3, 0), "ancient"),
}


@pytest.mark.filterwarnings("ignore:The inplace keyword")
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
@pytest.mark.parametrize("source", ["given", "the run's", "the store's"])
def test_an_edit_in_place_counts_and_damages_nothing(home, tmp_path, edit, source):
    data, expected = samples.make_shop(), samples.make_shop()
    first = train_popularity(data)
    data = {"given": data, "the run's": first.data}.get(source) or whyrec.load_dataset("shop")
    edit(data), edit(expected)
    second = train_popularity(data)
    assert second.id == train_popularity(expected, store=False).id != first.id
    for run in (first, second):
        saved = run.save(tmp_path / run.id)
        assert whyrec.load_run(run.id).metrics == whyrec.load_run(saved).metrics == run.metrics
    assert whyrec.load_run(first.id).data.interactions.equals(samples.make_shop().interactions)


@pytest.mark.parametrize(
    ("row", "message"),
    [(["u1", "nothing", 3], "'nothing', which its items lack"), (None, "repeat")],
)
def test_an_edit_that_breaks_the_data_is_refused(home, row, message):
    data = samples.make_shop()
    data.interactions.loc[len(data.interactions)] = row or data.interactions.iloc[0]
    with pytest.raises(WhyRecError, match=message):
        train_popularity(data)


DAMAGE = {
    "weights": lambda run: (run.directory / "weights.safetensors").write_bytes(b"x"),
    "record": lambda run: (run.directory / "run.json").write_text("{"),
    "snapshot": lambda run: (snapshots.list_snapshots()[0] / "items.parquet").unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
@pytest.mark.parametrize("method", ["train", "sweep"])
def test_a_damaged_run_is_rebuilt(home, shop, damage, method):
    run = train_popularity(shop)
    run_index.rename_run(run.id, "Mine")
    damage(run)
    train_popularity(shop) if method == "train" else whyrec.sweep(shop, "popularity", workers=1)
    rebuilt = whyrec.load_run(run.id)
    assert rebuilt.metrics == run.metrics and not run_index.scan_runs()[1]
    assert rebuilt.metadata.name == ("" if damage is DAMAGE["record"] else "Mine")


def test_training_outlives_a_store_that_cannot_be_written(
    home, shop, tmp_path, read_only, capsys, monkeypatch
):
    snapshots.store_dataset(shop)
    read_only(home)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    run = train_popularity(shop)
    assert run.directory is None
    command = ["train", "shop", "--model", "popularity"]
    assert main([*command, "--out", str(tmp_path / "out")]) == 0
    assert whyrec.load_run(tmp_path / "out").id == run.id
    for arguments in (command, ["sweep", *command[1:], "--workers", "1"]):
        assert main(arguments) == 1
        rescued = re.search(r"saved as (\S+) instead", capsys.readouterr().err)[1]
        assert whyrec.load_run(rescued).id == run.id


def test_any_corruption_of_a_zip_raises_a_one_line_error(trained):
    run, generator, messages = trained("popularity"), random.Random(0), set()
    packed = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(run.to_zip())) as original,
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as deflated,
    ):
        for name in original.namelist():
            deflated.writestr(name, original.read(name))
    for attempt in range(300):
        content = bytearray(packed.getvalue())
        # Half of the attempts corrupt the central directory, at the end of the file.
        start = 0 if attempt % 2 else len(content) - 600
        for _ in range(3):
            content[generator.randrange(start, len(content))] = generator.randrange(256)
        try:
            assert exports.read_zip(io.BytesIO(content), "r.zip")[0].metrics == run.metrics
        except WhyRecError as error:
            messages.add(str(error))
    assert len(messages) > 5 and not any("\n" in message for message in messages)


def repack_member(run, name, change):
    with zipfile.ZipFile(io.BytesIO(run.to_zip())) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    return io.BytesIO(exports.create_zip(members | {name: change(members[name])}))


@pytest.mark.parametrize("value", [None, [[]], {"x": []}, "../x"])
@pytest.mark.parametrize("name", ["run.json", "data/dataset.json"])
def test_a_value_of_the_wrong_type_never_reaches_the_store(trained, home, name, value):
    run = trained("popularity")
    with zipfile.ZipFile(io.BytesIO(run.to_zip())) as archive:
        stored = json.loads(archive.read(name))
    for key in stored:
        archive = repack_member(
            run, name, lambda _, k=key: json.dumps(stored | {k: value}).encode()
        )
        try:
            imported = whyrec.Run(*exports.read_zip(archive, "r.zip"))
        except WhyRecError:
            continue
        assert isinstance(value, str | dict | list) and imported.title and imported.provenance


def test_an_unknown_model_is_not_damage(trained):
    archive = repack_member(
        trained("fm"), "run.json", lambda old: old.replace(b'"fm"', b'"ease-2"')
    )
    with pytest.raises(WhyRecError, match=r"needs the model 'ease-2', which this WhyRec lacks"):
        exports.read_zip(archive, "r.zip")


def test_importing_renaming_and_reusing_say_what_happened(trained, shop, home, caplog):
    run = trained("fm")
    outcomes = [runs.import_run(run.metadata, run.model)[1] for _ in range(2)]
    assert outcomes[0].startswith(f"Imported the run {run.id}") and "already" in outcomes[1]
    with caplog.at_level(logging.INFO, "whyrec"):
        whyrec.train(shop, "fm", config=samples.QUICK_CONFIG)
    assert f"{run.id} is trained already" in caplog.text
    assert "is now called “Best”" in run_index.rename_run(run.id, " Best ")
    other = train_popularity(shop)
    for label in ("Best", "groceries/gnna2", "x" * 81, "\x1b[2J"):
        with pytest.raises(WhyRecError, match=r"already|at most 80 printable"):
            run_index.rename_run(other.id, label)


def test_a_name_too_long_for_a_path_is_just_unknown(home):
    for load in (whyrec.load_run, whyrec.load_dataset):
        with pytest.raises(WhyRecError, match="Unknown") as raised:
            load("x" * 100_000)
        assert len(str(raised.value)) < 600


def test_an_update_says_what_changed(home, shop, tmp_path, capsys):
    run = train_popularity(shop)
    pd.DataFrame({"item_id": ["i1", "new"], "Sort": ["boat", "ship"]}).to_csv(
        tmp_path / "items.csv", index=False
    )
    arguments = ["update", run.id, "items", str(tmp_path / "items.csv"), "--column", "Sort=kind"]
    assert main(arguments) == 0
    report = capsys.readouterr().err
    assert "1 new, 1 changed" in report and "to 'boat'" in report and "lacks 'tags'" in report


def test_a_save_that_is_interrupted_at_any_step_leaves_a_complete_run(
    trained, tmp_path, monkeypatch
):
    old = trained("popularity")
    new = whyrec.train(
        samples.make_shop(seed=1), "popularity", config={"refit": False}, store=False
    )
    target, states = old.save(tmp_path / "run"), []
    (target / "notes.txt").write_text("mine")

    def copy_state_before(function):
        def call(*arguments, **options):
            states.append(shutil.copytree(target, tmp_path / f"state-{len(states)}"))
            return function(*arguments, **options)

        return call

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "unlink", "rmdir"):
            patch.setattr(os, name, copy_state_before(getattr(os, name)))
        new.save(target, overwrite=True)
    ids = [whyrec.load_run(state).id for state in states]
    assert len(ids) > 8 and list(dict.fromkeys(ids)) == [old.id, new.id]
    for state in states:
        assert whyrec.load_run(old.save(state, overwrite=True)).id == old.id
        assert (state / "notes.txt").exists() and not (state / exports.PENDING_DIRECTORY).exists()
