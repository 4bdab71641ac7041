"""A fitted model, handed to the textbook core."""

import jax
import numpy as np
import pytest
from scipy.special import expit, softmax

import jaxlogreg as jl

RANDOM = np.random.default_rng(0)
X, LABELS = RANDOM.normal(size=(200, 4)), RANDOM.integers(3, size=200)


@pytest.mark.parametrize("intercept", [True, False])
def test_two_classes(intercept):
    model = jl.fit(X, LABELS == 0, intercept=intercept)
    weights, bias = model.params
    assert weights.shape == (4,) and weights.dtype == np.float64 and (bias is not None) == intercept
    np.testing.assert_allclose(expit(X @ weights + (bias or 0)), model.predict_proba(X)[:, 1], rtol=1e-12)
    np.testing.assert_allclose(jax.jit(jl.forward)(model.params, X), model.predict_proba(X)[:, 1], rtol=1e-5)


def test_many_classes():
    model = jl.fit(X, LABELS)
    weights, bias = model.params
    assert (weights.shape, bias.shape) == ((4, 3), (3,))
    np.testing.assert_allclose(softmax(X @ weights + bias, axis=1), model.predict_proba(X), rtol=1e-12)


def test_another_link_is_refused():
    model = jl.fit(X, LABELS == 0, link="probit")
    with pytest.raises(ValueError, match="probit"):
        _ = model.params
