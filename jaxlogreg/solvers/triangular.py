"""The inverse of a Cholesky factor. NumPy has only the general one, and SciPy takes longer to import than most fits."""

import numpy as np

from ..runtime.arrays import Array, namespace

LARGEST_WHOLE = 40  # halving a larger factor saves more arithmetic than its calls cost


def lower_inverse(factors: Array) -> Array:
    """Of a lower triangular matrix or a batch, on NumPy or JAX."""
    size = factors.shape[-1]
    if size <= LARGEST_WHOLE or not isinstance(factors, np.ndarray):
        return namespace(factors).linalg.inv(factors)
    top, bottom, inverse = slice(size // 2), slice(size // 2, size), np.zeros_like(factors)
    first = inverse[..., top, top] = lower_inverse(factors[..., top, top])
    last = inverse[..., bottom, bottom] = lower_inverse(factors[..., bottom, bottom])
    inverse[..., bottom, top] = -last @ (factors[..., bottom, top] @ first)
    return inverse
