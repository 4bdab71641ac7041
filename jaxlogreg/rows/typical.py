"""Each column's typical value and spread, from a few rows, in a way that outliers cannot move."""

from typing import TYPE_CHECKING

import numpy as np

from ..runtime.checks import is_sparse
from .blocks import StoredBlock, is_categorical, rows_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ROWS = 31  # enough for a median that a few outliers cannot move
SPREAD_RANK = 3  # the third farthest of those rows gives the spread
FAR_FROM_ZERO = 30  # times its range: only such a sparse column is centred


def center_and_spread(table: StoredBlock, centred: bool) -> tuple[np.ndarray, np.ndarray]:
    """The centre is a median, which a constant column equals exactly. The spread is infinite where unknown."""
    x, columns = table.x, table.x.shape[1]
    if is_categorical(x):  # whose 0/1 columns are never centred
        center, spread = np.zeros(columns), np.ones(columns)
        center[x.number_places], spread[x.number_places] = center_and_spread(table._replace(x=x.numbers), centred)
        return center, spread
    counted = None if table.weights is None else np.flatnonzero(table.weights.any(0))
    if not (count := x.shape[0] if counted is None else len(counted)):
        return np.zeros(columns), np.full(columns, np.inf)
    places = np.arange(0, ROWS * count, count) // ROWS
    few = rows_of(x, places if counted is None else counted[places])
    if is_sparse(x):
        return _of_sparse(x, few, centred)
    values = np.sort(np.asarray(few, np.float64), axis=0)
    center = values[ROWS // 2].copy() if centred else np.zeros(columns)
    return center, _spread(values, center)


def _of_sparse(x: "csr_array", few: "csr_array", centred: bool) -> tuple[np.ndarray, np.ndarray]:
    from .sparse import offset_columns

    columns = x.shape[1]
    center, spread = np.zeros(columns), np.full(columns, np.inf)
    seen = np.flatnonzero(np.bincount(few.indices, minlength=columns) >= SPREAD_RANK)
    values = np.sort(few[:, seen].toarray(), axis=0)
    if centred:
        center[seen] = values[ROWS // 2] * (abs(values[ROWS // 2]) > FAR_FROM_ZERO * (values[-1] - values[0]))
    center = offset_columns(x, center)
    spread[seen] = _spread(values, center[seen])
    return center, spread


def _spread(values: np.ndarray, center: np.ndarray) -> np.ndarray:
    distance = np.sort(abs(values - center), axis=0)[-SPREAD_RANK]
    return np.where(distance > 0, distance, np.inf)
