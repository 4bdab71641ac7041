"""Rows that are read again, chunk by chunk, for every sum."""

from collections.abc import Callable, Iterator

from ..runtime.arrays import Sums
from ..runtime.devices import DeviceChoice
from .ahead import read_ahead
from .base import Rows
from .blocks import Argument, Kernel, StoredBlock, Work
from .matrices import add_up
from .memory import MemoryRows

READ_COST = 5.0  # nanoseconds a value, as for parsing or generating one; it makes passes dear beside curvatures


class StreamRows(Rows):
    read_cost = READ_COST

    def __init__(
        self, tables: Callable[[], Iterator[StoredBlock]], count: int, kept: MemoryRows, device: DeviceChoice
    ) -> None:
        """`kept` is a weighted sample of the stream, held in memory."""
        self._tables, self._kept, self._device = tables, kept, device
        self.count, self.center, self.dtype, self.sparse = count, kept.center, kept.dtype, kept.sparse
        self.values_per_row, self.largest_sample = kept.values_per_row, min(kept.count, count - 1)
        self.bundles = kept.bundles

    def sum(self, kernel: Kernel, *args: Argument, work: Work) -> Sums:
        chunks = (MemoryRows(table, self.center, self._device) for table in self.stored())
        return add_up(rows.sum(kernel, *args, work=work) for rows in chunks)

    def sample(self, count: int) -> Rows:
        if count >= self.count:
            return self
        return self._kept if 2 * count >= self._kept.count else self._kept.sample(count)

    def stored(self) -> Iterator[StoredBlock]:
        return read_ahead(self._tables())
