"""The numbers that a summary shows."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..inference.fitted import Fitted
from ..inference.grouping import GroupKind
from ..inference.inflation import variance_inflation
from ..inference.thresholds import OrdinalStatistics
from .codings import has_odds_ratio

COUNT_DECIMALS = 6  # a count that was summed from shares of trials has rounding beyond these

Term = dict[str, Any]  # a row of the table: the term's name, its class if there are several, and numbers


class LikelihoodRatio(NamedTuple):
    statistic: float
    df: int
    p_value: float


def ratio_test(model: Fitted, drop_in_deviance: float, degrees: int) -> LikelihoodRatio:
    """Of `model` against one within it. A quasi fit's statistic is divided by the dispersion, and tested by F."""
    found = model.statistics
    statistic = drop_in_deviance / found.variance_scale if found.variance_scale else math.nan
    has_test = degrees and not math.isnan(statistic)
    p_value = float(found.distribution.joint_p_value(statistic, degrees)) if has_test else math.nan
    return LikelihoodRatio(statistic, degrees, p_value)


def _has_likelihood(model: Fitted) -> bool:
    """Proportions and quasi fits give the labels a mean and a variance, but no distribution."""
    return not (model.statistics.proportions or model.statistics.is_quasi)


def _has_variances(model: Fitted) -> bool:
    """Its null model has no groups, so differs from it by more than the terms."""
    return model.grouping is not None and model.grouping.kind is GroupKind.RANDOM


def is_maximum_likelihood(model: Fitted) -> bool:
    found = model.statistics
    return _has_likelihood(model) and not (model.is_shrunk or found.firth or found.survey)


def has_likelihood_tests(model: Fitted) -> bool:
    """They assume the model's own variance, up to a quasi fit's factor. Robust errors put that in doubt."""
    return model.statistics.is_quasi or (is_maximum_likelihood(model) and not model.statistics.has_sandwich)


def log_likelihood(model: Fitted) -> float:
    return model.statistics.log_likelihood if _has_likelihood(model) else math.nan


def residual_df(model: Fitted) -> float:
    """A shrunk coefficient takes less than a whole degree of freedom, so such a fit has no count. Nor have
    conditional and random-intercept models, whose rows are not independent."""
    found = model.statistics
    if model.is_shrunk or (model.grouping is not None and model.grouping.kind is not GroupKind.ABSORBED):
        return math.nan
    return found.residual_degrees if found.test_degrees is None else found.test_degrees


def events_and_trials(model: Fitted) -> tuple[float, float]:
    """Frequency weights count, but survey and class weights do not."""
    counts = model.statistics.class_counts
    if counts is None or model.statistics.proportions:
        return math.nan, math.nan
    events, trials = counts[1] if len(counts) == 2 else math.nan, sum(counts)
    return round(events, COUNT_DECIMALS), round(trials, COUNT_DECIMALS)


def inflation_by_term(model: Fitted) -> dict[str, float]:
    found, terms = model.statistics, model.encoding.terms
    if found.inflation is not None:
        return dict(zip(terms, found.inflation.tolist()))
    if found.centred_covariance is None or found.has_sandwich:
        return dict.fromkeys(terms, math.nan)
    return dict(zip(terms, variance_inflation(found, terms.values()).tolist()))


def _information_criterion(model: Fitted, cost: float) -> float:
    """-2 log-likelihood, plus `cost` for each parameter."""
    found = model.statistics
    return cost * found.parameters - 2 * found.log_likelihood if is_maximum_likelihood(model) else math.nan


def aic(model: Fitted) -> float:
    return _information_criterion(model, 2)


def bic(model: Fitted) -> float:
    return _information_criterion(model, math.log(model.statistics.observations))


def pseudo_r2(model: Fitted) -> float:
    """McFadden's."""
    if _has_variances(model):
        return math.nan
    found = model.statistics
    gain = found.null_deviance - found.deviance
    return gain / (gain - 2 * found.log_likelihood)


def tests_by_term(model: Fitted) -> dict[str, LikelihoodRatio]:
    return {name: ratio_test(model, value, int(df)) for name, (value, df) in model.statistics.term_tests.items()}


def tests_of_proportional_odds(model: Fitted) -> dict[str, LikelihoodRatio]:
    tests = model.statistics.proportional_odds if isinstance(model.statistics, OrdinalStatistics) else {}
    return {name: ratio_test(model, value, int(df)) for name, (value, df) in tests.items()}


def against_the_null(model: Fitted) -> LikelihoodRatio:
    found = model.statistics
    intercepts = len(model.classes) - 1 if model.encoding.intercept else 0
    of_groups = 0 if model.grouping is None else model.grouping.parameters
    has_test = has_likelihood_tests(model) and not _has_variances(model)
    gain = max(found.null_deviance - found.deviance, 0.0)
    return ratio_test(model, gain if has_test else math.nan, found.parameters - intercepts - of_groups)


def _errors(covariance: np.ndarray) -> np.ndarray:
    """With few clusters in one of two ways, a variance can come out negative, and is then unknown."""
    variances = covariance.diagonal()
    return np.sqrt(np.where(variances >= 0, variances, np.nan))


def _thresholds(model: Fitted) -> np.ndarray:
    """Infinite or NaN where separation leaves them so."""
    found, values = model.statistics, np.array(model.likelihood.thresholds)
    if not isinstance(found, OrdinalStatistics) or found.threshold_signs is None:
        return values
    return np.where(
        found.threshold_signs == 0, values, found.threshold_signs * np.where(found.threshold_signs, np.inf, 1)
    )


def _columns(model: Fitted) -> dict[str, np.ndarray]:
    """Each is (contrasts, table names)."""
    found = model.statistics
    estimate, covariance = np.where(found.free, model.contrasts, np.nan), found.covariance
    if found.signs is not None:
        estimate = np.where(found.signs, np.copysign(np.inf, found.signs), estimate)
    if found.undetermined is not None:
        estimate = np.where(found.undetermined, np.nan, estimate)
    estimate = found.for_table(estimate, _thresholds(model))
    error = np.full_like(estimate, np.nan) if covariance is None else _errors(covariance).reshape(estimate.shape)
    columns = found.distribution.columns(estimate, error, found.level)
    if found.intervals is not None:
        for side, end in enumerate(("ci_low", "ci_high")):
            columns[end] = found.for_table(found.intervals[..., side], columns[end])
    if found.p_values is not None:
        columns["p_value"] = found.p_values
    if model.likelihood.has_odds_ratios:
        with np.errstate(over="ignore"):
            ratios = np.exp(estimate)
        has_ratio = found.for_table(np.array(has_odds_ratio(model.encoding, bool(found.alpha))), False)
        columns["odds_ratio"] = np.where(has_ratio, ratios, np.nan)
    return columns


def table_rows(model: Fitted) -> list[Term]:
    columns, names = _columns(model), model.table_names
    labels = model.contrast_classes
    first = 0 if model.encoding.intercept else 1
    rows = []
    for index, label in enumerate(labels):
        which_class = {"class": label} if len(labels) > 1 else {}
        for place in range(first, len(names)):
            numbers = {key: float(values[index, place]) for key, values in columns.items()}
            rows.append({**which_class, "term": names[place], **numbers})
    return rows
