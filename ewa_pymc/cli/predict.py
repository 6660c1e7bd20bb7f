"""Carry out `ewa-pymc predict`. Imports wait until needed, so that a refusal comes at once."""

import sys
from argparse import Namespace

from ewa_pymc.cli.arguments import from_options
from ewa_pymc.cli.outputs import Outputs


def run_predict(options: Namespace) -> bool:
    """Predict a file's rows from a saved fit, and return whether that fit's verdict is ok."""
    saved = options.fit / "fit.nc" if options.fit.is_dir() else options.fit
    if options.out is None and options.overwrite:
        raise ValueError("--overwrite has no effect without --out.")
    outputs = Outputs(
        [options.out] if options.out else [], options.overwrite, [saved, options.file]
    )
    from ewa_pymc.api.averaging.result import Average
    from ewa_pymc.api.fitting.result import Fit
    from ewa_pymc.api.load import load
    from ewa_pymc.cli.tables.predictions import prediction_table
    from ewa_pymc.cli.tables.roles import read_new_rows
    from ewa_pymc.cli.tables.table import Reading
    from ewa_pymc.cli.tables.writing import print_csv, write_csv

    if not isinstance(fit := load(saved), Fit | Average):
        kind = type(fit).__name__
        raise ValueError(f"{saved} holds a saved {kind}. Predictions need a Fit or an Average.")
    if options.offset is not None and not fit.needs_offset:
        raise ValueError("--offset has no meaning for this fit, which was made without one.")
    offset = fit.chosen.get("offset") if options.offset is None else options.offset
    reading = from_options(Reading, options)
    rows = read_new_rows(options.file, fit.schema, reading, options.drop_missing, offset)
    table, notes = prediction_table(fit, rows, options.prob, options.times)
    for note in [*rows.notes, *notes, *fit.diagnostics.reasons]:
        print(note, file=sys.stderr)
    if options.out:
        with outputs.writing() as (predictions,):
            write_csv(table, predictions)
        outputs.announce()
    else:
        print_csv(table)
    return fit.diagnostics.ok
