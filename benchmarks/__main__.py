"""python -m benchmarks [FOLDER] [--suite ...]"""

import argparse
import os
import platform
from pathlib import Path

from benchmarks.problems import cases

SUITES = ("samplers", "scaling", "layers", "shapes", "mcse", "copies")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Speed and memory.")
    parser.add_argument("folder", nargs="?", type=Path, help="CSV files, the response first")
    parser.add_argument("--suite", nargs="+", choices=SUITES, default=["samplers"])
    parser.add_argument("--only", nargs="+", metavar="WORD", help="cases whose names hold a WORD")
    parser.add_argument(
        "--budget",
        type=float,
        default=30,
        help="rough seconds for each run of the literal model, which is shortened to fit",
    )
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("results"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    chosen = list(cases(options.folder, options.only))
    if not chosen:
        parser.error("no case matches --only")
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")

    # Imported here, since every fresh process imports this module again.
    from benchmarks import errors, layers, samplers, scaling, shapes

    suites = {
        "samplers": lambda: samplers.run(chosen, options.budget, options.out),
        "scaling": scaling.run,
        "layers": lambda: layers.run(chosen),
        "shapes": shapes.run,
        "mcse": lambda: errors.calibration(chosen),
        "copies": errors.copies,
    }
    for suite in options.suite:
        suites[suite]()


if __name__ == "__main__":
    main()
