"""Compiled sums on a GPU, or on several devices that each hold a share of the rows."""

from functools import partial
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..runtime.arithmetic import ceil_div
from ..runtime.arrays import Array, Matrix, Sums
from ..runtime.checks import is_sparse
from ..runtime.settings import jax_settings
from .base import reduce_together
from .blocks import Argument, DesignBlock, Kernel, StoredBlock, Work, block_rows, power_of_two_below
from .categorical import Categorical
from .categorical_products import CategoricalMatrix
from .compiled import design_block, less_center, padded_per_row, sum_blocks, window
from .matrices import Dense, DesignMatrix, WithOnes, add_up
from .triplets import LENGTHS_IN_AN_OCTAVE, TripletMatrix, Triplets, as_triplets

GPU_BLOCK_VALUES = 2**27  # long enough that launching a kernel is nothing beside running it
CPU_BLOCK_VALUES = 2**16  # short enough to stay in cache
TEMPORARIES = 4  # a block's, relative to those sizes
RESIDENT_SHARE = 0.6  # of a device's free memory; more rows than that are sent again on every sweep
SLABS_THAT_FIT = 3  # in that share, which leaves room to pad and to send one
BYTES_IN_A_TRIPLET = 20  # with its padding

BY_ROW, BY_LAST_AXIS, EVERYWHERE = PartitionSpec("rows"), PartitionSpec(None, "rows"), PartitionSpec()

jax.tree_util.register_dataclass(Categorical, ["numbers", "codes", "places", "slots"], ["shapes"])


def _specs(x: Matrix) -> Matrix:
    """How `x` is shared out among the devices."""
    if isinstance(x, Categorical):
        rows, whole = cast(Array, BY_ROW), cast(Array, EVERYWHERE)
        return Categorical(rows, (rows,) * len(x.codes), x.shapes, whole, whole)
    return BY_ROW


def _categorical_block(x: Categorical, center: Array, start: Array, size: int, dtype: np.dtype) -> CategoricalMatrix:
    x = x.per_row(lambda values: window(values, start, size))
    numbers = less_center(x.numbers, center[x.number_places], dtype)
    return CategoricalMatrix(Dense(cast(Array, jnp.pad(numbers, ((0, 0), (1, 0)), constant_values=1))), x)


@partial(jax.jit, static_argnames=("kernel", "mesh", "size", "dtype"))
def sum_shards(
    table: StoredBlock,
    center: Array,
    args: tuple[Argument, ...],
    kernel: Kernel,
    mesh: Mesh,
    size: int,
    dtype: np.dtype,
) -> Sums:
    def local_sums(table: StoredBlock, center: Array, args: tuple[Argument, ...]) -> Sums:
        rows = table.y.shape[1]

        def cut(index: Array) -> DesignBlock:
            start = cast(Array, jnp.minimum(index * size, rows - size))
            matrix: DesignMatrix
            if isinstance(table.x, Triplets):
                matrix = WithOnes(TripletMatrix(jax.tree.map(lambda a: a[index], table.x), (size, len(center)), dtype))
            elif isinstance(table.x, Categorical):
                matrix = _categorical_block(table.x, center, start, size, dtype)
            else:
                matrix = WithOnes(Dense(less_center(window(table.x, start, size), center, dtype)))
            block = design_block(matrix, table, start, size)
            assert block.weights is not None
            is_new = start + np.arange(size) >= index * size  # the last block overlaps the one before it
            return block._replace(weights=block.weights * is_new)

        sums = sum_blocks(kernel, cut, 0, ceil_div(rows, size), args)
        return reduce_together(sums, partial(lax.psum, axis_name="rows"))

    table_specs = StoredBlock._make([_specs(table.x), *(None if each is None else BY_LAST_AXIS for each in table[1:])])
    specs = (table_specs, EVERYWHERE, EVERYWHERE)
    sharded = jax.shard_map(local_sums, mesh=mesh, in_specs=specs, out_specs=EVERYWHERE, check_vma=False)
    return sharded(table, center, args)


def device_capacity(device: jax.Device) -> float:
    """Bytes of rows that may stay on the device."""
    stats = device.memory_stats() or {}
    return RESIDENT_SHARE * (stats.get("bytes_limit", np.inf) - stats.get("bytes_in_use", 0))


class Placement:
    """Rows on their way to some devices. They stay there if they fit; otherwise they go a slab at a time."""

    def __init__(self, table: StoredBlock, center: np.ndarray, devices: list[jax.Device]) -> None:
        self._table, self.center, self.mesh = table, center, Mesh(np.array(devices), ("rows",))
        self._block_values = CPU_BLOCK_VALUES if devices[0].platform == "cpu" else GPU_BLOCK_VALUES
        x, rows = table.x, table.x.shape[0]
        size = BYTES_IN_A_TRIPLET * x.size if is_sparse(x) else x.nbytes
        room = min(map(device_capacity, devices)) * len(devices)
        self._resident = size <= room or isinstance(x, jax.Array)
        step = rows if self._resident else max(1, int(rows * room / size / SLABS_THAT_FIT))
        self.slabs = [slice(start, min(start + step, rows)) for start in range(0, rows, step)]
        self._kept: dict[int | None, StoredBlock] = {}  # by block size, on which only a sparse layout depends

    def placed(self, slab: slice, work: Work) -> tuple[StoredBlock, int]:
        """These rows on the devices, and the rows in a block."""
        x = self._table.x
        share = ceil_div(slab.stop - slab.start, self.mesh.size)
        if not isinstance(x, jax.Array):  # padding an array that is already on a device would copy it
            step = power_of_two_below(share / LENGTHS_IN_AN_OCTAVE)
            share = ceil_div(share, step) * step
        if is_sparse(x):
            size = min(share, power_of_two_below(self._block_values / (work.logits * (1 + x.size / x.shape[0]))))
            share = ceil_div(share, size) * size
        elif isinstance(x, Categorical):
            size = min(share, power_of_two_below(x.block_rows(work, self._block_values)))
        else:
            size = min(share, block_rows(x.shape[1], work, self._block_values, TEMPORARIES * self._block_values))
        key = size if is_sparse(x) else None
        if key in self._kept:
            return self._kept[key], size
        length = share * self.mesh.size
        table = jax.device_put(padded_per_row(self._table, slab, 0, length), NamedSharding(self.mesh, BY_LAST_AXIS))
        table = table._replace(x=self._placed_x(slab, length, size))
        if self._resident:
            self._kept = {key: table}
        return table, size

    def _placed_x(self, slab: slice, length: int, size: int) -> Matrix:
        x, sharding = self._table.x, NamedSharding(self.mesh, BY_ROW)
        if isinstance(x, jax.Array):
            return jax.device_put(x if length == len(x) else jnp.pad(x, ((0, length - len(x)), (0, 0))), sharding)
        if is_sparse(x):
            return jax.device_put(as_triplets(x, slab, self.center, length // size, size), sharding)
        if isinstance(x, Categorical):
            return x[slab].per_row(lambda values: _padded_shards(values, length, sharding))
        return _padded_shards(x[slab], length, sharding)


def _padded_shards(values: np.ndarray, length: int, sharding: NamedSharding) -> Array:
    """With rows of zeros up to `length`, which only the last shards are copied for."""

    def shard(index: tuple[slice, ...] | None) -> np.ndarray:
        assert index is not None
        start, stop, _ = index[0].indices(length)
        rows = values[start:stop]
        rows = rows if rows.dtype.isnative and rows.itemsize <= 8 else rows.astype(float)
        padding = [(0, stop - start - len(rows))] + [(0, 0)] * (rows.ndim - 1)
        return rows if len(rows) == stop - start else np.pad(rows, padding)

    return cast(Array, jax.make_array_from_callback((length, *values.shape[1:]), sharding, shard))


class ShardedSums:
    def __init__(self, placement: Placement, work: Work) -> None:
        self._placement, self._work = placement, work

    def __call__(self, kernel: Kernel, *args: Argument) -> Sums:
        placement, dtype = self._placement, np.dtype(self._work.dtype)

        def run(slab: slice) -> Sums:
            table, size = placement.placed(slab, self._work)
            return jax.device_get(sum_shards(table, placement.center, args, kernel, placement.mesh, size, dtype))

        with jax_settings():
            return add_up(map(run, placement.slabs))
