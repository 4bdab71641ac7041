"""Which statistics a fit is asked for, and the combinations that have no sound answer."""

from typing import NamedTuple

from ..data.problem import Problem
from ..data.tally import cluster_groupings
from ..inference.distributions import normal_quantile
from ..runtime.limits import MOST_COEFFICIENTS, MOST_COVARIANCE_SIDE, check_limit
from .regularisation import Regularisation

COVARIANCES = ("model", "HC0", "HC1", "HC2", "HC3")
MOST_CLUSTER_SCORES = 5 * MOST_COEFFICIENTS


class Request(NamedTuple):
    alpha: float
    regularisation: Regularisation
    firth: bool
    cov: str | None
    intervals: str | None  # by default Wald, but profile for a small Firth fit
    level: float
    term_tests: bool

    @property
    def shrunk(self) -> bool:
        return bool(self.alpha) or self.regularisation.bounded

    @property
    def needs_refits(self) -> bool:
        return self.firth or self.term_tests or self.intervals == "profile"


def is_survey(problem: Problem) -> bool:
    return "survey_weights" in problem.given or "class_weight" in problem.given


def check_request(request: Request, problem: Problem) -> None:
    """Refuse before fitting what could not be reported after it."""
    normal_quantile(request.level)
    if request.cov is not None and request.cov not in COVARIANCES:
        raise ValueError(f'cov must be "model", "HC0", "HC1", "HC2", "HC3" or None; got {request.cov!r}.')
    if request.intervals not in ("wald", "profile", None):
        raise ValueError(f'intervals must be "wald", "profile" or None; got {request.intervals!r}.')
    if conflict := _conflict(request, problem):
        raise ValueError(conflict)
    if request.firth or (request.cov is not None and not request.shrunk):
        size = problem.likelihood.logits * (problem.encoding.width + 1)
        remedy = "Use a penalty (alpha=1), or skip the standard errors with cov=None."
        check_limit(size, MOST_COVARIANCE_SIDE, "parameters in a covariance", remedy)
        check_limit(size * len(problem.tally.clusters), MOST_CLUSTER_SCORES, "cluster scores", "Use fewer columns.")


def _conflict(request: Request, problem: Problem) -> str | None:
    clustered, has_one_logit = "cluster" in problem.given, problem.likelihood.logits == 1
    by_likelihood = request.intervals == "profile" or request.term_tests
    asks_for_sandwich = request.cov not in ("model", None) or clustered
    doubts_variance = asks_for_sandwich or is_survey(problem)
    if request.shrunk and (asks_for_sandwich or by_likelihood):
        return (
            "A penalised or bounded fit has no standard errors, intervals or tests. Use alpha=0 and no bounds, "
            "or jaxlogreg.bootstrap."
        )
    if request.firth and request.shrunk:
        return "Firth's correction is a penalty of its own. Use it with alpha=0 and no bounds."
    if request.firth and not has_one_logit:
        return "Firth's correction is for two classes. For more, use a small alpha."
    if request.firth and doubts_variance:
        return (
            "Firth's correction has model-based errors only: it cannot go with robust or clustered errors, "
            "survey weights or class weights. Drop one or the other."
        )
    if by_likelihood and doubts_variance:
        return (
            "Profile intervals and likelihood-ratio tests assume the model's own variance, so they cannot go with "
            "robust or clustered errors, survey weights or class weights. Use Wald intervals."
        )
    if request.cov is None and (clustered or by_likelihood):
        return "cov=None skips the covariance that cluster, profile intervals and term tests need. Leave cov out."
    if request.cov in ("HC2", "HC3") and (clustered or not has_one_logit):
        return 'HC2 and HC3 are for two classes and no clusters. Use "HC0" or "HC1".'
    if clustered and cluster_groupings(problem.tally).max(1).min() < 1:
        return "Clustered errors need at least two clusters. Check the cluster column."
    return None
