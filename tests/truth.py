"""Answers that owe nothing to the package, and small problems to ask them about."""

import numpy as np
from scipy.integrate import quad


def regression(n=30, p=50, signals=3, rho=0.3, seed=0):
    """Equicorrelated standardised columns, and a centred response with unit noise."""
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - rho) * rng.standard_normal((n, p)) + np.sqrt(rho) * rng.standard_normal((n, 1))
    X = (X - X.mean(0)) / X.std(0)
    y = X[:, :signals] @ np.resize([1.5, -1.0], signals) + rng.standard_normal(n)
    return X, y - y.mean()


def with_copies(noise, groups=10, copies=5, n=100, p=120, seed=0):
    """Each active column comes `copies` times, some negated. Returns X, y and the signs."""
    rng = np.random.default_rng(seed)
    X, size = rng.standard_normal((n, p)), groups * copies
    signs = rng.choice([-1.0, 1.0], size)
    originals = X[:, :groups].copy()
    X[:, :size] = signs * np.repeat(originals, copies, axis=1)
    X[:, :size] += noise * rng.standard_normal((n, size))
    return X, originals @ rng.uniform(1, 2, groups) + rng.standard_normal(n), signs


def log_posterior(beta, X, y, lam, temperature, sigma):
    """−V(β)/T along the last axis of `beta`."""
    rss = y @ y - 2 * beta @ (X.T @ y) + np.sum(beta @ (X.T @ X) * beta, axis=-1)
    return -(rss / 2 + lam * len(y) * np.abs(beta).sum(axis=-1)) / (sigma**2 * temperature)


def by_quadrature(X, y, lam, temperature, sigma, nodes=48):
    """Mean, sd and P(β > 0), by Gauss–Legendre rules on either side of each kink."""
    covariance = np.linalg.inv(X.T @ X) * sigma**2 * temperature
    reach = abs(np.linalg.lstsq(X, y)[0]) + 7 * np.sqrt(np.diag(covariance))
    points, weights = np.polynomial.legendre.leggauss(nodes)
    points = (points + 1) / 2
    # Squaring crowds the nodes towards zero, where the penalty makes the density narrow.
    axis, weights = np.r_[-(points**2), points**2], np.tile(weights * points, 2)
    grid = np.stack(np.meshgrid(*[r * axis for r in reach]), axis=-1).reshape(-1, len(reach))
    log_density = log_posterior(grid, X, y, lam, temperature, sigma)
    mass = np.exp(log_density - log_density.max())
    mass *= np.prod(np.meshgrid(*[weights] * len(reach)), axis=0).ravel()
    mass /= mass.sum()
    mean = mass @ grid
    return mean, np.sqrt(mass @ (grid - mean) ** 2), mass @ (grid > 0)


def orthonormal(n=40, p=12, seed=0):
    """Centred columns with XᵀX = nI, and a response whose effects run from none to large."""
    rng = np.random.default_rng(seed)
    columns = rng.standard_normal((n, p))
    X = np.linalg.qr(columns - columns.mean(0))[0] * np.sqrt(n)
    return X, X @ np.linspace(-0.6, 0.9, p) + rng.standard_normal(n)


def orthonormal_moments(X, y, lam, temperature, sigma):
    """Each coordinate's mean and sd, by adaptive quadrature of its own factor."""
    tau = sigma**2 * temperature / len(y)

    def moments(ols):
        mode = np.sign(ols) * max(abs(ols) - lam, 0)

        def integral(power):
            def integrand(x):
                rise = (x - ols) ** 2 - (mode - ols) ** 2 + 2 * lam * (abs(x) - abs(mode))
                return (x - mode) ** power * np.exp(-rise / (2 * tau))

            kink = tau / lam * np.array([-30, -3, 0, 3, 30])
            low, high = mode - 10 * tau**0.5, mode + 10 * tau**0.5
            return quad(
                integrand, low, high, points=np.clip(kink, low, high), epsabs=1e-15, limit=200
            )[0]

        mass, first, second = map(integral, range(3))
        return mode + first / mass, np.sqrt(second / mass - (first / mass) ** 2)

    return np.array([moments(ols) for ols in X.T @ y / len(y)]).T


def kkt_breach(X, y, coef, lam, factors=1.0):
    """How far `coef` is from the Lasso's optimality conditions, as a share of λ."""
    score = X.T @ (y - X @ coef) / (len(y) * lam)
    return np.where(coef == 0, abs(score) - factors, abs(score - factors * np.sign(coef))).max()
