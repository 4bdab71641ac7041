"""Keeps the solver's curvature and direction, and replaces them when progress no longer justifies them."""

from typing import cast

import numpy as np

from ..runtime.arrays import Flat, Hessians, PerFit
from .budget import Budget, Plan
from .building import build
from .curvature import Curvature, Diagonal, Full
from .directions import Direction, smooth_direction
from .factoring import NeedsFloat64
from .first_step import from_null_model
from .hidden_gaps import hidden_gap
from .objective import Objective, Precision
from .penalties import Point
from .per_fit import at_least, is_lone, some, surely_all, unpacked, where
from .quasi_newton import History
from .search import Proposal
from .step import State
from .stopping import Goal

FEWEST_SWEEPS = 2  # that a curvature is kept for, so that its rate of progress is known
REFUSALS_TO_REBUILD = 2  # refused steps show that the curvature is wrong, however new it is
SWEEPS_FOR_A_REFUSAL, COUNTED_REFUSALS = 4, 3  # each adds to the budget as this many sweeps would
SWEEPS_AFTER_REBUILDING = 2.5  # that even a perfect curvature still needs
SLOWEST_RATE, FASTEST_RATE = 0.97, 1e-9  # believed when forecasting the sweeps that remain
LAST_STEP_GAIN = 20  # the step after the last sweep shrinks the gap by about this
ROUGH_PRICE = 3  # rebuilding the same rough estimate gains little, so it must be this much more overdue
ROUGH_SHARE = 0.7  # and must wait this share of all sweeps so far, so that it is done ever more rarely
OUTRUN_SHARE = 0.85  # of the first objective: a step to below it has changed most rows' curvatures
RENEWED_ROWS_PER_PARAMETER = 20  # a thinner sample is only noisier once its rows differ in curvature
UNDAMPED_SWEEPS = 6  # most fits have ended by then, and are spared looking for wild steps
PLAINLY_FAR = 1e-6  # of the objective: no rule stops at such a gap, so a hidden one need not be sought
TRUSTED_SWEEPS, MOST_INFLATION = 20, 1e4  # of a gap from a rough curvature; see `propose`


class Schedule:
    """One of these may serve a sequence of objectives on the same rows, as along a path."""

    def __init__(
        self, objective: Objective, fits: int, first: Curvature | None = None, allows_newton: bool = True
    ) -> None:
        """`first` is a curvature to start with, where one is already known."""
        self._objective, self.budget = objective, Budget(objective, fits)
        # Whether every sweep brings the Hessian.
        self.is_newton = allows_newton and objective.exact_hessian and self.budget.newton_is_cheap
        self._precision: Precision = np.float32  # of the sums for a curvature
        self._curvature, self._history = first, History(fits * objective.penalty.ridge.shape[1])
        self._direction: Direction | None = None
        self._proposer: Direction | None = None  # the one that made the last proposal
        self._plan: Plan | None = None
        self._age = 0  # sweeps with this curvature
        self._refusals = 0  # among them
        self._sweeps = 0  # with any curvature
        self._own_sweeps = 0  # on this objective
        self._samples_miss_a_column = False
        self._is_damped = False  # the last proposal

    @property
    def needs_float64(self) -> bool:
        return self._precision is np.float64

    @property
    def has_matrix(self) -> bool:
        return not isinstance(self._curvature, Diagonal)

    @property
    def exact_hessian(self) -> Hessians | None:
        """The loss's at the current point, if every sweep brings it."""
        return self._curvature.hessian if self.is_newton and isinstance(self._curvature, Full) else None

    @property
    def is_curvature_fresh(self) -> bool:
        """Whether it is a Hessian, perhaps a sample's, at the current point."""
        return self.is_newton or (self._builds_hessians and not self._age)

    @property
    def _builds_hessians(self) -> bool:
        return self._plan is not None and self._plan.kind is Full and self._objective.exact_hessian

    @property
    def is_exactly_solved(self) -> bool:
        """Whether the last direction is Newton's, with nothing lost to rounding."""
        is_newtons = self.is_newton and not self._is_damped
        return is_newtons and isinstance(self._curvature, Full) and self._curvature.is_far_from_singular

    def begin(self, objective: Objective, hessian: Hessians | None) -> None:
        before, after = self._objective.penalty, objective.penalty
        if self._own_sweeps and not after.is_smooth:
            self._age = max(0, self._age - 1)  # along a path, no curvature would have spared a fit its first step
        self._objective, self._own_sweeps = objective, 0
        if hessian is not None:
            self._curvature = Full(hessian)
        elif self._plan and before.is_smooth == after.is_smooth and np.array_equal(before.ridge, after.ridge):
            return  # along a lasso path, everything learned so far still holds
        self._history.pairs.clear()
        try:
            self._direction = self._direction_from(self._curvature) if self._curvature else None
        except NeedsFloat64:
            self._precision, self._curvature, self._direction = np.float64, None, None

    def learn(self, before: Point, state: State, hessian: Hessians | None) -> None:
        """Take in one sweep."""
        self._age, self._sweeps, self._own_sweeps = self._age + 1, self._sweeps + 1, self._own_sweeps + 1
        moved = state.search.moved
        if hessian is not None:
            (hessian,) = where(moved, (hessian,), (cast(Hessians, self.exact_hessian),))
            self._curvature = Full(hessian)
            self._direction = self._direction_from(self._curvature)
            return
        if some(state.verdict.running & ~moved):
            self._refusals += 1
        assert self._direction is not None
        self._direction.learn(self._objective, state.point.theta - before.theta, state.point.gradient - before.gradient)

    def review(self, state: State, goal: Goal) -> bool:
        """Build a better curvature if the sweeps it should save outweigh its cost; say whether it did."""
        if self.is_newton:
            return False
        if self._plan is not None and self._is_outrun(self._plan, state):
            self._rebuild(self._plan, state.point.theta)
            return True
        if self._curvature is not None and self._age < FEWEST_SWEEPS:
            return False
        plan = self.budget.plan(self._sweeps + SWEEPS_FOR_A_REFUSAL * min(self._refusals, COUNTED_REFUSALS), self._plan)
        if self._curvature is not None and not self._is_worth(plan, state, goal):
            return False
        self._rebuild(plan, state.point.theta)
        return True

    def _is_outrun(self, plan: Plan, state: State) -> bool:
        """Whether the first step has left a sample's Hessian far behind. One from all rows is too dear to renew yet."""
        if self._own_sweeps != 1 or not self._builds_hessians:
            return False
        is_ample_sample = (
            RENEWED_ROWS_PER_PARAMETER * state.point.theta.shape[1] <= plan.rows < self._objective.rows.count
        )
        return is_ample_sample and surely_all(state.search.value < OUTRUN_SHARE * state.verdict.first_value)

    def _is_worth(self, plan: Plan, state: State, goal: Goal) -> bool:
        last = self._plan or Plan(Full, 0, 0)
        is_better = plan.kind is not last.kind or plan.rows > last.rows
        if is_better and self._refusals >= REFUSALS_TO_REBUILD:
            return True
        price = wait = plan.cost / self.budget.sweep
        if not is_better and (plan.kind is not Full or plan.rows < self._objective.rows.count):
            price *= ROUGH_PRICE
            wait = max(price, ROUGH_SHARE * self._sweeps)
        is_due = self._age >= wait and some(state.search.moved)
        return is_due and not _sweeps_remaining(state, goal) < SWEEPS_AFTER_REBUILDING + price

    def _rebuild(self, plan: Plan, theta: Flat) -> None:
        try:
            if not self._objective.is_sum_of_rows:
                _, hessian = self._objective.evaluate(theta, hessian=True)
                assert hessian is not None
                return self._adopt(Full(hessian), plan)
            plan = (self._samples_miss_a_column and self.budget.on_all_rows(plan)) or plan
            curvature, missed_a_column = build(plan, self._objective, theta, self._precision, self._curvature)
            if missed_a_column and (wider := self.budget.on_all_rows(plan)):
                self._samples_miss_a_column = True
                return self._rebuild(wider, theta)
            self._adopt(curvature, plan)
        except NeedsFloat64:
            self._precision = np.float64
            self._rebuild(plan, theta)

    def _adopt(self, curvature: Curvature, plan: Plan) -> None:
        self._curvature, self._direction = curvature, self._direction_from(curvature)
        self._plan, self._age, self._refusals = plan, 0, 0
        if plan.kind is Full:
            self._history.pairs.clear()

    def _direction_from(self, curvature: Curvature) -> Direction:
        if self._objective.penalty.is_smooth:
            return smooth_direction(self._objective, curvature, self._history)
        from .kinked_directions import kinked_direction

        return kinked_direction(self._objective, curvature, self._history)

    def propose(self, point: Point) -> Proposal:
        assert self._direction is not None and self._curvature is not None
        self._proposer = self._direction
        proposal = self._direction.propose(self._objective, point)
        if not isinstance(self._curvature, Full):
            # A rough curvature understates the gap by up to its condition number, and sweeps grow as its root.
            inflation = min(max((self._own_sweeps / TRUSTED_SWEEPS) ** 2, 1), MOST_INFLATION)
            proposal = proposal._replace(gap=proposal.gap * inflation)
        elif not self._own_sweeps:
            proposal = from_null_model(self._objective, self._curvature, point, proposal)
        tamer = self._damped(point, proposal) if self._own_sweeps >= UNDAMPED_SWEEPS else None
        proposal, self._is_damped = tamer or proposal, tamer is not None
        if self.is_newton and surely_all(proposal.gap > PLAINLY_FAR * unpacked(point.value)):
            return proposal
        direction, slope, gap = proposal
        return Proposal(direction, slope, at_least(gap, hidden_gap(self._objective, self._curvature, point)))

    def _damped(self, point: Point, proposal: Proposal) -> Proposal | None:
        objective, hessian = self._objective, self.exact_hessian
        if hessian is None or not (is_lone(point.theta) and objective.is_sum_of_rows and objective.penalty.is_smooth):
            return None
        from .damping import damped

        return damped(objective, hessian, point, proposal)

    def duality_gap(self, point: Point) -> PerFit:
        """What that adds to the gap of the last proposal, which must have been made at `point`."""
        objective = self._objective
        if self._direction is None or objective.span is not None or objective.penalty.is_zero:
            return np.zeros(len(point.value))
        if self._proposer is not self._direction:
            self.propose(point)
        return self._direction.duality_gap(objective, point)


def _sweeps_remaining(state: State, goal: Goal) -> float:
    """For the slowest fit, at its present rate."""
    verdict = state.verdict
    enough = LAST_STEP_GAIN * goal.tolerance * state.point.value + np.finfo(float).tiny
    sweeps = np.log(np.maximum(verdict.gap / enough, 1)) / -np.log(np.clip(verdict.rate, FASTEST_RATE, SLOWEST_RATE))
    return float(sweeps.max(where=verdict.running, initial=0))
