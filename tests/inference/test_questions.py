"""Wald tests, contrasts, margins and effects, against R, statsmodels and the delta method by finite differences."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import sparse, stats
from statsmodels.tools.numdiff import approx_fprime

import jaxlogreg as jl
from jaxlogreg.inference import averages, sample
from tests.oracle import generated
from tests.r_results import R

X, Y = generated(600, 2)
RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame({"x": X[:, 0], "z": X[:, 1], "y": Y}).assign(
    g=RANDOM.choice(list("abc"), 600),
    t=RANDOM.integers(2, size=600),
    k=RANDOM.integers(3, size=600),
    site=RANDOM.integers(30, size=600),
)
FORMULA = "y ~ x + I(x ** 2) + g * t + x:t + z"
COLUMNS = ["estimate", "std_error", "ci_low", "ci_high"]


def test_births_match_r(real_data):
    births, expected = pd.read_csv(real_data / "birthwt.csv"), R["birthwt_after_fit"]
    model = jl.fit_formula("low ~ age + lwt + C(race) * smoke + ht", births)
    for hypothesis in ("C(race):smoke", "smoke : C(race)", "C(race)[T.2]:smoke = C(race)[T.3]:smoke = 0"):
        assert model.wald_test(hypothesis)._asdict() == pytest.approx(expected["interaction_wald"], rel=1e-6)
    (row,) = model.contrast("smoke", (0, 1), at={"race": 2}).itertuples()
    estimate, error = (expected["smoke_within_race2"][name] for name in COLUMNS[:2])
    assert_allclose([row.estimate, row.std_error, row.odds_ratio], [estimate, error, np.exp(estimate)], rtol=1e-6)
    ratio = model.marginal_effects(births, variables=["smoke"], scale="ratio")
    for name, found in {
        "standardised_risk_by_race": model.margins(births, "race"),
        "smoke_risk_difference_by_race": model.marginal_effects(births, variables=["smoke"], by="race"),
        "smoke_log_risk_ratio": np.log(ratio).assign(std_error=ratio.std_error),
    }.items():
        theirs = np.column_stack([expected[name][each] for each in ("estimate", "std.error", "conf.low", "conf.high")])
        assert_allclose(found[COLUMNS], theirs, rtol=1e-5)


def delta(fit, function):
    """Estimates and errors of a function of `predict`, which gives a frame's probabilities."""

    def at(theta):
        theta = theta.reshape(np.shape(fit.params), order="F")
        return np.ravel(function(lambda frame: fit.model.predict(theta, design(frame))))

    def design(frame):
        if (key := frame.to_numpy(str).tobytes()) not in designs:
            designs[key] = fit._transform_predict_exog(frame)[0]
        return designs[key]

    designs, theta = {}, np.ravel(fit.params, "F")
    gradients = np.atleast_2d(approx_fprime(theta, at, 1e-4, centered=True))
    return np.column_stack([at(theta), np.sqrt(np.diag(gradients @ np.array(fit.cov_params()) @ gradients.T))])


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_averages_by_group_with_weights(link, monkeypatch):
    monkeypatch.setattr(sample, "MOST_BLOCK_ROWS", 250)
    monkeypatch.setattr(averages, "BATCH_VALUES", 500)
    model = jl.fit_formula(FORMULA, FRAME, link=link)
    fit = getattr(smf, link)(FORMULA, FRAME).fit(disp=0, tol=1e-12)
    fit.cov_params = lambda: pd.DataFrame(model.covariance, *[["Intercept", *model.names]] * 2).loc[names, names]
    names = fit.params.index
    options, weights = {"by": "k", "weights": "site"}, FRAME.site.to_numpy()

    def mean(predict, **values):
        return np.bincount(FRAME.k, weights * predict(FRAME.assign(**values))) / np.bincount(FRAME.k, weights)

    def slope(predict):
        return (mean(predict, x=FRAME.x + 1e-4) - mean(predict, x=FRAME.x - 1e-4)) / 2e-4

    def check(found, function, scale=np.asarray):
        assert_allclose(np.column_stack([scale(found.estimate), found.std_error]), delta(fit, function), rtol=2e-5)

    check(model.margins(FRAME, **options), mean)
    grid = model.margins(FRAME, {"x": [-1, 2], "t": None}, **options)
    assert grid.index.names == ["x", "t", "k"] and grid.index[4] == (-1, 1, 1)
    check(grid, lambda p: [mean(p, x=x, t=t) for x in (-1, 2) for t in (0, 1)])
    effects = model.marginal_effects(FRAME, variables=["g", "x"], **options)
    assert list(effects.index.unique("variable")) == ["g[T.b]", "g[T.c]", "x"]
    check(effects, lambda p: [*(mean(p, g=g) - mean(p, g="a") for g in "bc"), slope(p)])
    ratios = model.marginal_effects(FRAME, variables={"x": None, "z": (0, 2)}, scale="ratio", **options)
    check(ratios, lambda p: [slope(p) / mean(p), np.log(mean(p, z=2) / mean(p, z=0))], np.log)


def test_many_classes():
    formula = "k ~ x * t + z"
    model, fit = jl.fit_formula(formula, FRAME), smf.mnlogit("k ~ x + t + z + x:t", FRAME).fit(disp=0, tol=1e-12)
    fit.cov_params = lambda: -np.linalg.inv(fit.model.hessian(np.ravel(fit.params, "F")))
    margins = model.margins(FRAME, "t")
    assert margins.index.names == ["class", "t"]
    expected = delta(fit, lambda p: np.transpose([p(FRAME.assign(t=t)).mean(0) for t in (0, 1)]))
    assert_allclose(margins[COLUMNS[:2]], expected, rtol=1e-5)

    def log_odds(p):
        before, after = np.log(p(pd.DataFrame({"x": 2, "t": [0, 1], "z": 0})))
        return (after - before)[1:] - (after - before)[0]

    assert_allclose(model.contrast("t", (0, 1), {"x": 2})[COLUMNS[:2]], delta(fit, log_odds), rtol=1e-5)
    theta, covariance, unit = np.ravel(fit.params, "F"), fit.cov_params(), np.eye(10)
    for text, rows in {"z": unit[[3, 8]], "z = 0": unit[[3, 8]], "[1]x = [2]x": unit[[1]] - unit[[6]]}.items():
        statistic = rows @ theta @ np.linalg.solve(rows @ covariance @ rows.T, rows @ theta)
        assert model.wald_test(text)[:2] == pytest.approx((statistic, len(rows)), rel=1e-6)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_arrays_give_what_a_frame_does(convert):
    frame = FRAME[["x", "t", "k"]].set_axis(["x0", "x1", "x2"], axis=1)
    x, named = convert(frame.to_numpy()), jl.fit_formula("y ~ .", frame.assign(y=Y))
    model = jl.fit(x, Y)
    for ask in (
        lambda each, rows: each.margins(rows, "x0"),
        lambda each, rows: each.margins(rows, ["x1", "x2"], by=FRAME.g),
        lambda each, rows: each.marginal_effects(rows, by="x2", scale="ratio"),
    ):
        assert_allclose(ask(model, (x, Y)), ask(named, frame), rtol=1e-6, atol=1e-12)
    assert model.contrast("x0", (1, 3)).estimate.item() == pytest.approx(2 * model.coef[0])


def test_a_contrast_through_a_spline_and_an_interaction(tmp_path):
    jl.fit_formula("y ~ bs(x, df=3) * g + z", FRAME).save(tmp_path / "model")
    model = jl.load(tmp_path / "model")
    fit = smf.logit("y ~ (x + I(x**2) + I(x**3)) * g + z", FRAME).fit(disp=0, tol=1e-12)

    def change(p):
        return [np.diff(stats.logistic.ppf(p(pd.DataFrame({"x": [-1, 0.5], "g": g, "z": 0})))) for g in "ac"]

    found = model.contrast("x", (-1, 0.5), at={"g": ["a", "c"]})
    assert_allclose(found[COLUMNS[:2]], delta(fit, change), rtol=1e-5)
    assert found.index[1] == "x: -1 to 0.5 at g = c"
    with pytest.raises(ValueError, match="'x' depends on 'g'"):
        model.contrast("x", (-1, 0.5), at={"z": 0})
    assert "odds_ratio" not in jl.fit(X, Y, link="probit").contrast("x0", (0, 1))


@pytest.mark.parametrize(
    "ours, theirs",
    [
        ("g:t", "g[T.b]:t = 0, g[T.c]:t = 0"),
        (["g", "I(x**2)", "g"], "g[T.b] = 0, g[T.c] = 0, I(x ** 2) = 0"),
        ("x = z, t == 1", "x = z, t = 1"),
        ("2 * (x - `x:t`) / 4 + 1e-1 = -Intercept", "0.5 * x - 0.5 * x:t + Intercept = -0.1"),
        ("x = z, z = t, x = t", "x = z, z = t"),
    ],
)
def test_wald_tests_with_clusters(ours, theirs):
    fit = smf.logit(FORMULA, FRAME).fit(disp=0, tol=1e-12, cov_type="cluster", cov_kwds={"groups": FRAME.site})
    expected = fit.wald_test(theirs, scalar=True)
    found = jl.fit_formula(FORMULA, FRAME, cluster="site", cov="HC1").wald_test(ours)
    assert_allclose(found, [expected.statistic, theirs.count("="), expected.pvalue], rtol=1e-5)


def test_a_joint_test_of_raw_powers_keeps_its_digits():
    frame = FRAME.assign(year=2000 + FRAME.site // 3)
    fit = smf.logit("y ~ c + I(c**2) + I(c**3)", frame.assign(c=frame.year - 2005)).fit(disp=0, tol=1e-12)
    found = jl.fit_formula("y ~ poly(year, 3, raw=True)", frame).wald_test("poly(year, 3, raw=True)")
    assert found.statistic == pytest.approx(fit.wald_test(np.eye(4)[1:], scalar=True).statistic, rel=1e-5)


@pytest.mark.parametrize(
    "text, message",
    [
        ("x * z = 0", "Could not read"),
        ("open('written', 'w')", "Could not read"),
        ("x = 1 # or not", "Could not read"),
        ("x / 0", "Could not read"),
        ("-" * 50_000 + "x", "Could not read"),
        ("sex", "The terms are 'x'"),
        ("x = x", "must have a coefficient"),
        ("x = 1e999", "finite"),
        ("x = 1, x = 2", "contradict"),
        ([], "Give a term"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_constraints(text, message):
    with pytest.raises(ValueError, match=message):
        jl.fit_formula(FORMULA, FRAME).wald_test(text)


def test_tests_that_have_no_answer():
    with pytest.raises(ValueError, match="penalised"):
        jl.fit(X, Y, alpha=1).wald_test("x0")
    with pytest.warns(UserWarning, match="3 clusters"):
        few = jl.fit_formula(FORMULA, FRAME, cluster="k")
    with pytest.raises(ValueError, match="too few clusters"):
        few.wald_test(["g", "z"])
    twins = jl.fit(np.column_stack([X, 2 * X[:, 0]]), Y)
    for text in ("x2", "x2 = x1"):
        with pytest.raises(ValueError, match="'x2' is aliased"):
            twins.wald_test(text)
    with pytest.warns(UserWarning, match="set aside 'x2'"):
        assert twins.contrast("x0", (0, 1)).isna().all(axis=None)


def test_an_empty_cell_and_a_separated_level():
    frame = FRAME[(FRAME.g != "b") | (FRAME.t == 0)]
    model = jl.fit_formula("y ~ g * t", frame)
    assert model.wald_test("g:t").df == 1
    for ask in (
        lambda: model.contrast("t", (0, 1), {"g": list("abc")}),
        lambda: model.marginal_effects(frame, variables="t", by="g"),
        lambda: model.margins(frame, "g"),
    ):
        with pytest.warns(UserWarning, match="1 of 3 estimates are NaN"):
            found = ask()
        assert found.estimate.isna().tolist() == found.std_error.isna().tolist() == [False, True, False]
    frame = FRAME.assign(y=FRAME.y * (FRAME.g != "b"))
    with pytest.warns(jl.SeparationWarning):
        model = jl.fit_formula("y ~ g + x", frame)
    rest = jl.fit_formula("y ~ g + x", frame[frame.g != "b"])
    assert_allclose(model.margins(frame, "g").drop("b"), rest.margins(frame.assign(g="a"), "g"), rtol=1e-5)
    for found in (model.margins(frame, "g"), model.marginal_effects(frame, variables="x", by="g")):
        assert found.std_error.isna().tolist() == [False, True, False]
    assert model.contrast("g", ("a", "b")).estimate.item() == -np.inf
    with pytest.raises(ValueError, match=r"'g\[T.b\]' is separated"):
        model.wald_test("g")


def test_within_the_gap_of_separated_rows_there_is_no_error():
    x = np.array([[1.0], [2.0], [4.0], [5.0]])
    with pytest.warns(jl.SeparationWarning):
        model = jl.fit(x, [0, 0, 1, 1])
    assert model.margins(x, {"x0": [1, 3]}).std_error.isna().all()


def test_a_penalised_fit_has_estimates_alone():
    model = jl.fit_formula("y ~ x + g", FRAME, alpha=5)
    margins = model.margins(FRAME, "g", by="t")
    expected = model.predict_proba(FRAME[FRAME.t == 1].assign(g="b"))[:, 1].mean()
    assert margins.estimate["b", 1] == pytest.approx(expected) and margins.std_error.isna().all()
    assert model.contrast("g", ("a", "c")).estimate.item() == pytest.approx(model.coef[3] - model.coef[1])


@pytest.mark.parametrize(
    "ask, message",
    [
        (lambda model: model.margins(FRAME, "C(g)"), r"no variable 'C\(g\)'"),
        (lambda model: model.margins(FRAME, {"g": "d"}), "level 'd'"),
        (lambda model: model.margins(FRAME, {"x": [np.nan]}), "none missing"),
        (lambda model: model.margins(FRAME, {"site": [-5]}), "not finite with 'site' at -5"),
        (lambda model: model.margins(FRAME, by="sex"), "by names 'sex'"),
        (lambda model: model.margins(FRAME[:0]), "no complete rows"),
        (lambda model: model.marginal_effects(FRAME, scale="odds"), "scale must be"),
        (lambda model: model.marginal_effects(FRAME, variables={"x": 1}), "two values or more"),
        (lambda model: model.marginal_effects(FRAME, "x"), "pass variables='x'"),
        (lambda model: model.wald_test("g"), r"all of them: \['C\(g\)'\]"),
        (lambda model: model.contrast("x", (0, 1, 2)), "two values"),
        (lambda model: model.contrast("x", (0, 1), at={"sex": 1}), "no variable 'sex'"),
    ],
)
def test_mistakes_are_named(ask, message):
    with pytest.raises(ValueError, match=message):
        ask(jl.fit_formula("y ~ x + C(g) + np.log1p(site)", FRAME))


def test_a_survey_has_t_and_f_tests():
    frame = FRAME.assign(w=1 + FRAME.k, region=FRAME.site % 5)
    model = jl.fit_formula("y ~ g + t", frame, survey_weights="w", cluster="site", strata="region")
    degrees = 30 - 5 - 3
    test = model.wald_test("g")
    assert test.p_value == pytest.approx(stats.f.sf(test.statistic / 2, 2, degrees))
    for found in (model.contrast("t", (0, 1)), model.margins(frame, "t"), model.marginal_effects(frame)):
        assert_allclose(found.ci_high, found.estimate + stats.t.ppf(0.975, degrees) * found.std_error)
    high = model.predict_interval({"g": ["a"], "t": [0]})[1][0, 1]
    assert stats.logistic.ppf(high) == pytest.approx(model.summary().table.ci_high["Intercept"])


@pytest.mark.parametrize("terms", ["C(many) + x", "C(many):x + t"])
def test_margins_of_many_levels_in_sparse_blocks(terms, monkeypatch):
    monkeypatch.setattr(sample, "MOST_BLOCK_ROWS", 599)  # which leaves a block of one row
    frame = FRAME.assign(many=np.arange(600) // 10, y=np.arange(600) % 2)
    model = jl.fit_formula(f"y ~ {terms}", frame)
    assert sparse.issparse(model.design(frame, None).matrix)
    found = model.margins(frame, "many", by="t")
    for level in (0, 59):
        rows = frame[frame.t == 1].assign(many=level)
        p = model.predict_proba(rows)[:, 1]
        gradient = p * (1 - p) @ np.insert(model.design(rows, None).matrix.toarray(), 0, 1, axis=1) / len(p)
        assert_allclose(found.loc[level, 1][:2], [p.mean(), np.sqrt(gradient @ model.covariance @ gradient)])


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_a_variable_that_is_also_the_offset_moves_it(link):
    """An offset of z only moves 1 out of z's coefficient, so every answer is that of the model without one."""
    plain, shifted = (jl.fit_formula("y ~ x + z * t", FRAME, link=link, offset=each) for each in (None, "z"))
    for ask in (
        lambda model: model.contrast("z", (-1, 2), at={"t": [0, 1]}),
        lambda model: model.margins(FRAME, {"t": None, "z": [-1, 2]}),
        lambda model: model.marginal_effects(FRAME, by="g"),
        lambda model: model.marginal_effects(FRAME, variables={"z": (0, 1)}, scale="ratio"),
    ):
        assert_allclose(ask(shifted)[COLUMNS], ask(plain)[COLUMNS], rtol=1e-5)
    held = shifted.margins(FRAME, {"z": [2]}, offset=0).estimate
    assert_allclose(held, shifted.predict_proba(FRAME.assign(z=2), offset=0)[:, 1].mean())


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_a_ratio_to_a_level_with_no_events_is_infinite(link):
    frame = FRAME.assign(y=FRAME.y * (FRAME.g != "a"))
    with pytest.warns(jl.SeparationWarning):
        model = jl.fit_formula("y ~ x + t + g", frame, link=link)
    assert model.margins(frame, "g").estimate["a"] == 0
    assert model.marginal_effects(frame, variables="g", scale="ratio").estimate.tolist() == [np.inf, np.inf]
    assert model.marginal_effects(frame, variables={"g": ("b", "a")}, scale="ratio").estimate.tolist() == [0]
    within = model.marginal_effects(frame, variables=["x", "t"], by="g", scale="ratio").estimate
    assert within.isna().tolist() == [True, False, False] * 2


def test_slips_in_a_question_are_named():
    model = jl.fit_formula("y ~ x + g * C(k)", FRAME)
    with pytest.raises(ValueError, match="'k' has no level 7. Choose among 0, 1, 2"):
        model.contrast("g", ("a", "b"), at={"k": 7})
    with pytest.raises(ValueError, match="'g' has no level 'A'. Choose among 'a', 'b', 'c'"):
        model.margins(FRAME, {"g": ["a", "A"]})
    with pytest.raises(ValueError, match="pass the frame first"):
        model.margins("g")


def test_an_effect_that_aliasing_hides_says_how_to_ask_for_it():
    frame = FRAME.assign(extra=np.where(FRAME.g == "a", "no service", FRAME.t.astype(str)))
    model, served = jl.fit_formula("y ~ x + g + extra", frame), frame[frame.g != "a"]
    with pytest.warns(UserWarning, match="2 of 2 estimates are NaN.*no service.*only the rows"):
        model.marginal_effects(frame, variables="extra")
    with pytest.raises(ValueError, match="nothing to draw"):
        jl.plots.effect(model, frame, "extra")
    off, on = (model.predict_proba(served.assign(extra=each))[:, 1].mean() for each in "01")
    assert_allclose(model.marginal_effects(served, variables={"extra": ("0", "1")}).estimate, on - off)


def test_a_question_takes_one_row_in_any_form():
    model = jl.fit_formula("y ~ x", FRAME)
    p = model.predict_proba(FRAME[:1])[0, 1]
    for row in (FRAME.iloc[0], {"x": FRAME.x.iloc[0]}, [{"x": FRAME.x.iloc[0]}]):
        assert model.marginal_effects(row).estimate.item() == pytest.approx(model.coef[0] * p * (1 - p))
