"""`ewa-pymc demo`: a fit to real data that needs no download."""

from argparse import Namespace
from itertools import count
from pathlib import Path

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import PolynomialFeatures, scale

from ewa_pymc.api.fitting.fit import fit
from ewa_pymc.cli.outputs import Outputs
from ewa_pymc.report.plots.coefficients import plot_coefficients


def _default_plot(overwrite: bool) -> Path:
    """The first free name, so that the demo can be run again and loses nothing."""
    names = (Path(f"ewa-demo-{k}.png" if k > 1 else "ewa-demo.png") for k in count(1))
    return next(name for name in names if overwrite or not name.exists())


def run_demo(options: Namespace) -> bool:
    """Fit scikit-learn's diabetes data with interactions, print the result and save a plot."""
    plot = options.plot or _default_plot(options.overwrite)
    if plot.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"--plot must end in an image suffix such as .png or .pdf, unlike {plot}.")
    outputs = Outputs([plot], options.overwrite)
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
    with outputs.writing() as (temporary,):
        figure.savefig(temporary, dpi=130)
    print(f"Saved {plot}")
    return result.diagnostics.ok
