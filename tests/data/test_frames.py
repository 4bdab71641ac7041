import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import sparse

import jaxlogreg as jl
from tests.oracle import generated, newton

X, Y = generated(400, 2)
FRAME = pd.DataFrame(
    {"a": X[:, 0], "b": np.exp(X[:, 1]), "g": np.resize(list("rqp"), 400), "k": np.arange(400) % 4, "y": Y}
)


def by_columns(frame, **options):
    return jl.fit(frame[["a", "g"]], frame["y"], **options)


def by_formula(frame, **options):
    return jl.fit_formula("y ~ a + g", frame, **options)


both_ways = pytest.mark.parametrize("fit", [by_columns, by_formula])


@both_ways
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, lambda frame: frame.convert_dtypes()])
def test_text_becomes_dummies(fit, convert):
    model = fit(convert(FRAME))
    assert model.names == ["a", "g[T.q]", "g[T.r]"]
    assert_allclose(model.coef, newton(np.column_stack([FRAME.a, FRAME.g == "q", FRAME.g == "r"]), Y)[0])
    assert fit(convert(FRAME), intercept=False).names == ["a", "g[p]", "g[q]", "g[r]"]


@both_ways
def test_a_declared_order_chooses_the_reference(fit):
    assert fit(FRAME.assign(g=pd.Categorical(FRAME.g, list("zrpq")))).names == ["a", "g[T.p]", "g[T.q]"]


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ a * g + C(k)",
        "y ~ np.log(b) + I(a**2) + a:b",
        "y ~ bs(a, df=5) + center(b)",
        "y ~ 0 + g + a",
        "y ~ C(k, Sum) + C(a > 0)",
        "y ~ 1",
    ],
)
def test_formulas_match_statsmodels_on_new_rows(formula):
    ours, theirs = jl.fit_formula(formula, FRAME), smf.logit(formula, FRAME).fit(disp=0, tol=1e-12)
    assert ours.summary().aic == pytest.approx(theirs.aic)
    assert_allclose(pickle.loads(pickle.dumps(ours)).predict_proba(FRAME[5:6])[:, 1], theirs.predict(FRAME[5:6]))


@both_ways
def test_a_missing_value_leaves_everything_together(fit):
    weights, cluster, offset = 1.0 + FRAME.k, (FRAME.index // 5).astype(str).to_series(), FRAME.b.copy()
    holed = FRAME.astype({"y": float})
    holed.loc[0, "a"] = holed.loc[1, "g"] = holed.loc[2, "y"] = weights[3] = cluster.iloc[4] = offset[5] = np.nan
    ours = fit(holed, weights=weights, cluster=cluster, offset=offset).summary()
    clean = fit(FRAME[6:], weights=weights[6:], cluster=cluster.iloc[6:], offset=offset[6:]).summary()
    assert_allclose(ours.table, clean.table)
    assert (ours.rows, ours.dropped) == (394, 6)
    assert "6 dropped" in str(ours)


@both_ways
def test_prediction_matches_by_name_and_keeps_every_row(fit):
    model = fit(FRAME)
    expected = model.predict_proba(FRAME[:4])
    shuffled = FRAME[:4].assign(g=pd.Categorical(FRAME.g[:4], list("qrp")))[["g", "y", "a"]]
    assert_allclose(model.predict_proba(pl.from_pandas(shuffled)), expected)
    shuffled = shuffled.astype({"g": str})
    shuffled.loc[1, ["a", "g"]], expected[1] = (np.nan, "only in incomplete rows"), np.nan
    assert_allclose(model.predict_proba(shuffled), expected)
    assert model.predict(shuffled)[1] is None
    assert np.isnan(model.predict_interval(shuffled)[0]).any(1).tolist() == [False, True, False, False]
    assert np.isnan(model.predict_proba(FRAME[:1].assign(g=None))).all()
    for bad, message in [
        (FRAME.assign(g="new"), "Column 'g' has the level 'new'"),
        (FRAME[["a"]], "lacks the column 'g'"),
        (FRAME.assign(a="oops"), "'a' held numbers.*'oops'"),
        (X, "pass a data frame"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(bad)


def test_numeric_columns_are_matched_by_name_too():
    model = jl.fit(FRAME[["a", "b"]], Y)
    assert_allclose(model.predict_proba(FRAME[["b", "a"]]), model.predict_proba(FRAME[["a", "b"]].to_numpy()))


def test_an_unseen_number_in_a_category_is_named():
    with pytest.raises(ValueError, match="Column 'k' has the level 9"):
        jl.fit_formula("y ~ C(k)", FRAME).predict(FRAME.assign(k=9))


@both_ways
def test_thousands_of_levels_stay_sparse(fit):
    x, y = generated(30_000, 1)
    frame = pd.DataFrame({"a": x[:, 0], "g": (np.arange(30_000) % 3000).astype(str), "y": y})
    model = fit(frame, alpha=1)
    design = model.encoding.encode(frame)[0]
    assert sparse.issparse(design)
    assert_allclose(design[:, model.names.index("g[T.17]")].toarray().ravel(), frame.g == "17")
    assert_allclose(design.T @ (y - model.predict_proba(frame)[:, 1]), model.coef, atol=1e-2)


@pytest.mark.parametrize("name", ["my col", "é'\"", "a+b", "C", "np", "__import__('os').abort()", "1"])
def test_odd_names_are_never_code(name):
    frame = FRAME[["a", "k", "y"]].rename(columns={"a": name})
    expected = jl.fit_formula("y ~ a + C(k)", FRAME).coef
    assert_allclose(jl.fit_formula("y ~ . - k + C(k)", frame).coef, expected)
    assert jl.fit(frame, "y").names == [name, "k"]
    if "'" not in name:
        assert_allclose(jl.fit_formula(f"y ~ I(`{name}` * 1) + C(k)", frame).coef, expected)


def test_a_formula_may_call_the_users_function():
    assert_allclose(
        jl.fit_formula("y ~ half(a)", FRAME, context={"half": lambda a: a / 2}).coef, 2 * jl.fit(X[:, :1], Y).coef
    )


@pytest.mark.parametrize(
    "formula, message",
    [
        ("y ~ nope", "names 'nope'"),
        ("y ~ log(nope)", "names 'nope'"),
        ("y ~ a +* b", "read the formula"),
        ("a + b", "A formula is"),
        ("y + k ~ a", "one outcome"),
        ("y ~ log(a)", r"NaN at row \d+, column 'log\(a\)'"),
        ("y ~ nope(a)", "nope"),
        ("y ~ I(a - a.mean())", "depends on other rows"),
        ("y ~ . - B", "names 'B'"),
        ("y ~ . - C(kk)", "names 'kk'"),
        ("y ~ . - C(k)", "never adds"),
        ("y ~ a + a^2", r"I\(column\*\*2\)"),
        ("y ~ np.exp(a)**2", r"I\(column\*\*2\)"),
        ("y ~ I(a^2)", r"write \*\*"),
        ("y ~ factor(k)", r"C\(column\)"),
        ("y ~ a + offset(b)", "offset option"),
        ("cbind(y, 1 - y) ~ a", "trials"),
        ("y ~ a + (1 | k)", "no mixed models"),
    ],
)
def test_bad_formulas_are_named(formula, message):
    with pytest.raises(ValueError, match=message):
        jl.fit_formula(formula, FRAME)


@pytest.mark.parametrize(
    "frame, message",
    [
        (FRAME.assign(b=np.where(FRAME.k, np.nan, 1)), "drop 300 of 400 rows \\('b' in 300"),
        (FRAME.assign(b=[" ", *FRAME.b[1:].astype(str)]), "numbers as text, with ' '"),
        (pl.from_pandas(FRAME.assign(b=[f"id{n}" for n in range(400)])), "as identifiers do"),
        (FRAME.assign(b=np.nan), "drop 400 of 400"),
        (FRAME.assign(day=pd.Timestamp("2020-01-01")), "Column 'day'.*number of days"),
        (pd.concat([FRAME, FRAME.a], axis=1), "More than one column is named 'a'"),
    ],
)
def test_bad_frames_are_named(frame, message):
    with pytest.raises(ValueError, match=message):
        jl.fit(frame, "y")
