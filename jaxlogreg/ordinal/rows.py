"""Any rows, as the kernels of an ordinal fit see them."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from ..likelihoods.ordinal import PARTS, Cuts
from ..rows.base import Rows
from ..rows.blocks import Argument, DesignBlock, Kernel, StoredBlock, Work
from ..rows.matrices import totals_by_code
from ..runtime.arrays import Array, Sums
from .matrix import MANY_CLASSES, in_parts

# The parts' temporaries, counted as logits, so that a block which is read in place is short enough to stay in cache.
TEMPORARIES = 21


@cache  # a compiled engine knows a kernel by its identity
def _on_parts(kernel: Kernel, cuts: Cuts, width: int) -> Kernel:
    def wrapped(block: DesignBlock, sets: Array | None, *args: Argument) -> Sums:
        return kernel(in_parts(block, cuts, width, sets), *args)

    return wrapped


@cache
def _class_totals(classes: int) -> Kernel:
    def kernel(block: DesignBlock) -> Sums:
        weights = block.x.xp.ones_like(block.y) if block.weights is None else block.weights
        return (totals_by_code(weights, block.y[0].astype(int), classes),)

    return kernel


class CutRows(Rows):
    """After the plain columns come the gaps, in one set or several, as for `in_parts`. `stored` has no gaps."""

    def __init__(self, plain: Rows, cuts: Cuts, fits_samples: bool, sets: Array | None = None) -> None:
        """`fits_samples` says that no class is too rare for a sample to stand in for the rows."""
        self.plain, self._cuts, self._sets = plain, cuts, sets
        self._width = 1 + len(plain.center)
        self._set_count = 1 if sets is None else len(sets)
        self._gaps = (cuts.count - 1) * self._set_count
        self.center = np.append(plain.center, np.zeros(self._gaps))
        self.count, self.dtype, self.sparse = plain.count, plain.dtype, plain.sparse
        self.values_per_row = plain.values_per_row
        self.largest_sample = plain.largest_sample if fits_samples else 0
        self.read_cost, self.speed, self.bundles = plain.read_cost, plain.speed, plain.bundles

    def sum(self, kernel: Kernel, *args: Argument, work: Work) -> Sums:
        logits = PARTS * work.logits * self._set_count
        if work.grams:
            needs_row_for_each_cut = self._cuts.count < MANY_CLASSES or self.speed > 1 or self.read_cost
            logits += self._cuts.count // 2 if needs_row_for_each_cut else 0
        elif self.dtype == np.float64:
            logits += TEMPORARIES
        work = Work(logits, work.grams, np.float64)  # float32 would lose a narrow gap
        return self.plain.sum(_on_parts(kernel, self._cuts, self._width), self._sets, *args, work=work)

    def map[Result](self, function: Callable[[DesignBlock], Result], work: Work) -> Iterator[Result]:
        def on_parts(block: DesignBlock) -> Result:
            return function(in_parts(block, self._cuts, self._width, self._sets))

        return self.plain.map(on_parts, work._replace(logits=PARTS * (work.logits + self._gaps)))

    def sample(self, count: int) -> Rows:
        if count >= self.count:
            return self
        sample = self.plain.sample(count)
        # Only a class's own rows hold its gap open, so a fit to a sample that lacks one is no start.
        if self.largest_sample and not sample.sum(_class_totals(self._cuts.count + 1), work=Work())[0].all():
            return CutRows(self.plain, self._cuts, False, self._sets)
        return CutRows(sample, self._cuts, bool(self.largest_sample), self._sets)

    def stored(self) -> Iterator[StoredBlock]:
        return self.plain.stored()

    def combine(self, sums: Sums) -> Sums:
        return self.plain.combine(sums)

    def columns(self, keep: np.ndarray) -> Rows | None:
        plain = keep[keep < len(self.plain.center)]
        if self._set_count > 1 or len(keep) - len(plain) < self._gaps or (fewer := self.plain.columns(plain)) is None:
            return None
        return CutRows(fewer, self._cuts, bool(self.largest_sample))
