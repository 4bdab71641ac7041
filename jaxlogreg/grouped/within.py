"""Columns with the levels' part taken out, which is all of them that conditional and absorbed models can see.

Taking it out of the rows once keeps every digit of a column that varies far more between groups than within them.
"""

import numpy as np

from ..runtime.arrays import Array
from ..solvers.aliasing import R_TOLERANCE, SPREAD_TOLERANCE
from ..solvers.objective import NotFinite
from .effects import less_levels, regression_on_levels
from .factors import System
from .table import Table

ROUGH, EXACT = 1e-10, 1e-28  # errors of a regression, as shares of a column's sum of squares
WELL_APART = 1e-4  # the least share of any combination that a rough regression must leave, or an exact one follows


def remove_levels(table: Table, is_float32: bool) -> Array:
    """Changes `table.columns`, and gives what it took out, (columns, levels).

    A column that the levels explain, but for its rounding, becomes exactly 0.
    """
    columns, factors = table.columns, table.factors
    squared_sizes = np.vecdot(columns, columns)
    if not np.isfinite(squared_sizes).all():
        raise NotFinite
    ones = np.ones(factors.first.rows)
    system, removed = System(factors, ones), np.zeros((len(columns), factors.levels))
    for tolerance in (ROUGH, EXACT, EXACT):
        found = regression_on_levels(table, ones, system, tolerance)
        less_levels(table, found.coefficients[1:], out=columns)
        removed += found.coefficients[1:]
        if is_positive(found.remaining[1:, 1:] - WELL_APART * np.diag(found.squares[1:])):
            return removed
    rounding = SPREAD_TOLERANCE if is_float32 else R_TOLERANCE / 100
    columns[np.vecdot(columns, columns) <= rounding**2 * squared_sizes] = 0
    return removed


def is_positive(matrix: Array) -> bool:
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return False
    return True
