"""The line search: backtracking along a direction until the objective has fallen enough. Pure, for NumPy or JAX."""

from typing import NamedTuple, TypeVar

import numpy as np

from ..runtime.arrays import Array, Flat, PerFit, namespace
from .penalties import Point

SUFFICIENT_DECREASE = 1e-4  # of the predicted one: Armijo's condition, with its usual constant
SHORTEST_CUT, LONGEST_CUT = 0.1, 0.5  # of a refused step, whatever a parabola through its ends suggests
MOST_STRETCH = 0.4  # the predicted share of the objective past which a step is lengthened no further
TINY = 1e-30  # keeps a division by zero away, also in float32

Fields = TypeVar("Fields", bound=tuple)


class Proposal(NamedTuple):
    direction: Flat
    slope: PerFit  # the change in the objective that the whole direction predicts, to first order
    gap: PerFit  # estimated distance from the optimum's objective


class Search(NamedTuple):
    point: Point
    direction: Flat
    slope: PerFit
    length: PerFit  # of the next trial, along the direction
    moved: PerFit  # whether the last trial was accepted, so that a new direction is due


def begin(point: Point) -> Search:
    zeros = namespace(point.value).zeros_like(point.value)
    return Search(
        point, namespace(point.theta).zeros_like(point.theta), slope=zeros, length=zeros + 1, moved=zeros == 0
    )


def aim(search: Search, proposal: Proposal, chosen: PerFit, stretch: float) -> Search:
    """Give the `chosen` fits their new direction, and the length to try first."""
    xp, value, fall = namespace(proposal.slope), search.point.value, -proposal.slope
    # The objective is convex and positive, so a step that predicts over twice all of it is too long.
    length = 2 * value / xp.maximum(fall, 2 * value + TINY)
    if stretch:  # far from the optimum, curvature falls along the step as rows grow certain, so Newton's is too short
        length = length * (1 + stretch * xp.minimum(0.5 * fall / (value + TINY), MOST_STRETCH))
    fresh = (proposal.direction, proposal.slope, length)
    return Search(search.point, *where(chosen, fresh, (search.direction, search.slope, search.length)), search.moved)


def along(search: Search, chosen: PerFit) -> Flat:
    """The parameters, with the next trial's step taken by the `chosen` fits."""
    return search.point.theta + (search.length * chosen)[:, None] * search.direction


def receive(search: Search, trial: Point, running: PerFit, noise: float) -> Search:
    """Move to the trial point if it is enough lower, rounding `noise` aside; else shorten the step."""
    xp, value = namespace(trial.value), search.point.value
    change, predicted = trial.value - value, search.length * search.slope
    accepted = running & (change <= SUFFICIENT_DECREASE * predicted + noise * value)
    if surely_all(accepted):
        return Search(trial, search.direction, search.slope, search.length, accepted)
    parabola = xp.nan_to_num(-0.5 * predicted / xp.maximum(change - predicted, TINY))
    length = xp.where(running & ~accepted, search.length * xp.clip(parabola, SHORTEST_CUT, LONGEST_CUT), search.length)
    return search._replace(point=Point(*where(accepted, trial, search.point)), moved=accepted, length=length)


def surely_all(flags: PerFit) -> bool:
    """True only if that is known now; under jit it never is. It spares the usual step some work."""
    return isinstance(flags, np.ndarray) and np.count_nonzero(flags) == len(flags)


def where(chosen: PerFit, new: Fields, old: Fields) -> Fields:
    """Field by field, `new` for the chosen fits and `old` for the others."""
    if surely_all(chosen):
        return new
    return tuple([_either(chosen, a, b) for a, b in zip(new, old)])  # type: ignore[return-value]


def _either(chosen: PerFit, new: Array, old: Array) -> Array:
    """The host may choose between parameters that are on a device."""
    if new.ndim == 1:
        return namespace(chosen).where(chosen, new, old)
    return namespace(new).where(chosen[:, None], new, old)
