"""The transport as a PyTensor operation, whose body and gradient are the cached numba kernels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numba import types
from pytensor.gradient import DisconnectedType, grad_undefined
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

from ewa_pymc.inference.transport.density import pullback, push
from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.model.opaque import opaque


class Push(Op):
    """(z, first residual, the transport's arrays) → (coefficients, log Jacobian)."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [inputs[0].type(), pt.dscalar()])

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: Any) -> None:
        for cell, value in zip(
            output_storage, push(*map(np.ascontiguousarray, inputs)), strict=True
        ):
            cell[0] = np.asarray(value)

    def infer_shape(self, *arguments: Any) -> list[Any]:
        return [arguments[-1][0], ()]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Any) -> list[Any]:
        given = [
            pt.zeros_like(output) if isinstance(cotangent.type, DisconnectedType) else cotangent
            for output, cotangent in zip(outputs, cotangents, strict=True)
        ]
        fixed = [grad_undefined(self, i, inputs[i]) for i in range(2, len(inputs))]
        return [*Pull().make_node(*given, *inputs).outputs, *fixed]


class Pull(Op):
    """(both cotangents, Push's inputs) → the gradients in z and the first residual."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [inputs[2].type(), inputs[3].type()])

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: Any) -> None:
        by_coefficient, weight, *rest = map(np.ascontiguousarray, inputs)
        for cell, value in zip(
            output_storage, pullback(by_coefficient, weight[0], *rest), strict=True
        ):
            cell[0] = value

    def infer_shape(self, *arguments: Any) -> list[Any]:
        return list(arguments[-1][2:4])


_VECTOR, _MATRIX, _INTEGERS = types.float64[::1], types.float64[:, ::1], types.int64[::1]
_MAPPING = types.StarArgTuple((_MATRIX,) * 5 + (_INTEGERS,) * 2)
_PUSH_ARGUMENTS = (_VECTOR, _VECTOR, _INTEGERS, _VECTOR, _MAPPING)


@numba_njit
def _packed(z: Any, start: Any, index: Any, scale: Any, mapping: Any) -> Any:
    """PyTensor does not promise contiguous arrays, and the kernels need them."""
    pack = np.ascontiguousarray
    arrays = (
        pack(mapping[0]),
        pack(mapping[1]),
        pack(mapping[2]),
        pack(mapping[3]),
        pack(mapping[4]),
        pack(mapping[5]),
        pack(mapping[6]),
    )
    return pack(z), pack(start), pack(index), pack(scale), arrays


@register_funcify_default_op_cache_key(Push)
def _push_in_numba(op: Push, **_: Any) -> Any:
    call, checksum = opaque(push, _PUSH_ARGUMENTS)

    @numba_njit
    def body(z: Any, start: Any, index: Any, scale: Any, *mapping: Any) -> Any:
        coefficients, log_jacobian = call(_packed(z, start, index, scale, mapping))
        return coefficients, np.asarray(log_jacobian)

    return body, checksum


@register_funcify_default_op_cache_key(Pull)
def _pull_in_numba(op: Pull, **_: Any) -> Any:
    call, checksum = opaque(pullback, (_VECTOR, types.float64, *_PUSH_ARGUMENTS))

    @numba_njit
    def body(
        by: Any, weight: Any, z: Any, start: Any, index: Any, scale: Any, *mapping: Any
    ) -> Any:
        return call(
            (np.ascontiguousarray(by), weight.item(), *_packed(z, start, index, scale, mapping))
        )

    return body, checksum


def transported(transport: Transport, z: Any, start: Any) -> list[Any]:
    """The symbolic coefficients, in the target's units, and the log Jacobian.

    `start` is how far the response lies from the one that the transport was built for.
    """
    # Constants: nutpie takes seconds to compile the unpacking of each shared variable.
    arrays = map(pt.as_tensor, (start, *transport.arrays))
    return Push().make_node(z, *arrays).outputs
