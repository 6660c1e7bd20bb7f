"""Carry out `ewa-pymc discover`, which returns whether its verdict is ok."""

from argparse import Namespace

from ewa_pymc.cli.commands import claim, read_arguments, with_notes

_FILES = ("sets.csv", "inclusion.csv", "discoveries.nc", "inclusion.png")


def run_discover(options: Namespace) -> bool:
    """Find the columns that matter, and write their tables, their plot and the result."""
    outputs = claim(options, _FILES)
    arguments, notes = read_arguments(options)
    import pandas as pd

    from ewa_pymc.api.discover import discover
    from ewa_pymc.cli.tables.writing import write_csv
    from ewa_pymc.data import checks
    from ewa_pymc.report.figures import inclusion_figure

    found = with_notes(discover(fdr=checks.probability("--fdr", options.fdr), **arguments), notes)
    numbers = pd.Series(found.membership + 1, dtype="Int64").where(found.membership >= 0)
    table = pd.DataFrame({"feature": found.features, "inclusion": found.inclusion, "set": numbers})
    with outputs.writing() as (sets, inclusion, saved, plot):
        write_csv(found.summary().reset_index(), sets)
        write_csv(table, inclusion)
        found.save(saved)
        inclusion_figure(found).savefig(plot, dpi=130)
    print(found)
    outputs.announce()
    return found.diagnostics.ok
