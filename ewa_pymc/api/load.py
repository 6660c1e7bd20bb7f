"""`load`: read back whatever was saved."""

from os import PathLike
from typing import TYPE_CHECKING

from ewa_pymc.results.fit import Fit
from ewa_pymc.results.storage import blaming_file, fit_from_tree, read_tree

if TYPE_CHECKING:
    from ewa_pymc.results.study import Study


def load(path: str | PathLike[str]) -> "Fit | Study":
    """Read a file that ``Fit.save`` or ``Study.save`` wrote.

    The file holds only numbers and text, so loading it runs no code. It is read whole and closed.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Fit or Study

    Raises
    ------
    FileNotFoundError
        If there is no such file.
    ValueError
        If it is damaged, was not written by this package, or has a newer format.
    """
    kind, tree = read_tree(path)
    if kind == "study":
        from ewa_pymc.results.study import Study

        return Study(tree.dataset.data_vars, tree.dataset.coords, tree.attrs)
    with blaming_file(path):
        return fit_from_tree(tree)
