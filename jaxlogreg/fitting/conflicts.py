"""The options that cannot go together, in one table."""

from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import NamedTuple


class Feature(StrEnum):
    """Something that a fit is asked for, as a message names it."""

    PENALTY = "a penalty (alpha)"
    SEARCH = 'alpha="cv"'
    IMPUTATION = 'missing="impute"'
    BOUNDS = "bounds"
    FIRTH = "Firth's correction"
    MANY_CLASSES = "more than two classes"
    ORDINAL = "ordered classes (ordinal)"
    REFERENCE = "a reference class"
    PROPORTIONS = "proportions"
    TRIALS = "trials"
    SURVEY_WEIGHTS = "survey weights"
    CLASS_WEIGHTS = "class weights"
    CLUSTERS = "clustered errors"
    SEVERAL_CLUSTERINGS = "clusters in several ways"
    STRATA = "strata"
    ROBUST = "robust errors (HC0 to HC3)"
    LEVERAGE = "HC2 and HC3"
    QUASI = 'cov="quasi"'
    NO_COVARIANCE = "cov=None"
    PROFILE = "profile intervals"
    TERM_TESTS = "likelihood-ratio tests (term_tests)"
    OTHER_LINK = "a link other than the logit"
    CONDITIONAL = "a conditional likelihood"
    ABSORBED = "absorbed effects"
    RANDOM = "random intercepts"
    STREAM = "streamed rows"
    PROCESSES = "distributed=True"
    DEVICE = "a JAX device"


class Conflict(NamedTuple):
    """None of `these` can go with any of `those`."""

    these: Sequence[Feature]
    those: Sequence[Feature]
    why: str  # and what to do instead


SHRUNK = (Feature.PENALTY, Feature.BOUNDS)
BY_LIKELIHOOD = (Feature.PROFILE, Feature.TERM_TESTS)
ASKS_FOR_SANDWICH = (Feature.ROBUST, Feature.CLUSTERS, Feature.STRATA)
UNEQUAL_WEIGHTS = (Feature.SURVEY_WEIGHTS, Feature.CLASS_WEIGHTS)
HAS_SANDWICH = (*ASKS_FOR_SANDWICH, *UNEQUAL_WEIGHTS)
IN_GROUPS = (Feature.CONDITIONAL, Feature.ABSORBED, Feature.RANDOM)

CONFLICTS = (
    Conflict([Feature.SEARCH], IN_GROUPS, "Give alpha a value, or make the factor a term of the model."),
    Conflict(
        [Feature.SEARCH],
        [Feature.STREAM, Feature.PROCESSES],
        "The folds need all rows in one process's memory. Choose alpha on a sample, and give it as a value.",
    ),
    Conflict([Feature.SEARCH], [Feature.SEVERAL_CLUSTERINGS], "Give as cluster the one column to keep whole."),
    Conflict(
        [Feature.IMPUTATION],
        [Feature.STREAM, Feature.PROCESSES],
        "A median needs all rows in one process's memory. Fill the gaps as the rows are read.",
    ),
    Conflict(
        [Feature.ORDINAL],
        [Feature.PROPORTIONS, Feature.TRIALS],
        "Each row needs one class. Give each class a row, with its count or share as the weight.",
    ),
    Conflict([Feature.ORDINAL], IN_GROUPS, "Make the factor a term of the model, or give it as cluster."),
    Conflict([Feature.ORDINAL], [Feature.REFERENCE], "Their order decides what is compared. Leave reference out."),
    Conflict([Feature.ORDINAL], [Feature.FIRTH], "It is for the binary model. For finite values, use a small alpha."),
    Conflict([Feature.ORDINAL], [Feature.LEVERAGE, Feature.QUASI], 'For robust errors, use cov="HC0" or "HC1".'),
    Conflict(
        [Feature.CONDITIONAL],
        [Feature.ABSORBED, Feature.RANDOM],
        "Keep the strata, and make the other factor a term of the model.",
    ),
    Conflict(
        [Feature.ABSORBED], [Feature.RANDOM], "Keep the random ones, and make the other factor a term of the model."
    ),
    Conflict(
        IN_GROUPS,
        [Feature.STREAM, Feature.PROCESSES, Feature.DEVICE],
        "Such a model is fitted on the CPU, with its rows in memory. Pass them to fit as a NumPy array or a frame.",
    ),
    Conflict(
        IN_GROUPS,
        [Feature.MANY_CLASSES],
        "Such a model is for two classes. For a choice among several, give each option a row, and use conditional.",
    ),
    Conflict(IN_GROUPS, [Feature.FIRTH], "For finite estimates from separated data, use a small alpha."),
    Conflict(IN_GROUPS, [Feature.CLASS_WEIGHTS, Feature.STRATA], "Leave that out, or fit without the groups."),
    Conflict(
        [Feature.CONDITIONAL],
        [Feature.OTHER_LINK, Feature.TRIALS, Feature.PROPORTIONS, Feature.QUASI],
        "It exists only for the logit link and a single outcome in each row. Use absorb, or give each trial a row.",
    ),
    Conflict(
        [Feature.CONDITIONAL],
        [Feature.ROBUST, Feature.SURVEY_WEIGHTS],
        "A stratum's rows are not independent. Give the strata's column as cluster, and any weights as weights.",
    ),
    Conflict([Feature.ABSORBED], [Feature.LEVERAGE], 'Use "HC0", "HC1" or cluster.'),
    Conflict(
        [Feature.RANDOM],
        [*HAS_SANDWICH, Feature.QUASI, Feature.PROPORTIONS],
        "They have model-based errors only, which already allow for the groups. Drop one or the other.",
    ),
    Conflict(
        [Feature.RANDOM], [Feature.PROFILE], "Use Wald intervals, and term_tests=True for likelihood-ratio tests."
    ),
    Conflict(
        [Feature.PROPORTIONS],
        [Feature.TRIALS],
        "With trials, y counts successes. Multiply the shares by the trials, and leave proportions out.",
    ),
    Conflict(
        [Feature.PROPORTIONS],
        [Feature.CLASS_WEIGHTS],
        "A row of shares has no one class. Weight the rows themselves instead.",
    ),
    Conflict(
        SHRUNK,
        [*ASKS_FOR_SANDWICH, Feature.QUASI, *BY_LIKELIHOOD],
        "A penalised or bounded fit has no standard errors, intervals or tests. Use alpha=0 and no bounds, "
        "or jaxlogreg.bootstrap.",
    ),
    Conflict([Feature.FIRTH], SHRUNK, "It is a penalty of its own. Use it with alpha=0 and no bounds."),
    Conflict([Feature.FIRTH], [Feature.MANY_CLASSES], "It is for two classes. For more, use a small alpha."),
    Conflict(
        [Feature.FIRTH],
        [*HAS_SANDWICH, Feature.QUASI, Feature.PROPORTIONS],
        "It assumes the binomial variance, and has model-based errors only. Drop one or the other.",
    ),
    Conflict(
        [Feature.QUASI],
        HAS_SANDWICH,
        "Those bring sandwich errors, which already allow for overdispersion. Leave cov out.",
    ),
    Conflict([Feature.QUASI], [Feature.MANY_CLASSES], 'It scales a binomial variance. Use cov="HC0".'),
    Conflict(
        BY_LIKELIHOOD,
        HAS_SANDWICH,
        "They assume the model's own variance. Use Wald intervals, and model.wald_test for a whole term.",
    ),
    Conflict(
        [Feature.NO_COVARIANCE],
        [Feature.CLUSTERS, Feature.STRATA, *BY_LIKELIHOOD],
        "cov=None skips the covariance that they need. Leave cov out.",
    ),
    Conflict([Feature.STRATA], [Feature.ROBUST], "The survey's design decides the covariance. Leave cov out."),
    Conflict(
        [Feature.STRATA],
        [Feature.SEVERAL_CLUSTERINGS],
        "Give as cluster the one column that holds the primary sampling units.",
    ),
    Conflict(
        [Feature.LEVERAGE],
        [Feature.CLUSTERS, Feature.MANY_CLASSES],
        'HC2 and HC3 are for two classes and no clusters. Use "HC0" or "HC1".',
    ),
)
# A quasi fit gives proportions a variance, so these hold only without one.
CONFLICTS_UNLESS_QUASI = (
    Conflict(
        BY_LIKELIHOOD,
        [Feature.PROPORTIONS],
        'Proportions have no likelihood. Use Wald intervals and model.wald_test, or for two classes cov="quasi".',
    ),
)


def refuse_conflicts(features: Collection[Feature]) -> None:
    if len(features) < 2:  # as in most fits, which a walk through the table would slow by 2%
        return
    for these, those, why in CONFLICTS if Feature.QUASI in features else CONFLICTS + CONFLICTS_UNLESS_QUASI:
        pair = [next((each for each in side if each in features), None) for side in (these, those)]
        if all(pair):
            raise ValueError(f"A fit cannot have both {pair[0]} and {pair[1]}. {why}")
