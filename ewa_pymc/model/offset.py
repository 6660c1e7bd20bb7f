"""An offset that depends on the user's own variables, such as group intercepts.

The posterior may be far narrower than the offset's prior, and a transport built at the prior's
centre would then be useless. So it is built at the joint mode, and follows the offset from there.
"""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.blocking import DictToArrayBijection, RaveledVars
from scipy.optimize import minimize

from ewa_pymc.inference.lasso.newton import lasso
from ewa_pymc.inference.solution import Solution
from ewa_pymc.runtime.types import Array


class SymbolicOffset:
    """The offset as a function of the enclosing model's unconstrained variables."""

    def __init__(self, model: pm.Model, offset: Any, rows: int) -> None:
        if model.discrete_value_vars:
            raise ValueError("offset needs an enclosing model with only continuous variables.")
        value, pull = model.replace_rvs_by_values([offset])[0], pt.dvector()
        if value.ndim != 1:
            raise ValueError(f"offset must be one-dimensional, but has {value.ndim} dimensions.")
        prior = model.logp()
        gradients = pytensor.grad(prior + value @ pull, model.value_vars)
        # It runs some dozens of times, so interpreting it is quicker than compiling it.
        options: dict[str, Any] = {"mode": "FAST_COMPILE", "on_unused_input": "ignore"}
        self._value = pytensor.function(model.value_vars, value, **options)
        self._prior = pytensor.function(
            [pull, *model.value_vars], [prior, *cast(list, gradients)], **options
        )
        start = model.initial_point()
        self._point = DictToArrayBijection.map({v.name: start[v.name] for v in model.value_vars})
        if len(self.value) != rows:
            raise ValueError(f"offset has {len(self.value)} values, but X has {rows} rows.")

    def _variables(self, flat: Array) -> list[Array]:
        raveled = RaveledVars(flat, self._point.point_map_info)
        return list(DictToArrayBijection.rmap(raveled).values())

    @property
    def point(self) -> dict[str, Array]:
        """The current point, by variable name."""
        return DictToArrayBijection.rmap(self._point)

    @property
    def value(self) -> Array:
        """The offset at the current point."""
        return self._value(*self.point.values())

    def move_to_mode(self, solution: Solution, kept: Array) -> None:
        """Move to the joint mode, with β profiled out. The solution is on the rows in `kept`."""
        posterior, mode = solution.posterior, solution.mode
        heat, factors = posterior.unit**2, posterior.regression.design.factors

        def minus_log_posterior(flat: Array) -> tuple[float, Array]:
            nonlocal mode
            variables, pull = self._variables(flat), np.zeros(len(kept))
            regression = replace(posterior.regression, offset=self._value(*variables)[kept])
            mode = lasso(regression, posterior.lam, mode)
            loss, slope, _ = regression.loss.expansion(regression.eta(mode), regression.weights)
            pull[kept] = -slope / heat
            prior, *gradients = self._prior(pull, *variables)
            criterion = loss + regression.n * posterior.lam * factors @ abs(mode.coef)
            return criterion / heat - prior, -np.concatenate(gradients, axis=None)

        found = minimize(minus_log_posterior, self._point.data, jac=True, method="L-BFGS-B").x
        self._point = RaveledVars(found, self._point.point_map_info)
