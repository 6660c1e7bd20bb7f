"""Who gets the cores: our own threads or BLAS, never both.

An idle BLAS thread spins for a while after each threaded call, and NumPy and SciPy each have a pool
of them. One stray threaded dot product can so halve the speed of everything after it. Entry points
therefore run under `serial_blas`, and only large products get threads back.
"""

import os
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

# The limit belongs to the process, so the last request to end restores the user's own.
_lock = threading.Lock()
_requests: list[tuple[int, int]] = []  # (thread, limit)
_original: list[Any] = []


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def available_cores() -> int:
    """The cores we may use. NUMBA_NUM_THREADS lowers it, as joblib's workers do."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def _apply_requests() -> None:
    if not _requests:
        _original.pop().restore_original_limits()
        return
    alone = len({thread for thread, _ in _requests}) == 1
    limiter = _blas().limit(limits=_requests[-1][1] if alone else 1)
    if not _original:
        _original.append(limiter)


@contextmanager
def _blas_limit(limit: int) -> Iterator[None]:
    request = threading.get_ident(), limit
    if _requests[-1:] == [request]:  # in force already, and only this thread can withdraw it
        yield
        return
    with _lock:
        _requests.append(request)
        _apply_requests()
    try:
        yield
    finally:
        with _lock:
            del _requests[-1 - _requests[::-1].index(request)]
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
    return ThreadPoolExecutor(available_cores(), "ewa_pymc")


if hasattr(os, "register_at_fork"):  # a forked child has the pool, but not its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


def map_on_cores[T, R](function: Callable[[T], R], items: Collection[T]) -> list[R]:
    """Each ``function(item)``, computed on threads. An error or interrupt drops what is queued.

    `function` must not call this in turn: it would wait for the threads that it holds.
    """
    queue, results = iter(list(enumerate(items))), {}

    def work() -> None:
        try:
            for k, item in queue:
                results[k] = function(item)
        finally:
            deque(queue, maxlen=0)

    with serial_blas():
        helpers = [_pool().submit(work) for _ in range(min(len(items), available_cores()) - 1)]
        work()  # this thread is awake already, and has the data in its cache
        for helper in helpers:
            if not helper.cancel():  # one that has not begun has nothing left to do
                helper.result()
    return [results[k] for k in range(len(items))]
