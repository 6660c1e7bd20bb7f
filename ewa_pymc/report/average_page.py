"""An average as one self-contained HTML page."""

from importlib.metadata import version
from os import PathLike

from ewa_pymc.report.checks import row_checks, spectrum_picture
from ewa_pymc.report.figures import predictions_picture
from ewa_pymc.report.page import templates
from ewa_pymc.results.average import NO_EVIDENCE, AverageResult
from ewa_pymc.runtime.atomic import atomic_path
from ewa_pymc.runtime.threads import serial_blas


@serial_blas()
def write_average_report(
    average: AverageResult, path: str | PathLike[str], include_data: bool
) -> None:
    """Write the page. It loads nothing from elsewhere, and runs no script."""
    with atomic_path(path) as temporary:
        page = (
            templates()
            .get_template("average.html.jinja")
            .render(
                fit=average,
                rows=average.summary().reset_index().to_dict("records"),
                no_evidence=NO_EVIDENCE,
                margin=average.validation.value.reach(0.9),
                predictions=predictions_picture(average),
                checks=row_checks(average, include_data),
                spectrum=spectrum_picture(average),
                version=version("ewa-pymc"),
            )
        )
        temporary.write_text(page, encoding="utf-8")
