"""The thread pool, the user's thread limits, and Ctrl-C."""

import multiprocessing
import time

import pytest

from ewa_pymc.runtime.threads import map_on_cores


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
