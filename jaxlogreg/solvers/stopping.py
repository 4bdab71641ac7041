"""The stopping rule: whether each fit is close enough to its optimum. Pure, for NumPy or JAX."""

from typing import NamedTuple

from ..runtime.arrays import PerFit, namespace
from .penalties import Point
from .search import Search, where

RUNNING, CONVERGED, FAILED = 0, 1, 2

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
    status: PerFit
    gap: PerFit  # the last estimate; 0 if there is none to compare the next with
    ratio: PerFit  # of the last two gaps
    rate: PerFit  # the same, smoothed
    first_value: PerFit

    @property
    def running(self) -> PerFit:
        return self.status == RUNNING

    @property
    def converged(self) -> PerFit:
        return self.status == CONVERGED


def begin(point: Point) -> Verdict:
    xp = namespace(point.value)
    zeros = xp.zeros_like(point.value)
    status = xp.where(xp.isfinite(point.value), RUNNING, FAILED)
    return Verdict(status, gap=zeros, ratio=zeros + 1, rate=zeros + 1, first_value=point.value)


def judge_gap(verdict: Verdict, gap: PerFit, value: PerFit, chosen: PerFit, exact: bool, goal: Goal) -> Verdict:
    """Stop those of the `chosen` fits whose new `gap` is small enough.

    The gap is half of g' H^-1 g, which no rescaling of the columns changes. Gaps that shrink at a rate r leave
    r / (1 - r) of this one after the last step. With an `exact` Hessian they shrink faster and faster; if they do
    not, rows are saturating and hide the true gap, so go on to the floor.
    """
    xp, has_earlier = namespace(gap), verdict.gap > 0
    ratio = xp.where(has_earlier, xp.minimum(gap / xp.where(has_earlier, verdict.gap, 1), 1), 1)
    rate = ratio if exact else xp.sqrt(ratio * xp.where(verdict.ratio < 1, verdict.ratio, ratio))
    believed = xp.minimum(xp.maximum(rate, FASTEST_RATE), SLOWEST_RATE)
    close = gap * believed <= goal.tolerance * value * (1 - believed)
    if exact:
        close = close & (rate < QUADRATIC_RATE)
    close = close | (gap <= goal.floor * (value + FLOOR_OF_START * verdict.first_value))
    fresh = (xp.where(close, CONVERGED, verdict.status), gap, ratio, rate)
    return Verdict(
        *where(chosen, fresh, (verdict.status, verdict.gap, verdict.ratio, verdict.rate)), verdict.first_value
    )


def judge_refusal(verdict: Verdict, search: Search, goal: Goal) -> Verdict:
    """Stop the fits whose steps have been refused until nothing is left of them."""
    xp, value = namespace(search.length), search.point.value
    at_rounding = (verdict.gap <= goal.promise * value) & (search.length < STALLED_LENGTH)
    can_still_fall = -search.length * search.slope > FLOOR**2 * value
    outcome = xp.where(at_rounding, CONVERGED, xp.where(can_still_fall, RUNNING, FAILED))
    return verdict._replace(status=xp.where(verdict.running & ~search.moved, outcome, verdict.status))


def is_within_promise(verdict: Verdict, value: PerFit, goal: Goal) -> PerFit:
    """For a fit that has run out of steps."""
    return verdict.converged | (verdict.running & (verdict.gap <= goal.promise * value))
