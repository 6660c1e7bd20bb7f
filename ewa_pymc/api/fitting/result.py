"""`Fit`: a fit's numbers, with the ways to write them out."""

from dataclasses import dataclass
from os import PathLike

from ewa_pymc.results.discoveries import DiscoveriesResult
from ewa_pymc.results.fit import FitResult


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(FitResult):
    """The exponentially weighted aggregate, its spread, and the Lasso beside it.

    Arrays have one entry for each feature, in the user's units and column order. The held-out
    figures, the confidence intervals and `sensitivity` are computed on first use; until then the
    fit holds a copy of the data.

    Attributes
    ----------
    coef, sd : ndarray
        The mean and standard deviation of π_T.
    mcse : ndarray
        The Monte Carlo standard error of `coef`; zero where nothing was sampled.
    prob_positive : ndarray
        P(β_j > 0) under π_T; at T = 0, its limit. It is no evidence about the true coefficient.
    sensitivity : ndarray
        d coef/d log λ, at this T and σ.
    lasso : ndarray
        The exact Lasso at the same λ: the mode of π_T.
    intercept, lasso_intercept : float
    family : str
    classes : tuple
        Of a binomial response. Probabilities are those of the second.
    lam, temperature, sigma : float
        The settings, as given or as chosen.
    chosen : mapping of str to str
        How each of "family", "lam", "temperature" and "sigma" was set, in a sentence. The command
        adds the name of any "offset" column.
    risk_curve : ndarray of shape (k, 3)
        Each λ that was tried, in decreasing order, with its held-out loss and that loss's
        standard error. Empty if λ was not searched for.
    method : str
        What produced `coef`: "nuts", "importance", "ep", or "lasso" at T = 0.
    df : float
        Degrees of freedom, the intercept included.
    loo_loss, loo_se : float
        The mean loss of held-out rows, by ten-fold cross-validation, and its standard error. For
        the Gaussian family it is the squared error. Groups and replicates are held out whole.
    loo_mse : float
        The mean squared error of the same predictions.
    sure : float
        Stein's unbiased estimate of ‖X(β* − coef)‖²/n. Gaussian only.
    H : float
        Half of what the aggregate's oracle bound adds to the Lasso's; between 0 and pσ²T/n.
        Gaussian only.
    diagnostics : Diagnostics
        The verdict; see ``diagnostics.ok``.
    idata : xarray.DataTree or None
        The draws of ``beta``, by chain, draw and feature, and of the ``intercept``; None if none
        were made. An untempered posterior also has the groups that ``arviz.loo`` and posterior
        predictive checks need.
    """

    def save(self, path: str | PathLike[str], *, include_data: bool = False) -> None:
        """Write the fit to one netCDF file, which `ewa_pymc.load` and ArviZ read.

        Parameters
        ----------
        path : str or path-like
        include_data : bool
            Whether to keep what has a value for each row: the table of `held_out`, with the rows'
            names and y, and those groups of `idata`.
        """
        from ewa_pymc.results.storage import save_record

        save_record(self, path, "fit", include_data=include_data)

    def report(
        self,
        path: str | PathLike[str],
        *,
        discoveries: DiscoveriesResult | None = None,
        include_data: bool = False,
    ) -> None:
        """Write a self-contained HTML page on the fit.

        Parameters
        ----------
        path : str or path-like
        discoveries : Discoveries, optional
            What `discover` found in the same data, for a section on which columns matter.
        include_data : bool
            Whether to name the unusual rows and list their values. Otherwise rows appear only as
            unlabelled points.
        """
        from ewa_pymc.report.page import write_report

        write_report(self, path, discoveries, include_data)

    def _repr_html_(self) -> str:
        from ewa_pymc.report.page import fit_html

        return fit_html(self)
