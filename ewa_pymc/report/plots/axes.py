"""What all the plots share."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from ewa_pymc.losses.families import FAMILIES

_LONGEST_NAME = 32


def axes_or_new(ax: Axes | None, height: float = 4.2) -> Axes:
    """The caller's axes, or those of a new figure."""
    return plt.subplots(figsize=(7, height), layout="constrained")[1] if ax is None else ax


def effect_label(family: str) -> str:
    """For an axis of coefficients that are multiplied by their columns' standard deviations."""
    ratio = FAMILIES[family].ratio_name
    return f"log {ratio} per sd of the column" if ratio else "coefficient × its column's sd"


def short_name(name: str) -> str:
    """A feature's name on one line, cut in the middle if it would crowd out the plot."""
    name, half = " ".join(str(name).split()), _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"
