"""python -m benchmarks [FOLDER] [--suite ...]"""

import argparse
import os
import platform
import shutil
from pathlib import Path

from benchmarks.problems import read_tables

SUITES = ("calls", "interfaces", "scaling", "mcse")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Speed and memory.")
    parser.add_argument("folder", nargs="?", type=Path, help="CSV files, the response first")
    parser.add_argument("--suite", nargs="+", choices=SUITES, default=["calls"])
    parser.add_argument(
        "--only", nargs="+", metavar="WORD", help="problems whose names hold a WORD"
    )
    parser.add_argument("--calls", nargs="+", metavar="CALL", help="of ep, nuts and average")
    parser.add_argument("--rscript", default=shutil.which("Rscript"), help="an Rscript with glmnet")
    options = parser.parse_args()
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")

    # Imported here, since every fresh process imports this module again.
    from benchmarks import calls, errors, interfaces, scaling

    def wanted(name: str) -> bool:
        return not options.only or any(word in name for word in options.only)

    tables = read_tables(options.folder)
    suites = {
        "calls": lambda: calls.run(tables, wanted, options.calls, options.rscript),
        "interfaces": lambda: interfaces.run(wanted),
        "scaling": lambda: scaling.run(wanted),
        "mcse": lambda: errors.run({name: data for name, data in tables.items() if wanted(name)}),
    }
    for suite in options.suite:
        suites[suite]()


if __name__ == "__main__":
    main()
