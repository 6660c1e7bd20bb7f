"""The result of `path`: an xarray dataset that can also say how robust each T is."""

from os import PathLike

import numpy as np
import pandas as pd
import xarray as xr

from ewa_pymc.data import checks
from ewa_pymc.results.robustness import good_range, mean_near, unbroken_range

# What is kept of T = 0 even where the grid lacks it, and under which name.
LASSO_NAMES = {"coef": "lasso"} | {
    name: f"lasso_{name}"
    for name in ("sensitivity", "df", "loo_loss", "loo_mse", "loo_se", "movement")
}


class Study(xr.Dataset):
    """The aggregate at each λ and T, as an `xarray.Dataset` in the user's units.

    Attributes
    ----------
    coef, sd, mcse, prob_positive, sensitivity : DataArray (temperature, lam, feature)
        As in `Fit`.
    lower, upper : DataArray (temperature, lam, feature)
        The credible spread, which holds the probability ``attrs["prob"]``.
    intercept, df, loo_loss, loo_se, loo_mse, sure, H : DataArray (temperature, lam)
        As in `Fit`. Those that have no meaning for the family are left out.
    movement : DataArray (temperature, lam)
        The root mean square change of the fitted values per unit of log λ.
    ok, reason, method : DataArray (temperature, lam)
        Each cell's verdict, what is wrong with it, and what produced its `coef`.
    lasso, lasso_sensitivity : DataArray (lam, feature)
    lasso_df, lasso_loo_loss, lasso_loo_mse, lasso_loo_se, lasso_movement : DataArray (lam)
        The same at T = 0, whether or not the grid has it.
    scale : DataArray (feature)
        Each column's root mean square after centring.
    sigma, n : float
        The σ of every cell, and the number of rows.
    family : str
    """

    __slots__ = ()

    def with_lasso(self) -> xr.Dataset:
        """The coefficients, their spreads and the risks, with the Lasso as a first row, T = 0.

        Returns
        -------
        xarray.Dataset
            It adds ``risk``, which is ``loo_loss``: that by which a λ is judged good or best.
        """
        grid = xr.Dataset(self.data_vars)
        held = {name: source for name, source in LASSO_NAMES.items() if source in grid}
        if "temperature" not in grid.dims:
            grid = grid.assign({
                name: grid[name].expand_dims("temperature")
                for name in (*held, "lower", "upper", "ok")
            })  # fmt: skip
        names = held | {"lower": "lasso", "upper": "lasso"}
        warm = grid[[*names, "ok"]].isel(temperature=grid["temperature"].to_numpy() > 0)
        cold = xr.Dataset({name: grid[source] for name, source in names.items()})
        cold = cold.drop_vars("temperature", errors="ignore").assign(ok=cold["loo_loss"].notnull())
        both = xr.concat([cold.expand_dims(temperature=[0.0]), warm], "temperature")
        return both.assign(risk=both["loo_loss"]).sortby("lam")

    def best(self) -> Study:
        """The cell with the least held-out loss, of those that are `ok`: the rule of `fit`.

        Its own error is optimistic, as the least of many estimates.

        Returns
        -------
        Study
            With `lam` and `temperature` as scalars.
        """
        risk = self.with_lasso()["risk"].sel(temperature=self["temperature"], lam=self["lam"])
        risk = risk.where(self["ok"])
        if risk.isnull().all():
            raise ValueError("No cell passed its verdict; see study.reason.")
        return self.isel(risk.argmin(...))  # type: ignore[arg-type]

    def robustness(self, within: float = 0.1) -> pd.DataFrame:
        """Tabulate how much the choice of λ matters at each T, with the Lasso as T = 0.

        Parameters
        ----------
        within : float
            A λ is good if its risk, the held-out loss, exceeds the least by at most
            this share.

        Returns
        -------
        pandas.DataFrame
            By temperature: the best ``lam``, with its ``risk``, ``loo_se`` and ``df``; the
            ``width`` in log λ of the good λ, which lie from ``lam_low`` to ``lam_high``;
            ``open``, if they reach an end of the grid, so that the width is a lower bound;
            ``width_vs_lasso``, where good is measured against the Lasso's least error;
            ``movement``, averaged within a factor of 2 of the best λ; and the count of
            ``failed`` cells.
        """
        slack, grid = 1 + checks.positive("within", within), self.with_lasso()
        lams, lasso_least = grid["lam"].to_numpy(), float(grid["risk"][0].min())
        rows = {}
        for temperature in grid["temperature"].to_numpy():
            curve = grid.sel(temperature=temperature)
            risks, row = curve["risk"].to_numpy(), {}
            if np.isfinite(risks).any():
                best = curve.isel(lam=np.nanargmin(risks))
                good = good_range(lams, risks, slack * np.nanmin(risks))
                row = {name: float(best[name]) for name in ("lam", "risk", "loo_se", "df")} | {
                    "width": good.width,
                    "lam_low": good.low,
                    "lam_high": good.high,
                    "open": good.open,
                    "width_vs_lasso": good_range(lams, risks, slack * lasso_least).width,
                    "movement": mean_near(lams, curve["movement"].to_numpy(), float(best["lam"])),
                }
            rows[temperature] = row | {"failed": int((~curve["ok"]).sum())}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("temperature")

    def signs(self, lam: float | None = None) -> xr.Dataset:
        """For each T and coefficient, the range of λ over which its sign holds.

        Parameters
        ----------
        lam : float, optional
            The signs are those at the grid's nearest λ. By default, at each T's best.

        Returns
        -------
        xarray.Dataset
            By temperature, with the Lasso as T = 0, and feature: ``coef`` and ``sensitivity`` at
            ``lam``; ``sign_low`` to ``sign_high``, where the sign of ``coef`` stays the same; and
            ``firm_low`` to ``firm_high``, where the whole credible spread stays on that side of
            zero. A range is NaN if that does not hold at ``lam`` itself.
        """
        grid, rows = self.with_lasso(), []
        lams = grid["lam"].to_numpy()
        for temperature in grid["temperature"].to_numpy():
            curve = grid.sel(temperature=temperature)
            if lam is None:
                at = int(np.argmin(curve["risk"].fillna(np.inf).to_numpy()))
            else:
                at = int(np.argmin(abs(np.log(lams / checks.positive("lam", lam)))))
            firm = np.sign(curve["lower"]) * (curve["lower"] * curve["upper"] > 0)
            row = curve[["coef", "sensitivity"]].isel(lam=at)
            for name, signs in (("sign", np.sign(curve["coef"])), ("firm", firm)):
                low, high = unbroken_range(lams, np.asarray(signs), at)
                row = row.assign(
                    {f"{name}_low": ("feature", low), f"{name}_high": ("feature", high)}
                )
            rows.append(row)
        return xr.concat(rows, "temperature", coords=["lam"], compat="equals")

    def save(self, path: str | PathLike[str]) -> None:
        """Write the study to one netCDF file, which `ewa_pymc.load` and xarray read.

        Parameters
        ----------
        path : str or path-like
        """
        from ewa_pymc.results.storage import save_dataset

        save_dataset(self, path, kind="study")
