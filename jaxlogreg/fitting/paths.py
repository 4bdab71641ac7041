"""Fits along a sequence of penalties, each started from the one before."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Unpack

import numpy as np

from ..data.frames import ByRow, Data
from ..data.problem import Problem
from ..rows.orthogonal import Basis
from ..runtime.checks import as_numbers, check_count, check_number
from ..runtime.errors import ConvergenceWarning, SeparationWarning, warn
from ..runtime.progress import Progress
from ..solvers import lasso_paths
from ..solvers.objective import Objective
from ..solvers.solve import solve
from .estimate import estimate, solving
from .grids import LEAST_MIN_RATIO, default_min_ratio, largest_alpha
from .members import Members, shared_by
from .options import Options, checked_options, showing_options
from .regularisation import Regularisation
from .request import request_of_batch
from .sources import Source, make_problem

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .keywords import PathKeywords


@dataclass(frozen=True)
class Path(Members):
    """What `fit_path` returns: one row of `coef`, `intercept` and `converged` for each of `alphas`.

    `classes` and `names` are as in a `Model`. An ordinal path also has a row of `thresholds` for each.
    `path[i]` is the `Model` at `alphas[i]`.

    Example:
        >>> path = jl.fit_path(*jl.read_xy("data/generated_police.txt"), alphas=[10, 1])
        >>> path.coef.shape, path[1].alpha
        ((2, 3), 1.0)
    """

    alphas: np.ndarray


@showing_options
def fit_path(
    x: "Data | str",
    y: "Data | ByRow" = None,
    alphas: "int | ArrayLike" = 50,
    l1_ratio: float = 1.0,
    *,
    min_ratio: float | None = None,
    data: "Data | None" = None,
    context: Mapping[str, object] | None = None,
    **options: "Unpack[PathKeywords]",
) -> Path:
    """`fit` for each of `alphas`, in the order given.

    Args:
        x, y: as for `fit`; or a formula and its frame, with `data` and `context`, as for `fit_formula`.
        alphas: a list, or a count. That many are then evenly spaced in log, down from the smallest alpha that
            zeroes every penalised coefficient, or for a ridge from one that leaves little of them.
        min_ratio: the last of those, as a share of the first. By default it comes from the columns' spreads, so
            that the path goes past the penalty that predicts best.
        l1_ratio: as for `fit`.
        **options: those of `fit`, but for groups, Firth's correction and standard errors.

    Example:
        >>> path = jl.fit_path(*jl.read_xy("data/generated_police.txt"), alphas=20)
        >>> np.count_nonzero(path.coef[[0, -1]], axis=1).tolist()
        [0, 3]
    """
    chosen = checked_options("fit_path", options, l1_ratio=l1_ratio)
    return path_of(Source.of_either(x, y, data, context), chosen, alphas, min_ratio)


def path_of(source: Source, options: Options, alphas: "int | ArrayLike", min_ratio: float | None = None) -> Path:
    problem = make_problem(source, options.setup(penalised=True))
    request = request_of_batch(options._replace(alpha=1.0), problem)  # each member has its own alpha
    regularisation = request.regularisation.for_every_column(problem)
    with solving(problem):
        limit = _fit_limit(problem, regularisation)
        if isinstance(alphas, numbers.Integral):
            count = check_count(alphas, "alphas", 1)
            alphas = np.geomspace(*_alpha_range(problem, regularisation, limit, min_ratio), count)
        alphas = checked_alphas(alphas)
        working = replace(problem, rows=limit.objective.rows)
        followed = follow_path(working, regularisation, alphas, limit.theta, limit.objective.free)
    theta, converged = limit.basis.to_plain(followed.theta), followed.converged
    warn_of_failures(converged)
    if followed.separated or limit.separated:
        warn(
            "The data is separated, so some unpenalised coefficients on this path have no finite best value. "
            "Penalise every column, with every alpha above 0; jaxlogreg.fit names the columns.",
            SeparationWarning,
        )
    coef, intercepts = problem.coefficients(theta[:, 0])
    names, thresholds = list(problem.encoding.names), problem.thresholds(theta[:, 0])
    shared = shared_by(problem, request, {"alpha": alphas.tolist(), "sweeps": followed.sweeps.tolist()})
    return Path(coef, intercepts, converged[:, 0], problem.classes, names, thresholds, shared, alphas)


def checked_alphas(alphas: "ArrayLike") -> np.ndarray:
    values = np.array(as_numbers(alphas, "alphas"), float, ndmin=1)
    if values.ndim != 1 or not len(values) or not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError("alphas must be a count, or a list of finite numbers that are not negative.")
    return values


def warn_of_failures(converged: np.ndarray) -> None:
    if not converged.all():
        warn(f"{(~converged).sum():,} of {converged.size:,} fits stopped short of the optimum.", ConvergenceWarning)


class Limit(NamedTuple):
    """The path's limit as alpha grows, in the working columns of `basis`."""

    objective: Objective  # with every column free but the aliased
    theta: np.ndarray
    basis: Basis
    separated: bool


def _fit_limit(problem: Problem, regularisation: Regularisation) -> Limit:
    objective, exempt = regularisation.objective(problem, 0.0), regularisation.factors == 0
    if not exempt[1:].any() and not regularisation.bounded and "offset" not in problem.given:
        return Limit(objective, problem.start(), Basis.plain(len(exempt)), separated=False)
    fitted = estimate(replace(objective, free=objective.free & exempt), problem.start(), encoding=problem.encoding)
    objective = replace(fitted.objective, free=fitted.objective.free | ~exempt)
    return Limit(objective, fitted.solution.theta, fitted.aliasing.basis, fitted.separation is not None)


def default_alpha_range(problem: Problem, regularisation: Regularisation) -> tuple[float, float]:
    """The first and last alpha of a default path."""
    regularisation = regularisation.for_every_column(problem)
    with solving(problem):
        return _alpha_range(problem, regularisation, _fit_limit(problem, regularisation), None)


def _alpha_range(
    problem: Problem, regularisation: Regularisation, limit: Limit, min_ratio: float | None
) -> tuple[float, float]:
    largest = largest_alpha(problem, regularisation, limit.objective, limit.theta)
    if min_ratio is None:
        min_ratio = default_min_ratio(problem, regularisation, largest)
    return largest, largest * check_number(min_ratio, "min_ratio", LEAST_MIN_RATIO, 1)


class Followed(NamedTuple):
    theta: np.ndarray  # (alphas, fits, parameters)
    converged: np.ndarray  # (alphas, fits)
    sweeps: np.ndarray  # (alphas,), shared by the fits
    separated: bool  # at alpha=0


def follow_path(
    problem: Problem,
    regularisation: Regularisation,
    alphas: np.ndarray,
    start: np.ndarray,
    free: np.ndarray,
    together: int = 1,
) -> Followed:
    """A path for each of the fits in `start`. They all share each sweep, and so do `together` alphas of a ridge."""
    fits, order = len(start), np.argsort(-alphas, kind="stable")
    theta, converged = np.empty((len(alphas), *start.shape)), np.empty((len(alphas), fits), bool)
    sweeps, schedule, separated = np.empty(len(alphas), int), None, False

    def objective_at(some: np.ndarray) -> Objective:
        return replace(regularisation.objective(problem, np.repeat(some, fits)), free=free)

    with Progress("path", "alphas", len(alphas)) as progress:
        kinked = order[:0] if objective_at(alphas[order[:1]]).penalty.is_smooth else order[alphas[order] > 0]
        for index, found in zip(kinked, lasso_paths.follow(objective_at, alphas[kinked], start)):
            theta[index], converged[index], sweeps[index] = found
            progress.advance()
        for first in range(len(kinked), len(alphas), together):
            group = np.pad(order[first : first + together], (0, max(0, first + together - len(alphas))), "edge")
            objective = objective_at(alphas[group])
            guess = np.tile(start if first == 0 else theta[order[first - 1]], (together, 1))
            if len(guess) == 1 and not alphas[group[0]]:
                fitted = estimate(objective, guess, cold=False, encoding=problem.encoding)
                solution, separated = fitted.solution._replace(theta=fitted.theta), fitted.separation is not None
            else:
                solution = solve(objective, guess, cold=first == 0, schedule=schedule)
                schedule = solution.schedule
            theta[group] = solution.theta.reshape(together, fits, -1)
            converged[group] = solution.converged.reshape(together, fits)
            sweeps[group] = solution.sweeps
            progress.advance(min(together, len(alphas) - first))
    return Followed(theta, converged, sweeps, separated)
