"""Marginal effects, term tests, nested models and two-way clusters, as a statistician expects them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.special import expit
from statsmodels.stats.sandwich_covariance import cov_cluster_2groups

import jaxlogreg as jl
from tests.oracle import TX, TY, generated
from tests.r_results import R

X, Y = generated(600, 2)
FRAME = pd.DataFrame({"x": X[:, 0], "z": X[:, 1], "g": np.resize(list("abcd"), 600), "k": np.arange(600) % 3, "y": Y})


@pytest.fixture(scope="module")
def births(real_data):
    return pd.read_csv(real_data / "birthwt.csv")


def test_marginal_effects_count_trials_and_weights():
    frame = pd.DataFrame({"x": [0, 1, 2], "s": [1, 5, 950], "n": [10, 10, 1000]})
    repeated = pd.DataFrame({"x": [0, 1, 2] * 2, "y": [1, 1, 1, 0, 0, 0], "w": [1, 5, 950, 9, 5, 50]})
    unnamed = jl.fit(frame[["x"]].to_numpy(), frame.s, trials=frame.n)
    for effects in (
        jl.fit(frame, "s", trials="n").marginal_effects(frame),
        jl.fit_formula("y ~ x", repeated, weights="w").marginal_effects(repeated),
        unnamed.marginal_effects(frame[["x"]].to_numpy(), weights=frame.n),
    ):
        assert effects.estimate.item() == pytest.approx(0.1362946, abs=1e-7)
    with pytest.raises(ValueError, match="fitted with trials.*weights="):
        unnamed.marginal_effects(frame[["x"]].to_numpy())


@pytest.mark.parametrize("dtype", [bool, int, float])
def test_a_zero_or_one_variable_has_a_risk_difference(dtype, births):
    frame = births.astype({"ui": dtype})
    for model in (jl.fit_formula("low ~ age + ui", frame), jl.fit(frame[["age", "ui"]], frame.low)):
        assert model.marginal_effects(frame).estimate["ui"] == pytest.approx(0.207974, abs=1e-6)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_the_risk_difference_of_t(convert):
    model = jl.fit(convert(TX), TY)
    for rows in (TX, TX[:1]):
        effect = model.marginal_effects(convert(rows)).iloc[0]
        assert_allclose([effect.estimate, effect.std_error], [0.5, np.sqrt(2 * 0.25 * 0.75 / 4)])


def test_one_row_of_a_count_has_a_slope():
    model = jl.fit(FRAME[["k"]], Y)
    p = expit(model.intercept + model.coef)
    assert_allclose(model.marginal_effects({"k": [1]}).estimate, model.coef * p * (1 - p))


def test_effects_and_type_two_tests_match_r(births):
    expected = R["birthwt_after_fit"]
    model = jl.fit_formula("low ~ age + lwt + C(race) * smoke + ht", births, term_tests=True)
    effect, theirs = model.marginal_effects(births).loc["smoke"], expected["smoke_risk_difference"]
    assert_allclose([effect.estimate, effect.std_error], [theirs["estimate"], theirs["std.error"]], rtol=1e-5)
    tests = model.summary().term_tests
    assert_allclose(tests[["statistic", "df"]].T, [expected["type2_lr"]["statistic"], expected["type2_lr"]["df"]])


def deviance(formula, frame=FRAME):
    return smf.glm(formula, frame, family=sm.families.Binomial()).fit(tol=1e-12).deviance


@pytest.mark.parametrize("coding", ["g", "C(g, Sum)", "C(g, Treatment('c'))"])
def test_a_term_test_does_not_depend_on_coding(coding):
    tests = jl.fit_formula(f"y ~ x * {coding}", FRAME, term_tests=True).summary().term_tests
    assert tests.statistic["x"] == pytest.approx(deviance("y ~ g") - deviance("y ~ x + g"))


def test_a_term_that_another_explains_has_nothing_to_test():
    frame = FRAME.assign(half=FRAME.g > "b")
    tests = jl.fit_formula("y ~ half + g", frame, term_tests=True).summary().term_tests
    assert_allclose(tests.statistic, [0, deviance("y ~ half", frame) - deviance("y ~ g")], atol=1e-8)
    assert tests.df.tolist() == [0, 2]


def test_slopes_beside_a_category_and_at_a_splines_end():
    model = jl.fit_formula("y ~ C(k) + k:x", FRAME)
    p = model.predict_proba(FRAME)[:, 1]
    assert model.marginal_effects(FRAME).estimate["x"] == pytest.approx((model.coef[-1] * FRAME.k * p * (1 - p)).mean())
    spline = jl.fit_formula("y ~ bs(x, df=3)", FRAME)
    cubic = smf.logit("y ~ x + I(x**2) + I(x**3)", FRAME).fit(disp=0, tol=1e-12)
    for end in (FRAME.x.min(), FRAME.x.max()):
        p = cubic.predict(pd.DataFrame({"x": [end]})).item()
        slope = p * (1 - p) * cubic.params @ [0, 1, 2 * end, 3 * end**2]
        assert spline.marginal_effects({"x": [end]}).estimate.item() == pytest.approx(slope, rel=1e-6)


def test_the_slope_of_a_raw_cubic_far_from_zero():
    frame = pd.DataFrame({"year": range(2011, 2021), "s": [10, 45, 70, 68, 55, 45, 32, 30, 55, 90], "n": 100})
    powers = np.vander(frame.year - 2015.0, 4, increasing=True)
    theta = sm.GLM(np.column_stack([frame.s, 100 - frame.s]), powers, sm.families.Binomial()).fit(tol=1e-12).params
    p = expit(powers @ theta)
    slopes = p * (1 - p) * (powers[:, :3] @ (theta[1:] * [1, 2, 3]))
    for terms in ("year + I(year**2) + I(year**3)", "poly(year, 3, raw=True)", "bs(year, df=3)"):
        model = jl.fit_formula(f"s ~ {terms}", frame, trials="n")
        assert model.marginal_effects(frame).estimate.item() == pytest.approx(slopes.mean(), rel=2e-6)
        assert model.marginal_effects(frame[2:3]).estimate.item() == pytest.approx(slopes[2], rel=2e-5)


@pytest.mark.parametrize(
    "term, rate",
    [
        ("I((x > 0) * x)", FRAME.x > 0),
        ("np.where(x > 0.3, (x - 0.3)**2, 0)", 2 * (FRAME.x - 0.3).clip(0)),
        ("I((x > z) * (x - z))", FRAME.x > FRAME.z),
        ("I(x * (g == 'a'))", FRAME.g == "a"),
        ("x.clip(-1, 1)", FRAME.x.abs() < 1),
        ("np.cbrt(x)", np.cbrt(FRAME.x) ** -2 / 3),
        ("I(z * x.notna())", 0),
    ],
)
def test_a_continuous_term_has_a_slope(term, rate):
    model = jl.fit_formula(f"y ~ x + {term}", FRAME)
    p = model.predict_proba(FRAME)[:, 1]
    expected = (p * (1 - p) * (model.coef[0] + model.coef[1] * rate)).mean()
    assert model.marginal_effects(FRAME).estimate["x"] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    "term", ["I((x > 0.01) * x)", "I(x - 0.01 * (x > 1))", "I(x % 1)", "x.round(1)", "I((x > 0) * (g == 'd'))", "f(x)"]
)
def test_a_term_that_jumps_has_no_slope(term):
    model = jl.fit_formula(f"y ~ {term}", FRAME, context={"f": lambda x: 1.0 * (x > 0.4)})
    for rows in (FRAME, FRAME[3:4]):
        with pytest.warns(UserWarning, match="'x' enters the formula in steps"):
            assert "x" not in model.marginal_effects(rows).index


def test_an_infinite_slope_is_no_number():
    model = jl.fit_formula("y ~ x + np.sqrt(k)", FRAME)
    assert model.marginal_effects(FRAME).estimate.isna().tolist() == [False, True]
    assert model.marginal_effects(FRAME[FRAME.k > 0]).notna().all(axis=None)


MERGED = FRAME.assign(
    pair=FRAME.g.map({"a": "ad", "b": "bc", "c": "bc", "d": "ad"}),
    is_a=FRAME.g == "a",
    other=np.where(FRAME.index % 8 < 4, "u", "v"),
)


@pytest.mark.parametrize(
    "smaller, larger, degrees",
    [
        ("x + pair", "x + g", 2),
        ("is_a:x", "g * x", 5),
        ("I(g == 'a')", "g", 2),
        ("k", "C(k)", 1),
        ("x", "bs(x, df=4)", 3),
        ("poly(x, 2)", "x + I(x**2) + z", 1),
        ("I(x + z)", "x + z", 1),
    ],
)
def test_nested_models_in_other_words(smaller, larger, degrees):
    statistic = deviance(f"y ~ {smaller}".replace("poly(x, 2)", "x + I(x**2)"), MERGED) - deviance(
        f"y ~ {larger}", MERGED
    )
    found = jl.lr_test(*(jl.fit_formula(f"y ~ {terms}", MERGED) for terms in (smaller, larger)))
    assert_allclose(found, [statistic, degrees, stats.chi2.sf(statistic, degrees)], rtol=1e-6)


@pytest.mark.parametrize(
    "smaller, larger", [("x:z", "x + z"), ("other", "g + x"), ("I(x**2)", "x + z"), ("bs(x, df=4)", "bs(x, df=5) + z")]
)
def test_models_that_are_not_nested(smaller, larger):
    with pytest.raises(ValueError, match="not nested"):
        jl.lr_test(*(jl.fit_formula(f"y ~ {terms}", MERGED) for terms in (smaller, larger)))


def test_a_merging_of_many_levels_is_never_taken_on_trust():
    level = np.arange(600) % 25
    frame = MERGED.assign(
        s=[f"s{n}" for n in level], region=[f"r{n % 2}" for n in level], lumped=[f"s{min(n, 2)}" for n in level]
    )

    def test(*formulas):
        return jl.lr_test(*(jl.fit_formula(f"y ~ x + {terms}", frame) for terms in formulas))

    for smaller in ("other", "region"):
        with pytest.raises(ValueError, match="'s' has too many levels.*Add the smaller"):
            test(smaller, "s")
    for smaller, larger, degrees in [("region", "region + s", 23), ("lumped", "s", 22)]:
        statistic = deviance(f"y ~ x + {smaller}", frame) - deviance("y ~ x + s", frame)
        assert_allclose(test(smaller, larger)[:2], [statistic, degrees], rtol=1e-6)


def test_gaps_count_in_nesting():
    frame = FRAME.assign(x=FRAME.x.mask(FRAME.k == 0))
    with pytest.raises(ValueError, match="not nested"):
        jl.lr_test(*(jl.fit_formula(f"y ~ {terms}", frame) for terms in ("x.isna()", "x.fillna(0) + z")))


def test_what_the_data_cannot_determine_is_nan(tmp_path):
    frame = FRAME[(FRAME.g != "b") | (FRAME.k != 1)]
    jl.fit_formula("y ~ x + g * C(k)", frame).save(tmp_path / "model")
    model, rows = jl.load(tmp_path / "model"), {"x": [0, 0], "g": ["b", "b"], "k": [1, 2]}
    for result in (model.predict_proba(rows), *model.predict_interval(rows)):
        assert np.isnan(result).tolist() == [[True, True], [False, False]]
    assert model.predict(rows)[0] is None
    assert np.isfinite(model.predict_proba(frame)).all()
    with pytest.warns(UserWarning, match="2 of 6 estimates are NaN"):
        effects = model.marginal_effects(frame)
    assert list(effects.index[effects.estimate.isna()]) == ["g[T.b]", "k[T.1]"]
    assert effects.std_error.isna().equals(effects.estimate.isna())

    twins = np.column_stack([X, 2 * X[:, 0]])
    with pytest.warns(UserWarning, match="2 of 3 estimates are NaN"):
        effects = jl.fit(twins, Y).marginal_effects(twins)
    assert effects.estimate.isna().tolist() == [True, False, True]
    assert effects.estimate["x1"] == pytest.approx(sm.Logit(Y, sm.add_constant(X)).fit(disp=0).get_margeff().margeff[1])
    assert np.isfinite(jl.LogisticRegression(C=np.inf).fit(twins, Y).predict_proba([[1, 1, 0]])).all()


def test_two_way_clusters():
    frame = FRAME[["x", "z", "y"]].assign(firm=np.arange(600) // 20, year=[f"y{n % 11}" for n in range(600)])
    theirs = smf.logit("y ~ x + z", frame).fit(disp=0, tol=1e-12)
    expected = cov_cluster_2groups(theirs, frame.firm.to_numpy(), np.arange(600) % 11)[0]
    for model in (
        jl.fit(frame, "y", cluster=["firm", "year"], cov="HC1"),
        jl.fit(X, Y, cluster=frame[["firm", "year"]], cov="HC1"),
        jl.fit_stream(lambda: [frame[:250], frame[250:]], y="y", cluster=["firm", "year"], cov="HC1"),
    ):
        assert_allclose(model.covariance, expected, rtol=1e-6)
    assert "30 and 11 clusters" in str(model.summary())
    with pytest.raises(ValueError, match="one kind of cluster"):
        jl.bootstrap(frame, "y", cluster=["firm", "year"])


@pytest.mark.parametrize("plot", ["roc", "calibration"])
def test_counts_are_no_labels_to_plot(plot):
    with pytest.raises(ValueError, match="counts or shares"):
        getattr(jl.plots, plot)([1, 5, 9], np.full((3, 2), 0.5), [0, 1])


def test_lr_test_needs_offsets_that_nest():
    random = np.random.default_rng(0)
    frame = {name: random.normal(size=300) for name in "xzv"}
    frame["y"] = random.logistic(size=300) < frame["x"] - frame["z"]
    with_offset = jl.fit_formula("y ~ x", frame, offset="z")
    for other in (None, "v", frame["z"] / 2):
        with pytest.raises(ValueError, match="different offsets"):
            jl.lr_test(with_offset, jl.fit_formula("y ~ x + v", frame, offset=other))
    assert jl.lr_test(with_offset, jl.fit_formula("y ~ x + v", frame, offset=frame["z"])).df == 1
    assert jl.lr_test(with_offset, jl.fit_formula("y ~ x + z", frame)).df == 1  # is the coefficient of z 1?
