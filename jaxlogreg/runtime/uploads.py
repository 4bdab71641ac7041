"""Sending an array to some devices with zeros after it, and with no second copy of it on the host."""

import math
from functools import partial
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import NamedSharding

from .arrays import Array

PIECE_BYTES = 2**24  # the most that the host copies at once; long enough to keep the link to a card busy


def padded_on(sharding: NamedSharding, values: Array, length: int, axis: int = 0) -> Array:
    """`values`, from the host or a device, with zeros up to `length` along the `axis` that `sharding` splits."""
    if isinstance(values, jax.Array):
        return _moved(values, length, axis, sharding)
    shape = _with_length(values, length, axis)
    places = sharding.addressable_devices_indices_map(shape).items()
    shards = [_shard(values[index], sharding.shard_shape(shape)[axis], axis, device) for device, index in places]
    return cast(Array, jax.make_array_from_single_device_arrays(shape, sharding, shards))


def _moved(values: Array, length: int, axis: int, sharding: NamedSharding) -> Array:
    """Between the same devices a compiled program does it, since `device_put` would go through the host."""
    source, padding = cast(jax.Array, values).sharding, tuple(_padding(values, length, axis))
    is_padded = values.shape[axis] == length
    if is_padded and source.is_equivalent_to(sharding, values.ndim):
        return jax.device_put(values, sharding)
    if isinstance(source, NamedSharding) and np.array_equal(source.mesh.devices.ravel(), sharding.mesh.devices):
        return shared_out(values, padding, sharding)
    return jax.device_put(values if is_padded else jnp.pad(values, padding), sharding)


@partial(jax.jit, static_argnames=("padding", "sharding"))
def shared_out(values: jax.Array, padding: tuple[tuple[int, int], ...], sharding: NamedSharding) -> jax.Array:
    return lax.with_sharding_constraint(jnp.pad(values, padding), sharding)


def _with_length(values: Array, length: int, axis: int) -> tuple[int, ...]:
    return *values.shape[:axis], length, *values.shape[axis + 1 :]


def _padding(values: Array, length: int, axis: int) -> list[tuple[int, int]]:
    return [(0, length - size if each == axis else 0) for each, size in enumerate(values.shape)]


def _shard(values: np.ndarray, length: int, axis: int, device: jax.Device) -> jax.Array:
    dtype = values.dtype if values.dtype.isnative and values.itemsize <= 8 else np.dtype(float)
    rows = values.shape[axis]
    if rows == length and values.flags.c_contiguous and values.dtype == dtype:
        return jax.device_put(values, device)
    if math.prod(_with_length(values, length, axis)) * dtype.itemsize <= PIECE_BYTES:
        return jax.device_put(np.pad(values.astype(dtype, copy=False), _padding(values, length, axis)), device)
    shard = jnp.zeros(_with_length(values, length, axis), dtype, device=device)
    if not values.size:
        return shard
    step = min(rows, max(1, rows * PIECE_BYTES // values.nbytes))
    for start in [*range(0, rows - step, step), rows - step]:  # the last piece overlaps, so that all have one shape
        piece = np.ascontiguousarray(values[(slice(None),) * axis + (slice(start, start + step),)], dtype)
        sent = jax.device_put(piece, device)
        shard = write_piece(shard.block_until_ready(), sent, start, axis)  # waiting keeps pieces from piling up
    return shard


@partial(jax.jit, static_argnames="axis", donate_argnames="shard")
def write_piece(shard: jax.Array, piece: jax.Array, start: int, axis: int) -> jax.Array:
    return lax.dynamic_update_slice_in_dim(shard, piece, start, axis)
