"""Signs that the optimum is further away than a curvature says."""

import numpy as np

from ..runtime.arrays import Array, Flat, PerFit, fused
from .curvature import Curvature, Diagonal
from .objective import Objective
from .penalties import Point
from .per_fit import at_least, unpacked

COORDINATE_SHARE = 0.1  # of one coordinate's likely gain: any more would outweigh the true gap on ordinary data
BOUND_SHARE = 0.01  # a strict bound need only meet the promise, which is 100 times the tolerance
TINY = 1e-300


def hidden_gap(objective: Objective, curvature: Curvature, point: Point) -> PerFit | float:
    if objective.spread is None or objective.span is not None:
        return 0.0
    slope = objective.penalty.steepest_slope(point.theta, point.gradient)
    gain = _gain_without_outliers(slope, point.value, objective.spread, objective.penalty.ridge, objective.free)
    gap = COORDINATE_SHARE * unpacked(np.asarray(gain))
    if isinstance(curvature, Diagonal):
        return at_least(gap, BOUND_SHARE * unpacked(curvature.widest_gap(objective, slope)))
    return gap


@fused()
def _gain_without_outliers(slope: Flat, value: PerFit, spread: Array, ridge: Flat, free: Array) -> PerFit:
    """What the best single coordinate would gain, were all its values typical.

    An outlier's curvature vanishes as its row saturates, but until then it makes the usual gap look tiny.
    """
    # The objective bounds the sum of the rows' curvatures.
    curvature = value[:, None, None] * spread**2 + ridge.reshape(len(ridge), -1, len(spread)) + TINY
    return 0.5 * ((slope * slope).reshape(len(slope), -1, len(spread)) * free[:, None] / curvature).max((1, 2))
