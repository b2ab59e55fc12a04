"""Device selection, with mocked CUDA availability."""

import pytest
import torch

import whyrec
from whyrec.errors import WhyRecError
from whyrec.explain import bulk
from whyrec.models import device
from whyrec.training import sweep


@pytest.fixture
def gpus(monkeypatch):
    """Mock two GPUs, on which any operation raises `error` if it is given."""
    ones = torch.ones

    def install_gpus(error=None):
        def create_ones(*size, device=None, **options):
            if error and str(device).startswith("cuda"):
                raise error
            return ones(*size, **options)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
        monkeypatch.setattr(torch, "ones", create_ones)

    device._detect_device.cache_clear()
    yield install_gpus
    device._detect_device.cache_clear()


class DispatchIntercepted(Exception):
    pass


def intercept_dispatch(function, shared, tasks, workers, *_, **__):
    raise DispatchIntercepted(shared, workers)


def test_an_unsupported_gpu_is_skipped_or_reported(gpus, caplog):
    gpus(RuntimeError("CUDA error: no kernel image is available\nmore advice"))
    assert device.choose_device().type == "cpu" and "no kernel image" in caplog.text
    with pytest.raises(WhyRecError, match=r"cannot use cuda:1: CUDA error: no kernel .*able$"):
        device.choose_device("cuda:1")


@pytest.mark.parametrize(
    ("device", "requested", "workers"),
    [("auto", None, 1), ("cuda:1", None, 1), ("cuda:1", 3, 3), ("cpu", None, 8)],
)
def test_a_sweep_shares_a_gpu_only_on_request(
    gpus, shop, home, monkeypatch, device, requested, workers
):
    gpus()
    monkeypatch.setattr(sweep, "count_cores", lambda: 8)
    monkeypatch.setattr(sweep, "map_tasks", intercept_dispatch)
    with pytest.raises(DispatchIntercepted) as intercepted:
        whyrec.sweep(shop, "popularity", seeds=9, workers=requested, device=device)
    assert (intercepted.value.args[0][1], intercepted.value.args[1]) == (device, workers)


def test_workers_explain_on_the_runs_own_device(trained, shop, tmp_path, monkeypatch):
    run = trained("fm")
    monkeypatch.setattr(type(run.model), "device", torch.device("cuda:1"))
    monkeypatch.setattr(bulk, "map_tasks", intercept_dispatch)
    with pytest.raises(DispatchIntercepted) as intercepted:
        run.explain_many(shop.interactions.head(3), tmp_path / "effects.csv", workers=2)
    assert intercepted.value.args[0].device == "cuda:1"
