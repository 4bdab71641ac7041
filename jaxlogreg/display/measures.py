"""The numbers that a summary shows."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..inference.distributions import chi_squared_tail, wald_columns
from ..inference.fitted import Fitted

Term = dict[str, Any]  # a row of the table: the term's name, its class if there are several, and numbers


class LikelihoodRatio(NamedTuple):
    statistic: float
    df: int
    p_value: float


def ratio_test(statistic: float, degrees: int) -> LikelihoodRatio:
    return LikelihoodRatio(statistic, degrees, float(chi_squared_tail(statistic, degrees)) if degrees else math.nan)


def is_maximum_likelihood(model: Fitted) -> bool:
    found = model.statistics
    return not (found.alpha or found.bounded or found.firth or found.survey)


def has_likelihood_tests(model: Fitted) -> bool:
    """They assume the model's own variance, which robust errors put in doubt."""
    return is_maximum_likelihood(model) and not model.statistics.has_sandwich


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
    found = model.statistics
    gain = found.null_deviance - found.deviance
    return gain / (gain - 2 * found.log_likelihood)


def tests_by_term(model: Fitted) -> dict[str, LikelihoodRatio]:
    return {name: ratio_test(value, int(df)) for name, (value, df) in model.statistics.term_tests.items()}


def against_the_null(model: Fitted) -> LikelihoodRatio:
    found = model.statistics
    intercepts = len(model.classes) - 1 if model.encoding.intercept else 0
    gain = max(found.null_deviance - found.deviance, 0.0)
    return ratio_test(gain if has_likelihood_tests(model) else math.nan, found.parameters - intercepts)


def _errors(covariance: np.ndarray) -> np.ndarray:
    """With few clusters in one of two ways, a variance can come out negative, and is then unknown."""
    variances = covariance.diagonal()
    return np.sqrt(np.where(variances >= 0, variances, np.nan))


def _columns(model: Fitted) -> dict[str, np.ndarray]:
    """Each is (classes - 1, 1 + columns)."""
    found = model.statistics
    estimate, covariance = np.where(found.free, model.contrasts, np.nan), found.covariance
    if found.signs is not None:
        estimate = np.where(found.signs, np.copysign(np.inf, found.signs), estimate)
    if found.undetermined is not None:
        estimate = np.where(found.undetermined, np.nan, estimate)
    error = np.full_like(estimate, np.nan) if covariance is None else _errors(covariance).reshape(estimate.shape)
    columns = wald_columns(estimate, error, found.level)
    if found.intervals is not None:
        columns["ci_low"], columns["ci_high"] = np.moveaxis(found.intervals, -1, 0)
    if found.p_values is not None:
        columns["p_value"] = found.p_values
    with np.errstate(over="ignore"):
        columns["odds_ratio"] = np.exp(estimate)
    return columns


def table_rows(model: Fitted) -> list[Term]:
    columns, names = _columns(model), ["Intercept", *model.names]
    labels = model.classes[1:].tolist()
    first = 0 if model.encoding.intercept else 1
    rows = []
    for index, label in enumerate(labels):
        which_class = {"class": label} if len(labels) > 1 else {}
        for place in range(first, len(names)):
            numbers = {key: float(values[index, place]) for key, values in columns.items()}
            rows.append({**which_class, "term": names[place], **numbers})
    return rows
