"""The textbook model, as pure functions of inputs `x` (n, d) and labels `y` (n,).

Weights of shape (d,) model the labels 0 and 1 through the sigmoid. Weights of shape (d, K) model the labels 0 to K - 1
through the softmax. `@checked_jit` is `jax.jit` that also takes lists and frames, and names wrong shapes and labels.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .runtime.products import matmul
from .runtime.textbook import checked_jit


class Params(NamedTuple):
    """The model's parameters.

    Args:
        weights: (d,), one for each column; or (d, K) for K classes.
        bias: a number; or (K,) for K classes; or None for a model without one.

    Example:
        >>> jl.Params(np.array([2.0]), bias=-1.0)
        Params(weights=array([2.]), bias=-1.0)
    """

    weights: Array | np.ndarray
    bias: Array | np.ndarray | float | None = None


def is_binary(params: Params) -> bool:
    return params.weights.ndim == 1


def logits(params: Params, x: Array) -> Array:
    """z = x w + b: each row's log-odds, or its score for each class."""
    z = matmul(x, params.weights)
    return z if params.bias is None else z + params.bias


def targets(params: Params, y: Array) -> Array:
    """The probabilities that a perfect model would give: y itself, or a 1 in each label's column."""
    return y if is_binary(params) else y[..., None] == jnp.arange(params.weights.shape[1])


@checked_jit
def sigmoid(z: Array) -> Array:
    """1 / (1 + exp(-z)): squeezes any number into a probability.

    Args:
        z: a number, or an array of them.

    Example:
        >>> float(jl.sigmoid(0))
        0.5
    """
    return jax.nn.sigmoid(z * 1.0)  # the product turns integers into floats


@checked_jit
def forward(params: Params, x: Array) -> Array:
    """The probability that each row's label is 1; or, along a last axis, the probability of each class.

    Args:
        params: the model.
        x: (..., d) inputs: one row, a table, or a stack of tables.

    Example:
        >>> print(jl.forward(jl.Params([2.0], -1.0), [[0], [1]]))
        [0.268... 0.731...]
    """
    z = logits(params, x)
    return sigmoid(z) if is_binary(params) else jax.nn.softmax(z * 1.0)


@checked_jit
def classify(params: Params, x: Array) -> Array:
    """The likeliest label: 1 where the logit is positive, else 0; or the class with the largest logit.

    Args:
        params: the model.
        x: (..., d) inputs.

    Example:
        >>> print(jl.classify(jl.Params([2.0], -1.0), [[0], [1]]))
        [0 1]
    """
    z = logits(params, x)
    return (z > 0).astype(int) if is_binary(params) else z.argmax(-1)


@checked_jit
def accuracy(params: Params, x: Array, y: Array) -> Array:
    """The share of rows classified correctly.

    Args:
        params: the model.
        x: (n, d) inputs.
        y: (n,) labels.

    Example:
        >>> float(jl.accuracy(jl.Params([2.0], -1.0), [[0], [1]], [1, 1]))
        0.5
    """
    return jnp.mean(classify(params, x) == y, dtype=jnp.result_type(x, params.weights, 1.0))


@checked_jit
def log_loss(params: Params, x: Array, y: Array) -> Array:
    """The mean of -log(the probability given to the row's label).

    It is written in terms of the logits, so it stays finite when a probability rounds to 0 or 1.

    Args:
        params: the model.
        x: (n, d) inputs.
        y: (n,) labels.

    Example:
        >>> print(jl.log_loss(jl.Params([2.0], -1.0), [[0], [1]], [0, 1]))
        0.313...
    """
    z = logits(params, x)
    if is_binary(params):
        return jnp.mean(jax.nn.softplus(z) - y * z)  # log(1 + exp(z)) - y z
    return jnp.mean(jax.nn.logsumexp(z, -1) - (targets(params, y) * z).sum(-1))  # log(sum(exp(z))) - z[y]


@checked_jit
def gradient(params: Params, x: Array, y: Array) -> Params:
    """The gradient of `log_loss`: x'(p - y) / n. The bias is the weight of a column of ones.

    Args:
        params: the model.
        x: (n, d) inputs.
        y: (n,) labels.

    Returns:
        The slope for each weight and for the bias, in the shape of `params`.

    Example:
        >>> print(jl.gradient(jl.Params([2.0], -1.0), [[0], [1]], [0, 1]).weights)
        [-0.134...]
    """
    x, y = x.reshape(y.size, x.shape[-1]), y.ravel()  # one row, or a stack of tables, as one table
    error = forward(params, x) - targets(params, y)
    weights = matmul(error.T, x).T / len(x)
    return Params(weights, None if params.bias is None else error.mean(0))
