"""`Average`: an average's numbers, with the ways to write them out."""

from dataclasses import dataclass
from os import PathLike

from ewa_pymc.results.average import AverageResult


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Average(AverageResult):
    """Half the aggregate over supports and half the aggregate at T = 1: a rule for prediction.

    It predicts as a `Fit` does, except that a value far outside its column's training range is
    clipped, and its row is flagged. It is the mean of no one posterior, so its coefficients have no
    spread. The held-out figures are computed on first use; until then the average holds a copy of
    the data.

    Attributes
    ----------
    coef : ndarray
        In the user's units and column order.
    intercept : float
    supports_coef, warm_coef : ndarray
        The two halves, of which `coef` is the mean.
    lam, temperature, sigma : float
        Of the warm half, whose T is 1.
    chosen : mapping of str to str
        How the family and the warm half's settings were set, as in `Fit`.
    family : str
    classes : tuple
        Of a binomial response. Probabilities are those of the second.
    loo_loss, loo_se, loo_mse : float
        As in `Fit`, from refits of both halves on ten folds.
    diagnostics : Diagnostics
        The verdict; see ``diagnostics.ok``.
    """

    def save(self, path: str | PathLike[str], *, include_data: bool = False) -> None:
        """Write the average to one netCDF file, which `ewa_pymc.load` reads.

        Parameters
        ----------
        path : str or path-like
        include_data : bool
            Whether to keep the table of `held_out`, with the rows' names and y.
        """
        from ewa_pymc.results.storage import save_record

        save_record(self, path, "average", include_data=include_data)

    def report(self, path: str | PathLike[str], *, include_data: bool = False) -> None:
        """Write a self-contained HTML page on the average.

        Parameters
        ----------
        path : str or path-like
        include_data : bool
            Whether to name the unusual rows and list their values. Otherwise rows appear only as
            unlabelled points.
        """
        from ewa_pymc.report.average_page import write_average_report

        write_average_report(self, path, include_data)
