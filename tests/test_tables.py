"""Files as people save them give the same columns as a clean one, or a message with the cause."""

import argparse
import io
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

from jaxsmooth.cli import fit
from jaxsmooth.cli.workflow import read_curves

X = [1.5, 2.0, 3.25, 14.0, 1500.0]
Y = [-0.05, 0.5, 1234.5, 2.0, -7.125]
BODY = "1.5,-0.05\n2,0.5\n3.25,1234.5\n14,2\n1500,-7.125\n"
CLEAN = "time,level\n" + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
DAYS = pd.to_datetime(["2024-01-03", "2024-01-17", "2024-05-05", "2024-11-26"])


@pytest.fixture
def read(tmp_path):
    """Return the curves in a file with some content. Its notes are left in `read.notes`."""

    def read(content, *options, name="data.csv"):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        parser = argparse.ArgumentParser()
        fit.add_arguments(parser)
        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always", UserWarning)
            curves, _ = read_curves(parser.parse_args([str(path), *options]))
        read.notes = " ".join(str(note.message) for note in notes)
        return curves

    return read


def assert_clean(curves):
    np.testing.assert_array_equal(curves.rows.x, X)
    np.testing.assert_array_equal(curves.y, [Y])


def dated(spelling, days=DAYS):
    return "day;level\n" + "".join(f"{day:{spelling}};{i}.5\n" for i, day in enumerate(days))


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "  time   level\n" + "".join(f"{x:8}{y:10} \n" for x, y in zip(X, Y, strict=True)),
    "savetxt": "# " + CLEAN.replace(",", " "),
    "space after comma": CLEAN.replace(",", ", "),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "decimal commas in quotes": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("1500", '"1,500"'),
    "thousands points": EUROPEAN.replace("1234", "1.234").replace("1500", "1.500"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u00a0234"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "exponent": CLEAN.replace("1500", "1.5E+03"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "empty rows": CLEAN.replace("14,", "\n  \n,\n14,") + ",\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "case and spaces": " TIME ,Level \n" + BODY,
    "row counter": pd.DataFrame({"time": X, "level": Y}).to_csv(),
}
WITH_SKIPPED_LINES = {
    "title": "Levels, run 3, by A. N. Other\n\n" + CLEAN,
    "metadata": "Instrument,Gauge\nExported,2024-01-05\n" + CLEAN,
    "units": "time,level\n(s),(m)\n" + BODY,
    "separator line": "sep=;\n" + EUROPEAN,
}


@pytest.mark.parametrize("name", SAME | WITH_SKIPPED_LINES)
@pytest.mark.parametrize("options", [(), ("--x", "time", "--y", "level")], ids=["first", "named"])
def test_a_variant_reads_as_the_clean_file(read, name, options):
    curves = read((SAME | WITH_SKIPPED_LINES)[name], *options)
    assert_clean(curves)
    assert (curves.x_name.lower(), curves.y_names[0].lower()) == ("time", "level")
    assert "skipped line" in read.notes if name in WITH_SKIPPED_LINES else not read.notes


@pytest.mark.parametrize("text", [CLEAN, EUROPEAN, SAME["spaces"]])
def test_without_a_header_the_first_row_is_data(read, text):
    assert_clean(read(text.partition("\n")[2], "--x", "1", "--y", "2"))


@pytest.mark.parametrize("header", ["time,level\n", ""])
@pytest.mark.parametrize("blank", ["", "NA", "n/a", "NaN", "#N/A"])
def test_a_missing_value_in_the_first_row_keeps_the_row_and_is_counted(read, header, blank):
    curves = read(header + BODY.replace("-0.05", blank))
    np.testing.assert_array_equal(curves.y, [[np.nan, *Y[1:]]])
    assert "missing in 1 of 5 rows" in read.notes


def test_numbers_can_be_names(read):
    curves = read("time,400,410\n1,2,3\n2,4,6\n", "--all-y")
    assert curves.y_names == ["400", "410"]
    assert "took line 1 for names" in read.notes
    assert read("0,1\n1,2\n2,4\n", "--header", "1").rows.x.tolist() == [1, 2]


def test_a_name_in_the_exact_case_wins(read):
    assert read("t,x,X\n1,2,3\n2,4,6\n", "--y", "X").y.tolist() == [[3, 6]]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", "", "is empty"),
        ("time,level\n", "", "no column of numbers"),
        ("time\n1\n2\n", "", "too few columns"),
        (CLEAN, "--y height", "no column 'height'; it has 'time', 'level'"),
        ("t,y,y\n1,2,3\n2,3,4\n", "--y y", "several columns 'y'; give 2 or 3"),
        (CLEAN.replace("-0.05", "about 3"), "", "line 2: 'about 3' in column 'level'"),
        (CLEAN.replace("0.5", "#DIV/0!"), "", "line 3: '#DIV/0!'"),
        (CLEAN.replace("0.5", "inf"), "", "line 3: 'inf'"),
        (CLEAN.replace("0.5", "1e999"), "", "line 3: '1e999'"),
        (CLEAN + "Total,1229.825\n", "", "line 7: 'Total'"),
        (CLEAN.replace("1234.5", "1,234.5"), "", "line 4: 3 cells, where the header has 2"),
        ("a b c\n1 2 3\n2 4\n3 5 6\n", "", "line 3: 2 cells, where the header has 3"),
        ('"x" "y"\n"4" 5 6\n"2" 7 8\n', "", "line 2: 3 cells, where the header has 2"),
        ('x,y,z\n1,2,"open\n2,3,b\n3,4,c\n', "", "line 2: .*quotes"),
        ("x;y\n1;1,234\n2;5,678\n", "", "line 2: '1,234'.*--decimal"),
        ("x;y\n1;1.234\n2;5.678\n", "", "line 2: '1.234'.*--decimal"),
        ("x;y\n1;0,5\n2;0,7\n3;0.9\n", "", "line 4: '0.9'"),
        (dated("%d/%m/%Y", DAYS[[2, 0]]), "", "line 3: '03/01/2024'.*--day-first"),
        (dated("%d/%m/%Y"), "--month-first", "line 3: '17/01/2024'"),
        (dated("%d/%m/%Y") + "12/25/2024;1\n", "", "line 6: '12/25/2024'"),
        (dated("%Y-%m-%d") + "2024-02-30;1\n", "", "line 6: '2024-02-30'"),
        (dated("%Y-%m-%d") + "today;1\n", "", "line 6: 'today'"),
        (dated("%y-%m-%d"), "", "line 2: .*--date-format"),
        ("g,x,y\na,1,2\n,2,3\n", "--by g", "line 3: .*names no group"),
        ("x,y,w\n1,2,1\n2,3,-1\n", "--weights w", "line 3: '-1'.*negative weight"),
        (("\ntime,höhe\n" + BODY).encode("cp1252"), "", "line 2: .*--encoding"),
        (CLEAN.replace("14", "14\0"), "", "line 5: a NUL byte"),
        (CLEAN.encode("utf-16"), "", "line 1: .*--encoding"),
    ],
)
def test_a_doubt_is_refused_with_its_line_and_remedy(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, *options.split())


def test_options_settle_the_doubts(read):
    assert read("x;y\n1;1,234\n2;5,678\n", "--decimal", ",").y.tolist() == [[1.234, 5.678]]
    assert read("x;y\n1;1,234\n2;5,678\n", "--decimal", ".").y.tolist() == [[1234, 5678]]
    assert read(dated("%d/%m/%Y", DAYS[:1]), "--day-first").rows.x == DAYS[:1]
    assert read(dated("%m/%d/%Y", DAYS[:1]), "--month-first").rows.x == DAYS[:1]
    assert all(read(dated("%y-%m-%d"), "--date-format", "%y-%m-%d").rows.x == DAYS)
    assert_clean(read(CLEAN.encode("utf-16"), "--encoding", "utf-16"))
    assert_clean(read(CLEAN.replace(",", ":"), "--separator", ":"))


def test_another_column_can_show_the_decimal_mark(read):
    assert read("x;y\n0,5;1.234\n2,5;5.678\n").y.tolist() == [[1234, 5678]]


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y"),
        *("%m/%d/%y", "%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%d/%m/%Y %H:%M"),
        *("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d 02:00+02:00"),
    ],
)
def test_dates_in_the_usual_spellings(read, spelling):
    np.testing.assert_array_equal(read(dated(spelling)).rows.x, DAYS.to_numpy())


@pytest.mark.parametrize("spelling", ["%Y-%m", "%b %Y", "%B %Y", "%m/%Y"])
def test_a_month_is_its_first_day(read, spelling):
    months = pd.date_range("2023-11-01", periods=7, freq="MS")
    np.testing.assert_array_equal(read(dated(spelling, months)).rows.x, months.to_numpy())


def test_an_old_workbook_is_refused_by_name(read):
    with pytest.raises(ValueError, match=r"save it as \.xlsx or CSV"):
        read(b"\xd0\xcf\x11\xe0", name="data.xls")


def test_groups_keep_their_names(read):
    curves = read("g,x,y\nNA,1,2\n 01 ,2,3\n1,3,4\nSüd,4,5\nSu\u0308d,5,6\n01,6,7\n", "--by", "g")
    assert curves.labels[curves.rows.group].tolist() == ["NA", "01", "1", "Süd", "Süd", "01"]


def test_a_workbook_and_a_parquet_file(read, tmp_path):
    frame = pd.DataFrame({"level": Y[:4]}, DAYS.rename("day"))
    frame.to_parquet(tmp_path / "data.parquet")
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        pd.DataFrame({"a": [1, 2], "b": [3, 4]}).to_excel(book, sheet_name="Other", index=False)
        frame.to_excel(book, sheet_name="Levels", startrow=2, startcol=1)
    for curves in (read(None, name="data.parquet"), read(None, "--sheet=Levels", name="data.xlsx")):
        np.testing.assert_array_equal(curves.rows.x, DAYS.to_numpy())
        np.testing.assert_array_equal(curves.y, [Y[:4]])
    assert read(None, name="data.xlsx").y.tolist() == [[3, 4]]
    assert "--sheet" in read.notes


def test_a_missing_extra_names_the_command_that_installs_it(read, monkeypatch):
    book = io.BytesIO()
    pd.DataFrame({"x": X, "y": Y}).to_excel(book)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ImportError, match="pip install openpyxl"):
        read(book.getvalue(), name="data.xlsx")


@pytest.mark.parametrize("index", [None, [3, 4, 7, 8, 9], list("abcde")])
def test_row_numbers_and_labels_are_passed_over(read, index):
    assert_clean(read(pd.DataFrame({"time": X, "level": Y}, index).to_csv()))


def test_an_unnamed_index_of_measurements_is_x(read):
    assert_clean(read(pd.DataFrame({"level": Y, "other": X}, X).to_csv()))


def test_the_row_names_of_r_have_no_name_above_them(read):
    rows = (f'"{i}" {x} {y}\n' for i, (x, y) in enumerate(zip(X, Y, strict=True), 1))
    assert_clean(read('"time" "level"\n' + "".join(rows)))


@pytest.mark.parametrize("spelling", ["%m.%Y", "%Y%m", "%b-%Y", "%Y%m%d%H%M"])
def test_months_and_times_that_look_like_numbers(read, spelling):
    months = pd.date_range("2019-09-01", periods=6, freq="MS")
    np.testing.assert_array_equal(read(dated(spelling, months)).rows.x, months)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("0,1\n" + BODY, "--header 1 or --header 0"),
        (dated("%m/%d/%y", pd.date_range("1958-03-15", periods=9, freq="999D")), "century"),
        (dated("%y/%m/%d", pd.date_range("2023-11-20", periods=20, freq="5D")), "--date-format"),
    ],
    ids=["numbered columns", "century", "year first"],
)
def test_doubts_about_headers_and_short_years(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)
