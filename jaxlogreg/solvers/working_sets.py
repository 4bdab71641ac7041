"""A wide L1 fit as a few narrow ones: most columns stay at zero, and need only be checked."""

from dataclasses import dataclass, replace

import numpy as np

from ..rows.base import Rows
from ..runtime.arrays import Array, Flat
from .minimise import Solution
from .objective import NotFinite, Objective
from .penalties import Point
from .square_root import minimise_surely

WIDE = 700  # columns; with fewer, a fit to all of them is as quick, unless they can separate the rows
FIRST_COLUMNS = 100  # a smaller set is fitted no faster, and takes more rounds to grow
SPARE_OF_ACTIVE = 2  # more take fewer rounds, and make each dearer
ROUGH_TOLERANCE = 1e-4  # while the set is still changing, closer fits are wasted
SETTLED_SHARE = 0.1  # of the active columns: with fewer newcomers, the set is nearly right
STRIDE = 5  # by which the lasso is weakened in a round: longer strides take fewer rounds, and more steps in each
STRIDE_TOLERANCE = 1e-3  # a closer fit takes more steps; a rougher one can start the next stride far off
SEPARATING_MARGIN = 2.0  # a fit with a smaller mean margin does not simply grow as its lasso weakens
GROWN_SHARE = 0.7  # of the foreseen growth: entering columns supply the rest, and too much costs more than too little
LEAST_LEVEL = 1.5  # a lasso this close to the real one is not worth a round of its own
ENTERING_PULL = 1 + 1e-9  # a smaller excess over the lasso is rounding


def has_lasso(objective: Objective) -> bool:
    return not objective.penalty.is_smooth and bool(objective.penalty.with_kinks().lasso.any())


def suits(objective: Objective) -> bool:
    return objective.free.shape[1] > (FIRST_COLUMNS if _can_separate(objective) else WIDE) and has_lasso(objective)


def _can_separate(objective: Objective) -> bool:
    """Any labels, most likely: that takes half as many columns as rows."""
    return 2 * objective.free.shape[1] > objective.rows.count


def pulls(objective: Objective, theta: Flat) -> tuple[Point, Array]:
    """One sweep, and (fits, 1 + columns): how hard the loss pulls each column from zero, as a share of its lasso."""
    point, _ = objective.evaluate(theta, False)
    if not np.isfinite(point.gradient).all():
        raise NotFinite
    penalty = objective.penalty.with_kinks()
    allowed = np.where(point.gradient > 0, penalty.lower < 0, penalty.upper > 0) & objective.free_parameters
    return point, objective.by_logit(abs(point.gradient) * allowed / np.maximum(penalty.lasso, 1e-300)).max(1)


@dataclass(frozen=True, eq=False, repr=False)
class WorkingSet:
    """Some columns, with a copy of the rows that holds no others."""

    chosen: Array  # (1 + columns,)
    places: Array  # their parameters
    rows: Rows

    @classmethod
    def of(cls, objective: Objective, kept: Array, pulls: Array, spare: int) -> "WorkingSet | None":
        """The `kept` columns and the `spare` others that are pulled hardest, if a copy of so many is repaid."""
        chosen = kept.copy()
        chosen[0] = True
        others = np.flatnonzero(~chosen)
        chosen[others if spare >= len(others) else others[np.argpartition(-pulls[others], spare)[:spare]]] = True
        rows = objective.rows.columns(np.flatnonzero(chosen[1:]))
        return None if rows is None else cls(chosen, objective.likelihood.for_each_logit(chosen), rows)

    def narrowed(self, objective: Objective) -> Objective:
        return replace(
            objective,
            rows=self.rows,
            penalty=objective.penalty.of_parameters(self.places),
            free=objective.free[:, self.chosen],
            spread=None if objective.spread is None else objective.spread[self.chosen],
        )

    def widened(self, theta: Flat) -> Flat:
        wide = np.zeros((len(theta), len(self.places)))
        wide[:, self.places] = theta
        return wide


def minimise_in_working_sets(objective: Objective, start: Flat, tolerance: float) -> Solution:
    """Ends only when a sweep over all columns finds none outside the set that would lower the objective."""
    theta, sweeps, solution, aim = start, 0, None, ROUGH_TOLERANCE
    chosen = np.zeros(objective.free.shape[1], bool)
    level = np.inf if _can_separate(objective) else 1.0  # multiplies the lasso, and falls to 1
    has_no_lasso = objective.in_any_parameter(objective.penalty.with_kinks().lasso == 0)
    while True:
        point, by_fit = pulls(objective, theta)
        pull, active = by_fit.max(0), objective.in_any_parameter(theta != 0)
        newcomers = np.count_nonzero((pull > ENTERING_PULL) & ~chosen & ~active)
        if solution is not None and not newcomers and aim == tolerance:
            return solution._replace(theta=theta, gradient=point.gradient, sweeps=sweeps, hessian=None)
        last_level, level = level, min(level, pull[~has_no_lasso].max(initial=0)) / STRIDE
        if level < LEAST_LEVEL:
            level = 1.0
        if solution is not None and last_level > 1:
            theta = _grown(objective, point, last_level / level)
        if level > 1:
            kept = active
        elif newcomers <= SETTLED_SHARE * active.sum() or aim == tolerance:
            kept, aim = active | chosen, tolerance  # from here the set only grows, so the loop ends
        else:
            kept, aim = active, max(tolerance, aim / 2)
        wanted = np.count_nonzero((pull > level * ENTERING_PULL) & ~kept)
        spare = int(min(wanted, max(FIRST_COLUMNS, SPARE_OF_ACTIVE * active.sum())))
        working = WorkingSet.of(objective, kept, pull, spare)
        if working is None:
            if level == 1:
                whole = minimise_surely(objective, theta, tolerance)
                return whole._replace(sweeps=sweeps + whole.sweeps + 1)
            everything = np.ones_like(chosen)
            working = WorkingSet(everything, objective.likelihood.for_each_logit(everything), objective.rows)
        narrow = _stronger(working.narrowed(objective), level)
        solution = minimise_surely(narrow, theta[:, working.places], STRIDE_TOLERANCE if level > 1 else aim)
        theta, sweeps = working.widened(solution.theta), sweeps + solution.sweeps + 1
        if level == 1:  # a column that a stronger lasso held at zero is still a newcomer
            chosen = working.chosen


def _stronger(objective: Objective, level: float) -> Objective:
    """A few columns under a weak lasso nearly separate few rows, and Newton's steps from there are poor.

    So a fit whose columns can separate its rows comes down to its lasso in strides, each a good start for the next.
    """
    penalty = objective.penalty.with_kinks()
    return replace(objective, penalty=penalty._replace(lasso=level * penalty.lasso))


def _grown(objective: Objective, point: Point, stride: float) -> Flat:
    """A start for a lasso that is weaker by `stride`. Nearly separated rows' margins all grow by the log of that."""
    penalty = objective.penalty.with_kinks()
    loss = point.value - np.vecdot(abs(point.theta), penalty.lasso)
    mean_margin = -np.vecdot(point.theta, point.gradient) / loss  # as weighted by the rows' losses
    growth = GROWN_SHARE * np.log(stride) / np.where(mean_margin > SEPARATING_MARGIN, mean_margin, np.inf)
    return penalty.nearest_allowed(point.theta * (1 + growth[:, None] * objective.free_parameters))
