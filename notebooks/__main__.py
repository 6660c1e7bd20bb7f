"""``python -m notebooks``: run the notebooks, and store their outputs in place."""

import argparse
from pathlib import Path

import nbformat

from notebooks import NOTEBOOKS, execute

parser = argparse.ArgumentParser("python -m notebooks", description="Run notebooks in place.")
parser.add_argument("paths", nargs="*", type=Path, default=NOTEBOOKS, help="by default, all")
for path in parser.parse_args().paths:
    print(path.name, flush=True)
    nbformat.write(execute(path), path)
