"""How a whole fit's time and memory grow, each in a process of its own."""

from collections.abc import Callable

import numpy as np

from benchmarks.measure import in_new_process, peak_megabytes, timed

_RUNS = [
    *[
        (n, p, method)
        for method in ("ep", "importance", "nuts")
        for n, p in ((100, 1000), (100, 10_000))
    ],
    (100, 100_000, "ep"),
    (500, 5000, "ep"),
    (500, 50_000, "ep"),
    (5000, 100, "ep"),
    (50_000, 100, "ep"),
    (5000, 50_000, "ep"),
]


def _measure(n: int, p: int, method: str) -> str:
    import ewa_pymc as ewa

    def fit(n: int, p: int) -> tuple:
        rng = np.random.default_rng(0)
        X = rng.standard_normal((n, p))
        y = X[:, : (signals := min(5 + n // 100, 50))].sum(axis=1) + np.sqrt(
            signals / 5
        ) * rng.standard_normal(n)
        return timed(lambda: ewa.fit(X, y, method=method, seed=0, progressbar=False))

    fit(30, 40)  # imports
    result, seconds = fit(n, p)
    return (
        f"{n:>6,} × {p:<8,}{method:11}{seconds:8.2f} s{peak_megabytes():8,.0f} MB at the peak, "
        f"of which X {n * p * 8e-6:,.0f}; ok={result.diagnostics.ok}"
    )


def run(wanted: Callable[[str], bool]) -> None:
    for n, p, method in _RUNS:
        if wanted(f"{n}x{p} {method}"):
            print(in_new_process(_measure, n, p, method), flush=True)
