"""Whether `fit.mcse` is honest, and whether both samplers get copied columns right."""

import numpy as np

import ewa_pymc as ewa
from benchmarks import gibbs
from benchmarks.contenders import settled
from benchmarks.problems import Case
from ewa_pymc.inference.diagnostics.chains import chain_statistics
from ewa_pymc.inference.samplers.draws import user_units
from ewa_pymc.inference.samplers.importance import importance_sample
from ewa_pymc.runtime.threads import serial_blas

_SEEDS = 50
_SWEEPS = 240_000  # so that the reference errs by under 0.015 sd


def calibration(cases: list[Case]) -> None:
    """Against a run 100 times as long, with another seed."""
    for case in cases:
        ep = settled(case).approximation
        long = importance_sample(ep, 400_000, 0, np.random.default_rng(_SEEDS)).estimate
        truth = long.mean * user_units(ep.target)
        for method in ("importance", "nuts"):
            scores, sizes, retried = [], [], 0
            for seed in range(_SEEDS):
                fit = ewa.fit(*case.arguments, method, seed=seed, progressbar=False)
                scores.append((fit.coef - truth) / fit.mcse)
                sizes.append(fit.mcse / fit.sd)
                retried += bool(fit.diagnostics.history)
            squares, free = np.square(scores), np.array(sizes) > 1.1 * 3 / 4000
            print(
                f"{case.name:18}{method:11} rms of error/mcse {squares.mean() ** 0.5:.2f}, above "
                f"the floor {np.mean(squares[free]) ** 0.5:.2f}, worst coefficient "
                f"{squares.mean(axis=0).max() ** 0.5:.2f}; median mcse {np.median(sizes):.4f} sd; "
                f"{retried} retried",
                flush=True,
            )


def _with_copies(noise: float, cold: bool) -> tuple[Case, np.ndarray]:
    rng = np.random.default_rng(0)
    X, signs = rng.standard_normal((100, 200)), rng.choice([-1.0, 1.0], 50)
    y = X[:, :10] @ rng.uniform(1, 2, 10) + rng.standard_normal(100)
    X[:, :50] = signs * np.repeat(X[:, :10], 5, axis=1) + noise * rng.standard_normal((100, 50))
    return Case(f"noise {noise:g}", X, y, 0.2, 1 / 200 if cold else 1.0, 1.0), signs


@serial_blas()
def _by_block_gibbs(case: Case, signs: np.ndarray) -> tuple[np.ndarray, float]:
    """The mean and its largest error. Alone, block Gibbs would take hours to cross the ridges, so
    it is interleaved with Metropolis steps that share out a pair of copies' total afresh."""
    cell, rng = settled(case), np.random.default_rng(0)
    columns, y, b = cell.target.problem.columns, cell.target.y, cell.target.b
    theta, draws = cell.lasso / cell.target.unit, np.empty((_SWEEPS, len(b)))
    for row in range(_SWEEPS):
        gibbs.block(columns, y, b, theta, draws[row : row + 1], 1, rng)
        first = np.arange(0, 50, 5) + rng.integers(5, size=10)
        second = first // 5 * 5 + (first + rng.integers(1, 5, size=10)) % 5
        residual = y - theta @ columns
        for j, k, share, chance in zip(first, second, *rng.random((2, 10)), strict=True):
            one, other = signs[j] * theta[j], signs[k] * theta[k]
            move = share * (one + other) - one  # uniform on the segment, so symmetric
            change = move * (signs[j] * columns[j] - signs[k] * columns[k])
            if min(one, other) > 0 and np.log(chance) < change @ (residual - change / 2):
                theta[j], theta[k] = theta[j] + signs[j] * move, theta[k] - signs[k] * move
                residual -= change
    draws = draws[_SWEEPS // 20 :: 4] * user_units(cell.target)
    return draws.mean(axis=0), chain_statistics(draws[None]).ess_mean.min() ** -0.5


def copies() -> None:
    """Ten groups of five. Exact copies against each other, and near ones against block Gibbs."""
    for noise in (0, 1e-6, 1e-3):
        for cold in (True, False):
            case, signs = _with_copies(noise, cold)
            truth, error = _by_block_gibbs(case, signs) if noise else (None, 0)
            for method in ("importance", "nuts"):
                fit = ewa.fit(*case.arguments, method, seed=1, progressbar=False)
                if not noise:
                    shares = (fit.coef[:50] * signs).reshape(10, 5).mean(axis=1)
                    truth = np.r_[signs * np.repeat(shares, 5), fit.coef[50:]]
                print(
                    f"{case.name:12} T = {case.temperature:<6g}{method:11} by {fit.method}, "
                    f"ok={fit.diagnostics.ok}, {len(fit.diagnostics.history)} retries, worst gap "
                    f"{np.max(abs(fit.coef - truth) / fit.sd):.3f} sd (Gibbs's error {error:.3f})",
                    flush=True,
                )
