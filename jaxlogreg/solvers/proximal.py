"""Directions for an objective with kinks: an L1 penalty, bounds, or both.

Between kinks the objective is smooth. Each coordinate is held to the stretch it is on, or about to
enter, and one that reaches the end of its stretch lands on it exactly: that is where exact zeros come from.
"""

from typing import NamedTuple

import numpy as np

from .curvature import Diagonal, Inverse
from .objective import Kinks, Point
from .quasi_newton import History

MOST_PIVOTS = 300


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


def newton_direction(point: Point, matrices: np.ndarray, kinks: Kinks, free: np.ndarray) -> np.ndarray:
    """To the exact minimum of the quadratic model with its kinks, for each fit."""
    shape = point.theta.shape
    per_fit = (np.broadcast_to(each, shape) for each in (point.theta, point.gradient * free, *kinks))
    matrices = np.broadcast_to(matrices, (*shape, shape[1]))
    targets = [_minimise_model(m, theta, g, Kinks(*rest)) for m, theta, g, *rest in zip(matrices, *per_fit)]
    return np.array(targets) - point.theta


def _minimise_model(matrix: np.ndarray, theta: np.ndarray, gradient: np.ndarray, kinks: Kinks) -> np.ndarray:
    """An active-set method that moves many coordinates on and off their kinks at once."""
    theta, gradient, solved = theta.copy(), gradient.copy(), False
    scale = np.sqrt(np.maximum(matrix.diagonal(), 1e-300))
    for _ in range(MOST_PIVOTS):
        slope, low, high, inside = stretch(theta, gradient, kinks)
        entering = np.flatnonzero(~inside & (abs(slope) > 1e-11 * abs(gradient)))
        if solved and not len(entering):
            break
        # Letting every candidate in at once would make the system singular when columns outnumber rows.
        entering = entering[np.argsort(-abs(slope / scale)[entering])[: max(10, inside.sum() // 2)]]
        while True:
            moving = np.concatenate([np.flatnonzero(inside), entering])
            if not len(moving):
                return theta
            rows = matrix[moving]
            step = -Inverse(rows[None, :, moving])(slope[None, moving])[0]
            welcome = (step * slope[moving])[len(moving) - len(entering) :] < 0
            if welcome.all():
                break
            entering = entering[welcome]
        start, ends = theta[moving], np.where(step > 0, high[moving], low[moving])
        reach = np.where(step != 0, (ends - start) / np.where(step != 0, step, 1), np.inf)
        nearest = min(1.0, reach.min())
        for length in [*(each for each in (1, 0.5, 0.2, 0.05) if each > nearest), nearest]:
            target = np.where(reach <= length, ends, start + length * step)
            change = (target - start) @ rows
            if (target - start) @ (slope[moving] + 0.5 * change[moving]) < 0:
                break
        else:
            break  # only rounding is left
        theta[moving] = target
        gradient += change
        solved = nearest == 1
    return theta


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
        step[uphill] /= 2
    return direction, gap
