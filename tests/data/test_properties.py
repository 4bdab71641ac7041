"""Seeded properties of the way from a user's data to the table."""

import csv
import tempfile
import warnings
from pathlib import Path

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jaxlogreg as jl
from jaxlogreg.data.files import scan


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None)


# Each word starts and ends with a letter, so that it is no number, no missing value and not padded.
WORDS = st.text("ab ,;|\t\"'\n#é%$.", max_size=6).map("q{}z".format)
VALUES = {
    "whole": st.integers(-(10**6), 10**6),
    "fraction": st.floats(-1e9, 1e9) | st.integers(-99_999, 99_999).map(lambda n: n / 1000),
    "boolean": st.booleans(),
    "word": WORDS,
    "level": st.sampled_from(["low", "very high", 'a "b"', "x,y"]),
}


@st.composite
def tables(draw):
    names = draw(st.lists(WORDS.filter(lambda word: "\n" not in word), min_size=2, max_size=5, unique=True))
    rows = draw(st.integers(3, 25))
    kinds = [draw(st.sampled_from(sorted(VALUES))) for _ in names]
    gaps = [st.nothing(), *(draw(st.sampled_from([st.nothing(), st.none()])) for _ in names[1:])]  # no row is empty
    return {
        name: draw(st.lists(VALUES[kind] | gap, min_size=rows, max_size=rows))
        for name, kind, gap in zip(names, kinds, gaps)
    }


def by_pandas(table, path, separator, decimal, quoting, line_end):
    frame = pd.DataFrame({name: pd.Series(values) for name, values in table.items()})
    frame.to_csv(path, sep=separator, decimal=decimal, quoting=quoting, lineterminator=line_end, index=False)


def by_polars(table, path, separator, decimal, quoting, line_end):
    style = {csv.QUOTE_MINIMAL: "necessary", csv.QUOTE_ALL: "always", csv.QUOTE_NONNUMERIC: "non_numeric"}[quoting]
    options = {"decimal_comma": decimal == ",", "quote_style": style, "line_terminator": line_end}
    pl.DataFrame(table).write_csv(path, separator=separator, **options)


def by_csv(table, path, separator, decimal, quoting, line_end):
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=separator, quoting=quoting, lineterminator=line_end).writerows(
            [table, *zip(*table.values())]
        )


DIALECTS = st.tuples(
    st.sampled_from(",;\t|"),
    st.sampled_from("..,"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.sampled_from(["\n", "\r\n"]),
)


def test_any_table_reads_back_equal_or_is_refused(monkeypatch):
    monkeypatch.setattr(scan, "CHARACTERS_PER_COLUMN", 1)
    verdicts = []

    @seeded(400)
    @given(tables(), st.sampled_from([by_pandas, by_polars, by_csv]), DIALECTS, st.sampled_from([60, 2**22]))
    def check(table, write, dialect, block):
        monkeypatch.setattr(scan, "BLOCK_CHARACTERS", block)
        with tempfile.TemporaryDirectory() as folder:
            write(table, Path(folder) / "table.csv", *dialect)
            try:
                found = jl.read_table(Path(folder) / "table.csv")
            except ValueError as error:
                assert "--" in str(error)
                verdicts.append(False)
                return
        verdicts.append(True)
        assert {name: [None if pd.isna(each) else each for each in found[name]] for name in found} == table

    check()
    assert np.mean(verdicts) > 0.8


def survey(seed, rows=600):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "a": rng.normal(size=rows),
            "z": rng.uniform(1, 5, rows).round(2),
            "g": rng.choice(["north", "south", "west"], rows),
            "h": rng.choice(["old", "new"], rows),
            "k": rng.choice([1, 2, 10], rows),
            "b": rng.random(rows) < 0.5,
        }
    )
    return frame.assign(y=1 * (rng.logistic(size=rows) < 0.5 * frame.a + 0.5 * (frame.g == "west")))


@seeded(15)
@given(st.integers(0, 1000), st.sampled_from(["csv", "parquet"]), st.sampled_from([0, 1]), DIALECTS)
def test_a_fit_from_a_file_is_the_fit_from_the_frame(seed, suffix, alpha, dialect):
    frame = survey(seed).astype({"b": "boolean"})
    frame = frame.mask(np.random.default_rng(seed).random(frame.shape) < 0.01)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"table.{suffix}"
        frame.to_parquet(path) if suffix == "parquet" else by_pandas(frame, path, *dialect)
        x, y = jl.read_xy(path)
    pd.testing.assert_frame_equal(jl.fit(x, y, alpha).summary().table, jl.fit(frame, "y", alpha).summary().table)


@seeded(40)
@given(
    st.integers(0, 1000),
    st.sampled_from([None, "y ~ {a} * {g} + {g}:{h}", "y ~ 0 + {g} + {h} + {a}:{h}"]),
    st.sampled_from([{}, {"alpha": 2}, {"alpha": 2, "l1_ratio": 0.5}, {"alpha": 2, "l1_ratio": 1}]),
    st.lists(WORDS, min_size=8, max_size=8, unique=True),
    st.permutations(range(4)),
)
def test_names_and_orders_change_no_prediction(seed, formula, penalty, words, order):
    frame = survey(seed)[["a", "g", "h", "y"]]
    names = dict(zip("agh", words))
    renamed = frame.replace(dict(zip(["north", "south", "west", "old", "new"], words[3:]))).rename(columns=names)
    renamed = renamed.iloc[:, list(order)]

    def probabilities(rows, names):
        quoted = {key: f"`{name}`" for key, name in names.items()}
        model = jl.fit_formula(formula.format(**quoted), rows, **penalty) if formula else jl.fit(rows, "y", **penalty)
        return model.predict_proba(rows.iloc[:, ::-1])

    assert_allclose(probabilities(renamed, names), probabilities(frame, dict(zip("agh", "agh"))), atol=2e-5)


NUMBERS = ["a", "z", "np.log(z)", "I(a**2)", "center(z)", "bs(z, df=4)"]
CATEGORIES = ["g", "h", "C(k)", "C(k, Sum)", "C(g, Helmert)"]


def formulas(factors):
    def of_different_columns(term):
        columns = [next(name for name in "zkghba" if f"({name}" in each or each == name) for each in term]
        return len(set(columns)) == len(columns)

    terms = st.lists(st.sampled_from(factors), min_size=1, max_size=3).filter(of_different_columns)
    joined = st.builds(str.join, st.sampled_from([":", ":", " * "]), terms)
    return st.builds(
        "y ~ {}{}".format, st.sampled_from(["", "0 + "]), st.lists(joined, min_size=1, max_size=3).map(" + ".join)
    )


@seeded(80)
@given(formulas([*NUMBERS, *CATEGORIES, "b", "I(a > 0)"]))
def test_random_formulas_give_statsmodels_probabilities(formula):
    frame = survey(0, 1500)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        theirs = smf.glm(formula, frame, family=sm.families.Binomial()).fit(tol=1e-12).fittedvalues
        ours = jl.fit_formula(formula, frame)
    assert_allclose(ours.predict_proba(frame)[:, 1], theirs, atol=1e-6)


@seeded(60)
@given(formulas([*NUMBERS, *CATEGORIES]))
def test_random_formulas_have_formulaics_columns(formula):
    frame = survey(1)
    theirs = formulaic.model_matrix(formula, frame).rhs.drop(columns="Intercept", errors="ignore")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", jl.SeparationWarning)
        encoding = jl.fit_formula(formula, frame, cov=None).encoding
    ours = encoding.encode(frame)[0]
    assert encoding.names == list(theirs)
    assert_allclose(ours if isinstance(ours, np.ndarray) else ours.toarray(), theirs, atol=1e-12)
