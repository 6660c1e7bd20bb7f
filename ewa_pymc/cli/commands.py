"""Carry out `ewa-pymc fit`, `path` and `predict`. Each returns whether its verdict is ok.

Imports wait until they are needed, so that a refusal comes at once.
"""

import sys
from argparse import Namespace
from dataclasses import fields, replace
from typing import Any

from ewa_pymc.cli.outputs import Outputs

_FIT_FILES = ("coefficients.csv", "fit.nc", "report.html")
_PATH_FILES = ("study.nc", "path.csv", "robustness.csv", "risk.png", "paths.png")


def _from_options(record: Any, options: Namespace) -> Any:
    return record(**{field.name: getattr(options, field.name) for field in fields(record)})


def _claim(options: Namespace, names: tuple[str, ...]) -> Outputs:
    return Outputs([options.out / name for name in names], options.overwrite, [options.file])


def _read(options: Namespace) -> tuple[dict[str, Any], list[str]]:
    """The arguments that `fit` and `path` share, and notes on the file."""
    from ewa_pymc.cli.tables.roles import Roles, read_training
    from ewa_pymc.cli.tables.table import Reading
    from ewa_pymc.data import checks

    roles, reading = _from_options(Roles, options), _from_options(Reading, options)
    data, notes = read_training(options.file, roles, reading, options.drop_missing, options.impute)
    return data | {
        "impute": options.impute,
        "sigma": options.sigma,
        "method": options.method,
        "seed": None if options.seed is None else checks.count("--seed", options.seed, 0),
        "draws": options.draws,
        "standardize": not options.no_standardize,
        "fit_intercept": not options.no_intercept,
        "progressbar": sys.stderr.isatty(),
    }, notes


def _announce(outputs: Outputs) -> None:
    print("Saved", ", ".join(map(str, outputs.paths)))


def run_fit(options: Namespace) -> bool:
    """Fit a file, and write the coefficients, the fit and its report."""
    outputs = _claim(options, _FIT_FILES)
    arguments, notes = _read(options)
    from ewa_pymc.api.fitting.fit import fit
    from ewa_pymc.cli.tables.writing import write_csv
    from ewa_pymc.report.tables import coefficient_table

    result = fit(lam=options.lam, temperature=options.temperature, **arguments)
    result = replace(result, schema=replace(result.schema, notes=(*notes, *result.schema.notes)))
    table = coefficient_table(result).loc[list(result.features)].reset_index(names="feature")
    table = table.assign(prob_positive=result.prob_positive, sensitivity=result.sensitivity)
    with outputs.writing() as (coefficients, saved, report):
        write_csv(table, coefficients)
        result.save(saved)
        result.report(report)
    print(result)
    _announce(outputs)
    return result.diagnostics.ok


def run_path(options: Namespace) -> bool:
    """Study a file over λ × T, and write the study, its tables and its plots."""
    outputs = _claim(options, _PATH_FILES)
    arguments, notes = _read(options)
    from ewa_pymc.api.path.path import path
    from ewa_pymc.cli.tables.writing import write_csv
    from ewa_pymc.report.figures import paths_figure, risk_figure

    study = path(
        lams=options.lam, temperatures=options.temperature, n_jobs=options.jobs, **arguments
    )
    study.attrs["notes"] = " ".join([*notes, study.attrs.get("notes", "")]).strip()
    by_cell = [name for name, values in study.items() if values.dims == ("temperature", "lam")]
    robustness = study.robustness()
    with outputs.writing() as (saved, cells, widths, risk, paths):
        study.save(saved)
        write_csv(study[by_cell].to_dataframe(["temperature", "lam"]).reset_index(), cells)
        write_csv(robustness.reset_index(), widths)
        risk_figure(study).savefig(risk, dpi=130)
        paths_figure(study).savefig(paths, dpi=130)
    ok = study["ok"].to_numpy()
    print(study.attrs["notes"])
    print(f"{ok.sum()} of {ok.size} cells passed their verdict. The best λ at each T:")
    print(robustness.to_string(float_format="{:.4g}".format))
    _announce(outputs)
    return bool(ok.all())


def run_predict(options: Namespace) -> bool:
    """Predict a file's rows from a saved fit."""
    saved = options.fit / "fit.nc" if options.fit.is_dir() else options.fit
    if options.out is None and options.overwrite:
        raise ValueError("--overwrite has no effect without --out.")
    outputs = Outputs(
        [options.out] if options.out else [], options.overwrite, [saved, options.file]
    )
    from ewa_pymc.api.load import load
    from ewa_pymc.cli.tables.roles import read_new_rows
    from ewa_pymc.cli.tables.table import Reading
    from ewa_pymc.cli.tables.writing import prediction_table, print_csv, write_csv
    from ewa_pymc.api.fitting.result import Fit

    if not isinstance(fit := load(saved), Fit):
        raise ValueError(f"{saved} is a study. Predictions need the fit.nc of ewa-pymc fit.")
    reading = _from_options(Reading, options)
    X, others, notes = read_new_rows(options.file, fit.schema, reading, options.drop_missing)
    table = prediction_table(fit, X, others, options.prob)
    if table["upper"].iloc[0] == float("inf"):
        notes.append("The intervals are infinite: the fit has too few rows for this --prob.")
    for note in [*notes, *fit.diagnostics.reasons]:
        print(note, file=sys.stderr)
    if options.out:
        with outputs.writing() as (predictions,):
            write_csv(table, predictions)
        _announce(outputs)
    else:
        print_csv(table)
    return fit.diagnostics.ok
