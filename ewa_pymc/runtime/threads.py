"""Who gets the cores: our own threads or BLAS, never both.

An idle BLAS thread spins for a while after each threaded call, and NumPy and SciPy each have a pool
of them. One stray threaded dot product can so halve the speed of everything after it. Entry points
therefore run under `serial_blas`, and only large products get threads back. Neither ever
gets more than the user allows.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import _GeneratorContextManager, contextmanager
from functools import cache
from typing import Any

import numba
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

_WORTH_THREADS = 2e9  # multiplications

_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)

# BLAS's limit belongs to the process, so the last request to end restores the user's own.
_lock = threading.RLock()
_requests: dict[object, tuple[int, int]] = {}  # (thread, limit), oldest first
_original: list[int] = []  # each library's limit before the first request
_thread = threading.local()


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _in_dask_task() -> bool:
    """A Dask worker gives each task one thread, and may share its process with others."""
    try:
        sys.modules["distributed"].get_worker()
    except KeyError, ValueError:
        return False
    return True


def available_cores() -> int:
    """The least of the limits set by the environment, threadpoolctl, CPU affinity and Dask.

    joblib limits its workers through the environment. An item of `map_on_cores` has one core.
    """
    limits = [int(numba.config.NUMBA_NUM_THREADS), os.process_cpu_count()]  # type: ignore[attr-defined]
    settings = (os.environ.get(name, "").split(",")[0].strip() for name in _VARIABLES)
    limits += [int(text) for text in settings if text.isdecimal()]
    with _lock:
        limits += _original or [library.num_threads for library in _blas_libraries()]
    has_one = getattr(_thread, "is_mapping", False) or _in_dask_task()
    return 1 if has_one else min(filter(None, limits))


def _apply_requests() -> None:
    libraries, requests = _blas_libraries(), list(_requests.values())
    if not _original:
        _original.extend([library.num_threads for library in libraries])
    alone = len({thread for thread, _ in requests}) == 1
    for library, original in zip(libraries, _original, strict=True):
        library.set_num_threads(requests[-1][1] if alone else 1 if requests else original)
    if not requests:
        _original.clear()


@contextmanager
def _blas_limit(limit: int) -> Iterator[None]:
    key, request = object(), (threading.get_ident(), limit)
    if list(_requests.values())[-1:] == [request]:  # in force, and only this thread can end it
        yield
        return
    try:
        with _lock:
            _requests[key] = request
            _apply_requests()
        yield
    finally:
        with _lock:
            _requests.pop(key, None)
            _apply_requests()


def serial_blas() -> _GeneratorContextManager[None]:
    """Keep BLAS on the calling thread, as a context manager or a decorator."""
    return _blas_limit(1)


def worth_blas_threads(multiplications: float) -> bool:
    return multiplications > _WORTH_THREADS


def blas_threads_for(multiplications: float) -> _GeneratorContextManager[None]:
    """Give BLAS the cores only for products large enough to gain from them."""
    return _blas_limit(available_cores() if worth_blas_threads(multiplications) else 1)


@cache
def _pool() -> ThreadPoolExecutor:
    """Kept, since starting threads takes as long as a small problem's draws."""
    return ThreadPoolExecutor(os.cpu_count(), "ewa_pymc")


if hasattr(os, "register_at_fork"):  # a forked child has the pool, but not its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


def map_on_cores[T, R](function: Callable[[T], R], items: Collection[T]) -> list[R]:
    """Each ``function(item)``, computed on threads. An error or interrupt drops what is queued."""
    queue, results = iter(list(enumerate(items))), {}

    def work() -> None:
        outer, _thread.is_mapping = getattr(_thread, "is_mapping", False), True
        try:
            for k, item in queue:
                results[k] = function(item)
        finally:
            _thread.is_mapping = outer
            deque(queue, maxlen=0)

    with serial_blas():
        try:
            count = min(len(items), available_cores()) - 1
            helpers = [_pool().submit(work) for _ in range(count)]
            work()  # this thread is awake already, and has the data in its cache
        finally:
            deque(queue, maxlen=0)
        for helper in helpers:
            if not helper.cancel():  # one that has not begun has nothing left to do
                helper.result()
    return [results[k] for k in range(len(items))]
