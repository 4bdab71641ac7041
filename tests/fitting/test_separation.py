"""Which coefficients are unbounded, and which way, against linear programming."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import jaxlogreg as jl
from jaxlogreg.fitting import batches, estimate
from jaxlogreg.solvers import separation, unbounded, wide_separation
from tests.oracle import T_ESTIMATE, TX, TY, Textbook, generated, is_separated, limits_under_separation, newton


def quiet_fit(*args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", jl.SeparationWarning)
        return jl.fit(*args, **options)


def limits(model):
    """As `limits_under_separation` gives them."""
    estimates = model.summary().table.estimate.to_numpy()
    return np.where(np.isfinite(estimates), 0, estimates)


@pytest.mark.parametrize("rows, columns", [(3, [1]), (3, [0, 1]), (100, [1])])
@pytest.mark.parametrize("classes", [2, 4])
def test_sentinel_codes_are_not_separation(classes, rows, columns):
    for seed in range(25):
        rng = np.random.default_rng(seed)
        x, y = rng.normal(size=(500, 3)), rng.integers(classes, size=500)
        assert seed or not is_separated(x[rows:], y[rows:])
        x[:rows, columns] = 99999999
        model = jl.fit(x, y)
        assert (model.separated, model.aliased, model.converged) == ([], [], True), seed


def test_a_sentinel_code_in_a_column_of_zeros_and_ones_is_not_separation():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x, y = rng.normal(size=(500, 3)), rng.integers(4, size=500)
        x[:, 1] = x[:, 1] > 1.3
        x[:3, 1] = 99999999
        assert jl.fit(x, y).separated == [], seed


@pytest.mark.parametrize("options", [{"alpha": 1}, {"cov": "model"}, {"cov": "HC0"}], ids=str)
@pytest.mark.parametrize("code", [99999999, 1e10, 1e12])
def test_classes_that_a_sentinel_code_ties_together(code, options):
    """A larger code changes the answer by about the reciprocal of the smaller, which the oracle can still resolve."""
    rng = np.random.default_rng(2)
    x, y = rng.normal(size=(500, 3)), rng.integers(4, size=500)
    x[:2, 1], y[:2] = 1e5, [1, 2]
    x[:, 1] += np.isin(y, [1, 2])  # so that those two lead, and their common coefficient is not held at zero
    model = jl.fit(np.where(x >= 1e5, code, x), y, **options)
    assert model.converged
    assert_allclose(model.coef, newton(x, y, options.get("alpha", 0))[0], atol=1e-3)
    if "cov" in options:
        assert_allclose(np.sqrt(model.covariance.diagonal()), Textbook(x, y).errors(options["cov"]), atol=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_sentinel_codes_do_not_hide_separation(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(500, 3)), rng.integers(4, size=500)
    x[:, 2] = (y == 2) & (rng.random(500) < 0.1)
    x[:3, 1] = 99999999
    assert quiet_fit(x, y).separated == ["x2"]


@pytest.mark.parametrize("label", [0, 1])
def test_a_light_row_is_separated_all_the_same(label):
    x = np.block([[TX, np.zeros((8, 1))], [0, 1]])
    y, weights = np.append(TY, label), np.append(np.full(8, 1e9), 1e-4)
    with pytest.warns(jl.SeparationWarning, match="x1"):
        model = jl.fit(x, y, weights=weights)
    assert_allclose(model.summary().table.estimate, [*T_ESTIMATE, np.inf if label else -np.inf])
    assert model.predict_proba(x[8:])[0, label] > 1 - 1e-6
    with pytest.warns(jl.SeparationWarning):
        assert jl.fit_many(x, y, weights=np.stack([weights, np.ones(9)])).separated.all()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [2, 3])
def test_limits_agree_with_linear_programming(classes, weighted):
    seen = set()
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x, y = generated(9 * classes, 3, classes, seed, strength=3)
        x = [x, np.round(x), 1.0 * (x > 0.5), np.eye(5)[np.arange(len(y)) % 5, 1:]][seed % 4]
        y = np.unique(y, return_inverse=True)[1]
        model = quiet_fit(x, y, weights=10 ** rng.uniform(-5, 9, len(y)) if weighted else None)
        assert model.converged, seed
        if not model.aliased:
            expected = limits_under_separation(x, y)
            assert_array_equal(limits(model), expected, str(seed))
            seen |= set(map(str, expected))
    assert seen == {"0.0", "inf", "-inf", "nan"}


def test_limits_of_rare_classes_among_many_columns():
    x, y = generated(150, 8, 2, strength=1)
    y[np.argsort(x[:, 0] + x[:, 1])[:4]], y[np.argsort(x[:, 2])[:6]] = 2, 3
    expected = limits_under_separation(x, y)
    assert np.isinf(expected).sum() > 2 and np.isnan(expected).sum() > 2
    assert_array_equal(limits(quiet_fit(x, y)), expected)


def test_the_tightest_margins_prove_the_signs(monkeypatch):
    monkeypatch.setattr(unbounded, "KEPT_VALUES", 400)
    x = np.random.default_rng(0).normal(size=(1000, 4))
    y = (x @ [1, -2, 0, 0.5] > 1).astype(int)
    assert_array_equal(limits(quiet_fit(x, y)), [-np.inf, np.inf, -np.inf, np.nan, np.inf])


@pytest.mark.parametrize("formula", [None, "y ~ g", "y ~ C(g)"])
@pytest.mark.parametrize("flip", [False, True])
def test_a_reference_level_with_one_outcome(formula, flip):
    frame = pd.DataFrame({"g": list("aabbccdd"), "y": (np.arange(8) == 5) ^ flip})
    with pytest.warns(jl.SeparationWarning, match=f"reference level 'a' of .* has {'only' if flip else 'no'} events"):
        model = jl.fit(frame, "y") if formula is None else jl.fit_formula(formula, frame)
    sign = -1 if flip else 1
    assert_array_equal(model.summary().table.estimate, [-sign * np.inf, np.nan, sign * np.inf, np.nan])
    assert "unknown" in str(model.summary())
    assert "aliased" not in str(model.summary())


def test_levels_with_one_outcome_past_the_largest_matrix():
    levels = 8300
    y = np.tile([0, 1, 1], (levels, 1))
    y[[5, 8299]], y[700] = 0, 1
    x = sparse.eye_array(levels, format="csr")[np.repeat(np.arange(levels), 3)][:, 1:]
    with pytest.warns(jl.SeparationWarning):
        model = jl.fit(x, y.ravel(), cov=None)
    assert model.separated == ["x4", "x699", "x8298"]
    assert model.summary().table.estimate[model.separated].tolist() == [-np.inf, np.inf, -np.inf]


@pytest.mark.parametrize("classes", [2, 3])
def test_without_a_matrix_a_category_gets_the_same_limits(classes, monkeypatch):
    calls, find = [], wide_separation.find_wide_separation
    monkeypatch.setattr(estimate, "MOST_COVARIANCE_SIDE", 0)
    monkeypatch.setattr(batches, "MOST_COVARIANCE_SIDE", 0)
    monkeypatch.setattr(wide_separation, "find_wide_separation", lambda *args: calls.append(1) or find(*args))
    codes = np.arange(24) % 6
    for seed in range(15):
        y = np.random.default_rng(seed).permutation(np.maximum(np.arange(24) // 5 - 5 + classes, 0))
        model = quiet_fit(pd.DataFrame({"g": np.array(list("abcdef"))[codes]}), y, cov=None)
        assert_array_equal(limits(model), limits_under_separation(np.eye(6)[codes, 1:], y), str(seed))
    assert len(calls) == 15
    with pytest.warns(jl.SeparationWarning):
        fits = jl.fit_many(TX, TY, weights=[[1] * 8, [1, 1, 1, 1, 0, 1, 1, 1]])
    assert fits.separated.tolist() == [False, True]


def test_a_path_reports_separation():
    x, y = generated()
    x[:, 0] = y * (x[:, 1] > 1)
    for options in ({"alphas": [1, 0]}, {"alphas": 3, "penalty_factors": [0, 1, 1, 1]}):
        with pytest.warns(jl.SeparationWarning):
            jl.fit_path(x, y, **options)


@pytest.mark.parametrize("seed", [15, 31, 63, 71, 83, 151])
def test_light_rows_thrown_far_to_the_wrong_side_come_back(seed):
    """With one dummy for each group, the best model gives each class its share of the group's weight."""
    groups, y = np.arange(27) % 5, generated(27, 3, 3, seed, strength=3)[1]
    x, weights = np.eye(5)[groups, 1:], 10 ** np.random.default_rng(seed).uniform(-5, 9, 27)
    totals = np.eye(5)[groups].T @ (np.eye(3)[y] * weights[:, None])
    shares = totals / totals.sum(1, keepdims=True)
    model = quiet_fit(x, y, weights=weights, cov=None)
    assert model.converged
    assert_allclose(weights @ model.predict_log_proba(x)[np.arange(27), y], weights @ np.log(shares[groups, y]), 1e-8)


def test_a_witness_does_not_rest_on_its_unchecked_last_step(monkeypatch):
    """Rarely, and by rounding, that step undoes the witness. Here it always does."""
    calls, minimise = [], separation.minimise

    def with_a_bad_last_step(*args):
        calls.append(solution := minimise(*args))
        return solution._replace(theta=-solution.theta)

    monkeypatch.setattr(separation, "minimise", with_a_bad_last_step)
    x, y = generated(60)
    x[:, 0] = np.arange(60) == 0  # its one row is too light to move the fit, so a witness has to be found
    model = quiet_fit(x, y, weights=np.where(x[:, 0], 1e-30, 1))
    assert calls
    assert_array_equal(limits(model), limits_under_separation(x, y))


def test_a_separated_fit_that_stops_short_has_its_limits_and_both_warnings(monkeypatch):
    monkeypatch.setattr(estimate, "solve", lambda *args: separation.minimise(*args[:2], 1e-12, most_sweeps=2))
    x, y = generated(60)
    x[:, 0] = y * (x[:, 1] > 0.5)
    with pytest.warns(jl.SeparationWarning), pytest.warns(jl.ConvergenceWarning):
        model = jl.fit(x, y)
    assert_array_equal(limits(model), limits_under_separation(x, y))
