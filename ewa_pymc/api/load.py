"""`load`: read back whatever was saved."""

from os import PathLike
from typing import TYPE_CHECKING

from ewa_pymc.api.averaging.result import Average
from ewa_pymc.api.discover import Discoveries
from ewa_pymc.api.fitting.result import Fit
from ewa_pymc.results.migration import fit_from_version_1, study_from_version_1
from ewa_pymc.results.records import rebuild
from ewa_pymc.results.storage import blaming_file, read_tree, saved_values

if TYPE_CHECKING:
    from ewa_pymc.results.study import Study


def load(path: str | PathLike[str]) -> "Fit | Average | Study | Discoveries":
    """Read a file that a result's ``save`` wrote.

    The file holds only numbers and text, so loading it runs no code. It is read whole and closed.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Fit, Average, Study or Discoveries

    Raises
    ------
    FileNotFoundError
        If there is no such file.
    ValueError
        If it is damaged, was not written by this package, or has a newer format.
    """
    kind, version, tree = read_tree(path)
    with blaming_file(path):
        if kind == "study":
            from ewa_pymc.results.study import Study

            study = tree.to_dataset()
            study = study_from_version_1(study) if version == 1 else study
            return Study(study.data_vars, study.coords, tree.attrs)
        values = saved_values(tree, kind)
        if kind == "average":
            return rebuild(Average, values)
        if kind == "discoveries":
            return rebuild(Discoveries, values)
        return rebuild(Fit, fit_from_version_1(values) if version == 1 else values)
