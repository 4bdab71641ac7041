"""The solver's loop, driven from the host: one sweep over the rows a step."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..runtime.progress import Progress
from . import step
from .curvature import Diagonal, Full
from .directions import Directions
from .duality import allowed_gap
from .objective import NotFinite, Objective, Point

MOST_NEWTON_STEPS = 1000
PATIENCE = 200  # sweeps in which the objective must fall by more than rounding
NEWTON_PATIENCE = 30  # steps between looks at the duality gap; an ordinary fit has ended by then
MOST_SWEEPS = 20_000
WARM_UP_SWEEPS = 12
FLOAT32_RESUMPTIONS = 20  # sweeps for the duality gap alone; if rounding still holds it open, float64 takes over


class Solution(NamedTuple):
    theta: np.ndarray
    value: np.ndarray
    gradient: np.ndarray  # one short step before `theta`
    converged: np.ndarray
    sweeps: int
    hessian: np.ndarray | None  # the loss's, if the last sweep computed it exactly and at the optimum
    directions: Directions


def minimise(
    objective: Objective,
    start: np.ndarray,
    tolerance: float,
    *,
    cold: bool = False,
    directions: Directions | None = None,
    float32: bool = False,
    most_sweeps: int | None = None,
) -> Solution:
    """Get within `tolerance` of the optimum, relative to the objective, from `start` (fits, parameters).

    A `cold` start may first be improved on a sample. `float32` lets sweeps use it while it is enough.
    """
    directions = directions or Directions(objective, len(start))
    if cold and (count := directions.budget.warm_up_rows):
        start = _warm_up(objective, start, count)
    most_sweeps = most_sweeps or (MOST_NEWTON_STEPS if directions.newton else MOST_SWEEPS)
    dtype = np.float32 if float32 and not directions.newton and directions.hessian_dtype is np.float32 else np.float64
    goal = step.Goal(tolerance, 1e-7, 3e-7) if dtype is np.float32 else step.Goal(tolerance, 1e-9, 1e-14)
    goal = goal._replace(stretch=2.0 * (directions.newton and objective.kinks is None))

    point, hessian = objective.evaluate(start, directions.newton, dtype)
    usable = np.isfinite(point.value).all() and np.isfinite(point.gradient).all()
    usable = usable and (hessian is None or np.isfinite(hessian).all())
    if not usable and dtype is np.float64:
        raise NotFinite
    state, sweeps, earlier = step.init(point), 1, point.value

    resumptions = FLOAT32_RESUMPTIONS if dtype is np.float32 else most_sweeps

    def certified(point: Point) -> np.ndarray:
        return ~(directions.duality_gap(point) > allowed_gap(objective, tolerance) * point.value)

    with Progress("fit", "sweeps") as progress, np.errstate(all="ignore"):
        if usable:
            directions.begin(objective, hessian)
        while usable:
            if directions.review(state, goal):
                state = state._replace(moved=state.status == step.RUNNING, gap=0 * state.gap)
            if dtype is np.float32 and directions.hessian_dtype is np.float64:
                break
            if state.moved.any():
                state = step.aim(state, *directions(state.point), directions.newton, goal)
            if state.status.all() and isinstance(directions.curvature, Diagonal) and resumptions:
                resumptions -= 1  # more sweeps close a diagonal's duality gap
                early = (state.status == step.CONVERGED) & ~certified(state.point)
                state = state._replace(status=np.where(early, step.RUNNING, state.status))
            if state.status.all() or sweeps >= most_sweeps:
                break
            if directions.newton and sweeps % NEWTON_PATIENCE == 0 and not certified(state.point).all():
                break  # the matrix cannot resolve these columns, so more of its steps would gain little
            if sweeps % PATIENCE == 0:
                if (state.point.value >= earlier * (1 - 100 * goal.noise)).all():
                    break
                earlier = state.point.value
            before = state.point
            point, hessian = objective.evaluate(step.trial(state), directions.newton, dtype)
            state, sweeps = step.receive(state, point, goal), sweeps + 1
            directions.learn(before, state, hessian)
            progress.advance()

    close = (state.status == step.RUNNING) & (state.gap <= goal.promise * state.point.value) & (sweeps >= PATIENCE)
    converged = (state.status == step.CONVERGED) | close
    if converged.any():
        converged &= certified(state.point)
    if dtype is np.float32 and not converged.all() and sweeps < most_sweeps:
        rest = minimise(
            objective, state.point.theta, tolerance, directions=directions, most_sweeps=most_sweeps - sweeps
        )
        return rest._replace(sweeps=sweeps + rest.sweeps)
    settled = directions.newton and bool((state.gap <= 0.01 * step.FLOOR * state.point.value).all())
    exact = directions.curvature.hessian if settled and isinstance(directions.curvature, Full) else None
    theta = step.answer(state)
    if objective.kinks is not None:
        theta = theta.clip(objective.kinks.lower, objective.kinks.upper)
    return Solution(
        theta, state.point.value - state.gap * converged, state.point.gradient, converged, sweeps, exact, directions
    )


def _warm_up(objective: Objective, start: np.ndarray, count: int) -> np.ndarray:
    """A rough fit to a sample: no closer than sampling error warrants, so that it cannot overfit far."""
    sample = replace(objective, rows=objective.rows.sample(count), spread=None)
    tolerance = 0.1 * start.shape[1] / count
    return minimise(sample, start, tolerance, float32=True, most_sweeps=WARM_UP_SWEEPS, cold=True).theta
