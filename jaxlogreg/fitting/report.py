"""The statistics of a finished fit, computed while its rows are still at hand."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..data.problem import Problem
from ..data.tally import cluster_groupings
from ..inference import covariance as covariances
from ..inference.likelihood import Profile, value_without
from ..inference.statistics import Statistics, chi_squared_tail, normal_quantile
from ..runtime.errors import ConvergenceWarning, warn
from ..runtime.limits import MOST_COEFFICIENTS, MOST_COVARIANCE_SIDE, check_limit
from ..solvers import kernels
from ..solvers.aliasing import ROUNDING, Aliasing
from ..solvers.objective import Objective
from ..solvers.separation import against_first_class, identified
from .estimate import Estimate
from .penalty import Penalty
from .term_tests import term_tests

FEW_CLUSTERS = 10
MOST_PROFILED_TERMS = 20  # that Firth's correction profiles unasked: the cost grows as their number cubed
REMAINDER_SLACK = 100  # an aliased combination's entries are known to about its remainder, where pivots are near 1


class Request(NamedTuple):
    """The options that decide which statistics are computed."""

    alpha: float
    penalty: Penalty
    firth: bool = False
    cov: str | None = None
    intervals: str | None = None  # Wald, but profile for a small Firth fit
    level: float = 0.95
    term_tests: bool = False

    @property
    def shrunk(self) -> bool:
        return bool(self.alpha) or self.penalty.bounded


def is_survey(problem: Problem) -> bool:
    return "survey_weights" in problem.given or "class_weight" in problem.given


def check_request(request: Request, problem: Problem) -> None:
    """Refuse, before fitting, every combination that has no sound answer."""
    cov, clustered, binary = request.cov, "cluster" in problem.given, problem.logits == 1
    normal_quantile(request.level)
    if cov is not None and cov not in covariances.KINDS:
        raise ValueError(f'cov must be "model", "HC0", "HC1", "HC2", "HC3" or None; got {cov!r}.')
    if request.intervals not in ("wald", "profile", None):
        raise ValueError(f'intervals must be "wald", "profile" or None; got {request.intervals!r}.')
    by_likelihood = request.intervals == "profile" or request.term_tests
    sandwich = cov not in ("model", None) or clustered
    refusals = {
        "A penalised or bounded fit has no standard errors, intervals or tests. Use alpha=0 and no bounds, "
        "or jaxlogreg.bootstrap.": request.shrunk and (sandwich or by_likelihood),
        "Firth's correction is a penalty of its own. Use it with alpha=0 and no bounds.": request.firth
        and request.shrunk,
        "Firth's correction is for two classes. For more, use a small alpha.": request.firth and not binary,
        "Firth's correction has model-based errors only: it cannot go with robust or clustered errors, "
        "survey weights or class weights. Drop one or the other.": request.firth and (sandwich or is_survey(problem)),
        "Profile intervals and likelihood-ratio tests assume the model's own variance, so they cannot go with robust "
        "or clustered errors, survey weights or class weights. Use Wald intervals.": by_likelihood
        and (sandwich or is_survey(problem)),
        "cov=None skips the covariance that cluster, profile intervals and term tests need. Leave cov out.": cov is None
        and (clustered or by_likelihood),
        'HC2 and HC3 are for two classes and no clusters. Use "HC0" or "HC1".': cov in ("HC2", "HC3")
        and (clustered or not binary),
        "Clustered errors need at least two clusters. Check the cluster column.": clustered
        and cluster_groupings(problem.tally).max(1).min() < 1,
    }
    for message, applies in refusals.items():
        if applies:
            raise ValueError(message)
    size = problem.logits * (problem.encoding.width + 1)
    if request.firth or (cov is not None and not request.shrunk):
        remedy = "Use a penalty (alpha=1), or skip the standard errors with cov=None."
        check_limit(size, MOST_COVARIANCE_SIDE, "parameters in a covariance", remedy)
        check_limit(size * len(problem.tally.clusters), 5 * MOST_COEFFICIENTS, "cluster scores", "Use fewer columns.")


def statistics(problem: Problem, fitted: Estimate, request: Request) -> Statistics:
    objective, solution, separation, aliasing = fitted
    tally, classes, theta = problem.tally, objective.classes, solution.theta
    if request.firth:
        loss = objective.rows.sum(kernels.loss, objective.unflatten(theta), work=objective.work(1))[0][0]
    else:
        lasso = 0 if objective.kinks is None else objective.kinks.lasso
        loss = solution.value[0] - ((0.5 * objective.ridge * abs(theta) + lasso) * abs(theta)).sum()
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
        parameters=int(objective.free.sum()) * max(1, classes - 1),
        sweeps=solution.sweeps,
        alpha=request.alpha,
        l1_ratio=request.penalty.l1_ratio,
        bounded=request.penalty.bounded,
        firth=request.firth,
        survey=is_survey(problem),
        level=request.level,
        center=objective.rows.center,
        free=objective.free[0],
        signs=None if separation is None else _contrasts(separation.signs, classes),
        undetermined=None if separation is None else _contrasts(separation.undetermined, classes),
        aliased_combinations=combinations,
        aliased_tolerance=tolerance,
    )
    if request.cov is None or request.shrunk:
        return result
    return replace(result, **_uncertainty(problem, fitted, request, result))


def _aliased_combinations(aliasing: Aliasing, center: np.ndarray) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Scaled so that no training row leaves more than 1 of any, which lets one tolerance serve them all."""
    if not len(aliasing.columns):
        return None, None
    rounding = ROUNDING * (abs(aliasing.combinations[:, 1:]) @ abs(center))
    slack = np.maximum(aliasing.remainders + rounding, 1e-100)
    tolerance = REMAINDER_SLACK / np.where(aliasing.norms > 0, aliasing.norms, np.inf)
    tolerance[aliasing.columns] = 0  # an aliased column's own entry is exact
    tolerance[0] = 2
    return aliasing.combinations / slack[:, None], tolerance


def _wants_profile(request: Request, problem: Problem) -> bool:
    """Firth's correction is used on small or separated data, where Wald intervals mislead most."""
    if request.intervals is None:
        return request.firth and problem.encoding.width <= MOST_PROFILED_TERMS
    return request.intervals == "profile"


def _contrasts(values: np.ndarray, classes: int) -> np.ndarray:
    """A value for each parameter, without the first class's."""
    return values.reshape(classes, -1, *values.shape[1:])[classes > 1 :]


def _null_loss(problem: Problem) -> float:
    totals, width = problem.class_totals, problem.encoding.width
    if "offset" in problem.given:
        objective = Objective(problem.rows, problem.logits, 0 * problem.start(), problem.free)
        return float(value_without(objective, problem.start(), [list(range(width))])[0])
    return -float(
        totals @ np.log(totals / totals.sum() if problem.encoding.intercept else 0 * totals + 1 / len(totals))
    )


def _uncertainty(problem: Problem, fitted: Estimate, request: Request, basics: Statistics) -> dict[str, Any]:
    objective, solution, separation, aliasing = fitted
    classes, theta, basis = objective.classes, solution.theta, aliasing.basis
    among = identified(objective.free, classes).copy()
    finite = among.copy() if separation is None else among & (separation.signs == 0)
    if separation is not None:
        among[separation.pinned] = False
    bread = covariances.inverse_information(objective, theta, solution.hessian, among)
    kind, covariance = _chosen_covariance(problem, fitted, request.cov or "", bread, basics)
    first = (classes > 1) * objective.free.shape[1]
    found: dict[str, Any] = {"covariance_kind": kind, "centred_covariance": covariance[first:, first:]}
    if not basis.is_plain:
        root = covariances.plain_root(covariance[first:, first:], basis)
        found |= {"centred_covariance": root @ root.T, "covariance_root": root}

    if _wants_profile(request, problem):
        profile = Profile(objective, against_first_class(theta, classes), solution.value[0], bread, basis)
        places, ends = np.flatnonzero(finite), np.full((len(finite), 2), np.nan)
        ends[places] = profile.intervals(places, request.level)
        if lost := int(np.isnan(ends[places]).sum()):
            warn(
                f"{lost} end(s) of the profile intervals could not be found, and are NaN. Use fewer terms.",
                ConvergenceWarning,
            )
        found["intervals"] = _contrasts(ends, classes)
        if request.firth:
            p_values = np.full(len(finite), np.nan)
            p_values[places] = chi_squared_tail(profile.statistics(places), 1)
            found["p_values"] = _contrasts(p_values, classes)
    if request.term_tests:
        found["term_tests"] = term_tests(problem, fitted, request.firth)
    return found


def _chosen_covariance(
    problem: Problem, fitted: Estimate, kind: str, bread: np.ndarray, basics: Statistics
) -> tuple[str, np.ndarray]:
    objective, theta, count = fitted.objective, fitted.solution.theta, basics.observations
    spare = count - basics.parameters if count > basics.parameters else np.nan
    if "cluster" in problem.given:
        groupings = cluster_groupings(problem.tally)
        covariance = covariances.clustered(objective, theta, bread, groupings)
        counts = (groupings.max(1) + 1).tolist()
        if min(counts) < FEW_CLUSTERS:
            warn(
                f"With only {min(counts)} clusters, clustered errors can be far too small. "
                "Use a finer grouping, or make the group a term of the model instead.",
                UserWarning,
            )
        name = f"clustered, {' and '.join(f'{count:,}' for count in counts)} clusters"
        return (f"{name}, HC1", covariance * (count - 1) / spare) if kind == "HC1" else (name, covariance)
    if kind == "model" and not basics.survey:
        return "model-based", bread
    covariance = covariances.robust(objective, theta, bread, kind)
    if kind == "model":
        return "sandwich, for survey or class weights", covariance * count / (count - 1)
    return f"robust, {kind}", covariance * count / spare if kind == "HC1" else covariance
