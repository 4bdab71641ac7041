"""Compiled sums on a GPU, or on several devices that each hold a share of the rows."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..runtime.checks import is_sparse
from ..runtime.settings import jax_settings
from .base import Block, Kernel, Work, add_up, block_rows, power_of_two_below, reduce_together
from .compiled import centred, design_block, padded_per_row, sum_blocks, window
from .matrices import Dense

GPU_BLOCK_VALUES = 2**27  # long enough that launching a kernel is nothing beside running it
CPU_BLOCK_VALUES = 2**16
RESIDENT_SHARE = 0.6  # of a device's free memory; more rows than that are sent again on every sweep

BY_ROW, BY_LAST_AXIS, EVERYWHERE = PartitionSpec("rows"), PartitionSpec(None, "rows"), PartitionSpec()


class Triplets(NamedTuple):
    """Sparse blocks, one on each leading index, padded with zeros to one length."""

    values: Any
    rows: Any
    columns: Any


class TripletMatrix:
    """A sparse block's products as XLA's gather and segment sum."""

    xp = jnp

    def __init__(self, triplets: Triplets, shape: tuple[int, int], dtype: Any) -> None:
        self.values, self.rows, self.columns = triplets.values.astype(dtype), triplets.rows, triplets.columns
        self.shape, self.dtype = shape, dtype

    def times(self, w: Array) -> Array:
        terms = self.values[:, None] * w.T[self.columns]
        return jax.ops.segment_sum(terms, self.rows, self.shape[0], indices_are_sorted=True).T

    def transposed_times(self, r: Array, power: int = 1) -> Array:
        return jax.ops.segment_sum(self.values[:, None] ** power * r.T[self.rows], self.columns, self.shape[1]).T

    def squares(self, h: Array) -> Array:
        return self.transposed_times(h, power=2)


@partial(jax.jit, static_argnames=("kernel", "mesh", "size", "dtype"))
def sum_shards(table: Block, center: Array, args: Any, kernel: Kernel, mesh: Mesh, size: int, dtype: Any) -> Any:
    def local_sums(table: Block, center: Array, args: Any) -> Any:
        rows = table.y.shape[1]

        def cut(index: Array) -> Block:
            start = jnp.minimum(index * size, rows - size)
            if isinstance(table.x, Triplets):
                matrix: Any = TripletMatrix(jax.tree.map(lambda a: a[index], table.x), (size, len(center)), dtype)
            else:
                matrix = Dense(centred(window(table.x, start, size), center, dtype))
            block = design_block(matrix, table, start, size)
            # The last block overlaps the one before it.
            return block._replace(weights=block.weights * (start + jnp.arange(size) >= index * size))

        sums = sum_blocks(kernel, cut, 0, -(-rows // size), args)
        return reduce_together(sums, partial(lax.psum, axis_name="rows"))

    specs = (table.with_rows(BY_ROW, lambda _: BY_LAST_AXIS), EVERYWHERE, EVERYWHERE)
    return jax.shard_map(local_sums, mesh=mesh, in_specs=specs, out_specs=EVERYWHERE, check_vma=False)(
        table, center, args
    )


def device_capacity(device: Any) -> float:
    """Bytes of rows that may stay on the device."""
    stats = device.memory_stats() or {}
    return RESIDENT_SHARE * (stats.get("bytes_limit", np.inf) - stats.get("bytes_in_use", 0))


class ShardedSums:
    def __init__(self, table: Block, center: np.ndarray, devices: list[Any]) -> None:
        self._table, self._center, self.mesh = table, center, Mesh(np.array(devices), ("rows",))
        self._budget = CPU_BLOCK_VALUES if devices[0].platform == "cpu" else GPU_BLOCK_VALUES
        x, rows = table.x, table.x.shape[0]
        size = 20 * x.nnz if is_sparse(x) else x.nbytes
        room = min(map(device_capacity, devices)) * len(devices)
        self._resident = size <= room or isinstance(x, jax.Array)
        step = rows if self._resident else max(1, int(rows * room / size / 3))
        self._slabs = [slice(start, min(start + step, rows)) for start in range(0, rows, step)]
        self._kept: dict[int, Block] = {}

    def __call__(self, kernel: Kernel, *args: Any, work: Work) -> tuple[np.ndarray, ...]:
        def run(slab: slice) -> Any:
            table, size = self.placed(slab, work)
            return jax.device_get(sum_shards(table, self._center, args, kernel, self.mesh, size, np.dtype(work.dtype)))

        with jax_settings():
            return add_up(map(run, self._slabs))

    def placed(self, slab: slice, work: Work) -> tuple[Block, int]:
        """These rows on the devices, and the rows in a block."""
        x, count = self._table.x, slab.stop - slab.start
        share = -(-count // self.mesh.size)
        if not isinstance(x, jax.Array):  # padding an array that is already on a device would copy it
            step = power_of_two_below(share / 8)
            share = -(-share // step) * step
        if is_sparse(x):
            size = min(share, power_of_two_below(self._budget / (work.logits * (1 + x.nnz / x.shape[0]))))
            share, key = -(-share // size) * size, size
        else:
            size, key = min(share, block_rows(x.shape[1], work, self._budget, 4 * self._budget)), 0
        if key in self._kept:
            return self._kept[key], size
        length = share * self.mesh.size
        table = jax.device_put(padded_per_row(self._table, slab, 0, length), NamedSharding(self.mesh, BY_LAST_AXIS))
        table = table._replace(x=self._placed_x(slab, length, size))
        if self._resident:
            self._kept = {key: table}
        return table, size

    def _placed_x(self, slab: slice, length: int, size: int) -> Any:
        x, sharding = self._table.x, NamedSharding(self.mesh, BY_ROW)
        if isinstance(x, jax.Array):
            return jax.device_put(x if length == len(x) else jnp.pad(x, ((0, length - len(x)), (0, 0))), sharding)
        if is_sparse(x):
            return jax.device_put(_triplets(x, slab, self._center, length // size, size), sharding)

        def shard(index: Any) -> np.ndarray:
            start, stop, _ = index[0].indices(length)
            rows = x[slab][start:stop]
            rows = rows if rows.dtype.isnative and rows.itemsize <= 8 else rows.astype(float)
            return rows if len(rows) == stop - start else np.pad(rows, ((0, stop - start - len(rows)), (0, 0)))

        return jax.make_array_from_callback((length, x.shape[1]), sharding, shard)


def _triplets(x: Any, slab: slice, center: np.ndarray, blocks: int, size: int) -> Triplets:
    from .sparse import Sparse

    entries = Sparse(x, slab.start, slab.stop, center).rows.tocoo()
    block = entries.row // size
    counts = np.bincount(block, minlength=blocks)
    step = power_of_two_below(counts.max() / 8)
    shape = (blocks, (counts.max() // step + 1) * step)
    triplets = Triplets(np.zeros(shape), np.full(shape, size - 1, np.int32), np.zeros(shape, np.int32))
    filled = np.arange(shape[1]) < counts[:, None]
    for padded, values in zip(triplets, (entries.data, entries.row % size, entries.col)):
        padded[filled] = values
    return triplets
