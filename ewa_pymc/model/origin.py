"""Keep what a model was built from inside its graph, where copies of the model keep it too.

``Model.copy`` and ``pm.do`` rebuild every variable and drop the model's attributes, but they reuse
the graph's constants.
"""

from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors


def with_origin(expression: Any, origin: object) -> Any:
    """`expression`, plus a zero that carries `origin`."""
    zero = pt.constant(0.0, dtype="float64")
    zero.tag.ewa_origin = origin
    return expression + zero


def origins(model: pm.Model) -> list[Any]:
    """Those that the model's potentials carry."""
    tags = (variable.tag for variable in ancestors(model.potentials))
    return [tag.ewa_origin for tag in tags if hasattr(tag, "ewa_origin")]
