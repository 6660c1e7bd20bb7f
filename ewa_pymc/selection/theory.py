"""The λ under which the oracle bounds hold."""

import math

from ewa_pymc.data import checks


def theory_lam(sigma: float, n: float, p: int, delta: float = 0.05) -> float:
    """The theorem's λ = 2σ√(2 log(p/δ)/n), for columns of mean square at most 1.

    It suits the guarantees, not prediction: on real data it is several times too large.

    Parameters
    ----------
    sigma : float
        The noise's standard deviation.
    n, p : int
        The numbers of rows and columns.
    delta : float
        The probability with which the bounds may fail.

    Returns
    -------
    float
    """
    sigma, n = checks.positive("sigma", sigma), checks.positive("n", n)
    odds = checks.count("p", p, 1) / checks.probability("delta", delta)
    return 2 * sigma * math.sqrt(2 * math.log(odds) / n)
