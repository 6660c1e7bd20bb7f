"""Files as people save them give the clean file's table, or an error that names the cause."""

import csv
import datetime
import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from ewa_pymc.cli.tables.roles import Roles, read_new_rows, read_training
from ewa_pymc.cli.tables.table import Reading
from ewa_pymc.data.dataset import read_data

CLEAN = """yield,dose,größe,kind
1.5,0.25,172,a
2.25,1.5,180,b
-3.125,2.75,165,a
4.5,3.25,190,b
5.75,4e-3,175,a
"""
Y = [1.5, 2.25, -3.125, 4.5, 5.75]
X = [[0.25, 172, 0], [1.5, 180, 1], [2.75, 165, 0], [3.25, 190, 1], [0.004, 175, 0]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FRAME = pd.read_csv(io.StringIO(CLEAN))


def with_column(name, cells, text=CLEAN, separator=","):
    lines = zip([name, *cells], text.splitlines(), strict=True)
    return "".join(f"{cell}{separator}{line}\n" for cell, line in lines)


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def save(content, name="data.csv"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return save


def read(path, target="yield", drop_missing=False, reading=None, impute=False, **roles):
    """The data that a fit would get, and all that the user would be told."""
    arguments, notes = read_training(
        path, Roles(target, **roles), reading or Reading(), drop_missing, impute
    )
    data = read_data(**arguments, impute=impute)
    return data, " ".join([*notes, *data.schema.notes])


def assert_clean(data):
    assert data.schema.features == ("dose", "größe", "kind=b")
    assert_array_equal(data.X, X)
    assert_array_equal(data.response.values, Y)


SAME_TABLE = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "title": "Trial 7, May 2024\n\n" + CLEAN,
    "title that is the target": "Yield,,,\n" + CLEAN,
    "export details": "Version;3\nResponse;yield\n\n" + EUROPEAN,
    "group names": "out,in,in,in\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("b\n", "b\n\n , ,,\n") + "  \n,,,\n",
    "spaces": CLEAN.replace(",", " , "),
    "letter case": CLEAN.replace("yield", "YIELD"),
    "separator at line ends": CLEAN.replace("\n", ",\n"),
    "separator after the data only": CLEAN.replace("\n", ",\n").replace("kind,", "kind"),
    "all quoted": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "spaces for separators": CLEAN.replace(",", " "),
    "aligned columns": FRAME.to_string(index=False).replace("a\n", "a  \n"),
    "R's row names": with_column("", "vwxyz")[1:],
    "R's row names, separator at line ends": with_column("", "vwxyz")[1:].replace("\n", ",\n"),
    "R's row numbers": with_column("", "12478")[1:],
    "R's write.table": with_column("", [f'"{k}"' for k in "71243"])[1:].replace(",", " "),
    "spaces, with commas in quotes": with_column(
        "name", [f'"Lot {k}, left"' for k in range(5)], CLEAN.replace(",", " "), " "
    ),
    "between marked lines": f'^SERIES\n!title\t"a, "b", c"\n\n!begin\n{CLEAN}!end\n',
    "typographic minus": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_other_spellings_give_the_clean_table(save, name):
    assert_clean(read(save(SAME_TABLE[name]))[0])


def test_other_formats_give_the_clean_table(save, tmp_path):
    FRAME.to_parquet(tmp_path / "a.parquet")
    FRAME.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    zipped = save(gzip.compress(CLEAN.replace(",", "\t").encode()), "a.TSV.GZ")
    for path in (tmp_path / "a.parquet", tmp_path / "a.xlsx", zipped):
        assert_clean(read(path)[0])


def test_rows_that_start_with_a_mark_are_not_lost(save):
    assert_clean(read(save(with_column("name", ["a", "!b", "c", "d", "!e"])))[0])


BY_ROW = FRAME.set_axis([f"s{k}" for k in range(5)]).T
SAME_TABLE_BY_ROW = {
    "named corner": BY_ROW.to_csv(index_label="ID"),
    "empty corner": BY_ROW.to_csv(),
    "no corner, as R writes": BY_ROW.to_csv(sep=" ")[1:],
    "no sample names": BY_ROW.to_csv(header=False),
    "title": "Trial 7\n\n" + BY_ROW.to_csv(),
    "archive": "!source" + "\tleaf" * 5 + "\n!begin\n" + BY_ROW.to_csv(sep="\t") + "!end\n",
}


def assert_needs_transposing(path):
    with pytest.raises(ValueError, match="pass --transpose"):
        read(path)
    return read(path, reading=Reading(transpose=True))[0]


@pytest.mark.parametrize("name", SAME_TABLE_BY_ROW)
def test_features_as_rows_take_an_option(save, name):
    assert_clean(assert_needs_transposing(save(SAME_TABLE_BY_ROW[name])))


def test_features_as_rows_in_other_formats(tmp_path):
    BY_ROW.to_excel(tmp_path / "a.xlsx", startrow=2, startcol=1)
    assert_clean(assert_needs_transposing(tmp_path / "a.xlsx"))
    BY_ROW[:3].astype(float).to_parquet(tmp_path / "a.parquet")
    data = assert_needs_transposing(tmp_path / "a.parquet")
    assert_array_equal(np.column_stack([data.response.values, data.X]), FRAME.iloc[:, :3])


def test_totals_are_refused_along_either_edge_unless_they_are_the_target(save):
    reading, with_totals = Reading(transpose=True), BY_ROW.to_csv() + "Total,5,3,8,1,9\n"
    with pytest.raises(ValueError, match="Row 6 is labelled 'Total'"):
        read(save(with_totals), reading=reading)
    assert_array_equal(
        read(save(with_totals), "total", reading=reading)[0].response.values, [5, 3, 8, 1, 9]
    )
    with pytest.raises(ValueError, match="Column 6 is labelled 'Mean'"):
        read(save(BY_ROW.to_csv().replace("s4", "Mean")), reading=reading)


def test_errors_with_transpose_say_where_to_look(save):
    reading = Reading(transpose=True)
    with pytest.raises(ValueError, match="leave out --transpose"):
        read(save(CLEAN), reading=reading)
    with pytest.raises(ValueError, match=r"'größe' holds 'tall' in row 4.*the file's column"):
        read(save(BY_ROW.to_csv().replace("165", "tall")), reading=reading)


@pytest.mark.parametrize(
    ("encoding", "name"), [("cp1250", "dávka_ř"), ("shift_jis", "用量"), ("utf-16-le", "β")]
)
def test_an_encoding_can_be_named(save, encoding, name):
    path = save(f"yield,{name}\n1,2\n3,5\n".encode(encoding))
    assert read(path, reading=Reading(encoding=encoding))[0].schema.features == (name,)
    with pytest.raises(ValueError, match="not in the --encoding utf-8"):
        read(path, reading=Reading(encoding="utf-8"))


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([datetime.date(2024, 3, k) for k in (1, 2, 1, 2, 2)], "dates or times"),
        ([datetime.datetime(2024, 3, k, 9, 30) for k in (1, 2, 1, 2, 2)], "dates or times"),
        ([datetime.time(k, 30) for k in (1, 2, 1, 2, 2)], "dates or times"),
        ([datetime.timedelta(days=k, hours=3) for k in (1, 2, 1, 2, 2)], "durations"),
        ([f"{k} mg" for k in (1, 2, 1, 2, 2)], "numbers with a unit"),
    ],
)
def test_a_quantity_is_an_error_that_the_options_settle(tmp_path, suffix, values, kind):
    path, frame = tmp_path / f"a.{suffix}", FRAME.assign(extra=values)
    if suffix == "xlsx":  # pandas would write times as text, and durations as numbers
        book = openpyxl.Workbook()
        for row in [frame.columns, *frame.itertuples(index=False)]:
            book.active.append(list(row))
        book.save(path)
    else:
        getattr(frame, f"to_{suffix}")(path, index=False)
    with pytest.raises(ValueError, match=f"'extra' holds {kind}.*--drop.*--categorical"):
        read(path)
    assert_clean(read(path, drop=["extra"])[0])
    data = read(path, categorical=["extra"])[0]
    assert_array_equal(data.X[:, -1], [0, 1, 0, 1, 1])
    new = read_new_rows(path, data.schema, Reading(), False)
    assert_array_equal(data.schema.encode(new.X), data.X)


def test_parquet_keeps_what_its_metadata_declares(tmp_path):
    path = tmp_path / "a.parquet"
    FRAME.assign(
        batch=pd.Categorical([10, 2, None, 2, 7]), lot=pd.Categorical(list("pqpqp"), list("qp"))
    ).to_parquet(path)
    categories = dict(read(path, impute=True)[0].schema.categories)
    assert (categories["batch"], categories["lot"]) == (("2", "7", "10"), ("q", "p"))
    FRAME.assign(month=pd.period_range("2024-01", periods=5, freq="M")).to_parquet(path)
    with pytest.raises(ValueError, match="'month' holds dates"):
        read(path)


def test_only_predictors_are_imputed(save):
    path = save(CLEAN.replace("2.25", "").replace("190", "NA"))
    with pytest.raises(ValueError, match=r"--drop-missing.*--impute"):
        read(path)
    with pytest.raises(ValueError, match=r"'yield' \(1\)\..*--drop-missing"):
        read(path, impute=True)
    data, notes = read(path, impute=True, drop_missing=True)
    assert_array_equal(data.X[:, 1], [172, 165, (172 + 165 + 175) / 3, 175])
    assert "1 of 12 values were missing" in notes


def test_what_was_assumed_is_said(save):
    notes = read(save(("Title\n" + EUROPEAN).encode("cp1252")))[1]
    for words in ("windows-1252", "--encoding", "Row 2 was read as the header", "decimal comma"):
        assert words in notes


REFUSED = {
    "stray word": (CLEAN.replace("165", "tall"), "'größe' holds 'tall' in row 4"),
    "n/a": (CLEAN.replace("3.25", "n/a"), "'dose' holds 'n/a' in row 5"),
    "stray word in the target": (CLEAN.replace("4.5", "<5"), "'yield' holds '<5' in row 5"),
    "rows as in the file": (
        "Title\n\n" + EUROPEAN.replace("b\n", "b\n\n").replace("3,25", "n/a"),
        "'dose' holds 'n/a' in row 8",
    ),
    "one name twice": (CLEAN.replace("größe", " dose"), r"'dose' \(column 2\), 'dose' \(column 3"),
    "the target twice": (CLEAN.replace("dose", "yield"), "more than one column named 'yield'"),
    "target in two cases": ("Yield,YIELD,x\n1,2,3\n", "'Yield' .*'YIELD'"),
    "misspelt target": (CLEAN.replace("yield", "yeild"), "no column 'yield'.*mean 'yeild'"),
    "short row": (CLEAN.replace("165,", ""), "row 1 has 4 cells, but row 4 has 3"),
    "long row": (CLEAN.replace("2.75", "2,75"), "row 1 has 4 cells, but row 4 has 5"),
    "long row among line-end separators": (
        CLEAN.replace("\n", ",\n").replace("2.75", "2,75"),
        "row 1 has 5 cells, but row 4 has 6",
    ),
    "a lost name over decimals": (CLEAN.replace("dose,", ""), "row 1 has 3 cells, but row 2 has 4"),
    "a lost name over whole numbers": ("yield,x\n3,1,2\n1,5,4\n2,2,2\n", "row 1 has 2 cells"),
    "row names that repeat": (with_column("", "vwxyv")[1:], "row 1 has 4 cells"),
    "units": (with_column("h", [f"{k} cm" for k in "12345"]), "'h' holds numbers with a unit"),
    "dates": (with_column("d", [f"0{k}.03.2024" for k in "12345"]), "'d' holds dates.*row 2"),
    "open quote": (CLEAN.replace("165,a", '165,"a'), "unclosed quote"),
    "totals": (with_column("name", [*"vwxy", "Total"]), "Row 6 is labelled 'Total'"),
    "point among commas": (EUROPEAN.replace("165", "1.650"), "'größe' holds '1.650' in row 4"),
    "comma among points": (CLEAN.replace("165", '"1,650"'), "'größe' holds '1,650' in row 4"),
    "missing": (CLEAN.replace("4.5", "").replace("180", "NA"), "2 of 5 rows.*--drop-missing"),
    "colons for separators": (CLEAN.replace(",", ":"), "no column 'yield'.*--separator"),
    "empty": ("", "empty"),
    "header only": ("yield,dose\n", "no data"),
    "target only": ("yield\n1\n2\n", "no column left"),
    "binary": (bytes(range(256)), "not text"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_faults_are_named(save, name):
    content, message = REFUSED[name]
    with pytest.raises(ValueError, match=message):
        read(save(content))


@pytest.mark.parametrize("name", ["a.csv.gz", "a.parquet", "a.xlsx"])
def test_a_damaged_file_is_named(save, name):
    with pytest.raises(ValueError, match=name):
        read(save(gzip.compress(CLEAN.encode())[:-9], name))


@pytest.mark.parametrize(("mark", "other"), [".,", ",."])
def test_an_ambiguous_mark_takes_an_option(save, mark, other):
    path = save(f"yield;x\n1;2\n3;1{mark}234\n")
    with pytest.raises(ValueError, match=f"'x' holds '1{mark}234' in row 3.*--decimal"):
        read(path)
    assert read(path, reading=Reading(decimal=mark))[0].X[1, 0] == 1.234
    assert read(path, reading=Reading(decimal=other))[0].X[1, 0] == 1234


def test_a_dropped_column_is_not_read(save):
    path = save(with_column("version", ['"1,2"', "1.5", "", "x", "3"]))
    assert_clean(read(path, drop=["Version"])[0])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (with_column("sample", ["s1", "s2", "", "s4", "s5"]), "'sample' was left out"),
        (FRAME.to_csv(), "left out: it has no name"),
        (with_column('""', [f'"{k}"' for k in range(1, 6)]), "left out: it has no name"),
        (FRAME.reset_index(names="Unnamed: 0").to_csv(), "'Unnamed: 0' was left out"),
    ],
)
def test_sample_names_and_indexes_are_left_out_openly(save, content, reason):
    data, notes = read(save(content))
    assert_clean(data)
    assert reason in notes


def test_a_parquet_index_is_left_out_openly(tmp_path):
    FRAME.set_axis(pd.Index([7, 3, 9, 1, 2], name="plot")).to_parquet(tmp_path / "a.parquet")
    data, notes = read(tmp_path / "a.parquet")
    assert_clean(data)
    assert "'plot' was left out" in notes


def test_a_named_row_counter_is_pointed_out(save):
    assert "'id' counts the rows" in read(save(with_column("id", "12345")))[1]


def test_missing_rows_go_only_when_asked(save):
    text = CLEAN.replace("2.25", "").replace("190", "-999.0")
    path = save(with_column("sample", ["", "s2", "s3", "s4", "s5"], text))
    reading = Reading(missing=["-999"])
    with pytest.raises(ValueError, match=r"'yield' \(1\), 'größe' \(1\).*rows 3, 5"):
        read(path, reading=reading, drop=["kind"])
    data, notes = read(path, drop_missing=True, reading=reading, drop=["kind"])
    assert_array_equal(data.response.values, Y[::2])
    assert_array_equal(data.X, np.array(X)[::2, :2])
    assert "2 of 5 rows were left out" in notes


def test_na_among_labels_is_a_label_and_is_said(save):
    data, notes = read(save(CLEAN.replace(",b", ",NA")))
    assert dict(data.schema.categories) == {"kind": ("NA", "a")}
    assert "--missing" in notes


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_labels_events_and_offsets_are_read_in_any_format(tmp_path, suffix):
    frame = FRAME.assign(kind=["a", "b", None, "b", "a"], dead=[True, False, True, True, False])
    path = tmp_path / f"data.{suffix}"
    getattr(frame, "to_" + suffix.replace("xlsx", "excel"))(path, index=False)
    labelled = read(path, "kind", drop_missing=True, offset="dose")[0]
    assert labelled.response.classes == ("a", "b")
    assert_array_equal(labelled.response.values, [0, 1, 1, 0])
    assert_array_equal(labelled.offset, FRAME["dose"].drop(2))
    survival = read(path, "dose", event="dead", drop=["kind"])[0]
    assert survival.schema.features == ("yield", "größe")
    assert_array_equal(survival.response.values, frame[["dose", "dead"]].astype(float))


def test_roles(save):
    text = with_column("w", "12131", with_column("lot", "ppqqr", with_column("site", "31231")))
    roles = {"weights": "W", "groups": "lot", "categorical": ["site"], "unpenalized": ["site"]}
    data, _ = read(save(text), **roles)
    assert data.schema.features == ("site=2", "site=3", "dose", "größe", "kind=b")
    assert_array_equal(data.penalty_factors, [0, 0, 1, 1, 1])
    assert_allclose(data.weights, np.array([1, 2, 1, 3, 1]) / 1.6)
    assert_array_equal(data.groups, [0, 0, 1, 1, 2])
    with pytest.raises(ValueError, match="'yield' was given two roles"):
        read(save(text), drop=["yield"])


def test_the_sheet_with_the_target_is_read_unless_there_are_two(tmp_path):
    path = tmp_path / "a.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["a trial"]}).to_excel(book, sheet_name="Notes")
        FRAME.to_excel(book, sheet_name="May", index=False)
    assert_clean(read(path)[0])
    with pd.ExcelWriter(path, mode="a") as book:
        FRAME[::-1].to_excel(book, sheet_name="June", index=False)
    with pytest.raises(ValueError, match=r"'May', 'June'.*--sheet"):
        read(path)
    assert_array_equal(read(path, reading=Reading(sheet="June"))[0].response.values, Y[::-1])


def test_an_option_that_cannot_apply_is_refused(save):
    with pytest.raises(ValueError, match="--sheet has no effect"):
        read(save(CLEAN), reading=Reading(sheet="May"))


def test_a_wide_file_with_wavelengths_for_names(save):
    values = np.random.default_rng(0).normal(size=(6, 4101))
    frame = pd.DataFrame(values, columns=["yield", *(f"{900 + k},5" for k in range(4100))])
    data, _ = read(save("Spectra\n" + frame.to_csv(sep=";", decimal=",", index=False)))
    assert data.schema.features == tuple(frame.columns[1:])
    assert_array_equal(data.X, values[:, 1:])


def test_new_rows_are_matched_by_name(save):
    schema = read(save(CLEAN))[0].schema
    path = save("New plots\nKind;note;GRÖSSE ;dose\nb;007;170;0,5\n\na;;160;2\n")
    new = read_new_rows(path, schema, Reading(), False)
    assert_array_equal(schema.encode(new.X), [[0.5, 170, 1], [2, 160, 0]])
    assert new.others["note"].to_dict() == {3: "007", 5: ""}


def test_spaces_do_not_divide_a_file_of_one_column(save):
    schema = read(save("yield,home town\n1,New York\n2,San Jose\n4,New York\n"))[0].schema
    new = read_new_rows(save("home town\nSan Jose\nNew York\n"), schema, Reading(), False)
    assert_array_equal(schema.encode(new.X), [[1], [0]])


def test_one_new_column_does_not_stand_in_for_two(save):
    schema = read(save("yield,t,T\n1,2,3\n2,5,1\n"))[0].schema
    with pytest.raises(ValueError, match="no column 'T'"):
        read_new_rows(save("t,x\n1,2\n"), schema, Reading(), False)


@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 3), max_size=6),
    st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|."]),
)
def test_any_numbers_come_back_exactly(save, rows, marks):
    frame = pd.DataFrame([(0.5, 1.0, 2.0), *rows], columns=["yield", "a", "b"])
    data, _ = read(save(frame.to_csv(sep=marks[0], decimal=marks[1], index=False)))
    assert_array_equal(np.column_stack([data.response.values, data.X]), frame)
