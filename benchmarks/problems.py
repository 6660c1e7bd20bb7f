"""The problems to measure on: the CSV files of a folder."""

from pathlib import Path

import numpy as np


def read_tables(folder: Path | None) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """X and y of each complete numeric CSV file, whose first column is the response."""
    import pandas as pd

    if folder is not None and not folder.is_dir():
        raise SystemExit(f"{folder} is not a folder.")
    tables = {}
    for file in sorted(folder.glob("*.csv*")) if folder else ():
        table = pd.read_csv(file)
        if table.shape != table.select_dtypes("number").dropna().shape:
            print(f"Skipping {file.name}: it has text or missing values.")
            continue
        values = table.to_numpy(float)
        tables[file.name.split(".")[0]] = values[:, 1:], values[:, 0]
    return tables
