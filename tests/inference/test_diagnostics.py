"""Residuals, leverage and Cook's distance, against R, statsmodels and their definitions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse

import jaxlogreg as jl
from jaxlogreg.inference import sample
from tests.oracle import generated
from tests.r_results import R

X, Y = generated(300, 3)
RANDOM = np.random.default_rng(0)
TRIALS, OFFSET = RANDOM.integers(1, 9, 300), RANDOM.normal(size=300) / 3
SUCCESSES = RANDOM.binomial(TRIALS, 0.3 + 0.3 * Y)
LINKS = {"logit": sm.families.links.Logit, "probit": sm.families.links.Probit, "cloglog": sm.families.links.CLogLog}


def expected(y, x=X, link="logit", scale=1, **options):
    fit = sm.GLM(y, sm.add_constant(x), sm.families.Binomial(LINKS[link]()), **options).fit(tol=1e-13)
    leverage, pearson = fit.get_hat_matrix_diag(observed=False), fit.resid_pearson
    cooks = pearson**2 * leverage / (1 - leverage) ** 2 / len(fit.params) / scale
    return np.column_stack([pearson, fit.resid_deviance, leverage, cooks])


def test_births_match_r(real_data):
    births = pd.read_csv(real_data / "birthwt.csv")
    found = jl.fit_formula("low ~ age + lwt + C(race) * smoke + ht", births).diagnostics(births)
    assert_allclose(found[:5], pd.DataFrame(R["birthwt_after_fit"]["first_rows"])[found.columns], rtol=1e-6)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("cov", ["model", "HC1", None])
@pytest.mark.parametrize("link", LINKS)
def test_counts_with_an_offset(link, cov, convert, monkeypatch):
    monkeypatch.setattr(sample, "MOST_BLOCK_ROWS", 70)
    x, options = convert(X), {"trials": TRIALS, "offset": OFFSET}
    found = jl.fit(x, SUCCESSES, link=link, cov=cov, **options).diagnostics((x, SUCCESSES), **options)
    theirs = expected(np.column_stack([SUCCESSES, TRIALS - SUCCESSES]), link=link, offset=OFFSET)
    assert_allclose(found, theirs, rtol=1e-5, atol=1e-7)


def test_weights_count_as_in_r_and_survey_weights_average_one():
    frame = pd.DataFrame(X, index=np.arange(300)[::-1]).add_prefix("x").assign(y=Y, w=TRIALS)
    for role, weights in (("weights", TRIALS), ("survey_weights", TRIALS / TRIALS.mean())):
        found = jl.fit(frame, "y", **{role: "w"}).diagnostics(frame)
        assert found.index.equals(frame.index)
        assert_allclose(found, expected(Y, var_weights=weights), rtol=1e-5)


@pytest.mark.parametrize("cov", ["model", "HC0"])
def test_raw_powers_and_aliased_columns(cov):
    year = RANDOM.integers(2011, 2021, 300).astype(float)
    x = np.column_stack([year, year**2, year**3, X[:, 0], 2 * X[:, 0]])
    plain = np.column_stack([np.vander(year - 2015, 4)[:, :3], X[:, 0]])
    assert_allclose(jl.fit(x, Y, cov=cov).diagnostics(x, Y), expected(Y, plain), rtol=1e-4)


@pytest.mark.parametrize("cov", ["model", "HC0"])
def test_a_separated_level_leaves_the_other_rows_as_without_it(cov):
    is_rare = np.arange(300) < 10
    x, y = np.column_stack([X, ~is_rare]), Y * ~is_rare
    with pytest.warns(jl.SeparationWarning):
        found = jl.fit(x, y, cov=cov).diagnostics(x, y)
    assert_allclose(found[10:], expected(y[10:], X[10:]) * [1, 1, 1, 4 / 5], rtol=1e-5)
    assert_allclose(found[:10], 0, atol=1e-2)


@pytest.mark.parametrize("cov", ["model", "HC0"])
def test_many_classes_have_one_newton_step_without_the_row(cov):
    x, y = generated(200, 2, 3)
    found, design = jl.fit(x, y, cov=cov).diagnostics(x, y), sm.add_constant(x)
    fit = sm.MNLogit(y, design).fit(disp=0, tol=1e-12)
    theta, p, information = fit.params.ravel("F"), fit.predict(), np.linalg.inv(fit.cov_params())
    own = p[np.arange(200), y.astype(int)]
    assert_allclose(found[["pearson", "deviance"]].T, np.sqrt([1 / own - 1, -2 * np.log(own)]), rtol=1e-5)
    assert found.leverage.sum() == pytest.approx(6)
    for row in range(3):
        rest = sm.MNLogit(np.delete(y, row), np.delete(design, row, 0))
        step = np.linalg.solve(rest.hessian(theta), rest.score(theta))
        assert found.cooks_distance[row] == pytest.approx(step @ information @ step / 6, rel=1e-5)


def test_a_row_that_is_fitted_exactly_has_no_distance():
    found = jl.fit([[0], [1]], [1, 3], trials=[4, 5]).diagnostics([[0], [1]], [1, 3], trials=[4, 5])
    assert_allclose(found, [[0, 0, 1, np.nan]] * 2, atol=1e-6)


@pytest.mark.parametrize(
    "options, rows, reason",
    [({"alpha": 1}, 300, "penalised"), ({"cov": "HC0"}, 100, "fit's rows"), ({"class_weight": {0: 2}}, 300, "class_w")],
)
def test_leverage_that_cannot_be_had_is_nan(options, rows, reason):
    model = jl.fit(X, Y, **options)
    with pytest.warns(UserWarning, match=reason):
        found = model.diagnostics(X[:rows], Y[:rows])
    p = model.predict_proba(X[:rows])[:, 1]
    assert_allclose(found.pearson, (Y[:rows] - p) / np.sqrt(p * (1 - p)))
    assert found[["leverage", "cooks_distance"]].isna().all(axis=None)


def test_overdispersion_divides_cooks_distance():
    found = jl.fit(X, SUCCESSES, trials=TRIALS, cov="quasi").diagnostics(X, SUCCESSES, trials=TRIALS)
    counts = np.column_stack([SUCCESSES, TRIALS - SUCCESSES])
    assert_allclose(found, expected(counts, scale=(expected(counts)[:, 0] ** 2).sum() / 296), rtol=1e-5)


def test_shares_have_cooks_distance_on_their_own_scale():
    x, _ = generated(200, 2)
    shares = 1 / (1 + np.exp(-x[:, 0] - np.random.default_rng(0).normal(0, 0.3, 200)))
    peer = sm.GLM(shares, sm.add_constant(x), sm.families.Binomial()).fit(scale="X2", tol=1e-13)
    leverage = peer.get_influence().hat_matrix_diag
    expected = (peer.resid_pearson / (1 - leverage)) ** 2 * leverage / (3 * peer.scale)  # R's, for quasibinomial
    assert peer.scale < 0.1
    assert_allclose(jl.fit(x, shares, proportions=True).diagnostics(x, shares).cooks_distance, expected, rtol=1e-5)
