"""What every kind of rows offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..runtime.arrays import Array, Sums, namespace
from .blocks import Argument, DesignBlock, Kernel, StoredBlock, Work
from .eager import design_blocks

if TYPE_CHECKING:
    from jax import Device


class Rows(ABC):
    count: int
    center: np.ndarray  # subtracted from x in every block, so that a large offset costs no digits
    dtype: np.dtype  # float32 where the data has no more digits than that
    values_per_row: float  # stored values: below the number of columns for sparse rows
    sparse: bool  # a sparse matrix, or categories kept as codes
    largest_sample: int  # the most rows that `sample` can give cheaply
    bundles: int = 0  # of the stored values, those that are codes of categories
    read_cost: float = 0.0  # nanoseconds to fetch a value, where rows are not in memory
    speed: float = 1.0  # of the hardware, relative to a small CPU

    def devices_for_work(self) -> "Sequence[Device]":
        """Where the sums are made, if the solver's own work can be done there too; else empty."""
        return ()

    @abstractmethod
    def sum(self, kernel: Kernel, *args: Argument, work: Work) -> Sums:
        """`kernel(block, *args)`, added up over all rows."""

    def map[Result](self, function: Callable[[DesignBlock], Result], work: Work) -> Iterator[Result]:
        """`function` of each block of this process's rows, in order, on NumPy. For results that are no short sum."""
        return (function(block) for stored in self.stored() for block in design_blocks(stored, self.center, work))

    @abstractmethod
    def sample(self, count: int) -> "Rows":
        """About `count` random rows, weighted so that their sums estimate the whole's."""

    @abstractmethod
    def stored(self) -> Iterator[StoredBlock]:
        """This process's rows as they are stored."""

    def combine(self, sums: Sums) -> Sums:
        """Turn sums over this process's rows into sums over all rows."""
        return sums

    def greatest(self, values: np.ndarray) -> np.ndarray:
        """Likewise for the greatest values."""
        return values

    def columns(self, keep: np.ndarray) -> "Rows | None":
        """The same rows with fewer columns, where that makes sweeps cheaper."""
        return None


def reduce_together(sums: Iterable[Array], all_reduce: Callable[[Array], Array]) -> Sums:
    """One message for all the sums, since each message waits for the slowest device."""
    sums = list(sums)
    xp = namespace(sums[0])
    flat = all_reduce(xp.concatenate([each.ravel() for each in sums]))
    parts = xp.split(flat, np.cumsum([each.size for each in sums])[:-1])
    return tuple(part.reshape(each.shape) for part, each in zip(parts, sums))
