import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit

import jaxlogreg as jl
from jaxlogreg.inference.distributions import chi_squared_tail
from tests.oracle import T_ERROR, T_ESTIMATE, TX, TY, generated, newton, objective


def table(*args, **options):
    return jl.fit(*args, **options).summary().table


def test_the_table_of_t():
    found = table(TX, TY)
    assert list(found) == ["estimate", "std_error", "z", "p_value", "ci_low", "ci_high", "odds_ratio"]
    z, margin = T_ESTIMATE / T_ERROR, stats.norm.ppf(0.975) * T_ERROR
    expected = [
        T_ESTIMATE,
        T_ERROR,
        z,
        2 * stats.norm.sf(abs(z)),
        T_ESTIMATE - margin,
        T_ESTIMATE + margin,
        [np.nan, 9],
    ]
    assert_allclose(found.T, expected, rtol=1e-7)
    assert_allclose(table([[0], [1]], [1, 3], trials=[4, 4]), found, rtol=1e-7)


@pytest.mark.parametrize(
    "kind, error", [("HC0", 1.6329932), ("HC1", 1.8856181), ("HC2", 1.8856181), ("HC3", 2.1773242)]
)
def test_robust_errors_of_t(kind, error):
    assert table(TX, TY, cov=kind).std_error.iloc[1] == pytest.approx(error, rel=1e-7)


@pytest.mark.parametrize(
    "options", [{}, {"cov": "HC1"}, {"cov": "HC3"}, {"firth": True}, {"intervals": "profile"}, {"cluster": "g"}]
)
def test_frequency_weights_are_repeated_rows(options):
    x, y = generated(120, 2)
    copies = np.arange(120) % 4
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "g": np.arange(120) // 3, "y": y})
    weighted = jl.fit(frame, "y", weights=copies, **options).summary()
    repeated = jl.fit(frame.loc[frame.index.repeat(copies)], "y", **options).summary()
    assert_allclose(weighted.table, repeated.table, rtol=1e-6)
    assert_allclose([weighted.bic, weighted.null_deviance], [repeated.bic, repeated.null_deviance])


def test_survey_weights_get_the_sandwich_whatever_their_scale():
    x, y = generated()
    weights, design = np.linspace(0.2, 5, 300), sm.add_constant(x)
    p = expit(design @ np.append(*newton(x, y, 0, weights)[::-1]))
    bread, scores = np.linalg.inv(design.T * (weights * p * (1 - p)) @ design), design * (weights * (y - p))[:, None]
    model = jl.fit(x, y, survey_weights=1000 * weights)
    assert_allclose(model.covariance, bread @ scores.T @ scores @ bread * 300 / 299, rtol=1e-6)
    assert np.isnan(model.summary().aic)


@pytest.mark.parametrize("intercept", [True, False])
def test_null_deviance_with_an_offset(intercept):
    x, y = generated()
    ours = jl.fit(x[:, 1:], y, offset=x[:, 0], intercept=intercept).summary()
    theirs = sm.GLM(y, sm.add_constant(x[:, 1:]), sm.families.Binomial(), offset=x[:, 0]).fit()
    expected = theirs.null_deviance if intercept else 2 * objective(x[:, :1], y, np.ones(1), 0)
    assert ours.null_deviance == pytest.approx(expected, rel=1e-8)


def test_multinomial_against_statsmodels():
    x, y = generated(500, 3, 3)
    ours, theirs = jl.fit(x, y), sm.MNLogit(y, sm.add_constant(x))
    fitted = theirs.fit(disp=0, tol=1e-12)
    summary = ours.summary()
    assert_allclose(ours.covariance, fitted.cov_params(), atol=1e-9)
    assert_allclose(
        [summary.aic, summary.bic, summary.pseudo_r2], [fitted.aic, fitted.bic, fitted.prsquared], rtol=1e-6
    )
    assert summary.lr_test.p_value == pytest.approx(fitted.llr_pvalue, rel=1e-4)
    assert_allclose(jl.fit(x, y, cov="HC0").covariance, theirs.fit(disp=0, cov_type="HC0").cov_params(), atol=1e-8)
    groups = np.arange(500) % 31
    clustered = theirs.fit(disp=0, cov_type="cluster", cov_kwds={"groups": groups})
    assert_allclose(jl.fit(x, y, cov="HC1", cluster=groups).covariance, clustered.cov_params(), atol=1e-8)
    effects, margins = ours.marginal_effects(x), fitted.get_margeff()
    assert_allclose(
        effects[["estimate", "std_error"]].T, [margins.margeff.T.ravel(), margins.margeff_se.T.ravel()], rtol=1e-5
    )
    other = table(x, y, reference=2)
    assert_allclose(other.loc[0].iloc[:, :2], summary.table.loc[2].iloc[:, :2] * [-1, 1], rtol=1e-6)


def test_multinomial_profile_ends_raise_the_deviance_by_the_quantile():
    x, y = generated(200, 2, 3)
    model = jl.fit(x, y, intervals="profile", level=0.9)
    for place, end in enumerate(model.summary().table.ci_high):

        def loss(rest, place=place, end=end):
            theta = np.insert(rest, place, end).reshape(2, 3)
            return objective(x, y, np.vstack([[0, 0], theta[:, 1:]]), np.append(0, theta[:, 0]))

        rise = 2 * optimize.minimize(loss, np.zeros(5)).fun - model.summary().deviance
        assert rise == pytest.approx(stats.chi2.ppf(0.9, 1), abs=1e-4)


@pytest.mark.parametrize(
    "y, expected", [([0] * 4 + [1] * 4, [-2.1972246, 4.3944492]), ([0, 0] + [1] * 6, [0, 2.1972246])]
)
def test_firth_on_separated_t(y, expected):
    assert_allclose(table(TX, y, firth=True).estimate, expected, atol=1e-7)


def test_firth_p_values_are_penalised_likelihood_ratios():
    x, y = generated(30, 2, strength=20)
    design = sm.add_constant(x)

    def penalised(theta):
        p = expit(design @ theta)
        return objective(design, y, theta, 0) - np.linalg.slogdet(design.T * (p * (1 - p)) @ design)[1] / 2

    best = optimize.minimize(penalised, np.zeros(3)).fun
    held = [
        optimize.minimize(lambda rest, at=at: penalised(np.insert(rest, at, 0)), np.zeros(2)).fun for at in range(3)
    ]
    assert_allclose(
        table(x, y, firth=True, intervals="profile").p_value, stats.chi2.sf(2 * (np.array(held) - best), 1), rtol=1e-5
    )


def test_firth_profiles_follow_the_highest_of_several_peaks():
    rng = np.random.default_rng(45)
    x = np.exp(rng.normal(size=(rng.integers(10, 36), rng.integers(1, 5))))
    y = 1 * (rng.random(len(x)) < expit((x - x.mean(0)) @ rng.normal(size=x.shape[1]) * 3))
    design, found = sm.add_constant(x), table(x, y, firth=True, intervals="profile")

    def penalised(theta):
        z = design @ theta
        sign, log_determinant = np.linalg.slogdet(design.T * (expit(z) * expit(-z)) @ design)
        return objective(design, y, theta, 0) - log_determinant / 2 if sign > 0 else 1e9

    best, end = found.estimate.to_numpy(), found.ci_low.iloc[0]
    starts = best[1:] * end / best[0] * rng.uniform(0, 1.5, (10, x.shape[1]))
    held = [optimize.minimize(lambda rest: penalised(np.append(end, rest)), start).fun for start in starts]
    assert_allclose(2 * (min(held) - penalised(best)), stats.chi2.ppf(0.95, 1), atol=0.01)


def test_odds_ratios_of_a_two_by_two_table():
    half_width = stats.norm.ppf(0.975) * T_ERROR[1] * np.array([0, -1, 1])
    found = jl.fit(TX, TY).summary().odds_ratios.loc["x0", ["odds_ratio", "ci_low", "ci_high"]]
    assert_allclose(found, np.exp(T_ESTIMATE[1] + half_width), rtol=1e-6)


@pytest.mark.parametrize("degrees", [1, 2, 3, 10, 51, 8000])
def test_the_chi_squared_tail(degrees):
    values = np.array([0, 1e-9, 0.5, degrees, 1.2 * degrees, 300, 1e6, np.inf, np.nan])
    assert_allclose(chi_squared_tail(values, degrees), stats.chi2.sf(values, degrees), rtol=1e-9)


def test_nested_models():
    x, y = generated()
    small, large = jl.fit(x[:, :2], y), jl.fit(x, y)
    expected = 2 * (objective(x[:, :2], y, *newton(x[:, :2], y)) - objective(x, y, *newton(x, y)))
    assert_allclose(jl.lr_test(small, large), [expected, 2, stats.chi2.sf(expected, 2)], rtol=1e-8)
    for other, message in [
        (jl.fit(x[1:], y[1:]), "different rows"),
        (jl.fit(x, y, 1), "no penalty"),
        (small, "not nested"),
    ]:
        with pytest.raises(ValueError, match=message):
            jl.lr_test(small, other)


def test_intervals_for_probabilities():
    x, y = generated(raw=True)
    theirs = sm.GLM(y, sm.add_constant(x), sm.families.Binomial()).fit(tol=1e-13).get_prediction().conf_int()
    low, high = jl.fit(x, y).predict_interval(x)
    assert_allclose(np.column_stack([low[:, 1], high[:, 1]]), theirs, rtol=1e-6)
    assert_allclose(low[:, 0], 1 - high[:, 1])
    low, high = jl.fit(TX, list("aabcabcc")).predict_interval(TX[:1])  # saturated: each class is a plain proportion
    p = np.array([0.5, 0.25, 0.25])
    assert_allclose(high[0], expit(np.log(p / (1 - p)) + stats.norm.ppf(0.975) / np.sqrt(4 * p * (1 - p))), rtol=1e-6)


def test_a_marginal_effect_follows_the_square():
    frame = pd.DataFrame({"x": np.repeat([-1, 0, 1], 4), "y": [1, 1, 1, 0, 1, 0, 0, 0, 1, 1, 1, 0]})
    effects = jl.fit_formula("y ~ x + I(x**2)", frame).marginal_effects(frame[-1:])
    assert effects.estimate.to_dict() == {"x": pytest.approx(0.823959, abs=1e-6)}


def test_marginal_effects_of_interactions_and_categories():
    x, y = generated(400, 2)
    frame = pd.DataFrame({"a": x[:, 0], "g": np.where(x[:, 1] > 0, "high", "low"), "y": y})
    theirs = smf.logit("y ~ a * g", frame).fit(disp=0, tol=1e-12)

    def effects(theta):
        def mean(a, low):
            return expit(theta @ [np.ones(400), low, a, a * low]).mean()

        a, low = frame.a.to_numpy(), (frame.g == "low").to_numpy(float)
        return np.array(
            [(mean(a + 1e-4, low) - mean(a - 1e-4, low)) / 2e-4, mean(a, np.ones(400)) - mean(a, np.zeros(400))]
        )

    theta = theirs.params.to_numpy()
    jacobian = np.array([(effects(theta + step) - effects(theta - step)) / 2e-4 for step in 1e-4 * np.eye(4)])
    ours = jl.fit_formula("y ~ a * g", frame).marginal_effects(frame)
    assert list(ours.index) == ["a", "g[T.low]"]
    assert_allclose(ours.estimate, effects(theta), rtol=1e-6)
    assert_allclose(ours.std_error, np.sqrt(np.diag(jacobian.T @ theirs.cov_params() @ jacobian)), rtol=1e-5)
    with pytest.warns(UserWarning, match="'a' enters the formula in steps"):
        assert list(jl.fit_formula("y ~ I(a > 0) + g", frame).marginal_effects(frame).index) == ["g[T.low]"]
    assert jl.fit_formula("y ~ bs(a, df=4)", frame).marginal_effects(frame).notna().all(axis=None)


@pytest.mark.parametrize(
    "options", [{}, {"cov": "HC3"}, {"intervals": "profile", "firth": True}, {"cluster": np.arange(400) // 4}]
)
def test_intervals_cover_about_95_percent(options):
    rng, truth, covered = np.random.default_rng(0), np.array([-0.5, 1, -0.5]), []
    for _ in range(300):
        x = rng.normal(size=(400, 2))
        noise = np.repeat(rng.logistic(size=100), 4) if "cluster" in options else rng.logistic(size=400)
        terms = jl.fit(x, truth[0] + x @ truth[1:] + noise > 0, **options).summary().terms
        covered += [term["ci_low"] < value < term["ci_high"] for term, value in zip(terms, truth)]
    assert 0.925 < np.mean(covered) < 0.975


def test_a_penalised_summary_names_its_penalty_and_has_no_p_values():
    summary = jl.fit(TX, TY, alpha=1).summary()
    assert "L2 (ridge), alpha=1" in str(summary)
    assert summary.table[["std_error", "p_value", "ci_low"]].isna().all(axis=None)


def test_names_stay_text():
    name = "<script>alert(1)</script>\x1b[2J" + "long " * 30
    summary = jl.fit(pd.DataFrame({name: TX[:, 0]}), np.array(["<b>", "<i>"])[TY]).summary()
    assert "&lt;script&gt;" in summary._repr_html_()
    assert not any(tag in summary._repr_html_() for tag in ("<script", "<b>", "<i>"))
    assert "\x1b" not in str(summary)
    assert max(map(len, str(summary).splitlines())) <= 80


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 1, "cov": "HC0"},
        {"alpha": 1, "cluster": TY},
        {"alpha": 1, "intervals": "profile"},
        {"alpha": 1, "firth": True},
        {"firth": True, "cov": "HC1"},
        {"firth": True, "y": list("aabcabcc")},
        {"cov": "HC3", "y": list("aabcabcc")},
        {"cov": "HC2", "cluster": TY},
        {"cov": None, "cluster": TY},
        {"cluster": [1] * 8},
        {"survey_weights": TY + 1, "term_tests": True},
    ],
)
def test_unsound_combinations_are_refused(options):
    with pytest.raises(ValueError, match=r"\. (Use|Drop|For more|Leave|Check)"):
        jl.fit(**{"x": TX, "y": TY, **options})
