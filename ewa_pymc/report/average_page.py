"""An average as one self-contained HTML page."""

from os import PathLike

from ewa_pymc.report.page import render_page
from ewa_pymc.results.average import NO_EVIDENCE, AverageResult
from ewa_pymc.runtime.atomic import atomic_path
from ewa_pymc.runtime.threads import serial_blas


@serial_blas()
def write_average_report(
    average: AverageResult, path: str | PathLike[str], include_data: bool
) -> None:
    """Write the page. It loads nothing from elsewhere, and runs no script."""
    with atomic_path(path) as temporary:
        rows = average.summary().reset_index().to_dict("records")
        page = render_page(
            "average.html.jinja", average, include_data, rows=rows, no_evidence=NO_EVIDENCE
        )
        temporary.write_text(page, encoding="utf-8")
