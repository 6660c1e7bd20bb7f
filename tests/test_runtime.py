"""The thread pool, the user's thread limits, and Ctrl-C."""

import gc
import multiprocessing
import os
import signal
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits
from truth import regression

import ewa_pymc as ewa
from ewa_pymc.inference.samplers.options import check_sampler_options
from ewa_pymc.runtime.jit import inlined
from ewa_pymc.runtime.threads import available_cores, blas_threads_for, map_on_cores, serial_blas


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def threads_used():
    """By our pool, and by BLAS for a huge product, inside an entry point."""

    def thread(_):
        time.sleep(0.002)
        return threading.get_ident()

    with serial_blas():
        ours = len(set(map_on_cores(thread, range(20))))
        with blas_threads_for(1e15):
            return ours, max(blas_threads())


@contextmanager
def one_thread(how):
    if how == "threadpoolctl":
        with threadpool_limits(1):
            yield
    elif how == "affinity":
        if not hasattr(os, "sched_getaffinity"):
            pytest.skip("This system has no CPU affinity.")
        allowed = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {min(allowed)})
        try:
            yield
        finally:
            os.sched_setaffinity(0, allowed)
    else:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv(how, "1")
            yield


@pytest.mark.parametrize(
    "how", ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "threadpoolctl", "affinity"]
)
def test_the_users_thread_limit_is_obeyed_and_restored(how):
    before = blas_threads()
    with one_thread(how):
        assert threads_used() == (1, 1)
    assert blas_threads() == before
    assert threads_used()[1] == available_cores()


def test_nutpie_keeps_to_the_users_thread_limit(monkeypatch):
    import nutpie

    seen, sample = [], nutpie.sample
    monkeypatch.setattr(
        nutpie, "sample", lambda *a, **k: seen.append(k["cores"]) or sample(*a, **k)
    )
    with threadpool_limits(1):
        ewa.fit(*regression(), 0.3, 0.1, 1.0, seed=0, progressbar=False, cores=4)
    assert set(seen) == {1}


def test_a_dask_task_keeps_to_one_thread(monkeypatch):
    before = available_cores()
    distributed = pytest.importorskip("distributed")
    assert available_cores() == before
    monkeypatch.setattr(distributed, "get_worker", object)  # outside a task, it raises
    assert available_cores() == 1


def test_a_mapped_item_keeps_to_one_thread():
    assert map_on_cores(lambda _: available_cores(), range(4)) == [1] * 4


def interrupt(work, delay):
    """Repeat `work` until Ctrl-C, which comes after `delay`, stops it."""
    timer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    while timer.is_alive():
        work()
    time.sleep(1)


def test_ctrl_c_in_a_kernel_that_returns_arrays_is_a_keyboard_interrupt():
    @inlined
    def slow(count):
        total = 0.0
        for i in range(count):
            total += np.sin(i)
        return np.full(2, total), np.zeros(2)

    slow(1)
    for _ in range(10):
        with pytest.raises(KeyboardInterrupt):
            interrupt(lambda: slow(10**6), 0.005)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


# An interrupt can land between the opening of a file and its `with`, in any Python code.
@pytest.mark.filterwarnings("ignore:unclosed file:ResourceWarning")
@pytest.mark.parametrize("method", ["ep", "importance"])
def test_ctrl_c_stops_a_fit_and_leaves_the_next_one_right(method):
    def fit():
        return ewa.fit(*regression(30, 300), 0.3, 0.1, 1.0, method, seed=0, progressbar=False).coef

    expected = fit()
    for delay in np.linspace(0.005, 0.03, 15):
        with pytest.raises(KeyboardInterrupt):
            interrupt(fit, delay)
    gc.collect()
    assert fit().tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"weights": np.ones(3)}, TypeError, "unknown argument 'weights'"),
        ({"target_acept": 0.9}, TypeError, "Did you mean 'target_accept'"),
        ({"random_seed": 1}, TypeError, "Use seed="),
        ({"num_tune": 10}, TypeError, "Use tune="),
        ({"init_mean": 0}, TypeError, "nutpie ignores it"),
        ({"target_accept": 2}, ValueError, "target_accept must be a number between 0 and 1"),
        ({"target_accept": np.nan}, ValueError, "target_accept must be"),
        ({"maxdepth": 0}, ValueError, "maxdepth must be a whole number from 1"),
        ({"maxdepth": 2.5}, ValueError, "maxdepth must be a whole number"),
        ({"cores": 0}, ValueError, "cores must be"),
        ({"mindepth": 11}, ValueError, "mindepth must not exceed maxdepth"),
        ({"mass_matrix_gamma": 0.1}, ValueError, "no effect with adaptation='diag'"),
        ({"target_accept": 0.9, "step_size_adapt_method": "0.5"}, ValueError, "no effect"),
    ],
)
def test_a_bad_sampler_option_says_why(options, error, message):
    with pytest.raises(error, match=message):
        check_sampler_options(options)


def test_good_sampler_options_pass_and_sample():
    options = {"target_accept": np.float64(0.9), "maxdepth": np.int64(6), "cores": None}
    options |= {"adaptation": "low_rank", "mass_matrix_gamma": 1e-4, "step_size_jitter": None}
    check_sampler_options(options)
    result = ewa.fit(*regression(20, 4), 0.3, 0.1, 1.0, seed=0, progressbar=False, **options)
    assert (result.method, result.diagnostics.ok) == ("nuts", True)


def test_an_error_reaches_the_caller_and_drops_the_queue():
    seen = []

    def work(item):
        seen.append(item)
        time.sleep(0.001)
        return 1 / (item - 5)

    with pytest.raises(ZeroDivisionError):
        map_on_cores(work, range(10_000))
    assert len(seen) < 10_000


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_gets_threads_of_its_own():
    assert map_on_cores(abs, [-1, -2, -3]) == [1, 2, 3]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(map_on_cores, (abs, [-1, -2])).get(60) == [1, 2]
