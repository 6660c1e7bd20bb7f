"""Our two samplers beside the literal model and the Gibbs samplers."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import ewa_pymc as ewa
from benchmarks import contenders
from benchmarks.measure import geometric_mean, in_new_process
from benchmarks.problems import Case

OURS = ["importance", "NUTS"]
LITERAL = ["literal, stock", "literal, low rank"]
GIBBS = ["single-site Gibbs", "block Gibbs"]


def _race(case: Case, budget: float) -> Iterable[dict]:
    runs = [
        contenders.importance,
        contenders.nuts,
        partial(contenders.literal, "diag", budget=budget),
        partial(contenders.literal, "low_rank", budget=budget),
        partial(contenders.gibbs, "single_site"),
        partial(contenders.gibbs, "block"),
    ]
    reference = ewa.fit(*case.arguments, "importance", seed=0, draws=2500, progressbar=False)
    for name, run in zip(OURS + LITERAL + GIBBS, runs, strict=True):
        row = in_new_process(run, case)._asdict()
        row["error_sd"] = np.max(abs(row.pop("mean") - reference.coef) / reference.sd)
        row |= {"case": case.name, "sampler": name, "cold": case.cold}
        row |= {"wide": case.X.shape[1] > len(case.y), "ess_per_s": row["ess"] / row["sampling"]}
        note = "" if row["converged"] else "  NOT CONVERGED"
        print(
            f"{case.name:18}{name:19}{row['ess_per_s']:10.3g} ESS/s  first call "
            f"{row['first_call']:5.1f} s  next {row['next_call']:5.2f} s  "
            f"{row['megabytes']:5.0f} MB  {row['draws']:5} draws  "
            f"error {row['error_sd']:.3f} sd{note}",
            flush=True,
        )
        yield row


def ratios(table: pd.DataFrame) -> pd.DataFrame:
    """How many times faster we are, a column for each comparison and a row for each case."""
    wide = table.pivot(index="case", columns="sampler")
    speed, seconds, first = wide["ess_per_s"], wide["to_precision"], wide["first_call"]
    return pd.DataFrame(
        {
            "NUTS / stock": speed["NUTS"] / speed[LITERAL[0]],
            "NUTS / best literal": speed["NUTS"] / speed[LITERAL].max(axis=1),
            "importance / block": speed["importance"] / speed[GIBBS[1]],
            "importance / best Gibbs": speed["importance"] / speed[GIBBS].max(axis=1),
            "to 0.005 sd": seconds[LITERAL + GIBBS].min(axis=1) / seconds[OURS].min(axis=1),
            "first call": first[LITERAL[0]] / first["NUTS"],
        }
    ).astype(float)


def plot(table: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    for ax, cold in zip(figure.subplots(1, 2, sharex=True), (True, False), strict=True):
        rows = table[table["cold"] == cold]
        names = list(rows["case"].unique())
        for k, (sampler, marker) in enumerate(zip(OURS + LITERAL + GIBBS, "oDv^s>", strict=True)):
            runs = rows[rows["sampler"] == sampler]
            fill = [f"C{k}" if converged else "none" for converged in runs["converged"]]
            heights = [names.index(name) + 0.08 * (k - 2.5) for name in runs["case"]]
            ax.scatter(runs["ess_per_s"], heights, marker=marker, ec=f"C{k}", fc=fill)
            ax.plot([], [], marker, color=f"C{k}", label=sampler if cold else None)
        ax.set_yticks(range(len(names)), [n.rsplit("-", 1)[0] for n in names], parse_math=False)
        ax.set(xscale="log", title="T = 1/p" if cold else "T = 1")
        ax.set_xlabel("least effective draws per second (hollow: not converged)")
        ax.grid(axis="x", color="0.9")
        ax.set_axisbelow(True)
    figure.legend(loc="outside lower center", ncols=6, frameon=False)
    figure.savefig(path, dpi=110)


def run(cases: list[Case], budget: float, out: Path) -> None:
    rows: list[dict] = []
    for case in cases:
        rows += _race(case, budget)
        pd.DataFrame(rows).to_csv(out / "samplers.csv", index=False)
    table = pd.DataFrame(rows)
    found, kinds = ratios(table), table.groupby("case")[["cold", "wide"]].first()
    subsets = {"T = 1": ~kinds.cold, "T = 1/p": kinds.cold, "T = 1/p, p > n": kinds.all(axis=1)}
    means = {k: found[rows].apply(geometric_mean) for k, rows in subsets.items() if rows.any()}
    print(pd.concat([found, pd.DataFrame(means).T]).to_string(float_format="{:,.1f}".format))
    plot(table, out / "samplers.png")
    print(f"The last rows are geometric means. Every figure and a plot are in {out}.")
