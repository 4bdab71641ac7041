"""What every kind of rows offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np


class Block(NamedTuple):
    """Some rows. The per-row arrays have rows on their last axis and fits, or 1, on their first.

    In storage `x` is the user's matrix. A kernel sees it as a design matrix from `matrices`: centred,
    with a leading column of ones.
    """

    x: Any
    y: Any  # binary: the share of successes; multinomial: the class number
    weights: Any = None  # everything that multiplies a row's loss; 0 marks padding
    offset: Any = None  # first axis: classes, or 1
    copies: Any = None  # the frequency part of `weights`: how many identical rows this one stands for
    cluster: Any = None

    def with_rows(self, x: Any, pick: Callable[[Any], Any]) -> "Block":
        return Block(x, *(None if values is None else pick(values) for values in self[1:]))

    def take(self, rows: slice | np.ndarray) -> "Block":
        return self.with_rows(self.x[rows], lambda values: values[:, rows])


class Work(NamedTuple):
    """What a kernel does with each row; engines size their blocks by it."""

    logits: int = 1  # fits x classes
    grams: int = 0  # d x d sums
    dtype: Any = np.float64  # the least precision that will do; sums between blocks are always float64


# kernel(block, *args) returns a tuple of sums over the block's rows, using NumPy or JAX as the block does.
Kernel = Callable[..., tuple[Any, ...]]


class Rows(ABC):
    count: int
    center: np.ndarray  # subtracted from x in every block, so that a large offset costs no digits
    dtype: np.dtype  # float32 where the data has no more digits than that
    values_per_row: float  # stored values: below the number of columns for sparse rows
    sparse: bool
    largest_sample: int  # the most rows that `sample` can give cheaply
    read_cost: float = 0.0  # nanoseconds to fetch a value, where rows are not in memory
    speed: float = 1.0  # of the hardware, relative to a small CPU

    @abstractmethod
    def sum(self, kernel: Kernel, *args: Any, work: Work) -> tuple[np.ndarray, ...]:
        """`kernel(block, *args)`, added up over all rows."""

    @abstractmethod
    def sample(self, count: int) -> "Rows":
        """About `count` random rows, weighted so that their sums estimate the whole's."""

    @abstractmethod
    def stored(self) -> Iterator[Block]:
        """This process's rows as they are stored."""

    def working_block(self, block: Block) -> Block:
        """A design block made from `stored` rows, with the columns that `sum` shows its kernels."""
        return block

    def combine(self, sums: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
        """Turn sums over `stored` rows into sums over all rows."""
        return sums

    def columns(self, keep: np.ndarray) -> "Rows | None":
        """The same rows with fewer columns, where that makes sweeps cheaper."""
        return None


def add_up(parts: Iterable[tuple[Any, ...]]) -> tuple[np.ndarray, ...]:
    total: tuple[np.ndarray, ...] = ()
    for part in parts:
        total = tuple(map(np.add, total, part)) if total else tuple([np.asarray(a, np.float64) for a in part])
    return total


def reduce_together(sums: tuple[Any, ...], all_reduce: Callable[[Any], Any]) -> tuple[Any, ...]:
    """One message for all the sums, since each message waits for the slowest device."""
    xp = sums[0].__array_namespace__()
    flat = all_reduce(xp.concatenate([each.ravel() for each in sums]))
    parts = xp.split(flat, np.cumsum([each.size for each in sums])[:-1])
    return tuple(part.reshape(each.shape) for part, each in zip(parts, sums))


def power_of_two_below(number: float) -> int:
    return 1 << max(1, int(number)).bit_length() - 1


def block_rows(columns: int, work: Work, cache_values: int, most_values: int) -> int:
    """Enough rows to keep a matrix product busy, and otherwise few enough to stay in cache."""
    width = columns + 2 * work.logits
    fewest = 8 if work.logits == 1 else 256
    if work.grams:
        width += min(work.grams, columns // 2 + 1) * columns + work.grams
        fewest = max(512, columns)
    return power_of_two_below(min(max(cache_values / width, fewest), max(most_values / width, 8)))
