"""Where to step next: keeps a curvature estimate, and replaces it when progress no longer justifies it."""

from typing import Any

import numpy as np

from . import duality, proximal
from .budget import Budget, Plan, build
from .curvature import Curvature, Diagonal, Full, NeedsFloat64
from .objective import Objective, Point
from .quasi_newton import History
from .step import RUNNING, Goal, State


class Directions:
    """One of these may serve a sequence of objectives on the same rows, as along a path."""

    def __init__(self, objective: Objective, fits: int) -> None:
        self._objective, self.budget = objective, Budget(objective, fits)
        self.newton = objective.exact_hessian and self.budget.newton_is_cheap  # every sweep then brings the Hessian
        self.hessian_dtype: type = np.float32
        self.curvature: Curvature | None = None
        self._plan: Plan | None = None
        self._history = History(fits * objective.ridge.shape[1])
        self._age = self._sweeps = self._own_sweeps = self._refusals = 0
        self._matrix = np.empty(0)  # for an objective with kinks: the curvature with its BFGS updates
        self._last_step = np.empty(0)
        self._landing = proximal.Landing(np.empty(0), np.empty(0))  # of that step, where it solved a model with kinks
        self._blind = False  # samples miss some column

    def begin(self, objective: Objective, hessian: np.ndarray | None) -> None:
        before, self._objective, self._own_sweeps = self._objective, objective, 0
        if hessian is not None:
            self.curvature = Full(hessian)
        elif (
            self._plan
            and (before.kinks is None) == (objective.kinks is None)
            and np.array_equal(objective.ridge, before.ridge)
        ):
            return  # along a lasso path, everything learned so far still holds
        self._history.pairs.clear()
        try:
            self._prepare()
        except NeedsFloat64:
            self.hessian_dtype, self.curvature = np.float64, None

    def learn(self, before: Point, state: State, hessian: np.ndarray | None) -> None:
        """Take in one sweep."""
        self._age, self._sweeps, self._own_sweeps = self._age + 1, self._sweeps + 1, self._own_sweeps + 1
        if hessian is not None:
            if not state.moved.all():
                assert isinstance(self.curvature, Full)
                hessian = np.where(state.moved[:, None, None], hessian, self.curvature.hessian)
            self.curvature = Full(hessian)
            self._prepare()
            return
        self._refusals += int((~state.moved & (state.status == RUNNING)).any())
        step, change = state.point.theta - before.theta, state.point.gradient - before.gradient
        self._history.add(step, change)
        if self._objective.kinks is not None and isinstance(self.curvature, Full):
            self._matrix = _bfgs_update(self._matrix, step, change * self._free())

    def review(self, state: State, goal: Goal) -> bool:
        """Build a better curvature if the sweeps it should save outweigh its cost; say whether it did."""
        if self.newton:
            return False
        if self.curvature is not None and self._age < 2:
            return False
        plan = self.budget.plan(self._sweeps + 4 * min(self._refusals, 3), self._plan)
        last = self._plan or Plan(Full, 0, 0)
        better = plan.kind is not last.kind or plan.rows > last.rows
        if self.curvature is not None and not (better and self._refusals >= 2):
            price = plan.cost / self.budget.sweep
            running = state.status == RUNNING
            digits = np.log(np.maximum(state.gap / (20 * goal.tolerance * state.point.value + 1e-300), 1))
            remaining = (digits / -np.log(np.clip(state.rate, 1e-9, 0.97)))[running].max(initial=0)
            # Rebuilding the same rough estimate gains little, so it is done ever more rarely.
            rough = not better and (plan.kind is not Full or plan.rows < self._objective.rows.count)
            wait = max(3 * price, 0.7 * self._sweeps) if rough else price
            if self._age < wait or remaining < 2.5 + price * (1 + 2 * rough) or not state.moved.any():
                return False
        self._rebuild(plan, state.point.theta)
        return True

    def _rebuild(self, plan: Plan, theta: np.ndarray) -> None:
        try:
            plan = (self._blind and self.budget.on_all_rows(plan)) or plan
            self.curvature, blind = build(plan, self._objective, theta, self.hessian_dtype, self.curvature)
            if blind and (wider := self.budget.on_all_rows(plan)):
                self._blind = True
                return self._rebuild(wider, theta)
            self._prepare()
        except NeedsFloat64:
            self.hessian_dtype = np.float64
            return self._rebuild(plan, theta)
        self._plan, self._age, self._refusals = plan, 0, 0
        if plan.kind is Full:
            self._history.pairs.clear()

    def _prepare(self) -> None:
        if self._objective.kinks is not None and isinstance(self.curvature, Full):
            self._matrix = self.curvature.matrix(self._objective)
            if self.curvature.float32:
                self.curvature.prepare(self._objective)  # only to learn whether float32 was enough
                self.curvature.float32 = False
        elif self.curvature is not None:
            self.curvature.prepare(self._objective)

    def _free(self) -> np.ndarray:
        return np.tile(self._objective.free, self._objective.classes)

    def __call__(self, point: Point) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The direction, the change it predicts, and the estimated gap to the optimum."""
        direction, slope, gap = self._propose(point)
        self._last_step = direction
        if not isinstance(self.curvature, Full):
            # A rough curvature understates the gap by up to its condition number, and sweeps grow as its root.
            gap = gap * np.clip((self._own_sweeps / 20) ** 2, 1, 1e4)
        return direction, slope, np.maximum(gap, self._hidden_gap(point))

    def duality_gap(self, point: Point) -> np.ndarray:
        """What the duality gap adds to the estimate of the last call, which must have been at `point`."""
        objective, curvature, kinks = self._objective, self.curvature, self._objective.kinks
        none = np.zeros(len(point.value))
        if curvature is None or objective.basis is not None or (kinks is None and not objective.ridge.any()):
            return none
        if isinstance(curvature, Diagonal):  # no model was solved, so the dual point is the residuals as they are
            slope = point.gradient if kinks is None else proximal.stretch(point.theta, point.gradient, kinks).slope
            if kinks is None or objective.ridge.any():
                return curvature.widest_gap(objective, slope)
            return duality.gap_without_matrix(point, abs(slope) * self._free(), kinks.lasso)
        excess = duality.rounding_in_slope(curvature.diagonal, self._last_step) * self._free()
        if kinks is None:
            return duality.gap_of_penalised(objective, point, excess)
        excess += abs(proximal.stretch(*self._landing, kinks).slope) * self._free()
        bounded = duality.gap_of_bounded(objective, excess, curvature.diagonal)
        return duality.gap_of_penalised(objective, point, excess) + bounded

    def _hidden_gap(self, point: Point) -> Any:
        """Signs that the optimum is further away than the curvature says."""
        objective = self._objective
        if objective.spread is None or objective.basis is not None:
            return 0.0
        slope = point.gradient
        if objective.kinks is not None:
            slope = proximal.stretch(point.theta, slope, objective.kinks).slope
        gap = _gap_without_outliers(objective, slope, point.value)
        if isinstance(self.curvature, Diagonal):  # this one is a bound, so it need only meet the promise
            gap = np.maximum(gap, 0.01 * self.curvature.widest_gap(objective, slope))
        return gap

    def _propose(self, point: Point) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        kinks, curvature = self._objective.kinks, self.curvature
        assert curvature is not None
        if kinks is None:
            direction = -self._history.solve(point.gradient, curvature.solve)
            slope = np.vecdot(direction, point.gradient)
            if not self._history.pairs:
                return direction, slope, -0.5 * slope
            # One stiff direction can shrink all of L-BFGS's steps, so trust the larger of two estimates.
            return (
                direction,
                slope,
                0.5 * np.maximum(-slope, np.vecdot(curvature.solve(point.gradient), point.gradient)),
            )
        if isinstance(curvature, Diagonal):
            direction, gap = proximal.projected_direction(point, self._history, curvature, kinks)
            return direction, proximal.predicted_change(point, direction, kinks), gap
        matrices = np.broadcast_to(self._matrix, (len(point.theta), *self._matrix.shape[1:]))
        models = [proximal.Matrix(matrices[fit]) for fit in range(len(matrices))]
        self._landing = proximal.newton_landing(point, models, kinks, self._free())
        direction = self._landing.theta - point.theta
        slope = proximal.predicted_change(point, direction, kinks)
        return direction, slope, -0.5 * slope


def _gap_without_outliers(objective: Objective, slope: np.ndarray, value: np.ndarray) -> np.ndarray:
    """A tenth of what the best single coordinate would gain, were all its values typical.

    An outlier's curvature vanishes as its row saturates, but until then it makes the usual gap look tiny.
    """
    assert objective.spread is not None
    # The objective bounds the sum of the rows' variances.
    curvature = value[:, None, None] * objective.spread**2 + objective.unflatten(objective.ridge) + 1e-300
    return 0.05 * (objective.unflatten(slope * slope) * objective.free[:, None] / curvature).max((1, 2))


def _bfgs_update(matrix: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    expected = (matrix @ step[..., None])[..., 0]
    seen, assumed = np.vecdot(step, change), np.vecdot(step, expected)
    usable = (seen > 1e-3 * assumed) & (assumed > 1e-280)
    weights = np.stack([1 / np.where(usable, seen, np.inf), -1 / np.where(usable, assumed, np.inf)], axis=1)
    vectors = np.stack([change, expected], axis=1)
    return matrix + vectors.mT @ (vectors * weights[..., None])
