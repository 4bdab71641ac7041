"""Each column's standard deviation, by which `standardize=True` scales its penalty. `x` is never copied."""

import numpy as np

from ..data.problem import Problem
from ..rows.blocks import DesignBlock, Work
from ..runtime.arrays import Array, Sums
from .balancing import class_factors_in
from .estimate import solving

ROUNDING = 1e-13  # of a column's mean square: a smaller variance is that of a constant


def moments(block: DesignBlock, undone: Array | None) -> Sums:
    """The weighted sums of 1, of each column and of its square. `undone` has a factor for each class's rows."""
    weights = block.x.xp.ones_like(block.y[:1], block.x.dtype) if block.weights is None else block.weights
    if undone is not None:
        weights = weights * block.x.xp.asarray(undone)[block.y.astype(int)]
    return block.x.transposed_times(weights), block.x.squares(weights)


def standard_deviations(problem: Problem) -> np.ndarray:
    """(1 + columns,), over the weighted rows but without class weights; 1 for a constant."""
    factors = class_factors_in(problem)
    undone = None if factors is None else 1 / factors
    with solving(problem):
        (sums,), (squares,) = problem.plain_rows.sum(moments, undone, work=Work())
        if not np.isfinite(squares).all():
            raise FloatingPointError
    mean_squares = squares / sums[0]
    variances = mean_squares - (sums / sums[0]) ** 2
    return np.sqrt(np.where(variances > ROUNDING * mean_squares, variances, 1.0))
