"""An offset that depends on the user's own variables, such as group intercepts.

When cold, the posterior is far narrower than the offset's prior, and a transport built at the
prior's centre would be useless. So it is built at the joint mode, and follows the offset
from there.
"""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.blocking import DictToArrayBijection, RaveledVars
from scipy.optimize import minimize

from ewa_pymc.inference.lasso import lasso
from ewa_pymc.problem.standardized import Problem
from ewa_pymc.problem.target import Target
from ewa_pymc.runtime.types import Array


def project(problem: Problem, values: Any) -> tuple[Any, Any]:
    """An array or tensor over the user's rows, treated as the problem treats y.

    Returns its counterpart of `response`, and the same before any compression.
    """
    weights = problem.data.row_weights
    weighted = (values - float(problem.fit_intercept) * (values @ (weights / problem.n))) * np.sqrt(
        weights
    )
    return weighted if problem.rotation is None else weighted @ problem.rotation, weighted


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

    def move_to_mode(self, target: Target) -> None:
        """Move to the joint mode, β profiled out. `target` is for y less the current `value`."""
        problem, reference = target.problem, self.value
        response, coef = project(problem, problem.data.y)[1], np.zeros(len(problem.columns))

        def minus_log_posterior(flat: Array) -> tuple[float, Array]:
            variables = self._variables(flat)
            inside, weighted = project(problem, self._value(*variables) - reference)
            moved = replace(problem, response=problem.response - inside)
            coef[:] = lasso(moved, target.lam, coef)
            residual = (
                response - weighted - project(problem, problem.data.X @ problem.to_user(coef))[1]
            )
            criterion = residual @ residual / 2 + problem.n * target.lam * problem.factors @ abs(
                coef
            )
            pull = residual * np.sqrt(problem.data.row_weights) / target.unit**2
            prior, *gradients = self._prior(pull, *variables)
            return criterion / target.unit**2 - prior, -np.concatenate(gradients, axis=None)

        mode = minimize(minus_log_posterior, self._point.data, jac=True, method="L-BFGS-B").x
        self._point = RaveledVars(mode, self._point.point_map_info)
