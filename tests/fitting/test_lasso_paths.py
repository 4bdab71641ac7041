"""What a path's alphas share changes its cost, and never its optima."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import KFold

import jaxlogreg as jl
from jaxlogreg.solvers import lasso_paths
from tests.oracle import generated, kkt_violation, newton


@pytest.fixture
def runs(monkeypatch):
    """For each run of alphas in a working set, how many were fitted and how many passed the check."""
    seen, checked = [], lasso_paths._Path._checked

    def recorded(self, working, run):
        passed = checked(self, working, run)
        seen.append((len(run), len(passed)))
        return passed

    monkeypatch.setattr(lasso_paths._Path, "_checked", recorded)
    return seen


def assert_optimal(path, x, y, l1_ratio=1, **options):
    assert path.converged.all()
    for alpha, coef, intercept in zip(path.alphas, path.coef, path.intercept):
        assert kkt_violation(x, y, coef, intercept, alpha, l1_ratio, **options) < 2e-3 * alpha


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("shape", [(80, 1500, 2), (80, 500, 3), (2500, 150, 2)])
@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_runs_of_alphas_share_a_check(shape, l1_ratio, convert, runs):
    x, y = generated(*shape, strength=3)
    assert_optimal(jl.fit_path(convert(x), y, 30, l1_ratio, min_ratio=0.05), x, y, l1_ratio)
    assert max(passed for _, passed in runs) > 3


def test_fits_that_lack_a_column_are_fitted_again(runs, monkeypatch):
    for name, value in {"FEWEST_SPARE": 2, "SPARE_OF_ROOT": 0, "SPARE_OF_ACTIVE": 0, "USED_SHARE": 9}.items():
        monkeypatch.setattr(lasso_paths, name, value)
    x, y = generated(100, 400, strength=3)
    assert_optimal(jl.fit_path(x, y, 25), x, y)
    assert any(0 < passed < fitted for fitted, passed in runs)
    assert any(not passed for _, passed in runs)


def test_working_sets_keep_factors_bounds_and_weights(runs):
    x, y = generated(150, 600, strength=3)
    rng = np.random.default_rng(1)
    factors, weights = rng.uniform(0.5, 2, 600), rng.integers(3, size=150)
    lower, upper = rng.choice([-np.inf, -0.05, 0], 600), rng.choice([0, 0.1, np.inf], 600)
    factors[:2], lower[5], upper[5] = 0, 0.02, 1
    path = jl.fit_path(x, y, 20, penalty_factors=factors, bounds=(lower, upper), weights=weights)
    assert ((lower <= path.coef) & (path.coef <= upper)).all()
    assert_optimal(path, x, y, factors=factors, lower=lower, upper=upper, weights=weights)
    assert runs


def test_alphas_may_repeat_leap_and_reach_zero(runs):
    x, y = generated(1000, 100)
    path = jl.fit_path(x, y, [0.5, 60, 0, 1e6, 60, 55])
    assert path.coef[2] == pytest.approx(newton(x, y)[0], abs=1e-6)
    for index in (0, 1, 3, 4, 5):
        alpha = path.alphas[index]
        assert kkt_violation(x, y, path.coef[index], path.intercept[index], alpha, 1) < 2e-3 * alpha
    assert runs


def test_folds_share_working_sets(runs):
    x, y = generated(120, 900, strength=3)
    alphas, folds = np.geomspace(30, 3, 12), KFold(3)
    model = jl.LogisticRegressionCV(alphas=alphas, l1_ratios=[1.0], cv=folds, scoring=None, use_legacy_attributes=False)
    model.fit(x, y)
    for (rows, _), path in zip(folds.split(x), model.coefs_paths_):
        for alpha, fitted in zip(model.alphas_, path.reshape(len(alphas), -1)):
            assert kkt_violation(x[rows], y[rows], fitted[:-1], fitted[-1], alpha, 1) < 2e-3 * alpha
    assert max(passed for _, passed in runs) > 1


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("kind", ["plain", "raw", "twins", "bounded"])
def test_alphas_of_a_tall_table_share_sweeps(kind, l1_ratio, monkeypatch):
    counts, together = [], lasso_paths._Path._fit_together
    monkeypatch.setattr(lasso_paths._Path, "_fit_together", lambda *args: counts.append(args[-1]) or together(*args))
    monkeypatch.setattr(lasso_paths, "SHARING_VALUES", 0)
    monkeypatch.setattr(lasso_paths, "SHARING_COLUMNS", range(100))
    x, y = generated(3000, 30, raw=kind == "raw", strength=3)
    if kind == "twins":  # which a float32 Hessian cannot tell apart
        x[:, 1] = x[:, 0] + 1e-4 * x[:, 1]
    lower = -0.1 if kind == "bounded" else -np.inf
    assert_optimal(jl.fit_path(x, y, 40, l1_ratio, min_ratio=0.01, bounds=(lower, None)), x, y, l1_ratio, lower=lower)
    assert sum(counts) > 20
