"""The Lasso distribution against mpmath and published values."""

import itertools

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ewa_pymc.inference.distribution.elementary import exp, expm1, log, log1p
from ewa_pymc.inference.distribution.moments import moments
from ewa_pymc.inference.distribution.normal_tail import normal_point, signed_tail
from ewa_pymc.inference.distribution.quantile import exact_draw, normal_draw, quantile, steep_draw

mp.mp.dps = 80
T_VALUES = [-1e6, -1e3, -30, -6, -1.5, -0.01, 0, 0.3, 2, 7, 40, 1e3, 1e6]
T_PAIRS = [pair for pair in itertools.product(T_VALUES, repeat=2) if sum(pair) >= 0]
Z_VALUES = [-20, -7, -2, -0.3, 0.01, 1, 4, 9, 25]


def mills(t):
    return mp.ncdf(-t) / mp.npdf(t)


class Exact:
    """The distribution at a = 1 in 80-digit arithmetic, from its normaliser alone."""

    def __init__(self, t_plus, t_minus):
        self.t_plus, self.t_minus = mp.mpf(t_plus), mp.mpf(t_minus)

    def log_normaliser(self, shift=0):
        return mp.log(mills(self.t_plus - shift) + mills(self.t_minus + shift))

    def cumulant(self, order):
        return mp.diff(self.log_normaliser, 0, order, h=mp.mpf(10) ** -20)

    def log_density(self, u, shift=0):
        rate = self.t_plus if u > 0 else -self.t_minus
        return -u * u / 2 - (rate - shift) * u - self.log_normaliser(shift)

    def tail(self, u, upper, shift=0):
        t = self.t_plus - shift if u > 0 else self.t_minus + shift
        other = self.t_minus + shift if u > 0 else self.t_plus - shift
        if upper == (u > 0):
            mass = mp.ncdf(-t - abs(u)) / mp.npdf(t)
        elif t < 0:
            mass = (mp.ncdf(t + abs(u)) - mp.ncdf(t)) / mp.npdf(t) + mills(other)
        else:
            mass = (mp.ncdf(-t) - mp.ncdf(-t - abs(u))) / mp.npdf(t) + mills(other)
        return mass / mp.exp(self.log_normaliser(shift))


@pytest.mark.parametrize(("t_plus", "t_minus"), T_PAIRS)
def test_moments_match_mpmath(t_plus, t_minus):
    m, b = (t_minus - t_plus) / 2, (t_plus + t_minus) / 2
    exact = Exact(mp.mpf(b) - m, mp.mpf(b) + m)
    mean, variance, positive = (x[0] for x in moments(np.ones(1), np.array([m]), np.array([b])))
    assert mean == pytest.approx(float(exact.cumulant(1)), rel=1e-10, abs=1e-10 * variance**0.5)
    assert variance == pytest.approx(float(exact.cumulant(2)), rel=1e-9, abs=0)
    expected = mills(exact.t_plus) / mp.exp(exact.log_normaliser())
    assert positive == pytest.approx(float(expected), rel=1e-10, abs=1e-300)


@pytest.mark.parametrize(("t_plus", "t_minus"), T_PAIRS)
def test_quantile_and_its_derivatives_match_mpmath(t_plus, t_minus):
    exact = Exact(t_plus, t_minus)
    mean, sd = exact.cumulant(1), mp.sqrt(exact.cumulant(2))
    for z in Z_VALUES:
        u, log_f, _, score, response = exact_draw(
            float(t_plus), float(t_minus), signed_tail(float(z))
        )
        point = mp.mpf(u)
        density = mp.exp(exact.log_density(point))
        miss = (exact.tail(point, z > 0) - mp.ncdf(-abs(z))) / density
        assert abs(miss) < 1e-9 * sd
        assert log_f == pytest.approx(float(mp.log(density)), abs=1e-8)
        assert abs(score - (point - mean)) < 1e-9 * sd
        step = mp.mpf(10) ** -25
        moved = (exact.tail(point, z > 0, step) - exact.tail(point, z > 0)) / step
        assert response == pytest.approx(float(abs(moved) / density), rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("a", "m", "b", "mean", "variance"),
    [(2, 1, 3, 0.121830, 0.128773), (4, 4, 1, 0.773432, 0.228095)],
)
def test_moments_match_davoudabadi_table_1(a, m, b, mean, variance):
    found = moments(*np.array([[a], [m], [b]], float))
    assert 0 <= found[0][0] - mean < 1e-6  # the table truncates
    assert 0 <= found[1][0] - variance < 1e-6


def test_published_quantile_and_hans_mean():
    assert quantile(*np.array([[2.0], [1], [3]]), -0.1)[0] == pytest.approx(-0.281839, abs=1e-6)
    assert moments(*np.array([[1], [1.96], [2]]))[0][0] == pytest.approx(0.617, abs=5e-4)


@pytest.mark.parametrize("draw", [exact_draw, steep_draw])
@given(t_plus=st.floats(-3, 30), width=st.floats(3, 30), z=st.floats(-5, 5))
def test_each_map_reports_its_own_derivatives(draw, t_plus, width, z):
    def at(shift=0.0, move=0.0):
        return np.array(draw(t_plus - shift, width + shift, signed_tail(z + move)))

    step = 1e-6
    u, log_f, slope, score, response = at()
    by_z = (at(move=step) - at(move=-step)) / (2 * step)
    by_m = (at(shift=step) - at(shift=-step)) / (2 * step)
    assert by_z[0] == pytest.approx(float(mp.npdf(z)) / np.exp(log_f), rel=1e-3)
    assert by_m[0] == pytest.approx(response, rel=1e-3)
    if abs(u) > 1e-4:  # the slope jumps at zero
        assert by_z[1] == pytest.approx(slope * by_z[0], rel=1e-3, abs=1e-4)
        assert by_m[1] == pytest.approx(score + slope * response, rel=1e-3, abs=1e-4)


@given(z=st.floats(-37, 37))
def test_normal_point_inverts_the_normal_tail(z):
    tail = np.copysign(float(mp.ncdf(-abs(z))), z)
    assert normal_point(tail) == pytest.approx(z, abs=1e-12)


@given(t_plus=st.floats(-1e3, -15), z=st.floats(-5, 5))
def test_far_from_the_kink_the_distribution_is_normal(t_plus, z):
    exact = exact_draw(t_plus, 20 - t_plus, signed_tail(z))
    assert normal_draw(t_plus, signed_tail(z)) == pytest.approx(exact, abs=1e-8)


@given(st.floats(-700, 700))
def test_exp_and_log_match_numpy(x):
    assert exp(x) == pytest.approx(np.exp(x), rel=2e-13, abs=0)
    assert log(np.exp(x)) == pytest.approx(x, rel=1e-14, abs=1e-14)


@given(st.floats(-300, 0), st.sampled_from([-0.999, 1, 30]))
def test_log1p_and_expm1_keep_the_digits_of_small_numbers(exponent, factor):
    x = factor * 10**exponent
    assert log1p(x) == pytest.approx(np.log1p(x), rel=1e-13, abs=0)
    assert expm1(x) == pytest.approx(np.expm1(x), rel=1e-12, abs=0)
