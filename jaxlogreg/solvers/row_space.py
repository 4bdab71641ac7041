"""With more columns than rows, a ridge fit's coefficients are a combination of the rows: fit that instead."""

from dataclasses import replace

import numpy as np

from ..rows.matrices import add_up
from ..rows.memory import MemoryRows
from ..runtime.limits import MOST_COVARIANCE_SIDE
from ..runtime.threads import in_parallel
from .factoring import Inverse
from .minimise import minimise
from .objective import NotFinite, Objective

SLICE_VALUES = 2**20  # of x, centred at a time
WIDE_RATIO, FEWEST_COLUMNS = 1.5, 200  # a narrower table's own Hessian costs no more than x x'
ROWS_FOR_A_SWEEP = 40  # forming x x' costs as much as one sweep for every so many rows
EASY_SWEEPS = 30  # that well-scaled columns need
EXTRA_ACCURACY = 1e-3  # so that the check on the whole passes at once


def suits(objective: Objective) -> bool:
    rows = objective.rows
    if not isinstance(rows, MemoryRows) or not isinstance(rows.table.x, np.ndarray) or not objective.penalty.is_smooth:
        return False
    ridge = objective.penalty.ridge[:, 1 : objective.free.shape[1]]
    wide = max(WIDE_RATIO * rows.count, FEWEST_COLUMNS) < len(rows.center) and rows.count <= MOST_COVARIANCE_SIDE
    return wide and bool((ridge > 0).all() and (ridge == ridge[:, :1]).all() and objective.free[:, 1:].all())


def minimise_in_row_space(objective: Objective, start: np.ndarray, tolerance: float) -> np.ndarray:
    """Parameters for the whole objective. It is still worth checking them there: x x' has squared the rounding."""
    from scipy.linalg import solve_triangular

    rows, likelihood = objective.rows, objective.likelihood
    assert isinstance(rows, MemoryRows)
    x, step = rows.table.x, max(1, SLICE_VALUES // rows.count)
    parts = [slice(first, first + step) for first in range(0, x.shape[1], step)]

    def inner_products(part: slice) -> tuple[np.ndarray]:
        centred = x[:, part] - rows.center[part]
        return (centred @ centred.T,)

    (kernel,) = add_up(in_parallel(inner_products, parts))
    if not np.isfinite(kernel).all():
        raise NotFinite
    inverse = Inverse(kernel[None])
    # Rows with the same inner products as x's, in only as many columns as there are rows.
    square, size = inverse.factor[0] * np.sqrt(kernel.diagonal())[:, None], rows.count + 1
    narrow = replace(
        objective,
        rows=MemoryRows(rows.table._replace(x=square), np.zeros(size - 1), "cpu"),
        penalty=objective.penalty.of_parameters(likelihood.for_each_logit(np.arange(x.shape[1] + 1) < size)),
        free=objective.free[:, :size],
        spread=None,
    )
    guess = np.zeros((len(start), likelihood.logits, size))
    fitted = narrow.by_logit(minimise(narrow, guess.reshape(len(start), -1), EXTRA_ACCURACY * tolerance).theta)
    shares = solve_triangular(inverse.factor[0].T, fitted[..., 1:].reshape(-1, rows.count).T).T * inverse.scale
    coef = in_parallel(lambda part: shares @ (x[:, part] - rows.center[part]), parts)
    return np.concatenate([fitted[..., :1].reshape(-1, 1), *coef], axis=-1).reshape(start.shape)
