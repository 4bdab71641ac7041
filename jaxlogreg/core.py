"""The textbook model: pure, jit-compiled functions of `x` (n, d) and 0/1 labels `y` (n,)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .runtime.products import matmul
from .runtime.settings import public_jit


class Params(NamedTuple):
    """The model's parameters.

    Args:
        weights: one for each column.
        bias: a number, or None for a model without one.

    Example:
        >>> jl.Params(np.array([2.0]), bias=-1.0)
        Params(weights=array([2.]), bias=-1.0)
    """

    weights: Array | np.ndarray
    bias: Array | np.ndarray | float | None = None


@public_jit
def sigmoid(z: Array) -> Array:
    """1 / (1 + exp(-z)): squeezes any number into a probability.

    Args:
        z: a number, or an array of them.

    Example:
        >>> float(jl.sigmoid(0))
        0.5
    """
    return jax.nn.sigmoid(z * 1.0)  # the product turns integers into floats


@public_jit
def logits(params: Params, x: Array) -> Array:
    """The log-odds of each row."""
    if x.ndim != 2 or x.shape[1:] != jnp.shape(params.weights):
        raise ValueError(f"x must have shape (n, d) and weights (d,); got {x.shape} and {jnp.shape(params.weights)}.")
    z = matmul(x, params.weights)
    return z if params.bias is None else z + params.bias


@public_jit
def forward(params: Params, x: Array) -> Array:
    """The probability that each row's label is 1.

    Args:
        params: the weights (d,) and the bias.
        x: (n, d) inputs.

    Example:
        >>> params, x = jl.Params(np.array([2.0]), -1.0), np.array([[0.0], [1.0]])
        >>> print(jl.forward(params, x))
        [0.268... 0.731...]
    """
    return sigmoid(logits(params, x))


@public_jit
def classify(params: Params, x: Array) -> Array:
    """1 where the probability exceeds 0.5, that is, where the logit is positive; else 0.

    Args:
        params: the weights (d,) and the bias.
        x: (n, d) inputs.

    Example:
        >>> params, x = jl.Params(np.array([2.0]), -1.0), np.array([[0.0], [1.0]])
        >>> print(jl.classify(params, x))
        [0 1]
    """
    return (logits(params, x) > 0).astype(int)


@public_jit
def accuracy(params: Params, x: Array, y: Array) -> Array:
    """The share of rows classified correctly.

    Args:
        params: the weights (d,) and the bias.
        x: (n, d) inputs.
        y: (n,) labels, each 0 or 1.

    Example:
        >>> params, x = jl.Params(np.array([2.0]), -1.0), np.array([[0.0], [1.0]])
        >>> float(jl.accuracy(params, x, np.array([1, 1])))
        0.5
    """
    z = logits(params, x)
    return jnp.mean((z > 0) == _one_per_row(y, x), dtype=jnp.result_type(z, 1.0))


@public_jit
def log_loss(params: Params, x: Array, y: Array) -> Array:
    """The mean of -y log(p) - (1 - y) log(1 - p).

    In terms of the logit that is log(1 + exp(z)) - y z, which stays finite when p rounds to 0 or 1.

    Args:
        params: the weights (d,) and the bias.
        x: (n, d) inputs.
        y: (n,) labels, each 0 or 1.

    Example:
        >>> params, x = jl.Params(np.array([2.0]), -1.0), np.array([[0.0], [1.0]])
        >>> print(jl.log_loss(params, x, np.array([0, 1])))
        0.313...
    """
    z = logits(params, x)
    return jnp.mean(jax.nn.softplus(z) - _one_per_row(y, x) * z)


@public_jit
def gradient(params: Params, x: Array, y: Array) -> Params:
    """The gradient of `log_loss`: x'(p - y) / n. The bias is the weight of a column of ones.

    Args:
        params: the weights (d,) and the bias.
        x: (n, d) inputs.
        y: (n,) labels, each 0 or 1.

    Returns:
        The slope for each weight and for the bias, in the shape of `params`.

    Example:
        >>> params, x = jl.Params(np.array([2.0]), -1.0), np.array([[0.0], [1.0]])
        >>> print(jl.gradient(params, x, np.array([0, 1])).weights)
        [-0.134...]
    """
    error = forward(params, x) - _one_per_row(y, x)
    weights = matmul(error, x) / len(x)
    return Params(weights, None if params.bias is None else jnp.mean(error))


def _one_per_row(y: Array, x: Array) -> Array:
    # A column of labels would broadcast against the logits and give a wrong number silently.
    if y.shape != x.shape[:1]:
        raise ValueError(f"y must have shape ({len(x)},), one label for each row of x; got {y.shape}.")
    return y
