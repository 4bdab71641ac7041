"""A link is all that a new model of two classes needs. The probit here exists nowhere else."""

from dataclasses import dataclass

import jax.scipy.special
import numpy as np
import pytest
import scipy.special
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import norm

import jaxlogreg as jl
from jaxlogreg.fitting.fit import Options, fit_source
from jaxlogreg.fitting.sources import Source
from jaxlogreg.likelihoods.links import LINKS
from jaxlogreg.runtime.arrays import namespace
from tests.oracle import generated

X, Y = generated(300, 3)
DESIGN = sm.add_constant(X)


def special(z):
    return scipy.special if isinstance(z, np.ndarray) else jax.scipy.special


class ProbitTerms:
    def __init__(self, z, y):
        self.z, self.y = z, y
        self.log_event, self.log_other = special(z).log_ndtr(z), special(z).log_ndtr(-z)
        log_density = -(z**2 + np.log(2 * np.pi)) / 2
        self.up, self.down = (namespace(z).exp(log_density - each) for each in (self.log_event, self.log_other))

    def loss_and_residual(self):
        y = self.y
        return -y * self.log_event - (1 - y) * self.log_other, (1 - y) * self.down - y * self.up

    def curvature(self):
        return self.y * self.up * (self.up + self.z) + (1 - self.y) * self.down * (self.down - self.z)

    def information(self):
        return self.up * self.down

    def information_slope(self):
        return self.down - self.up - 2 * self.z


@dataclass(frozen=True)
class Probit:
    name = "probit"
    is_canonical = False

    def terms(self, z, y):
        return ProbitTerms(z, y)

    def probabilities(self, z):
        return special(z).ndtr(-z), special(z).ndtr(z)

    def log_probabilities(self, z):
        return special(z).log_ndtr(-z), special(z).log_ndtr(z)

    def derivatives(self, z):
        return norm.pdf(z), -z * norm.pdf(z)

    def inverse(self, events, others):
        return norm.ppf(events / (events + others))


@pytest.fixture(autouse=True)
def probit_link(monkeypatch):
    monkeypatch.setitem(LINKS, "probit", Probit())


def probit(**options):
    return fit_source(Source(X, Y), Options(link="probit", **options))


def reference():
    return sm.GLM(Y * 1.0, DESIGN, sm.families.Binomial(sm.families.links.Probit())).fit(tol=1e-13)


def test_the_table_is_statsmodels(tmp_path):
    probit().save(tmp_path / "model")
    model, expected = jl.load(tmp_path / "model"), reference()
    summary = model.summary()
    assert_allclose(summary.table["estimate"], expected.params, rtol=1e-6)
    assert_allclose(summary.table["std_error"], expected.bse, rtol=1e-6)
    assert_allclose([summary.deviance, summary.null_deviance], [expected.deviance, expected.null_deviance])
    assert_allclose(model.predict_proba(X)[:, 1], expected.fittedvalues, atol=1e-7)
    assert_allclose(
        np.array(model.predict_interval(X))[..., 1].T, expected.get_prediction(DESIGN).conf_int(), atol=1e-6
    )


def test_marginal_effects_are_statsmodels():
    effects, expected = probit().marginal_effects(X), reference().get_margeff()
    assert_allclose(effects["estimate"], expected.margeff, rtol=1e-6)
    assert_allclose(effects["std_error"], expected.margeff_se, rtol=1e-5)


def test_it_runs_compiled(compiled_sweeps, engines):
    assert_allclose(probit().coef, reference().params[1:], rtol=1e-6)
    assert "windows" in engines


def test_firth_is_the_peak_under_jeffreys_prior():
    def objective(theta):
        z = DESIGN @ theta
        information = norm.pdf(z) ** 2 / (norm.cdf(z) * norm.sf(z))
        return -norm.logcdf(np.where(Y, z, -z)).sum() - np.linalg.slogdet(DESIGN.T * information @ DESIGN)[1] / 2

    expected = minimize(objective, reference().params, jac="3-point", tol=1e-9).x
    assert_allclose(probit(firth=True).coef, expected[1:], atol=1e-6)


def test_a_release_without_the_link_names_it(tmp_path):
    probit().save(tmp_path / "model")
    del LINKS["probit"]
    with pytest.raises(ValueError, match="link 'probit'"):
        jl.load(tmp_path / "model")


def test_separation_is_found():
    only_events = (np.arange(len(Y)) < 20) & (Y == 1)
    with pytest.warns(jl.SeparationWarning):
        model = fit_source(Source(np.column_stack([X, only_events]), Y), Options(link="probit"))
    assert model.separated == ["x3"]
