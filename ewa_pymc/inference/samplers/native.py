"""The transported density as a nutpie model made of C callbacks, which are cached on disk.

Python callbacks would make the chains queue for the GIL at every gradient.
"""

from typing import Any

import numpy as np
from numba import carray, float64, int64, types, uint64
from nutpie.compile_pymc import CompiledPyMCModel

from ewa_pymc.inference.transport.density import log_density
from ewa_pymc.inference.transport.layout import Transport
from ewa_pymc.inference.transport.triangular import PANEL, PARAMETER_ROWS
from ewa_pymc.inference.true_loss import kernel_arguments
from ewa_pymc.runtime.jit import c_callback, inlined

_DOUBLES, _ADDRESSES = types.CPointer(float64), types.CPointer(types.voidptr)
_DIVERGED = 4  # nutpie takes a positive status for a divergence, and a negative one for a crash


@inlined
def _sizes(at: Any) -> Any:
    return carray(at[0], 7, np.int64)


@c_callback(int64(uint64, _DOUBLES, _DOUBLES, _DOUBLES, _ADDRESSES))
def _logp(size: int, z: Any, gradient: Any, value: Any, at: Any) -> int:
    """`at` holds the addresses of the arrays that `native_model` lists."""
    inactive, all_rows, steps, rows, kind, depth, n = _sizes(at)
    value[0], found = log_density(
        carray(z, size),
        (kind, carray(at[10], (depth, n), np.float64), carray(at[11], (all_rows, n), np.float64)),
        carray(at[1], steps + inactive, np.int64),
        carray(at[2], steps + inactive, np.float64),
        carray(at[3], (inactive, all_rows), np.float64),
        carray(at[4], (steps, rows), np.float64),
        carray(at[5], (steps, rows), np.float64),
        carray(at[6], (steps, PANEL), np.float64),
        carray(at[7], (PARAMETER_ROWS, steps + inactive), np.float64),
        carray(at[8], steps, np.int64),
        carray(at[9], steps, np.int64),
    )
    finite = np.isfinite(value[0])
    for j in range(size):
        gradient[j] = found[j]
        finite &= np.isfinite(found[j])
    return 0 if finite else _DIVERGED


@c_callback(int64(uint64, uint64, _DOUBLES, _DOUBLES, _ADDRESSES))
def _record(size: int, _size: int, z: Any, out: Any, _at: Any) -> int:
    for j in range(size):
        out[j] = z[j]
    return 0


def native_model(transport: Transport, names: list[str]) -> CompiledPyMCModel:
    """A model of `z`, with a coordinate for each name."""
    mapping, size = transport.mapping, len(names)
    (inactive, all_rows), (steps, rows) = mapping.inactive.shape, mapping.x.shape
    kind, table, to_eta = kernel_arguments(transport.true_loss)
    sizes = np.array([inactive, all_rows, steps, rows, kind, *table.shape], np.int64)
    arrays = [sizes, *transport.arrays, table, to_eta.reshape(all_rows, -1)]
    total, whole = steps + inactive, np.int64
    expected = [((7,), whole), ((total,), whole), ((total,), float), ((inactive, all_rows), float)]
    expected += [((steps, width), float) for width in (rows, rows, PANEL)]
    expected += [((PARAMETER_ROWS, total), float), ((steps,), whole), ((steps,), whole)]
    expected += [(table.shape, float), ((all_rows, table.shape[1]), float)]
    if (
        [(array.shape, array.dtype) for array in arrays] != expected
        or not all(array.flags.c_contiguous for array in arrays)
        or size != transport.coefficient.max() + 1
    ):
        raise ValueError("The transport is not laid out for NUTS on this many coefficients.")
    return CompiledPyMCModel(
        dims={"z": ("coordinate",)},
        compiled_logp_func=_logp,
        compiled_expand_func=_record,
        initial_point_func=lambda seed: np.random.default_rng(seed).uniform(-1, 1, size),
        shared_data={str(k): array for k, array in enumerate(arrays)},  # keeps them alive
        shared_var_keys={},
        user_data=np.array([array.ctypes.data for array in arrays], np.uintp),
        n_expanded=size,
        shape_info=(["z"], None, [(size,)]),
        logp_func=None,
        expand_func=None,
        _n_dim=size,
        _shapes={"z": (size,)},
        _coords={"coordinate": names},
    )
