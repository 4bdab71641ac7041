"""Many fits that share `x`, as columns of one matrix product."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..data.problem import Problem
from ..rows.memory import MemoryRows
from ..rows.orthogonal import Basis
from ..runtime.arithmetic import ceil_div
from ..runtime.arrays import Array, Flat, PerFit, namespace
from ..runtime.errors import SeparationWarning, warn
from ..runtime.limits import MOST_COVARIANCE_SIDE
from ..runtime.progress import Progress
from ..runtime.settings import jax_settings_for
from ..solvers.dependence import clearly_full_rank
from ..solvers.minimise import Solution
from ..solvers.objective import Objective
from ..solvers.resident import devices_to_solve_on, moved_to
from ..solvers.separation import undecided_grams
from ..solvers.solve import solve
from .estimate import estimate, solving
from .members import Members, shared_by
from .paths import warn_of_failures
from .request import Request

BATCH_VALUES = 2**23  # bounds the memory of a batch's weights, and of its Hessians
CPU_BATCH = 256  # more fits make the products no faster, and all wait for the slowest

PerRow = Callable[[int, int], dict[str, Array]]  # the labels or weights of the fits from `start` to `stop`


@dataclass(frozen=True)
class Fits(Members):
    """What `fit_many` returns. The first axis of each array counts fits, and `fits[i]` is one of them as a `Model`.

    Attributes:
        coef, intercept, thresholds, converged, classes, names: as in a `Model`.
        separated: whether some coefficient, or the intercept, has no finite best value.
        aliased: (fits, columns): set aside in that fit, with a coefficient of 0.

    Example:
        >>> fits = jl.fit_many([[0], [0], [1], [1]], [0, 1, 0, 1], weights=[[1, 1, 1, 1], [1, 1, 1, 3]])
        >>> fits.coef.shape, fits.separated.tolist()
        ((2, 1), [False, False])
    """

    separated: np.ndarray
    aliased: np.ndarray


class Batch(NamedTuple):
    """The solver's results for some fits."""

    theta: Flat
    converged: PerFit
    free: Array  # (fits, 1 + columns)
    signs: Flat  # and the next, as in `Separation`
    undetermined: Flat


def fit_all(problem: Problem, request: Request, count: int, per_row: PerRow, warm: bool) -> Batch:
    """`count` fits. If `warm`, they are near enough to the problem's own fit to start from it."""
    objective = request.regularisation.objective(problem, request.alpha)
    rows, start = problem.rows_in_memory, problem.start()
    size = _batch_size(count, rows, start.size)
    batches, basis = [], Basis.plain(objective.free.shape[1])
    with solving(problem), Progress("fit", "fits", count) as progress:
        if warm or not request.alpha:
            whole = estimate(objective, start)
            objective, basis = replace(objective, free=whole.objective.free), whole.aliasing.basis
            start = whole.theta if warm and whole.separation is None else start
        for first in range(0, count, size):
            wanted = min(size, count - first)
            arrays = per_row(first, first + wanted)
            with jax_settings_for(rows.table.y, *arrays.values()):
                arrays = {name: _padded(each, size) for name, each in arrays.items()}
                if request.firth:
                    batch = _firth_batch(problem, objective, rows.with_per_row(**arrays), wanted)
                else:
                    batch = _fit_batch(problem, objective, rows.with_per_row(**arrays), basis, start, size)
            batches.append([each[:wanted] for each in batch])
            progress.advance(wanted)
    return Batch._make(map(np.concatenate, zip(*batches)))


def as_fits(batch: Batch, problem: Problem, request: Request, by_fit: dict[str, Any]) -> Fits:
    """For the user, who is warned of any that are separated or stopped short. `by_fit` has statistics that differ."""
    separated = batch.signs.any(1)
    warn_of_failures(batch.converged | separated)
    if separated.any():
        remedy = "`separated` marks them. A penalty such as alpha=1 keeps coefficients finite."
        warn(f"{separated.sum():,} of {len(separated):,} fits are separated; {remedy}", SeparationWarning)
    coef, intercept = problem.coefficients(batch.theta)
    names = list(problem.encoding.names)
    aliased, thresholds = ~batch.free[:, 1 : 1 + len(names)], problem.thresholds(batch.theta)
    own: dict[str, Any] = {"free": batch.free[:, : 1 + len(names)]}
    if thresholds is None:
        for name, marks in (("signs", batch.signs), ("undetermined", batch.undetermined)):
            own[name] = [problem.likelihood.of_contrasts(each) if has else None for each, has in zip(marks, separated)]
    shared = shared_by(problem, request, own | by_fit)
    return Fits(coef, intercept, batch.converged, problem.classes, names, thresholds, shared, separated, aliased)


def _batch_size(count: int, rows: MemoryRows, parameters: int) -> int:
    """As large as memory and speed allow, and the same for all batches."""
    values_each = max(rows.count, min(parameters**2, BATCH_VALUES))
    largest = max(1, int(rows.speed * min(BATCH_VALUES / values_each, CPU_BATCH)))
    return ceil_div(count, ceil_div(count, largest))


def _padded(by_fit: Array, fits: int) -> Array:
    """A short last batch repeats a fit, so needs no new compilation."""
    return by_fit if len(by_fit) == fits else namespace(by_fit).pad(by_fit, ((0, fits - len(by_fit)), (0, 0)), "edge")


def _fit_batch(problem: Problem, objective: Objective, rows: MemoryRows, basis: Basis, start: Flat, fits: int) -> Batch:
    """Fit all together in `basis`; then fit alone, with the full checks, any that look separated or aliased."""
    together = replace(objective, rows=basis.applied_to(problem.for_solver(rows)))
    solution = solve(together, np.repeat(basis.from_plain(start), fits, axis=0), cold=False)
    theta = basis.to_plain(solution.theta)
    free, signs = np.repeat(objective.free, fits, axis=0), np.zeros(theta.shape, np.int8)
    batch = Batch(theta, solution.converged.copy(), free, signs, np.zeros(theta.shape, bool))
    if objective.unpenalised_columns[0, 1:].any():
        too_wide_to_screen = start.size > MOST_COVARIANCE_SIDE
        for fit in range(fits) if too_wide_to_screen else _doubtful_fits(together, solution):
            first = theta[fit, None] if too_wide_to_screen else start
            single = replace(objective, rows=problem.for_solver(_rows_of_fit(rows, fit)))
            alone = estimate(single, first, cold=not too_wide_to_screen, encoding=problem.encoding)
            theta[fit], free[fit] = alone.theta[0], alone.objective.free[0]
            batch.converged[fit] = alone.solution.converged[0]
            if alone.separation is not None:
                signs[fit], batch.undetermined[fit] = alone.separation.signs, alone.separation.undetermined
    elif objective.free[0, 0]:  # a penalty bounds everything but the intercept of a class that has no rows
        counted = True if rows.table.weights is None else rows.table.weights > 0
        has_rows = [(counted & members).any(1) for members in objective.likelihood.members(np.asarray(rows.table.y))]
        signs[:, 0] = ~np.all(has_rows, axis=0)
    return batch


def _firth_batch(problem: Problem, objective: Objective, rows: MemoryRows, fits: int) -> Batch:
    """Each alone, since Firth's penalty is that of the columns which its own rows determine. None is separated."""
    singles = (replace(objective, rows=_rows_of_fit(rows, fit)) for fit in range(fits))
    found = (estimate(each, problem.start(), firth=True) for each in singles)
    parts = [(each.theta, each.solution.converged, each.objective.free) for each in found]
    theta, converged, free = map(np.concatenate, zip(*parts))
    return Batch(theta, converged, free, np.zeros(theta.shape, np.int8), np.zeros(theta.shape, bool))


def _rows_of_fit(rows: MemoryRows, fit: int) -> MemoryRows:
    by_fit = {"y": rows.table.y, "weights": rows.table.weights}
    return rows.with_per_row(**{name: each[fit % len(each), None] for name, each in by_fit.items() if each is not None})


def _doubtful_fits(objective: Objective, solution: Solution) -> Array:
    places = np.flatnonzero(objective.likelihood.identified(objective.free[0]))
    with moved_to(devices_to_solve_on(objective, solution.theta), objective, solution.theta) as (objective, theta):
        grams = undecided_grams(objective, objective.rows, theta, solution.value)
        is_clear = np.asarray(clearly_full_rank(grams[:, places[:, None], places]))
    return np.flatnonzero(~is_clear | ~solution.converged)
