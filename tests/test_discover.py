"""`discover`, through its public interface."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xarray as xr
from matplotlib.figure import Figure

import ewa_pymc as ewa
from benchmarks.responses import RESPONSES
from ewa_pymc.cli.main import main

KINDS = RESPONSES | {"gaussian": ("gaussian", lambda eta, rng: rng.normal(eta))}


def discover(X, y, *rest, **named):
    return ewa.discover(X, y, *rest, **{"seed": 0, "progressbar": False} | named)


def members(found):
    return sorted(each.tolist() for each in found.sets)


def false_share(found, beta):
    return np.mean([not beta[each].any() for each in found.sets] or [0])


def at_most(values, limit):
    return np.mean(values) <= limit + 2 * np.std(values) / np.sqrt(len(values))


def table(n=120, p=60, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.standard_normal((n, p))).add_prefix("g"), rng


@pytest.mark.parametrize("kind", KINDS)
def test_the_false_share_holds_and_effects_are_covered(kind):
    (family, draw), false, covered = KINDS[kind], [], []
    size = {"poisson": 0.3, "overdispersed": 0.4, "binomial": 1.0}.get(kind, 0.5)
    for seed in range(15):
        rng = np.random.default_rng(seed)
        X, _, beta = ewa.simulate(120, 130, 3, 0.7, rng, signal=size)
        found = discover(X, draw(X @ beta, rng), family=family)
        false.append(false_share(found, beta))
        for each, lead, row in zip(
            found.sets, found.leads, found.summary().itertuples(), strict=True
        ):
            if beta[each].any():
                effect = np.polyfit(X[:, lead], X[:, each] @ beta[each], 1)[0]
                covered.append(row.conf_lower <= effect <= row.conf_upper)
    assert at_most(false, 0.1)
    assert len(covered) > 30  # of 45 signals
    assert at_most(np.logical_not(covered), 0.05)


@pytest.mark.parametrize("case", ["survey weights", "rare counts", "replicates"])
def test_rows_that_are_worth_less_than_they_seem_give_no_false_sets(case):
    false = []
    for seed in range(10):
        X, rng = table(150, 100, seed)
        y, named = rng.standard_normal(150), {}
        if case == "survey weights":
            named = {"sample_weight": rng.lognormal(0, 1, 150)}
        elif case == "rare counts":
            y, named = rng.poisson(0.1, 150), {"family": "poisson"}
        else:
            rows = np.arange(150) // 5
            X, y = X.to_numpy()[rows], y[rows] + 0.1 * y
        false.append(bool(discover(X, y, **named).sets))
    assert sum(false) <= 2


def test_on_tall_data_an_effect_is_that_of_the_plain_model():
    X, rng = table(3000, 6)
    X["g2"] *= 10
    y = RESPONSES["binomial"][1](0.07 * X["g2"].to_numpy(), rng)
    row, plain = discover(X, y, 0.01).summary().loc[1], sm.Logit(y, sm.add_constant(X)).fit(disp=0)
    assert row.members == "g2"
    assert row.odds_ratio == pytest.approx(np.exp(plain.params["g2"]), abs=0.1 * plain.bse["g2"])
    expected = np.exp(plain.conf_int().loc["g2"]).tolist()
    assert [row.ratio_lower, row.ratio_upper] == pytest.approx(expected, abs=0.2 * plain.bse["g2"])


def test_every_kind_of_column_keeps_its_place():
    X, rng = table()
    X.insert(0, "constant", 1.0)
    X.insert(1, "site", rng.choice(list("abc"), 120))
    X["copy"] = -3 * X["g7"]
    y = 2 * X["g7"] + 3 * (X["site"] == "c") + 2 * X["g0"] + 0.3 * X["g1"]
    y += 0.5 * rng.standard_normal(120)
    found = discover(X, y, 0.01, penalty_factor={"g0": 0, "g1": np.inf})
    inclusion, summary = pd.Series(found.inclusion, found.features), found.summary()
    assert sorted(summary["members"]) == ["g7, copy", "site=c"]
    assert inclusion[["constant", "g0", "g1"]].tolist() == [0, 1, 0]
    assert inclusion[["g7", "copy"]].tolist() == pytest.approx([0.5, 0.5], abs=0.01)
    assert summary.set_index("lead")["effect"][["g7", "site=c"]].tolist() == pytest.approx(
        [2, 3], abs=0.4
    )
    assert summary["least_correlation"].tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize("kind", KINDS)
def test_an_offset_or_a_covariate_accounts_for_its_column(kind):
    (family, draw), (X, rng) = KINDS[kind], table(300)
    y = draw((X["g0"] + X["g1"]).to_numpy(), rng)
    assert members(discover(X, y, 0.01, family=family)) == [[0], [1]]
    assert members(discover(X, y, 0.01, family=family, offset=X["g0"])) == [[1]]
    assert members(discover(X, y, 0.01, family=family, penalty_factor={"g0": 0})) == [[1]]


def test_counts_that_span_decades_are_explained():
    X, _, beta = ewa.simulate(40, 60, 2, seed=0)
    found = discover(
        X, np.random.default_rng(0).poisson(np.exp(9 + X @ beta)), 0.01, family="poisson"
    )
    assert members(found) == beta.nonzero()[0][:, None].tolist()
    assert found.summary()["effect"].to_numpy() == pytest.approx(beta[found.leads], abs=0.01)


def test_weights_say_which_rows_count():
    X, rng = table(200)
    first = np.arange(200) < 100
    y = np.where(first, X["g0"], X["g1"]) + 0.3 * rng.standard_normal(200)
    assert members(discover(X, y, 0.01, sample_weight=np.where(first, 1, 1e-3))) == [[0]]
    assert members(discover(X, y, 0.01, sample_weight=1.0 * ~first)) == [[1]]


def test_penalty_factors_and_units_set_the_prior_odds():
    X, rng = table()
    X["g1"], y = 3 * X["g0"], X["g0"] + 0.3 * rng.standard_normal(120)
    for named in ({"penalty_factor": {"g0": 3}}, {"standardize": False}):
        assert discover(X, y, **named).inclusion[:2] == pytest.approx([0.25, 0.75], abs=0.01)
    assert [0, 1] in members(discover(X, y, penalty_factor={"g9": 1e-15}))


def test_the_intercept_and_imputation_are_obeyed():
    X, rng = table()
    X["g0"] = 1 + 0.01 * X["g0"]
    y = 5 + rng.standard_normal(120)
    assert not discover(X, y, 0.01).sets
    assert members(discover(X, y, 0.01, fit_intercept=False)) == [[0]]
    y += 2 * X["g3"]
    X.iloc[0, 3] = np.nan
    with pytest.raises(ValueError, match="impute"):
        discover(X, y)
    assert members(discover(X, y, 0.01, impute=True)) == [[3]]


def test_an_empty_answer_says_why():
    X, rng = table(150, 100)
    noise = discover(X, rng.standard_normal(150))
    dense = discover(X, X @ rng.choice([-1, 1], 100) + 5 * rng.standard_normal(150))
    assert noise.sets == dense.sets == []
    assert noise.summary().empty
    assert "Nothing was found" in repr(noise)
    assert "many small effects" in repr(dense)
    assert "many small effects" not in repr(noise)


def test_few_columns_that_all_matter_are_found():
    X, y, _ = ewa.simulate(300, 20, 20, 0.5, seed=0, signal=0.3)
    assert len(discover(X, y).sets) >= 16


@pytest.mark.parametrize("size", [0, 2])
def test_saved_discoveries_come_back_whole_and_hold_no_rows(tmp_path, size):
    X, rng = table(123)
    found = discover(X, size * X["g5"] + rng.standard_normal(123) > 0, 0.01)
    found.save(tmp_path / "found.nc")
    loaded = ewa.load(tmp_path / "found.nc")
    assert members(loaded) == members(found) == [[5]] * bool(size)
    assert repr(loaded) == repr(found)
    assert np.array_equal(loaded.inclusion, found.inclusion)
    pd.testing.assert_frame_equal(loaded.summary(), found.summary())
    assert all(
        123 not in node.sizes.values() for node in xr.load_datatree(tmp_path / "found.nc").subtree
    )


@pytest.mark.parametrize("name", ["{}", "nm{}", "{}.0 nm", "NIR.{}.nm", "band-{}", "{},0 cm-1"])
def test_the_plot_runs_along_wavelengths_and_marks_the_sets(name):
    X, rng = table()
    y = 2 * X["g10"] + rng.standard_normal(120)
    found = discover(X.set_axis([name.format(k) for k in range(900, 1020, 2)], axis=1), y, 0.01)
    ax = ewa.plots.inclusion(found, Figure().subplots())
    assert 890 < ax.get_xlim()[0] < 900
    assert [(text.get_text(), text.get_position()[0]) for text in ax.texts] == [("1", 920)]


def test_a_seed_repeats_the_answer():
    X, y, _ = ewa.simulate(60, 80, 3, 0.9, seed=0)
    assert np.array_equal(discover(X, y).inclusion, discover(X, y).inclusion)
    assert not np.array_equal(discover(X, y).inclusion, discover(X, y, seed=1).inclusion)


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"fdr": 10}, "fdr"),
        ({"seed": "one"}, "seed"),
        ({"penalty_factor": np.zeros(5)}, "none to discover"),
        ({"y": np.full(30, 2.5)}, "y is constant"),
        ({"y": np.full(30, 2.5), "family": "huber"}, "y is constant"),
    ],
)
def test_bad_input_names_its_cause(named, message):
    X, y, _ = ewa.simulate(30, 5, 1, seed=0)
    with pytest.raises(ValueError, match=message):
        discover(**{"X": X, "y": y} | named)


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Run a command on a file in which the column `=<b>` matters."""
    monkeypatch.chdir(tmp_path)
    X, rng = table(80, 3)
    X = X.assign(y=2 * X["g1"] + rng.standard_normal(80)).rename(columns={"g1": "=<b>"})
    X.to_csv("data.csv", index=False)
    return lambda line: main([*line.split(), "data.csv", "--target", "y", "--out", "out"])


def test_the_command_writes_the_sets(command, tmp_path, capsys):
    assert command("discover --fdr 0.01 --seed 0") == 0
    assert "1 set of columns found at a false discovery rate of 1%" in capsys.readouterr().out
    found, sets = ewa.load("out/discoveries.nc"), pd.read_csv("out/sets.csv")
    assert sets["members"].tolist() == ["'=<b>"]
    assert sets["effect"].tolist() == pytest.approx(found.summary()["effect"].tolist())
    columns = pd.read_csv("out/inclusion.csv")
    assert columns["inclusion"].to_numpy() == pytest.approx(found.inclusion)
    assert columns["set"].fillna(0).tolist() == [0, 1, 0]
    assert (tmp_path / "out/inclusion.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("option", ["", "--no-discover", "--unpenalized g0 g2 =<b>"])
def test_a_fits_report_has_the_sets_unless_there_are_to_be_none(command, tmp_path, option):
    assert command(f"fit {option} --method ep --lam 0.1 --seed 0") == 0
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert ("1. =&lt;b&gt;" in page) == ("Which columns matter" in page) == (not option)


def test_a_report_refuses_the_discoveries_of_other_columns(tmp_path):
    X, y, _ = ewa.simulate(30, 5, 1, seed=0)
    with pytest.raises(ValueError, match="same features"):
        ewa.fit(X, y, 0.1, method="ep").report(tmp_path / "a", discoveries=discover(X[:, 1:], y))
