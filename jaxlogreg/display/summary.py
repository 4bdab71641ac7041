"""A model's table and fit statistics, and the likelihood-ratio test of two models."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..inference.nesting import is_nested
from ..inference.statistics import chi_squared_tail, wald_columns
from . import rendering

if TYPE_CHECKING:
    import pandas

    from ..model.model import Model


class LikelihoodRatio(NamedTuple):
    statistic: float
    df: int
    p_value: float


def _test(statistic: float, degrees: int) -> LikelihoodRatio:
    return LikelihoodRatio(statistic, degrees, float(chi_squared_tail(statistic, degrees)) if degrees else math.nan)


def _is_maximum_likelihood(model: "Model") -> bool:
    found = model.statistics
    return not (found.alpha or found.bounded or found.firth or found.survey)


def lr_test(smaller: "Model", larger: "Model") -> LikelihoodRatio:
    """The likelihood-ratio test of two nested, unpenalised models of the same rows."""
    small, large = sorted((smaller.statistics, larger.statistics), key=lambda each: each.parameters)
    for model in (smaller, larger):
        if not _is_maximum_likelihood(model) or model.statistics.covariance_kind not in (None, "model-based"):
            raise ValueError(
                "A likelihood-ratio test needs plain maximum-likelihood fits: no penalty, bounds, survey weights, "
                "robust errors or Firth's correction. For Firth, fit with term_tests=True."
            )
    if small.rows != large.rows:
        raise ValueError(
            f"The models were fitted to different rows ({small.rows:,} and {large.rows:,} rows). "
            "Drop the rows that either model lacks a value for, then fit both."
        )
    totals = [sorted(each.class_totals) for each in (small, large)]
    if len(totals[0]) != len(totals[1]) or not np.allclose(totals[0], totals[1], 1e-12):
        raise ValueError("The models have different outcomes, weights or rows. Fit both to the same.")
    inner, outer = (each.encoding for each in sorted((smaller, larger), key=lambda each: each.statistics.parameters))
    fits_better = small.parameters < large.parameters and large.deviance <= small.deviance * (1 + 1e-8)
    if not (fits_better and is_nested(inner, outer)):
        raise ValueError("The models are not nested. The larger needs every term of the smaller, and more.")
    return _test(max(small.deviance - large.deviance, 0.0), large.parameters - small.parameters)


def _errors(covariance: np.ndarray) -> np.ndarray:
    """With few clusters in one of two ways, a variance can come out negative, and is then unknown."""
    variances = covariance.diagonal()
    return np.sqrt(np.where(variances >= 0, variances, np.nan))


class Summary:
    """Prints as a table, and renders as HTML in a notebook. A figure that has no meaning for this fit is NaN."""

    def __init__(self, model: "Model") -> None:
        found, self.model = model.statistics, model
        self.rows, self.dropped = found.rows, found.dropped
        self.deviance, self.null_deviance, self.log_likelihood = (
            found.deviance,
            found.null_deviance,
            found.log_likelihood,
        )
        penalty_free = 1.0 if _is_maximum_likelihood(model) else math.nan
        self.aic = (2 * found.parameters - 2 * found.log_likelihood) * penalty_free
        self.bic = (math.log(found.observations) * found.parameters - 2 * found.log_likelihood) * penalty_free
        gain = found.null_deviance - found.deviance
        self.pseudo_r2 = gain / (gain - 2 * found.log_likelihood)  # McFadden's
        degrees = found.parameters - model.encoding.intercept * (len(model.classes) - 1)
        testable = penalty_free if found.covariance_kind in (None, "model-based") else math.nan
        self.lr_test = _test(max(gain, 0.0) * testable, degrees)

    @cached_property
    def terms(self) -> list[dict[str, Any]]:
        """The table's rows as plain dicts."""
        model, found = self.model, self.model.statistics
        estimate, covariance = np.where(found.free, model.contrasts, np.nan), found.covariance
        if found.signs is not None:
            estimate = np.where(found.signs, np.copysign(np.inf, found.signs), estimate)
        if found.undetermined is not None:
            estimate = np.where(found.undetermined, np.nan, estimate)
        error = estimate * np.nan if covariance is None else _errors(covariance).reshape(estimate.shape)
        columns = wald_columns(estimate, error, found.level)
        if found.intervals is not None:
            columns["ci_low"], columns["ci_high"] = np.moveaxis(found.intervals, -1, 0)
        if found.p_values is not None:
            columns["p_value"] = found.p_values
        with np.errstate(over="ignore"):
            columns["odds_ratio"] = np.exp(estimate)
        names, first = ["Intercept", *model.names], int(not model.encoding.intercept)
        return [
            ({"class": label} if len(estimate) > 1 else {})
            | {"term": names[place]}
            | {key: float(values[index, place]) for key, values in columns.items()}
            for index, label in enumerate(model.classes[1:].tolist())
            for place in range(first, len(names))
        ]

    @property
    def table(self) -> "pandas.DataFrame":
        """A row for each term, intercept first; with more than two classes, for each class and term."""
        import pandas

        return pandas.DataFrame(self.terms).set_index(["class", "term"] if len(self.model.classes) > 2 else "term")

    @property
    def odds_ratios(self) -> "pandas.DataFrame":
        """Each term's odds ratio, with its interval on that scale."""
        table = self.table
        with np.errstate(over="ignore"):
            return table[["odds_ratio"]].join(np.exp(table[["ci_low", "ci_high"]])).assign(p_value=table["p_value"])

    @property
    def term_tests(self) -> "pandas.DataFrame":
        """The likelihood-ratio test for dropping each whole term."""
        import pandas

        if not self.tests_by_term:
            raise ValueError("Term tests need the training rows. Fit with term_tests=True.")
        return pandas.DataFrame(self.tests_by_term.values(), pandas.Index(self.tests_by_term, name="term"))

    @property
    def tests_by_term(self) -> dict[str, LikelihoodRatio]:
        return {name: _test(value, int(df)) for name, (value, df) in self.model.statistics.term_tests.items()}

    def __repr__(self) -> str:
        return rendering.as_text(self)

    def _repr_html_(self) -> str:
        return rendering.as_html(self)
