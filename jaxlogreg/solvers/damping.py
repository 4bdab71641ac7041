"""A damped step, for where Newton's own is wild.

A row that lies far on the wrong side of the fit has a slope but no curvature. Newton's step along it is then so long
that the line search must cut every other part of the step to nothing. Damping each parameter in proportion to its own
slope bounds its step, and leaves the well-curved ones almost as they were.
"""

import numpy as np

from ..runtime.arrays import Hessians
from .curvature import Full
from .objective import Objective
from .penalties import Point
from .per_fit import unpacked
from .search import Proposal

LEAST_REACH = 10  # in logits, of a damped step
WILD_REACHES = 100  # a step this many times the reach is wild


def damped(objective: Objective, hessian: Hessians, point: Point, newton: Proposal) -> Proposal | None:
    """For a lone fit on the host; None if `newton` is not wild. The gap stays Newton's, so no fit stops sooner."""
    spread = np.ones(objective.free.shape[1]) if objective.spread is None else objective.spread
    spread = objective.likelihood.for_each_logit(np.where(np.isfinite(spread), spread, 1)[None])
    reach = LEAST_REACH + abs(point.theta * spread).max()
    if not abs(newton.direction * spread).max() > WILD_REACHES * reach:
        return None
    curvature = Full(hessian + np.diagflat(abs(point.gradient) * spread / reach))
    curvature.prepare(objective)
    direction = -curvature.solve(point.gradient)
    return Proposal(direction, unpacked(np.vecdot(direction, point.gradient)), newton.gap)
