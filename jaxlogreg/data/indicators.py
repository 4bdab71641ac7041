"""Which variables hold only 0 and 1. The effect of such a one is a change between the two, and not a slope."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

import numpy as np

from ..runtime.checks import is_sparse
from .columns import Coded, Column

SAMPLE_VALUES = 2**15  # a fit looks at no more; the rows whose effects are asked for are seen in full
FEWEST_ROWS = 32


class Values(IntEnum):
    """Of two sets of rows, the greater holds for both together."""

    ZEROS = 0
    ZEROS_AND_ONES = 1
    OTHERS = 2


def values_seen(x: Any, sample: bool = True) -> np.ndarray:
    """`Values` for each column of a matrix or a Frame, in evenly spread rows or in all."""
    if isinstance(x, Mapping):
        return np.array([_of_column(column, sample) for column in x.values()], np.int8)
    rows, size = x.shape[0], x.nnz if is_sparse(x) else x.size
    x = x[:: max(1, min(size // SAMPLE_VALUES, rows // FEWEST_ROWS))] if sample and size > SAMPLE_VALUES else x
    if is_sparse(x):
        seen = np.zeros(x.shape[1], np.int8)
        seen[x.indices[x.data == 1]] = Values.ZEROS_AND_ONES
        seen[x.indices[(x.data != 0) & (x.data != 1)]] = Values.OTHERS
        return seen
    x = np.asarray(x)
    if ((x[:1] != 0) & (x[:1] != 1)).all() and rows:  # as for most measurements
        return np.full(x.shape[1], Values.OTHERS, np.int8)
    is_one = x == 1
    return np.where((is_one | (x == 0)).all(0), is_one.any(0), np.int8(Values.OTHERS))


def _of_column(column: Column, sample: bool) -> int:
    if isinstance(column, Coded) or (len(column) and column.item(0) not in (0, 1)):
        return Values.OTHERS.value
    return values_seen(column[:, None], sample).item()
