import math

import joblib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numba.core import event
from sklearn.linear_model import Lasso

import ewa_pymc as ewa
from ewa_pymc.api.path import cells
from ewa_pymc.results.robustness import good_range, unbroken_range

X, Y, BETA = ewa.simulate(40, 25, 3, rho=0.4, seed=1)
LAMS, TEMPERATURES = [0.08, 0.2, 0.5], [0.04, 1.0]


def path(lams=LAMS, temperatures=TEMPERATURES, X=X, y=Y, **options):
    defaults = {"sigma": 1.0, "seed": 0, "progressbar": False}
    return ewa.path(X, y, lams, temperatures, **defaults | options)


@pytest.fixture(scope="module")
def sampled():
    return path()


@pytest.fixture(scope="module")
def fine():
    return path(np.geomspace(0.01, 3, 41), method="ep")


def assert_same(study, other):
    assert (study.ok == other.ok).all()
    assert (abs(study.coef - other.coef) <= 1e-3 * study.mcse + 1e-12).all()
    for name in ("lower", "upper", "loo_mse", "H"):
        xr.testing.assert_allclose(study[name], other[name], atol=1e-6)


@pytest.mark.parametrize("grouped", [False, True])
def test_each_cell_is_the_fit_at_its_settings(grouped):
    options = {
        "sigma": 0.8,
        "method": "ep",
        "penalty_factor": np.linspace(0, 2, 25),
        "sample_weight": np.arange(40) % 3 + 1,
        "groups": np.arange(40) // 10 if grouped else None,
        "standardize": False,
    }
    study = path([0.1, 0.3], [0, 0.5], X=X * 3 + 1, prob=0.5, **options)
    for temperature in (0, 0.5):
        fit = ewa.fit(X * 3 + 1, Y, 0.1, temperature, **options)
        cell = study.sel(lam=0.1, temperature=temperature)
        for name in ("coef", "lasso", "intercept", "df", "loo_mse", "loo_se", "sure", "H"):
            np.testing.assert_allclose(cell[name], getattr(fit, name), rtol=1e-6, atol=1e-9)
        np.testing.assert_allclose(
            [cell.lower, cell.upper], fit.credible_interval(0.5).T, atol=1e-8
        )


def test_the_lasso_is_scikit_learns(sampled):
    for lam in LAMS:
        reference = Lasso(lam, tol=1e-12, max_iter=10**5).fit(X / X.std(0), Y).coef_ / X.std(0)
        assert reference.any()
        np.testing.assert_allclose(sampled.lasso.sel(lam=lam), reference, atol=1e-8)


def test_nuts_matches_importance_and_compiles_once(sampled):
    path([0.3], [0.2], method="nuts", X=X[:30, :20], y=Y[:30])
    with event.install_recorder("numba:compile") as compilations:
        nuts = path(method="nuts")
    assert not compilations.buffer
    assert nuts.ok.all()
    assert sampled.ok.all()
    assert (nuts.method == "nuts").all()
    assert (sampled.method == "importance").all()
    z = (nuts.coef - sampled.coef) / np.hypot(nuts.mcse, sampled.mcse)
    assert abs(z).max() < 4.5
    assert 0.3 < math.sqrt((z**2).mean()) < 1.5
    # A Laplace law's 5% quantile, from 1000 draws, has a standard error of 0.1 sd.
    assert (abs(nuts.upper - sampled.upper) < 0.55 * nuts.sd).all()


def test_order_and_neighbours_do_not_matter(sampled):
    xr.testing.assert_identical(path([0.5, 0.08, 0.2, 0.5], [1, 0.04]), sampled)
    assert_same(path([0.2], [1.0]), sampled.sel(lam=[0.2], temperature=[1.0]))
    assert (path([0.2], [1.0], seed=1).coef != sampled.coef).any()


def test_workers_do_not_matter(sampled):
    assert_same(path(n_jobs=2), sampled)


def test_dask_gives_the_same_and_gets_the_data_once(sampled, monkeypatch):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    sent = []
    with (
        distributed.LocalCluster(n_workers=2, protocol="tcp://", **options) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        # Whatever carries X to the cluster has to pickle it here.
        monkeypatch.setattr(
            "ewa_pymc.data.dataset.Data.__getstate__",
            lambda self: sent.append(self.X.shape) or self.__dict__,
            raising=False,
        )
        study = path()
        served = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sent == [X.shape]
    assert sum(served.values()) > 1
    assert_same(study, sampled)


def test_a_broken_cell_is_marked_and_the_rest_are_kept(sampled, monkeypatch):
    def breaking(posterior, *rest, solve=cells.solve):
        if (posterior.lam, posterior.temperature) == (0.2, 1.0):
            raise np.linalg.LinAlgError("not positive definite")
        return solve(posterior, *rest)

    monkeypatch.setattr(cells, "solve", breaking)
    with pytest.warns(ewa.ConvergenceWarning, match="1 of 6 cells.*not positive definite"):
        study = path()
    assert study.ok.values.tolist() == [[True] * 3, [True, False, True]]
    xr.testing.assert_equal(study.coef, sampled.coef.where(study.ok))
    assert study.robustness()["failed"].tolist() == [0, 0, 1]
    assert study.best().ok


def test_too_few_draws_fail_the_verdict():
    with pytest.warns(ewa.ConvergenceWarning, match="Too few effective draws"):
        study = path([0.2], [1.0], X=np.tile(X, 8) + ewa.simulate(40, 200, 0, seed=0).X, draws=20)
    assert not study.ok.any()
    with pytest.raises(ValueError, match="No cell passed"):
        study.best()


def test_the_default_grid_and_sigma():
    study = path(None, None, method="ep", sigma=None)
    np.testing.assert_allclose(study.temperature[[0, 1, -1]], [0, 1 / 25, 1])
    assert study.sigma == ewa.fit(X, Y, method="ep").sigma
    assert study.lam[0] < study.best().lam < study.lam[-1]


@pytest.mark.parametrize(
    ("data", "temperature"),
    [(ewa.simulate(60, 30, 3, seed=0, sigma=1e-4), 0), (ewa.simulate(60, 30, 3, seed=0), 1e3)],
    ids=["below", "above"],
)
def test_the_default_grid_extends_past_the_best_lam(data, temperature):
    study = path(None, [temperature], X=data.X, y=data.y, method="ep", sigma=5.0)
    top = abs((data.X / data.X.std(0)).T @ (data.y - data.y.mean())).max() / len(data.y)
    assert not top / 1000 <= study.best().lam <= top
    assert study.lam[0] < study.best().lam < study.lam[-1]


def test_movement_is_the_slope_of_the_fitted_values():
    study = path(0.2 * np.exp([-1e-3, 0, 1e-3]), [0, 0.04, 1], method="ep")
    fitted = study.coef.values @ X.T + study.intercept.values[..., None]
    slope = np.sqrt(np.mean((fitted[:, 2] - fitted[:, 0]) ** 2, axis=1)) / 2e-3
    np.testing.assert_allclose(study.movement[:, 1], slope, rtol=0.02)


def test_good_range_of_a_known_curve():
    lams = np.exp(np.linspace(-3, 3, 601))
    valley = 1 + np.log(lams) ** 2
    assert good_range(lams, valley, 1.25) == pytest.approx(
        (1, math.exp(-0.5), math.exp(0.5), False)
    )
    assert good_range(lams, np.where(lams < 1, 1, valley), 2).width == pytest.approx(4)
    assert good_range(lams, np.where(lams < 1, 1, valley), 2).open
    assert good_range(lams, valley, 0.5).width == 0


@given(st.lists(st.floats(0, 2), min_size=2, max_size=12), st.floats(0, 2))
def test_good_range_agrees_with_counting(risks, limit):
    x = np.arange(len(risks), dtype=float)
    share = np.mean(np.interp(np.linspace(0, x[-1], 20_001), x, risks) <= limit + 0.0)
    if limit not in risks:
        found = good_range(np.exp(x), np.array(risks), limit).width
        assert found == pytest.approx(share * x[-1], abs=0.01)


def test_unbroken_range_stops_at_the_first_change():
    signs = np.array([[1, -1, 1, 1, 0, 1], [1] * 6, [1, 1, 0, 1, 1, 1]], float).T
    low, high = unbroken_range(np.arange(1.0, 7), signs, 2)
    np.testing.assert_array_equal([low, high], [[3, 1, np.nan], [4, 6, np.nan]])


def test_robustness_has_the_lasso_as_zero(fine):
    table = fine.robustness()
    assert table.index.tolist() == [0, *TEMPERATURES]
    assert table.loc[0, "risk"] == fine.lasso_loo_loss.min()
    assert table.loc[0, "width"] == table.loc[0, "width_vs_lasso"]
    step = math.log(300) / 40
    for temperature in TEMPERATURES:
        risks = fine.with_lasso().risk.sel(temperature=temperature)
        counted = int((risks <= 1.1 * risks.min()).sum())
        assert table.loc[temperature, "width"] == pytest.approx(counted * step, abs=step)
    assert (fine.robustness(0.5)["width"] > table["width"]).all()
    pd.testing.assert_frame_equal(fine.sel(temperature=1).robustness(), table.loc[[0, 1]])


def test_signals_keep_their_sign_and_zeros_are_not_firm(fine):
    signs = fine.signs(lam=0.3)
    signals, zeros = signs.isel(feature=BETA != 0), signs.isel(feature=BETA == 0)
    assert (np.sign(signals.coef) == np.sign(BETA[BETA != 0])).all()
    assert (signals.firm_low == 0.01).all()
    assert (signals.firm_high <= signals.sign_high).all()
    assert zeros.firm_low.sel(temperature=1).isnull().all()
    last_active = fine.lam.where(fine.lasso != 0).max("lam").isel(feature=BETA != 0)
    np.testing.assert_array_equal(signals.sign_high[0], last_active)
    np.testing.assert_array_equal(fine.signs().lam, fine.robustness()["lam"])


def test_names_and_constant_columns_survive_saving(tmp_path):
    frame = pd.DataFrame(X[:, :3], columns=["a/b", "x^2", "β"]).assign(same=0.1)
    study = path(X=frame)
    assert (study.coef.sel(feature="same") == 0).all()
    study.save(tmp_path / "study.nc")
    loaded = ewa.load(tmp_path / "study.nc")
    assert isinstance(loaded, ewa.Study)
    xr.testing.assert_equal(loaded, study)
    pd.testing.assert_frame_equal(loaded.robustness(), study.robustness())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lams": [0.1, 0]}, "lams must be positive"),
        ({"lams": []}, "lams must be a flat list"),
        ({"lams": [np.nan]}, "lams contains NaN"),
        ({"temperatures": [-1]}, "temperatures must be zero or positive"),
        ({"sigma": 0}, "sigma must be positive"),
        ({"method": "gibbs"}, "method must be one of"),
        ({"method": "ep", "draws": 100}, "draws has no effect"),
        ({"prob": 1}, "prob must lie"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"y": np.ones(40), "sigma": None}, "y is constant"),
        ({"y": np.ones(40), "lams": None}, "lams cannot be chosen"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        path(**options)
