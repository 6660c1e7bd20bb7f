"""`ewa-pymc demo`: a fit to real data that needs no download."""

from pathlib import Path

from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import PolynomialFeatures, scale

from ewa_pymc.fitting.fit import fit
from ewa_pymc.fitting.result import Fit
from ewa_pymc.presentation.coefficients import plot_coefficients


def demo(plot: Path) -> Fit:
    """Fit scikit-learn's diabetes data with interactions, print the result and save a plot."""
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    X[:] = scale(X)
    interactions = PolynomialFeatures(interaction_only=True, include_bias=False)
    X = interactions.set_output(transform="pandas").fit_transform(X)
    X.columns = X.columns.str.replace(" ", ":")
    print(f"Diabetes progression in {len(X)} patients, on {X.shape[1]} measures and interactions.")
    result = fit(X, y, seed=0)
    print(result)
    figure = Figure(figsize=(7, 6), layout="constrained")
    plot_coefficients(result, ax=figure.subplots())
    figure.savefig(plot, dpi=130)
    print(f"Saved {plot}")
    return result
