"""Imports the slow libraries in the background while the browser opens."""

import atexit
import gc
import threading
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from functools import cache
from importlib import import_module

_import_lock = threading.Lock()


def import_libraries() -> None:
    """Call this before using a run: two threads that import PyTorch at once can deadlock."""
    with _import_lock:
        _import_once()


@cache
def _import_once() -> None:
    gc.disable()
    for module in ("whyrec.run", "torch_geometric", "networkx", "captum.attr"):
        import_module(module)
    from whyrec.models.device import tune_for_serving

    tune_for_serving()
    # Imported objects are never freed, so exclude them from later collections.
    gc.freeze()
    # Objects that are still frozen at exit are reported as leaks by nanobind extensions.
    atexit.register(gc.unfreeze)
    gc.enable()


@asynccontextmanager
async def start_background_imports(app: object) -> AsyncGenerator[None]:
    threading.Thread(target=import_libraries, daemon=True).start()
    yield
