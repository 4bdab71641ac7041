"""Checking, counting and numbering the labels on the devices that hold x, so that the host takes no pass over them."""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding

from ..rows.placement import BY_ROW, EVERYWHERE, mesh_of
from ..runtime.arrays import Array
from ..runtime.devices import devices_holding
from .columns import Coded
from .complete import Setup

WIDEST_RANGE = 2**14  # of whole numbers that are counted without sorting; over the most classes that a fit takes


@dataclass(frozen=True)
class DeviceCoded(Coded):
    """Its codes are JAX's."""

    rows_of_levels: np.ndarray = field(kw_only=True)

    def counts(self, weights: np.ndarray | None = None) -> np.ndarray:
        assert weights is None
        return self.rows_of_levels


def coded_beside(x: jax.Array, y: Any, setup: Setup) -> Any:
    """`y` as codes on x's devices. Call it within `jax_settings`.

    Unless y is two or more whole numbers, it comes back as it is, for the host to read or to say what is wrong. So it
    does where the host has weights or clusters to go through anyway.
    """
    is_array = (type(y) is np.ndarray or isinstance(y, jax.Array)) and y.shape == x.shape[:1] and y.size > 1
    is_numbers = is_array and y.dtype.kind in "biuf" and y.dtype.isnative and y.dtype.itemsize <= 8
    needs_host = any(values is not None for role, values in setup.per_row.items() if role != "offset")
    if not is_numbers or needs_host or setup.proportions or setup.class_weight is not None:
        return y
    mesh = mesh_of(devices_holding(x))
    labels = jax.device_put(y, NamedSharding(mesh, EVERYWHERE if len(y) % mesh.size else BY_ROW))
    is_highest, summary = survey(labels)
    ends, counts, is_whole = jax.device_get(summary)
    if not is_whole or ends[0] == ends[1]:
        return y
    if counts.sum() == len(y):
        return DeviceCoded(is_highest, ends, rows_of_levels=counts)
    if int(ends[1]) - int(ends[0]) >= WIDEST_RANGE:
        return y
    codes, counts = numbered(labels)
    counts = np.asarray(counts)
    levels = np.array([int(ends[0]) + step for step in np.flatnonzero(counts).tolist()], y.dtype)
    return DeviceCoded(codes, levels, rows_of_levels=counts[counts > 0])


@jax.jit
def survey(y: Array) -> tuple[Array, tuple[jax.Array, ...]]:
    """Where the highest label is; the lowest and highest, and how often each occurs; and whether all are whole."""
    low, high = y.min(), y.max()
    is_whole = (y % 1 == 0).all() if y.dtype.kind == "f" else True
    return y == high, (jnp.stack([low, high]), jnp.stack([(y == low).sum(), (y == high).sum()]), jnp.asarray(is_whole))


@jax.jit
def numbered(y: Array) -> tuple[Array, Array]:
    """Each label's place among those that occur, and how often each whole number from the lowest does."""
    wide = float if y.dtype.kind == "f" else np.int64
    steps = (y.astype(wide) - y.min().astype(wide)).astype(np.int32)
    counts = jnp.bincount(steps, length=WIDEST_RANGE)
    return (jnp.cumsum(counts > 0, dtype=np.int16) - 1)[steps], counts  # type: ignore[return-value]
