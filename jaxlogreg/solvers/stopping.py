"""The stopping rule: whether each fit is close enough to its optimum. Pure, for NumPy or JAX."""

import math
from typing import NamedTuple

from ..runtime.arrays import PerFit
from .per_fit import at_least, at_most, either, where
from .search import Search

# How close the solver aims, relative to the objective: 100 times closer than the docs promise. Unpenalised
# coefficients are read to many digits, and a coefficient has only half as many as the objective.
UNPENALISED_TOLERANCE, FLOAT64_TOLERANCE, FLOAT32_TOLERANCE = 1e-15, 1e-10, 1e-8

FLOOR = 1e-14  # a relative gap that float64 can barely see
FLOOR_OF_START = 1e-6  # a separated fit's objective tends to zero, so its floor rests on this share of the first one
FASTEST_RATE, SLOWEST_RATE = 0.02, 0.95  # a rate from one or two steps is believed only within these
QUADRATIC_RATE = 0.1  # exact Newton steps that shrink the gap more slowly have not reached their final phase
STALLED_LENGTH = 0.02  # a step refused down to this, near the optimum, is being refused by rounding


class Goal(NamedTuple):
    """All relative to the objective."""

    tolerance: float  # aim for this gap to the optimum
    promise: float  # where rounding stops progress first, this gap still counts as converged
    noise: float  # rounding in the objective
    floor: float = FLOOR


class Verdict(NamedTuple):
    """A fit that is neither running nor converged has failed."""

    running: PerFit
    converged: PerFit
    gap: PerFit  # the last estimate; 0 if there is none to compare the next with
    ratio: PerFit  # of the last two gaps
    rate: PerFit  # the same, smoothed
    first_value: PerFit


def begin(search: Search) -> Verdict:
    zeros, ones, is_finite = search.slope, search.length, abs(search.value) < math.inf
    return Verdict(is_finite, converged=~search.moved, gap=zeros, ratio=ones, rate=ones, first_value=search.value)


def judge_gap(verdict: Verdict, gap: PerFit, value: PerFit, chosen: PerFit, exact: bool, goal: Goal) -> Verdict:
    """Stop those of the `chosen` fits whose new `gap` is small enough.

    The gap is half of g' H^-1 g, which no rescaling of the columns changes. Gaps that shrink at a rate r leave
    r / (1 - r) of this one after the last step. With an `exact` Hessian they shrink faster and faster; if they do
    not, rows are saturating and hide the true gap, so go on to the floor.
    """
    has_earlier = verdict.gap > 0
    ratio = either(has_earlier, at_most(gap / either(has_earlier, verdict.gap, 1.0), 1.0), 1.0)
    rate = ratio if exact else abs(ratio * either(verdict.ratio < 1, verdict.ratio, ratio)) ** 0.5
    believed = at_most(at_least(rate, FASTEST_RATE), SLOWEST_RATE)
    close = gap * believed <= goal.tolerance * value * (1 - believed)
    if exact:
        close = close & (rate < at_most(verdict.ratio, QUADRATIC_RATE))
    close = close | (gap <= goal.floor * (value + FLOOR_OF_START * verdict.first_value))
    return Verdict(*where(chosen, (~close, close, gap, ratio, rate, verdict.first_value), verdict))


def judge_refusal(verdict: Verdict, search: Search, goal: Goal) -> Verdict:
    """Stop the fits whose steps have been refused until nothing is left of them."""
    value, refused = search.value, verdict.running & ~search.moved
    at_rounding = (verdict.gap <= goal.promise * value) & (search.length < STALLED_LENGTH)
    can_still_fall = -search.length * search.slope > FLOOR**2 * value
    running = either(refused, can_still_fall & ~at_rounding, verdict.running)
    return verdict._replace(running=running, converged=verdict.converged | (refused & at_rounding))


def is_within_promise(verdict: Verdict, value: PerFit, goal: Goal) -> PerFit:
    """For a fit that has run out of steps."""
    return verdict.converged | (verdict.running & (verdict.gap <= goal.promise * value))
