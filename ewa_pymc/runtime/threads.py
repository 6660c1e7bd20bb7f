"""Who gets the cores: our own threads or BLAS, never both."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import numba
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

# Below this many multiplications, waking BLAS threads costs more than they save.
_WORTH_THREADS = 2e9


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def available_cores() -> int:
    """The cores we may use. NUMBA_NUM_THREADS lowers it, as joblib's workers do."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def serial_blas() -> AbstractContextManager[Any]:
    """Keep BLAS on the calling thread."""
    return _controller().limit(limits=1, user_api="blas")


def blas_threads_for(multiplications: float) -> AbstractContextManager[Any]:
    """Leave BLAS its threads only for products large enough to gain from them."""
    return nullcontext() if multiplications > _WORTH_THREADS else serial_blas()


def map_on_cores[T, R](
    function: Callable[[T], R], items: Iterable[T], cores: int | None = None
) -> Iterator[R]:
    """Yield ``function(item)`` in order, computed on threads. An interrupt drops what is queued."""
    with serial_blas(), ThreadPoolExecutor(cores or available_cores()) as pool:
        yield from pool.map(function, items)
