"""What choosing λ, a path, the estimator, the command, storage and the report add to a fit."""

import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LassoCV

import ewa_pymc as ewa
from benchmarks import contenders
from benchmarks.measure import geometric_mean, in_new_process, median_seconds, timed
from benchmarks.problems import Case


def _against_lasso_cv(cases: list[Case]) -> None:
    speedups = []
    for case in cases:
        ours = median_seconds(partial(ewa.fit, case.X, case.y, method="ep"), 1)
        with warnings.catch_warnings(action="ignore"):  # at its defaults it often stops early
            theirs = timed(partial(LassoCV().fit, case.X, case.y))[1]
            theirs = min(theirs, timed(partial(LassoCV(n_jobs=-1).fit, case.X, case.y))[1])
        speedups.append(theirs / ours)
        print(f"{case.name:18} λ chosen: EP {ours:.2f} s, LassoCV {theirs:.2f} s", flush=True)
    print(f"EP is {geometric_mean(speedups):.1f} times as fast as LassoCV (geometric mean)")


def _path(case: Case) -> None:
    lams, temperatures = case.lam * np.geomspace(0.1, 10, 30), np.geomspace(case.temperature, 1, 5)
    study, seconds = timed(lambda: ewa.path(case.X, case.y, lams, temperatures, progressbar=False))
    literal = in_new_process(contenders.literal, "diag", case, np.inf)
    print(
        f"{case.name}: a 30 × 5 path takes {seconds:.0f} s ({int(study['ok'].sum())} of "
        f"{study['ok'].size} cells ok); the literal model takes {literal.next_call:.0f} s"
    )


def _around_a_fit(case: Case, folder: Path) -> dict[str, float]:
    settings = {"lam": case.lam, "temperature": case.temperature, "sigma": case.sigma}
    call = partial(ewa.fit, case.X, case.y, **settings, seed=1, progressbar=False)
    fit, estimator = call(), ewa.EWARegressor(**settings, random_state=1)
    table = pd.DataFrame(case.X).add_prefix("x").assign(y=case.y)
    table.to_csv(folder / "data.csv", index=False)
    command = [Path(sys.executable).with_name("ewa-pymc"), "fit", folder / "data.csv"]
    command += ["--target", "y", "--out", folder / "out", "--overwrite", "--seed", "1"]
    command += [f"--{name}={value}" for name, value in settings.items()]
    shell = partial(subprocess.run, check=True, capture_output=True)
    steps = {
        "fit": call,
        "estimator": partial(estimator.fit, case.X, case.y),
        "save": partial(fit.save, folder / "fit.nc"),
        "load": partial(ewa.load, folder / "fit.nc"),
        "report": partial(fit.report, folder / "report.html"),
        "command": partial(shell, command),
        "--help": partial(shell, [command[0], "--help"]),
        "fit, new process": partial(in_new_process, contenders.first_fit_seconds, case),
    }
    return {name: median_seconds(step) for name, step in steps.items()}


def run(cases: list[Case]) -> None:
    cold = sorted((case for case in cases if case.cold), key=lambda case: case.X.shape[1])
    _against_lasso_cv(cold)
    for case in (cold[0], cold[-1]):
        with tempfile.TemporaryDirectory() as folder:
            seconds = _around_a_fit(case, Path(folder))
        print(case.name, ", ".join(f"{k} {v:.2f} s" for k, v in seconds.items()), flush=True)
    _path(cold[-1])
