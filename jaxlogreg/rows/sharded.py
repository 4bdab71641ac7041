"""Compiled sums on a GPU, or on several devices that each hold a share of the rows."""

from collections.abc import Iterator
from functools import partial, reduce
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh

from ..runtime.arithmetic import ceil_div
from ..runtime.arrays import Array, Matrix, Sums
from ..runtime.settings import jax_settings
from .ahead import read_ahead
from .base import reduce_together
from .blocks import Argument, DesignBlock, Kernel, StoredBlock, Work
from .categorical import Categorical
from .categorical_products import CategoricalMatrix
from .compiled import Index, design_block, less_center, sum_blocks, window
from .matrices import Dense, DesignMatrix, WithOnes
from .placement import BY_LAST_AXIS, BY_ROW, EVERYWHERE, Placed, Placement
from .triplets import TripletMatrix, Triplets


def _specs(x: Matrix) -> Matrix:
    """How `x` is shared out among the devices."""
    if isinstance(x, Categorical):
        rows, whole = cast(Array, BY_ROW), cast(Array, EVERYWHERE)
        return Categorical(rows, (rows,) * len(x.codes), x.shapes, whole, whole)
    return BY_ROW


def _matrix(x: Matrix, center: Array, index: Index, start: Array, size: int, dtype: np.dtype) -> DesignMatrix:
    """Of the block `index`, whose first row is `start`."""
    if isinstance(x, Triplets):
        return WithOnes(TripletMatrix(jax.tree.map(lambda a: a[index], x), (size, len(center)), dtype))
    if not isinstance(x, Categorical):
        return WithOnes(Dense(less_center(window(x, start, size), center, dtype)))
    x = x.per_row(lambda values: window(values, start, size))
    numbers = less_center(x.numbers, center[x.number_places], dtype)
    return CategoricalMatrix(Dense(cast(Array, jnp.pad(numbers, ((0, 0), (1, 0)), constant_values=1))), x)


@partial(jax.jit, static_argnames=("kernel", "mesh", "size", "dtype"))
def sum_shards(
    table: StoredBlock,
    count: int,
    center: Array,
    args: tuple[Argument, ...],
    kernel: Kernel,
    mesh: Mesh,
    size: int,
    dtype: np.dtype,
) -> Sums:
    """Over the first `count` rows of `table`, in blocks of `size`."""

    def local_sums(table: StoredBlock, count: int, center: Array, args: tuple[Argument, ...]) -> Sums:
        share = table.y.shape[1]
        own_rows = count - share * lax.axis_index("rows").astype(np.int64)

        def cut(index: Index) -> DesignBlock:
            start = cast(Array, jnp.minimum(index * size, share - size))  # the last block overlaps the one before it
            block = design_block(_matrix(table.x, center, index, start, size, dtype), table, start, size)
            rows = start + jnp.arange(size)[None]
            counts = ((rows >= index * size) & (rows < own_rows)).astype(dtype)
            return block._replace(weights=counts if block.weights is None else block.weights * counts)

        if size == share:
            sums = tuple(each.astype(np.float64) for each in kernel(cut(0), *args))
        else:
            sums = sum_blocks(kernel, cut, 0, ceil_div(share, size), args)
        return reduce_together(sums, partial(lax.psum, axis_name="rows")) if mesh.size > 1 else sums

    table_specs = StoredBlock._make([_specs(table.x), *(None if each is None else BY_LAST_AXIS for each in table[1:])])
    specs = (table_specs, EVERYWHERE, EVERYWHERE, EVERYWHERE)
    sharded = jax.shard_map(local_sums, mesh=mesh, in_specs=specs, out_specs=EVERYWHERE, check_vma=False)
    return sharded(table, count, center, args)


def center_type(stored: np.dtype, summed: np.dtype) -> np.dtype:
    """As `less_center` needs it. A matrix product will centre x as it reads, but not if it must convert the centre."""
    return np.promote_types(stored, summed)


class ShardedSums:
    def __init__(self, placement: Placement, work: Work) -> None:
        self._placement, self._work = placement, work

    def __call__(self, kernel: Kernel, *args: Argument) -> Sums:
        """The sums stay on the devices if an argument is there."""
        placement, dtype = self._placement, np.dtype(self._work.dtype)
        center = placement.center.astype(center_type(placement.dtype, dtype))

        def run(slab: Placed) -> Sums:
            sums = sum_shards(slab.table, slab.rows, center, args, kernel, placement.mesh, slab.block, dtype)
            return jax.block_until_ready(sums)  # so that the slab is freed before the one after the next is sent

        with jax_settings():
            slabs = self._slabs() if len(placement.slabs) == 1 else read_ahead(self._slabs())
            sums = reduce(partial(jax.tree.map, jnp.add), map(run, slabs))
            return sums if any(isinstance(each, jax.Array) for each in args) else jax.device_get(sums)

    def _slabs(self) -> Iterator[Placed]:
        for slab in self._placement.slabs:
            with jax_settings():  # this may be another thread
                placed = self._placement.placed(slab, self._work)
            yield placed
