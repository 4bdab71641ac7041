"""Each column's typical value and spread, from a few rows, in a way that outliers cannot move."""

import numpy as np

from ..runtime.checks import is_sparse
from .blocks import StoredBlock, is_categorical, rows_of

ROWS = 31  # enough for a median that a few outliers cannot move
FAR_FROM_ZERO = 30  # times its range: only such a sparse column is centred


def center_and_spread(table: StoredBlock, centred: bool) -> tuple[np.ndarray, np.ndarray]:
    """The centre is a median, which a constant column equals exactly. The spread is infinite where unknown."""
    x, columns = table.x, table.x.shape[1]
    center, spread = np.zeros(columns), np.full(columns, np.inf)
    if is_categorical(x):  # whose 0/1 columns are never centred
        spread[:] = 1
        center[x.number_places], spread[x.number_places] = center_and_spread(table._replace(x=x.numbers), centred)
        return center, spread
    counted = None if table.weights is None else np.flatnonzero(table.weights.any(0))
    if not (count := x.shape[0] if counted is None else len(counted)):
        return center, spread
    places = np.arange(0, ROWS * count, count) // ROWS
    few = rows_of(x, places if counted is None else counted[places])
    seen = np.flatnonzero(np.bincount(few.indices, minlength=columns) >= 3) if is_sparse(few) else np.s_[:]
    values = np.sort(few[:, seen].toarray() if is_sparse(few) else np.asarray(few, np.float64), axis=0)
    if centred:
        center[seen] = values[ROWS // 2]
    if is_sparse(x):
        from .sparse import offset_columns

        center[seen] *= abs(values[ROWS // 2]) > FAR_FROM_ZERO * (values[-1] - values[0])
        center = offset_columns(x, center)
    third_farthest = np.sort(abs(values - center[seen]), axis=0)[-3]
    spread[seen] = np.where(third_farthest > 0, third_farthest, np.inf)
    return center, spread
