"""Links, proportions, soft labels, quasi fits and strata give the independent answer on every kind of rows."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import softmax

from tests.rows.test_contract import fit  # noqa: F401

# ruff: noqa: F811

ROWS = 1203
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(ROWS, 3)) * (RANDOM.random((ROWS, 3)) < 0.6) * [1, 10, 0.1]
DESIGN = sm.add_constant(X)
MEAN = 1 / (1 + np.exp(0.3 - X @ [1, -0.05, 3]))
TRIALS = RANDOM.integers(1, 9, ROWS)
SUCCESSES = RANDOM.binomial(TRIALS, RANDOM.beta(4 * MEAN, 4 * (1 - MEAN)))
SOFT = softmax(X @ RANDOM.normal(size=(3, 3)) / 5 + RANDOM.normal(size=(ROWS, 3)), axis=1)
WEIGHTS = RANDOM.uniform(0.5, 3, ROWS)
LINKS = {"probit": sm.families.links.Probit(), "cloglog": sm.families.links.CLogLog()}


def column(model, name):
    return model.summary().table[name].to_numpy()


@pytest.mark.parametrize("link", LINKS)
def test_quasi_counts_under_each_link(fit, link):
    model = fit(X, SUCCESSES, trials=TRIALS, link=link, cov="quasi")
    expected = sm.GLM(SUCCESSES / TRIALS, DESIGN, sm.families.Binomial(LINKS[link]), var_weights=TRIALS)
    expected = expected.fit(scale="X2", use_t=True, tol=1e-14)
    assert model.summary().dispersion == pytest.approx(expected.scale, rel=1e-6)
    assert_allclose(column(model, "estimate"), expected.params, rtol=1e-6)
    assert_allclose(column(model, "ci_low"), expected.conf_int()[:, 0], rtol=1e-6)


def test_proportions(fit):
    model = fit(X, SUCCESSES / TRIALS, proportions=True)
    expected = sm.GLM(SUCCESSES / TRIALS, DESIGN, sm.families.Binomial()).fit(cov_type="HC0", tol=1e-14)
    assert_allclose(column(model, "estimate"), expected.params, rtol=1e-7)
    assert_allclose(model.covariance, expected.cov_params(), rtol=1e-6)
    assert model.summary().deviance == pytest.approx(expected.deviance)


def test_soft_labels(fit, request):
    """The score equations hold, and the covariance is the sandwich written out."""
    if "stream" in request.node.name:  # that kind sorts its rows by one column of labels
        pytest.skip("test_proportions.py streams soft labels")
    model = fit(X, SOFT, proportions=True)
    p = softmax(X @ model.coef.T + model.intercept, axis=1)
    scores = np.einsum("nk,nd->nkd", (SOFT - p)[:, 1:], DESIGN).reshape(ROWS, -1)
    assert abs(scores.sum(0)).max() < 1e-6
    by_row = p[:, 1:, None] * (np.eye(2) - p[:, None, 1:])
    bread = np.linalg.inv(np.einsum("nkl,nd,ne->kdle", by_row, DESIGN, DESIGN).reshape(8, 8))
    assert_allclose(model.covariance, bread @ scores.T @ scores @ bread, rtol=1e-5)


@pytest.mark.parametrize("clustered", [False, True])
def test_strata(fit, clustered):
    y, strata = SUCCESSES > 1, np.arange(ROWS) % 7
    units = np.arange(ROWS) % 5 if clustered else np.arange(ROWS)  # each stratum has its own five
    model = fit(X, y, survey_weights=WEIGHTS, strata=strata, **({"cluster": units} if clustered else {}))
    peer = sm.GLM(y * 1.0, DESIGN, sm.families.Binomial(), var_weights=WEIGHTS).fit(tol=1e-14)
    influence = (DESIGN.T * WEIGHTS * peer.resid_response).T @ peer.cov_params()
    expected = 0
    for stratum in range(7):
        own = strata == stratum
        totals = np.array([influence[own & (units == unit)].sum(0) for unit in np.unique(units[own])])
        expected = expected + len(totals) * np.cov(totals.T)
    assert_allclose(model.covariance, expected, rtol=1e-6)
    assert model.summary().residual_df == (35 if clustered else ROWS) - 7 - 3
