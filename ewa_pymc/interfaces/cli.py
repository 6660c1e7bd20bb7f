"""The `ewa-pymc` command."""

import argparse
from collections.abc import Sequence
from pathlib import Path


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = argparse.ArgumentParser(prog="ewa-pymc", description="Sparse regression by EWA.")
    commands = parser.add_subparsers(dest="command", required=True)
    command = commands.add_parser("demo", help="fit the diabetes data and save a plot")
    command.add_argument("--plot", type=Path, default=Path("ewa-demo.png"))
    options = parser.parse_args(arguments)

    from ewa_pymc.interfaces.demo import demo

    return 0 if demo(options.plot).diagnostics.ok else 3
