"""The command, from file to report to predictions."""

import io
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from responses import simulated
from sklearn.linear_model import Lasso, LinearRegression

import ewa_pymc as ewa
from ewa_pymc.cli.main import main

FIT = "fit data.csv --target y --out out"
QUICK = " --method ep --lam 0.1"
RESULTS = ["coefficients.csv", "fit.nc", "report.html"]


def make_frame(rows=40):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "=c"])
    frame["kind"] = rng.choice(["u", "v"], rows)
    frame["y"] = 2 * frame["a"] - frame["b"] + (frame["kind"] == "v") + rng.normal(size=rows) / 2
    return frame.assign(sample=[f"s{k}" for k in range(rows)])


FRAME = make_frame()
MATRIX = np.column_stack([FRAME[["a", "b", "=c"]], FRAME["kind"] == "v"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("data.csv", index=False)


@pytest.fixture
def no_pictures(monkeypatch):
    """Drawing is most of a small command's time, and test_report.py looks at it."""
    monkeypatch.setattr(ewa.Fit, "report", lambda self, path, **_: path.write_text(repr(self)))


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        try:
            found = main(line.split())
        except SystemExit as stop:
            found = stop.code
        captured = capsys.readouterr()
        assert found == status, captured.err
        if status in (1, 2, 130):
            assert captured.err.startswith("ewa-pymc: ")
            assert captured.err.count("\n") == 1
        return captured

    return run


@pytest.fixture
def saved():
    fit = ewa.fit(FRAME.drop(columns="y"), FRAME["y"], lam=0.1, method="ep")
    fit.save("fit.nc")
    return fit


def printed_table(captured):
    return pd.read_csv(io.StringIO(captured.out))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_fit_writes_the_lasso_at_zero_temperature(run):
    printed = run(FIT + " --lam 0.1 --temperature 0 --no-standardize").out
    assert sorted(contents("out")) == RESULTS
    table = pd.read_csv("out/coefficients.csv")
    assert list(table["feature"]) == ["a", "b", "'=c", "kind=v"]
    lasso = Lasso(alpha=0.1, tol=1e-12).fit(MATRIX, FRAME["y"])
    assert_allclose(table["coef"], lasso.coef_, atol=1e-8)
    assert "'sample' was left out" in printed
    assert "data.csv" in Path("out/report.html").read_text(encoding="utf-8")


def test_fit_passes_its_settings_on(run, no_pictures):
    run(FIT + " --lam 0.2 --temperature 0.5 --sigma 0.7 --method importance --seed 3 --drop b")
    expected = ewa.fit(
        FRAME.drop(columns=["y", "b"]), FRAME["y"], 0.2, 0.5, 0.7, "importance", seed=3
    )
    assert_allclose(ewa.load("out/fit.nc").coef, expected.coef, rtol=1e-7)


def test_weighted_least_squares(run, no_pictures):
    weights = 1 + np.arange(len(FRAME)) % 3
    FRAME.assign(w=weights).to_csv("data.csv", index=False)
    run(FIT + QUICK + " --weights w --no-intercept --unpenalized a b =c kind")
    expected = LinearRegression(fit_intercept=False).fit(MATRIX, FRAME["y"], weights)
    assert_allclose(pd.read_csv("out/coefficients.csv")["coef"], expected.coef_, atol=1e-5)


def test_missing_values_are_dropped_only_when_asked(run, no_pictures):
    FRAME.assign(y=FRAME["y"].mask(FRAME.index < 3)).to_csv("data.csv", index=False)
    message = run(FIT + QUICK, 1).err
    assert all(part in message for part in ("'y' (3)", "rows 2, 3, 4", "--drop-missing"))
    assert not Path("out").exists()
    assert "3 of 40 rows were left out" in run(FIT + QUICK + " --drop-missing").out
    expected = ewa.fit(MATRIX[3:], FRAME["y"][3:], lam=0.1, method="ep")
    assert_allclose(ewa.load("out/fit.nc").coef, expected.coef, rtol=1e-6)


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("", 2, "COMMAND"),
        ("fit data.csv --out out", 2, "--target"),
        (FIT + " --lam big", 2, "1se"),
        (FIT + " --encoding klingon", 2, "--encoding"),
        (FIT + " --lam -1", 1, "lam must be positive"),
        (FIT + " --seed -1", 1, "--seed"),
        (FIT + " --drop nothing", 1, "no column 'nothing'"),
        ("fit absent.csv --target y --out out", 1, "no file absent.csv"),
        ("fit data.csv --target kind --out out --family gaussian", 1, "'kind' holds"),
        ("fit data.csv --target sample --out out", 1, "40 labels"),
        ("fit data.csv --target kind --out out --family binomial --sigma 2", 1, "no meaning"),
        (FIT + " --family gamma", 2, "poisson"),
        (FIT + " --family poisson", 1, "must hold counts"),
        (FIT + " --family cox", 1, "needs --event"),
        (FIT + " --family huber --event a", 1, "--event is for survival"),
        (FIT + " --event kind", 1, "'kind' holds"),
        (FIT + " --offset y", 1, "two roles"),
        ("fit data.csv --target y --out data.csv", 1, "not a folder"),
        ("predict data.csv data.csv", 1, "not a result"),
        ("demo --plot plot.docx", 1, ".png"),
    ],
)
def test_an_error_is_one_message(run, line, status, words):
    assert words in run(line, status).err
    assert list(contents(".")) == ["data.csv"]


def test_a_failed_verdict_has_its_own_status(run, no_pictures):
    assert "NOT ok" in run(FIT + " --lam 0.1 --draws 20 --seed 0", 3).err
    assert sorted(contents("out")) == RESULTS
    assert "Too few effective draws" in run("predict out data.csv", 3).err


def test_results_are_kept_unless_asked_and_that_is_checked_first(run, no_pictures):
    run(FIT + QUICK)
    before = contents("out")
    assert "--overwrite" in run(FIT.replace("data", "unread") + QUICK, 1).err
    assert contents("out") == before
    run(FIT + " --method ep --lam 0.3 --overwrite")
    assert ewa.load("out/fit.nc").lam == 0.3


def test_results_that_appear_during_the_fit_are_kept(run, monkeypatch):
    def report(self, path, **_):
        path.write_text("ours")
        Path("out/fit.nc").write_text("another run's")

    monkeypatch.setattr(ewa.Fit, "report", report)
    run(FIT + QUICK, 1)
    assert contents("out") == {"fit.nc": b"another run's"}


def test_ctrl_c_while_sampling(run, monkeypatch):
    import nutpie

    start = nutpie.sample

    def start_then_interrupt(*arguments, **options):
        sampler = start(*arguments, **options)
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        return sampler

    monkeypatch.setattr(nutpie, "sample", start_then_interrupt)
    assert "interrupted" in run(FIT + " --lam 0.1 --draws 200000", 130).err
    assert not Path("out").exists()


def test_ctrl_c_while_saving_leaves_the_earlier_results(run, no_pictures, monkeypatch):
    run(FIT + QUICK)
    before = contents("out")

    def half_a_report(self, path, **_):
        path.write_text("<html>")
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(ewa.Fit, "report", half_a_report)
    run(FIT + " --method ep --lam 0.3 --overwrite", 130)
    assert contents("out") == before


def test_ctrl_c_cannot_mix_old_results_with_new(run, no_pictures, monkeypatch):
    run(FIT + QUICK)
    before, rename = contents("out"), Path.replace

    def interrupted_rename(self, target):
        rename(self, target)
        if target.parent.name == "out":
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Path, "replace", interrupted_rename)
    run(FIT + " --method ep --lam 0.3 --overwrite")
    assert all(content != before[name] for name, content in contents("out").items())
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("locked", RESULTS)
def test_if_one_file_cannot_be_replaced_none_is(run, no_pictures, monkeypatch, locked):
    run(FIT + QUICK)
    before, rename = contents("out"), Path.replace

    def refusing_rename(self, target):
        if Path("out", locked).resolve() in (self, target):  # as when Excel has it open
            raise PermissionError(13, "Permission denied", str(self))
        return rename(self, target)

    monkeypatch.setattr(Path, "replace", refusing_rename)
    message = run(FIT + " --method ep --lam 0.3 --overwrite", 1).err
    assert f"{Path('out', locked)}: Permission denied" in message
    assert contents("out") == before


def test_impute_reaches_the_fit_the_study_and_predictions(run, no_pictures):
    gappy = FRAME.assign(a=FRAME["a"].mask(FRAME.index < 3))
    gappy.to_csv("data.csv", index=False, sep=" ", na_rep="NA")
    assert "--impute" in run(FIT + QUICK, 1).err
    assert "3 of 160 values were missing" in run(FIT + QUICK + " --impute").out
    matrix = MATRIX.copy()
    matrix[:3, 0] = MATRIX[3:, 0].mean()
    expected = ewa.fit(matrix, FRAME["y"], lam=0.1, method="ep").predict(matrix)
    gappy[:2].to_csv("new.csv", index=False)
    printed = run("predict out new.csv")
    assert_allclose(printed_table(printed)["prediction"], expected[:2], rtol=1e-6)
    assert "2 of 8 values were missing" in printed.err
    line = "path data.csv --target y --out out --method ep --lam 0.1 0.3 --temperature 0 --impute"
    assert "3 of 160 values were missing" in run(line).out


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_predict_writes_utf8_to_a_pipe_in_any_locale(saved, monkeypatch, encoding):
    FRAME[:2].assign(sample=["β", "é"]).to_csv("new.csv", index=False)
    pipe = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(pipe, encoding))
    assert main(["predict", "fit.nc", "new.csv"]) == 0
    assert list(pd.read_csv(io.StringIO(pipe.getvalue().decode("utf-8")))["sample"]) == ["β", "é"]


def test_predict_keeps_rows_and_matches_columns_by_name(run, saved):
    new = FRAME.iloc[[7, 2, 5], ::-1].assign(sample=["=1+1", "007", "β"], lower="-1.5")
    new.rename(columns={"a": "A "}).to_csv("new.csv", sep=";", decimal=",", index=False)
    run("predict fit.nc new.csv --out new/p.csv --prob 0.8")
    table = pd.read_csv("new/p.csv")
    ours = ["prediction", "lower", "upper", "extrapolates"]
    assert list(table) == ["row", "sample", "y", "input_lower", *ours]
    assert list(table["row"]) == [2, 3, 4]
    assert list(table["sample"]) == ["'=1+1", "007", "β"]
    assert list(table["input_lower"]) == [-1.5] * 3
    assert_allclose(table["prediction"], MATRIX[[7, 2, 5]] @ saved.coef + saved.intercept)
    assert_allclose(table[["lower", "upper"]], saved.predict_interval(new, 0.8))
    assert "--overwrite" in run("predict fit.nc new.csv --out new/p.csv", 1).err
    assert "input" in run("predict fit.nc new.csv --out new.csv --overwrite", 1).err


def test_predict_names_what_is_wrong_with_new_rows(run, saved):
    for text, words in {
        "a,=c,kind\n1,2,u\n": "no column 'b'",
        "a,b,=c,kind\n1,2,3,u\n\n1,2,3,w\n": "'w' in row 4",
        "a,b,=c,kind\n1,,3,u\n1,2,3,v\n": "--drop-missing",
    }.items():
        Path("new.csv").write_text(text)
        assert words in run("predict fit.nc new.csv", 1).err
    printed = run("predict fit.nc new.csv --drop-missing")
    assert list(printed_table(printed)["row"]) == [3]
    assert "row 2" in printed.err


def test_labels_go_in_and_come_back(run, no_pictures):
    X, y, _ = simulated("binomial", 40, 3)
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=np.where(y, "=ill", "well"))
    frame.assign(y=frame["y"].mask(frame.index == 0)).to_csv("data.csv", index=False, na_rep="NA")
    assert "--missing NA" in run(FIT + QUICK, 1).err
    assert "'y' (1)" in run(FIT + QUICK + " --missing NA", 1).err
    run(FIT + " --method ep --lam loo --missing NA --drop-missing")
    expected = ewa.fit(X[1:], ~y[1:], method="ep")
    odds = pd.read_csv("out/coefficients.csv")["odds_ratio"]
    assert_allclose(odds, np.exp(expected.coef), rtol=1e-6)
    table = printed_table(printed := run("predict out data.csv"))
    assert list(table) == ["row", "y", "probability", "label", "extrapolates"]
    assert_allclose(table["probability"], expected.predict(X), rtol=1e-6)
    assert list(table["label"]) == list(np.where(table["probability"] > 0.5, "well", "'=ill"))
    assert "that of 'well'" in printed.err
    for option in ("--prob 0.9", "--times 1", "--offset a"):
        assert f"{option.split()[0]} has no meaning" in run(f"predict out data.csv {option}", 1).err


@pytest.mark.parametrize("family", ["poisson", "huber"])
def test_predict_finds_the_offsets_column(run, no_pictures, family):
    X, y, offset = simulated(family, 40, 3)
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=y, area=offset)
    frame.to_csv("data.csv", index=False)
    assert "The offset is 'area'" in run(f"{FIT}{QUICK} --family {family} --offset AREA").out
    expected = ewa.fit(X, y, 0.1, method="ep", family=family, offset=offset)
    table = printed_table(run("predict out data.csv"))
    assert_allclose(table["prediction"], expected.predict(X, offset), rtol=1e-6)
    assert_allclose(table[["lower", "upper"]], expected.predict_interval(X, 0.9, offset), rtol=1e-6)

    frame.drop(columns="area").assign(size=[np.nan] + [1] * 39).to_csv("new.csv", index=False)
    assert "no column 'area'" in run("predict out new.csv", 1).err
    assert "'size' (1)" in run("predict out new.csv --offset size", 1).err
    table = printed_table(run("predict out new.csv --offset size --drop-missing"))
    assert_allclose(table["prediction"], expected.predict(X[1:], 1), rtol=1e-6)
    ewa.fit(frame[["a"]], y, 0.1, method="ep", offset=offset).save("unnamed.nc")
    assert "--offset" in run("predict unnamed.nc data.csv", 1).err


def test_an_event_makes_the_target_a_survival_time(run, no_pictures):
    X, y, _ = simulated("cox", 40, 3)
    # The options say which is which, whatever the names suggest.
    frame = pd.DataFrame(X, columns=list("abc")).assign(status=y[:, 0], time=y[:, 1] > 0)
    frame.to_csv("data.csv", index=False)
    run("fit data.csv --target status --event time --out out" + QUICK)
    expected = ewa.fit(X, y, 0.1, method="ep", family="cox")
    assert list(printed_table(run("predict out data.csv")))[3:] == ["relative_risk", "extrapolates"]
    table = printed_table(printed := run("predict out data.csv --times 0.5 1000"))
    assert_allclose(table["relative_risk"], expected.predict(X), rtol=1e-6)
    survival = table[["survival_0.5", "survival_1000"]]
    assert_allclose(survival, expected.predict_survival(X, [0.5, 1000]), atol=1e-6)
    assert "The last event was at" in printed.err
    assert "--prob has no meaning" in run("predict out data.csv --prob 0.5", 1).err
    assert "negative" in run("predict out data.csv --times -1", 1).err
    run("path data.csv --target status --event time --out out --temperature 0" + QUICK)
    assert_allclose(ewa.load("out/study.nc")["lasso"][0], expected.lasso, atol=1e-6)


def test_far_rows_are_marked_and_counted_once(run, saved):
    FRAME[:4].assign(a=[0, 50, 0, -50]).to_csv("new.csv", index=False)
    printed = run("predict fit.nc new.csv")
    assert list(printed_table(printed)["extrapolates"]) == [False, True, False, True]
    (note,) = printed.err.splitlines()
    assert note.startswith("2 of 4 rows lie far outside")
    assert note.endswith("3, 5.")
    assert run("predict fit.nc data.csv").err == ""


def test_a_fit_without_ranges_predicts_and_says_what_is_left_out(run):
    shutil.copy(Path(__file__).parent / "fixtures" / "fit.nc", "old.nc")
    Path("new.csv").write_text("a/b,β,site\n1,2,west\n", encoding="utf-8")
    table = printed_table(printed := run("predict old.nc new.csv"))
    assert list(table) == ["row", "prediction", "lower", "upper"]
    old = ewa.load("old.nc")
    assert_allclose(table["prediction"], old.intercept + old.coef @ [1, 2, 1])
    assert "Refit" in printed.err
    assert "too few rows" in printed.err


def test_too_few_groups_for_an_interval_is_said(run, no_pictures):
    FRAME.assign(site=FRAME.index % 5).to_csv("data.csv", index=False)
    assert "only 5 groups" in run(FIT + QUICK + " --groups site").out
    printed = run("predict out data.csv")
    assert np.isinf(printed_table(printed)["upper"]).all()
    (note,) = printed.err.splitlines()
    assert note.startswith("5 groups are too few")
    assert np.isfinite(printed_table(run("predict out data.csv --prob 0.8"))["upper"]).all()


def test_path_saves_the_study_its_tables_and_plots(run):
    line = "path data.csv --target y --out out --method ep --lam 0.03 0.1 0.3 --temperature 0 1"
    run(line + " --sigma 0.5")
    study, cells = ewa.load("out/study.nc"), pd.read_csv("out/path.csv")
    single = ewa.fit(MATRIX, FRAME["y"], 0.1, 1, 0.5, "ep")
    assert_allclose(study["coef"].sel(lam=0.1, temperature=1), single.coef, atol=1e-4)
    assert len(cells) == 6
    cell = cells.query("lam == 0.1 and temperature == 1")
    assert_allclose(cell["loo_mse"], single.loo_mse, rtol=1e-3)
    assert list(pd.read_csv("out/robustness.csv")["temperature"]) == [0, 1]
    assert all(contents("out")[name].startswith(b"\x89PNG") for name in ("risk.png", "paths.png"))
    assert "--overwrite" in run(line, 1).err
    assert "holds a saved Study" in run("predict out/study.nc data.csv", 1).err


def test_the_demo_can_be_run_again_and_loses_nothing(run):
    Path("ewa-demo.png").write_text("mine")
    assert "Verdict: ok" in run("demo").out
    assert Path("ewa-demo-2.png").read_bytes().startswith(b"\x89PNG")
    assert "--overwrite" in run("demo --plot ewa-demo.png", 1).err
    assert Path("ewa-demo.png").read_text() == "mine"


def test_help_imports_no_heavy_library():
    script = """
import contextlib, sys
before = set(sys.modules)
from ewa_pymc.cli.main import main
for command in ("", "fit", "path", "predict", "demo"):
    with contextlib.suppress(SystemExit):
        main(f"{command} --help".split())
names = {name.split(".")[0] for name in sys.modules.keys() - before}
print(sorted(names - sys.stdlib_module_names))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.count("usage: ewa-pymc") == 5
    assert done.stdout.endswith("['ewa_pymc', 'lazy_loader']\n")
