"""The probit and complementary log-log links."""

from decimal import Decimal, localcontext

import jax
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtr
from scipy.stats import norm

import jaxlogreg as jl
from jaxlogreg.likelihoods.links import LINKS
from jaxlogreg.runtime.settings import jax_settings
from tests.oracle import generated

X, Y = generated(300, 3)
DESIGN = sm.add_constant(X)
PEERS = {"probit": sm.families.links.Probit(), "cloglog": sm.families.links.CLogLog()}


@pytest.fixture(params=PEERS)
def link(request):
    return request.param


def reference(link):
    return sm.GLM(Y * 1.0, DESIGN, sm.families.Binomial(PEERS[link])).fit(tol=1e-13)


def test_the_table_is_statsmodels(link, tmp_path):
    jl.fit(X, Y, link=link).save(tmp_path / "model")
    model, expected = jl.load(tmp_path / "model"), reference(link)
    summary = model.summary()
    assert_allclose(summary.table["estimate"], expected.params, rtol=1e-6)
    assert_allclose(summary.table["std_error"], expected.bse, rtol=1e-6)
    assert_allclose([summary.deviance, summary.null_deviance], [expected.deviance, expected.null_deviance])
    assert_allclose(model.predict_proba(X)[:, 1], expected.fittedvalues, atol=1e-7)
    assert_allclose(
        np.array(model.predict_interval(X))[..., 1].T, expected.get_prediction(DESIGN).conf_int(), atol=1e-6
    )


def test_marginal_effects_are_statsmodels(link):
    effects, expected = jl.fit(X, Y, link=link).marginal_effects(X), reference(link).get_margeff()
    assert_allclose(effects["estimate"], expected.margeff, rtol=1e-6)
    assert_allclose(effects["std_error"], expected.margeff_se, rtol=1e-5)


def test_it_runs_compiled(link, compiled_sweeps, engines):
    assert_allclose(jl.fit(X, Y, link=link).coef, reference(link).params[1:], rtol=1e-6)
    assert "windows" in engines


def test_firth_is_the_peak_under_jeffreys_prior(link):
    def objective(theta):
        z = DESIGN @ theta
        p, slope = PEERS[link].inverse(z).clip(1e-15, 1 - 1e-15), PEERS[link].inverse_deriv(z)
        information = slope**2 / (p * (1 - p))
        return -np.log(np.where(Y, p, 1 - p)).sum() - np.linalg.slogdet(DESIGN.T * information @ DESIGN)[1] / 2

    expected = minimize(objective, reference(link).params, jac="3-point", tol=1e-9).x
    assert_allclose(jl.fit(X, Y, link=link, firth=True).coef, expected[1:], atol=1e-6)


def test_a_release_without_the_link_names_it(tmp_path, monkeypatch):
    jl.fit(X, Y, link="probit").save(tmp_path / "model")
    monkeypatch.delitem(LINKS, "probit")
    with pytest.raises(ValueError, match="link 'probit'"):
        jl.load(tmp_path / "model")


def test_separation_is_found(link):
    only_events = (np.arange(len(Y)) < 20) & (Y == 1)
    with pytest.warns(jl.SeparationWarning):
        model = jl.fit(np.column_stack([X, only_events]), Y, link=link)
    assert model.separated == ["x3"]


def exact_terms(link, z, y):
    """The loss and its two derivatives."""
    if link == "probit":
        sign = 2 * y - 1
        rate = np.exp(norm.logpdf(z) - log_ndtr(sign * z))
        return -log_ndtr(sign * z), -sign * rate, rate * (rate + sign * z)
    with localcontext(prec=400):
        hazard = Decimal(z).exp()
        other = (-hazard).exp()
        rate = hazard * other / (1 - other)
        terms = (-(1 - other).ln(), -rate, rate * (hazard + rate - 1)) if y else (hazard,) * 3
    return tuple(map(float, terms))


@pytest.mark.parametrize("library", [np, jax.numpy], ids=["numpy", "jax"])
@pytest.mark.parametrize("dtype, tolerance", [(np.float64, 1e-9), (np.float32, 2e-3)])
def test_terms_keep_their_precision_in_both_tails(link, library, dtype, tolerance):
    z = np.array([-300, -37.6, -25, -13.2, -10.1, -9.9, -6, -2.4, -2.2, -1e-9, 0, 0.5, 2, 3.8, 9.9, 13.2, 25], dtype)
    z = z[1:] if link == "probit" else z  # where the reference still has its digits
    for y in (0, 1):
        with jax_settings():
            terms = LINKS[link].terms(library.asarray(z), library.full_like(z, y))
            found = np.array([*terms.loss_and_residual(), terms.curvature()])
        expected = np.transpose([exact_terms(link, float(each), y) for each in z])
        assert found.dtype == dtype
        assert_allclose(found, expected, rtol=tolerance, atol=1e-22)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_absurd_logits_give_finite_terms_and_positive_curvatures(link, dtype):
    z = np.array([-1e9, -1e4, -800, 100, 800, 1e4, 1e9], dtype)
    for y in (0, 0.3, 1):
        terms = LINKS[link].terms(z, np.full_like(z, y))
        assert np.isfinite([*terms.loss_and_residual(), terms.information_slope()]).all()
        assert (terms.curvature() > 0).all() and (terms.information() > 0).all()


def test_far_predictions_are_exact():
    z = np.array([-1e4, -30, -5, 0, 5, 30])
    assert_allclose(LINKS["probit"].log_probabilities(z), [log_ndtr(-z), log_ndtr(z)], rtol=1e-12)
    assert_allclose(LINKS["probit"].probabilities(z), [ndtr(-z), ndtr(z)], rtol=1e-12)
    other, event = LINKS["cloglog"].log_probabilities(z)
    assert_allclose(other, -np.exp(z))
    assert_allclose(event[[0, 1, 3, 4]], [-1e4, -30, np.log(1 - 1 / np.e), -np.exp(-np.exp(5))], rtol=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_hard_tables_reach_the_optimum(link, seed):
    """Heavy tails, mislabelled outliers, rare events and large offsets, with and without each penalty."""
    random = np.random.default_rng(seed)
    x = random.standard_t(1.5, (400, 4)) * [1, 1e3, 1e-3, 1]
    y = (x @ [1, 1e-3, 0, -2] + random.normal(size=400) > 6 * (seed % 2)) ^ (random.random(400) < 0.02)
    offset = random.normal(size=400) + 20 * (seed % 3 - 1)
    alpha, l1_ratio = [(0, 0), (2, 0), (2, 1), (2, 0.5)][seed % 4]
    model = jl.fit(x, y, alpha, l1_ratio, link=link, offset=offset)
    z = x @ model.coef + model.intercept + offset
    if link == "probit":
        residuals = exact_terms(link, z, y)[1]
    else:
        hazard = np.exp(z.clip(-100, 6))
        residuals = np.where(y, -hazard / np.expm1(hazard), hazard)
    slopes = x.T @ residuals + alpha * (1 - l1_ratio) * model.coef
    excess = np.where(
        model.coef == 0, (abs(slopes) - alpha * l1_ratio).clip(0), slopes + alpha * l1_ratio * np.sign(model.coef)
    )
    assert model.converged and abs(residuals.sum()) < 1e-2
    assert (abs(excess) < 1e-3 * np.sqrt((x**2).T @ residuals**2)).all()


def test_a_steep_fit_is_not_called_separated(link):
    """Most rows are decided, and a rare level has only rows with small probabilities, one of them an event."""
    x = np.column_stack([np.linspace(-8, 3, 400), np.arange(400) < 60])
    y = x[:, 0] + np.random.default_rng(0).normal(size=400) > 0
    y[30] = True
    assert jl.fit(x, y, link=link).separated == []


def test_only_the_logit_has_odds_ratios(link):
    model = jl.fit(X, Y, link=link)
    summary = model.summary()
    assert "odds" not in (str(summary) + summary._repr_html_() + str(list(summary.table))).lower()
    assert "odds" not in str(jl.fit(X, Y, 1, link=link).summary()).lower()
    for call in (lambda: summary.odds_ratios, lambda: jl.plots.odds_ratios(model)):
        with pytest.raises(ValueError, match=f"{link} model has no odds ratios"):
            call()


def test_an_unknown_link_lists_the_known():
    with pytest.raises(ValueError, match="'log'.*'logit', 'cloglog', 'probit'"):
        jl.fit(X, Y, link="log")
