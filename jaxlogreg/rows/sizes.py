"""How large each column's values ordinarily are, whatever codes for "unknown" it holds."""

import numpy as np

from ..runtime.checks import is_sparse
from .base import Rows
from .blocks import StoredBlock, is_categorical

SIZE_VALUES = 2**18  # that are read: more see rarer columns, and take longer to sort
FEWEST_SIZE_ROWS = 100


def ordinary_sizes(rows: Rows) -> np.ndarray:
    """For the intercept and each column, how far from the centre a value lies when it is not at the centre.

    It is a lower quartile, so it sees past a sentinel code in a 0/1 column or in a third of the rows, which the
    spread does not. It is infinite where unknown.
    """
    wanted = max(FEWEST_SIZE_ROWS, int(SIZE_VALUES / (rows.values_per_row + 1)))
    sample = rows.sample(wanted)
    logs, votes = np.zeros(len(rows.center)), np.zeros(len(rows.center))
    for table in sample.stored():
        columns, sizes = _distances_from_center(table, rows.center[: table.x.shape[1]])
        order = np.lexsort((sizes, columns))
        seen, first, counts = np.unique(columns[order], return_index=True, return_counts=True)
        logs[seen] += counts * np.log(sizes[order][first + counts // 4])
        votes[seen] += counts
    logs, votes = sample.combine((logs, votes))
    return np.append(1.0, np.where(votes > 0, np.exp(logs / np.maximum(votes, 1)), np.inf))


def _distances_from_center(table: StoredBlock, center: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The column and the distance of each value that is off its centre."""
    x = table.x if table.weights is None else table.x[np.flatnonzero(table.weights.any(0))]
    x = x.tocsr() if is_categorical(x) else x
    if is_sparse(x):
        columns, distances = x.indices, abs(x.data - center[x.indices])
    else:
        columns, distances = np.tile(np.arange(len(center)), len(x)), abs(x - center).ravel()
    return columns[distances > 0], distances[distances > 0]
