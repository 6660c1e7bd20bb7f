"""Clocks, memory and fresh processes."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np


def timed[T](function: Callable[[], T]) -> tuple[T, float]:
    """The result, and the seconds it took."""
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def median_seconds(function: Callable[[], object], repeats: int = 3) -> float:
    """After one call that loads what the function needs."""
    function()
    return float(np.median([timed(function)[1] for _ in range(repeats)]))


def peak_megabytes() -> float:
    """This process's largest resident size so far."""
    if sys.platform == "linux":  # where getrusage also counts the parent's peak
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1.024e-3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def in_new_process[T](function: Callable[..., T], *arguments: object) -> T:
    """Call a module-level function in a process that has imported nothing but NumPy."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def geometric_mean(values: object) -> float:
    return float(np.exp(np.mean(np.log(values))))
