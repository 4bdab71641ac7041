"""The statistics of a finished fit, computed while its rows are still at hand."""

from dataclasses import replace

import numpy as np

from ..data.problem import Problem
from ..data.tally import cluster_groupings
from ..inference import covariance as covariances
from ..inference.distributions import chi_squared_tail
from ..inference.profiles import Profile, value_without
from ..inference.statistics import CovarianceKind, Statistics
from ..runtime.errors import ConvergenceWarning, warn
from ..solvers import kernels
from ..solvers.aliasing import ROUNDING, Aliasing
from ..solvers.objective import Objective
from ..solvers.penalties import Ridge
from .estimate import Estimate
from .request import Request, is_survey
from .term_tests import term_tests

FEW_CLUSTERS = 10  # with fewer, clustered errors are known to be much too small
MOST_PROFILED_TERMS = 20  # that Firth's correction profiles unasked: the cost grows as their number cubed
LEAST_SLACK = 1e-100  # for an exact combination, whose square must not overflow
REMAINDER_SLACK = 100  # an aliased combination's entries are known to about its remainder, where pivots are near 1


def statistics(problem: Problem, fitted: Estimate, request: Request) -> Statistics:
    objective, solution, separation, aliasing = fitted
    tally, likelihood = problem.tally, problem.likelihood
    if request.firth:
        ((loss,),) = objective.sum(kernels.loss, solution.theta)
    else:
        (loss,) = solution.value - objective.penalty.value(solution.theta)
    loss = max(float(loss), 0.0)
    combinations, tolerance = _aliased_combinations(aliasing, objective.rows.center)
    result = Statistics(
        rows=tally.rows,
        observations=tally.observations,
        class_totals=problem.class_totals.tolist(),
        grouped="trials" in problem.given,
        dropped=tally.dropped,
        weightless=tally.stored_rows - tally.rows,
        values_seen=tally.values_seen,
        missing={name: int(count) for name, count in tally.missing.items()},
        log_likelihood=tally.log_choices - loss,
        deviance=max(2 * (loss - tally.saturated_loss), 0.0),
        null_deviance=2 * (_null_loss(problem) - tally.saturated_loss),
        parameters=int(objective.free.sum()) * (likelihood.classes - 1),
        sweeps=solution.sweeps,
        alpha=request.alpha,
        l1_ratio=request.regularisation.l1_ratio,
        bounded=request.regularisation.bounded,
        firth=request.firth,
        survey=is_survey(problem),
        level=request.level,
        center=objective.rows.center,
        free=objective.free[0],
        signs=None if separation is None else likelihood.of_contrasts(separation.signs),
        undetermined=None if separation is None else likelihood.of_contrasts(separation.undetermined),
        aliased_combinations=combinations,
        aliased_tolerance=tolerance,
    )
    if request.cov is None or request.shrunk:
        return result
    return _with_uncertainty(result, problem, fitted, request)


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


def _wants_profile(request: Request, problem: Problem) -> bool:
    """Firth's correction is used on small or separated data, where Wald intervals mislead most."""
    if request.intervals is None:
        return request.firth and problem.encoding.width <= MOST_PROFILED_TERMS
    return request.intervals == "profile"


def _null_loss(problem: Problem) -> float:
    if "offset" not in problem.given:
        return problem.likelihood.null_loss(problem.class_totals, problem.encoding.intercept)
    start, every_column = problem.start(), list(range(problem.encoding.width))
    objective = Objective(problem.rows, problem.likelihood, Ridge.zero(start.size), problem.free)
    return float(value_without(objective, start, [every_column])[0])


def _with_uncertainty(found: Statistics, problem: Problem, fitted: Estimate, request: Request) -> Statistics:
    objective, solution, separation, aliasing = fitted
    likelihood = problem.likelihood
    among = likelihood.identified(objective.free[0])
    finite = among.copy()
    if separation is not None:
        finite &= separation.signs == 0
        among[separation.pinned] = False
    bread = covariances.inverse_information(objective, solution.theta, solution.hessian, among)
    found, covariance = _with_kind_of_covariance(found, problem, fitted, request, bread)
    first_contrast = likelihood.redundant_logits * objective.free.shape[1]
    covariance, root = covariance[first_contrast:, first_contrast:], None
    if not aliasing.basis.is_plain:
        root = covariances.plain_root(covariance, aliasing.basis)
        covariance = root @ root.T
    found = replace(found, centred_covariance=covariance, covariance_root=root)
    if _wants_profile(request, problem):
        found = _with_profile(found, fitted, bread, finite)
    return replace(found, term_tests=term_tests(problem, fitted, request.firth)) if request.term_tests else found


def _with_profile(found: Statistics, fitted: Estimate, bread: np.ndarray, finite: np.ndarray) -> Statistics:
    """Profile intervals for the `finite` parameters, and under Firth's correction their tests."""
    solution, likelihood = fitted.solution, fitted.objective.likelihood
    theta = likelihood.against_first(solution.theta)
    profile = Profile(fitted.objective, theta, solution.value[0], bread, fitted.aliasing.basis)
    places, ends = np.flatnonzero(finite), np.full((len(finite), 2), np.nan)
    ends[places] = profile.intervals(places, found.level)
    if lost := int(np.isnan(ends[places]).sum()):
        message = f"{lost} end(s) of the profile intervals could not be found, and are NaN. Use fewer terms."
        warn(message, ConvergenceWarning)
    found = replace(found, intervals=likelihood.of_contrasts(ends))
    if not found.firth:
        return found
    p_values = np.full(len(finite), np.nan)
    p_values[places] = chi_squared_tail(profile.statistics(places), 1)
    return replace(found, p_values=likelihood.of_contrasts(p_values))


def _with_kind_of_covariance(
    found: Statistics, problem: Problem, fitted: Estimate, request: Request, bread: np.ndarray
) -> tuple[Statistics, np.ndarray]:
    """And that covariance, of the solver's parameters."""
    objective, theta, count = fitted.objective, fitted.solution.theta, found.observations
    kind, cluster_counts = CovarianceKind(request.cov or "model"), []
    if "cluster" in problem.given:
        kind = CovarianceKind.HC0 if kind is CovarianceKind.MODEL else kind
        groupings = cluster_groupings(problem.tally)
        covariance = covariances.clustered(objective, theta, bread, groupings)
        cluster_counts = (groupings.max(1) + 1).tolist()
        _warn_of_few_clusters(min(cluster_counts))
    elif kind is not CovarianceKind.MODEL:
        covariance = covariances.robust(objective, theta, bread, kind)
    elif found.survey:
        kind = CovarianceKind.SURVEY
        covariance = covariances.robust(objective, theta, bread, kind) * count / (count - 1)
    else:
        covariance = bread
    if kind is CovarianceKind.HC1:
        spare = count - found.parameters if count > found.parameters else np.nan
        covariance = covariance * (count - 1 if cluster_counts else count) / spare
    return replace(found, covariance_kind=kind, cluster_counts=cluster_counts), covariance


def _warn_of_few_clusters(count: int) -> None:
    if count < FEW_CLUSTERS:
        warn(
            f"With only {count} clusters, clustered errors can be far too small. "
            "Use a finer grouping, or make the group a term of the model instead.",
            UserWarning,
        )
