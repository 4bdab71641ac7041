"""`log_loss` and `accuracy` at every point of a training path, several times faster than one by one."""

from functools import partial
from inspect import unwrap

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core import Params, accuracy, log_loss
from ..runtime.arithmetic import ceil_div
from ..runtime.products import matmul
from .batches import mean_over_blocks

ROWS_IN_A_PRODUCT = 512  # each factor is at most 2, so the product stays far from overflow


@partial(jax.jit, static_argnames=("block", "points", "is_sharded"))
def score_path(path: Params, x: Array, y: Array, block: int, points: int, is_sharded: bool) -> tuple[Array, Array]:
    """Loss and accuracy for each row of `path`. Up to `points` of those share each read of `block` rows of `x`."""
    length = len(path.weights)
    groups = ceil_div(length, points)
    width = ceil_div(length, groups)
    score_block = _score_two_classes if path.weights.ndim == 2 and not is_sharded else _score_by_the_core

    def grouped(a: Array) -> Array:
        padding = [(0, groups * width - length)] + [(0, 0)] * (a.ndim - 1)
        return jnp.pad(a, padding).reshape(groups, width, *a.shape[1:])

    def score_group(group: Params) -> tuple[Array, Array]:
        return mean_over_blocks(partial(score_block, group), x, y, block)

    loss, right = (a.ravel()[:length] for a in lax.map(score_group, jax.tree.map(grouped, path)))
    return loss.astype(x.dtype), jnp.round(right * len(x)) / len(x)


def _score_by_the_core(group: Params, x: Array, y: Array) -> tuple[Array, Array]:
    loss, right = (jax.vmap(unwrap(score), (0, None, None))(group, x, y) for score in (log_loss, accuracy))
    return loss.astype(float), right.astype(float)


def _score_two_classes(group: Params, x: Array, y: Array) -> tuple[Array, Array]:
    z = matmul(x, group.weights.T).astype(float)  # (rows, points)
    z = z if group.bias is None else z + group.bias
    y = y[:, None]
    # log(1 + exp(z)) = max(z, 0) + log(1 + exp(-|z|)), and a sum of logs is the log of one product.
    factors = 1 + jnp.exp(-jnp.abs(z))
    runs = ceil_div(len(x), ROWS_IN_A_PRODUCT)
    padding = runs * ceil_div(len(x), runs) - len(x)
    factors = jnp.pad(factors, ((0, padding), (0, 0)), constant_values=1).reshape(runs, -1, z.shape[1])
    loss = jnp.log(factors.prod(1)).sum(0) + (jnp.maximum(z, 0) - y * z).sum(0)
    return loss / len(x), ((z > 0) == y).mean(0, dtype=float)
