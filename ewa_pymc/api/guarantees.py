"""The oracle bounds for the Lasso and the aggregate, beside the losses that they bound."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.linalg

from ewa_pymc.data import checks
from ewa_pymc.data.dataset import read_data
from ewa_pymc.inference.diagnostics.verdict import warn_of_unconverged
from ewa_pymc.inference.posterior import Posterior
from ewa_pymc.inference.samplers.draws import plan_run
from ewa_pymc.inference.solution import solve
from ewa_pymc.losses.families import FamilyError
from ewa_pymc.losses.gaussian import Gaussian
from ewa_pymc.losses.regression import Regression, regression_of
from ewa_pymc.results.moments import theory
from ewa_pymc.runtime.jobs import check_n_jobs, workers
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.runtime.types import Array
from ewa_pymc.selection.theory import theory_lam as theory_lam

if TYPE_CHECKING:
    import pandas as pd


def _least_eigenvalue(regression: Regression) -> float:
    """Of XᵀX/n. By Cauchy-Schwarz, no compatibility constant is smaller."""
    columns = regression.design.columns
    least = scipy.linalg.svdvals(columns)[-1] ** 2 / regression.n
    if len(columns) > columns.shape[1] or least < 1e-12:
        raise ValueError(
            "kappa is needed: X's columns are linearly dependent, so the least eigenvalue of "
            "XᵀX/n, which stands in for it otherwise, is zero."
        )
    return float(least)


def _approximation_error(regression: Regression, truth: Array, sparsity: int) -> float:
    """‖X(β* − β)‖²/n for the best β on β*'s `sparsity` largest coordinates."""
    if sparsity >= np.count_nonzero(truth):
        return 0.0
    basis = np.linalg.qr(regression.design.columns[np.argsort(-abs(truth))[:sparsity]].T)[0]
    miss = regression.loss.y - basis @ (regression.loss.y @ basis)
    return float(miss @ miss / regression.n)


def _losses(noiseless: Posterior, seed: int) -> tuple[float, float, float, bool]:
    """With fresh noise: the Lasso's loss, the aggregate's, H, and whether EP converged."""
    regression, signal = noiseless.regression, noiseless.regression.loss.y
    y = np.random.default_rng(seed).normal(signal, noiseless.sigma)
    solution = solve(replace(noiseless, regression=replace(regression, loss=Gaussian(y))))
    lasso, ewa = (
        float(np.mean((signal - regression.eta(rule)) ** 2))
        for rule in (solution.mode, solution.mean)
    )
    return lasso, ewa, theory(solution)["H"], solution.converged


@serial_blas()
def oracle_bounds(
    X: Any,
    beta: Any,
    sigma: float,
    temperature: float | None = None,
    *,
    kappa: float | None = None,
    sparsity: int | None = None,
    delta: float = 0.05,
    factor: float = 18,
    runs: int = 100,
    seed: Any = None,
    family: str = "gaussian",
    n_jobs: int | None = None,
    progressbar: bool = True,
) -> "pd.DataFrame":
    """Simulate y = Xβ* + noise, and set each estimator's loss beside its oracle bound.

    At λ = `theory_lam`, with probability at least 1 − δ, for any β with s nonzero coefficients::

        ‖X(β* − Lasso)‖²/n ≤ ‖X(β* − β)‖²/n + factor·s·σ²·log(p/δ)/(nκ)
        ‖X(β* − EWA)‖²/n   ≤ the same + 2H

    As the theorem asks, there is no intercept and the columns are scaled to mean square 1. The
    aggregate and H come from expectation propagation, which is exact for orthogonal columns.

    Parameters
    ----------
    X : array-like of shape (n, p)
    beta : array-like of shape (p,)
        β*, in X's units.
    sigma : float
        The noise's standard deviation.
    temperature : float, optional
        1/p by default.
    kappa : float, optional
        The compatibility constant of β's support J: the least s‖Xu‖²/(n‖u_J‖₁²) over all u whose
        ℓ1 norm outside J is at most 3‖u_J‖₁. It is 1 for orthogonal columns. By default, the least
        eigenvalue of XᵀX/n, which is never larger, but is zero when p > n.
    sparsity : int, optional
        s. β is the projection of β* on its s largest coordinates; by default, β* itself.
    delta : float
        δ.
    factor : float
        18 is what this κ proves. With 10, the bound can fail more often than δ.
    runs : int
        How many times to draw the noise.
    seed : int or numpy.random.Generator, optional
    family : str
        Only "gaussian": the theory is about that loss alone.
    n_jobs : int, optional
        joblib's workers.
    progressbar : bool

    Returns
    -------
    pandas.DataFrame
        A row for each run, with ``lasso_loss``, ``lasso_bound``, ``lasso_holds``, the same three
        for ``ewa``, ``H`` and ``H_bound``, which is pτ. ``attrs`` has ``lam`` and ``kappa``.
    """
    import pandas as pd

    if family != "gaussian":
        raise FamilyError(
            f"The oracle bounds have no meaning for family={family!r}: "
            "they are for the Gaussian loss alone."
        )
    sigma, factor = checks.positive("sigma", sigma), checks.positive("factor", factor)
    seeds = plan_run(None, None, seed, False).rng.integers(
        2**63, size=checks.count("runs", runs, 1)
    )
    check_n_jobs(n_jobs)
    X = checks.finite_array("X", X)
    if X.ndim != 2:
        raise ValueError(f"X must be two-dimensional, not of shape {X.shape}.")
    beta = checks.vector("beta", beta, X.shape[1], "columns")
    regression = regression_of(read_data(X, X @ beta, family="gaussian"), fit_intercept=False)
    design = regression.design
    truth, n, p = beta[design.informative] * design.scales, len(X), regression.p
    temperature = 1 / p if temperature is None else temperature
    temperature = checks.positive("temperature", temperature, or_zero=True)
    posterior = Posterior(regression, theory_lam(sigma, n, p, delta), temperature, sigma)
    kappa = _least_eigenvalue(regression) if kappa is None else checks.positive("kappa", kappa)
    s = np.count_nonzero(truth) if sparsity is None else checks.count("sparsity", sparsity, 0)
    bound = _approximation_error(regression, truth, int(s))
    bound += factor * s * sigma**2 * math.log(p / delta) / (n * kappa)

    with workers(_losses, posterior, n_jobs, "Simulations", progressbar) as run:
        found = run([(each,) for each in seeds.tolist()])
    lasso, ewa, H, ok = map(np.array, zip(*found, strict=True))
    warn_of_unconverged(ok.tolist())
    table = pd.DataFrame(index=pd.RangeIndex(runs, name="run"))
    for name, loss, limit in (("lasso", lasso, bound), ("ewa", ewa, bound + 2 * H)):
        table[f"{name}_loss"], table[f"{name}_bound"] = loss, limit
        table[f"{name}_holds"] = loss <= limit
    table["H"], table["H_bound"] = H, p * posterior.tau
    table.attrs = {"lam": posterior.lam, "kappa": kappa}
    return table
