"""The first step of a logit model of two classes, from the model with no columns."""

import math

from ..runtime.arrays import any_true
from .curvature import Full
from .objective import Objective
from .penalties import Point
from .per_fit import is_lone
from .search import Proposal

MOST_SHIFT = 1.0  # of the intercept: the series is no guide beyond it


def from_null_model(objective: Objective, curvature: Full, point: Point, newton: Proposal) -> Proposal:
    """Newton's step, with the next term of the intercept's series where that is known.

    Spreading the logits pulls the mean probability towards a half, so the intercept must move out to keep it. While
    all rows have one logit, that takes no sweep. It makes the step Fisher's discriminant, and often saves another.
    """
    likelihood, theta = objective.likelihood, point.theta
    is_logit = likelihood.classes == 2 and likelihood.has_odds_ratios and objective.is_sum_of_rows
    is_unhindered = objective.span is None and objective.free[0, 0] and objective.penalty.is_smooth
    if not (is_logit and is_lone(theta) and is_unhindered) or any_true(theta[0, 1:]):
        return newton
    variance = -newton.slope / curvature.diagonal[0, 0]  # of the logits after the step
    shift = min(max(0.5 * math.tanh(theta[0, 0] / 2) * variance, -MOST_SHIFT), MOST_SHIFT)
    slope = newton.slope + shift * point.gradient[0, 0]
    if not slope < 0.5 * newton.slope:  # an offset can put the best intercept elsewhere
        return newton
    direction = newton.direction.copy()
    direction[0, 0] += shift
    return Proposal(direction, slope, newton.gap)
