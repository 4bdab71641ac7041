import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import minimize_scalar

import jaxlogreg as jl
from jaxlogreg.solvers import budget, proximal, square_root
from tests.oracle import generated, kkt_violation, newton, objective
from tests.r_results import R


@pytest.mark.parametrize("l1_ratio", [1, 0.3])
@pytest.mark.parametrize(
    "shape", [(300, 8, 2), (300, 8, 4), (50, 400, 2), (60, 3000, 2), (60, 1000, 3), (5000, 120, 2)]
)
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_optimality_on_every_column(shape, l1_ratio, convert):
    x, y = generated(*shape, strength=3)
    alpha = len(x) ** 0.5 / 2 / l1_ratio
    model = jl.fit(convert(x), y, alpha, l1_ratio)
    assert model.converged
    assert 0 < np.count_nonzero(model.coef) < model.coef.size
    assert kkt_violation(x, y, model.coef, model.intercept, alpha, l1_ratio) < 2e-3 * alpha


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("raw", [False, True])
def test_without_a_matrix_it_finds_the_same_optimum(classes, raw, monkeypatch):
    x, y = generated(500, 30, classes, raw=raw)
    exact = jl.fit(x, y, 8, 1, bounds=(-0.2, None))
    monkeypatch.setattr(budget, "MOST_MATRIX_VALUES", 0)
    model = jl.fit(x, y, 8, 1, bounds=(-0.2, None))
    ours, best = (objective(x, y, each.coef, each.intercept) + 8 * abs(each.coef).sum() for each in (model, exact))
    assert ours == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("alpha, l1_ratio", [(0, 0), (5, 0), (5, 1)])
def test_factors_and_bounds(classes, alpha, l1_ratio):
    x, y = generated(400, 5, classes, strength=3)
    factors, lower, upper = (
        np.array([0, 1, 2, 1, 9]),
        np.array([-np.inf, 0, 0.1, -0.05, 0]),
        np.array([np.inf, np.inf, 0.2, 0.05, 0]),
    )
    model = jl.fit(x, y, alpha, l1_ratio, penalty_factors=factors if alpha else None, bounds=(lower, upper))
    assert ((lower <= model.coef) & (model.coef <= upper)).all()
    assert kkt_violation(x, y, model.coef, model.intercept, alpha, l1_ratio, factors, lower, upper) < 1e-4


def test_a_sign_is_fixed_by_name():
    x, y = generated(strength=3)
    negative = "abcd"[newton(x, y)[0].argmin()]
    model = jl.fit(pd.DataFrame(x, columns=list("abcd")), y, bounds={negative: (0, None)})
    assert model.coef["abcd".index(negative)] == 0
    assert model.summary().table.p_value.isna().all()


@pytest.mark.parametrize("name", ["SAheart_lasso", "SAheart_elastic_net"])
def test_paths_match_glmnet(name, real_data):
    frame, r = pd.read_csv(real_data / "SAheart.data"), R[name]
    path = jl.fit_path(frame[r["columns"]], frame.chd, r["alphas"], r["l1_ratio"])
    assert_allclose(path.coef, r["coef"], rtol=1e-6, atol=1e-9)
    assert_allclose(path.intercept, r["intercept"], rtol=1e-6)
    assert ((path.coef == 0) == (np.array(r["coef"]) == 0)).all()


@pytest.mark.parametrize("shape", [(300, 6, 2), (300, 6, 3), (4000, 150, 2), (80, 900, 2)])
@pytest.mark.parametrize("exempt", [0, 1])
def test_the_automatic_grid_starts_where_the_first_column_enters(shape, exempt):
    x, y = generated(*shape, strength=3)
    factors = (np.arange(shape[1]) >= exempt) * 1.0
    path = jl.fit_path(x, y, 12, min_ratio=0.05, penalty_factors=factors)
    assert path.converged.all()
    assert not path.coef[0][..., exempt:].any()
    assert jl.fit(x, y, path.alphas[0] * 0.999, 1, penalty_factors=factors).coef[..., exempt:].any()
    for alpha, coef, intercept in zip(path.alphas, path.coef, path.intercept):
        assert kkt_violation(x, y, coef, intercept, alpha, 1, factors) < 5e-3 * alpha


def test_a_ridge_path_keeps_the_order_given():
    x, y = generated()
    alphas = [1, 0, 100, 1]
    assert_allclose(jl.fit_path(x, y, alphas, 0).coef, [newton(x, y, alpha)[0] for alpha in alphas], atol=1e-7)


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("classes", [2, 3, 4])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_full_sets_of_dummies_take_few_sweeps_and_pivots(convert, classes, l1_ratio, monkeypatch):
    solves, solve = [], proximal.Matrix.solve
    monkeypatch.setattr(proximal.Matrix, "solve", lambda *args: solves.append(1) or solve(*args))
    monkeypatch.setattr(square_root, "_continue_with_roots", lambda *_: pytest.fail("took the slow method"))
    rng = np.random.default_rng(classes)
    x = np.hstack([np.eye(levels)[rng.integers(levels, size=500)] for levels in (2, 3, 4, 6)])
    y = (x @ rng.normal(size=(15, classes)) + rng.gumbel(size=(500, classes))).argmax(1)
    for alpha in (0.01, 1):
        model = jl.fit(convert(x), y, alpha, l1_ratio)
        assert model.converged
        assert model.statistics.sweeps <= 15
        assert kkt_violation(x, y, model.coef, model.intercept, alpha, l1_ratio) < 2e-3 * alpha
    assert 0 < len(solves) < 300
    path = jl.fit_path(convert(x), y, 10, l1_ratio)
    assert path.converged.all()
    for alpha, coef, intercept in zip(path.alphas, path.coef, path.intercept):
        assert kkt_violation(x, y, coef, intercept, alpha, l1_ratio) < 2e-3 * alpha


@pytest.mark.parametrize("ratio", [1.01, 1.001, 1.0001])
def test_without_a_matrix_near_twins_do_not_hide_the_gap(ratio, monkeypatch):
    monkeypatch.setattr(budget, "MOST_MATRIX_VALUES", 0)
    monkeypatch.setattr(proximal, "newton_landing", lambda *_: pytest.fail("used a matrix"))
    x, y = generated(400, 1, strength=10)
    model = jl.fit(np.hstack([x, ratio * x]), y, 10, 1, intercept=False)
    # The larger twin does the same for less penalty, so the optimum uses it alone.
    best = minimize_scalar(lambda coef: objective(ratio * x, y, np.array([coef]), 0) + 10 * abs(coef))
    assert model.converged
    assert abs(best.x) > 0.1
    assert objective(np.hstack([x, ratio * x]), y, model.coef, 0) + 10 * abs(model.coef).sum() < best.fun * (1 + 1e-6)


@pytest.mark.parametrize("alpha", [0.1, 10])
@pytest.mark.parametrize("shape", [(200, 690), (80, 2000), (200, 150)])
def test_wide_unscaled_columns_take_few_pivots(shape, alpha, monkeypatch):
    solves, solve = [], proximal.Matrix.solve
    monkeypatch.setattr(proximal.Matrix, "solve", lambda *args: solves.append(1) or solve(*args))
    monkeypatch.setattr(square_root, "_continue_with_roots", lambda *_: pytest.fail("took the slow method"))
    x, y = generated(*shape, strength=3)
    x = np.exp(x / x.std(0)) * np.geomspace(1, 8000, shape[1])
    model = jl.fit(x, y, alpha, 1)
    assert model.converged
    assert kkt_violation(x, y, model.coef, model.intercept, alpha, 1) < 2e-3 * alpha
    assert 0 < len(solves) < 600


def test_a_factor_serves_fewer_coordinates(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 120)) * np.geomspace(1e-4, 1e4, 120)
    matrix, slope, order = x.T @ x, x.T @ rng.normal(size=300), rng.permutation(120)
    model = proximal.Matrix(matrix)
    model.solve(order, slope[order])
    monkeypatch.setattr(proximal, "Inverse", lambda *_, **__: pytest.fail("factored again"))
    for left_out in (0, 1, 10):
        moving = np.sort(order[left_out:])
        expected = np.linalg.solve(matrix[np.ix_(moving, moving)], slope[moving])
        assert_allclose(model.solve(moving, slope[moving]), expected, rtol=1e-8)
