"""The compiled loop over blocks that the CPU and sharded engines share."""

from collections.abc import Callable
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ..runtime.alignment import aligned_zeros
from ..runtime.arrays import Array, Sums
from ..runtime.checks import float_type
from .blocks import Argument, DesignBlock, Kernel, StoredBlock
from .matrices import DesignMatrix

Index = Array | int  # one whole number, traced or not


def sum_blocks(
    kernel: Kernel, cut: Callable[[Array], DesignBlock], first: Index, stop: Index, args: tuple[Argument, ...]
) -> Sums:
    """`kernel(cut(i), *args)` added up in float64, for i from `first` to `stop`."""
    sums = jax.jit(lambda index: kernel(cut(index), *args))  # traced once, for both the shapes and the loop

    def add(index: Array, total: Sums) -> Sums:
        return jax.tree.map(jnp.add, total, sums(index))

    zeros = tuple(jnp.zeros(each.shape, np.float64) for each in jax.eval_shape(sums, jnp.zeros((), np.int64)))
    return lax.fori_loop(jnp.asarray(first, np.int64), jnp.asarray(stop, np.int64), add, zeros)


def window(values: Array, start: Index, size: int, axis: int = 0) -> Array:
    return cast(Array, lax.dynamic_slice_in_dim(values, start, size, axis, allow_negative_indices=False))


def less_center(x: Array, center: Array, dtype: np.dtype) -> Array:
    """Subtracting before any rounding to `dtype` keeps the digits of a column that lies far from zero."""
    wide = jnp.promote_types(dtype, float_type(x))
    return (x.astype(wide) - center.astype(wide)).astype(dtype)


def design_block(matrix: DesignMatrix, table: StoredBlock, start: Index, size: int) -> DesignBlock:
    return table.as_design(matrix, lambda values: window(values, start, size, 1).astype(matrix.dtype))


def padded_per_row(table: StoredBlock, rows: slice | np.ndarray, at: int, length: int) -> StoredBlock:
    """With no x: the per-row arrays of `rows`, placed from `at` in arrays of `length`. The rest has zero weight."""
    weights = np.broadcast_to(True, (1, table.y.shape[1])) if table.weights is None else table.weights

    def pad(values: np.ndarray) -> np.ndarray:
        chosen, padded = values[:, rows], aligned_zeros((len(values), length), values.dtype)
        padded[:, at : at + chosen.shape[1]] = chosen
        return padded

    return StoredBlock._make([None, *table._replace(weights=weights, cluster=None).per_row(pad)])
