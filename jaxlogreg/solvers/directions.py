"""Where to step next: one class for each kind of direction. Each turns a curvature into a proposal."""

from typing import Protocol

import numpy as np

from ..runtime.arrays import Flat, PerFit, fused
from . import duality
from .curvature import Curvature, Diagonal, Full, Kronecker
from .objective import Objective
from .penalties import Point
from .per_fit import at_least, unpacked
from .quasi_newton import History, dots
from .search import Proposal


class Direction(Protocol):
    """Made for one objective. It serves the next on a path too, if their ridges are the same."""

    def propose(self, objective: Objective, point: Point) -> Proposal: ...

    def learn(self, objective: Objective, step: Flat, change: Flat) -> None:
        """Take in a step, and the change in the gradient that it caused."""

    def duality_gap(self, objective: Objective, point: Point) -> PerFit:
        """What the duality gap adds to the gap of the last proposal, which must have been made at `point`."""


def smooth_direction(objective: Objective, curvature: Curvature, history: History) -> Direction:
    """Raises `NeedsFloat64` if the curvature's sums were not precise enough."""
    curvature.prepare(objective)
    return ScaledQuasiNewton(curvature, history) if isinstance(curvature, Diagonal) else Newton(curvature, history)


def _corrected(curvature: Curvature, history: History, gradient: Flat) -> Proposal:
    """The curvature's own step, corrected by L-BFGS for whatever recent steps have shown."""
    direction = -history.solve(gradient, curvature.solve)
    slope = _dots(direction, gradient)
    if not history.pairs:
        return Proposal(direction, slope, -0.5 * slope)
    # One stiff direction can shrink all of L-BFGS's steps, so trust the larger of two estimates.
    return Proposal(direction, slope, 0.5 * at_least(-slope, _dots(curvature.solve(gradient), gradient)))


def _dots(a: Flat, b: Flat) -> PerFit:
    """On the host, wherever the vectors are."""
    return unpacked(np.asarray(dots(a, b)))


class Newton:
    """A smooth objective, and a matrix. A matrix that is kept for several steps is corrected by L-BFGS."""

    def __init__(self, curvature: Full | Kronecker, history: History) -> None:
        self._curvature, self._history = curvature, history

    def propose(self, objective: Objective, point: Point) -> Proposal:
        self._last = _corrected(self._curvature, self._history, point.gradient)
        return self._last

    def learn(self, objective: Objective, step: Flat, change: Flat) -> None:
        self._history.add(step, change)

    def duality_gap(self, objective: Objective, point: Point) -> PerFit:
        direction, free = self._last.direction, objective.free_parameters
        return np.asarray(gap_from_rounding(direction, self._curvature.diagonal, free, objective.penalty.ridge))


@fused()
def gap_from_rounding(direction: Flat, diagonal: Flat, free: Flat, ridge: Flat) -> PerFit:
    return duality.gap_of_ridge(duality.rounding_in_slope(diagonal, direction) * free, ridge)


class ScaledQuasiNewton:
    """A smooth objective, and no matrix: L-BFGS on top of the diagonal."""

    def __init__(self, curvature: Diagonal, history: History) -> None:
        self._curvature, self._history = curvature, history

    def propose(self, objective: Objective, point: Point) -> Proposal:
        return _corrected(self._curvature, self._history, point.gradient)

    def learn(self, objective: Objective, step: Flat, change: Flat) -> None:
        self._history.add(step, change)

    def duality_gap(self, objective: Objective, point: Point) -> PerFit:
        """No model was solved, so the dual point is the residuals as they are."""
        return self._curvature.widest_gap(objective, objective.penalty.steepest_slope(point.theta, point.gradient))
