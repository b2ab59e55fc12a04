"""Parallel map, over local processes or a Dask cluster."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from typing import Any

import loky

from whyrec.errors import WhyRecError

MAX_WORKERS = 512
_worker_state: dict[str, Any] = {}


def count_cores() -> int:
    return min(loky.cpu_count(), MAX_WORKERS)


def map_tasks[Shared, Task, Result](
    function: Callable[[Shared, Task], Result],
    shared: Shared,
    tasks: Iterable[Task],
    workers: int,
    scheduler: str | None = None,
    ordered: bool = True,
) -> Iterator[Result]:
    """Yield `function(shared, task)` for each task. `shared` is sent once to each worker.

    At most two tasks per worker are pending, so `tasks` may be a stream. Without `ordered`,
    results are yielded as they complete.
    """
    if not 0 <= workers <= MAX_WORKERS:
        raise WhyRecError(f"There can be 1 to {MAX_WORKERS} workers, not {workers:,}.")
    if workers <= 1 and scheduler is None:
        yield from (function(shared, task) for task in tasks)
        return
    if scheduler:
        pool = _connect_cluster(function, shared, scheduler)
    else:
        pool = _start_local_pool(function, shared, workers)
    with pool as (submit, wait_for_first, thread_count):
        pending: deque[Future[Result]] = deque()

        def pop_result() -> Result:
            future = pending[0] if ordered else wait_for_first(list(pending))
            pending.remove(future)
            return future.result()

        for task in tasks:
            pending.append(submit(task))
            if len(pending) > 2 * thread_count:
                yield pop_result()
        while pending:
            yield pop_result()


@contextmanager
def _start_local_pool(function: Callable[..., Any], shared: Any, workers: int) -> Generator[Any]:
    pool = loky.ProcessPoolExecutor(workers, initializer=_initialize_worker, initargs=(shared,))
    try:
        yield (
            lambda task: pool.submit(_run_local_task, function, task),
            lambda futures: loky.wait(futures, return_when=loky.FIRST_COMPLETED).done.pop(),
            workers,
        )
    except loky.BrokenProcessPool as error:
        message = "A worker process died, most likely for lack of memory. Try fewer workers."
        raise WhyRecError(message) from error
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def _connect_cluster(function: Callable[..., Any], shared: Any, scheduler: str) -> Generator[Any]:
    try:
        import distributed
        from distributed.comm import CommClosedError
    except ImportError:
        raise WhyRecError("A scheduler needs Dask: install WhyRec with its extra 'dask'.") from None
    try:
        client = distributed.Client(scheduler, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WhyRecError(f"No Dask scheduler answers at {scheduler}.") from error
    with client:
        # Unlike scattered data, the result of a task is recomputed if its worker dies.
        remote = client.submit(_unwrap_value, _Opaque(shared), pure=False)
        try:
            yield (
                lambda task: client.submit(_run_task, function, remote, _Opaque(task), pure=False),
                lambda futures: next(distributed.as_completed(futures, loop=client.loop)),
                max(1, sum(client.nthreads().values())),
            )
        except distributed.KilledWorker as error:
            raise WhyRecError(
                f"A task killed every Dask worker that ran it at {scheduler}, most likely for "
                "lack of memory. Give the workers more memory, or fewer threads."
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise WhyRecError(f"The Dask scheduler at {scheduler} stopped responding.") from error


class _Opaque:
    """Prevents Dask from traversing tuples, lists and dicts for nested tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _unwrap_value(wrapped: _Opaque) -> Any:
    return wrapped.value


def _initialize_worker(shared: Any) -> None:
    _worker_state["shared"] = shared


def _run_local_task(function: Callable[..., Any], task: Any) -> Any:
    return _run_task(function, _worker_state["shared"], _Opaque(task))


def _run_task(function: Callable[..., Any], shared: Any, task: _Opaque) -> Any:
    import torch

    # One thread per worker avoids oversubscription, and makes reductions deterministic.
    torch.set_num_threads(1)
    return function(shared, task.value)
