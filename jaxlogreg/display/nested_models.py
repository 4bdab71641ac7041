"""`lr_test`: the likelihood-ratio test of two models."""

import numpy as np

from ..inference.fitted import Fitted
from ..inference.nesting import added_variances, is_nested
from .measures import LikelihoodRatio, has_likelihood_tests, ratio_test


def lr_test(smaller: Fitted, larger: Fitted) -> LikelihoodRatio:
    """The likelihood-ratio test of two nested, unpenalised models of the same rows.

    Args:
        smaller: the model with fewer terms.
        larger: one with all of those and more. The two may come in either order.

    Returns:
        The statistic, its degrees of freedom and the p-value. For two quasi fits, the statistic is divided by the
        larger's dispersion, and the p-value is from F. For one more random factor, it allows for the bound at 0.

    Example:
        >>> frame = {"dose": [0, 0, 0, 0, 1, 1, 1, 1], "cured": [0, 0, 0, 1, 0, 1, 1, 1]}
        >>> jl.lr_test(jl.fit_formula("cured ~ 1", frame), jl.fit_formula("cured ~ dose", frame))
        LikelihoodRatio(statistic=2.09..., df=1, p_value=0.14...)
    """
    inner, outer = sorted((smaller, larger), key=lambda each: each.statistics.parameters)
    small, large = inner.statistics, outer.statistics
    for model in (smaller, larger):
        if not has_likelihood_tests(model):
            raise ValueError(
                "A likelihood-ratio test needs plain maximum-likelihood fits: no penalty, bounds, survey weights, "
                "strata, proportions, robust errors or Firth's correction. Use the larger model's wald_test; "
                "for Firth, fit with term_tests=True."
            )
    if small.is_quasi != large.is_quasi:
        raise ValueError('Only one of the models has cov="quasi". Give both the same.')
    variances = added_variances(inner, outer)
    if small.rows != large.rows:
        raise ValueError(
            f"The models were fitted to different rows ({small.rows:,} and {large.rows:,} rows). "
            "Drop the rows that either model lacks a value for, then fit both."
        )
    totals = [sorted(each.class_totals) for each in (small, large)]
    if len(totals[0]) != len(totals[1]) or not np.allclose(totals[0], totals[1], 1e-12):
        raise ValueError("The models have different outcomes, weights or rows. Fit both to the same.")
    if inner.likelihood.is_ordinal != outer.likelihood.is_ordinal:
        raise ValueError("Only one of the models is ordinal, so they are not nested. Compare their AIC instead.")
    if inner.likelihood.is_ordinal and inner.classes.tolist() != outer.classes.tolist():
        raise ValueError("The models order their classes differently. Give both the same ordinal=.")
    if inner.likelihood.link_name != outer.likelihood.link_name or not _offsets_agree(inner, outer):
        raise ValueError(
            "The models have different offsets or links, so are not nested. Give both the same, "
            "or make the offset's column a term of the larger."
        )
    fits_better = small.parameters < large.parameters and large.deviance <= small.deviance * (1 + 1e-8)
    if not (fits_better and is_nested(inner.encoding, outer.encoding)):
        raise ValueError("The models are not nested. The larger needs every term of the smaller, and more.")
    test = ratio_test(outer, max(small.deviance - large.deviance, 0.0), large.parameters - small.parameters)
    if variances != 1 or not test.statistic:
        return test
    # A variance that is truly 0 is estimated at that bound half of the time, and then adds no degree of freedom.
    at_the_bound = ratio_test(outer, test.statistic, test.df - 1).p_value if test.df > 1 else 0.0
    return test._replace(p_value=(test.p_value + at_the_bound) / 2)


def _offsets_agree(inner: Fitted, outer: Fitted) -> bool:
    """They are the same, or the larger model has a term for each. Only the null deviance shows an offset's values."""
    offsets = inner.per_row.get("offset"), outer.per_row.get("offset")
    if all(each is None or each in outer.names for each in offsets):
        return True
    if inner.encoding.intercept != outer.encoding.intercept:
        return offsets[0] == offsets[1]
    return bool(np.isclose(inner.statistics.null_deviance, outer.statistics.null_deviance, rtol=1e-9, atol=0))
