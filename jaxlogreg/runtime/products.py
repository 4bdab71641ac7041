"""The one matrix product that compiled code uses."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

TINY_VALUES = 512  # up to here, multiplying and summing fuses with its neighbours and beats a library call


def matmul(a: Array, b: Array | np.ndarray) -> Array:
    """`a @ b` at the full precision of its dtype.

    A GPU rounds float32 products to 10 bits (TF32) unless told otherwise. A CPU never does, and
    telling it makes XLA pick kernels that are three times slower.
    """
    if min(a.ndim, b.ndim) == 1 and max(a.size, b.size) <= TINY_VALUES:
        return (a * b).sum(-1) if b.ndim == 1 else (a[:, None] * b).sum(0)
    return jax.lax.platform_dependent(a, b, cpu=jnp.matmul, default=partial(jnp.matmul, precision="highest"))
