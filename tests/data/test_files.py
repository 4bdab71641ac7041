import gzip
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file

import jaxlogreg as jl
from jaxlogreg.cli import main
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
    "newer spreadsheet error": CLEAN.replace("\n,", "\n#SPILL!,"),
    "libreoffice error": CLEAN.replace("\n,", "\nErr:502,"),
    "won": CLEAN.replace("1.5", "₩1.5").replace("7,b", "₩7,b"),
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
        ("?,u,no\n2,v,yes\n3,v,no\n4,u,no\n", 4),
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
        ("g,y\n" + "EMEA,0\nNA,1\nAPAC,1\nNA,0\n", "regions.*line 3", {"categories": ["g"]}),
        ("treated,dead\n" + "control,alive\ntreated,alive\ncontrol,dead\n" * 3, "--header", {"header": True}),
        ("treated,dead\n" + "control,alive\ntreated,dead\n" * 3, "line 3 repeats.*--header", {"header": True}),
        ("a,u,no\nb,v,yes\na,v,no\nb,u,no\n", "--no-header", {"header": False}),
        ("country,1999,2000\nPeru,745,1\nChad,37737,0\nFiji,212,1\n", "--header", {"header": True}),
        (("g,y\n" + "a,no\nb,yes\n" * 2) * 2, "line 6 repeats the header", {"skip": [6]}),
        (("g,y\n" + "a,no\nb,yes\n" * 300) * 2, "line 602 repeats the header", {"skip": [602]}),
        ('x,g,y\n1,a,0\n2,",1\n3,",0\n4,a,1\n', "marks on lines 3 and 4", {"skip": [3, 4]}),
        ('x,y,g\n1,0,a\n2,1,"\n3,0,b\n4,1,"\n', "marks on lines 3 and 5", {"skip": [3, 5]}),
        ('x,g,y\n1,a,0\n2,"big,1\n3,a,0\n4,a,1\n5,2",0\n', "marks on lines 3 and 6", {"skip": [3, 6]}),
        ("a,y\n1,0\ninf,1\n3,1\n", "line 3 has 'inf', which is infinite", {"missing": ["inf"]}),
        ("a,y\n" + "1,0\n2,1\n" * 30 + "-Inf,1\n", "line 62 has '-Inf', which is infinite", {"missing": ["-Inf"]}),
        (b"a,y\n1,0\n\xe9,1\n", "not text in UTF-8", {"encoding": "cp1252", "missing": ["é"]}),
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


def test_a_remedy_is_also_given_as_a_keyword(tmp_path):
    with pytest.raises(ValueError, match="In Python, --header is header=True, and --no-header is header=False"):
        jl.read_table(saved(tmp_path, "0,1,2\n1.5,2,0\n3,4,1\n"))


def t_rows(x=("0", "1"), y=("0", "1"), separator=","):
    return "".join(f"{x[int(dose)]}{separator}{y[label]}\n" for dose, label in zip(TX[:, 0], TY))


def estimates(path, *arguments, **options):
    model = jl.fit(*jl.read_xy(path, *arguments, **options))
    return [model.intercept, *model.coef]


@pytest.mark.parametrize("name", ["x", "my dose"])
@pytest.mark.parametrize("repeats", [1, 30])
@pytest.mark.parametrize("note", ["first line\nsecond line", "1 High St, Flat 2\nLeeds, UK", "a b\n" * 6 + "c d"])
def test_quoted_line_breaks_do_not_make_a_whitespace_table(name, repeats, note, tmp_path):
    frame = pd.concat([pd.DataFrame({name: TX[:, 0], "note": note, "y": TY})] * repeats)
    assert jl.read_table(saved(tmp_path, frame.to_csv(index=False))).to_dict("list") == frame.to_dict("list")


@pytest.mark.parametrize(
    "content, names",
    [
        ('"y"\n"1" 0\n"2" 1\n', ["unnamed0", "y"]),
        ('"town" "y"\n"1" "Cary, NC" 0\n"2" "Durham, NC" 1\n', ["unnamed0", "town", "y"]),
        ('"year" "inf" "y"\n"1" 1948 8.1 0\n"2" 1949 -1.2 1\n', ["unnamed0", "year", "inf", "y"]),
        ('"country" "1999" "2000"\n"1" "Peru" 5 6\n"2" "Chad" 7 8\n', ["unnamed0", "country", "1999", "2000"]),
        ("inf,g,y\n0,a,no\n1,b,yes\n", ["inf", "g", "y"]),
        ("Infinity,nan\n0,1\n1,0\n", ["Infinity", "nan"]),
    ],
)
def test_headers_that_are_short_or_spell_numbers(content, names, tmp_path):
    table = jl.read_table(saved(tmp_path, content))
    assert (list(table), len(table)) == (names, 2)


def test_a_wide_table_of_words_needs_no_header(tmp_path):
    assert jl.read_table(saved(tmp_path, "a,u,p,s,no\nb,v,p,t,no\na,u,q,s,yes\n")).shape == (3, 5)


@pytest.mark.parametrize("keys", [None, range(5)])
def test_an_unnamed_index_with_repeats_is_no_input(keys, tmp_path):
    path = saved(tmp_path, pd.concat([pd.DataFrame({"x": TX[:, 0], "y": TY})] * 5, keys=keys).to_csv())
    assert_allclose(estimates(path), T_ESTIMATE)
    assert list(jl.read_xy(path, keep=["unnamed0"])[0]) == ["unnamed0", "x"]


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
    [
        ("", "Total,10,36,80\n"),
        ("", ",10,36,80\n"),
        ("", "Summe,10,36,80\n"),
        ("", "Overall,0,36,80\n"),
        ("", "Razem,2.5,36,80\n"),
        ("", "Mean,2.5,9,20\n"),
        ("Grand total,2.5,36,80\n", ""),
        ("Yhteensä,10,36,80\n", ""),
    ],
)
def test_a_row_of_totals(before, after, tmp_path):
    path = saved(tmp_path, f"tank,dose,dead,n\n{before}A,1,2,20\nB,2,6,20\nC,3,11,20\nD,4,17,20\n{after}")
    line = 2 if before else 6
    with pytest.raises(ValueError, match=f"line {line} holds the totals"):
        jl.read_table(path)
    assert jl.fit_formula("dead ~ dose", jl.read_table(path, skip=[line]), trials="n").coef == pytest.approx(1.2682299)
    assert len(jl.read_table(path, keep_totals=True)) == 5


@pytest.mark.parametrize(
    "rows, lines",
    [
        ("{A}{B}Razem,10,36,80\nSource: lab,,,\n", [6]),
        ("{A}{B}Sum,10,36,80\nMean,2.5,9,20\n", [6, 7]),
        ("{A}All A,3,8,40\n{B}All B,7,28,40\n", [4, 7]),
        ("A total,,8,40\n{A}B total,,28,40\n{B}", [2, 5]),
        ("{A}Subtotal,,8,40\n{B}Subtotal,,28,40\nTotal,,36,80\n", [4, 7, 8]),
    ],
)
def test_following_the_advice_on_totals_leaves_the_data(rows, lines, tmp_path):
    path = saved(tmp_path, "tank,dose,dead,n\n" + rows.format(A="A,1,2,20\nA,2,6,20\n", B="B,3,11,20\nB,4,17,20\n"))
    for count, line in enumerate(lines):
        with pytest.raises(ValueError, match=f"line {line} holds the totals"):
            jl.read_table(path, skip=lines[:count])
    assert jl.fit_formula("dead ~ dose", jl.read_table(path, skip=lines), trials="n").coef == pytest.approx(1.2682299)


def test_a_row_of_sums_and_means(tmp_path):
    rows = "A,1,20,7,2,20\nB,2,21,7.1,6,20\nC,3,22,7.2,11,20\nD,4,20,7,17,20\nTotal,2.5,20.75,7.1,36,80\n"
    with pytest.raises(ValueError, match="line 6 holds the totals"):
        jl.read_table(saved(tmp_path, "tank,dose,heat,ph,dead,n\n" + rows))


def test_levels_such_as_all_and_average_raise_no_alarm(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(100):
        frame = pd.DataFrame({"g": rng.choice(["All", "Average", "Some"], 40), "a": rng.integers(1, 6, 40)})
        frame.assign(b=rng.poisson(1, 40), y=rng.integers(2, size=40)).to_csv(tmp_path / "data.csv", index=False)
        assert len(jl.read_table(tmp_path / "data.csv")) == 40


def test_a_level_called_total_is_data(tmp_path):
    assert_allclose(estimates(saved(tmp_path, "hip,y\n" + t_rows(("Partial", "Total")))), T_ESTIMATE)


def test_money_and_percentages_are_numbers(tmp_path):
    assert estimates(saved(tmp_path, "x,y\n" + t_rows(("$5.00", "$10.00"))))[1] == pytest.approx(0.4394449)
    table = jl.read_table(saved(tmp_path, 'rate,income\n10.99%,"$67,349"\n5%,"$1,000"\n'))
    assert table.to_dict("list") == {"rate": [10.99, 5], "income": [67349, 1000]}


def test_an_accountants_zero(tmp_path):
    assert_allclose(estimates(saved(tmp_path, "x,y\n" + t_rows((" $-   ", " $1.00 ")))), T_ESTIMATE)


@pytest.mark.parametrize("form", ["R$ {},00", "US${}", "CHF {}.00", "{} kr", "${}k", "₽{}"])
def test_other_money_is_not_taken_for_categories(form, tmp_path):
    path = saved(tmp_path, "x;y\n" + t_rows((form.format(5), form.format(8)), separator=";"))
    with pytest.raises(ValueError, match="'x' holds numbers, but line 2.*--categories"):
        jl.read_xy(path)


def test_months_are_dates(tmp_path):
    rows = [f"{2000 + n // 3} {['Jan', 'Feb', 'Mar'][n % 3]},{n % 5},{n % 2}\n" for n in range(15)] * 3
    assert list(jl.read_xy(saved(tmp_path, "month,x,y\n" + "".join(rows)))[0]) == ["x"]


@pytest.mark.parametrize(
    "content, encoding, message",
    [("x\n0.05\n", "utf-8", "was in % in training"), ("x\n5%\n", "utf-16", "not text in utf-16.*--encoding utf-8")],
)
def test_a_file_to_predict_that_is_unlike_training(content, encoding, message, tmp_path, capfd):
    train = saved(tmp_path, ("x,y\n" + t_rows(("5%", "10%"))).encode(encoding))
    model, new = str(tmp_path / "model"), str(saved(tmp_path, content, "new.csv"))
    assert main(["fit", str(train), "--encoding", encoding, "--save", model]) == 0
    assert main(["predict", model, str(train)]) == 0
    assert main(["predict", model, new]) == 1
    assert re.search(message, capfd.readouterr().err)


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


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("dtype, sign", [(pl.Categorical, 1), (pl.Enum(["yes", "no"]), -1)])
def test_only_a_declared_order_of_levels_counts(dtype, sign, step, tmp_path):
    frame = pl.DataFrame({"x": TX[::step, 0], "y": pl.Series(np.array(["no", "yes"])[TY[::step]]).cast(dtype)})
    frame.write_parquet(tmp_path / "data.parquet")
    assert_allclose(estimates(tmp_path / "data.parquet"), sign * np.array(T_ESTIMATE))


def test_an_archive_is_to_be_unpacked(tmp_path):
    with pytest.raises(ValueError, match="Unpack it"):
        jl.read_table(saved(tmp_path, b"PK\x03\x04", "data.zip"))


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
