"""The statistics of a finished fit, computed while its rows are still at hand."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..data.problem import Problem
from ..inference.statistics import CovarianceKind, Statistics
from ..solvers import kernels
from ..solvers.aliasing import ROUNDING, Aliasing
from ..solvers.objective import Objective
from ..solvers.penalties import Ridge
from .estimate import Estimate
from .request import Request, is_survey

if TYPE_CHECKING:
    from .term_tests import Refit

LEAST_SLACK = 1e-100  # for an exact combination, whose square must not overflow
REMAINDER_SLACK = 100  # an aliased combination's entries are known to about its remainder, where pivots are near 1


class GroupsPart(NamedTuple):
    """What a model of rows in groups changes in its statistics."""

    parameters: int = 0  # that the groups have
    allowance: float = 0.0  # in the objective, but not in the likelihood
    null_loss: float | None = None  # if the null model has the groups too
    rows_stand_in: bool = True  # whether the objective's rows have the model's own residuals
    is_within: bool = False  # whether an aliased combination holds only within groups, and so says nothing of a row
    has_dropped_rows: bool = False  # a survey's classes then cannot be counted: its weights are no longer kept apart
    refit: "Refit | None" = None  # for tests of terms


NO_GROUPS = GroupsPart()


def statistics(problem: Problem, fitted: Estimate, request: Request, groups: GroupsPart = NO_GROUPS) -> Statistics:
    objective, solution, separation, aliasing = fitted
    likelihood = problem.likelihood
    if request.firth:
        ((loss,),) = objective.sum(kernels.loss, solution.theta)
    else:
        (loss,) = solution.value - objective.penalty.value(solution.theta)
    loss = max(float(loss) - groups.allowance, 0.0)
    null_loss = _null_loss(problem) if groups.null_loss is None else groups.null_loss
    combinations, tolerance = (
        (None, None) if groups.is_within else _aliased_combinations(aliasing, objective.rows.center)
    )
    result = described(
        problem,
        request,
        loss,
        null_loss,
        objective.free[0],
        objective.rows.center,
        groups,
        sweeps=solution.sweeps,
        covariance_kind=_kind_of_covariance(problem, request),
        signs=None if separation is None else likelihood.of_contrasts(separation.signs),
        undetermined=None if separation is None else likelihood.of_contrasts(separation.undetermined),
        aliased_combinations=combinations,
        aliased_tolerance=tolerance,
    )
    if result.covariance_kind is None:
        return result
    from ..inference.covariance import pearson_statistic
    from .uncertainty import with_uncertainty

    if groups.rows_stand_in and _has_dispersion(result, request):
        ((pearson,),) = objective.sum(pearson_statistic, solution.theta)
        result = replace(result, dispersion=float(pearson) / result.residual_degrees)
    return with_uncertainty(result, problem, fitted, request, groups.refit)


def described(
    problem: Problem,
    request: Request,
    loss: float,
    null_loss: float,
    free: np.ndarray,
    center: np.ndarray,
    groups: GroupsPart = NO_GROUPS,
    sweeps: int = 0,
    **found: Any,
) -> Statistics:
    """The statistics that take no sweep, with those that the solver `found`."""
    tally, likelihood, search = problem.tally, problem.likelihood, request.search
    survey, counts = is_survey(problem), [float(tally.class_counts[label]) for label in problem.classes.tolist()]
    result = Statistics(
        rows=tally.rows,
        observations=tally.observations,
        class_totals=problem.class_totals.tolist(),
        class_counts=None if survey and groups.has_dropped_rows else counts,
        proportions=problem.proportions,
        grouped="trials" in problem.given,
        dropped=tally.dropped,
        weightless=tally.stored_rows - tally.rows,
        values_seen=tally.values_seen,
        missing={name: int(count) for name, count in tally.missing.items()},
        log_likelihood=tally.log_choices - loss,
        deviance=max(2 * (loss - tally.saturated_loss), 0.0),
        null_deviance=2 * (null_loss - tally.saturated_loss),
        parameters=int(np.count_nonzero(free)) * likelihood.contrast_count + groups.parameters,
        sweeps=sweeps,
        alpha=request.alpha,
        l1_ratio=request.regularisation.l1_ratio,
        standardized=request.regularisation.scales is not None,
        searched_alphas=None if search is None else search.alphas,
        fold_losses=None if search is None else -search.scores[:, 0],
        bounded=request.regularisation.bounded,
        firth=request.firth,
        survey=survey,
        level=request.level,
        center=center,
        free=free,
        **found,
    )
    if not likelihood.is_ordinal:
        return result
    from ..inference.thresholds import OrdinalStatistics

    return OrdinalStatistics.without_gaps(result)


def _kind_of_covariance(problem: Problem, request: Request) -> CovarianceKind | None:
    if request.cov is None or request.shrunk:
        return None
    if request.cov != "model":
        return CovarianceKind(request.cov)
    if "strata" in problem.given or (is_survey(problem) and "cluster" not in problem.given):
        return CovarianceKind.SURVEY
    return CovarianceKind.HC0 if "cluster" in problem.given or problem.proportions else CovarianceKind.MODEL


def _has_dispersion(found: Statistics, request: Request) -> bool:
    """Single trials cannot be overdispersed, and a survey's figure would depend on the scale of its weights."""
    is_wanted = found.grouped or request.cov == "quasi" or (found.proportions and len(found.class_totals) == 2)
    return is_wanted and not found.survey and found.residual_degrees > 0


def _aliased_combinations(aliasing: Aliasing, center: np.ndarray) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Scaled so that no training row leaves more than 1 of any, which lets one tolerance serve them all."""
    if not len(aliasing.columns):
        return None, None
    rounding = ROUNDING * (abs(aliasing.combinations[:, 1:]) @ abs(center))
    slack = np.maximum(aliasing.remainders + rounding, LEAST_SLACK)
    tolerance = REMAINDER_SLACK / np.where(aliasing.norms > 0, aliasing.norms, np.inf)
    tolerance[aliasing.columns] = 0  # an aliased column's own entry is exact
    tolerance[0] = 2
    return aliasing.combinations / slack[:, None], tolerance


def _null_loss(problem: Problem) -> float:
    if "offset" not in problem.given:
        return problem.likelihood.null_loss(problem.class_totals, problem.encoding.intercept)
    from ..inference.profiles import value_without

    start, every_column = problem.start(), list(range(problem.encoding.width))
    objective = Objective(problem.rows, problem.likelihood, Ridge.zero(start.size), problem.free)
    return float(value_without(objective, start, [every_column])[0])
