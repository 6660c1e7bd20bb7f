"""The average through the command, the estimators and the report."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from responses import FAMILIES, simulated
from sklearn.base import clone
from sklearn.datasets import load_iris

import ewa_pymc as ewa
from ewa_pymc.cli.main import main


@pytest.fixture
def samples(tmp_path):
    X, y, offset = simulated("gaussian", 50, 6)
    y[11] += 12
    table = pd.DataFrame(X, columns=list("abcdef")).assign(y=y, known=offset)
    table.assign(sample=[f"S{k:02}" for k in range(50)]).to_csv(tmp_path / "in.csv", index=False)
    return table


def fit_command(folder, *options):
    file, out = str(folder / "in.csv"), str(folder / "out")
    return main(["fit", file, "--target", "y", "--offset", "known", "--out", out, *options])


def test_a_saved_average_predicts_a_file_in_a_new_process(samples, tmp_path):
    assert fit_command(tmp_path, "--average") == 0
    assert all(b"S11" not in file.read_bytes() for file in (tmp_path / "out").glob("[cf]*"))
    assert ">S11<" not in (tmp_path / "out" / "report.html").read_text()
    new = samples[:3].assign(a=[0, 1, 1000])
    new.to_csv(tmp_path / "new.csv", index=False)
    command = [sys.executable, "-m", "ewa_pymc.cli.main", "predict"]
    files = [tmp_path / "out", tmp_path / "new.csv", "--out", tmp_path / "predicted.csv"]
    subprocess.run([*command, *files], check=True, capture_output=True)
    found = pd.read_csv(tmp_path / "predicted.csv")
    result = ewa.average(samples[list("abcdef")], samples["y"], offset=samples["known"])
    with pytest.warns(ewa.ExtrapolationWarning):
        assert found["prediction"].to_numpy() == pytest.approx(result.predict(new, new["known"]))
    assert found["extrapolates"].tolist() == [False, False, True]


@pytest.mark.parametrize("options", [["--average"], ["--method", "ep"]])
def test_on_request_the_outlier_is_named_as_in_the_file(samples, tmp_path, options):
    assert fit_command(tmp_path, "--include-data", *options) == 0
    assert ewa.load(tmp_path / "out" / "fit.nc").unusual_rows().index[0] == "S11"
    assert ">S11<" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize("option", ["--lam 1", "--temperature 0", "--method nuts", "--seed 0"])
def test_the_command_refuses_what_an_average_would_ignore(samples, tmp_path, capsys, option):
    assert fit_command(tmp_path, "--average", *option.split()) == 1
    assert f"{option.split()[0]} has no effect" in capsys.readouterr().err


@pytest.mark.parametrize("family", FAMILIES)
def test_the_report_has_the_held_out_loss_and_the_checks(family, tmp_path):
    X, y, offset = simulated(family, 50, 4)
    result = ewa.average(X, y, family=family, offset=offset)
    result.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert f"is {result.loo_loss:.3g}, against" in page
    assert f"{result.held_out()['outlier'].sum()} of 50 rows" in page


def test_the_regressor_is_the_average():
    X, y, _ = simulated("poisson", 50, 8)
    estimator = clone(ewa.EWARegressor(average=True, family="poisson")).fit(X, y)
    assert np.array_equal(estimator.predict(X), ewa.average(X, y, family="poisson").predict(X))


def test_the_classifier_averages_each_class_against_the_rest():
    X, y = load_iris(return_X_y=True)
    estimator = ewa.EWAClassifier(average=True).fit(X, y)
    assert estimator.coef_[2] == pytest.approx(ewa.average(X, y == 2).coef)
    assert estimator.score(X, y) > 0.9


@pytest.mark.parametrize("kind", [ewa.EWARegressor, ewa.EWAClassifier])
@pytest.mark.parametrize("setting", [{"lam": 1}, {"temperature": 0}, {"method": "ep"}, {"tune": 9}])
def test_the_estimators_refuse_what_an_average_would_ignore(kind, setting):
    X, y, _ = simulated("binomial", 30, 3)
    with pytest.raises(ValueError, match=f"{next(iter(setting))} has no effect"):
        kind(average=True, **setting).fit(X, y)
