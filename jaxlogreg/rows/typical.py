"""Each column's typical value and spread, from a few rows, in a way that outliers cannot move."""

from typing import Any

import numpy as np

from ..runtime.checks import is_sparse
from .base import Block, Rows

ROWS = 31
SIZE_VALUES = 2**18  # read for `ordinary_sizes`: more see rarer columns, and take longer to sort
FEWEST_SIZE_ROWS = 100


def center_and_spread(table: Block, centred: bool) -> tuple[np.ndarray, np.ndarray]:
    """The centre is a median, which a constant column equals exactly. The spread is infinite where unknown."""
    x, columns = table.x, table.x.shape[1]
    center, spread = np.zeros(columns), np.full(columns, np.inf)
    counted: Any = range(x.shape[0]) if table.weights is None else np.flatnonzero(table.weights.any(0))
    if not len(counted):
        return center, spread
    few = x[np.array([counted[len(counted) * step // ROWS] for step in range(ROWS)])]
    seen = np.flatnonzero(np.bincount(few.indices, minlength=columns) >= 3) if is_sparse(x) else np.s_[:]
    values = np.sort(few[:, seen].toarray() if is_sparse(x) else np.asarray(few, np.float64), axis=0)
    if centred:
        center[seen] = values[ROWS // 2]
    if is_sparse(x):
        from .sparse import offset_columns

        center[seen] *= abs(values[ROWS // 2]) > 30 * (values[-1] - values[0])
        center = offset_columns(x, center)
    third_farthest = np.sort(abs(values - center[seen]), axis=0)[-3]
    spread[seen] = np.where(third_farthest > 0, third_farthest, np.inf)
    return center, spread


def ordinary_sizes(rows: Rows) -> np.ndarray:
    """For the intercept and each column, how far from the centre a value lies when it is not at the centre.

    It is a lower quartile, so it sees past a sentinel code in a 0/1 column or in a third of the rows, which the
    spread does not. It is infinite where unknown.
    """
    wanted = max(FEWEST_SIZE_ROWS, int(SIZE_VALUES / (rows.values_per_row + 1)))
    sample = rows.sample(wanted)
    logs, votes = np.zeros(len(rows.center)), np.zeros(len(rows.center))
    for table in sample.stored():
        columns, sizes = _distances_from_center(table, rows.center)
        order = np.lexsort((sizes, columns))
        seen, first, counts = np.unique(columns[order], return_index=True, return_counts=True)
        logs[seen] += counts * np.log(sizes[order][first + counts // 4])
        votes[seen] += counts
    logs, votes = sample.combine((logs, votes))
    return np.append(1.0, np.where(votes > 0, np.exp(logs / np.maximum(votes, 1)), np.inf))


def _distances_from_center(table: Block, center: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The column and the distance of each value that is off its centre."""
    x = table.x if table.weights is None else table.x[np.flatnonzero(table.weights.any(0))]
    if is_sparse(x):
        columns, distances = x.indices, abs(x.data - center[x.indices])
    else:
        columns, distances = np.tile(np.arange(len(center)), len(x)), abs(x - center).ravel()
    return columns[distances > 0], distances[distances > 0]
