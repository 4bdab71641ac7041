"""Separation within groups, decided by linear programs over the coefficients and the effects together.

This needs no fit, so it holds where effects of several factors have run so far out that a fit cannot be read.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from ..rows.orthogonal import Basis
from ..runtime.arrays import Array
from ..solvers.dependence import dependence
from ..solvers.objective import Objective
from ..solvers.separation import Separation
from ..solvers.unbounded import as_coefficients
from .table import Table
from .within import remove_levels

LEFT_BY_ROUNDING = 1e-9  # of a column's norm over all rows
INFEASIBLE = 2  # linprog's status


def exact_separation(table: Table, objective: Objective, among: Array, basis: Basis) -> Separation | None:
    """Look `among` (1 + columns,). The table and the `objective` are in the working columns of `basis`."""
    columns = table.columns * among[1:, None]
    sizes = np.sqrt((columns**2).mean(1)) + ~among[1:]
    design = sparse.hstack([sparse.csr_array(columns.T / sizes), table.factors.matrix(np.ones(len(table.y)))], "csr")
    margins = sparse.vstack([design[table.y > 0], -design[table.y < 1]], "csr")
    grows = _can_grow(margins)
    is_open = np.ones(len(table.y), bool)
    is_open[np.concatenate([np.flatnonzero(table.y > 0), np.flatnonzero(table.y < 1)])[grows]] = False
    if is_open.all():
        return None
    gram = np.zeros((len(among), len(among)))
    if is_open.any():
        remove_levels(rest := table.only(is_open), is_float32=False)
        rest.columns[np.linalg.norm(rest.columns, axis=1) <= LEFT_BY_ROUNDING * np.linalg.norm(columns, axis=1)] = 0
        gram[1:, 1:] = rest.columns @ rest.columns.T
    if not len((open_ := dependence(gram, among)).columns):
        return None

    def can_reach(reader: Array) -> bool:
        """Whether this function of the parameters can be positive or zero while all those margins grow."""
        lowered = np.pad(-reader[1:] / sizes, (0, table.factors.levels))
        rows, limits = sparse.vstack([-margins, lowered[None] / abs(lowered).max()]), np.append(-1.0 * grows, 0)
        return bool(linprog(np.zeros(len(lowered)), rows, limits, bounds=(None, None)).status != INFEASIBLE)

    is_unbounded = as_coefficients(open_.vectors.T, objective, basis).any(0)
    readers = basis.to_plain(np.eye(len(among))).T
    signs, undetermined = np.zeros(len(among), int), np.zeros(len(among), bool)
    for place in np.flatnonzero(is_unbounded[1:]) + 1:
        can_rise, can_fall = can_reach(readers[place]), can_reach(-readers[place])
        signs[place], undetermined[place] = 1 if can_rise else -1, can_rise == can_fall
    return Separation(signs, undetermined, open_.columns)


def _can_grow(margins: sparse.csr_array) -> Array:
    """Which of these can be positive while none is negative. Each scores its size, up to 1."""
    count, size = margins.shape
    costs, bounds = np.repeat([0, -1], [size, count]), [(None, None)] * size + [(0, 1)] * count
    found = linprog(costs, sparse.hstack([-margins, sparse.eye_array(count)]), np.zeros(count), bounds=bounds)
    return found.x[size:] > 0.5 if found.success else np.zeros(count, bool)
