import pickle

import formulaic
import ml_dtypes
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import sparse

import jaxlogreg as jl
from tests.oracle import T_ESTIMATE, TX, TY, generated, newton

X, Y = generated(400, 2)
FRAME = pd.DataFrame(
    {"a": X[:, 0], "b": np.exp(X[:, 1]), "g": np.resize(list("rqp"), 400), "k": np.arange(400) % 4, "y": Y}
)


def by_columns(frame, **options):
    return jl.fit(nw.from_native(frame).select("a", "g").to_native(), frame["y"], **options)


def by_formula(frame, **options):
    return jl.fit_formula("y ~ a + g", frame, **options)


both_ways = pytest.mark.parametrize("fit", [by_columns, by_formula])


@both_ways
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table, lambda frame: frame.convert_dtypes()])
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
    assert_allclose(design[:, model.names.index("g[17]")].toarray().ravel(), frame.g == "17")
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
        ("y ~ log(a)", r"The term 'log\(a\)' gives NaN at row \d+"),
        ("y ~ a + I(g.map({'r': 1, 'q': 2}))", r"The term .I\(g.map.* gives NaN at row 2 "),
        ("y ~ a + I(g.map({'r': 'u', 'q': 'v'}))", r"The term .I\(g.map.* gives NaN at row 2 "),
        ("y ~ C(g, levels=['p', 'q'])", "has 'r', which the levels of .* leave out"),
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
        ("y ~ a:(1 | k)", "a term of its own"),
        ("y ~ rcs(a, 4)", r"write ns\("),
        ("y ~ ns(a)", "either knots, or df"),
        ("y ~ I(a > a.median())", "depends on other rows"),
        ("y ~ a.clip(upper=a.quantile(0.99))", "depends on other rows"),
        ("y ~ I(a > 0 & k > 1)", "parentheses"),
        ("y ~ I(g > 'p')", "no order"),
        ("y ~ np.log(g)", "needs numbers"),
        ("y ~ I(2)", "uses no column"),
        ("y ~ a + y", "its outcome"),
        ("y ~ Q('nope')", "names 'nope'"),
        ("y ~ C(g, contr.treatment('z'))", "'z' is not among"),
        ("y ~ poly(k, 4)", "4 different"),
        ("y ~ bs(a, df=2000000)", "past the limit"),
        ("y ~ (a + b + g + k)**40", "past the limit"),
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


T = pd.DataFrame({"x": TX[:, 0], "y": TY})


def estimates(model):
    return [model.intercept, *model.coef]


@pytest.mark.parametrize("levels", ["abc", "zbc", "cba"])
def test_a_penalised_category_keeps_every_level(levels):
    frame = pd.DataFrame({"g": np.repeat(list(levels), 4), "y": list(map(int, "111000010001"))})
    for model in (jl.fit(frame, "y", alpha=1), jl.fit_formula("y ~ g", frame, alpha=1)):
        assert_allclose(model.predict_proba(frame[::4])[:, 1], [0.5809367, 0.3345316, 0.3345316], atol=1e-6)
    assert len(jl.fit_path(frame, "y").names) == len(jl.bootstrap(frame, "y", 5, alpha=1).names) == 3


def test_a_reference_stays_where_the_user_relies_on_one():
    against_p = ["a", "g[T.q]", "g[T.r]"]
    assert by_columns(FRAME, alpha=1, penalty_factors={"g": 0}).names == against_p
    assert by_columns(FRAME, alpha=1, bounds={"g": (0, None)}).names == against_p
    assert len(jl.fit_formula("y ~ C(g, contr.treatment('q'))", FRAME, alpha=1).names) == 2
    assert_allclose(by_columns(FRAME, alpha=1, init=by_columns(FRAME)).coef, by_columns(FRAME, alpha=1).coef)


@pytest.mark.parametrize(
    "formula, name, context",
    [
        ('y ~ Q("my dose")', "my dose", None),
        ("y ~ I(Q('my dose') * one)", "my dose", {"one": 1}),
        ("y ~ I(v)", "x", {"v": TX[:, 0]}),
        ("y ~ v", "x", {"v": list(TX[:, 0])}),
        ("y ~ I(`BMI kg/m²`**2)", "BMI kg/m²", None),
        ("y ~ I(`yield`**2)", "yield", None),
        ("y ~ I(\u00b5g**2)", "\u00b5g", None),
        ("y ~ abs(Sepal.Length)", "Sepal.Length", None),
        ("y ~ I((exp10(x) - 1) / 9)", "x", None),
        ("I(y == 1) ~ .", "x", None),
    ],
)
def test_no_term_vanishes(formula, name, context):
    assert_allclose(estimates(jl.fit_formula(formula, T.rename(columns={"x": name}), context=context)), T_ESTIMATE)


@both_ways
def test_no_level_vanishes(fit):
    assert fit(FRAME.assign(g=FRAME.g.replace({"p": "A", "q": "B", "r": "__other__"}))).names[1:] == [
        "g[T.B]",
        "g[T.__other__]",
    ]
    assert fit(FRAME.assign(g="same")).aliased == ["g[same]"]


def as_polars(frame):
    return pl.from_pandas(frame).with_columns(
        pl.col("size").cast(pl.String).cast(pl.Enum(frame["size"].cat.categories))
    )


@pytest.mark.parametrize("convert", [pd.DataFrame, as_polars, pa.table])
def test_booleans_and_ordered_categories_give_rs_models(convert):
    b, c, rank = FRAME.b > 1, FRAME.k > 1, FRAME.index % 3
    size = pd.Categorical.from_codes(rank, ["low", "middle", "high", "top"], ordered=True)
    frame = convert(FRAME.assign(b=b, c=c, size=size))
    for formula, columns in {
        "y ~ b:a": [~b * FRAME.a, b * FRAME.a],
        "y ~ I(b & c)": [b & c],
        "y ~ I(~b)": [~b],
        "y ~ I(b + c)": [1 * b + c],
        "y ~ I((a > 0) + (k > 1))": [1 * (FRAME.a > 0) + c],
        "y ~ I(size >= 'middle')": [rank >= 1],
        "y ~ I((size < 'top') & b)": [b],
    }.items():
        assert_allclose(jl.fit_formula(formula, frame).coef, newton(np.column_stack(columns), Y)[0], rtol=1e-6)
    shares = [Y[~b].mean(), Y[b].mean()]
    assert_allclose(jl.fit_formula("y ~ 0 + b", frame).coef, np.log(shares) - np.log1p(np.negative(shares)))
    model = jl.fit_formula("y ~ I(size >= 'middle')", frame)
    assert_allclose(model.decision_function({"size": ["high", "low"]}), model.intercept + model.coef * [1, 0])


def test_a_row_is_incomplete_when_a_term_is():
    frame = pd.concat([T, pd.DataFrame({"x": np.nan, "y": [0, 1, 0, 1]})], ignore_index=True)
    for formula, context in [
        ("y ~ I(x.fillna(0)) + I(x.isna())", None),
        ("y ~ fill(x) + x.isna()", {"fill": lambda x: x.fillna(0)}),
    ]:
        model = jl.fit_formula(formula, frame, context=context)
        assert model.summary().rows == 12
        assert_allclose(model.predict_proba(frame[::4])[:, 1], [0.25, 0.75, 0.5])
    for formula in ("y ~ I(x > 0)", "y ~ np.where(x > 0, 1, 0)", "y ~ I(x.fillna(2 * x))"):
        model = jl.fit_formula(formula, frame)
        assert_allclose(model.predict_proba(frame[::4])[:, 1], [0.25, 0.75, np.nan])
        assert model.summary().dropped == 4
    with pytest.raises(ValueError, match="depends on other rows"):
        jl.fit_formula("y ~ x.fillna(x.mean())", frame)


def test_centring_counts_weights():
    assert jl.fit_formula("y ~ center(x)", T, weights=[3] * 4 + [1] * 4).intercept == pytest.approx(-0.5493061)


@pytest.mark.parametrize(
    "term", ["scale(a)", "standardize(a)", "poly(a, 3)", "bs(a, df=6)", "cr(a, df=4, constraints='center')", "C(k)"]
)
def test_weights_are_repeated_rows_in_all_that_is_learned(term):
    copies = np.where(FRAME.k == 0, 0, 1 + np.arange(400) % 5)
    repeated = FRAME.loc[FRAME.index.repeat(copies)]
    design = np.asarray(formulaic.model_matrix(term, repeated))[:, 1:]
    coef, intercept = newton(design, repeated.y.to_numpy())
    model = jl.fit_formula(f"y ~ {term}", FRAME, weights=copies)
    assert_allclose(estimates(model), [intercept, *coef], rtol=1e-6)
    assert model.aliased == []


@pytest.mark.parametrize(
    "term, from_r",
    [
        ("ns(a, 3)", [-5.524388, 0.671686, -0.696457, 13.278135]),
        ("ns(a, knots=[4, 8])", [-3.212029, 0.319768, -0.697206, 18.738176]),
        ("ns(a, df=1)", [-0.564197, -0.037472, 0.489252, 2.596151]),
    ],
)
def test_natural_splines_give_rs_logits_within_and_beyond_the_data(term, from_r, tmp_path):
    frame = pd.DataFrame({"a": [1, 1, 1, 2, 2, 3, 3, 3, 4, 5, 5, 7, 9, 12, 15, 20], "y": map(int, "0100110110101011")})
    for table, weights in ((frame, None), (frame.value_counts().reset_index(), "count")):
        jl.fit_formula(f"y ~ {term}", table, weights=weights).save(tmp_path / "model")
        assert_allclose(jl.load(tmp_path / "model").decision_function({"a": [-3, 2.5, 8, 30]}), from_r, atol=2e-6)


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%m/%d/%Y", "%d.%m.%y"])
def test_many_dates_as_text_are_not_taken_for_categories(spelling):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(400) % 150, "D")
    frame = {"day": days.strftime(spelling), "y": Y}
    with pytest.raises(ValueError, match=r"'day' holds dates as text.*C\(day\)"):
        jl.fit(frame, "y", alpha=1)
    assert len(jl.fit_formula("y ~ C(day)", frame, alpha=1).coef) == 150


@pytest.mark.parametrize("name", ["day", "paid on"])
def test_a_part_of_a_date_is_a_term(name):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(400), "D")
    model = jl.fit_formula(f"y ~ `{name}`.dt.month", {name: days, "y": Y})
    assert_allclose(model.coef, newton(days.month.to_numpy(float)[:, None], Y)[0], rtol=1e-6)


@pytest.mark.parametrize(
    "convert",
    [
        lambda days: days,
        lambda days: days.tz_localize("Europe/Paris"),
        lambda days: days.date,
        lambda days: days.to_numpy(),
        lambda days: days.to_period("D"),
        lambda days: pl.Series(days.to_numpy()).cast(pl.Date),
    ],
)
def test_dates_have_one_rule(convert):
    offsets = np.arange(400) % 20
    frame = {"a": FRAME.a, "day": convert(pd.Timestamp("2020-01-01") + pd.to_timedelta(offsets, "D")), "y": Y}
    for fit in (lambda: jl.fit(frame, "y"), lambda: jl.fit_formula("y ~ a + day", frame)):
        with pytest.raises(ValueError, match=r"'day' holds dates.*C\(day\)"):
            fit()
    assert_allclose(jl.fit_formula("y ~ C(day)", frame).coef, newton(np.eye(20)[offsets][:, 1:], Y)[0], atol=1e-8)
    theirs = smf.logit("y ~ a", FRAME).fit(disp=0, cov_type="cluster", cov_kwds={"groups": offsets})
    assert_allclose(jl.fit(frame, "y", cluster="day", cov="HC1").covariance, theirs.cov_params(), rtol=1e-6)


def test_an_arrow_table_is_matched_by_name():
    model = jl.fit(pa.table(FRAME[["a", "b"]]), Y)
    expected = FRAME[["a", "b"]] @ model.coef + model.intercept
    for table in (pa.table(FRAME[["b", "a"]]), pa.RecordBatch.from_pandas(FRAME[["b", "a"]])):
        assert_allclose(model.decision_function(table), expected)


def test_unusual_arrays():
    for x in (sparse.dok_array(TX), TX.astype(ml_dtypes.bfloat16)):
        assert_allclose(jl.fit(x, TY).predict_proba(x)[[0, -1], 1], [0.25, 0.75])
    model = jl.fit([[0], [1]], [0.07 * 100, 0.57 * 100], trials=[100, 100])
    assert_allclose(model.predict_proba([[0], [1]])[:, 1], [0.07, 0.57])


def test_a_formula_too_large_to_expand_is_refused():
    with pytest.raises(ValueError, match="31,640,625 terms"):
        jl.fit_formula("y ~ (.)**4", {**{f"v{n}": FRAME.a for n in range(75)}, "y": Y})


UNTRIGGERED = [  # FRAME has no gap, no outlier and no 7
    "a.fillna(a.mean())",
    "a.fillna(a.shift(1))",
    "a.fillna(np.nanmedian(a))",
    "a.clip(upper=a.mean() + 9 * a.std())",
    "a.where(a > -50, a.median())",
    "a.fillna(a.iloc[0])",
]


@pytest.mark.parametrize("code", UNTRIGGERED)
def test_other_rows_are_refused_though_training_does_not_show_them(code):
    for formula, context in [(f"y ~ I({code})", None), ("y ~ f(a)", {"f": eval(f"lambda a: {code}")})]:
        with pytest.raises(ValueError, match="depends on other rows"):
            jl.fit_formula(formula, FRAME, context=context)


def test_other_rows_that_only_prediction_shows():
    with pytest.raises(ValueError, match="depends on other rows"):
        jl.fit_formula("y ~ I(a.replace(7, a.mean()))", FRAME)
    model = jl.fit_formula("y ~ f(a)", FRAME, context={"f": lambda a: a.replace(7, a.mean())})
    assert_allclose(model.decision_function({"a": [1, 2]}), model.intercept + model.coef * [1, 2])
    with pytest.raises(ValueError, match="depends on other rows"):
        model.predict({"a": np.arange(100)})


def positive_only(b):
    if (b <= 0).any():
        raise ValueError("not positive")
    return np.log(b)


@pytest.mark.parametrize(
    "term, column",
    [
        ("np.column_stack([a, b]).max(1)", np.maximum(FRAME.a, FRAME.b)),
        ("np.mean([a, b], axis=0)", (FRAME.a + FRAME.b) / 2),
        ("a.apply(lambda v: max(v, 0))", FRAME.a.clip(0)),
        ("g.str.count('q')", FRAME.g == "q"),
        ("a.fillna(middle)", FRAME.a),
        ("f(b)", np.log(FRAME.b)),
        ("f(scale(b, center=b.min() - 1, scale=False))", np.log(FRAME.b - FRAME.b.min() + 1)),
    ],
)
def test_code_that_keeps_to_its_row_is_fitted(term, column):
    model = jl.fit_formula(f"y ~ I({term})", FRAME, context={"f": positive_only, "middle": FRAME.a.median()})
    coef, intercept = newton(np.asarray(column, float)[:, None], Y)
    assert_allclose(model.decision_function(FRAME), intercept + coef * np.asarray(column), atol=1e-6)


def test_a_stream_takes_code_that_works_row_by_row():
    frame = FRAME.assign(a=FRAME.a.mask(FRAME.index % 7 == 0))
    formula = "y ~ I(a.fillna(0)) + a.isna() + g.isin(['p']) + np.where(b > 1, b, 0)"
    design = np.column_stack([frame.a.fillna(0), frame.a.isna(), frame.g == "p", frame.b * (frame.b > 1)])

    def fit(formula):
        return jl.fit_stream(lambda: [frame[:150], frame[150:]], formula=formula)

    assert_allclose(fit(formula).coef, newton(design, Y)[0], rtol=1e-5)
    for formula in ("y ~ b.isin(k)", "I(b > b.median()) ~ k"):
        with pytest.raises(ValueError, match="might read other rows"):
            fit(formula)


@pytest.mark.parametrize("index", [None, "k", ["k", "g"]])
def test_a_stored_index_is_no_input(index, tmp_path):
    frame = FRAME.sample(frac=0.8, random_state=0)
    frame = (frame if index is None else frame.set_index(index))[["a", "y"]]
    frame.to_parquet(path := tmp_path / "frame.parquet")
    models = [
        jl.fit(pq.read_table(path), "y"),
        jl.fit(pa.table(frame[["a"]]), pa.table(frame[["y"]])),
        jl.fit_formula("y ~ .", pa.Table.from_pandas(frame)),
        jl.fit_stream(lambda: pq.ParquetFile(path).iter_batches(100), y="y"),
        *([jl.fit(pl.read_parquet(path), "y")] if index is None else []),
    ]
    for model in models:
        assert model.names == ["a"]
        assert_allclose(model.coef, newton(frame[["a"]].to_numpy(), frame.y.to_numpy())[0], rtol=1e-6)


@pytest.mark.parametrize("terms", ["{} + a", "{} * a", "{} * g", "a + {}:a", "0 + g + {}"])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_negating_a_boolean_changes_no_penalised_prediction(terms, l1_ratio):
    frame = FRAME.assign(t=FRAME.b > 1, word=np.where(FRAME.b > 1, "yes", "no"), number=1 * (FRAME.b > 1))

    def probabilities(factor):
        return jl.fit_formula(f"y ~ {terms.format(factor)}", frame, alpha=3, l1_ratio=l1_ratio).predict_proba(frame)

    for factor in ("t", "I(~t)"):
        assert_allclose(probabilities(factor), probabilities("number" if terms == "{} + a" else "word"), atol=2e-5)


def test_dates_are_compared_as_dates(tmp_path):
    day = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(400) % 20 * 6, "h"))
    frame = FRAME.assign(day=day, start=day[::-1].to_numpy(), zoned=day.dt.tz_localize("Asia/Tokyo"))
    frame["text"], frame["american"] = day.dt.strftime("%Y-%m-%d %H:%M"), day.dt.strftime("%m/%d/%Y")
    for test, column in {
        "text > '2020-01-02'": day > "2020-01-02",
        "day > '2020-01-02'": day > "2020-01-02",
        "'2020-01-03 06:00' >= day": day <= "2020-01-03 06:00",
        "day == '2020-01-02 06:00'": day == "2020-01-02 06:00",
        "day < start": day < frame.start,
        "zoned > '2020-01-02T00:00+09:00'": day > "2020-01-02",
    }.items():
        jl.fit_formula(f"y ~ I({test})", frame).save(tmp_path / "model")
        assert_allclose(
            jl.load(tmp_path / "model").predict_proba(frame)[:, 1], FRAME.y.groupby(column).transform("mean")
        )
    for test, message in {
        "zoned > '2020-01-02'": "time zone",
        "day > '2/1/20'": "no date",
        "day > 3": "no date",
        "american > '2020-01-02'": "to_datetime",
    }.items():
        with pytest.raises(ValueError, match=message):
            jl.fit_formula(f"y ~ I({test})", frame)
    months = FRAME.assign(month=pd.period_range("2020-01", periods=4, freq="M")[FRAME.k])
    expected = newton(np.asarray(FRAME.k == 1, float)[:, None], Y)[0]
    assert_allclose(jl.fit_formula("y ~ I(month == '2020-02')", months).coef, expected)


def test_a_series_in_the_context_is_paired_as_weights_are():
    with pytest.raises(ValueError, match="different orders.*reindex v"):
        jl.fit_formula("y ~ I(v)", FRAME, context={"v": FRAME.a.sample(frac=1, random_state=0)})
    model = jl.fit_formula("y ~ I(v)", FRAME, context={"v": FRAME.a})
    assert_allclose(model.coef, newton(X[:, :1], Y)[0], rtol=1e-6)
    with pytest.raises(ValueError, match="lacks the column 'v'"):
        model.predict(FRAME)


def test_an_arrow_dictionary_with_no_declared_order_is_sorted():
    labels = ["control"] * 3 + ["case"] + ["control"] + ["case"] * 3
    table = pa.table({"x": [0, 0, 0, 0, 1, 1, 1, 1], "y": pa.array(labels).dictionary_encode()})
    model = jl.fit(table, "y")
    assert model.classes.tolist() == ["case", "control"]
    assert_allclose(model.coef, [-np.log(9)])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table], ids=["pandas", "polars", "arrow"])
def test_hours_are_those_of_the_columns_time_zone(convert):
    when = pd.Series(pd.date_range("2020-03-01", periods=240, freq="7h", tz="America/New_York"))
    y = np.random.default_rng(0).random(240) < np.where(when.dt.hour < 12, 0.2, 0.7)
    frame = pd.DataFrame({"when": when, "y": y})
    model = jl.fit_formula("y ~ I(when.dt.hour < 12)", convert(frame))
    shares = frame.groupby(when.dt.hour < 12).y.transform("mean")
    for zone in ("America/New_York", "Asia/Tokyo"):  # an instant gets one prediction, however it is written
        assert model.predict_proba(convert(frame.assign(when=when.dt.tz_convert(zone))))[:, 1] == pytest.approx(shares)
    assert model.predict_proba(convert(frame.assign(when=when.dt.tz_localize(None))))[:, 1] == pytest.approx(shares)


@pytest.mark.parametrize(
    "dtype", ["Int64", "Float32", "Sparse[float]", "int64[pyarrow]", "string[python]", "string[pyarrow]", object]
)
def test_each_type_of_pandas_column_is_read(dtype):
    column = pd.Series([0, 0, 0, 1, 1, 1]).astype(dtype)
    for x in (column.to_frame("x"), {"x": column}, {"x": column.array}, {"x": pd.Index(column)}):
        assert np.exp(jl.fit(x, [0, 0, 1, 0, 1, 1]).coef) == pytest.approx([4], rel=1e-3)
