"""`discover` beside susieR, and its growth in p: python -m benchmarks.discovery [FOLDER].

Each CSV file in FOLDER that has a numeric response lends its most variable columns as a design. The
response is simulated. susieR runs at its defaults, with 15 effects and 90% sets, and is timed
inside R. A false set holds no signal. Power counts each true set as 1/size, over the signals.
"""

import argparse
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import ewa_pymc as ewa
from benchmarks.measure import in_new_process, median_seconds, peak_megabytes, timed
from benchmarks.responses import numeric_tables

SIGNALS, EXPLAINED, _MOST_COLUMNS = 5, 0.7, 1000
_WIDTHS = (2500, 5000, 10_000, 20_000, 40_000)
# It prints a line a response: the seconds, then each set's columns.
_SUSIE = """
suppressMessages(library(susieR))
files <- commandArgs(TRUE)
X <- as.matrix(read.table(files[1]))
Y <- as.matrix(read.table(files[2]))
run <- function(y) suppressWarnings(suppressMessages(susie(X, y, L = 15, coverage = 0.9)))
invisible(run(Y[1, ]))
for (k in seq_len(nrow(Y))) {
  seconds <- system.time(fit <- run(Y[k, ]))[["elapsed"]]
  cat(seconds, unlist(lapply(fit$sets$cs, function(set) paste(set - 1, collapse = ","))), "\\n")
}
"""

type Runs = list[tuple[list[np.ndarray], float]]  # each response's sets, and the seconds


def designs(folder: Path | None) -> dict[str, np.ndarray]:
    found = {
        "independent": ewa.simulate(100, 1000, 0, seed=0).X,
        "AR(0.9)": ewa.simulate(150, 500, 0, 0.9, seed=0).X,
        "blocks at 0.8": ewa.simulate(150, 500, 0, 0.8, seed=0, design="block").X,
    }
    for name, (X, _) in numeric_tables(folder).items():
        widest = np.sort(np.argsort(-X.var(0), kind="stable")[:_MOST_COLUMNS])
        found[name] = X[:, widest[X.var(0)[widest] > 0]]
    return {name: (X - X.mean(0)) / X.std(0) for name, X in found.items()}


def response(X: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """y, and its signals."""
    truth = rng.choice(X.shape[1], SIGNALS, replace=False)
    signal = X[:, truth] @ (rng.choice([-1, 1], SIGNALS) * rng.uniform(0.5, 1.5, SIGNALS))
    return rng.normal(signal, signal.std() * np.sqrt(1 / EXPLAINED - 1)), truth


def _sets(X: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    return ewa.discover(X, y, seed=0, progressbar=False).sets


def ours(X: np.ndarray, responses: list[np.ndarray]) -> Runs:
    _sets(X, responses[0])
    return [timed(partial(_sets, X, y)) for y in responses]


def susie(rscript: str, X: np.ndarray, responses: list[np.ndarray]) -> Runs:
    with tempfile.TemporaryDirectory() as folder:
        script, columns, rows = (Path(folder, name) for name in ("susie.R", "X.txt", "Y.txt"))
        script.write_text(_SUSIE)
        np.savetxt(columns, X)
        np.savetxt(rows, responses)
        printed = subprocess.check_output([rscript, script, columns, rows], text=True)
    return [
        ([np.array(each.split(","), int) for each in sets], float(seconds))
        for seconds, *sets in map(str.split, printed.splitlines())
    ]


def cells(runs: Runs, truths: list[np.ndarray]) -> str:
    """The mean false share, power and seconds."""
    rows = []
    for (sets, seconds), truth in zip(runs, truths, strict=True):
        sizes = np.array([len(each) for each in sets if np.isin(each, truth).any()])
        rows.append(
            [1 - len(sizes) / len(sets) if sets else 0, np.sum(1 / sizes) / SIGNALS, seconds]
        )
    return " | ".join(f"{mean:.2f}" for mean in np.mean(rows, axis=0))


def cost(p: int) -> tuple[float, float]:
    """The seconds and the peak megabytes of 100 rows."""
    X, y, _ = ewa.simulate(100, p, SIGNALS, 0.5, seed=0)
    return median_seconds(partial(_sets, X, y)), peak_megabytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--rscript", default=shutil.which("Rscript"), help="default: from PATH")
    parser.add_argument("--widths", type=int, nargs="*", default=_WIDTHS, help="the p to time")
    arguments = parser.parse_args()
    methods = {"EWA": ours}
    if arguments.rscript:
        methods["susieR"] = partial(susie, arguments.rscript)
    else:
        print("Rscript was not found, so susieR is left out.\n")

    heads = [f"{name} {figure}" for name in methods for figure in ("false", "power", "seconds")]
    print(f"| Design | {' | '.join(heads)} |\n|---|{'---|' * len(heads)}")
    for name, X in designs(arguments.folder).items():
        rng = np.random.default_rng(1)
        responses, truths = map(
            list, zip(*(response(X, rng) for _ in range(arguments.trials)), strict=True)
        )
        row = " | ".join(cells(method(X, responses), truths) for method in methods.values())
        print(f"| {name}, {len(X)} × {X.shape[1]} | {row} |", flush=True)

    print("\n| p, with 100 rows | Seconds | Peak MB |\n|---|---|---|")
    for p in arguments.widths:
        seconds, megabytes = in_new_process(cost, p)
        print(f"| {p} | {seconds:.2f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
