"""`build_model`: π_T as a PyMC model, alone or inside the user's own."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ewa_pymc.api.fitting.draws import (
    coordinate_names,
)
from ewa_pymc.api.inputs import pose
from ewa_pymc.api.modelling.origin import Origin, density_variables
from ewa_pymc.data.dataset import Data
from ewa_pymc.inference.transport.build import transport_for_nuts
from ewa_pymc.losses.regression import Regression
from ewa_pymc.runtime.progress import progress_when_slow
from ewa_pymc.runtime.threads import serial_blas
from ewa_pymc.selection.settings import Choice, choose

if TYPE_CHECKING:
    import pymc as pm

    from ewa_pymc.model.offset import SymbolicOffset


_MOST_OFFSET_ROUNDS = 5
_SETTLED = 0.02  # a relative change of λ and σ that is not worth another round


def _at_joint_mode(
    data: Data, regression: Regression, offset: "SymbolicOffset", settings: tuple[Any, ...]
) -> Choice:
    """The default settings depend on the offset, and its mode on them, so take turns."""
    choice = choose(regression, *settings)
    for _ in range(_MOST_OFFSET_ROUNDS):
        before = choice.solution.posterior
        offset.move_to_mode(choice.solution, data.kept)
        choice = choose(replace(regression, offset=offset.value[data.kept]), *settings)
        now = choice.solution.posterior
        if np.allclose((before.lam, before.sigma), (now.lam, now.sigma), _SETTLED, 0):
            break
    return choice


@serial_blas()
def build_model(
    X: Any,
    y: Any,
    lam: float | str | None = None,
    temperature: float | str | None = None,
    sigma: float | None = None,
    *,
    reparameterize: bool = True,
    standardize: bool = True,
    fit_intercept: bool = True,
    penalty_factor: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    family: str | None = None,
    offset: Any = None,
    impute: bool = False,
) -> "pm.Model":
    """Build π_T as a PyMC model: ``beta`` by ``feature``, and potentials that hold −V(β)/T.

    The model works with `sample` and with ``pm.sample``, and can be extended in a ``with`` block.
    Called inside a ``with pm.Model()`` block, it adds its variables to that model and returns it.
    The potentials hold y's loss, so an observed variable that repeats y is refused.

    Parameters
    ----------
    X, y, lam, temperature, sigma
        As in `fit`, with the same defaults. The temperature must be positive.
    reparameterize : bool
        If True, the free variable is ``z``, which is nearly standard normal, and ``beta`` is a
        function of it. If False, ``beta`` itself is free; NUTS then fails at T ≈ 1/p.
    standardize, fit_intercept, penalty_factor, sample_weight, groups, family, impute
        As in `fit`.
    offset : array-like or tensor of shape (n,), optional
        Part of the linear predictor. It may depend on the enclosing model's variables, such as
        group intercepts. Their priors are not tempered, so T is then 1 by default. Predictions
        need the new rows' offset.

    Returns
    -------
    pymc.Model
    """
    import pymc as pm
    from pytensor.graph import Variable

    from ewa_pymc.model.offset import SymbolicOffset
    from ewa_pymc.model.posterior import add_posterior, refuse_repeated_response

    if isinstance(temperature, int | float) and temperature == 0:
        raise ValueError("temperature must be positive to build a model; fit handles T = 0.")
    enclosing = pm.Model.get_context(error_if_none=False)
    is_symbolic = isinstance(offset, Variable)
    if is_symbolic and (enclosing is None or not enclosing.root.free_RVs):
        raise ValueError("A symbolic offset needs build_model to be called inside its own model.")
    data, regression = pose(
        X,
        y,
        family=family,
        sigma=sigma,
        standardize=standardize,
        fit_intercept=fit_intercept,
        penalty_factor=penalty_factor,
        sample_weight=sample_weight,
        groups=groups,
        offset=None if is_symbolic else offset,
        impute=impute,
    )
    model = pm.Model() if enclosing is None else enclosing
    refuse_repeated_response(model, data.response.values, data.kept)

    shift, start = None, {}
    if is_symbolic:
        symbolic = SymbolicOffset(model.root, offset, len(data.kept))
        regression = replace(regression, offset=symbolic.value[data.kept])
        # When cold, the loss would outweigh the priors of the user's variables p times over.
        settings = lam, 1.0 if temperature is None else temperature, sigma
        choice = _at_joint_mode(data, regression, symbolic, settings)
        if temperature is None:
            choice.reasons["temperature"] = "1, since the offset depends on the model's variables."
        data, start = replace(data, offset=symbolic.value[data.kept]), symbolic.point
        shift = offset[np.flatnonzero(data.kept)] - data.offset
    else:
        with progress_when_slow("Building the model", shown=True):
            choice = choose(regression, lam, temperature, sigma)

    solution = choice.solution
    assert solution.ep is not None
    transport = transport_for_nuts(solution.ep, offset=is_symbolic) if reparameterize else None
    origin, theirs = (
        Origin(data, choice, transport, model.name_for(""), start),
        density_variables(model),
    )
    with model:
        add_posterior(
            data, solution, transport, coordinate_names(data, solution.posterior), shift, origin
        )
    origin.variables = set() if is_symbolic else density_variables(model) - theirs
    return model
