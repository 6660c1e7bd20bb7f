"""BLAS's matrix products, added in place and on slices. numba's `np.dot` can do neither."""

from ewa_pymc.runtime.blas import AS_IS, TRANSPOSED, call_blas
from ewa_pymc.runtime.jit import kernel
from ewa_pymc.runtime.types import Array

# Up to this many multiplications, OpenBLAS's AVX-512 kernels skip copying the factors.
_SMALL = 10**6
_LEAST_ROWS = 48  # of a piece: with fewer, the kernels that do copy would spend their time on it


@kernel
def _pitch(matrix: Array) -> int:
    """BLAS's leading dimension. The stride of a single row may be anything."""
    return max(matrix.strides[0] // matrix.itemsize, matrix.shape[1], 1)


@kernel
def product(out: Array, kept: float, sign: float, a: Array, transposed: bool, b: Array) -> None:
    """out = kept·out + sign·a·b, or with aᵀ for a. Each row must be contiguous, and `b` not empty.

    BLAS counts by columns, so it is asked for the transpose of it all.
    """
    if b.ndim == 1:
        form, (rows, columns) = AS_IS if transposed else TRANSPOSED, a.shape
        call_blas("gemv", (form, columns, rows, sign, a, _pitch(a), b, 1, kept, out, 1))
    else:
        form, (depth, width) = TRANSPOSED if transposed else AS_IS, b.shape
        piece = _SMALL // b.size // 6 * 6  # the kernels take six rows at a time
        piece = piece if piece >= _LEAST_ROWS else max(len(out), 1)
        for low in range(0, len(out), piece):
            part = a[:, low : low + piece] if transposed else a[low : low + piece, :]
            sizes = AS_IS, form, width, min(piece, len(out) - low), depth
            factors = sign, b, _pitch(b), part, _pitch(a)
            call_blas("gemm", (*sizes, *factors, kept, out[low:], _pitch(out)))
