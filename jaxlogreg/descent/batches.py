"""Walking over the rows inside compiled code: by batch, for the steps, and by block, to stay in cache."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core import Params

Gradient = Callable[[Params, Array, Array], Params]

STATIC = {"static": True}


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Rows:
    """The training rows, or one batch of them, and how to go through them."""

    x: Array
    y: Array
    batch: int = field(metadata=STATIC)  # rows in a step
    block: int = field(metadata=STATIC)  # rows in a product
    block_gradient: Gradient = field(metadata=STATIC)  # `core.gradient`, or its equal from `gradients.py`
    unroll: int = field(default=1, metadata=STATIC)  # epochs in one turn of the compiled loop
    is_sharded: bool = field(default=False, metadata=STATIC)
    known_gradient: Params | None = None  # for a single step, where the host's threads have summed it

    def gradient(self, params: Params) -> Params:
        if self.known_gradient is not None:
            return self.known_gradient
        return mean_over_blocks(partial(self.block_gradient, params), self.x, self.y, self.block)

    def for_each_batch[Tree](self, step: Callable[[Tree, "Rows"], Tree], state: Tree, order: Array | None) -> Tree:
        if order is None and self.is_sharded:
            order = jnp.arange(len(self.x))  # a slice would first collect all of x on every device; indexing does not
        return fold_rows(
            lambda state, x, y: step(state, replace(self, x=x, y=y)), state, self.x, self.y, self.batch, order
        )


def fold_rows[Tree](
    step: Callable[[Tree, Array, Array], Tree], carry: Tree, x: Array, y: Array, size: int, order: Array | None = None
) -> Tree:
    """Apply `step` to each run of `size` rows, the last short one included. `order` lists the rows' numbers."""
    if size >= len(x):
        return step(carry, x, y)
    whole, left = divmod(len(x), size)

    def take(start: Array | int, count: int) -> list[Array]:
        cut = partial(lax.dynamic_slice_in_dim, start_index=start, slice_size=count, allow_negative_indices=False)
        if order is None:
            return [cut(x), cut(y)]
        return [a.at[cut(order)].get(mode="promise_in_bounds", wrap_negative_indices=False) for a in (x, y)]

    carry = lax.fori_loop(0, whole, lambda index, carry: step(carry, *take(index * size, size)), carry)
    return step(carry, *take(whole * size, left)) if left else carry


def mean_over_blocks[Tree](mean: Callable[[Array, Array], Tree], x: Array, y: Array, size: int) -> Tree:
    """`mean(x, y)`, computed `size` rows at a time."""
    if size >= len(x):
        return mean(x, y)

    def add(total: Tree, rows: Array, labels: Array) -> Tree:
        return jax.tree.map(lambda t, part: t + part * (len(rows) / len(x)), total, mean(rows, labels))

    return fold_rows(add, jax.tree.map(jnp.zeros_like, jax.eval_shape(mean, x, y)), x, y, size)
