"""Logits for new rows on a GPU or several devices."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np

from ..rows.compiled import window
from ..rows.matrices import Dense, WithOnes
from ..rows.triplets import TripletMatrix, Triplets
from ..runtime.arrays import Array, Matrix
from ..runtime.checks import is_sparse
from ..runtime.settings import jax_settings

BLOCK_VALUES = 2**27  # bounds the memory that a block takes on a device


@partial(jax.jit, static_argnames="rows")
def block_logits(x: Array | Triplets, first: int, theta: Array, offset: Array | None, rows: int) -> tuple[Array, Array]:
    """(rows, logits) from row `first` on, and whether all are finite."""
    if isinstance(x, Triplets):
        z = WithOnes(TripletMatrix(x, (rows, theta.shape[1] - 1), theta.dtype)).times(theta).T
    else:
        z = WithOnes(Dense(window(x, first, rows).astype(theta.dtype))).times(theta).T
    z = z if offset is None else z + offset
    return z, cast(Array, jnp.isfinite(z).all())


def predict_on_devices(
    x: Matrix, theta: Array, offset: Array | None, finish: Callable[[Array], Array], devices: list[jax.Device]
) -> Array | None:
    """As `predict_rows`."""
    step = max(1, BLOCK_VALUES // (len(theta) + x.size // x.shape[0] * (len(theta) if is_sparse(x) else 1)))
    results, done = [], 0
    with jax_settings():
        for part, first, rows in _blocks(x, step, devices):
            z, is_finite = block_logits(
                part, first, theta, None if offset is None else offset[done : done + rows], rows
            )
            if not is_finite:
                return None
            results.append(np.asarray(finish(z)))
            done += rows
    return np.concatenate(results)


def _blocks(x: Matrix, step: int, devices: list[jax.Device]) -> Iterator[tuple[Array | Triplets, int, int]]:
    """In order: an array on a device, and the first row and the number of rows to take from it."""
    if isinstance(x, jax.Array) and x.devices() <= set(devices) and x.sharding.shard_shape(x.shape)[1] == x.shape[1]:
        shards = {shard.index[0].start or 0: shard.data for shard in x.addressable_shards}
        for _, shard in sorted(shards.items()):
            yield from ((shard, first, min(step, len(shard) - first)) for first in range(0, len(shard), step))
        return
    for start in range(0, x.shape[0], step):
        part = x[start : start + step]
        rows = part.shape[0]
        if is_sparse(part):
            entries = part.tocoo()
            part = Triplets(entries.data, entries.row, entries.col)  # type: ignore[assignment]
        yield jax.device_put(part, devices[0]), 0, rows
