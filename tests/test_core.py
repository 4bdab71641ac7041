import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax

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


def softmax_sample(shape=(30, 3), classes=4, scale=1.0, bias=True, dtype=np.float64):
    rng = np.random.default_rng(shape)
    weights, biases = (scale * rng.normal(size=size).astype(dtype) for size in ((shape[-1], classes), classes))
    params = jl.Params(weights, biases if bias else None)
    return params, rng.normal(size=shape).astype(dtype), rng.integers(0, classes, shape[:-1])


@pytest.mark.parametrize("dtype, tolerance", [(np.float32, 1e-4), (np.float64, 1e-12)])
@pytest.mark.parametrize("shape, classes, bias", [((1, 1), 2, True), ((30, 3), 3, False), ((200, 17), 10, True)])
def test_the_softmax_gradient_equals_autodiff(dtype, tolerance, shape, classes, bias):
    with jax.enable_x64(dtype is np.float64):
        for scale in (0, 0.1, 1, 10, 1000):
            sample = softmax_sample(shape, classes, scale, bias, dtype)
            analytic, automatic = jl.gradient(*sample), jax.grad(jl.log_loss)(*sample)
            for ours, theirs in zip(jax.tree.leaves(analytic), jax.tree.leaves(automatic), strict=True):
                assert (ours.dtype, ours.shape) == (dtype, theirs.shape)
                assert_allclose(ours, theirs, atol=tolerance)


@pytest.mark.parametrize("scale", [1, 1000])
def test_softmax_values_match_scipy(scale):
    params, x, y = softmax_sample(scale=scale)
    log_p = log_softmax(x @ params.weights + params.bias, axis=1)
    with jax.enable_x64():
        assert_allclose(jl.forward(params, x), np.exp(log_p), atol=1e-12)
        assert_allclose(jl.log_loss(params, x, y), -log_p[np.arange(30), y].mean())
        assert jl.classify(params, x).tolist() == log_p.argmax(1).tolist()
        assert_allclose(jl.accuracy(params, x, y), np.mean(log_p.argmax(1) == y))


@pytest.mark.parametrize("binary", [True, False])
def test_any_leading_axes(binary):
    params, x, y = softmax_sample((2, 5, 3))
    if binary:
        params, y = jl.Params(params.weights[:, 0], 0.5), y % 2
    z = x @ params.weights + params.bias
    expected = 1 / (1 + np.exp(-z)) if binary else np.exp(log_softmax(z, -1))
    assert_allclose(jl.forward(params, x), expected, rtol=1e-5)
    assert_allclose(jl.forward(params, x[0, 0]), expected[0, 0], rtol=1e-5)
    assert_allclose(jax.vmap(jl.forward, (None, 0))(params, x[0]), expected[0], rtol=1e-5)
    assert jl.classify(params, x).shape == (2, 5)
    assert_allclose(jl.gradient(params, x, y).weights, jax.grad(jl.log_loss)(params, x, y).weights, atol=1e-6)
    by_row, automatic = (jax.vmap(f, (None, 0, 0))(params, x[0], y[0]) for f in (jl.gradient, jax.grad(jl.log_loss)))
    assert_allclose(by_row.weights, automatic.weights, atol=1e-6)


def test_lists_and_frames_are_taken():
    params, frame = jl.Params([2, 0], -1), pd.DataFrame({"a": [0, 1], "b": [True, False]})
    for x, y in ((frame, pd.Series([False, True])), ([[0, 1], [1, 0]], [0, 1])):
        assert_allclose(jl.log_loss(params, x=x, y=y), np.log1p(np.exp(-1)), rtol=1e-6)
        assert jl.accuracy(params, x, y) == 1
    assert jl.forward(jl.Params([[1, 1]]), [2]).tolist() == [0.5, 0.5]
    assert jl.sigmoid([0, 0]).tolist() == [0.5, 0.5]
    assert_allclose(jax.grad(lambda w: jl.forward(jl.Params([w, 0.0]), [3.0, 1.0]))(0.0), 0.75)


BINARY, THREE = jl.Params([1.0]), jl.Params([[1.0, 2.0, 3.0]])


@pytest.mark.parametrize("function", [jl.log_loss, jl.gradient, jl.accuracy])
@pytest.mark.parametrize(
    "params, y, message",
    [
        (BINARY, [-1, 1, 1], "row 0 is -1. Recode it, as in y == 1"),
        (BINARY, jax.device_put(np.array([1, 2, 2])), "row 1 is 2. Recode it, as in y == 2"),
        (BINARY, [0, 1, 2], r"For 3 classes, use weights of shape \(d, 3\)"),
        (BINARY, ["no", "yes", "no"], "Recode text"),
        (BINARY, [0, np.nan, 1], "NaN at row 1"),
        (THREE, [1, 2, 3], "0 to 2, but row 2 is 3.*np.unique"),
        (THREE, [0, 0.5, 1], "classes, not amounts"),
        (THREE, np.eye(3), "argmax"),
        (jl.Params([[1.0, 2.0, 3.0]], 0.0), [0, 1, 2], r"bias must be of shape \(3,\)"),
        (jl.Params([1.0], np.ones(3)), [0, 1, 1], "bias must be a number"),
        (([1.0], 0.0), [0, 1, 1], "must be a Params"),
    ],
)
def test_slips_are_named(function, params, y, message):
    with pytest.raises(ValueError, match=message):
        function(params, [[0.0], [1.0], [2.0]], y)


def test_wrong_labels_never_give_a_number_under_jit():
    x, y = np.ones((2, 1)), np.array([-1, 1])
    for params in (BINARY, THREE):
        for function in (jl.log_loss, jl.gradient, jl.accuracy):
            assert np.isnan(jax.tree.leaves(jax.jit(function)(params, x, y))[0]).all()
    for known in (y, jnp.asarray(y)):
        with pytest.raises(ValueError, match="Recode"):
            jax.jit(jax.grad(lambda w, known=known: jl.log_loss(jl.Params(w), x, known)))(np.ones(1))


def test_a_probability_as_a_label_has_a_loss_but_no_accuracy():
    assert_allclose(jl.log_loss(BINARY, [[1.0]], [0.25]), np.log1p(np.e) - 0.25, rtol=1e-6)
    with pytest.raises(ValueError, match="threshold"):
        jl.accuracy(BINARY, [[1.0]], [0.25])


def test_a_row_with_a_gap_is_not_given_a_label():
    params, rows = jl.Params([1.0, 2.0], 0.0), pd.DataFrame({"a": [1.0, 2.0], "b": [1.0, np.nan]})
    for call in (lambda: jl.classify(params, rows), lambda: jl.accuracy(params, rows, [1, 0])):
        with pytest.raises(ValueError, match="NaN at row 1, column 1"):
            call()
    assert np.isnan(jl.forward(params, rows)).tolist() == [False, True]


@pytest.mark.parametrize("weights, x, remedy", [((10, 64), (5, 64), r"\.T"), ((64, 10), (5, 8, 8), r"\(-1, 64\)")])
def test_a_wrong_layout_is_told_its_remedy(weights, x, remedy):
    with pytest.raises(ValueError, match=remedy):
        jl.forward(jl.Params(np.zeros(weights)), np.zeros(x))


def test_labels_in_another_order_than_their_rows_are_refused():
    x, y = pd.DataFrame({"a": [-1.0, 1.0]}), pd.Series([0, 1])
    params = jl.Params([1.0], 0.0)
    for call in (
        lambda y: jl.accuracy(params, x, y),
        lambda y: jl.train(x, y, 1).accuracy[-1],
        lambda y: jl.train(x, [0, 1], 1, validation=(x, y)).validation_accuracy[-1],
    ):
        assert call(y) == 1
        with pytest.raises(ValueError, match="same index labels in different orders"):
            call(y[::-1])
