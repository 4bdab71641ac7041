"""The solver's loop, driven from the host: one sweep over the rows a step.

The schedule proposes a direction, the line search (`search.py`) tries it, and the stopping rule (`stopping.py`)
judges the gap that is left. A penalised fit must also pass the test of `duality.py`.
"""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from ..runtime.arrays import Flat, Hessians, PerFit, all_finite
from ..runtime.progress import Progress
from . import step, stopping
from .duality import allowed_gap
from .objective import NotFinite, Objective, Precision
from .penalties import Point
from .per_fit import some, surely_all, unpacked
from .resident import devices_to_solve_on, moved_to
from .schedule import Schedule
from .step import State
from .stopping import Goal

MOST_NEWTON_STEPS = 1000
MOST_SWEEPS = 20_000
PATIENCE = 200  # sweeps in which the objective must fall by more than rounding
NEWTON_PATIENCE = 30  # steps between looks at the duality gap; an ordinary fit has ended by then
STALLED_NOISES = 100  # a fall of fewer roundings is none
FLOAT32_RESUMPTIONS = 20  # sweeps for the duality gap alone; if rounding still holds it open, float64 takes over
NEWTON_STRETCH = 2.0  # lengthens early steps by up to 80%, which saves one step in five
SETTLED_GAP = 0.01 * stopping.FLOOR  # the last step is then too short to change the Hessian
WARM_UP_SWEEPS = 12
WARM_UP_SHARE = 0.1  # of the sampling error, parameters / rows: a closer fit would be to the sample's noise
PROMISE_AND_NOISE = {np.float32: (1e-7, 3e-7), np.float64: (1e-9, 1e-14)}  # see `Goal`


class Solution(NamedTuple):
    theta: Flat
    value: PerFit
    gradient: Flat  # one short step before `theta`
    converged: PerFit
    sweeps: int
    hessian: Hessians | None  # the loss's, if the last sweep computed it exactly and at the optimum
    schedule: Schedule
    newton_step: Flat | None = None  # the last, if it came from an exact Hessian that is far from singular
    evaluated: Flat | None = None  # the point before the last step; no sweep has checked that step


def minimise(
    objective: Objective,
    start: Flat,
    tolerance: float,
    *,
    cold: bool = False,
    schedule: Schedule | None = None,
    float32: bool = False,
    most_sweeps: int | None = None,
) -> Solution:
    """Get within `tolerance` of the optimum, relative to the objective.

    A `cold` start may first be improved on a sample. `float32` lets sweeps use it while it is enough. A `schedule`
    brings what an earlier fit to the same rows has learned.
    """
    schedule = schedule or Schedule(objective, len(start))
    if cold and (count := schedule.budget.warm_up_rows):
        start = _warm_up(objective, start, count)
    most_sweeps = most_sweeps or (MOST_NEWTON_STEPS if schedule.is_newton else MOST_SWEEPS)
    if not (devices := devices_to_solve_on(objective, start)):
        return _descend(objective, start, tolerance, schedule, float32, most_sweeps)
    with moved_to(devices, objective, start) as (objective, start):
        solution = _descend(objective, start, tolerance, schedule, float32, most_sweeps)
    return solution._replace(theta=np.array(solution.theta), gradient=np.asarray(solution.gradient), hessian=None)


def _descend(
    objective: Objective, start: Flat, tolerance: float, schedule: Schedule, float32: bool, most_sweeps: int
) -> Solution:
    """In float32 while that is allowed and enough, and then in float64."""
    spent = 0
    if float32 and not schedule.is_newton and not schedule.needs_float64:
        solution = _Descent(objective, schedule, tolerance, np.float32).run(start, most_sweeps)
        if solution.converged.all() or solution.sweeps >= most_sweeps:
            return solution
        start, spent = cast(Flat, solution.evaluated), solution.sweeps
    solution = _Descent(objective, schedule, tolerance, np.float64).run(start, most_sweeps - spent)
    return solution._replace(sweeps=spent + solution.sweeps) if spent else solution


def _warm_up(objective: Objective, start: Flat, count: int) -> Flat:
    sample = replace(objective, rows=objective.rows.sample(count), spread=None)
    tolerance = WARM_UP_SHARE * start.shape[1] / count
    return minimise(sample, start, tolerance, float32=True, most_sweeps=WARM_UP_SWEEPS, cold=True).theta


class _Descent:
    """The steps that are taken in one precision."""

    def __init__(self, objective: Objective, schedule: Schedule, tolerance: float, dtype: Precision) -> None:
        self._objective, self._schedule, self._dtype = objective, schedule, dtype
        self._goal = Goal(tolerance, *PROMISE_AND_NOISE[dtype])
        self._resumptions = FLOAT32_RESUMPTIONS if dtype is np.float32 else MOST_SWEEPS
        self._sweeps = 0

    def run(self, start: Flat, most_sweeps: int) -> Solution:
        schedule = self._schedule
        point, hessian = self._evaluate(start)
        state, self._earlier_value = step.begin(point), point.value
        sums = [point.value, point.gradient] if hessian is None else [point.value, point.gradient, hessian]
        if not all(map(all_finite, sums)):
            if self._dtype is np.float64:
                raise NotFinite
            return self._solution(state)
        with Progress("fit", "sweeps") as progress, np.errstate(all="ignore"):
            schedule.begin(self._objective, hessian)
            while True:
                if schedule.review(state, self._goal):
                    state = _due_for_new_directions(state)
                if self._dtype is np.float32 and schedule.needs_float64:
                    break
                state = self._aimed(state)
                if not some(state.verdict.running) or self._sweeps >= most_sweeps or self._is_stalled(state):
                    break
                before = state.point
                point, hessian = self._evaluate(step.trial(state))
                state = step.receive(state, point, self._goal)
                schedule.learn(before, state, hessian)
                progress.advance()
        return self._solution(state)

    def _evaluate(self, theta: Flat) -> tuple[Point, Hessians | None]:
        self._sweeps += 1
        return self._objective.evaluate(theta, self._schedule.is_newton, self._dtype)

    def _aimed(self, state: State) -> State:
        schedule = self._schedule
        if some(state.search.moved):
            stretch = NEWTON_STRETCH if schedule.is_curvature_fresh and self._objective.penalty.is_smooth else 0.0
            state = step.aim(state, schedule.propose(state.point), self._goal, schedule.is_newton, stretch)
        if schedule.has_matrix or some(state.verdict.running) or not self._resumptions:
            return state
        self._resumptions -= 1  # more sweeps close a diagonal's duality gap
        verdict = state.verdict
        too_early = verdict.converged & ~self._is_certified(state.point)
        return state._replace(verdict=verdict._replace(running=too_early, converged=verdict.converged & ~too_early))

    def _is_certified(self, point: Point) -> PerFit:
        allowed = allowed_gap(self._objective.penalty, self._goal.tolerance)
        return ~(unpacked(self._schedule.duality_gap(point)) > allowed * unpacked(point.value))

    def _is_stalled(self, state: State) -> bool:
        point, schedule = state.point, self._schedule
        if schedule.is_newton and self._sweeps % NEWTON_PATIENCE == 0:
            is_mostly_rounding = unpacked(schedule.duality_gap(point)) > state.verdict.gap
            if some(is_mostly_rounding & ~self._is_certified(point)):
                return True  # the matrix cannot resolve these columns, so more of its steps would gain little
        if self._sweeps % PATIENCE:
            return False
        earlier, self._earlier_value = self._earlier_value, point.value
        return bool((point.value >= earlier * (1 - STALLED_NOISES * self._goal.noise)).all())

    def _solution(self, state: State) -> Solution:
        point, value, verdict, schedule = state.point, state.search.value, state.verdict, self._schedule
        converged = verdict.converged
        if self._sweeps >= PATIENCE:
            converged = stopping.is_within_promise(verdict, value, self._goal)
        if some(converged):
            converged = converged & self._is_certified(point)
        return Solution(
            self._objective.penalty.nearest_allowed(self._objective.balanced(step.answer(state))),
            point.value - verdict.gap * converged,
            point.gradient,
            np.array(converged, ndmin=1),
            self._sweeps,
            schedule.exact_hessian if surely_all(verdict.gap <= SETTLED_GAP * value) else None,
            schedule,
            state.search.direction if schedule.is_exactly_solved and surely_all(converged) else None,
            point.theta,
        )


def _due_for_new_directions(state: State) -> State:
    """A new curvature's gap cannot be compared with the old one's."""
    verdict, no_gaps = state.verdict, unpacked(np.zeros(len(state.point.value)))
    return State(state.search._replace(moved=verdict.running), verdict._replace(gap=no_gaps))
