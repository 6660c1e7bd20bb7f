"""The likelihood of one support, and Metropolis steps on the grids of g and γ given it."""

import math

import numpy as np

from ewa_pymc.inference.vectors import weighted_dot
from ewa_pymc.runtime.jit import kernel, summing_kernel
from ewa_pymc.runtime.types import Array

_STEPS = 8


@kernel
def support_gram(rotated: Array, weights: Array, total: float, support: Array) -> Array:
    """The lower triangle of [Z_S, ỹ]ᵀW[Z_S, ỹ], with the empty support's Q, `total`, last."""
    k = len(support)
    gram = np.empty((k + 1, k + 1))
    for i in range(k + 1):
        row = rotated[support[i] if i < k else len(rotated) - 1]
        for j in range(min(i + 1, k)):
            gram[i, j] = weighted_dot(row, weights, rotated[support[j]])
    gram[k, k] = total
    return gram


@summing_kernel
def log_likelihood(gram: Array, slab: float, dof: int) -> float:
    """log(|gA|^−½ · Q^(−ν/2)). Q is the last pivot of the Cholesky factorisation."""
    k = len(gram) - 1
    lower, value = np.empty((k + 1, k + 1)), 0.0
    for i in range(k + 1):
        for j in range(i + 1):
            entry = gram[i, j]
            for m in range(j):
                entry -= lower[i, m] * lower[j, m]
            if j < i:
                lower[i, j] = entry / lower[j, j]
            elif i < k:
                lower[i, i] = math.sqrt(max(entry, 0.0) + 1 / slab)
                value -= math.log(lower[i, i] * math.sqrt(slab))
            else:
                value -= dof / 2 * math.log(max(entry, 1e-15 * gram[k, k]))
    return value


@kernel
def draw_variances(
    rotated: Array,
    shrinkage: Array,
    squares: Array,
    log_prior: Array,
    inflation: Array,
    slabs: Array,
    dof: int,
    support: Array,
    slab: int,
    level: int,
    rng: np.random.Generator,
) -> tuple[int, int, float]:
    """New positions of g (`slab`) and γ (`level`) on their grids, and log p(y, g, γ | S)."""
    gram = support_gram(rotated, shrinkage[level], squares[level, -1], support)
    current = log_prior[level] + log_likelihood(gram, slabs[slab], dof)
    for step in range(_STEPS):
        shift = (1 + int(3 * rng.random())) * (1 if rng.random() < 0.5 else -1)
        new_slab, new_level, hastings = slab, level, 0.0
        if step == 0:
            new_slab = int(len(slabs) * rng.random())
        elif step % 2 == 0:
            new_slab += shift
        elif step == 5:
            new_level += shift
        elif rng.random() < 0.5:  # to or from γ = 0
            new_level = 0 if level else 1 + int((len(log_prior) - 1) * rng.random())
            hastings = math.log(len(log_prior) - 1) * (-1 if level else 1)
        elif level:
            new_level = 1 + int((len(log_prior) - 1) * rng.random())
        if not 0 <= new_level < len(log_prior):
            continue
        if rng.random() < 0.75:  # a background takes over from σ², so g rises to keep gσ²
            new_slab += round(4 * math.log10(inflation[new_level] / inflation[level]))
        if not 0 <= new_slab < len(slabs) or (new_slab == slab and new_level == level):
            continue
        new_gram = gram
        if new_level != level:
            new_gram = support_gram(rotated, shrinkage[new_level], squares[new_level, -1], support)
        proposed = log_prior[new_level] + log_likelihood(new_gram, slabs[new_slab], dof)
        if math.log(rng.random()) < proposed - current + hastings:
            slab, level, gram, current = new_slab, new_level, new_gram, proposed
    return slab, level, current
