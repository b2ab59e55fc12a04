"""Device selection, and process-wide memory and thread settings."""

import ctypes
import platform
from functools import cache

import torch

from whyrec.errors import WhyRecError
from whyrec.notices import logger

_GLIBC_TRIM_THRESHOLD, _GLIBC_MMAP_THRESHOLD, _GLIBC_MMAP_MAX = -1, -3, -4


def choose_device(name: str = "auto") -> torch.device:
    """Return the device `name`. `auto` is a working CUDA GPU, otherwise the CPU.

    MPS is unsupported, since it lacks float64 and sparse matrix products.
    """
    if name == "auto":
        return torch.device(_detect_device())
    available = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name not in available and f"{name}:0" not in available:
        raise WhyRecError(
            f"There is no device {name!r} here. Choose auto or {', '.join(available)}."
        )
    if name != "cpu" and (failure := _probe_device(name)):
        raise WhyRecError(f"This build of PyTorch cannot use {name}: {failure}")
    return torch.device(name)


@cache
def _detect_device() -> str:
    if not torch.cuda.is_available():
        return "cpu"
    if failure := _probe_device("cuda"):
        logger.warning(f"Using the CPU, as this build of PyTorch cannot use the GPU: {failure}")
        return "cpu"
    return "cuda"


def _probe_device(name: str) -> str:
    """Return the error of a test operation, if any: PyTorch also lists unsupported GPUs."""
    try:
        torch.ones(2, device=name).sum().item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return ""


@cache
def configure_allocator(retain_large_blocks: bool = False) -> None:
    """Make glibc retain freed memory: page faults otherwise take 15% of a training step.

    `retain_large_blocks` extends that to very large tensors, whose page faults take 50%.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_GLIBC_TRIM_THRESHOLD, 2**31 - 1 if retain_large_blocks else 256 << 20)
        mallopt(_GLIBC_MMAP_THRESHOLD, 32 << 20)
        if retain_large_blocks:
            mallopt(_GLIBC_MMAP_MAX, 0)


def tune_for_serving() -> None:
    """Leave one core free, since one descheduled PyTorch thread blocks all the others."""
    torch.set_num_threads(max(1, torch.get_num_threads() - 1))
    configure_allocator()
