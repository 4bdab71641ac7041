"""Walking over the rows of `x` and `y` inside compiled code."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

Tree = TypeVar("Tree")  # any pytree of arrays


def fold_rows(step: Callable[[Tree, Array, Array], Tree], carry: Tree, x: Array, y: Array, size: int) -> Tree:
    """Apply `step` to each run of `size` rows in order, the last short one included."""
    if size >= len(x):
        return step(carry, x, y)
    whole, left = divmod(len(x), size)

    def one(index: Array, carry: Tree) -> Tree:
        rows, labels = (lax.dynamic_slice_in_dim(a, index * size, size, allow_negative_indices=False) for a in (x, y))
        return step(carry, rows, labels)

    carry = lax.fori_loop(0, whole, one, carry)
    return step(carry, x[-left:], y[-left:]) if left else carry


def mean_over_blocks(mean: Callable[[Array, Array], Tree], x: Array, y: Array, size: int) -> Tree:
    """`mean(x, y)`, computed `size` rows at a time."""
    if size >= len(x):
        return mean(x, y)

    def add(total: Tree, rows: Array, labels: Array) -> Tree:
        return jax.tree.map(lambda t, part: t + part * (len(rows) / len(x)), total, mean(rows, labels))

    return fold_rows(add, jax.tree.map(jnp.zeros_like, jax.eval_shape(mean, x, y)), x, y, size)
