"""The one matrix product that compiled code uses."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

TINY_VALUES = 512  # up to here, multiplying and summing fuses with its neighbours and beats a library call
BUSY_VALUES = 2**21  # in a product's result: a tile of 128 x 128 for each of a large GPU's cores


def matmul(a: Array, b: Array | np.ndarray) -> Array:
    """`a @ b` at the full precision of its dtype.

    A GPU rounds float32 products to 10 bits (TF32) unless told otherwise. A CPU never does, and
    telling it makes XLA pick kernels that are three times slower. On a GPU, multiplying and summing fuses with
    whatever makes the matrix, where a product with a vector would first store it.
    """
    if min(a.ndim, b.ndim) > 1:
        return jax.lax.platform_dependent(a, b, cpu=jnp.matmul, default=partial(jnp.matmul, precision="highest"))
    if max(a.size, b.size) <= TINY_VALUES:
        return _multiply_and_sum(a, b)
    return jax.lax.platform_dependent(a, b, cpu=jnp.matmul, default=_multiply_and_sum)


def times_own_transpose(a: Array) -> Array:
    """`a @ a.T`, for an `a` with long rows."""
    return jax.lax.platform_dependent(a, cpu=lambda a: a @ a.T, default=_in_stretches)


def _in_stretches(a: Array) -> Array:
    """A small result gives few of a GPU's cores any work, unless each takes a stretch of the long sum."""
    doublings = max(0, round(math.log2(BUSY_VALUES / len(a) ** 2)))
    stretches = math.gcd(a.shape[1], 2**doublings)
    parts = a.T.reshape(stretches, -1, len(a))
    return jnp.matmul(parts.mT, parts, precision="highest").sum(0)


def _multiply_and_sum(a: Array, b: Array | np.ndarray) -> Array:
    return (a * b).sum(-1) if b.ndim == 1 else (a[:, None] * b).sum(-2)
