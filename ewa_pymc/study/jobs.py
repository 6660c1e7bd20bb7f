"""Run a study's independent jobs through joblib: in turn, on processes, or on a Dask cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from joblib import Parallel, delayed

from ewa_pymc.runtime.progress import progress_bar
from ewa_pymc.runtime.threads import serial_blas


@dataclass(frozen=True)
class _Parcel:
    """What every job needs. joblib sends Dask an argument only once if it says that it is large."""

    contents: Any
    nbytes: int

    def __sizeof__(self) -> int:
        return self.nbytes


def _run(job: Callable[..., Any], parcel: _Parcel, arguments: tuple[Any, ...]) -> Any:
    with serial_blas():
        return job(parcel.contents, *arguments)


def check_n_jobs(n_jobs: Any) -> None:
    """Refuse what joblib would, before any work is done."""
    whole = isinstance(n_jobs, Integral) and not isinstance(n_jobs, bool)
    if n_jobs is not None and not (whole and n_jobs != 0):
        raise ValueError(f"n_jobs must be a count of workers, or -1 for all, not {n_jobs!r}.")


def run_jobs[R](
    job: Callable[..., R],
    shared: Any,
    tasks: Sequence[tuple[Any, ...]],
    *,
    nbytes: int,
    n_jobs: int | None,
    label: str,
    progressbar: bool,
) -> list[R]:
    """``job(shared, *task)`` for each task, in order. `shared` takes about `nbytes`."""
    parcel, results = _Parcel(shared, nbytes), []
    # Copy-on-write, since numba would compile every kernel again for read-only arrays.
    parallel = Parallel(n_jobs, return_as="generator", mmap_mode="c")
    with progress_bar(label, len(tasks), progressbar) as advance:
        for result in parallel(delayed(_run)(job, parcel, task) for task in tasks):
            results.append(result)
            advance(len(results))
    return results
