"""A Gibbs sampler over supports that redraws one slot from all the columns at once.

Each of L slots is empty or holds a column, so correlated columns trade places in one move. With k
other slots filled, and in the notation of `model` and `factor`, column j's odds against empty are

    o_j·(1 + k)/((p/4 + p − k − 1)(L − k))  ·  (1 + g·a_j)^−½ · (1 − t_j²/((a_j + 1/g)Q))^(−ν/2)

The first factor spreads a support's prior mass over its L!/(L − k)! arrangements. The odds are the
same for every empty slot, and are computed again only when the support has changed.
"""

import math

import numpy as np

from ewa_pymc.inference.supports.factor import append, drop_first, gram_row, solve_row
from ewa_pymc.inference.supports.variances import draw_variances
from ewa_pymc.inference.vectors import add_multiple, set_multiple
from ewa_pymc.runtime.jit import kernel, summing_kernel
from ewa_pymc.runtime.types import Array


@summing_kernel
def _column_shares(
    squares: Array,
    products: Array,
    odds: Array,
    support: Array,
    slab: float,
    dof: int,
    ratios: Array,
    shares: Array,
) -> float:
    """Write each column's share of Σ o_j·(Bayes factor), and return the log of that sum."""
    p, k, total = len(odds), len(support), max(squares[-1], 1e-300)
    if k == p:
        return -np.inf
    for j in range(p):
        explained = products[j] ** 2 / ((max(squares[j], 0.0) + 1 / slab) * total)
        ratios[j] = max(1 - explained, 1e-15)
    for j in support:
        ratios[j] = 1.0
    least = 1.0
    for j in range(p):
        least = min(least, ratios[j])
    # ν is an integer, and squaring vectorises where exp and log do not. The floor stops underflow.
    floor = math.exp(-600 / dof)
    for j in range(p):
        ratios[j] = shares[j] = max(least / ratios[j], floor)
    for bit in range(int(math.log2(dof)) - 1, -1, -1):
        if dof >> bit & 1:
            for j in range(p):
                shares[j] *= shares[j] * ratios[j]
        else:
            for j in range(p):
                shares[j] *= shares[j]
    for j in range(p):
        shares[j] = odds[j] * math.sqrt(shares[j] / (1 + slab * max(squares[j], 0.0)))
    for j in support:
        shares[j] = 0.0
    mass = 0.0
    for j in range(p):
        mass += shares[j]
    for j in range(p):
        shares[j] *= 1 / mass
    return math.log(mass) - dof / 2 * math.log(least)


@kernel
def _pick(shares: Array, uniform: float) -> int:
    chosen = 0
    for j in range(len(shares)):
        if shares[j] > 0:
            chosen, uniform = j, uniform - shares[j]
            if uniform < 0:
                break
    return chosen


@kernel
def _back_substitute(R: Array, values: Array) -> None:
    for i in range(len(values) - 1, -1, -1):
        for j in range(i + 1, len(values)):
            values[i] -= R[i, j] * values[j]
        values[i] /= R[i, i]


@kernel
def run_sweeps(
    rotated: Array,
    shrinkage: Array,
    all_squares: Array,
    all_products: Array,
    log_prior: Array,
    inflation: Array,
    slabs: Array,
    odds: Array,
    dof: int,
    rows: Array,
    places: Array,
    owners: Array,
    support: Array,
    state: Array,
    rng: np.random.Generator,
    members: Array,
    effects: Array,
    scalars: Array,
    inclusion: Array,
    coef: Array,
    residuals: Array,
) -> int:
    """Sweep until `members` is full or over half of the slots are, and return the sweeps done.

    `support` has L slots, with the filled ones first; `state` is |S| and the positions of g and γ.
    Each sweep writes a row of `members`, `effects` (a draw of β_S) and `scalars` (σ, |S|, γ's
    position, log p(y, g, γ | S)). It adds the slots' probabilities to `inclusion`, E[β] to `coef`,
    and W(ỹ − Z·E[β]) to γ's row of `residuals`.
    """
    p, slots = len(odds), len(support)
    k, slab, level = state[0], state[1], state[2]
    R, V = np.empty((slots, slots)), np.empty((slots, p + 1))
    squares, products = np.empty(p + 1), np.empty(p + 1)
    ratios, shares, log_mass = np.empty(p), np.empty((2, p)), np.empty(2)
    mean, residual = np.empty(slots), np.empty(rotated.shape[1])
    done = 0
    while done < len(members) and 2 * k <= slots:
        # Factorising afresh, in a random order, also clears the last sweep's rounding errors.
        weights, g, first_key = shrinkage[level], slabs[slab], level * p
        set_multiple(squares, 1.0, all_squares[level])
        set_multiple(products, 1.0, all_products[level])
        for i in range(k):
            other = i + int((k - i) * rng.random())
            column, support[other] = support[other], support[i]
            support[i] = column
            gram = gram_row(rotated, weights, column, rows, places, owners, first_key + column)
            solve_row(V, gram, squares, column, i, 1 / g)
            append(R, V, squares, products, column, i, 1 / g)

        # The support is a queue: a slot's column leaves at the front and its successor goes last.
        waiting, stale = k, True
        for slot in range(slots):
            filled, old = int(rng.random() * (slots - slot) < waiting), -1
            if filled:
                old = support[0]
                drop_first(R, V, squares, products, support, k)
                k, waiting = k - 1, waiting - 1
            if filled or stale:
                log_mass[filled] = _column_shares(
                    squares, products, odds, support[:k], g, dof, ratios, shares[filled]
                )
                stale = stale and filled == 1
            column = -1
            if k < p:
                against = (p / 4 + p - k - 1) * (slots - k) / (1 + k)
                chance = 1 / (1 + against * math.exp(-log_mass[filled]))
                add_multiple(inclusion, chance, shares[filled])
                if rng.random() < chance:
                    column = _pick(shares[filled], rng.random())
            if column >= 0:
                if column != old:
                    key = first_key + column
                    gram = gram_row(rotated, weights, column, rows, places, owners, key)
                    solve_row(V, gram, squares, column, k, 1 / g)
                append(R, V, squares, products, column, k, 1 / g)
                support[k] = column
                k += 1
            stale = stale or column != old

        sigma = math.sqrt(max(squares[p], 1e-300) / (2 * rng.standard_gamma(dof / 2)))
        for i in range(k):
            members[done, i], mean[i] = support[i], V[i, p]
            effects[done, i] = V[i, p] + sigma * rng.standard_normal()
        _back_substitute(R, mean[:k])
        _back_substitute(R, effects[done, :k])
        set_multiple(residual, 1.0, rotated[p])
        for i in range(k):
            coef[support[i]] += mean[i]
            add_multiple(residual, -mean[i], rotated[support[i]])
        for i in range(len(residual)):
            residuals[level, i] += weights[i] * residual[i]
        scalars[done, 0], scalars[done, 1], scalars[done, 2] = sigma, k, level

        slab, level, scalars[done, 3] = draw_variances(
            rotated,
            shrinkage,
            all_squares,
            log_prior,
            inflation,
            slabs,
            dof,
            support[:k],
            slab,
            level,
            rng,
        )
        done += 1
    state[0], state[1], state[2] = k, slab, level
    return done
