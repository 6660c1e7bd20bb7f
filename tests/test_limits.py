import tracemalloc

import numpy as np
import pandas as pd
import psutil
import pytest
import scipy.sparse

import ewa_pymc as ewa
from ewa_pymc.data import limits


@pytest.fixture
def one_gigabyte(monkeypatch):
    monkeypatch.setattr(limits, "memory_limit", lambda: 10**9)


def many_levels():
    return pd.DataFrame({"shop": [f"shop {k // 2}" for k in range(10_000)]})


@pytest.mark.parametrize(
    ("make", "size"),
    [
        (lambda: scipy.sparse.eye_array(10**4, 10**6), "10,000 rows × 1,000,000 columns"),
        (lambda: np.broadcast_to(np.int8(1), (10**4, 10**7)), "10,000 rows × 10,000,000 columns"),
        (many_levels, "10,000 rows × 4,999 columns"),
    ],
)
@pytest.mark.parametrize("fit", [ewa.fit, ewa.EWARegressor().fit])
@pytest.mark.usefixtures("one_gigabyte")
def test_too_large_a_problem_is_refused_before_it_is_allocated(make, size, fit):
    X, y = make(), np.arange(10_000.0)
    tracemalloc.start()
    try:
        with pytest.raises(MemoryError, match=rf"{size} needs .* GB .* 1\.0 GB\. Use fewer rows"):
            fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20e6  # the smallest of these is 400 MB as floats


@pytest.mark.usefixtures("one_gigabyte")
def test_too_many_draws_are_refused_with_the_number_that_fits():
    # 8 × (5 × 100 × 10,000 + 8 × 100²) bytes of data leave room for 3,997 draws of 240 kB.
    limits.require_memory(100, 10_000, 3997)
    with pytest.raises(MemoryError, match=r'with 3,998 draws .* at most 3,997, or use method="ep"'):
        limits.require_memory(100, 10_000, 3998)


def test_numpy_sizes_do_not_overflow():
    with pytest.raises(MemoryError):
        limits.require_memory(np.int32(2**30), np.int32(2**30))


@pytest.mark.parametrize(("text", "expected"), [("max\n", None), ("1000000\n", 10**6)])
def test_the_limit_is_the_machines_or_the_containers(tmp_path, monkeypatch, text, expected):
    (tmp_path / "memory.max").write_text(text)
    monkeypatch.setattr(limits, "_CONTAINER_LIMITS", [tmp_path / "memory.max", tmp_path / "none"])
    assert limits.memory_limit.__wrapped__() == (expected or psutil.virtual_memory().total)


def test_sparse_rows_are_predicted_without_being_made_dense():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10, 2000))
    fit = ewa.fit(X, X[:, 0], 0.1, sigma=1, method="ep")
    new = scipy.sparse.eye_array(10**7, 2000)  # 160 GB if dense
    np.testing.assert_allclose(fit.predict(new)[:2000], fit.coef + fit.intercept)
    with pytest.raises(ValueError, match="contains NaN"):
        fit.predict(new * np.nan)
