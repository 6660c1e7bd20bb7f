"""The problems to measure on: one simulated, and the CSV files of a folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

_SETTINGS = Path(__file__).with_name("settings.csv")


class Case(NamedTuple):
    """One posterior, on standardised columns and a centred response."""

    name: str
    X: np.ndarray
    y: np.ndarray
    lam: float
    temperature: float
    sigma: float

    @property
    def cold(self) -> bool:
        return self.temperature < 1

    @property
    def arguments(self) -> tuple:
        """For `fit` and `build_model`."""
        return self[1:]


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


def cases(folder: Path | None, only: list[str] | None = None) -> Iterator[Case]:
    """Each problem cold (T = 1/p) and warm (T = 1), at settings.csv's λ and σ or the defaults."""
    import pandas as pd

    import ewa_pymc as ewa

    settings = pd.read_csv(_SETTINGS, index_col="name")
    sparse = ewa.simulate(100, 1000, 5, rho=0.5, seed=0)
    for name, (X, y) in ({"sparse": sparse[:2]} | read_tables(folder)).items():
        X = X[:, X.std(0) > 0]
        X, y = (X - X.mean(0)) / X.std(0), y - y.mean()
        if name not in settings.index:
            default = ewa.fit(X, y, method="ep")
            settings.loc[name] = default.lam, default.sigma
        lam, sigma = map(float, settings.loc[name])
        for label, temperature in (("cold", 1 / X.shape[1]), ("warm", 1.0)):
            if not only or any(word in f"{name}-{label}" for word in only):
                yield Case(f"{name}-{label}", X, y, lam, temperature, sigma)
