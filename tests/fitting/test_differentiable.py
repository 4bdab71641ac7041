import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

import jaxlogreg as jl
from tests.oracle import TX, TY, generated, newton


@pytest.mark.parametrize("x64, tolerance", [(True, 1e-9), (False, 2e-4)])
def test_vmap_over_alphas_matches_newton(x64, tolerance):
    x, y = generated(raw=True)
    with jax.enable_x64(x64):
        params = jax.jit(jax.vmap(jl.solve, (None, None, 0)))(x, y, jnp.array([0.0, 1, 100]))
    for weights, bias, alpha in zip(*map(np.asarray, params), [0, 1, 100]):
        assert_allclose(np.append(weights, bias), np.append(*newton(x, y, alpha)), rtol=tolerance)


@pytest.mark.parametrize("intercept", [True, False])
def test_gradients_match_finite_differences(intercept):
    x, y = generated(40, 3)
    x[0] = 0  # without an intercept, a logit of exactly 0
    with jax.enable_x64():
        weights = jnp.linspace(0.5, 2, 40)
        fit = jax.jit(lambda x, alpha, weights: jl.solve(x, y, alpha, weights, intercept))
        check_grads(fit, (jnp.asarray(x), 0.7, weights), order=1, atol=1e-6, rtol=1e-6)


def test_bad_values_give_nan():
    x, y = generated()
    assert np.isnan(jl.solve(x + 1e4, y, 1.0, intercept=False).weights).all()  # beyond float32
    assert np.isnan(jax.jit(jl.solve)(TX, 2 * TY - 1, 1.0).weights).all()
    assert np.isnan(jl.solve(TX * np.nan, TY, 1.0).weights).all()
    assert_allclose(jl.solve(TX, TY, 1.0).weights, 0.6687204, rtol=1e-5)


def three_classes(rows=120):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 3))
    return x * [1, 10, 0.1] + 2, (x + rng.gumbel(size=x.shape)).argmax(1)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("x64, tolerance", [(True, 1e-7), (False, 2e-3)])
def test_many_classes_match_scikit_learn(intercept, x64, tolerance):
    x, y = three_classes()
    for alpha in (0.0, 2.0):
        with jax.enable_x64(x64):
            params = jax.device_get(jl.solve(x, y, alpha, intercept=intercept, classes=3))
        peer = LogisticRegression(C=1 / alpha if alpha else np.inf, fit_intercept=intercept, tol=1e-12)
        peer.set_params(solver="newton-cholesky").fit(x, y)
        assert_allclose(params.weights, (peer.coef_ - peer.coef_.mean(0)).T, atol=tolerance)
        if intercept:
            assert_allclose(params.bias, peer.intercept_ - peer.intercept_.mean(), atol=10 * tolerance)


def test_gradients_through_many_classes_match_finite_differences():
    x, y = three_classes(40)
    with jax.enable_x64():
        fit = jax.jit(lambda x, alpha, weights: jl.solve(x, y, alpha, weights, classes=3))
        check_grads(fit, (jnp.asarray(x), 0.7, jnp.linspace(0.5, 2, 40)), order=1, atol=1e-5, rtol=1e-5)


def test_known_labels_are_checked_and_lists_are_taken():
    with pytest.raises(ValueError, match="as in y == 1"):
        jl.solve(TX, 2 * TY - 1)
    with pytest.raises(ValueError, match="pass classes=3"):
        jl.solve(*three_classes())
    assert_allclose(jl.solve(TX.tolist(), TY.tolist()).weights, 0.6687204, rtol=1e-5)
