"""Carry out `ewa-pymc fit` and `path`. Each returns whether its verdict is ok.

Imports wait until they are needed, so that a refusal comes at once.
"""

import sys
from argparse import Namespace
from dataclasses import replace
from typing import Any

from ewa_pymc.cli.arguments import from_options
from ewa_pymc.cli.average import averaged, refuse_unused
from ewa_pymc.cli.outputs import Outputs

_FIT_FILES = ("coefficients.csv", "fit.nc", "report.html")
_PATH_FILES = ("study.nc", "path.csv", "robustness.csv", "risk.png", "paths.png")


def _claim(options: Namespace, names: tuple[str, ...]) -> Outputs:
    return Outputs([options.out / name for name in names], options.overwrite, [options.file])


def _family(options: Namespace) -> str | None:
    if options.event is None and options.family == "cox":
        raise ValueError("--family cox needs --event: the column that is 1, or 0 if censored.")
    if options.event is not None and options.family not in (None, "cox"):
        raise ValueError(f"--event is for survival times, not for --family {options.family}.")
    return options.family if options.event is None else "cox"


def _read(options: Namespace) -> tuple[dict[str, Any], list[str]]:
    """The arguments that `fit` and `path` share, and notes on the file."""
    family = _family(options)
    from ewa_pymc.cli.tables.roles import Roles, read_training
    from ewa_pymc.cli.tables.table import Reading
    from ewa_pymc.data import checks

    roles, reading = from_options(Roles, options), from_options(Reading, options)
    data, notes = read_training(options.file, roles, reading, options.drop_missing, options.impute)
    return data | {
        "family": family,
        "impute": options.impute,
        "sigma": options.sigma,
        **({"method": options.method} if options.method else {}),
        "seed": None if options.seed is None else checks.count("--seed", options.seed, 0),
        "draws": options.draws,
        "standardize": not options.no_standardize,
        "fit_intercept": not options.no_intercept,
        "progressbar": sys.stderr.isatty(),
    }, notes


def _with_origin(result: Any, arguments: dict[str, Any], notes: list[str]) -> Any:
    """The result with the notes on its file, and the offset's column for `predict` to find."""
    offset = {"offset": arguments["offset"].name} if "offset" in arguments else {}
    schema = replace(result.schema, notes=(*notes, *result.schema.notes))
    return replace(result, schema=schema, chosen={**result.chosen, **offset})


def _fitted(options: Namespace, arguments: dict[str, Any]) -> tuple[Any, Any]:
    """The fit, and its table of coefficients in the file's order."""
    from ewa_pymc.api.fitting.fit import fit
    from ewa_pymc.report.tables import coefficient_table

    result = fit(lam=options.lam, temperature=options.temperature, **arguments)
    table = coefficient_table(result).loc[list(result.features)].reset_index(names="feature")
    return result, table.assign(prob_positive=result.prob_positive, sensitivity=result.sensitivity)


def run_fit(options: Namespace) -> bool:
    """Fit a file, and write the coefficients, the fit and its report."""
    if options.average:
        refuse_unused(options)
    outputs = _claim(options, _FIT_FILES)
    arguments, notes = _read(options)
    from ewa_pymc.cli.tables.writing import write_csv

    result, table = averaged(arguments) if options.average else _fitted(options, arguments)
    result = _with_origin(result, arguments, notes)
    with outputs.writing() as (coefficients, saved, report):
        write_csv(table, coefficients)
        result.save(saved, include_data=options.include_data)
        result.report(report, include_data=options.include_data)
    print(result)
    outputs.announce()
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
    outputs.announce()
    return bool(ok.all())
