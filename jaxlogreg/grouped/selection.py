"""From a fit's rows to a grouped model's: those that carry information, sorted by the factor with the most levels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.codes import renumbered
from ..rows.blocks import StoredBlock
from ..runtime.arrays import Array
from ..runtime.limits import MOST_GROUPED_VALUES, check_limit
from ..runtime.threads import in_parallel
from .factors import Factors
from .groups import Groups
from .table import Table

COPIED_VALUES = 2**17  # at a time, so that turning rows into columns stays in cache


class Selection(NamedTuple):
    table: Table
    parts: list[slice]  # for each factor as given: its levels' places in the table's factors
    levels: list[Array]  # and their codes as given

    def as_given(self, factor: int, by_level: Array, count: int) -> Array:
        """One factor's part of `by_level`, by its `count` codes as given. A level not in the table gets NaN."""
        result = np.full(count, np.nan)
        result[self.levels[factor]] = by_level[self.parts[factor]]
        return result

    @property
    def places(self) -> list[int]:
        """Of each factor as given, among the table's."""
        return [self.table.factors.parts.index(part) for part in self.parts]


def counted_rows(stored: StoredBlock) -> Array:
    return np.arange(stored.y.shape[1]) if stored.weights is None else np.flatnonzero(stored.weights[0])


def informative_rows(stored: StoredBlock, codes: Sequence[Array]) -> Array:
    """Those in no level that has only one outcome. Dropping some can leave another level so, and then it goes too."""
    rows, untested = counted_rows(stored), len(codes)
    y, codes = stored.y[0, rows], [each[rows] for each in codes]
    while untested and len(rows):
        factor, *others = codes
        events = np.bincount(factor, y)
        has_both = (events > 0) & (events < np.bincount(factor))
        keep, codes, untested = has_both[factor], [*others, factor], untested - 1
        if not keep.all():
            rows, y, codes, untested = rows[keep], y[keep], [each[keep] for each in codes], len(codes) - 1
    return rows


def select(stored: StoredBlock, center: Array, codes: Sequence[Array], rows: Array) -> Selection:
    """The table's columns are less their `center`."""
    remedy = "Absorb a category of many levels, or use fewer rows or columns."
    check_limit(len(rows) * len(center), MOST_GROUPED_VALUES, "values in the columns of a grouped model", remedy)
    counts = [np.bincount(each[rows]) for each in codes]
    levels = [np.flatnonzero(each) for each in counts]
    first, *others = order = sorted(range(len(codes)), key=lambda at: -len(levels[at]))
    total = stored.y.shape[1]
    rows = np.sort(codes[first][rows].astype(np.int64) * total + rows) % total  # several times faster than argsort
    other_codes = [renumbered(codes[at][rows], counts[at] > 0) for at in others]
    factors = Factors(Groups(counts[first][levels[first]]), other_codes)
    y, weights, offset, copies, cluster = stored.per_row(lambda values: values[0, rows])
    assert y is not None
    table = Table(_columns(stored, center, rows), y.astype(float), weights, offset, copies, cluster, factors)
    return Selection(table, [factors.parts[order.index(at)] for at in range(len(codes))], levels)


def _columns(stored: StoredBlock, center: Array, rows: Array) -> Array:
    x, columns = stored.x, np.empty((len(center), len(rows)))
    step = max(1, COPIED_VALUES // max(1, len(center)))

    def copy(start: int) -> None:
        chosen = rows[start : start + step]
        values = x[chosen] if isinstance(x, np.ndarray) else x[chosen].toarray()
        np.subtract(values.T, center[:, None], out=columns[:, start : start + step])

    list(in_parallel(copy, range(0, len(rows), step)))
    return columns
