"""A finished fit's covariance, profile intervals and tests."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..data.problem import Problem
from ..data.survey import strata_of
from ..data.tally import cluster_groupings
from ..inference import covariance as covariances
from ..inference.distributions import chi_squared_tail
from ..inference.inflation import variance_inflation
from ..inference.statistics import CovarianceKind, Statistics
from ..runtime.errors import ConvergenceWarning, warn
from .estimate import Estimate
from .request import Request

if TYPE_CHECKING:
    from .term_tests import Refit

FEW_CLUSTERS = 10  # with fewer, clustered errors are known to be much too small
MOST_PROFILED_TERMS = 20  # that Firth's correction profiles unasked: the cost grows as their number cubed


def with_uncertainty(
    found: Statistics, problem: Problem, fitted: Estimate, request: Request, refit: "Refit | None"
) -> Statistics:
    objective, solution, separation, _ = fitted
    among = problem.likelihood.identified(objective.free[0])
    finite = among.copy()
    if separation is not None:
        finite &= separation.signs == 0
        among[separation.pinned] = False
    bread = covariances.inverse_information(objective, solution.theta, solution.hessian, among)
    if found.has_sandwich:
        inflation = variance_inflation(_with_covariance(found, fitted, bread), problem.encoding.terms.values())
        found = _with_sandwich(replace(found, inflation=inflation), problem, fitted, bread)
    elif found.is_quasi:
        if found.dispersion is None:
            raise ValueError(
                'cov="quasi" needs more rows than parameters, to estimate the dispersion. Use fewer terms.'
            )
        found = _with_covariance(replace(found, test_degrees=found.residual_degrees), fitted, found.dispersion * bread)
    else:
        found = _with_covariance(found, fitted, bread)
    if _wants_profile(request, problem):
        found = _with_profile(found, fitted, bread, finite)
    if not request.term_tests:
        return found
    from .term_tests import term_tests

    if problem.likelihood.is_ordinal:
        from .proportional_odds import with_proportional_odds

        found = with_proportional_odds(found, problem, fitted)
    return replace(found, term_tests=term_tests(problem, fitted, request.firth, refit))


def _with_covariance(found: Statistics, fitted: Estimate, covariance: np.ndarray) -> Statistics:
    """From that of the solver's parameters."""
    objective, basis = fitted.objective, fitted.aliasing.basis
    first_contrast = objective.likelihood.redundant_logits * objective.free.shape[1]
    covariance = covariances.against_first(objective.likelihood, covariance)[first_contrast:, first_contrast:]
    as_reported = objective.likelihood.as_reported
    if basis.is_plain:
        return replace(found, centred_covariance=as_reported(as_reported(covariance).T).T)
    root = as_reported(covariances.plain_root(covariance, basis).T).T
    return replace(found, centred_covariance=root @ root.T, covariance_root=root)


def _with_sandwich(found: Statistics, problem: Problem, fitted: Estimate, bread: np.ndarray) -> Statistics:
    objective, theta, count, kind = fitted.objective, fitted.solution.theta, found.observations, found.covariance_kind
    assert kind is not None
    if "strata" in problem.given:
        strata = strata_of(problem.tally, "cluster" in problem.given)
        covariance = covariances.stratified(objective, theta, bread, strata)
        clusters = [int(strata.units)] if strata.has_clusters else []
        degrees = strata.degrees(int(found.free.sum()))
        found = replace(found, strata=len(strata.sizes), cluster_counts=clusters, test_degrees=degrees)
        if not degrees:
            message = "The design has no degrees of freedom left, so no p-values or intervals. Use fewer terms."
            warn(message, UserWarning)
    elif "cluster" in problem.given:
        groupings = cluster_groupings(problem.tally)
        covariance = covariances.clustered(objective, theta, bread, groupings)
        found = replace(found, cluster_counts=(groupings.max(1) + 1).tolist())
        _warn_of_few_clusters(min(found.cluster_counts))
    else:
        covariance = covariances.robust(objective, theta, bread, kind)
        if kind is CovarianceKind.SURVEY:
            covariance = covariance * count / (count - 1)
    if kind is CovarianceKind.HC1:
        spare = count - found.parameters if count > found.parameters else np.nan
        covariance = covariance * (count - 1 if found.cluster_counts else count) / spare
    return _with_covariance(found, fitted, covariance)


def _warn_of_few_clusters(count: int) -> None:
    if count < FEW_CLUSTERS:
        warn(
            f"With only {count} clusters, clustered errors can be far too small. "
            "Use a finer grouping, or make the group a term of the model instead.",
            UserWarning,
        )


def _wants_profile(request: Request, problem: Problem) -> bool:
    """Firth's correction is used on small or separated data, where Wald intervals mislead most."""
    if request.intervals is None:
        return request.firth and problem.encoding.width <= MOST_PROFILED_TERMS
    return request.intervals == "profile"


def _with_profile(found: Statistics, fitted: Estimate, bread: np.ndarray, finite: np.ndarray) -> Statistics:
    """Profile intervals for the `finite` parameters, and under Firth's correction their tests."""
    from ..inference.profiles import Profile

    solution, likelihood = fitted.solution, fitted.objective.likelihood
    theta, covariance = likelihood.against_first(solution.theta), covariances.against_first(likelihood, bread)
    profile = Profile(fitted.objective, theta, solution.value[0], covariance, fitted.aliasing.basis)
    if likelihood.is_ordinal:  # thresholds keep their Wald intervals, as in R's clm
        finite = np.append(False, (found.is_estimated & ~found.is_unbounded)[0, likelihood.classes - 1 :])
    places, ends = np.flatnonzero(finite), np.full((len(finite), 2), np.nan)
    ends[places] = profile.intervals(places, found.distribution.quantile(found.level) * found.variance_scale**0.5)
    if lost := int(np.isnan(ends[places]).sum()):
        message = f"{lost} end(s) of the profile intervals could not be found, and are NaN. Use fewer terms."
        warn(message, ConvergenceWarning)
    found = replace(found, intervals=likelihood.of_contrasts(ends))
    if not found.firth:
        return found
    p_values = np.full(len(finite), np.nan)
    p_values[places] = chi_squared_tail(profile.statistics(places), 1)
    return replace(found, p_values=likelihood.of_contrasts(p_values))
