"""One step of the solver: the line search and the stopping rule, as pure functions for NumPy or JAX.

    state = init(evaluate(start))
    repeat:  state = aim(state, direction, ...);  state = receive(state, evaluate(trial(state)), ...)

Every fit in a batch has its own step length and status.
"""

from typing import Any, NamedTuple

from .objective import Point

RUNNING, CONVERGED, FAILED = 0, 1, 2

# How close the solver aims, relative to the objective: 100 times closer than the docs promise. Unpenalised
# coefficients are read to many digits, and a coefficient has only half as many as the objective.
UNPENALISED_TOLERANCE, FLOAT64_TOLERANCE, FLOAT32_TOLERANCE = 1e-15, 1e-10, 1e-8
FLOOR = 1e-14  # a relative gap that float64 can barely see


class Goal(NamedTuple):
    tolerance: float  # aim for this gap to the optimum, relative to the objective
    promise: float  # where rounding stops progress first, this gap still counts as converged
    noise: float  # rounding in the objective, relative
    floor: float = FLOOR
    stretch: float = 0.0  # how much to lengthen early steps; only smooth Newton steps gain from it


class State(NamedTuple):
    point: Point
    direction: Any
    length: Any  # of the next trial, along the direction
    slope: Any  # the change in the objective that the whole direction predicts, to first order
    gap: Any  # estimated distance from the optimum's objective
    ratio: Any  # of the last two gaps
    rate: Any  # the same, smoothed
    moved: Any  # whether the last trial was accepted
    status: Any
    first_value: Any


def init(point: Point) -> State:
    xp = point.value.__array_namespace__()
    zeros = xp.zeros_like(point.value)
    status = xp.where(xp.isfinite(point.value), RUNNING, FAILED)
    return State(point, 0 * point.theta, zeros + 1, zeros, zeros, zeros + 1, zeros + 1, zeros == 0, status, point.value)


def aim(state: State, direction: Any, slope: Any, gap: Any, exact: bool, goal: Goal) -> State:
    """Give a new direction to the fits that moved, and stop those that are close enough.

    The gap is half of g' H^-1 g, which no rescaling of the columns changes. Gaps that shrink at a rate r
    leave r / (1 - r) of this one after the step that `answer` adds. With an `exact` Hessian they shrink
    faster and faster; if they do not, rows are saturating and hide the true gap, so go on to the floor.
    """
    xp, value = gap.__array_namespace__(), state.point.value
    known = state.gap > 0
    ratio = xp.minimum(gap / (state.gap + ~known) + ~known, 1)
    rate = ratio if exact else xp.sqrt(ratio * xp.where(state.ratio < 1, state.ratio, ratio))
    shrink = xp.minimum(xp.maximum(rate, 0.02), 0.95)
    close = gap * shrink <= goal.tolerance * value * (1 - shrink)
    close = (close & (rate < 0.1) if exact else close) | (gap <= goal.floor * (value + 1e-6 * state.first_value))
    # The objective is convex and positive, so a step that predicts over twice all of it is too long.
    length = 2 * value / xp.maximum(-slope, 2 * value + 1e-30)
    # Far from the optimum, curvature falls along the step as rows grow more certain, so Newton's is too short.
    length = length * (1 + goal.stretch * xp.minimum(-0.5 * slope / (value + 1e-30), 0.4))
    fresh = (direction, length, slope, gap, ratio, rate)
    aimed = state.moved & (state.status == RUNNING)
    fresh = _choose(aimed, fresh, state[1:7])
    return State(state.point, *fresh, state.moved, state.status + CONVERGED * (aimed & close), state.first_value)  # type: ignore[call-arg,arg-type]


def trial(state: State) -> Any:
    return state.point.theta + (state.length * (state.status == RUNNING))[:, None] * state.direction


def receive(state: State, point: Point, goal: Goal) -> State:
    """Move to the trial point if it is enough lower; else shorten the step."""
    xp, value = point.value.__array_namespace__(), state.point.value
    change, predicted = point.value - value, state.length * state.slope
    running = state.status == RUNNING
    accepted = running & (change <= 1e-4 * predicted + goal.noise * value)
    if _all(accepted):
        return state._replace(point=point, moved=accepted)
    parabola = xp.nan_to_num(-0.5 * predicted / xp.maximum(change - predicted, 1e-30))
    length = xp.where(running & ~accepted, state.length * xp.clip(parabola, 0.1, 0.5), state.length)
    at_rounding = (state.gap <= goal.promise * value) & (length < 0.02)
    stopped = xp.where(at_rounding, CONVERGED, FAILED * ~(-length * state.slope > FLOOR**2 * value))
    status = xp.where(running & ~accepted, stopped, state.status)
    point = Point(*_choose(accepted, point, state.point))
    return state._replace(point=point, moved=accepted, length=length, status=status)


def answer(state: State) -> Any:
    """The parameters, with the last direction added: near the optimum that step needs no checking."""
    return state.point.theta + (state.length * (state.status == CONVERGED))[:, None] * state.direction


def _all(flags: Any) -> bool:
    """True only if that is known now; under jit it never is."""
    return flags.__array_namespace__().__name__ == "numpy" and bool(flags.all())


def _choose(flags: Any, new: Any, old: Any) -> Any:
    if _all(flags):
        return new
    xp = flags.__array_namespace__()
    return [xp.where(flags if a.ndim == 1 else flags[:, None], a, b) for a, b in zip(new, old)]
