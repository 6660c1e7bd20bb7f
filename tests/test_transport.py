"""The transport is an exact change of variables, and reports its own derivatives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from truth import regression, with_copies

import ewa_pymc as ewa
from ewa_pymc.inference.ep.propagation import cavities_at, expectation_propagation
from ewa_pymc.inference.samplers.draws import plan_run
from ewa_pymc.inference.samplers.nuts import sample_transported, transported_draws
from ewa_pymc.inference.transport.batch import push_batch, tails_at
from ewa_pymc.inference.transport.build import transport_for_nuts, transport_for_weights
from ewa_pymc.inference.transport.density import log_density, pullback, push
from ewa_pymc.inference.transport.triangular import BOUND, EXACT, NORMAL, STEEP, TRUNCATED
from ewa_pymc.inference.true_loss import kernel_arguments
from ewa_pymc.losses.least_squares import LeastSquares

GAUSSIAN = kernel_arguments(None)

PROBLEMS = {
    "wide and cold": (*regression(40, 300), 0.4, 1 / 300),
    "wide and warm": (*regression(20, 70), 0.3, 1.0),
    "for weights": (*regression(37, 200), 0.3, 1e-3, True),
    "tall": (*regression(60, 9), 0.1, 0.1),
    "copies": (*with_copies(1e-3, groups=4, copies=4, n=40, p=45)[:2], 0.2, 0.005),
}


def build(X, y, lam, temperature, for_weights=False):
    """EP's answer for θ = β/√T at σ = 1, and a transport built on it."""
    X, y, unit = (X - X.mean(0)) / X.std(0), y - y.mean(), np.sqrt(temperature)
    mode = ewa.fit(X, y, lam, temperature=0, sigma=1.0).coef / unit
    b = np.full(X.shape[1], len(y) * lam / unit)
    if len(X) > X.shape[1]:
        basis, X = np.linalg.qr(X)
        y = y @ basis
    problem = LeastSquares(X.T.copy(), y / unit, b, np.sum(X**2, axis=0))
    ep = expectation_propagation(problem, cavities_at(problem, mode))
    transport = (transport_for_weights if for_weights else transport_for_nuts)(ep)
    return ep, transport, transport.arrays


def differences(function, point, step=1e-5):
    moves = step * np.eye(len(point))
    return np.array([(function(point + d) - function(point - d)) / (2 * step) for d in moves])


def test_the_problems_here_reach_every_kind_of_step():
    mappings = [build(*problem)[1].mapping for problem in PROBLEMS.values()]
    assert {kind for mapping in mappings for kind in mapping.kinds} == {
        EXACT,
        STEEP,
        NORMAL,
        TRUNCATED,
        BOUND,
    }
    assert any(mapping.inactive.size for mapping in mappings)


@pytest.mark.parametrize("name", PROBLEMS)
def test_density_is_the_literal_one_plus_the_log_jacobian(name):
    ep, _, arrays = build(*PROBLEMS[name])
    columns, y, b, _ = ep.problem
    start, gaps = np.zeros(len(y)), []
    for z in np.random.default_rng(0).standard_normal((3, len(b))):
        theta, log_jacobian = push(z, start, *arrays)
        jacobian = differences(lambda point: push(point, start, *arrays)[0], z)
        assert np.linalg.slogdet(jacobian) == pytest.approx((1, log_jacobian), abs=1e-4)
        literal = -np.sum((y - theta @ columns) ** 2) / 2 - b @ abs(theta)
        gaps.append(log_density(z, GAUSSIAN, *arrays)[0] - literal - log_jacobian)
    assert np.ptp(gaps) < 1e-7


@pytest.mark.parametrize("name", PROBLEMS)
def test_gradients_match_finite_differences(name):
    _, transport, arrays = build(*PROBLEMS[name])
    rng = np.random.default_rng(1)
    z, cotangent = rng.standard_normal((2, PROBLEMS[name][0].shape[1]))
    start = rng.standard_normal(transport.rows)
    expected = differences(lambda point: log_density(point, GAUSSIAN, *arrays)[0], z)
    np.testing.assert_allclose(log_density(z, GAUSSIAN, *arrays)[1], expected, atol=1e-4, rtol=1e-4)

    def objective(z, start):
        theta, log_jacobian = push(z, start, *arrays)
        return cotangent @ theta + 0.7 * log_jacobian

    by_z, by_start = pullback(cotangent, 0.7, z, start, *arrays)
    np.testing.assert_allclose(by_z, differences(lambda v: objective(v, start), z), 1e-4, 1e-4)
    np.testing.assert_allclose(by_start, differences(lambda v: objective(z, v), start), 1e-4, 1e-4)


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_batch_maps_and_weighs_as_single_draws_do(name):
    ep, transport, arrays = build(*PROBLEMS[name])
    z = 1.3 * np.random.default_rng(2).standard_normal((150, len(ep.a)))
    expected = np.array([push(row, np.zeros(transport.rows), *arrays)[0] for row in z])
    found = transported_draws(transport, z[None])
    assert (abs(found - expected) < 1e-9 * expected.std(axis=0)).all()
    log_weights = push_batch(transport, tails_at(transport, z)).log_weights
    assert (
        np.ptp(log_weights - [log_density(row, GAUSSIAN, *arrays)[0] + row @ row / 2 for row in z])
        < 1e-8
    )


def test_arrays_of_the_wrong_size_are_refused():
    _, transport, arrays = build(*PROBLEMS["tall"])
    for z, start in ((8, 9), (9, 8)):
        with pytest.raises(ValueError, match="transport's size"):
            push(np.zeros(z), np.zeros(start), *arrays)
    with pytest.raises(ValueError, match="this many coefficients"):
        sample_transported(transport, ["a", "b"], plan_run(10, 1, 0, False), 10, {})


@given(
    n=st.integers(4, 30),
    p=st.integers(3, 60),
    log_lam=st.floats(-1.5, 0.5),
    log_temperature=st.floats(-9, 0),
    seed=st.integers(0, 999),
)
def test_the_transported_posterior_is_near_a_standard_normal(n, p, log_lam, log_temperature, seed):
    arrays = build(*regression(n, p, seed=seed), 10**log_lam, 10**log_temperature)[2]
    draws = np.random.default_rng(seed).standard_normal((21, p))
    misses = [np.mean((log_density(z, GAUSSIAN, *arrays)[1] + z) ** 2) for z in draws]
    assert np.median(misses) < 0.25
