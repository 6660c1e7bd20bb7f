import subprocess
import sys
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
    monkeypatch.setattr(limits, "memory_limit", lambda: (10**9, "this machine has"))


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


V1 = "memory/{}/memory.limit_in_bytes"


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"memory.max": 500}, 500),
        ("0::/job/step", {"job/step/memory.max": "max"}, None),
        ("0::/job/step", {"job/step/memory.max": 300, "job/memory.max": 700}, 300),
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": 700}, 700),
        ("0::/job", {"other/memory.max": 100}, None),
        ("4:memory:/a/b\n1:cpu:/c", {V1.format("a"): 400, V1.format("c"): 100}, 400),
        ("4:cpu,memory:/docker/unmounted", {V1.format("."): 600}, 600),
    ],
)
def test_the_own_cgroup_and_its_ancestors_set_the_limit(tmp_path, membership, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert limits.cgroup_limit(tmp_path) == expected


def test_a_system_without_cgroups_has_no_such_limit(tmp_path):
    assert limits.cgroup_limit(tmp_path) is None


def test_the_refusal_names_the_cgroup(monkeypatch):
    monkeypatch.setattr(limits, "cgroup_limit", lambda: 10**8)
    with pytest.raises(MemoryError, match=r"cgroup\) is allowed 0\.1 GB"):
        limits.require_memory(100, 100_000)


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="no limit on the address space")
def test_what_ulimit_leaves_is_the_limit():
    script = """
import psutil, resource
from ewa_pymc.data.limits import require_memory
require_memory(100, 100_000)
allowed = psutil.Process().memory_info().vms + 3 * 10**8
resource.setrlimit(resource.RLIMIT_AS, (allowed, allowed))
require_memory(100, 50_000)
require_memory(100, 100_000)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "100,000 columns needs about 0.4 GB of memory, but ulimit -v leaves 0.3" in done.stderr


def test_sparse_rows_get_what_dense_ones_get():
    rng = np.random.default_rng(0)
    X, new = (rng.normal(0, size, (30, 8)) * (rng.random((30, 8)) < 0.4) for size in (1, 5))
    X[:, 0], new[:20, 0] = rng.uniform(5, 6, 30), 5.5  # a range without zero
    for result in (ewa.fit(X, X.sum(1), method="ep"), ewa.average(X, X.sum(1) + rng.random(30))):
        flags = result.extrapolates(new)
        assert 0 < flags[:20].sum() < 20
        assert flags[20:].all()
        assert (result.extrapolates(scipy.sparse.csr_array(new)) == flags).all()
        with pytest.warns(ewa.ExtrapolationWarning):
            dense, sparse = (
                result.predict_interval(f(new)) for f in (np.array, scipy.sparse.coo_array)
            )
        np.testing.assert_allclose(sparse, dense)


def test_sparse_rows_are_predicted_without_being_made_dense():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10, 2000))
    fit = ewa.fit(X, X[:, 0], 0.1, sigma=1, method="ep")
    new = scipy.sparse.eye_array(10**7, 2000)  # 160 GB if dense
    np.testing.assert_allclose(fit.predict(new)[:2000], fit.coef + fit.intercept)
    with pytest.raises(ValueError, match="contains NaN"):
        fit.predict(new * np.nan)
