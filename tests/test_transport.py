"""The transport is an exact change of variables, and reports its own derivatives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from truth import log_posterior, regression, with_copies

from ewa_pymc.data.dataset import read_data
from ewa_pymc.inference.transport.batch import Batch, draw_batch
from ewa_pymc.inference.transport.build import transport_for_nuts, transport_for_weights
from ewa_pymc.inference.transport.density import log_density, pull, push
from ewa_pymc.inference.transport.scan import BUDGET, DELTA, EXACT, NORMAL, STEEP, WALLED
from ewa_pymc.inference.transport.writer import Writer, write_drawn, write_replayed
from ewa_pymc.problem.standardized import standardized
from ewa_pymc.runtime.uniform import fill_rows
from ewa_pymc.selection.cell import solve_cell

PROBLEMS = {
    "wide and cold": (*regression(40, 300), 0.4, 1 / 300),
    "wide and warm": (*regression(20, 70), 0.3, 1.0),
    "for weights": (*regression(37, 200), 0.3, 1e-3, True),
    "tall": (*regression(60, 9), 0.1, 0.1),
    "copies": (*with_copies(1e-3, groups=4, copies=4, n=40, p=45)[:2], 0.2, 0.005),
}


def build(X, y, lam, temperature, for_weights=False):
    cell = solve_cell(standardized(read_data(X, y)), lam, temperature, 1.0)
    builder = transport_for_weights if for_weights else transport_for_nuts
    transport = builder(cell.approximation)
    return cell.target, transport, transport.arrays


def differences(function, point, step=1e-5):
    moves = step * np.eye(len(point))
    return np.array([(function(point + d) - function(point - d)) / (2 * step) for d in moves])


def test_the_problems_here_reach_every_kind_of_step():
    scans = [build(*problem)[1].scan for problem in PROBLEMS.values()]
    assert {kind for scan in scans for kind in scan.kinds} == {EXACT, STEEP, NORMAL, WALLED, BUDGET}
    assert len(scans[0].leading) > 200
    assert scans[0].x.shape[1] < scans[0].leading.shape[1]  # the rows were rotated
    assert scans[-1].leading.size  # beside walls
    assert any(scan.reach[-1] < scan.reach[0] for scan in scans)
    assert np.bincount(scans[1].block_end)[33:].max() > 1


@pytest.mark.parametrize("name", PROBLEMS)
def test_density_is_the_literal_one_plus_the_log_jacobian(name):
    X, y, lam, temperature, *for_weights = PROBLEMS[name]
    X, y = (X - X.mean(0)) / X.std(0), y - y.mean()
    target, transport, arrays = build(X, y, lam, temperature, *for_weights)
    start, gaps = np.zeros(transport.scan.leading.shape[1]), []
    for z in np.random.default_rng(0).standard_normal((3, X.shape[1])):
        theta, log_jacobian = push(z, start, *arrays)
        jacobian = differences(lambda point: push(point, start, *arrays)[0], z)
        assert np.linalg.slogdet(jacobian) == pytest.approx((1, log_jacobian), abs=1e-4)
        literal = log_posterior(theta * target.unit, X, y, lam, temperature, 1.0)
        gaps.append(log_density(z, *arrays)[0] - literal - log_jacobian)
    assert np.ptp(gaps) < 1e-7


@pytest.mark.parametrize("name", PROBLEMS)
def test_gradients_match_finite_differences(name):
    _, transport, arrays = build(*PROBLEMS[name])
    rng = np.random.default_rng(1)
    z, cotangent = rng.standard_normal((2, PROBLEMS[name][0].shape[1]))
    start = rng.standard_normal(transport.scan.leading.shape[1])
    expected = differences(lambda point: log_density(point, *arrays)[0], z)
    np.testing.assert_allclose(log_density(z, *arrays)[1], expected, atol=1e-4, rtol=1e-4)

    def objective(z, start):
        theta, log_jacobian = push(z, start, *arrays)
        return cotangent @ theta + 0.7 * log_jacobian

    by_z, by_start = pull(cotangent, 0.7, z, start, *arrays)
    np.testing.assert_allclose(by_z, differences(lambda v: objective(v, start), z), 1e-4, 1e-4)
    np.testing.assert_allclose(by_start, differences(lambda v: objective(z, v), start), 1e-4, 1e-4)


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_batch_maps_as_single_draws_do(name):
    _, transport, arrays = build(*PROBLEMS[name])
    z = 1.3 * np.random.default_rng(2).standard_normal((50, PROBLEMS[name][0].shape[1]))
    expected = np.array(
        [push(row, np.zeros(transport.scan.leading.shape[1]), *arrays)[0] for row in z]
    )
    batch, found, tails = Batch(transport, 64), np.empty_like(z), transport.tails(z)
    writer = Writer.of(transport, np.ones(z.shape[1]))
    write_replayed(writer, tails, batch.replay(tails).tape[DELTA], found)
    assert (abs(found - expected) < 1e-9 * expected.std(axis=0)).all()


@pytest.mark.parametrize("name", ["for weights", "copies"])
def test_written_draws_are_those_that_were_weighed(name):
    target, transport, arrays = build(*PROBLEMS[name])
    size, key, chosen = len(target.b), np.uint64(5), np.array([0, 1, 1, 62, 63])
    batch = Batch(transport, 64)
    log_weights = draw_batch(key, 3, batch.transport.scan, batch.trace)[chosen]
    writer, found = Writer.of(batch.transport, np.ones(size)), np.empty((5, size))
    write_drawn(writer, key, 3 * 64, batch.trace.tape[DELTA][None], chosen, found, np.arange(5))

    tails = np.empty((size, 64))
    fill_rows(key, np.arange(size), 3 * 64, tails)
    tails = tails[:, chosen].T * np.sign(transport.by_coefficient(transport.scale))
    z, start = np.sign(tails) * norm.isf(abs(tails)), np.zeros(transport.scan.leading.shape[1])
    expected = np.array([push(row, start, *arrays)[0] for row in z])
    gaps = log_weights - [log_density(row, *arrays)[0] + row @ row / 2 for row in z]
    tolerance = 1e-8
    assert (abs(found - expected) < tolerance * np.ptp(expected, axis=0)).all()
    assert np.ptp(gaps) < tolerance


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
    misses = [np.mean((log_density(z, *arrays)[1] + z) ** 2) for z in draws]
    assert np.median(misses) < 0.25
