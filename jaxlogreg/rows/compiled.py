"""The compiled loop over blocks that the CPU and sharded engines share."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..runtime.alignment import aligned_zeros
from ..runtime.checks import float_type
from .base import Block, Kernel
from .matrices import WithOnes


def sum_blocks(kernel: Kernel, cut: Callable[[Array], Block], first: Any, stop: Any, args: Any) -> tuple[Array, ...]:
    """`kernel(cut(i), *args)` added up in float64, for i from `first` to `stop`."""
    sums = jax.jit(lambda index: kernel(cut(index), *args))  # traced once, for both the shapes and the loop

    def add(index: Array, total: tuple[Array, ...]) -> tuple[Array, ...]:
        return jax.tree.map(jnp.add, total, sums(index))

    zeros = tuple(jnp.zeros(each.shape, np.float64) for each in jax.eval_shape(sums, jnp.zeros((), np.int64)))
    return lax.fori_loop(jnp.asarray(first, np.int64), jnp.asarray(stop, np.int64), add, zeros)


def window(values: Array, start: Array, size: int, axis: int = 0) -> Array:
    return lax.dynamic_slice_in_dim(values, start, size, axis, allow_negative_indices=False)


def centred(x: Array, center: Array, dtype: Any) -> Array:
    """Subtracting before any rounding to `dtype` keeps the digits of a column that lies far from zero."""
    wide = jnp.promote_types(dtype, float_type(x))
    return (x.astype(wide) - center.astype(wide)).astype(dtype)


def design_block(matrix: Any, table: Block, start: Array, size: int) -> Block:
    return table.with_rows(WithOnes(matrix), lambda values: window(values, start, size, 1).astype(matrix.dtype))


def padded_per_row(table: Block, rows: slice | np.ndarray, at: int, length: int) -> Block:
    """The per-row arrays of `rows`, placed from `at` in arrays of `length`. The rest has zero weight."""
    weights = np.broadcast_to(True, (1, table.y.shape[1])) if table.weights is None else table.weights

    def pad(values: np.ndarray) -> np.ndarray:
        chosen, padded = values[:, rows], aligned_zeros((len(values), length), values.dtype)
        padded[:, at : at + chosen.shape[1]] = chosen
        return padded

    return table._replace(weights=weights, cluster=None).with_rows(None, pad)
