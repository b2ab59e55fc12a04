"""Deletion removes everything, or names what remains."""

import errno
import os
import stat

import pytest

import whyrec
from tests import samples
from whyrec.errors import WhyRecError
from whyrec.store import jobs, snapshots
from whyrec.store.files import generate_temporary_path
from whyrec.training.jobs import start_job
from whyrec.training.sweep import TrainingRequest


def list_files(directory):
    return sorted(path.name for path in directory.rglob("*") if path.is_file())


@pytest.fixture
def run(home, shop):
    return whyrec.train(shop, "popularity")


def test_deleting_a_dataset_cancels_its_job(home, shop):
    start_job(shop, [TrainingRequest("fm", config={"epochs": 10_000, "patience": 10_000})], "job")
    process = jobs.find_job_process(jobs.list_jobs()[0].directory)
    with pytest.raises(WhyRecError, match="A job is training on shop"):
        whyrec.delete_dataset("shop")
    assert "Cancelled 1 training job" in whyrec.delete_dataset("shop", with_runs=True)
    assert not process.is_running() and not list_files(home)


@pytest.mark.parametrize("function", [whyrec.train, whyrec.sweep])
@pytest.mark.parametrize("seed", [0, 1], ids=["stored version", "new version"])
def test_a_dataset_is_not_deleted_during_foreground_training(run, home, function, seed):
    messages = []

    def attempt_deletion(fraction, step):
        with pytest.raises(WhyRecError, match="A process is training on shop") as raised:
            whyrec.delete_dataset("shop", with_runs=True)
        messages.append(raised.value)

    function(samples.make_shop(seed=seed), "popularity", task="rating", progress=attempt_deletion)
    assert messages and "2 runs" in whyrec.delete_dataset("shop", with_runs=True)
    assert not list_files(home)


@pytest.mark.parametrize("length", [0, 200, None], ids=["empty", "truncated", "missing"])
def test_a_run_with_damaged_metadata_is_deleted_with_its_dataset(run, home, length):
    other = whyrec.train(samples.make_shop("shop-fm"), "popularity")
    for path in (each.directory / "run.json" for each in (run, other)):
        path.unlink() if length is None else path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(WhyRecError, match="need this dataset"):
        whyrec.delete_dataset("shop")
    assert whyrec.delete_dataset("shop", with_runs=True).count("1 run.") == 1
    assert list((home / "runs").iterdir()) == [other.directory]


def test_a_damaged_run_that_may_be_on_another_version_is_named(run):
    other = whyrec.train(samples.make_shop(seed=1), "popularity")
    path = run.directory / "run.json"
    path.write_bytes(path.read_bytes()[:200])
    (other.directory / "run.json").write_text("{")
    message = whyrec.delete_dataset(f"shop@{run.data.fingerprint[:6]}", with_runs=True)
    assert f"the unreadable run {other.id}" in message
    assert other.directory.exists() and not run.directory.exists()


@pytest.fixture
def undeletable(monkeypatch):
    """Enforce directory modes, which do not restrict root, and protect any added file names."""
    names, unlink = set(), os.unlink

    def unlink_or_fail(path, *, dir_fd=None):
        is_read_only = dir_fd is not None and not os.fstat(dir_fd).st_mode & stat.S_IWUSR
        if is_read_only or os.fspath(path) in names:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        unlink(path, dir_fd=dir_fd)

    monkeypatch.setattr(os, "unlink", unlink_or_fail)
    return names


def test_read_only_directories_are_deleted(run, home, undeletable):
    for directory in (run.directory, *snapshots.list_snapshots()):
        directory.chmod(0o500)
    whyrec.delete_dataset("shop", with_runs=True)
    assert not list_files(home)


@pytest.mark.skipif(os.name == "nt", reason="the mock relies on directory descriptors")
@pytest.mark.parametrize("name", ["vocabulary.parquet", "users.parquet"])
def test_a_file_that_cannot_be_deleted_is_named_and_a_retry_deletes_it(
    run, home, undeletable, name
):
    undeletable.add(name)
    with pytest.raises(WhyRecError, match=f"still contains {name}"):
        whyrec.delete_dataset("shop", with_runs=True)
    undeletable.clear()
    whyrec.delete_dataset("shop", with_runs=True)
    assert not list_files(home)


@pytest.mark.parametrize("list_store", [whyrec.list_runs, whyrec.list_datasets])
def test_listing_removes_the_temporary_files_of_terminated_processes(run, home, list_store):
    expected = list_files(home)
    name = generate_temporary_path(home).name.replace(f"-{os.getpid()}-", "-999999999-")
    for directory in (home / "datasets", home / "runs", run.directory):
        (directory / name).write_text("personal data")
    list_store()
    assert list_files(home) == expected
