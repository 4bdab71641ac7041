import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file

import jaxlogreg as jl
from jaxlogreg.data.files import delimited
from jaxlogreg.data.files.table import ReadOptions, TableFile

CLEAN = "dose,group,y\n1.5,a,no\n-2,b,yes\n1234.25,a,yes\n,b,no\n0.5,a,no\n7,b,yes\n"
EXPECTED = {
    "dose": [1.5, -2, 1234.25, np.nan, 0.5, 7],
    "group": list("ababab"),
    "y": ["no", "yes", "yes", "no", "no", "yes"],
}
SEMICOLONS = CLEAN.replace(",", ";")

SAME = {
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": SEMICOLONS,
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("\n,", "\nNA,").replace(",", "   ").replace("\n", " \n "),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.25", '"1,234.25"'),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("0.5", '"0,5"').replace("1234.25", '"1234,25"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 3),
    "title": "Trial of 3 May, 2020\n\n" + CLEAN,
    "spreadsheet title": "Trial,,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n-2", "\n\n,,\n   \n-2") + "\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("y,", "y", 1),
    "padded": CLEAN.replace(",", " , "),
    "question mark": CLEAN.replace("\n,", "\n ?,"),
    "na": CLEAN.replace("\n,", "\nNA,"),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "mixed-case labels": CLEAN.replace("7,b,yes", "7,b,YES").replace("0.5,a,no", "0.5,a,No."),
}


def saved(folder, content, name="data.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def check(path, **options):
    x, y = jl.read_xy(path, **options)
    np.testing.assert_equal({name: values.tolist() for name, values in x.assign(y=y).items()}, EXPECTED)


@pytest.mark.parametrize("variant", SAME)
def test_files_as_people_save_them(variant, tmp_path):
    check(saved(tmp_path, SAME[variant]))


def test_gzip_parquet_and_odd_paths(tmp_path):
    check(saved(tmp_path, gzip.compress(CLEAN.encode()), "data.csv.gz"))
    check(saved(tmp_path, gzip.compress(SAME["spaces"].encode()), "data.txt.gz"))
    (tmp_path / "k=1").mkdir()
    saved(tmp_path / "k=1", "other,file\n1,2\n", "it's 1.csv")
    check(saved(tmp_path / "k=1", CLEAN, "it's [1].csv"))
    pd.DataFrame(EXPECTED).to_parquet(tmp_path / "k=1" / "data.parquet")
    check(tmp_path / "k=1" / "data.parquet")


@pytest.mark.parametrize(
    "content, rows",
    [
        ("1,?,0\n3,4,1\n5,6,0\n", 3),
        ("a,u,no\nb,v,yes\na,v,no\nb,u,no\n", 4),
        ("#1,2,0\n#3,4,1\n", 2),
        ("'x,2,0\nz',4,1\nz,6,1\n", 3),
    ],
)
def test_no_row_of_a_headerless_file_is_lost(content, rows, tmp_path):
    table = jl.read_table(saved(tmp_path, content))
    assert (list(table), len(table)) == (["x0", "x1", "x2"], rows)


def test_row_names_as_r_and_pandas_write_them(tmp_path):
    for header in ('"a" "y"\n', '"" "a" "y"\n'):
        x, y = jl.read_xy(saved(tmp_path, header + '"1" 5.5 0\n"2" 6 1\n"3" 7 0\n'))
        assert (x.to_dict("list"), y.tolist()) == ({"a": [5.5, 6, 7]}, [0, 1, 0])


@pytest.mark.parametrize(
    "content, message, remedy",
    [
        (
            CLEAN.replace("-2", "lost"),
            "column 'dose' holds numbers, but row 2 of the data has 'lost'",
            {"missing": ["lost"]},
        ),
        (CLEAN.replace("7,b", "7,B"), "both 'B', 'b'.*--ignore-case", {"ignore_case": True}),
        (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        (CLEAN.replace("a,", "é,").encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
        ("a;y\n1,234;0\n5;1\n", "'1,234'.*--decimal", {"decimal": ","}),
        ("a;y\n1.234;0\n5;1\n", "'1.234'.*--decimal", {"decimal": ","}),
        ('a,y\n"1,234",0\n5,1\n', "'1,234'.*--decimal", {"decimal": "."}),
        ("1,5;0\n2,5;1\n", "--separator", {"separator": ";"}),
        ("0,1,2\n1.5,2,0\n3,4,1\n", "--header", {"header": True}),
        ("a,y\n" + "".join(f"${n % 15}.50,{n % 2}\n" for n in range(40)), r"has '\$0.50'", {"categories": ["a"]}),
        (CLEAN.replace("-2,b,yes", "-2,b"), "line 3 has 2 cells", None),
        (CLEAN.replace("1.5,a,no", "1.5,a,no,9"), "line 2 has 4 cells", None),
        (CLEAN.replace("group", "dose"), "more than one column is named 'dose'", None),
        ("2019,2020,y\n" + "1,2,no\n3,4,yes\n" * 6, "--header", {"header": True}),
        ("a,y\n25,120,0\n30,150,1\n", "has 2 name", None),
        ("", "no rows", None),
        ("a,b\n", "no rows", None),
        (b"PK\x03\x04", "spreadsheet", None),
    ],
)
def test_an_ambiguous_or_broken_file_names_its_cause(content, message, remedy, tmp_path):
    path = saved(tmp_path, content)
    with pytest.raises(ValueError, match=f"data.csv: .*{message}"):
        jl.read_xy(path)
    if remedy:
        assert len(jl.read_xy(path, **remedy)[1]) >= 2


@pytest.mark.parametrize("whole", [True, False])
def test_surprises_late_in_a_long_file(whole, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_VALUES", 30_000)
    body = "a,g\n" + "".join(f"{n}.5,k{n % 3}\n" for n in range(300_000))
    chunks = list(TableFile(saved(tmp_path, body + "  \n ? ,late\n"), ReadOptions()).chunks(["a", "g"], whole))
    assert_array_equal(np.concatenate([each["a"] for each in chunks]), [*np.arange(300_000) + 0.5, np.nan])
    assert chunks[-1]["g"].levels[chunks[-1]["g"].codes[-1]] == "late"
    with pytest.raises(ValueError, match="row 300,001 of the data has 'oops'"):
        list(TableFile(saved(tmp_path, body + "oops,k1\n"), ReadOptions()).chunks(["a", "g"], whole))


def test_identifiers_are_left_out_unless_kept(tmp_path):
    rows = np.arange(40)
    frame = pd.DataFrame(
        {"n": rows + 1, "userID": rows * 7, "note": [f"text {n}" for n in rows], "valid": rows * 3, "y": rows % 2}
    )
    frame.to_csv(tmp_path / "data.csv")
    assert list(jl.read_xy(tmp_path / "data.csv")[0]) == ["valid"]
    assert list(jl.read_xy(tmp_path / "data.csv", keep=["n"], drop=["valid"])[0]) == ["n"]


@pytest.mark.parametrize("zero_based", [True, False])
def test_libsvm(zero_based, tmp_path):
    x = np.array([[1.0, 0, 2], [0, 0, 0], [0, 3, 0]])
    dump_svmlight_file(x, [1, -1, 1], str(tmp_path / "data"), zero_based=zero_based)
    ours, y = jl.read_xy(saved(tmp_path, gzip.compress((tmp_path / "data").read_bytes()), "data.gz"))
    assert (ours.toarray().tolist(), y.tolist()) == (x.tolist(), [1, -1, 1])
