import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxlogreg as jl


@pytest.mark.parametrize("dtype, tolerance", [(np.float32, 2e-5), (np.float64, 1e-13)])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(1, 1), (30, 3), (200, 17)])
def test_gradient_equals_autodiff(dtype, tolerance, bias, shape):
    rng = np.random.default_rng(shape)
    with jax.enable_x64(dtype is np.float64):
        for scale in (0, 0.1, 1, 10, 1000):  # logits of exactly 0, up to saturation
            x, y = rng.normal(size=shape).astype(dtype), rng.integers(0, 2, shape[0]).astype(dtype)
            params = jl.Params((scale * rng.normal(size=shape[1])).astype(dtype), dtype(scale) if bias else None)
            analytic, automatic = jl.gradient(params, x, y), jax.grad(jl.log_loss)(params, x, y)
            assert jax.tree.structure(analytic) == jax.tree.structure(automatic)
            for ours, theirs in zip(jax.tree.leaves(analytic), jax.tree.leaves(automatic)):
                assert ours.dtype == dtype
                assert_allclose(ours, theirs, atol=tolerance)


def test_values_match_the_textbook_formulas():
    x, y = np.array([[1.0, 2], [0, 0], [-3, 1]]), np.array([1, 1, 0])
    params = jl.Params(np.array([0.5, 0.25]), 0.0)
    p = 1 / (1 + np.exp(-x @ params.weights))
    assert_allclose(jl.forward(params, x), p, rtol=1e-6)
    assert_allclose(jl.log_loss(params, x, y), -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p)), rtol=1e-6)
    assert jl.classify(params, x).tolist() == [1, 0, 0]  # exactly 0.5 is not above 0.5
    assert_allclose(jl.accuracy(params, x, y), 2 / 3, rtol=1e-6)
    assert jl.sigmoid(0) == 0.5


def test_extreme_logits_stay_finite():
    x, params = np.array([[1000.0], [-1000.0]]), jl.Params(np.ones(1))
    assert jl.log_loss(params, x, np.array([0, 1])) == 1000
    assert jl.log_loss(params, x, np.array([1, 0])) == 0
    assert jl.gradient(params, x, np.array([0, 1])).weights == 1000
    assert jl.forward(params, x).tolist() == [1, 0]


def test_vmap_works_through_the_core():
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=(300, 4)), rng.integers(0, 2, 300), rng.normal(size=(3, 4))
    together = jax.vmap(jl.log_loss, (0, None, None))(jl.Params(weights), x, y)
    assert_allclose(together, [jl.log_loss(jl.Params(w), x, y) for w in weights], rtol=1e-6)


@pytest.mark.parametrize("function", [jl.log_loss, jl.gradient, jl.accuracy])
def test_shapes_that_would_broadcast_are_refused(function):
    with pytest.raises(ValueError, match="one label for each row"):
        function(jl.Params(jnp.ones(2)), jnp.ones((3, 2)), jnp.ones((3, 1)))
    with pytest.raises(ValueError, match="weights"):
        function(jl.Params(jnp.ones((2, 1))), jnp.ones((3, 2)), jnp.ones(3))
