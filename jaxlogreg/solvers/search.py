"""The line search: backtracking along a direction until the objective has fallen enough. Pure, for NumPy or JAX."""

from typing import NamedTuple

from ..runtime.arrays import Flat, PerFit, namespace
from .penalties import Point
from .per_fit import at_least, at_most, either, surely_all, unpacked, where

SUFFICIENT_DECREASE = 1e-4  # of the predicted one: Armijo's condition, with its usual constant
SHORTEST_CUT, LONGEST_CUT = 0.1, 0.5  # of a refused step, whatever a parabola through its ends suggests
MOST_STRETCH = 0.4  # the predicted share of the objective past which a step is lengthened no further
TINY = 1e-30  # keeps a division by zero away, also in float32


class Proposal(NamedTuple):
    """What it has for each fit is `unpacked`."""

    direction: Flat
    slope: PerFit  # the change in the objective that the whole direction predicts, to first order
    gap: PerFit  # estimated distance from the optimum's objective


class Search(NamedTuple):
    """What it has for each fit is `unpacked`."""

    point: Point
    value: PerFit  # the point's
    direction: Flat
    slope: PerFit
    length: PerFit  # of the next trial, along the direction
    moved: PerFit  # whether the last trial was accepted, so that a new direction is due


def begin(point: Point) -> Search:
    theta, value = point.theta, unpacked(point.value)
    zeros = unpacked(namespace(point.value).zeros(point.value.shape, value.dtype))
    return Search(point, value, namespace(theta).zeros_like(theta), slope=zeros, length=zeros + 1, moved=zeros == 0)


def aim(search: Search, proposal: Proposal, chosen: PerFit, stretch: float) -> Search:
    """Give the `chosen` fits their new direction, and the length to try first."""
    value, slope = search.value, proposal.slope
    # The objective is convex and positive, so a step that predicts over twice all of it is too long.
    length = 2 * value / at_least(-slope, 2 * value + TINY)
    if stretch:  # far from the optimum, curvature falls along the step as rows grow certain, so Newton's is too short
        length = length * (1 + stretch * at_most(-0.5 * slope / (value + TINY), MOST_STRETCH))
    aimed = where(chosen, (proposal.direction, slope, length), (search.direction, search.slope, search.length))
    return Search(search.point, value, *aimed, search.moved)


def along(search: Search, chosen: PerFit) -> Flat:
    """The parameters, with the next trial's step taken by the `chosen` fits."""
    return search.point.theta + (search.length * chosen)[..., None] * search.direction


def receive(search: Search, trial: Point, running: PerFit, noise: float) -> Search:
    """Move to the trial point if it is enough lower, rounding `noise` aside; else shorten the step."""
    value = unpacked(trial.value)
    change, predicted = value - search.value, search.length * search.slope
    accepted = running & (change <= SUFFICIENT_DECREASE * predicted + noise * search.value)
    if surely_all(accepted):
        return Search(trial, value, search.direction, search.slope, search.length, accepted)
    parabola = -0.5 * predicted / at_least(change - predicted, TINY)
    cut = either(parabola > SHORTEST_CUT, at_most(parabola, LONGEST_CUT), SHORTEST_CUT)  # a wild trial gives NaN
    length = either(running & ~accepted, search.length * cut, search.length)
    point = Point(*where(accepted, trial, search.point))
    return Search(point, unpacked(point.value), search.direction, search.slope, length, accepted)
