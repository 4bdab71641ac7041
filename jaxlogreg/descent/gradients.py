"""The two-class gradient in the forms that suit some jobs better than `core.gradient` does. All give its value."""

from typing import Any

import jax
import numpy as np
from jax import Array

from ..core import Params
from ..runtime.arrays import namespace
from ..runtime.threads import in_parallel

BLOCK_VALUES = 2**19  # stays in cache between the two products, yet repays NumPy's calls
TASK_VALUES = 2**20  # repays handing it to a thread; fixed, so that the sum is the same on any number of cores


def by_library_products(params: Params, x: Any, y: Any) -> Params:
    """On NumPy or JAX. The core multiplies and sums a tiny table itself, which is four times slower under `vmap`."""
    xp = namespace(x)
    z = xp.dot(x, params.weights)
    error = 1 / (1 + xp.exp(-z if params.bias is None else -params.bias - z)) - y
    return Params(xp.dot(error, x) / len(x), None if params.bias is None else error.sum() / len(x))


def column_by_column(params: Params, x: Array, y: Array) -> Params:
    """For a tiny table on a GPU, with no bias. A sum along the rows of `x` would be a kernel that merges with none."""
    z = sum(x[:, column] * params.weights[column] for column in range(x.shape[1]))
    return Params(((jax.nn.sigmoid(z) - y)[:, None] * x).sum(0) / len(x))


def on_all_cores(params: Params, x: np.ndarray, y: np.ndarray) -> Params:
    """XLA runs a loop over blocks on one core, and without blocks it reads `x` twice."""
    block = max(1, BLOCK_VALUES // x.shape[1])

    def mean_of(parts: list[Params], shares: np.ndarray) -> Params:
        weights, biases = zip(*parts)
        return Params(np.dot(shares, weights), None if params.bias is None else np.dot(shares, biases))

    def task(starts: range) -> Params:
        with np.errstate(all="ignore"):  # exp may overflow, harmlessly; a run that blows up is reported at its end
            parts = [by_library_products(params, x[at : at + block], y[at : at + block]) for at in starts]
            return mean_of(parts, (np.minimum(block, len(x) - np.array(starts)) / len(x)).astype(x.dtype))

    starts, count = range(0, len(x), block), TASK_VALUES // BLOCK_VALUES
    parts = list(in_parallel(task, [starts[at : at + count] for at in range(0, len(starts), count)]))
    with np.errstate(all="ignore"):
        return mean_of(parts, np.ones(len(parts), x.dtype))
