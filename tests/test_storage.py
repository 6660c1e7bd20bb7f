import json
import pickle
import signal
from dataclasses import replace
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from fixtures.make import X as FIXTURE_X
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import ewa_pymc as ewa
from ewa_pymc.data.schema import Schema
from ewa_pymc.results.records import flatten
from ewa_pymc.runtime.atomic import atomic_path

FIXTURES = Path(__file__).parent / "fixtures"
_rng = np.random.default_rng(0)
X = pd.DataFrame(_rng.normal(size=(30, 4)), columns=["a/b", "x^2", "β", "1650.5"])
X = X.assign(site=["n", "s", "é"] * 10, sample=[f"S{k}" for k in range(30)])
y = 2 * X["β"] + (X.site == "s") + _rng.normal(size=30)


def divergent_fit():
    with pytest.warns(ewa.ConvergenceWarning):
        fit = ewa.fit(
            X, y, 0.1, seed=0, draws=20, tune=20, progressbar=False, max_energy_error=1e-3
        )
    assert fit.idata["sample_stats"]["diverging"].any()
    return fit


FITS = {
    "ep": lambda: ewa.fit(X, y, method="ep"),
    "lasso": lambda: ewa.fit(X, y, 0.1, temperature=0),
    "one column": lambda: ewa.fit(X[["β"]].to_numpy(), y, 0.1, method="ep"),
    "importance": lambda: ewa.fit(X, y, 0.1, method="importance", seed=0, progressbar=False),
    "labels": lambda: ewa.fit(X, np.where(y > 0, "ill", "well"), method="ep"),
    "counts": lambda: ewa.fit(X, np.round(np.exp(y / 2)), method="ep", family="poisson"),
    "survival": lambda: ewa.fit(X, {"time": np.exp(-y), "event": X.site != "n"}, method="ep"),
    "divergent nuts": divergent_fit,
}


@pytest.fixture(scope="module")
def fit():
    return FITS["importance"]()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"


def assert_same(found, expected):
    found, expected = flatten(found), flatten(expected)
    assert found.keys() == expected.keys()
    for name, theirs in expected.items():
        ours = found[name]
        if isinstance(theirs, xr.DataTree):
            xr.testing.assert_identical(ours, theirs)
        elif isinstance(theirs, np.ndarray):
            assert_array_equal(ours, theirs, strict=True)
        else:
            np.testing.assert_equal(ours, theirs, err_msg=name)


@pytest.mark.parametrize("kind", FITS)
def test_loading_restores_everything(kind, path):
    fit = FITS[kind]()
    fit.save(path, include_data=True)
    ewa.load(path).save(path, include_data=True)  # the file was closed, and a loaded fit saves
    loaded = ewa.load(str(path))
    assert_same(loaded, fit)
    new = X if fit.schema.columns else X[["β"]]
    assert_array_equal(loaded.predict(new), fit.predict(new))
    assert_same(pickle.loads(pickle.dumps(FITS[kind]() if fit.idata is None else fit)), fit)
    assert repr(loaded) == repr(fit)
    assert list(path.parent.iterdir()) == [path]


@given(st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1)), min_size=6, max_size=6))
def test_any_names_are_restored(tmp_path_factory, fit, names):
    path, schema = tmp_path_factory.getbasetemp() / "names.nc", Schema(tuple(names))
    replace(fit, schema=schema, idata=None).save(path)
    assert ewa.load(path).schema == schema


def test_attributes_that_netcdf_lacks_are_restored(fit, path):
    idata, attrs = fit.idata.copy(), {"none": None, "flag": True, "nested": {"a": [1, "b"]}}
    idata["posterior"].attrs = dict(attrs)
    replace(fit, idata=idata).save(path)
    assert ewa.load(path).idata["posterior"].attrs == attrs == idata["posterior"].attrs


def test_plain_arviz_opens_the_file(fit, path):
    fit.save(path)
    with az.from_netcdf(path) as idata:
        xr.testing.assert_identical(idata["posterior"]["beta"], fit.idata["posterior"]["beta"])
        assert "beta[a/b]" in az.summary(idata, kind="stats").index
        assert idata["ewa_fit"]["coef"].sel(feature="β") == fit.coef[2]
        assert json.loads(idata["ewa_fit"].attrs["fields"])["lam"] == 0.1


def test_a_study_is_restored(path):
    study = ewa.path(X, y, [0.3, 0.1], [0, 0.5], method="ep", progressbar=False)
    study.save(path)
    loaded = ewa.load(path)
    assert isinstance(loaded, ewa.Study)
    xr.testing.assert_identical(loaded, study)
    assert loaded["ok"].dtype == bool
    assert_array_equal(xr.load_dataset(path)["coef"], study["coef"])


@pytest.mark.parametrize("share", [0.001, 0.5, 0.999])
def test_a_truncated_file_is_refused(fit, path, share):
    fit.save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=r"fit\.nc is damaged or incomplete"):
        ewa.load(path)


def test_a_changed_number_is_noticed(fit, path):
    fit.save(path)
    path.write_bytes(path.read_bytes().replace(fit.coef[2].tobytes(), np.float64(7).tobytes()))
    with pytest.raises(ValueError, match="damaged"):
        ewa.load(path)


def test_a_file_that_lacks_a_part_is_refused(fit, path):
    fit.save(path)
    with h5py.File(path, "r+") as file:
        del file["ewa_fit/sd"]
    with pytest.raises(ValueError, match=r"incomplete.*'sd'"):
        ewa.load(path)


def test_foreign_absent_and_newer_files_are_told_apart(fit, path):
    with pytest.raises(FileNotFoundError, match=r"fit\.nc"):
        ewa.load(path)
    for write in (path.touch, lambda: X.to_csv(path), lambda: fit.idata.to_netcdf(path)):
        write()
        with pytest.raises(ValueError, match="not a result saved by ewa-pymc"):
            ewa.load(path)
    fit.save(path)
    with h5py.File(path, "r+") as file:
        file.attrs["ewa_format_version"] = 99
    with pytest.raises(ValueError, match=r"format version 99, .* Upgrade"):
        ewa.load(path)


def test_a_bad_destination_is_named(fit, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no folder .*absent"):
        fit.save(tmp_path / "absent" / "fit.nc")
    with pytest.raises(IsADirectoryError, match="it is a folder"):
        fit.save(tmp_path)


@pytest.mark.parametrize("earlier", [None, b"the earlier result"])
def test_ctrl_c_during_a_save_leaves_the_folder_as_it_was(fit, path, earlier, monkeypatch):
    if earlier:
        path.write_bytes(earlier)
    write = h5py.Dataset.__setitem__

    def interrupted(dataset, *arguments):
        write(dataset, *arguments)
        if dataset.name == "/posterior/beta":
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(h5py.Dataset, "__setitem__", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fit.save(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == ([earlier] if earlier else [])
    monkeypatch.undo()
    fit.save(path, include_data=True)
    assert_same(ewa.load(path), fit)


def test_replacing_keeps_a_link_and_the_permissions(path, tmp_path):
    path.write_text("old")
    path.chmod(0o600)
    (link := tmp_path / "latest.nc").symlink_to(path)
    with atomic_path(link) as temporary:
        temporary.write_text("new")
        assert path.read_text() == "old"
    assert (path.read_text(), link.is_symlink(), path.stat().st_mode & 0o777) == (
        "new",
        True,
        0o600,
    )


def test_the_committed_file_still_loads_and_predicts():
    fit = ewa.load(FIXTURES / "fit.nc")
    assert fit.features == ("a/b", "β", "site=west")
    assert (fit.lam, fit.temperature, fit.sigma, fit.method) == (0.25, 0.5, 1, "importance")
    assert fit.diagnostics.ok
    assert "'sample' was left out" in fit.schema.notes[1]

    # The design is orthogonal: these are its least-squares coefficients on unit columns.
    least_squares, scales = np.array([1.875, 0.25, 1.125]), np.array([1, 2, 0.5])
    grid = np.linspace(-4, 4, 80_001)[:, None]
    density = np.exp(-((grid - least_squares) ** 2 / 2 + 0.25 * abs(grid)) * 8 / 0.5)
    coef = (grid * density).sum(axis=0) / density.sum(axis=0) / scales
    assert_allclose(fit.lasso, (least_squares - 0.25) / scales, atol=1e-12)
    assert (abs(fit.coef - coef) < 4 * fit.mcse).all()
    draws = fit.idata["posterior"]["beta"]
    assert draws.shape == (4, 250, 3)
    assert (abs(draws.mean(["chain", "draw"]) - coef) < 4 * fit.sd * (2 / 1000) ** 0.5).all()

    new = pd.DataFrame({"site": ["west", "east"], "β": [1, 0], "a/b": [2, 0]})
    centred = np.array([[2, 1, 0.5], [0, 0, -0.5]])
    assert (abs(fit.predict(new) - (3.75 + centred @ coef)) < 4 * abs(centred) @ fit.mcse).all()


def test_a_fit_of_the_first_format_gives_what_it_gave():
    """The figures are those that the version which wrote the file computed from it."""
    fit = ewa.load(FIXTURES / "fit.nc")
    new = pd.DataFrame({"site": ["west"], "β": [1], "a/b": [200]})
    assert_allclose(fit.predict_interval(new, 0.8)[0], [327.663534, 331.712425], atol=1e-6)
    assert_allclose(fit.conf_int()[0], [1.195312, 2.554688], atol=1e-6)
    assert_allclose(fit.sensitivity, [-0.25, -0.042106, -0.499334], atol=1e-6)
    assert_allclose(
        [fit.loo_mse, fit.loo_se, fit.sure, fit.H, fit.df],
        [0.962083, 0.482286, 0.186092, 0.015894, 3.557827],
        atol=1e-6,
    )
    assert "odds" not in repr(fit)
    with pytest.raises(ValueError, match="Refit"):
        fit.extrapolates(new)


def test_a_study_of_the_first_format_opens_whole():
    study, stored = ewa.load(FIXTURES / "study.nc"), xr.load_dataset(FIXTURES / "study.nc")
    for name in stored:
        xr.testing.assert_equal(study[name], stored[name])
    assert study.best().loo_loss == stored["loo_mse"].min()
    assert len(study.robustness()) == 2


def test_a_file_holds_no_rows_unless_asked(path):
    fit = ewa.fit(X, y, 0.1, 1, method="importance", seed=0, progressbar=False)
    fit.save(path)
    assert not any(
        value.tobytes() in path.read_bytes() for value in (*y.to_numpy(), *X["β"].to_numpy()[:3])
    )
    assert set(ewa.load(path).idata.children) == {"posterior", "importance"}
    fit.save(path, include_data=True)
    assert_array_equal(ewa.load(path).idata["observed_data"]["y"], y)


def test_a_fit_is_unaffected_by_later_changes_to_the_data():
    matrix, response = X.iloc[:, :4].to_numpy().copy(), y.to_numpy().copy()
    weights, offset = np.linspace(1, 2, 30), np.linspace(0, 1, 30)
    first, second = (
        ewa.fit(matrix, response, method="ep", sample_weight=weights, offset=offset) for _ in "ab"
    )
    flatten(first)  # computes all that is deferred
    matrix[:] = response[:] = weights[:] = offset[:] = np.nan
    assert_same(second, first)


@pytest.mark.parametrize(
    "file", sorted(FIXTURES.glob("version_*/*.nc")), ids=lambda file: file.stem
)
def test_the_files_of_each_later_format_open_and_predict_as_they_did(file):
    result, expected = ewa.load(file), pd.read_csv(file.with_name("predictions.csv"))
    assert "a/b" in repr(result)
    if file.stem in expected:
        assert_allclose(result.predict(FIXTURE_X), expected[file.stem])
