"""The verdict on the chains: do they agree on what is reported?

Single columns of a spectrum trade places slowly and need not agree, so the checks are on the
candidate sets, the fitted values, and R-hat and the ESS of |S| and the noise. Monte Carlo errors
come from the spread between half chains, which also shows a chain that is stuck or still drifting.
"""

import numpy as np

from ewa_pymc.inference.diagnostics.chains import chain_statistics
from ewa_pymc.inference.diagnostics.verdict import Diagnostics
from ewa_pymc.runtime.types import Array

_LARGEST_RHAT = 1.05
_LEAST_ESS = 100
_PROBABILITY_ERROR = 0.05
_FITTED_ERROR = 0.05  # of the noise's sd, which adds 0.25% to the squared error of a prediction


def _squared_errors(halves: Array) -> Array:
    return halves.var(0, ddof=1) / len(halves)


def judge_chains(scalars: Array, probabilities: Array, fitted: Array) -> Diagnostics:
    """From draws shaped (chain, draw, scalar), and the means of each half chain.

    `fitted` is scaled so that a row's norm is a root mean square in units of the noise's sd.
    """
    varying = scalars[..., np.ptp(scalars, axis=(0, 1)) > 0]
    found = chain_statistics(varying)
    rhat, ess = float(np.nanmax(found.rhat)), float(found.ess_bulk.min())
    probability_error = float(np.sqrt(_squared_errors(probabilities).max(initial=0)))
    fitted_error = float(np.sqrt(_squared_errors(fitted).sum()))
    checks = {
        f"The chains disagree on the number of signals or on the noise: R-hat is {rhat:.3g}, over "
        f"{_LARGEST_RHAT}.": rhat <= _LARGEST_RHAT,
        f"Too few effective draws of the number of signals or of the noise: {ess:.0f}, under "
        f"{_LEAST_ESS}.": ess >= _LEAST_ESS,
        "The chains disagree on which columns matter: a probability has a Monte Carlo error of "
        f"{probability_error:.2g}, over {_PROBABILITY_ERROR}.": (
            probability_error <= _PROBABILITY_ERROR
        ),
        f"The chains disagree on the fitted values: their Monte Carlo error is {fitted_error:.2g} "
        f"of the noise, over {_FITTED_ERROR}.": fitted_error <= _FITTED_ERROR,
    }
    statistics = {
        "rhat_max": rhat,
        "ess_bulk_min": ess,
        "probability_error": probability_error,
        "fitted_error": fitted_error,
        "draws": scalars.shape[0] * scalars.shape[1],
    }
    return Diagnostics(tuple(reason for reason, ok in checks.items() if not ok), statistics)
