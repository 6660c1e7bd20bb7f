import io
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import ewa_pymc as ewa
from ewa_pymc.data.dataset import read_data

ROWS = 24
SETTINGS = {"lam": 0.05, "temperature": 0.3, "sigma": 0.5, "method": "ep"}


def fit(X, y, **options):
    return ewa.fit(X, y, **SETTINGS | options)


def to_polars(frame):
    return pl.DataFrame({name: frame[name].tolist() for name in frame})


either_library = pytest.mark.parametrize("convert", [pd.DataFrame, to_polars])


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "dose": rng.normal(size=ROWS),
            "site": np.resize(["north", "east", "south"], ROWS),
            "age": rng.integers(20, 70, ROWS),
            "smoker": rng.random(ROWS) < 0.5,
        }
    )


@pytest.fixture
def y(X):
    noise = np.random.default_rng(1).normal(0, 0.5, ROWS)
    return (2 * X.dose + 3 * (X.site == "south") + 0.05 * X.age + noise).rename("yield")


def by_hand(X):
    return np.column_stack([X.dose, X.site == "north", X.site == "south", X.age, X.smoker])


@either_library
def test_a_frame_gives_the_fit_of_its_hand_made_matrix(X, y, convert):
    result, expected = fit(convert(X), y), fit(by_hand(X), y)
    assert result.features == ("dose", "site=north", "site=south", "age", "smoker")
    assert result.coef[2] > 2
    assert_array_equal(result.coef, expected.coef)
    assert_allclose(result.predict(convert(X)), expected.predict(by_hand(X)))
    assert "'site' has 3 categories" in result.schema.notes[0]


def test_names_reach_the_summary_and_the_draws(X, y):
    X.columns = [1650.5, "site", ("a", 1), "β"]
    result = fit(X, y, method="importance", seed=0, progressbar=False)
    names = ["1650.5", "site=north", "site=south", "('a', 1)", "β"]
    assert list(result.idata["posterior"]["feature"].to_numpy()) == names
    assert set(result.summary().index) == set(names)


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(np.int8),
        lambda X: X.astype(bool),
        lambda X: X.astype(np.float32),
        lambda X: X.tolist(),
        lambda X: pd.DataFrame(X).astype("Int64"),
        lambda X: pd.DataFrame(X).astype("boolean"),
        lambda X: pd.DataFrame(X).astype(object),
        lambda X: pd.DataFrame(X).astype(str),
        lambda X: pd.DataFrame(X).astype(bool).astype(object),
        lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
        lambda X: pl.DataFrame(X).cast(pl.Decimal(scale=2)),
        scipy.sparse.csr_matrix,
        scipy.sparse.coo_array,
    ],
)
def test_every_kind_of_number_gives_the_same_fit(convert, y):
    X = np.random.default_rng(2).integers(0, 2, (ROWS, 5)).astype(float)
    result, expected = fit(convert(X), y), fit(X, y)
    assert_array_equal(result.coef, expected.coef)
    assert_allclose(result.predict(convert(X)), expected.predict(X))


@pytest.mark.parametrize(
    "convert",
    [list, pd.DataFrame, pl.Series, lambda y: y.to_numpy()[:, None], lambda y: y.astype(str)],
)
def test_every_kind_of_response_is_read_exactly(X, y, convert):
    assert_array_equal(read_data(X, convert(y)).response.values, y)


def test_a_declared_order_sets_the_reference_and_unused_levels_are_dropped(X, y):
    order = ["west", "south", "north", "east"]
    for frame in (
        X.astype({"site": pd.CategoricalDtype(order)}),
        to_polars(X).cast({"site": pl.Enum(order)}),
    ):
        assert read_data(frame, y).schema.categories == (("site", ("south", "north", "east")),)


@pytest.mark.parametrize("stray", ["n/a", "twelve", "<0.01", "1,5", "nan"])
@pytest.mark.parametrize("column", ["dose", "age", "smoker"])
@either_library
def test_a_stray_word_among_numbers_is_an_error(X, y, column, stray, convert):
    result = fit(X, y)
    X[column] = X[column].astype(str)
    X.loc[7, column] = stray
    message = f"'{column}' holds '{stray}' in row 7"
    with pytest.raises(ValueError, match=message):
        fit(convert(X), y)
    with pytest.raises(ValueError, match=message):
        result.predict(convert(X))


@pytest.mark.parametrize(
    "values",
    [["n/a"] * 21 + ["1.5", "2", "3"], [f"{k},5" for k in range(ROWS)], ["$1,200", "$900"] * 12],
)
def test_mostly_unreadable_numbers_do_not_become_categories(X, y, values):
    with pytest.raises(ValueError, match=r"'dose' holds .* in row 0"):
        fit(X.assign(dose=values), y)


QUANTITIES = {
    "dates or times": [
        *("2020-01-{:02}", "2020/1/{}", "{}.03.2020", "3/{}/20", "{}-Jan-20", "March {}, 2020"),
        *("Mon, {} Jun 2020", "2020-01-01T10:{:02}:00Z", "2020-01-01 10:{:02}:00+01:00"),
        *("{}:30", "1:{:02} PM", "20{:02}-07", "20{:02}Q1"),
    ],
    "durations": ["{} days", "{}h", "1h {}m", "{} days 02:00:00", "PT{}M", "{}.5 min"],
    "numbers with a unit": [
        *("{} cm", "{}kg", "{},5 mg/dL", "-{} °C", "{}%", "${}.50", "{} €", "USD {}", "{} µM"),
        *("{} bushels", "1,2{:02} km²"),
    ],
}


@either_library
@pytest.mark.parametrize("distinct", [3, ROWS])
@pytest.mark.parametrize(
    ("kind", "form"), [(kind, form) for kind, forms in QUANTITIES.items() for form in forms]
)
def test_quantities_in_text_are_refused(X, y, convert, distinct, kind, form):
    X["extra"] = [form.format(1 + k % distinct) for k in range(ROWS)]
    with pytest.raises(ValueError, match=f"'extra' holds {kind}.*--drop.*--categorical"):
        read_data(convert(X), y)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (pd.date_range("2020-01-01", periods=ROWS), "dates"),
        (pd.date_range("2020-01-01", periods=ROWS, tz="UTC"), "dates"),
        (pd.period_range("2020-01-01", periods=ROWS, freq="W"), "dates"),
        (pd.to_timedelta(range(ROWS), "ms"), "durations"),
        (pl.Series(range(ROWS)).cast(pl.Date), "dates"),
        (pl.Series(range(ROWS)).cast(pl.Duration("ms")), "durations"),
    ],
)
def test_dates_and_durations_are_not_taken_for_sample_names(X, y, values, kind):
    is_polars = isinstance(values, pl.Series)
    frame = to_polars(X).with_columns(extra=values) if is_polars else X.assign(extra=values)
    with pytest.raises(ValueError, match=f"'extra' holds {kind}"):
        read_data(frame, y)


@pytest.mark.parametrize(
    "labels",
    [
        ["1 low", "2 medium", "3 high"],
        ["1st", "2nd", "3rd"],
        ["2L", "2R", "3L"],
        ["1a", "2a", "2b"],
        ["Jan", "March", "May"],
        ["DEC1", "MARCH1", "SEPT2"],
        ["18-29", "30-44", "45-64"],
    ],
)
def test_labels_with_digits_or_months_stay_categories(X, y, labels):
    schema = read_data(X.assign(site=np.resize(labels, ROWS)), y).schema
    assert schema.categories == (("site", tuple(labels)),)


def test_a_stray_word_among_exponents_is_not_blamed_on_a_unit(X, y):
    X["dose"] = ["n/a", *(f"1.{k}e-03" for k in range(ROWS - 1))]
    with pytest.raises(ValueError, match="'dose' holds 'n/a' in row 0"):
        read_data(X, y)


def test_a_stray_word_in_the_response_is_named_by_its_row_label(X, y):
    y = y.astype(object)
    y[3] = "lost"
    X.index = y.index = [f"plot {k}" for k in range(ROWS)]
    with pytest.raises(ValueError, match="'yield' holds 'lost' in row plot 3"):
        fit(X, y)


@pytest.mark.parametrize(
    "names",
    [
        [f"S{k}" for k in range(ROWS)],
        [f"{k:03}" for k in range(ROWS)],
        [f"1_{k}" for k in range(ROWS)],
        pd.Categorical([f"S{k}" for k in range(ROWS)]),
        [f"{k // 8 + 1}{'ABCDEFGH'[k % 8]}" for k in range(ROWS)],
        [f"1:{10_000 + k}" for k in range(ROWS)],
        [f"2020-{k:03}" for k in range(ROWS)],
        ["same"] * ROWS,
    ],
)
def test_text_that_cannot_predict_is_left_out_and_noted(X, y, names):
    result = fit(X.assign(sample=names), y)
    assert_array_equal(result.coef, fit(X, y).coef)
    assert "'sample' was left out" in result.schema.notes[-1]
    assert_array_equal(result.predict(X), result.predict(X.assign(sample="new")))


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
@pytest.mark.parametrize("header", ["", '""'], ids=["pandas", "R"])
def test_a_written_index_is_left_out_and_noted(X, y, read, header):
    result = fit(read(io.StringIO(header + X.to_csv())), y)
    assert result.features == fit(X, y).features
    assert "was left out: it has no name" in result.schema.notes[0]


@either_library
def test_missing_values_are_counted_by_column(X, y, convert):
    y[[0, 1, 2]], X.loc[[2, 3], "dose"], X.loc[9, "site"] = np.nan, np.nan, " "
    with pytest.raises(ValueError, match="5 of 24 rows") as error:
        fit(convert(X), y)
    for part in ("'yield' (3)", "'dose' (2), 'site' (1).", "df.dropna()", "--drop-missing"):
        assert part in str(error.value)


@pytest.mark.parametrize(
    ("gap", "kind"), [(np.nan, "missing"), (np.ma.masked, "missing"), (np.inf, "infinity")]
)
def test_gaps_in_arrays_are_errors_also_at_prediction(X, y, gap, kind):
    result, matrix = fit(by_hand(X), y), np.ma.array(by_hand(X))
    matrix[4, 3] = gap
    for call in (lambda: fit(matrix, y), lambda: result.predict(matrix)):
        with pytest.raises(ValueError, match=rf"X contains {kind}.*'x3' \(1\).*1 of 24 rows"):
            call()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.rename(columns={"age": "dose"}), "more than one column named 'dose'"),
        (lambda X: X.set_axis([1, "site", "1", "b"], axis=1), "more than one column named '1'"),
        (lambda X: X.rename(columns={"age": "site=north"}), "more than one .* 'site=north'"),
        (lambda X: X.assign(day=pd.to_datetime(["2020", "2021"] * 12)), "'day' holds dates"),
        (lambda X: X.assign(z=X.dose * 1j), "'z' holds complex"),
        (lambda X: X.assign(flag=["yes", None] * 12), "'flag' is missing in 12 of 24"),
        (lambda X: X.assign(blank=None), r"missing .*'blank' \(24\)"),
        (lambda X: X.assign(age=pd.array([None, *X.age[1:]])), r"missing .*'age' \(1\)"),
        (lambda X: X.dose.map("id{}".format).to_frame(), "no column that can be a predictor"),
        (lambda X: X[:5], "y has 24 values, but X has 5 rows"),
        (lambda X: X[[]], "at least one row and column"),
        (lambda X: X.dose, "two-dimensional"),
        (lambda X: X.to_numpy(), "array of numbers"),
        (lambda X: to_polars(X).lazy(), "Collect it first"),
    ],
)
def test_unusable_tables_are_refused_with_the_cause(X, y, change, message):
    with pytest.raises(ValueError, match=message):
        fit(change(X), y)


@pytest.mark.parametrize("name", ["y", "sample_weight", "groups"])
def test_disagreeing_indexes_are_named(X, y, name):
    arguments = {"y": y, "sample_weight": X.age, "groups": X.site}
    arguments[name] = arguments[name][::-1]
    with pytest.raises(ValueError, match=f"X and {name} disagree: .* 0 in X but 23 in {name}"):
        fit(X, **arguments)


def test_groups_are_numbered_and_checked(X, y):
    for groups in (X.site, pl.Series(X.site), list(X.site), X.site.astype("category")):
        assert_array_equal(read_data(X, y, groups=groups).groups, np.resize([1, 0, 2], ROWS))
    for groups in (X.site.mask(X.index == 0), X.age.mask(X.index == 0)):
        with pytest.raises(ValueError, match="groups is missing in 1 of 24"):
            read_data(X, y, groups=groups)
    with pytest.raises(ValueError, match="groups has 2 values"):
        read_data(X, y, groups=[1, 2])


def test_prediction_matches_columns_by_name(X, y):
    result = fit(X, y)
    new = X.iloc[[2], ::-1].assign(extra=None)  # one row, so one level
    assert_allclose(result.predict(new), by_hand(X)[[2]] @ result.coef + result.intercept)
    for bad, message in [
        (X.drop(columns="age"), "lacks 1 of the fit's columns: 'age'"),
        (X.replace("south", "west"), "'site' holds 'west' in row 2 .* has not seen"),
        (pd.concat([X, X.age], axis=1), "more than one column named 'age'"),
        (by_hand(X), "must be a data frame"),
    ]:
        with pytest.raises(ValueError, match=message):
            result.predict(bad)


def test_without_names_on_either_side_columns_go_by_position(X, y):
    numbers = X[["dose", "age"]]
    named, plain = fit(numbers, y), fit(numbers.to_numpy(), y)
    assert_allclose(named.predict(numbers.to_numpy()), named.predict(numbers))
    assert_allclose(plain.predict(numbers), named.predict(numbers))
    with pytest.raises(ValueError, match="1 columns, but the fit has 2"):
        plain.predict(numbers[["age"]])


@given(
    st.one_of(
        st.lists(
            st.text('aβ ,"=', min_size=1).map("c{}c".format), min_size=2, max_size=4, unique=True
        ),
        st.lists(st.integers(-99, 99), min_size=2, max_size=4, unique=True),
        st.lists(st.integers(0, 99).map("{:03}".format), min_size=2, max_size=4, unique=True),
        st.permutations([0.5, 1.0, 2.0]),
        st.permutations([True, False]),
    )
)
def test_categories_survive_a_csv_file_and_a_change_of_library(levels):
    frame = pd.DataFrame({"kind": pd.Categorical(levels * 2, levels)})
    schema = read_data(frame, np.arange(len(frame))).schema
    expected = np.tile(np.eye(len(levels))[:, 1:], (2, 1))
    text = frame.to_csv(index=False)
    by_polars = pl.read_csv(io.StringIO(text))
    again = pd.read_csv(io.StringIO(by_polars.write_csv()))
    for new in (frame, pd.read_csv(io.StringIO(text)), by_polars, again):
        assert_array_equal(schema.encode(new), expected)


@pytest.mark.parametrize(
    "factors",
    [
        {"site": 0, "age": 2},
        pd.Series({"age": 2, "site": 0}),
        [1, 0, 2, 1],
        pd.Series([1, 0, 2, 1]),
    ],
)
def test_penalty_factors_by_name_or_position(X, y, factors):
    assert_array_equal(read_data(X, y, penalty_factor=factors).penalty_factors, [1, 0, 0, 2, 1])


def test_a_single_level_can_have_its_own_factor(X, y):
    data = read_data(X, y, penalty_factor={"site=south": 3, "site": 0})
    assert_array_equal(data.penalty_factors, [1, 0, 3, 1, 1])


@pytest.mark.parametrize(
    ("factors", "message"),
    [({"Age": 0}, "names 'Age'"), ({"age": -1}, "negative"), ([1] * 5, "5 values, but X has 4")],
)
def test_bad_penalty_factors_are_refused(X, y, factors, message):
    with pytest.raises(ValueError, match=message):
        fit(X, y, penalty_factor=factors)


def test_unpenalised_columns_give_least_squares(X, y):
    result = fit(X, y, penalty_factor=dict.fromkeys(X, 0))
    expected = np.linalg.lstsq(np.column_stack([np.ones(ROWS), by_hand(X)]), y)[0]
    assert_allclose([result.intercept, *result.coef], expected, rtol=1e-6)


@pytest.mark.parametrize("value", [0, 0.1, 1e9, 1e9 + 0.1])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_constant_column_changes_nothing(X, y, value, weighted):
    weights = X.age / 7 if weighted else None
    result = fit(X.assign(constant=value), y, sample_weight=weights)
    expected = fit(X, y, sample_weight=weights)
    assert result.coef[-1] == result.lasso[-1] == 0
    assert_allclose([result.intercept, *result.coef[:-1]], [expected.intercept, *expected.coef])


@given(st.lists(st.integers(0, 3), min_size=8, max_size=8).filter(lambda w: w.count(0) < 5))
@pytest.mark.parametrize("columns", [3, 30])
def test_only_the_ratios_of_weights_count(columns, weights):
    rng = np.random.default_rng(3)
    X, weights = rng.normal(size=(8, columns)), np.array(weights)
    y, kept = 3 * X[:, 0] + rng.normal(size=8), weights > 0
    weighted = fit(X, y, sample_weight=weights)
    scaled = fit(X[kept], y[kept], sample_weight=1e3 * weights[kept])
    for name in ("coef", "sd", "lasso", "intercept", "df"):
        assert_allclose(getattr(weighted, name), getattr(scaled, name), atol=1e-7, err_msg=name)
    # The mode, unlike the spread, is that of repeated rows.
    repeated = fit(X.repeat(weights, axis=0), y.repeat(weights), temperature=0)
    assert_allclose(weighted.lasso, repeated.coef, atol=1e-7)


def test_the_users_data_is_not_changed(X, y):
    X_before, y_before = X.copy(), y.copy()
    fit(X, y, sample_weight=X.age).predict(X)
    pd.testing.assert_frame_equal(X, X_before)
    pd.testing.assert_series_equal(y, y_before)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_wide_frame_is_read_as_one_block(library, monkeypatch):
    matrix = np.random.default_rng(4).normal(size=(4, 5000))
    frame, made, take = library.DataFrame(matrix), [], pd.DataFrame._ixs
    monkeypatch.setattr(pd.DataFrame, "_ixs", lambda *a, **k: made.append(1) or take(*a, **k))
    data = read_data(frame, np.arange(4))
    assert_array_equal(data.schema.encode(frame), matrix)
    assert not made  # no column was taken out as a Series


def test_arrays_do_not_load_a_frame_library():
    script = (
        "import sys, numpy, ewa_pymc\n"
        "X = numpy.random.default_rng(0).normal(size=(9, 2))\n"
        "ewa_pymc.fit(X, X[:, 0], 0.1, 1, 1, 'ep').predict(X)\n"
        "print({'pandas', 'polars', 'narwhals'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_one_column_and_three_rows_match_quadrature():
    x, y = np.array([-1.0, 0, 2]), np.array([0.5, 1, 3])
    grid = np.linspace(-3, 3, 60_001)
    rss = ((y - y.mean() - np.outer(grid, x - x.mean())) ** 2).sum(axis=1)
    density = np.exp(-(rss / 2 + 3 * 0.5 * x.std() * abs(grid)) / 0.5**2)
    result = fit(pd.DataFrame({"x": x}), y, lam=0.5, temperature=1)
    assert_allclose(result.coef, np.average(grid, weights=density), rtol=1e-6)


def test_a_constant_response_is_predicted_or_refused_with_the_reason(X):
    y = np.full(ROWS, 0.1)
    assert_allclose(fit(X, y).predict(X), y)
    with pytest.raises(ValueError, match="constant"):
        fit(X, y, sigma=None)


def test_a_response_with_no_noise_gives_its_coefficients(X):
    assert_allclose(ewa.fit(X, 1 + 2 * X.dose, method="ep").coef, [2, 0, 0, 0, 0], atol=1e-2)


def test_a_huge_penalty_predicts_the_mean(X, y):
    result = fit(X, y, lam=1e4)
    assert not result.lasso.any()
    assert_allclose(result.predict(X), y.mean(), rtol=1e-6)
