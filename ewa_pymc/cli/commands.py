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


def claim(options: Namespace, names: tuple[str, ...]) -> Outputs:
    return Outputs([options.out / name for name in names], options.overwrite, [options.file])


def _family(options: Namespace) -> str | None:
    if options.event is None and options.family == "cox":
        raise ValueError("--family cox needs --event: the column that is 1, or 0 if censored.")
    if options.event is not None and options.family not in (None, "cox"):
        raise ValueError(f"--event is for survival times, not for --family {options.family}.")
    return options.family if options.event is None else "cox"


def read_arguments(options: Namespace) -> tuple[dict[str, Any], list[str]]:
    """The arguments that `fit`, `path` and `discover` share, and notes on the file."""
    family = _family(options)
    from ewa_pymc.cli.tables.roles import Roles, read_training
    from ewa_pymc.cli.tables.table import Reading
    from ewa_pymc.data import checks

    roles, reading = from_options(Roles, options), from_options(Reading, options)
    data, notes = read_training(options.file, roles, reading, options.drop_missing, options.impute)
    return data | {
        "family": family,
        "impute": options.impute,
        "seed": None if options.seed is None else checks.count("--seed", options.seed, 0),
        "standardize": not options.no_standardize,
        "fit_intercept": not options.no_intercept,
        "progressbar": sys.stderr.isatty(),
    }, notes


def _method(options: Namespace) -> dict[str, Any]:
    given = {"sigma": options.sigma, "method": options.method, "draws": options.draws}
    return {name: value for name, value in given.items() if value is not None}


def with_notes(result: Any, notes: list[str]) -> Any:
    """The result with the notes on its file."""
    return replace(result, schema=replace(result.schema, notes=(*notes, *result.schema.notes)))


def _with_origin(result: Any, arguments: dict[str, Any], notes: list[str]) -> Any:
    """The result with the notes on its file, and the offset's column for `predict` to find."""
    offset = {"offset": arguments["offset"].name} if "offset" in arguments else {}
    return replace(with_notes(result, notes), chosen={**result.chosen, **offset})


def _discoveries(arguments: dict[str, Any], fdr: float) -> Any:
    from ewa_pymc.api.discover import discover
    from ewa_pymc.inference.supports.columns import NothingToExplain

    try:
        return discover(fdr=fdr, **arguments)
    except NothingToExplain as reason:
        print(f"The report has no section on which columns matter: {reason}")
        return None


def _fitted(options: Namespace, arguments: dict[str, Any]) -> tuple[Any, Any, Any]:
    """The fit, its table of coefficients in the file's order, and any discoveries."""
    from ewa_pymc.api.fitting.fit import fit
    from ewa_pymc.data import checks
    from ewa_pymc.report.tables import coefficient_table

    fdr = checks.probability("--fdr", options.fdr)
    result = fit(lam=options.lam, temperature=options.temperature, **_method(options), **arguments)
    found = (
        None if options.no_discover else _discoveries(arguments | {"family": result.family}, fdr)
    )
    table = coefficient_table(result).loc[list(result.features)].reset_index(names="feature")
    table = table.assign(prob_positive=result.prob_positive, sensitivity=result.sensitivity)
    return result, table, found


def run_fit(options: Namespace) -> bool:
    """Fit a file, and write the coefficients, the fit and its report."""
    if options.average:
        refuse_unused(options)
    outputs = claim(options, _FIT_FILES)
    arguments, notes = read_arguments(options)
    from ewa_pymc.cli.tables.writing import write_csv

    if options.average:
        (result, table), found = averaged(arguments | _method(options)), None
    else:
        result, table, found = _fitted(options, arguments)
    result = _with_origin(result, arguments, notes)
    sections = {} if found is None else {"discoveries": found}
    with outputs.writing() as (coefficients, saved, report):
        write_csv(table, coefficients)
        result.save(saved, include_data=options.include_data)
        result.report(report, include_data=options.include_data, **sections)
    print(result)
    if found is not None:
        print(found.conclusion, *found.diagnostics.reasons)
    outputs.announce()
    return result.diagnostics.ok and (found is None or found.diagnostics.ok)


def run_path(options: Namespace) -> bool:
    """Study a file over λ × T, and write the study, its tables and its plots."""
    outputs = claim(options, _PATH_FILES)
    arguments, notes = read_arguments(options)
    from ewa_pymc.api.path.path import path
    from ewa_pymc.cli.tables.writing import write_csv
    from ewa_pymc.report.figures import paths_figure, risk_figure

    study = path(
        lams=options.lam,
        temperatures=options.temperature,
        n_jobs=options.jobs,
        **_method(options),
        **arguments,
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
