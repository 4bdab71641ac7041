"""Directions for an objective with kinks: an L1 penalty, bounds, or both.

Between kinks the objective is smooth. Each coordinate is held to the stretch it is on, or about to
enter, and one that reaches the end of its stretch lands on it exactly: that is where exact zeros come from.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from .curvature import Diagonal
from .factoring import Inverse
from .penalties import Kinked, Point
from .quasi_newton import History

MOST_PIVOTS = 300  # in one model; a model that is left unfinished only shortens its step
FEWEST_ENTERING = 10  # at once; more grow the set faster, but more of them are turned back
TRIED_LENGTHS = (1, 0.5, 0.2, 0.05)  # a longer move lands many coordinates on their kinks at once
FEWEST_LEFT_OVER = 3  # coordinates just off their kinks; fewer are put back sooner than another start is settled
# When a factor serves again for some of its coordinates.
FEWEST_REUSED = 64  # a smaller matrix is factored as quickly
REUSED_SHARE = 0.9  # each coordinate that is left out costs a solve, so with more of them a new factor is cheaper
LEAST_REUSED_PIVOT = 1e-5  # leaving a coordinate out loses as many digits as this has
MOST_HALVINGS = 40
OVERSHOOT = 1 + 1e-9  # so that a step aimed at a kink reaches it despite rounding
# Full sets of dummies, and classes that share a column, have many equally good solutions. These two keep rounding
# from wandering among them. Larger values would leave more to the duality gap, and so to the slower method.
TIE = 1e-9  # of the gradient: a smaller slope leaves a coordinate at its kink
DAMPING = 1e-14  # of the diagonal


class Quadratic(Protocol):
    """The matrix of one fit's quadratic model. `moving` holds the positions of some coordinates."""

    scale: np.ndarray  # the root of its diagonal
    solves_before_entering: int  # that it takes before the slopes at kinks have the right signs

    def solve(self, moving: np.ndarray, slope: np.ndarray) -> np.ndarray:
        """With only the rows and columns `moving`."""

    def times(self, moving: np.ndarray, change: np.ndarray) -> np.ndarray:
        """The change in the whole gradient as `moving` change."""


class Matrix:
    """A `Quadratic` that is held entry by entry."""

    solves_before_entering = 0

    def __init__(self, matrix: np.ndarray) -> None:
        self._matrix, self.scale = matrix, np.sqrt(np.maximum(matrix.diagonal(), 1e-300))
        self._reusable: Inverse | None = None
        self._places = np.full(len(matrix), -1)  # of each coordinate in that, or -1

    def solve(self, moving: np.ndarray, slope: np.ndarray) -> np.ndarray:
        places, reusable = self._places[moving], self._reusable
        if reusable is not None and places.min() >= 0 and len(moving) >= REUSED_SHARE * reusable.scale.size:
            return _solve_with_fewer(reusable, places, slope)
        inverse = Inverse(self._matrix.take(moving, 0).take(moving, 1)[None], least_jitter=DAMPING)
        if len(moving) >= FEWEST_REUSED and inverse.factor[0].diagonal().min() ** 2 > LEAST_REUSED_PIVOT:
            self._reusable, self._places[:] = inverse, -1
            self._places[moving] = np.arange(len(moving))
        return inverse(slope[None])[0]

    def times(self, moving: np.ndarray, change: np.ndarray) -> np.ndarray:
        everywhere = np.zeros(len(self.scale))
        everywhere[moving] = change
        return everywhere @ self._matrix


def _solve_with_fewer(inverse: Inverse, places: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """With only the rows and columns `places` of a factored matrix: a Lagrange multiplier holds each other still."""
    (scale,) = inverse.scale
    (held,) = np.nonzero(np.bincount(places, minlength=len(scale)) == 0)
    right = np.zeros((1 + len(held), len(scale)))
    right[0, places], right[1 + np.arange(len(held)), held] = slope, 1 / scale[held]
    solved = inverse(right)
    at_held = solved[:, held] / scale[held]
    return (solved[0] - np.linalg.solve(at_held[1:].T, at_held[0]) @ solved[1:])[places]


class Landing(NamedTuple):
    theta: np.ndarray
    gradient: np.ndarray  # the quadratic model's, there


def newton_landing(
    point: Point, models: Sequence[Quadratic], penalty: Kinked, free: np.ndarray, last: np.ndarray | None = None
) -> Landing:
    """The exact minimum of each fit's quadratic model with its kinks. The `last` model's may shorten the search."""
    gradients, minima = point.gradient * free, []
    for fit, model in enumerate(models):
        start, own = Landing(point.theta[fit], gradients[fit]), penalty.of_fit(fit)
        resumed = None if last is None else _resumed(model, start, last[fit], own)
        minima.append(resumed or _minimise_model(model, *start, own))
    return Landing(*map(np.array, zip(*minima)))


def _resumed(model: Quadratic, start: Landing, last: np.ndarray, penalty: Kinked) -> Landing | None:
    """The minimum as found from `last`, if that is the shorter way and it ends below `start`.

    A shortened step leaves coordinates just off their kinks, and it would take a pivot to put each one back.
    """
    if np.count_nonzero(start.theta[last == 0]) < FEWEST_LEFT_OVER or not np.isfinite(last).all():
        return None
    gradient = start.gradient + model.times(np.arange(len(last)), last - start.theta)
    end = Landing(*_minimise_model(model, last, gradient, penalty))
    smooth_rise = 0.5 * (end.theta - start.theta) @ (start.gradient + end.gradient)
    return end if smooth_rise + penalty.lasso @ (abs(end.theta) - abs(start.theta)) < 0 else None


def _minimise_model(
    model: Quadratic, theta: np.ndarray, gradient: np.ndarray, penalty: Kinked
) -> tuple[np.ndarray, np.ndarray]:
    """An active-set method that moves many coordinates on and off their kinks at once."""
    theta, gradient, scale = theta.copy(), gradient.copy(), model.scale
    solves = 0  # whole steps in a row with the same coordinates moving
    is_blocked = False  # by a kink; entering before the rest have settled would only undo the last step
    for _ in range(MOST_PIVOTS):
        slope, low, high, inside = penalty.stretch(theta, gradient)
        entering = np.flatnonzero(~inside & (abs(slope) > TIE * abs(gradient)))
        if (is_blocked or solves < model.solves_before_entering) and inside.any():
            entering = entering[:0]
        elif solves and not len(entering):
            break
        # Letting every candidate in at once would make the system singular when columns outnumber rows.
        entering = entering[np.argsort(-abs(slope / scale)[entering])[: max(FEWEST_ENTERING, inside.sum() // 2)]]
        while True:
            moving = np.concatenate([np.flatnonzero(inside), entering])
            if not len(moving):
                return theta, gradient
            step = -model.solve(moving, slope[moving])
            welcome = (step * slope[moving])[len(moving) - len(entering) :] < 0
            if welcome.all():
                break
            entering = entering[welcome]
        start, ends = theta[moving], np.where(step > 0, high[moving], low[moving])
        reach = np.where(step != 0, (ends - start) / np.where(step != 0, step, 1), np.inf)
        nearest = min(1.0, reach.min())
        for length in [*(each for each in TRIED_LENGTHS if each > nearest), nearest]:
            # Not the difference of the rounded ends: its rounding would drown the slope of a nearly dependent column.
            move = np.where(reach <= length, ends - start, length * step)
            change = model.times(moving, move)
            if move @ (slope[moving] + 0.5 * change[moving]) < 0:
                break
        else:  # only rounding is left
            if solves >= model.solves_before_entering and not is_blocked:
                break
            solves, is_blocked = max(solves, model.solves_before_entering), False
            continue
        theta[moving] = np.where(reach <= length, ends, start + move)
        gradient += change
        on_this_set = 1 if len(entering) else solves + 1
        is_blocked = nearest < 1
        solves = 0 if is_blocked else on_this_set
    return theta, gradient


def projected_direction(
    point: Point, history: History, curvature: Diagonal, penalty: Kinked
) -> tuple[np.ndarray, np.ndarray]:
    """An L-BFGS step, cut off at the kinks, for when no matrix fits; and the gap it suggests."""
    slope, low, high, inside = penalty.stretch(point.theta, point.gradient)
    movable = inside | (slope != 0)
    step = -history.solve(slope, lambda gradient: curvature.solve(gradient, movable), movable)
    gap = 0.5 * np.maximum(-(step * slope).sum(1), (curvature.solve(slope, movable) * slope).sum(1))
    step *= inside | (step * slope < 0)
    for _ in range(MOST_HALVINGS):
        direction = np.clip(point.theta + step, low, high) - point.theta
        uphill = (direction * slope).sum(1) > 0
        if not uphill.any():
            break
        # Halve the step, but not past its first kink: a coordinate that only ever nears one blocks every step.
        cut = (point.theta + step < low) | (point.theta + step > high)
        reach = np.divide(direction, step, out=np.ones_like(step), where=cut).min(1) * OVERSHOOT
        shrink = np.where((reach > 0.5) & (reach < 1), reach, 0.5)
        step[uphill] *= shrink[uphill, None]
    return direction, gap
