"""The probit and complementary log-log links."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import jaxlogreg as jl
from jaxlogreg.likelihoods.links import LINKS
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
