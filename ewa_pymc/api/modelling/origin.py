"""What `build_model` leaves in a model, and whether the model is still as it was built."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ewa_pymc.data.dataset import Data
from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.selection.settings import Choice

if TYPE_CHECKING:
    import pymc as pm


@dataclass
class Origin:
    """What `build_model` leaves in a model."""

    data: Data
    choice: Choice
    transport: Transport | None
    prefix: str  # that a named model gives its variables
    start: dict[str, Any]  # where the enclosing model's variables put the offset at its mode
    variables: set[tuple[str, str]] = field(default_factory=set)


def density_variables(model: "pm.Model") -> set[tuple[str, str]]:
    """All that makes up the density, and `beta`, by kind and name."""
    kinds = ("free_RVs", "observed_RVs", "potentials", "deterministics")
    return {(kind, variable.name) for kind in kinds for variable in getattr(model, kind)}


def origin_of(model: Any) -> Origin | None:
    """Also refuses a model that counts y twice."""
    import pymc as pm

    from ewa_pymc.model.origin import origins
    from ewa_pymc.model.posterior import refuse_repeated_response

    if not isinstance(model, pm.Model):
        raise ValueError(f"model must be a PyMC model, not {type(model).__name__}.")
    found = origins(model)
    for origin in found:
        refuse_repeated_response(model, origin.data.response.values, origin.data.kept)
    return found[0] if len(found) == 1 else None


def is_unchanged(model: "pm.Model", origin: Origin) -> bool:
    """Whether the model is still exactly the posterior that it was built for."""
    return origin.variables == density_variables(model)
