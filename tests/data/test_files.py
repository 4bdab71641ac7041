import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file

import jaxlogreg as jl
from jaxlogreg.data.files import scan
from tests.oracle import T_ESTIMATE, TX, TY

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
    "padded quotes": CLEAN.replace(",a,", ', "a" ,').replace("dose,group", '"dose", "group"'),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "empty columns": CLEAN.replace("\n", ",,,\n"),
    "wrapped title": '"Trial\nof May",,\n' + CLEAN,
    "spreadsheet error": CLEAN.replace("\n,", "\n#DIV/0!,"),
    "dollars": CLEAN.replace("1.5", "$1.50").replace("-2", "($2.00)").replace("1234.25", '"$1,234.25"'),
    "euros": SEMICOLONS.replace(".", ",").replace("1234,25", "1.234,25 €").replace("-2", "-2\u00a0€"),
    "percentages": CLEAN.replace(",a", "%,a").replace("2,b", "2 %,b").replace("7,b", "7%,b"),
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
            "column 'dose' holds numbers, but line 3 has 'lost'",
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
        ("a,y\n" + "".join(f"{n % 15} kg,{n % 2}\n" for n in range(40)), "line 2 has '0 kg'", {"categories": ["a"]}),
        ("a,y\n$5,0\n€6,1\n$7,1\n", "mixes units", {"categories": ["a"]}),
        ("a,y\n5%,0\n0.06,1\n7%,1\n", "mixes units", {"categories": ["a"]}),
        ("a,y\n€1.300,0\n€2.500,1\n", "--decimal", {"decimal": ","}),
        ('a,b,y\n0.5,"1,2",0\n1.5,3,1\n', "column 'b'.*line 2 has '1,2'", {"categories": ["b"]}),
        ("crp,g,y\n<0.5,a,yes\n2,b,no\n3,a,no\n4,b,yes\n", "'crp'.*line 2 has '<0.5'", {"missing": ["<0.5"]}),
        ("<0.5,a,yes\n2,b,no\n3,a,no\n4,b,yes\n", "'x0'.*line 1 has '<0.5'", {"missing": ["<0.5"]}),
        ("g,y\n" + "EU,0\nNA,1\nAS,1\nNA,0\n", "two letters.*line 3", {"missing": ["NA"]}),
        ("Trial\n1,2,0\n3,4,1\n", "line 1.*--skip 1", {"skip": [1]}),
        ("a,,\nb,2,0\na,4,1\nb,5,1\n", "line 1.*lacks values", {"skip": [1]}),
        (CLEAN + "Source: the registry\n", "line 8 has 1 cells", {"skip": [8]}),
        ('a,y\n1,"no" thanks\n2,yes\n3,no\n', "line 2 has a quotation mark", {"skip": [2]}),
        ('"a,y\n1,no\n2,"yes"\n3,no\n', "line 1", None),
        ("a,y,\n" + "1,0,\n2,1,\n" * 200 + "3,1,late\n", "line 402 has 3 cells", {"skip": [402]}),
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


def t_rows(x=("0", "1"), y=("0", "1"), separator=","):
    return "".join(f"{x[int(dose)]}{separator}{y[label]}\n" for dose, label in zip(TX[:, 0], TY))


def estimates(path, *arguments, **options):
    model = jl.fit(*jl.read_xy(path, *arguments, **options))
    return [model.intercept, *model.coef]


def test_a_wrapped_header_loses_no_row(tmp_path):
    path = saved(tmp_path, '"Dose\n(mg)",y\n' + t_rows())
    assert jl.read_table(path).to_dict("list") == {"Dose (mg)": TX[:, 0].tolist(), "y": TY.tolist()}


@pytest.mark.parametrize("block", [50, 2**22])
def test_a_line_break_in_every_row(block, tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "BLOCK_CHARACTERS", block)
    monkeypatch.setattr(scan, "CHARACTERS_PER_COLUMN", 1)
    note = 'first\n\nsaid "so",\nlast'
    frame = pd.DataFrame({"note": note, "a": np.arange(300) / 4, "y": np.arange(300) % 2})
    frame.to_csv(tmp_path / "data.csv", index=False)
    assert jl.read_table(tmp_path / "data.csv").to_dict("list") == frame.to_dict("list")
    with pytest.raises(ValueError, match="line 1,202 has 'oops'"):
        jl.read_table(saved(tmp_path, frame.to_csv(index=False) + "n,oops,1\n"))


@pytest.mark.parametrize("later", ["", 'ok,"quoted"', 'ok,"unclosed too'])
def test_an_unclosed_quote_names_its_line(later, tmp_path):
    rows = [f"{n},{'ab'[n % 2]}" for n in range(1000)]
    rows[500], rows[700] = '500,"unclosed', later
    with pytest.raises(ValueError, match="line 502 has a quotation mark"):
        jl.read_table(saved(tmp_path, "\n".join(["x,g", *rows])))


def test_no_flipped_bit_of_a_gzip_file_changes_the_table(tmp_path):
    packed = gzip.compress(CLEAN.encode())
    refused = 0
    for bit in range(0, 8 * len(packed), 3):
        damaged = bytearray(packed)
        damaged[bit // 8] ^= 1 << bit % 8
        try:
            check(saved(tmp_path, bytes(damaged), "data.csv.gz"))
        except ValueError:
            refused += 1
    assert refused > 2 * len(packed)


@pytest.mark.parametrize(
    "extra, x, y",
    [
        ("mg,\n", ("0", "1"), ("0", "1")),
        ("(mg),(yes/no)\n", ("0", "1"), ("no", "yes")),
        ('Which dose?,Did it work?\n"{""id"":1}","{""id"":2}"\n', ("high", "low"), ("no", "yes")),
        ("a,b\nc,d\ne,f\ng,h\n", ("0", "1"), ("0", "1")),
    ],
)
def test_rows_of_units_or_questions_below_the_header(extra, x, y, tmp_path):
    path = saved(tmp_path, "dose,y\n" + extra + t_rows(x, y))
    with pytest.raises(ValueError, match="line 2.*--skip"):
        jl.read_xy(path)
    assert_allclose(estimates(path, skip=range(2, 2 + extra.count("\n"))), T_ESTIMATE)


@pytest.mark.parametrize(
    "before, after",
    [("", "Total,10,36,80\n"), ("", ",10,36,80\n"), ("", "Summe,10,36,80\n"), ("Grand total,2.5,36,80\n", "")],
)
def test_a_row_of_totals(before, after, tmp_path):
    path = saved(tmp_path, f"tank,dose,dead,n\n{before}A,1,2,20\nB,2,6,20\nC,3,11,20\nD,4,17,20\n{after}")
    line = 2 if before else 6
    with pytest.raises(ValueError, match=f"line {line} holds the totals"):
        jl.read_table(path)
    assert jl.fit_formula("dead ~ dose", jl.read_table(path, skip=[line]), trials="n").coef == pytest.approx(1.2682299)
    assert len(jl.read_table(path, keep_totals=True)) == 5


def test_a_level_called_total_is_data(tmp_path):
    assert_allclose(estimates(saved(tmp_path, "hip,y\n" + t_rows(("Partial", "Total")))), T_ESTIMATE)


def test_money_and_percentages_are_numbers(tmp_path):
    assert estimates(saved(tmp_path, "x,y\n" + t_rows(("$5.00", "$10.00"))))[1] == pytest.approx(0.4394449)
    table = jl.read_table(saved(tmp_path, 'rate,income\n10.99%,"$67,349"\n5%,"$1,000"\n'))
    assert table.to_dict("list") == {"rate": [10.99, 5], "income": [67349, 1000]}


@pytest.mark.parametrize("block", [500, 2**22])
def test_types_and_marks_come_from_the_whole_file(block, tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "BLOCK_CHARACTERS", block)
    monkeypatch.setattr(scan, "CHARACTERS_PER_COLUMN", 1)
    rows = [f"1.300\t{'0,5' if n == 250 else 1}\t{'007' if n < 250 else 'abcde'[n % 5]}\t{n % 2}\n" for n in range(400)]
    path = saved(tmp_path, "a\tb\tcode\ty\n" + "".join(rows))
    table = jl.read_table(path)
    assert (set(table.a), set(table.b), set(table.code)) == ({1300}, {0.5, 1}, {"007", *"abcde"})
    assert set(jl.read_xy(path, drop=["b"])[0].a) == {1300}


def test_declared_categories_are_as_written(tmp_path):
    assert_allclose(estimates(saved(tmp_path, "x,y\n" + t_rows(("EU", "NA"))), categories=["x"]), T_ESTIMATE)
    codes = jl.read_table(saved(tmp_path, "k,g\n10,a\nNA,#NULL!\n2,b\n"), categories=["k"])
    assert (list(codes.k.cat.categories), list(codes.g.cat.categories)) == (["2", "10"], ["a", "b"])
    assert codes.isna().sum().tolist() == [1, 1]


def test_all_of_a_files_problems_come_in_one_message(tmp_path):
    rows = [f"{n}.5,{n},{'ab'[n % 2]},{n % 2}" for n in range(30)]
    rows[3], rows[9], rows[12], rows[20] = "lost,3,a,1", "1.5,2", "1.5,1O,a,1", "1.5,2,A,1"
    with pytest.raises(ValueError, match="4 problems.*line 11 has 2.*line 5 has 'lost'.*line 14 has '1O'.*both 'A'"):
        jl.read_xy(saved(tmp_path, "\n".join(["u,v,g,y", *rows])))


def test_parquet_keeps_its_types(tmp_path):
    frame = pd.DataFrame(
        {
            "text": ["NA", "02134", "1.10", " padded"] * 10,
            "flag": pd.array([True, None, False, True] * 10),
            "size": pd.Categorical(["low", "high"] * 20, ["low", "middle", "high"], ordered=True),
            "y": pd.Categorical(["control", "case"] * 20, ["control", "case"]),
        }
    ).sample(frac=0.8, random_state=0)
    frame.to_parquet(tmp_path / "data.parquet", row_group_size=7)
    table = jl.read_table(tmp_path / "data.parquet")
    pd.testing.assert_frame_equal(table.astype({"text": frame.text.dtype}), frame.reset_index(drop=True))
    assert jl.fit(*jl.read_xy(tmp_path / "data.parquet"), alpha=1).classes.tolist() == ["control", "case"]


@pytest.mark.parametrize(
    "name, format", [("d.dta", "Stata"), ("d.sav", "SPSS"), ("d.xlsx", "Excel"), ("d.arff", "ARFF")]
)
def test_other_formats_are_named(name, format, tmp_path):
    with pytest.raises(ValueError, match=f"{format}.*CSV or Parquet"):
        jl.read_table(saved(tmp_path, b"@relation \xff\x00", name))


def test_a_very_long_cell(tmp_path):
    table = jl.read_table(saved(tmp_path, f"note,y\n{'w' * 200_000},0\nshort,1\nshort,1\n"))
    assert table.note.str.len().tolist() == [200_000, 5, 5]


@pytest.mark.parametrize("name, inputs", [("dose", ["dose", "n"]), ("Patient No.", ["n"]), ("id", ["n"])])
def test_only_its_name_makes_a_counting_column_a_row_number(name, inputs, tmp_path):
    pd.DataFrame({name: range(25), "n": 20, "y": np.arange(25) % 2}).to_csv(tmp_path / "data.csv", index=False)
    assert list(jl.read_xy(tmp_path / "data.csv")[0]) == inputs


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


def test_a_libsvm_file_that_lacks_columns_gets_the_models(tmp_path):
    x = np.random.default_rng(0).normal(size=(200, 4))
    y = x[:, 0] - x[:, 1] + np.random.default_rng(1).logistic(size=200) > 0
    dump_svmlight_file(x, y, str(tmp_path / "train"), zero_based=True)
    dump_svmlight_file(x * [0, 1, 1, 0], y, str(tmp_path / "test"), zero_based=True)
    model = jl.fit(*jl.read_xy(tmp_path / "train"))
    expected = (x * [0, 1, 1, 0]) @ model.coef + model.intercept
    assert_allclose(model.decision_function(jl.read_xy(tmp_path / "test")[0]), expected)


def test_a_huge_libsvm_index(tmp_path):
    with pytest.raises(ValueError, match="past the limit"):
        jl.read_xy(saved(tmp_path, "1 3000000000:1\n0 1:1\n"))
