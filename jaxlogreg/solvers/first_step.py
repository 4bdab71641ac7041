"""The first step of a logit model of two classes, from the model with no columns."""

import math

import numpy as np

from ..runtime.arrays import Flat, PerFit
from .curvature import Full
from .objective import Objective
from .penalties import Point

MOST_SHIFT = 1.0  # of the intercept: the series is no guide beyond it


def from_null_model(
    objective: Objective, curvature: Full, point: Point, direction: Flat, slope: PerFit
) -> tuple[Flat, PerFit]:
    """Newton's direction and slope, with the next term of the intercept's series where that is known.

    Spreading the logits pulls the mean probability towards a half, so the intercept must move out to keep it. While
    all rows have one logit, that takes no sweep. It makes the step Fisher's discriminant, and usually saves another.
    """
    likelihood, theta = objective.likelihood, point.theta
    is_plain = likelihood.classes == 2 and likelihood.has_odds_ratios and objective.is_sum_of_rows
    if not (is_plain and isinstance(theta, np.ndarray) and len(theta) == 1 and objective.span is None):
        return direction, slope
    if np.count_nonzero(theta[0, 1:]) or not (objective.free[0, 0] and objective.penalty.is_smooth):
        return direction, slope
    spread = -slope[0] / curvature.diagonal[0, 0]  # the variance of the logits after the step
    shift = min(max(0.5 * math.tanh(theta[0, 0] / 2) * spread, -MOST_SHIFT), MOST_SHIFT)
    if not shift * point.gradient[0, 0] < -0.5 * slope[0]:  # an offset can put the best intercept elsewhere
        return direction, slope
    shifted = direction.copy()
    shifted[0, 0] += shift
    return shifted, slope + shift * point.gradient[:, 0]
