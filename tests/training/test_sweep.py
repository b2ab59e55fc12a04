import os
import time
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest

import whyrec
from tests import samples
from whyrec.errors import WhyRecError
from whyrec.store import jobs, run_index
from whyrec.training.jobs import compute_threads_per_job, start_job
from whyrec.training.sweep import TrainingRequest
from whyrec.workers import map_tasks

GRID = {"model": "fm", "seeds": 2, "settings": {"dim": [2, 4], "epochs": [1]}}
COMPARED = ["id", "seed", "dim", "auc", "log_loss"]


def get_stored_ids():
    return {entry.metadata.id for entry in run_index.scan_runs()[0] if not entry.is_shipped}


def test_a_sweep_resumes_and_skips_what_is_done(shop, home):
    def interrupt_halfway(done, step):
        if done >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        whyrec.sweep(shop, **GRID, workers=1, progress=interrupt_halfway)
    first = {run_id: run_index.find_run(run_id).metadata.created for run_id in get_stored_ids()}
    steps = []
    table = whyrec.sweep(shop, **GRID, workers=2, progress=lambda done, step: steps.append(step))
    assert len(first) == 2 and steps == ["2 of 4 runs", "3 of 4 runs", "4 of 4 runs"]
    assert (
        set(table["id"]) == get_stored_ids()
        and first.items() <= dict(table[["id", "created"]].to_numpy()).items()
    )


def test_a_cluster_that_loses_a_worker_gives_the_local_results(
    shop, trained, tmp_path, monkeypatch
):
    from distributed import Client, LocalCluster

    run, pairs = trained("lnnsr"), shop.interactions.head(150)
    monkeypatch.setenv("WHYREC_HOME", str(tmp_path / "local"))
    grid = GRID | {"seeds": 4}
    local = whyrec.sweep(shop, **grid, workers=1)
    run.explain_many(pairs, tmp_path / "local.parquet", workers=1)

    monkeypatch.setenv("WHYREC_HOME", str(tmp_path / "workers"))
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        monkeypatch.setenv("WHYREC_HOME", str(tmp_path / "driver"))

        def create_worker_killer(killed):
            def kill_worker(done, step):
                if 0.1 < done < 1 and not killed:
                    killed.append(next(iter(client.run(os.getpid).values())))
                    psutil.Process(killed[0]).kill()

            return kill_worker

        killed = [], []
        address = cluster.scheduler_address
        remote = whyrec.sweep(
            shop, **grid, scheduler=address, progress=create_worker_killer(killed[0])
        )
        client.wait_for_workers(2, timeout=120)
        run.explain_many(
            pairs,
            tmp_path / "remote.parquet",
            scheduler=address,
            progress=create_worker_killer(killed[1]),
        )

    assert all(killed) and not (tmp_path / "workers").exists()
    pd.testing.assert_frame_equal(remote[COMPARED], local[COMPARED])
    pd.testing.assert_frame_equal(
        *(pd.read_parquet(tmp_path / f"{n}.parquet") for n in ("remote", "local"))
    )


def test_a_task_that_keeps_killing_dask_workers_gets_a_message(monkeypatch):
    from distributed import Future, KilledWorker, LocalCluster

    def raise_killed_worker(future):
        raise KilledWorker(future.key, SimpleNamespace(address="tcp://127.0.0.1:1"), 3)

    monkeypatch.setattr(Future, "result", raise_killed_worker)
    options = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        LocalCluster(n_workers=1, **options) as cluster,
        pytest.raises(WhyRecError, match="killed every Dask worker"),
    ):
        list(map_tasks(max, 0, [1], 1, cluster.scheduler_address))


def test_an_invalid_setting_stops_the_sweep_before_any_training(shop, home):
    with pytest.raises(WhyRecError, match="dim must be"):
        whyrec.sweep(shop, "fm", settings={"dim": [2, "x"]})
    assert not get_stored_ids()


@pytest.mark.parametrize(
    "grid", [{"seeds": 10**9}, {"seeds": 0}, {"settings": dict.fromkeys("abcdefgh", range(99))}]
)
def test_an_oversized_grid_is_refused(shop, home, grid):
    with pytest.raises(WhyRecError, match="10,000"):
        whyrec.sweep(shop, "fm", **grid)


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.1)
    raise AssertionError(jobs.list_jobs())


def test_two_trainings_at_once_and_a_cancelled_one(shop, home):
    quick = TrainingRequest("fm", config=samples.QUICK_CONFIG)
    start_job(shop, [quick], "one")
    first = jobs.find_job_process(jobs.list_jobs()[0].directory)
    start_job(shop, [quick], "one")
    assert [jobs.find_job_process(job.directory) for job in jobs.list_jobs()] == [first]
    start_job(
        shop, [quick, TrainingRequest("fm", config={"epochs": 10_000, "patience": 10_000})], "two"
    )
    wait_until(lambda: jobs.list_jobs()[1].state == "done" and len(jobs.list_jobs()[0].curve) > 2)
    endless, done = jobs.list_jobs()
    assert endless.state == "running" and endless.run_ids == done.run_ids
    endless.cancel()
    wait_until(lambda: jobs.find_job_process(endless.directory) is None)
    assert jobs.list_jobs()[0].state == "cancelled"
    assert get_stored_ids() == set(done.run_ids) and not run_index.scan_runs()[1]
    assert whyrec.load_run(done.run_ids[0]).metrics["auc"] > 0


@pytest.mark.parametrize(
    ("cores", "running", "threads"), [(1, 1, 1), (2, 2, 1), (8, 1, 7), (8, 2, 3), (8, 0, 7)]
)
def test_trainings_at_once_share_the_cores(cores, running, threads):
    assert compute_threads_per_job(cores, running) == threads
