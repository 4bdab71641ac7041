"""Directions for an objective with kinks: an L1 penalty, bounds, or both.

Between kinks the objective is smooth. Each coordinate is held to the stretch it is on, or about to
enter, and one that reaches the end of its stretch lands on it exactly: that is where exact zeros come from.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from .curvature import Diagonal, Inverse
from .objective import Kinks, Point
from .quasi_newton import History

MOST_PIVOTS = 300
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

    def solve(self, moving: np.ndarray, slope: np.ndarray) -> np.ndarray:
        return Inverse(self._matrix[moving][None, :, moving], least_jitter=DAMPING)(slope[None])[0]

    def times(self, moving: np.ndarray, change: np.ndarray) -> np.ndarray:
        everywhere = np.zeros(len(self.scale))
        everywhere[moving] = change
        return everywhere @ self._matrix


class Landing(NamedTuple):
    theta: np.ndarray
    gradient: np.ndarray  # the quadratic model's, there


class Stretch(NamedTuple):
    slope: np.ndarray  # of the whole objective along it; 0 where a kink holds the coordinate
    low: np.ndarray
    high: np.ndarray
    inside: np.ndarray  # not at a kink


def stretch(theta: np.ndarray, gradient: np.ndarray, kinks: Kinks) -> Stretch:
    lasso, lower, upper = kinks
    rightward = np.where(theta < upper, gradient + np.where(theta < 0, -lasso, lasso), np.inf)
    leftward = np.where(theta > lower, gradient + np.where(theta > 0, lasso, -lasso), -np.inf)
    slope = np.minimum(rightward, 0) + np.maximum(leftward, 0)
    side = np.where(theta == 0, -slope, theta)
    low = np.where((lasso > 0) & (side >= 0), np.maximum(lower, 0), lower)
    high = np.where((lasso > 0) & (side <= 0), np.minimum(upper, 0), upper)
    return Stretch(slope, low, high, (low < theta) & (theta < high))


def predicted_change(point: Point, direction: np.ndarray, kinks: Kinks) -> np.ndarray:
    return (point.gradient * direction + kinks.lasso * (abs(point.theta + direction) - abs(point.theta))).sum(1)


def newton_landing(point: Point, models: Sequence[Quadratic], kinks: Kinks, free: np.ndarray) -> Landing:
    """The exact minimum of each fit's quadratic model with its kinks."""
    per_fit = (np.broadcast_to(each, point.theta.shape) for each in (point.theta, point.gradient * free, *kinks))
    minima = [_minimise_model(model, theta, g, Kinks(*rest)) for model, theta, g, *rest in zip(models, *per_fit)]
    return Landing(*map(np.array, zip(*minima)))


def _minimise_model(
    model: Quadratic, theta: np.ndarray, gradient: np.ndarray, kinks: Kinks
) -> tuple[np.ndarray, np.ndarray]:
    """An active-set method that moves many coordinates on and off their kinks at once."""
    theta, gradient, scale = theta.copy(), gradient.copy(), model.scale
    solves = 0  # whole steps in a row with the same coordinates moving
    for _ in range(MOST_PIVOTS):
        slope, low, high, inside = stretch(theta, gradient, kinks)
        entering = np.flatnonzero(~inside & (abs(slope) > TIE * abs(gradient)))
        if solves < model.solves_before_entering and inside.any():
            entering = entering[:0]
        elif solves and not len(entering):
            break
        # Letting every candidate in at once would make the system singular when columns outnumber rows.
        entering = entering[np.argsort(-abs(slope / scale)[entering])[: max(10, inside.sum() // 2)]]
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
        for length in [*(each for each in (1, 0.5, 0.2, 0.05) if each > nearest), nearest]:
            # Not the difference of the rounded ends: its rounding would drown the slope of a nearly dependent column.
            move = np.where(reach <= length, ends - start, length * step)
            change = model.times(moving, move)
            if move @ (slope[moving] + 0.5 * change[moving]) < 0:
                break
        else:  # only rounding is left
            if solves >= model.solves_before_entering:
                break
            solves = model.solves_before_entering
            continue
        theta[moving] = np.where(reach <= length, ends, start + move)
        gradient += change
        solves = 0 if nearest < 1 else 1 if len(entering) else solves + 1
    return theta, gradient


def projected_direction(
    point: Point, history: History, curvature: Diagonal, kinks: Kinks
) -> tuple[np.ndarray, np.ndarray]:
    """An L-BFGS step, cut off at the kinks, for when no matrix fits; and the gap it suggests."""
    slope, low, high, inside = stretch(point.theta, point.gradient, kinks)
    movable = inside | (slope != 0)
    step = -history.solve(slope, lambda gradient: curvature.solve(gradient, movable), movable)
    gap = 0.5 * np.maximum(-(step * slope).sum(1), (curvature.solve(slope, movable) * slope).sum(1))
    step *= inside | (step * slope < 0)
    for _ in range(40):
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
