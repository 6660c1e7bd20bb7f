"""Define the command's arguments. Nothing heavy is imported, so that `--help` answers at once."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

_METHODS = ("nuts", "importance", "ep")
_FAMILIES = ("gaussian", "binomial", "poisson", "cox", "huber")
_STATUSES = (
    "Exit status: 0 done; 1 error, nothing written; 2 bad arguments; 3 results written, but their "
    "verdict is not ok; 130 interrupted."
)
_NAMES: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"ewa-pymc: error: {message}. See {self.prog} --help.\n")


def _number_or(*words: str) -> Callable[[str], float | str]:
    def parse(text: str) -> float | str:
        try:
            return text if text in words else float(text)
        except ValueError:
            expected = " or ".join(["a number", *words])
            raise ArgumentTypeError(f"expected {expected}, not {text!r}") from None

    return parse


def _separator(text: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(separator) != 1:
        raise ArgumentTypeError(f"expected one character, tab or space, not {text!r}")
    return separator


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ArgumentTypeError(f"expected a name such as cp1250, not {name!r}") from None
    return name


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _add_file(command: ArgumentParser) -> None:
    command.add_argument(
        "file", type=_path, metavar="FILE", help="CSV or TSV (also .gz), Parquet or Excel"
    )
    add = command.add_argument_group("reading the file").add_argument
    add("--drop-missing", action="store_true", help="leave out rows that have a missing value")
    add(
        "--missing",
        nargs="+",
        action="extend",
        default=[],
        metavar="TEXT",
        help="what means a missing value",
    )
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--separator", type=_separator, metavar="CHAR", help="a character, tab or space")
    add("--encoding", type=_encoding, metavar="NAME", help="such as cp1250 or shift_jis")
    add("--transpose", action="store_true", help="the file has a column for each sample")
    add("--sheet", metavar="NAME", help="which sheet of a workbook")


def _add_data(command: ArgumentParser) -> None:
    command.add_argument(
        "--target", required=True, metavar="COLUMN", help="the response: numbers, or two labels"
    )
    command.add_argument("--out", required=True, type=_path, metavar="DIR", help="for the results")
    add = command.add_argument_group("columns (any not named here is a predictor)").add_argument
    add("--event", metavar="COLUMN", help="1, or 0 if censored; --target is then a survival time")
    add("--offset", metavar="COLUMN", help="a known part of the linear predictor: a log exposure")
    add("--drop", **_NAMES, help="columns to leave out")
    add("--categorical", **_NAMES, help="columns whose numbers are category codes")
    add("--unpenalized", **_NAMES, help="predictors that must stay in")
    add("--weights", metavar="COLUMN", help="row weights; only their ratios count")
    add("--groups", metavar="COLUMN", help="labels of replicated rows, held out together")
    add("--impute", action="store_true", help="fill in predictors with the mean or commonest label")
    _add_file(command)


def _add_model(add: Callable[..., Any]) -> None:
    add("--family", choices=_FAMILIES, help="default: binomial for two labels or 0 and 1, cox "
        "with --event, and else gaussian")  # fmt: skip
    add("--seed", type=int, help="makes the draws repeatable")
    add("--no-standardize", action="store_true", help="penalise columns in their own units")
    add("--no-intercept", action="store_true", help="fit no intercept")


def _add_method(add: Callable[..., Any], method: str) -> None:
    add("--sigma", type=_number_or(), help="the noise's scale (default: estimated)")
    add("--method", choices=_METHODS, help=f"default: {method}; ep is the fastest")
    add("--draws", type=int, help="draws in each chain (default: 1000)")


def _add_fdr(add: Callable[..., Any]) -> None:
    add("--fdr", type=_number_or(), default=0.1, help="the largest expected share of discovered "
        "sets that hold no signal (default: 0.1)")  # fmt: skip


def from_options(record: Any, options: Namespace) -> Any:
    """A dataclass, filled from the options that have its fields' names."""
    return record(**{field.name: getattr(options, field.name) for field in fields(record)})


def build_parser() -> ArgumentParser:
    """The parser. Each subcommand sets `run` to the module and function that carry it out."""
    parser = _Parser(
        prog="ewa-pymc",
        description="Sparse regression by the exponentially weighted aggregate (EWA).",
        epilog=_STATUSES,
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: str, does: str) -> ArgumentParser:
        new = commands.add_parser(
            name, help=does, description=f"{does[0].upper()}{does[1:]}.", epilog=_STATUSES,
            allow_abbrev=False,
        )  # fmt: skip
        new.add_argument("--overwrite", action="store_true", help="replace earlier results")
        new.set_defaults(run=(module, f"run_{name}"))
        return new

    fit = command("fit", "commands", "fit a file; write coefficients.csv, fit.nc and report.html")
    _add_data(fit)
    fit.add_argument("--include-data", action="store_true", help="name the unusual rows in the "
        "report, and keep each row's response and held-out prediction in fit.nc")  # fmt: skip
    add = fit.add_argument_group("the model").add_argument
    add("--lam", type=_number_or("loo", "1se", "theory"), help="a number; loo, the default: the "
        "least cross-validated loss; 1se: the largest within one standard error of that; or "
        "theory")  # fmt: skip
    add("--temperature", type=_number_or("loo"), metavar="T", help="a number or loo; 0 is the "
        "Lasso (default: 1/p)")  # fmt: skip
    _add_model(add)
    _add_method(add, "nuts")
    add = fit.add_argument_group("the aim").add_mutually_exclusive_group().add_argument
    add("--average", action="store_true", help="fit the average of aggregates, for prediction")
    _add_fdr(add)
    add("--no-discover", action="store_true", help="leave out the section on which columns matter")

    discover = command("discover", "discover", "find which columns matter, with an error rate")
    _add_data(discover)
    add = discover.add_argument_group("the model").add_argument
    _add_fdr(add)
    _add_model(add)

    path = command("path", "commands", "study a grid of penalties and temperatures")
    _add_data(path)
    add = path.add_argument_group("the model").add_argument
    grid: dict[str, Any] = {"type": _number_or(), "nargs": "+", "action": "extend"}
    add("--lam", **grid, help="the penalties (default: 25 or more)")
    add("--temperature", **grid, metavar="T", help="the temperatures (default: 0, and 1/p to 1)")
    _add_model(add)
    _add_method(add, "importance")
    add("--jobs", type=int, help="worker processes")

    predict = command("predict", "predict", "predict a file's rows from a saved fit")
    predict.add_argument("fit", type=_path, metavar="FIT", help="fit.nc, or the folder it is in")
    _add_file(predict)
    add = predict.add_argument
    add("--out", type=_path, metavar="CSV", help="default: standard output")
    add("--offset", metavar="COLUMN", help="the new rows' offset (default: the fit's column)")
    add("--prob", type=float, help="coverage of the interval for a number or count (default: 0.9)")
    add("--times", **grid, metavar="TIME", help="for a survival fit: when to give the survival")

    demo = command("demo", "demo", "fit the diabetes data and save a plot")
    demo.add_argument("--plot", type=_path, help="default: ewa-demo.png, numbered if that exists")
    return parser
