"""JAX on the CPU shares a NumPy array's memory, instead of copying it, only from a 64-byte boundary."""

import math

import numpy as np
from numpy.typing import DTypeLike

ALIGNMENT = 64


def items_past_boundary(array: np.ndarray) -> int:
    return array.ctypes.data % ALIGNMENT // array.itemsize


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    size = math.prod(shape)
    spare = ALIGNMENT // np.dtype(dtype).itemsize
    buffer = np.zeros(size + spare, dtype)
    start = (spare - items_past_boundary(buffer)) % spare
    return buffer[start : start + size].reshape(shape)


def aligned_copy(array: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """A C-ordered copy that JAX can share; several times faster than JAX's own copy."""
    copy = aligned_zeros(array.shape, dtype)
    copy[...] = array
    return copy
