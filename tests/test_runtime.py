"""The table of uniforms, the matrix products and the thread pool."""

import multiprocessing
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest

from ewa_pymc.runtime.product import product
from ewa_pymc.runtime.threads import map_on_cores, tapering
from ewa_pymc.runtime.uniform import entry, fill_rows


def table(key, rows, columns, dtype=float, start=0):
    out = np.empty((rows, columns), dtype)
    fill_rows(np.uint64(key), np.arange(rows), start, out)
    return out


def test_the_stream_is_splitmix64():
    published = np.array([0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F], np.uint64)
    expected = (published.view(np.int32) + 0.5) / 2**32
    assert table(0, 1, 6)[0].tolist() == expected.tolist()


def test_rows_and_entries_belong_to_one_table():
    whole = table(7, 41, 12)
    assert (table(7, 41, 4, start=6) == whole[:, 6:10]).all()
    for (row, column), value in np.ndenumerate(whole):
        assert entry(np.uint64(7), row, column, np.float64) == value


@pytest.mark.parametrize("transposed", [False, True])
def test_neighbouring_rows_and_columns_are_uncorrelated(transposed):
    values = table(7, 20, 20_000).T if transposed else table(7, 20_000, 20)
    correlations = np.corrcoef(np.hstack([values[:-2], values[1:-1], values[2:]]).T)
    assert abs(np.triu(correlations, 1)).max() < 4.5 / np.sqrt(len(values))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_signed_tails_are_uniform(dtype):
    values = table(2**64 - 1, 1, 100_000, dtype)[0]
    assert kstest(values, "uniform", (-0.5, 1)).pvalue > 0.001
    assert abs(np.corrcoef(values.reshape(-1, 2).T)[0, 1]) < 4 / np.sqrt(50_000)


@given(
    rows=st.sampled_from([1, 2, 7, 130]),
    depth=st.sampled_from([1, 3, 64]),
    width=st.sampled_from([None, 1, 5, 256]),
    transposed=st.booleans(),
    kept=st.sampled_from([0.0, 1.0]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_products_of_slices_match_numpy(rows, depth, width, transposed, kept, dtype):
    rng, last = np.random.default_rng(0), () if width is None else (width,)
    wider = rng.integers(-9, 9, (200, 200)).astype(dtype)  # whole numbers, so sums are exact
    a = wider[3 : 3 + depth, :rows] if transposed else wider[3 : 3 + rows, :depth]
    b, out = (rng.integers(-9, 9, (size, *last)).astype(dtype) for size in (depth, rows + 1))
    expected = out.copy()
    expected[:rows] = kept * out[:rows] - (a.T if transposed else a) @ b
    if not kept:
        out[:rows] = np.nan  # as fresh memory may hold
    product(out[:rows], kept, -1.0, a, transposed, b)
    assert (out == expected).all()


@given(count=st.integers(0, 500), least=st.integers(1, 40))
def test_tapering_parts_cover_the_range_once(count, least):
    parts = [range(count)[part] for part in tapering(count, least)]
    assert [k for part in parts for k in part] == list(range(count))
    assert all(len(part) >= least for part in parts[:-1])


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
