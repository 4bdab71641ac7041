import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit

import jaxlogreg as jl
from jaxlogreg.solvers import budget, minimise, square_root, step
from jaxlogreg.solvers.penalties import Point
from jaxlogreg.solvers.search import Proposal
from jaxlogreg.solvers.stopping import Goal
from tests.oracle import T_ERROR, T_ESTIMATE, TX, TY, excess, generated, loss_gradient, newton


def estimates(model):
    return np.append(model.intercept, model.coef)


@pytest.mark.parametrize("scale, shift", [(1, 0), (1e6, 0), (1e-6, 0), (1e100, 0), (1e-100, 0), (1, 1e8), (1, 2**24)])
def test_t_at_any_scale_and_offset(scale, shift):
    x = TX * scale + shift
    model = jl.fit(x, TY)
    assert model.converged
    assert_allclose(model.predict_proba(x)[:, 1], np.repeat([0.25, 0.75], 4), atol=2e-8)
    assert_allclose(model.coef * scale, T_ESTIMATE[1], rtol=1e-12)
    assert_allclose(model.summary().table.std_error.iloc[1] * scale, T_ERROR[1], rtol=1e-7)


@pytest.mark.parametrize("alpha", [0, 1])
def test_a_million_float32_rows_far_from_zero(alpha):
    model = jl.fit(np.tile(TX + 1000, (125_000, 1)).astype(np.float32), np.tile(TY, 125_000), alpha)
    assert model.converged
    assert_allclose(model.coef, T_ESTIMATE[1], atol=1e-4)


def test_very_rare_events():
    model = jl.fit([[0], [0], [1], [1]], [1, 0, 1, 0], weights=[10, 999_990, 20, 999_980])
    assert_allclose(estimates(model), [-11.5129155, 0.6931572], atol=1e-7)


def test_closed_forms():
    assert_allclose(estimates(jl.fit(TX, TY, alpha=1)), [-0.3343602, 0.6687204], atol=1e-7)
    assert_allclose(jl.fit(TX, TY, offset=TX[:, 0]).coef, 1.1972246, atol=1e-7)
    assert_allclose(jl.fit(TX, TY, intercept=False).coef, np.log(3))
    assert_allclose(jl.fit(np.empty((8, 0)), [0] * 6 + [1] * 2).intercept, -np.log(3))
    three = jl.fit(TX, list("aabcabcc"))
    assert_allclose(three.coef[1:] - three.coef[0], np.log([[2], [4]]))
    assert_allclose(three.coef.sum(0), 0, atol=1e-12)


@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("trap", ["sorted", "rare column", "rare events", "outlier", "outliers in the sample"])
def test_what_a_sample_misses_changes_only_the_speed(trap, alpha):
    x, y = generated(120_000, 6, raw=True)
    if trap == "sorted":
        x, y = x[np.argsort(y)], np.sort(y)
    elif trap == "rare column":
        x[:, 2] = 0
        x[5000:5020, 2], y[5000:5020] = 1, np.arange(20) % 4 == 0
    elif trap == "rare events":
        y[np.flatnonzero(y)[40:]] = 0
    else:
        rows = np.s_[777] if trap == "outlier" else np.s_[::300]
        x[rows, 0], y[rows] = 999_999_999, newton(x[:5000], y[:5000])[0][0] > 0
    model = jl.fit(x, y, alpha)
    assert model.converged
    assert excess(model, x, y, alpha) < 1e-8


@pytest.mark.parametrize("seed", range(24))
def test_random_problems_reach_the_optimum(seed):
    rng = np.random.default_rng(seed)
    rows, columns, classes = rng.choice([40, 400, 4000]), rng.choice([1, 5, 60]), rng.choice([2, 2, 4])
    x, y = generated(rows, columns, classes, seed, raw=seed % 2, strength=rng.choice([0.3, 3, 30]))
    y = np.unique(y, return_inverse=True)[1]
    x = x * rng.lognormal(0, seed % 3, (rows, 1))
    options = {"weights": rng.lognormal(0, 2, rows)} if seed % 4 == 1 else {}
    alpha, dtype = 10 ** rng.uniform(-3, 3), np.float32 if seed % 5 == 0 else np.float64
    model = jl.fit(x.astype(dtype), y, alpha, **options)
    assert model.converged
    assert excess(model, x.astype(dtype).astype(float), y, alpha, **options) < (1e-6 if dtype is np.float32 else 1e-8)


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("matrix_values", [0, 21**2])
def test_the_cheap_curvatures_reach_it_too(classes, matrix_values, monkeypatch):
    monkeypatch.setattr(budget, "MOST_MATRIX_VALUES", matrix_values)
    x, y = generated(2000, 20, classes, raw=True)
    assert excess(jl.fit(x, y, 1), x, y, 1) < 1e-8


@pytest.mark.parametrize("classes", [2, 3])
def test_more_columns_than_rows(classes):
    x, y = generated(60, 260, classes, raw=True)
    model = jl.fit(x, y, 10)
    assert model.converged
    assert excess(model, x, y, 10) < 1e-8


@pytest.mark.parametrize("shape", [(3000, 30, 300), (3000, 20_000, 2)])
def test_where_no_hessian_fits(shape):
    x, y = (
        generated(*shape)
        if shape[2] > 2
        else (sparse.random_array(shape[:2], density=0.002, rng=0), np.arange(3000) % 2)
    )
    y = np.unique(y, return_inverse=True)[1]
    model = jl.fit(x, y, 1)
    gradient = loss_gradient(x, y, model.coef, model.intercept)[0] + model.coef
    assert model.converged
    assert (gradient**2).sum() / 2 < 1e-8 * model.summary().deviance  # bounds the gap, as alpha is 1


@pytest.fixture
def dear_matrices(monkeypatch):
    """A narrow table then starts as a wide one would, on the diagonal."""
    for name in ("_full", "_kronecker"):
        monkeypatch.setattr(budget.Budget, name, lambda self, rows: 100 * self.sweep + rows)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("dependence", ["low rank", "other units", "two timestamps"])
def test_a_diagonal_is_not_fooled_by_dependent_columns(dependence, classes, convert, dear_matrices):
    rng = np.random.default_rng(0)
    x, y = generated(2000, 40, classes)
    if dependence == "low rank":
        x = x[:, :5] @ rng.normal(size=(5, 40)) * 10 ** rng.uniform(-1, 3, 40)
    elif dependence == "other units":
        x[:, -5:] = 1e4 * x[:, :5]
    else:
        x[:, -1] = 1e7 * rng.normal(size=2000)
        x[:, 0] = x[:, -1] + 10 * x[:, 0]
    model = jl.fit(convert(x), y, 0.1)
    assert model.converged
    assert excess(model, x, y, 0.1) < 1e-8


def test_directions_that_the_columns_share_cost_few_sweeps(dear_matrices):
    rng = np.random.default_rng(0)
    x, y = generated(3000, 100)
    x += rng.normal(size=(3000, 4)) @ rng.normal(size=(4, 100)) * 3
    model = jl.fit(x, y, 10)
    assert excess(model, x, y, 10) < 1e-8
    assert model.statistics.sweeps < 25


def test_nearly_dependent_float32_columns():
    x, y = generated(150_000, 4)
    x[:, 1] = x[:, 0] + 1e-5 * x[:, 1]
    x = x.astype(np.float32)
    assert excess(jl.fit(x, y, 1e-9), x.astype(float), y, 1e-9) < 1e-6


def test_a_raw_cubic_in_years():
    rng = np.random.default_rng(0)
    year = rng.integers(1990, 2021, 3000).astype(float)
    y = rng.random(3000) < expit(np.sin((year - 2000) / 6))
    raw, tidy = (t[:, None] ** [1, 2, 3] for t in (year, year - 2005))
    assert_allclose(jl.fit(raw, y).predict_proba(raw), jl.fit(tidy, y).predict_proba(tidy), atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_rescaling_shuffling_and_repeating(classes, seed):
    rng = np.random.default_rng(seed)
    x, y = generated(classes=classes, seed=seed)
    scale, order, copies = 10 ** rng.uniform(-6, 6, 4), rng.permutation(300), rng.integers(0, 4, 300)
    coef = jl.fit(x, y).coef
    assert_allclose(jl.fit((x + 100) * scale, y).coef * scale, coef, atol=1e-9)
    assert_allclose(jl.fit(x[order], y[order]).coef, coef, atol=1e-10)
    for alpha in (0, 2):
        repeated = jl.fit(np.repeat(x, copies, axis=0), np.repeat(y, copies), alpha)
        assert_allclose(jl.fit(x, y, alpha, weights=copies).coef, repeated.coef, atol=1e-8)


def test_class_weights_are_row_weights():
    x, y = generated(classes=3)
    balanced = len(y) / 3 / np.bincount(y)
    assert excess(jl.fit(x, y, 1, class_weight="balanced"), x, y, 1, weights=balanced[y]) < 1e-12
    assert excess(jl.fit(x, y, 1, class_weight={2: 5}), x, y, 1, weights=np.where(y == 2, 5, 1)) < 1e-12


def test_stopping_short_is_reported(monkeypatch):
    monkeypatch.setattr(minimise, "MOST_NEWTON_STEPS", 2)
    monkeypatch.setattr(square_root, "MOST_STEPS", 1)
    with pytest.warns(jl.ConvergenceWarning, match="3 sweeps"):
        assert not jl.fit(*generated(), 1).converged


@pytest.mark.parametrize(
    "shape, size", [((100, 5, 3), 1e8), ((100, 150, 3), 1e6), ((8000, 10, 3), 1e8), ((30_000, 10, 2), 1e12)]
)
def test_an_outlier_cannot_hide_the_gap(shape, size):
    x, y = generated(*shape)
    x[5, 0], x[6, 1] = size, -size
    model = jl.fit(x, y, 1)
    assert model.converged
    assert excess(model, x, y, 1) < 1e-8


@pytest.mark.parametrize("gaps, stops", [([1e-4, 1e-6, 2e-9], True), ([3e-5, 8e-8, 2e-9], False)])
def test_newton_steps_that_slow_down_do_not_end_a_fit(gaps, stops):
    """The second are from a fit whose outlier was saturating. It was still 2e-5 above its optimum."""
    state = step.begin(Point(np.zeros((1, 1)), np.ones(1), np.zeros((1, 1))))
    for gap in gaps:
        assert state.verdict.running
        proposal = Proposal(np.zeros((1, 1)), np.float64(-2 * gap), np.float64(gap))
        state = step.aim(state, proposal, Goal(tolerance=1e-10, promise=1e-9, noise=1e-14), exact=True)
    assert state.verdict.converged == stops
