"""Sharing rows out among devices, and cutting each share into blocks."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..runtime.arithmetic import ceil_div
from ..runtime.arrays import Array, Matrix
from ..runtime.checks import float_type, is_sparse
from ..runtime.uploads import padded_on
from .blocks import StoredBlock, Work, block_rows, power_of_two_below
from .categorical import Categorical
from .triplets import LENGTHS_IN_AN_OCTAVE, as_triplets

GPU_BLOCK_VALUES = 2**27  # long enough that launching a kernel is nothing beside running it
CPU_BLOCK_VALUES = 2**16  # short enough to stay in cache
TEMPORARIES = 4  # a block's, relative to those sizes
RESIDENT_SHARE = 0.6  # of a device's free memory; more rows than that are sent again on every sweep
SLABS_THAT_FIT = 3  # in that share: one being summed, one on its way, and one not yet freed
BYTES_IN_A_TRIPLET = 20  # with its padding
LONGEST_BLOCK = 2**21  # rows; a longer float32 sum would lose digits that a fit needs
BLOCK_LENGTHS = 64  # up to the longest: the last block, which overlaps the one before, then repeats few rows

BY_ROW, BY_LAST_AXIS, EVERYWHERE = PartitionSpec("rows"), PartitionSpec(None, "rows"), PartitionSpec()

jax.tree_util.register_dataclass(Categorical, ["numbers", "codes", "places", "slots"], ["shapes"])

SentMatrices = dict[tuple[Mesh, int | None], Matrix]  # by mesh, and by block size where the layout depends on that


class Placed(NamedTuple):
    table: StoredBlock  # on the devices, padded to equal shares
    rows: int  # before that padding
    block: int  # rows in a block


def mesh_of(devices: Sequence[jax.Device]) -> Mesh:
    return Mesh(np.array(devices), ("rows",))


def on_each(devices: Sequence[jax.Device], array: Array) -> Array:
    """A copy on each device, as a sweep's arguments and sums are. Call it within `jax_settings`."""
    return jax.device_put(array, NamedSharding(mesh_of(devices), EVERYWHERE))


def device_capacity(device: jax.Device) -> float:
    """Bytes of rows that may stay on the device."""
    stats = device.memory_stats() or {}
    return RESIDENT_SHARE * (stats.get("bytes_limit", np.inf) - stats.get("bytes_in_use", 0))


def rows_in_a_block(x: Matrix, work: Work, share: int, platform: str, capacity: float) -> int:
    """For a device that holds `share` rows of `x`, and has `capacity` bytes for temporaries."""
    values = CPU_BLOCK_VALUES if platform == "cpu" else GPU_BLOCK_VALUES
    if is_sparse(x):
        return min(share, power_of_two_below(values / (work.logits * (1 + x.size / x.shape[0]))))
    if isinstance(x, Categorical):
        return min(share, power_of_two_below(x.block_rows(work, values)))
    # A matrix product in a loop first stores its centred block. With no loop, it centres x as it reads.
    temporaries = share * (x.shape[1] + 2 * work.logits) * np.dtype(work.dtype).itemsize
    if platform != "cpu" and work.logits > 1 and not work.grams and share <= LONGEST_BLOCK and temporaries <= capacity:
        return share
    longest = block_rows(x.shape[1], work, values, TEMPORARIES * values)
    even, step = ceil_div(share, ceil_div(share, longest)), ceil_div(longest, BLOCK_LENGTHS)
    return min(share, ceil_div(even, step) * step)


class Placement:
    """Rows on their way to some devices. They stay there if they fit; otherwise they go a slab at a time."""

    def __init__(self, table: StoredBlock, devices: list[jax.Device], center: np.ndarray, sent: SentMatrices) -> None:
        """Placements of the same x with other labels or weights share `sent`, so that x is sent once."""
        self._table, self.center, self.mesh, self._sent = table, center, mesh_of(devices), sent
        self._platform, self.dtype = devices[0].platform, float_type(table.x)
        x, rows = table.x, table.x.shape[0]
        size = BYTES_IN_A_TRIPLET * x.size if is_sparse(x) else x.nbytes
        room = min(map(device_capacity, devices)) * len(devices)
        self._spare = (room - (0 if isinstance(x, jax.Array) else size)) / len(devices)
        self._resident = size <= room or isinstance(x, jax.Array) or any(mesh == self.mesh for mesh, _ in sent)
        step = rows if self._resident else max(1, int(rows * room / size / SLABS_THAT_FIT))
        self.slabs = [slice(start, min(start + step, rows)) for start in range(0, rows, step)]
        self._kept: dict[int | None, StoredBlock] = {}  # by block size, on which only a sparse layout depends

    def placed(self, slab: slice, work: Work) -> Placed:
        x, rows = self._table.x, slab.stop - slab.start
        share = ceil_div(rows, self.mesh.size)
        if not isinstance(x, jax.Array):  # padding an array that is already on a device would copy it
            step = power_of_two_below(share / LENGTHS_IN_AN_OCTAVE)
            share = ceil_div(share, step) * step
        block = rows_in_a_block(x, work, share, self._platform, self._spare)
        layout = block if is_sparse(x) else None
        if layout in self._kept:
            return Placed(self._kept[layout], rows, block)
        length = (ceil_div(share, block) * block if is_sparse(x) else share) * self.mesh.size
        sent = self._sent.get((self.mesh, layout))
        table = self._with_per_row(self._send_x(slab, length, block) if sent is None else sent, slab, length)
        if self._resident:
            self._kept = {layout: table}
            self._sent.clear()
            self._sent[self.mesh, layout] = table.x
        return Placed(table, rows, block)

    def _with_per_row(self, x: Matrix, slab: slice, length: int) -> StoredBlock:
        def send(values: Array) -> Array:
            chosen = values if self._resident else values[:, slab]
            return padded_on(NamedSharding(self.mesh, BY_LAST_AXIS), chosen, length, axis=1)

        return StoredBlock._make([x, *self._table._replace(cluster=None).per_row(send)])

    def _send_x(self, slab: slice, length: int, block: int) -> Matrix:
        x, sharding = self._table.x, NamedSharding(self.mesh, BY_ROW)
        if is_sparse(x):
            return jax.device_put(as_triplets(x, slab, self.center, length // block, block), sharding)
        if isinstance(x, Categorical):
            return x[slab].per_row(lambda values: padded_on(sharding, values, length))
        return padded_on(sharding, x if self._resident else x[slab], length)
