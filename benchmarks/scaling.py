"""The cost of a gradient, growth with n and p, and the largest problem we promise to fit."""

from functools import partial

import numpy as np

from benchmarks.contenders import literal_model
from benchmarks.measure import in_new_process, median_ratio, peak_megabytes, timed
from benchmarks.problems import Case

_REPEATS = 15


def _case(n: int, p: int, cold: bool = True) -> Case:
    import ewa_pymc as ewa

    X, y, _ = ewa.simulate(n, p, 5, rho=0.5, seed=1)
    lam = 0.6 * np.sqrt(2 * np.log(p) / n)
    return Case(f"{n} × {p}", X, y, lam, 1 / p if cold else 1.0, 1.0)


def _fit(case: Case, method: str):
    import ewa_pymc as ewa

    return ewa.fit(*case.arguments, method, seed=1, progressbar=False)


def _gradients(function, size: int):
    from ewa_pymc.runtime.threads import serial_blas

    point = np.random.default_rng(0).standard_normal(size)
    return serial_blas()(lambda: [function(point) for _ in range(200)])


def _transported_gradients(case: Case):
    import ewa_pymc as ewa
    from ewa_pymc.inference.transport.density import log_density

    arrays = ewa.build_model(*case.arguments).ewa_origin.transport.arrays
    return _gradients(lambda z: log_density(z, *arrays), case.X.shape[1])


def _literal_gradients(case: Case):
    import nutpie

    compiled = nutpie.compile_pymc_model(literal_model(case)).logp_func.vm.jit_fn
    return _gradients(compiled, case.X.shape[1])


def _largest(method: str) -> str:
    case = _case(1000, 20_000)
    fit, seconds = timed(partial(_fit, case, method))
    draws = 0 if fit.idata is None else fit.idata["posterior"]["beta"].nbytes
    return (
        f"{case.name}, {method}: {seconds:.0f} s by {fit.method}, ok={fit.diagnostics.ok}, "
        f"peak {peak_megabytes():.0f} MB; X and draws are {(case.X.nbytes + draws) / 1e6:.0f} MB"
    )


def run() -> None:
    for cold in (True, False):
        case = _case(100, 1000, cold)
        ratio = median_ratio(_transported_gradients(case), _literal_gradients(case), _REPEATS)
        print(f"Gradient, {case.name}, T = {case.temperature:g}: {ratio:.1f} times the literal one")

    def whole(method: str, case: Case):
        return partial(_fit, case, method)

    fits = {method: partial(whole, method) for method in ("ep", "importance")}
    for small, large, jobs in (
        (_case(100, 1000), _case(100, 10_000), fits | {"NUTS gradient": _transported_gradients}),
        (_case(5000, 100), _case(50_000, 100), fits | {"nuts": partial(whole, "nuts")}),
    ):
        growth = ", ".join(
            f"{name} {median_ratio(job(large), job(small), _REPEATS):.1f}"
            for name, job in jobs.items()
        )
        print(f"Time at {large.name} over time at {small.name}: {growth}", flush=True)

    for method in ("ep", "importance", "nuts"):
        print(in_new_process(_largest, method), flush=True)
