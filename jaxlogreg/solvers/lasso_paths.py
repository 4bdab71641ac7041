"""A path of fits with kinks. Its alphas share what they can.

While few columns are active, a run of alphas shares a working set, and one sweep over all columns checks the whole run.
Once most are, the alphas of a large, tall table share each sweep and a Hessian.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array, Flat, PerFit
from . import kernels, working_sets
from .curvature import Full
from .minimise import Solution
from .objective import Objective
from .schedule import Schedule
from .solve import accuracy, solve
from .square_root import minimise_surely
from .working_sets import WorkingSet

FEWEST_SPARE = 32  # columns at zero in a set: more make its sweeps dearer, and fewer end its run sooner
SPARE_OF_ROOT = 1.0  # of the root of all columns: the more there are, the dearer a check and the likelier a surprise
SPARE_OF_ACTIVE = 1.0  # the same trade, once many are active
USED_SHARE = 0.25  # of the spare columns: once more have entered, one outside the set is likely to be next
LONGEST_RUN = 16  # alphas; a longer run shares its check among more, and has more to fit again if that fails
LOGITS_IN_A_CHECK = 128  # which bounds its memory
NEWTON_ROWS = 2000  # with more, a Hessian at every step costs more than the odd step that it saves from so near
FARTHEST_EXTRAPOLATION = 2  # times the last step in alpha; past it the last fit is a safer start

# When alphas share their sweeps. A dozen fits cost about four times one, and need half as many sweeps again.
FEWEST_SHARING, MOST_SHARING = 6, 14  # fewer do not repay a matrix product, and more start too far off
SHARING_SPAN = 4  # from the last alpha that is done to the smallest; past it one Hessian serves them badly
SHARING_VALUES = 2**22  # a smaller x stays in cache
SHARING_COLUMNS = range(100, 1000)  # with fewer the logits' maths takes the time, and with more the models do
SHARING_ROWS_PER_COLUMN = 50  # with fewer, the models of the extra steps cost more than the sweeps save

ObjectiveAt = Callable[[Array], Objective]  # every fit at each of some alphas


class PathFit(NamedTuple):
    theta: Flat
    converged: PerFit
    sweeps: int


def follow(objective_at: ObjectiveAt, alphas: Array, start: Flat) -> Iterator[PathFit]:
    """The fits at each of `alphas`, which are positive and do not rise."""
    path = _Path(objective_at, alphas, start)
    while len(path.thetas) < len(alphas):
        for fitted in path.next_fits():
            path.thetas.append(fitted.theta)
            yield fitted


class _Path:
    def __init__(self, objective_at: ObjectiveAt, alphas: Array, start: Flat) -> None:
        first = objective_at(alphas[:1])
        self._objective_at, self._alphas, self._start = objective_at, alphas, first.penalty.nearest_allowed(start)
        self.thetas: list[Flat] = []  # of the alphas that are done
        self._refused: list[Flat] = []  # fits to the next ones that lacked a column, and make good starts
        self._schedule: Schedule | None = None  # of the fits to all columns
        self._longest_run = int(np.clip(LOGITS_IN_A_CHECK // (len(start) * first.likelihood.logits), 1, LONGEST_RUN))
        columns = first.free.shape[1]
        self._fewest_spare = max(FEWEST_SPARE, int(SPARE_OF_ROOT * columns**0.5))
        # An accelerator compiles for each new width, which only wide rows repay.
        screens = working_sets.has_lasso(first) and (first.rows.speed == 1 or working_sets.suits(first))
        is_worth_it = screens and columns > 2 * self._fewest_spare
        self._pulls = working_sets.pulls(first, self._start)[1].max(0) if is_worth_it else None

    def next_fits(self) -> list[PathFit]:
        """At least one."""
        objective, guess = self._objective_at(self._alphas[len(self.thetas), None]), self._guess(self.thetas)
        if self._pulls is not None:
            active = objective.in_any_parameter(np.concatenate([self._start, *self.thetas[-1:], *self._refused]) != 0)
            spare = max(self._fewest_spare, int(SPARE_OF_ACTIVE * active.sum()))
            if working := WorkingSet.of(objective, active, self._pulls, spare):
                if passed := self._checked(working, self._fit_run(working, active.sum() + USED_SHARE * spare)):
                    return passed
                solution = solve(objective, self._refused.pop(0), cold=False)  # a long stride may take several sets
                return [PathFit(solution.theta, solution.converged, solution.sweeps)]
            self._pulls, self._refused = None, []  # the sets further on would be no narrower
        if (count := self._alphas_in_a_sweep(objective)) > 1:
            return self._fit_together(objective, count)
        solution = _minimise(objective, guess, not self.thetas, self._schedule)
        self._schedule = solution.schedule
        return [PathFit(solution.theta, solution.converged, solution.sweeps)]

    def _fit_run(self, working: WorkingSet, most_active: float) -> list[PathFit]:
        """One schedule serves the run, so its curvature is kept from one alpha to the next."""
        thetas, schedule = list(self.thetas), None
        run: list[PathFit] = []
        for alpha in self._alphas[len(thetas) :][: self._longest_run]:
            narrow = working.narrowed(self._objective_at(alpha[None]))
            guess = self._refused[len(run)] if len(run) < len(self._refused) else self._guess(thetas)
            solution = _minimise(narrow, guess[:, working.places], not thetas, schedule)
            schedule = solution.schedule
            thetas.append(working.widened(solution.theta))
            run.append(PathFit(thetas[-1], solution.converged, solution.sweeps))
            if narrow.in_any_parameter(solution.theta != 0).sum() > most_active:
                break
        return run

    def _checked(self, working: WorkingSet, run: list[PathFit]) -> list[PathFit]:
        """The fits before the first that a column outside the set would improve."""
        # A compiled sweep serves one number of fits, so only powers of two are used.
        padded = np.minimum(np.arange(1 << (len(run) - 1).bit_length()), len(run) - 1)
        objective = self._objective_at(self._alphas[len(self.thetas) + padded])
        _, pulls = working_sets.pulls(objective, np.concatenate([run[index].theta for index in padded]))
        pulls = pulls.reshape(len(padded), -1, pulls.shape[1])[: len(run)].max(1)
        lacks_a_column = (pulls[:, ~working.chosen] > working_sets.ENTERING_PULL).any(1)
        passed = int(np.append(lacks_a_column, True).argmax())
        self._pulls = pulls[min(passed, len(run) - 1) :].max(0)
        self._refused = [fitted.theta for fitted in run[passed:]]
        return run[:passed]

    def _alphas_in_a_sweep(self, objective: Objective) -> int:
        """Several only where a sweep's time goes on reading x, which several logits or fits would already share."""
        rows, done, columns = objective.rows, len(self.thetas), objective.free.shape[1]
        is_one_logit = self._start.size == columns
        is_large = rows.count >= max(SHARING_VALUES / columns, SHARING_ROWS_PER_COLUMN * columns)
        if done < 2 or rows.sparse or not (is_one_logit and is_large and columns in SHARING_COLUMNS):
            return 1
        near = np.count_nonzero(self._alphas[done:][:MOST_SHARING] * SHARING_SPAN >= self._alphas[done - 1])
        return int(near) if near >= FEWEST_SHARING else 1

    def _fit_together(self, first: Objective, count: int) -> list[PathFit]:
        """Each starts with the Hessian at the middle one's guess."""
        done, thetas = len(self.thetas), list(self.thetas)
        for _ in range(count):
            thetas.append(first.penalty.nearest_allowed(self._guess(thetas)))
        objective = self._objective_at(self._alphas[done : done + count])
        shared = Full(first.matrices(kernels.hessian, thetas[done + count // 2], dtype=np.float32), float32=True)
        solution = _minimise(objective, np.concatenate(thetas[done:]), False, Schedule(objective, count, shared))
        return list(map(PathFit, solution.theta[:, None], solution.converged[:, None], [solution.sweeps] * count))

    def _guess(self, thetas: list[Flat]) -> Flat:
        """A lasso path is nearly straight between kinks, so carry on along it, stopping at zero."""
        if len(thetas) < 2:
            return thetas[-1] if thetas else self._start
        (before, last), (earlier, latest, wanted) = thetas[-2:], self._alphas[len(thetas) - 2 : len(thetas) + 1]
        reach = (wanted - latest) / (latest - earlier) if latest < earlier else 0.0
        guess = last + min(np.sqrt(reach), 1.0) * (last - before) * (reach < FARTHEST_EXTRAPOLATION)
        return np.where(guess * last > 0, guess, 0.0)


def _minimise(objective: Objective, guess: Flat, cold: bool, schedule: Schedule | None) -> Solution:
    tolerance, float32 = accuracy(objective)
    start = objective.penalty.nearest_allowed(guess)
    schedule = schedule or Schedule(objective, len(start), allows_newton=objective.rows.count <= NEWTON_ROWS)
    return minimise_surely(objective, start, tolerance, cold=cold, schedule=schedule, float32=float32)
