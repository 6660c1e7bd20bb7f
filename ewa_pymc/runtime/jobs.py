"""Run a study's independent jobs through joblib: in turn, on processes, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from ewa_pymc.runtime.progress import progress_bar
from ewa_pymc.runtime.threads import serial_blas

type Tasks = Sequence[tuple[Any, ...]]


def check_n_jobs(n_jobs: Any) -> None:
    """Refuse what joblib would, before any work is done."""
    whole = isinstance(n_jobs, Integral) and not isinstance(n_jobs, bool)
    if n_jobs is not None and not (whole and n_jobs != 0):
        raise ValueError(f"n_jobs must be a count of workers, or -1 for all, not {n_jobs!r}.")


def _run(job: Callable[..., Any], shared: Any, *task: Any) -> Any:
    with serial_blas():
        return job(shared, *task)


@contextmanager
def workers[R](
    job: Callable[..., R], shared: Any, n_jobs: int | None, label: str, progressbar: bool
) -> Iterator[Callable[[Tasks], list[R]]]:
    """Yield a function that gives ``job(shared, *task)`` for each of some tasks, in order.

    However often it is called, there is one progress bar, and a cluster is sent `shared` once.
    """
    client = getattr(get_active_backend()[0], "client", None)
    if client is not None and effective_n_jobs(n_jobs) > 1:
        (shared,) = client.scatter([shared], broadcast=True, hash=False)
    done = 0

    def run(tasks: Tasks) -> list[R]:
        nonlocal done
        results, total = [], done + len(tasks)
        # Copy-on-write, since numba would compile its kernels again for read-only arrays.
        parallel = Parallel(n_jobs, return_as="generator", mmap_mode="c")
        for result in parallel(delayed(_run)(job, shared, *task) for task in tasks):
            results.append(result)
            done += 1
            advance(done / total)
        return results

    with progress_bar(label, 1, progressbar) as advance:
        yield run
