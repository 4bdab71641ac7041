import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from numpy.testing import assert_allclose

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
    assert np.isnan(jl.solve(TX, 2 * TY - 1, 1.0).weights).all()
    assert np.isnan(jl.solve(TX * np.nan, TY, 1.0).weights).all()
    assert_allclose(jl.solve(TX, TY, 1.0).weights, 0.6687204, rtol=1e-5)
