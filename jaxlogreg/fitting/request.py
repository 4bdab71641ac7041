"""Which statistics a fit is asked for, and the checks that it can give them."""

from typing import TYPE_CHECKING, NamedTuple

from ..data.problem import Problem
from ..data.survey import strata_of
from ..data.tally import cluster_groupings
from ..inference.distributions import check_level
from ..runtime.limits import MOST_COEFFICIENTS, MOST_COVARIANCE_SIDE, check_limit
from .conflicts import Feature, refuse_conflicts
from .options import Options
from .regularisation import Regularisation

if TYPE_CHECKING:
    from .cross_validation import Search

SANDWICHES = ("HC0", "HC1", "HC2", "HC3")
GROUP_FEATURES = {"conditional": Feature.CONDITIONAL, "absorb": Feature.ABSORBED, "random": Feature.RANDOM}  # by option
MOST_CLUSTER_SCORES = 5 * MOST_COEFFICIENTS


class Request(NamedTuple):
    alpha: float
    regularisation: Regularisation
    firth: bool
    cov: str | None
    intervals: str | None  # by default Wald, but profile for a small Firth fit
    level: float
    term_tests: bool
    groups: str | None = None  # the option that gave them
    search: "Search | None" = None  # that chose alpha

    @classmethod
    def of(cls, options: Options, problem: Problem, alpha: float) -> "Request":
        regularisation = options.regularisation(problem, penalised=alpha > 0)
        return cls(
            alpha, regularisation, options.firth, options.cov, options.intervals, options.level, options.term_tests
        )

    @property
    def shrunk(self) -> bool:
        return bool(self.alpha) or self.regularisation.bounded


def is_survey(problem: Problem) -> bool:
    return any(role in problem.given for role in ("survey_weights", "class_weight", "strata"))


def check_request(request: Request, problem: Problem) -> None:
    """Refuse before fitting what could not be reported after it."""
    check_level(request.level)
    if request.cov not in ("model", "quasi", *SANDWICHES, None):
        raise ValueError(f'cov must be "model", "quasi", "HC0", "HC1", "HC2", "HC3" or None; got {request.cov!r}.')
    if request.intervals not in ("wald", "profile", None):
        raise ValueError(f'intervals must be "wald", "profile" or None; got {request.intervals!r}.')
    refuse_conflicts(features_of(request, problem))
    if "strata" in problem.given:
        strata_of(problem.tally, "cluster" in problem.given)
    elif "cluster" in problem.given and cluster_groupings(problem.tally).max(1).min() < 1:
        raise ValueError("Clustered errors need at least two clusters. Check the cluster column.")
    if request.groups:
        check_limit(problem.encoding.width + 1, MOST_COVARIANCE_SIDE, "columns beside groups", "Use fewer.")
    if request.firth or (request.cov is not None and not request.shrunk):
        size = problem.likelihood.logits * problem.free.size
        remedy = "Use a penalty (alpha=1), or skip the standard errors with cov=None."
        check_limit(size, MOST_COVARIANCE_SIDE, "parameters in a covariance", remedy)
        check_limit(size * len(problem.tally.clusters), MOST_CLUSTER_SCORES, "cluster scores", "Use fewer columns.")


def request_of_batch(options: Options, problem: Problem) -> Request:
    """For many fits to the same rows. They have no errors, so any clusters serve only to be resampled."""
    request = Request.of(options, problem, options.checked_alpha())
    check_level(request.level)
    features = features_of(request, problem) - {Feature.CLUSTERS}
    refuse_conflicts(features if options.class_weight is None else features | {Feature.CLASS_WEIGHTS})
    if request.firth:
        check_limit(problem.free.size, MOST_COVARIANCE_SIDE, "parameters under Firth's correction", "Use a penalty.")
    return request._replace(cov=None)


def features_of(request: Request, problem: Problem) -> set[Feature]:
    holds = {
        Feature.PENALTY: request.alpha > 0,
        Feature.BOUNDS: request.regularisation.bounded,
        Feature.FIRTH: request.firth,
        Feature.MANY_CLASSES: problem.likelihood.classes > 2,
        Feature.ORDINAL: problem.likelihood.is_ordinal,
        Feature.PROPORTIONS: problem.proportions,
        Feature.TRIALS: "trials" in problem.given,
        Feature.SURVEY_WEIGHTS: "survey_weights" in problem.given,
        Feature.CLASS_WEIGHTS: "class_weight" in problem.given,
        Feature.CLUSTERS: "cluster" in problem.given,
        Feature.SEVERAL_CLUSTERINGS: problem.tally.clusters_are_crossed,
        Feature.STRATA: "strata" in problem.given,
        Feature.ROBUST: request.cov in SANDWICHES,
        Feature.LEVERAGE: request.cov in ("HC2", "HC3"),
        Feature.QUASI: request.cov == "quasi",
        Feature.NO_COVARIANCE: request.cov is None,
        Feature.PROFILE: request.intervals == "profile",
        Feature.TERM_TESTS: request.term_tests,
        Feature.OTHER_LINK: problem.likelihood.link_name != "logit",
    }
    holds |= {feature: request.groups == option for option, feature in GROUP_FEATURES.items()}
    return {feature for feature, is_asked_for in holds.items() if is_asked_for}
