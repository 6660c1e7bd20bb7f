"""The report's checks of a calibration. Rows are named and listed only on request."""

from typing import Any

from ewa_pymc.report.figures import Picture, new_figure, picture
from ewa_pymc.report.plots.held_out import plot_leverage, plot_predictions, plot_residuals
from ewa_pymc.report.plots.numbered import longest_series
from ewa_pymc.report.plots.spectrum import plot_spectrum
from ewa_pymc.results.predictor import Predictor

_LEAST_WAVELENGTHS = 20
_MOST_LISTED = 200


def spectrum_picture(fit: Predictor) -> Picture | None:
    """The coefficients along the wavelengths, if many features have numbers in their names."""
    if len(longest_series(fit.features).places) < _LEAST_WAVELENGTHS:
        return None
    plot_spectrum(fit, ax=(figure := new_figure(2.8)).subplots())
    return picture(
        figure, "The coefficients along the numbers in their features' names, such as wavelengths."
    )


def _rows_pictures(fit: Predictor, names: bool) -> list[Picture]:
    pictures = []
    if fit.loss_type.has_sigma:
        plot_predictions(fit, names, (figure := new_figure(4)).subplots())
        caption = "Each row's held-out prediction. The points should follow the diagonal."
        pictures.append(picture(figure, caption))
    left, right = (figure := new_figure(3.4)).subplots(1, 2, sharey=True)
    plot_residuals(fit, names, left)
    plot_leverage(fit, names, right).set_ylabel("")
    caption = "Red rows are outliers. Triangles have high leverage: they pull hard on the fit."
    if fit.loss_type.has_sigma:
        caption += " A curve in the left plot means that a linear rule misses something."
    return [*pictures, picture(figure, caption)]


def row_checks(fit: Predictor, include_data: bool) -> dict[str, Any] | None:
    """What `checks.html.jinja` shows; None for a result that was saved without its rows."""
    if fit.rows.value is None and not include_data:
        return None
    unusual = fit.unusual_rows()
    listed = unusual[:_MOST_LISTED].reset_index().to_dict("records")
    return {
        "pictures": _rows_pictures(fit, include_data),
        "count": len(fit.held_out()),
        "outliers": int(unusual["outlier"].sum()),
        "high_leverage": int(unusual["high_leverage"].sum()),
        "unusual": len(unusual),
        "listed": listed if include_data else [],
    }
