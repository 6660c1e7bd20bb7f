"""The uniform stream and the thread pool."""

import multiprocessing
import time

import numpy as np
import pytest
from scipy.stats import kstest

from ewa_pymc.runtime.threads import map_on_cores
from ewa_pymc.runtime.uniform import fill_signed_tails


def tails(key, stretch, size, dtype=float):
    out = np.empty(size, dtype)
    fill_signed_tails(np.uint64(key), stretch, out)
    return out


def test_the_stream_is_splitmix64():
    published = np.array([0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F], np.uint64)
    expected = (published.view(np.int32) + 0.5) / 2**32
    assert tails(0, 0, 6).tolist() == expected.tolist()


def test_a_stretch_begins_alike_whatever_its_length():
    assert tails(7, 3, 11).tolist() == tails(7, 3, 40)[:11].tolist()


def test_neighbouring_stretches_are_uncorrelated():
    values = np.array([tails(7, stretch, 20) for stretch in range(20_000)])
    correlations = np.corrcoef(np.hstack([values[:-2], values[1:-1], values[2:]]).T)
    assert abs(np.triu(correlations, 1)).max() < 4.5 / np.sqrt(len(values))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_signed_tails_are_uniform(dtype):
    values = tails(2**64 - 1, 0, 100_000, dtype)
    assert kstest(values, "uniform", (-0.5, 1)).pvalue > 0.001
    assert abs(np.corrcoef(values.reshape(-1, 2).T)[0, 1]) < 4 / np.sqrt(50_000)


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
