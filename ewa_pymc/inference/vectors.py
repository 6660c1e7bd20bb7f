"""Loops over vectors for the kernels, in which NumPy's expressions would allocate temporaries."""

from ewa_pymc.runtime.jit import inlined, kernel, summing_kernel
from ewa_pymc.runtime.types import Array


@summing_kernel
def weighted_dot(left: Array, weights: Array, right: Array) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += left[i] * weights[i] * right[i]
    return total


@inlined
def add_multiple(target: Array, factor: float, source: Array) -> None:
    """Add factor·source to the start of `target`."""
    for j in range(len(source)):
        target[j] += factor * source[j]


@kernel
def set_multiple(target: Array, factor: float, source: Array) -> None:
    for j in range(len(target)):
        target[j] = factor * source[j]
