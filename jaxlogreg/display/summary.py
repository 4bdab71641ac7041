"""A model's table and fit statistics, and the likelihood-ratio test of two models."""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..inference.fitted import Fitted
from ..inference.nesting import added_variances, is_nested
from .codings import reference_levels
from .groups import variance_rows
from .measures import (
    LikelihoodRatio,
    Term,
    against_the_null,
    aic,
    bic,
    events_and_trials,
    has_likelihood_tests,
    inflation_by_term,
    log_likelihood,
    pseudo_r2,
    ratio_test,
    residual_df,
    table_rows,
    tests_by_term,
    tests_of_proportional_odds,
)
from .rendering import as_html, as_text
from .wording import page_for

if TYPE_CHECKING:
    import pandas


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


class Summary:
    """Prints as a table, and renders as HTML in a notebook. A figure that has no meaning for this fit is NaN.

    Attributes:
        model: the fit that it describes. `model.summary()` makes one.
        rows, dropped: how many rows were used, and how many were left out for missing values.
        events, trials: how many of each, counting frequency weights but not survey or class weights.
        deviance, null_deviance, log_likelihood, aic, bic: as R's glm gives them.
        residual_df: the rows, with their frequency weights, less the parameters; with strata, the design's.
            The table's t tests, where it has them, are on these.
        dispersion: Pearson's, for counts, proportions and quasi fits.
        reference_levels: for each category that has one, the level that the others are compared with.
        pseudo_r2: McFadden's.
        lr_test: the likelihood-ratio test against the null model.

    Example:
        >>> frame = {"dose": [0, 0, 0, 0, 1, 1, 1, 1], "cured": [0, 0, 0, 1, 0, 1, 1, 1]}
        >>> summary = jl.fit_formula("cured ~ dose", frame).summary()
        >>> summary.rows, round(summary.aic, 2)
        (8, 13.0)
    """

    def __init__(self, model: Fitted) -> None:
        found = model.statistics
        self.model = model
        self.rows = found.rows
        self.dropped = found.dropped
        self.deviance = found.deviance
        self.null_deviance = found.null_deviance
        self.log_likelihood = log_likelihood(model)
        self.events, self.trials = events_and_trials(model)
        self.residual_df = residual_df(model)
        self.dispersion = math.nan if found.dispersion is None else found.dispersion
        self.reference_levels = reference_levels(model.encoding)
        self.aic = aic(model)
        self.bic = bic(model)
        self.pseudo_r2 = pseudo_r2(model)
        self.lr_test = against_the_null(model)

    @cached_property
    def terms(self) -> list[Term]:
        """The table's rows as plain dicts.

        Example:
            >>> frame = {"dose": [0, 0, 0, 0, 1, 1, 1, 1], "cured": [0, 0, 0, 1, 0, 1, 1, 1]}
            >>> summary = jl.fit_formula("cured ~ dose", frame).summary()
            >>> [(row["term"], round(row["estimate"], 2)) for row in summary.terms]
            [('Intercept', -1.1), ('dose', 2.2)]
        """
        return table_rows(self.model)

    @property
    def table(self) -> "pandas.DataFrame":
        """A row for each term, intercept or thresholds first; in a multinomial model, for each class and term.

        Only the logit link has `odds_ratio`, which is NaN for the intercept and for the bases of splines.

        Example:
            >>> frame = {"dose": [0, 0, 0, 0, 1, 1, 1, 1], "cured": [0, 0, 0, 1, 0, 1, 1, 1]}
            >>> summary = jl.fit_formula("cured ~ dose", frame).summary()
            >>> list(summary.table.columns)
            ['estimate', 'std_error', 'z', 'p_value', 'ci_low', 'ci_high', 'odds_ratio']
        """
        import pandas

        return pandas.DataFrame(self.terms).set_index(
            ["class", "term"] if self.model.likelihood.contrast_count > 1 else "term"
        )

    @property
    def odds_ratios(self) -> "pandas.DataFrame":
        """Each term's odds ratio, with its interval on that scale.

        Example:
            >>> frame = {"dose": [0, 0, 0, 0, 1, 1, 1, 1], "cured": [0, 0, 0, 1, 0, 1, 1, 1]}
            >>> summary = jl.fit_formula("cured ~ dose", frame).summary()
            >>> print(summary.odds_ratios.loc["dose", "odds_ratio"].round(2))
            9.0
        """
        if not self.model.likelihood.has_odds_ratios:
            raise ValueError(
                f"A {self.model.likelihood.link_name} model has no odds ratios. Use summary.table, or "
                "model.marginal_effects for changes in probability."
            )
        table = self.table[["odds_ratio", "ci_low", "ci_high", "p_value"]]
        has_ratio = table["odds_ratio"].notna().to_numpy()
        with np.errstate(over="ignore"):
            return table.assign(
                **{end: np.where(has_ratio, np.exp(table[end]), np.nan) for end in ("ci_low", "ci_high")}
            )

    @property
    def covariance(self) -> "pandas.DataFrame":
        """`model.covariance`, labelled as the table's rows are.

        Example:
            >>> frame = {"dose": [0, 0, 0, 0, 1, 1, 1, 1], "cured": [0, 0, 0, 1, 0, 1, 1, 1]}
            >>> summary = jl.fit_formula("cured ~ dose", frame).summary()
            >>> print(summary.covariance.loc["dose", "Intercept"].round(2))
            -1.33
        """
        import pandas

        covariance, encoding = self.model.covariance, self.model.encoding
        if covariance is None:
            raise ValueError("This model has no covariance: it is penalised or bounded, or was fitted with cov=None.")
        listed = np.resize([encoding.intercept] + [True] * encoding.width, len(covariance))
        labels = self.table.index
        return pandas.DataFrame(covariance[np.ix_(listed, listed)], labels, labels)

    @property
    def random(self) -> "pandas.DataFrame":
        """For each random factor: its `groups`, their `sd` with `ci_low` and `ci_high`, and the intraclass correlation.

        Example:
            >>> frame = {"ward": list("aabbcc"), "cured": [0, 1, 0, 1, 0, 1]}
            >>> list(jl.fit_formula("cured ~ (1 | ward)", frame).summary().random.columns)
            ['groups', 'sd', 'ci_low', 'ci_high', 'icc']
        """
        import pandas

        if not (rows := variance_rows(self.model)):
            raise ValueError("This model has no random intercepts. Fit with random=, or (1 | group) in a formula.")
        return pandas.DataFrame(rows).set_index("factor")

    @property
    def vif(self) -> "pandas.Series":
        """How much the other terms inflate each term's variance; generalised for a term of several columns.

        Example:
            >>> frame = {"dose": [0, 0, 0, 0, 1, 1, 1, 1], "cured": [0, 0, 0, 1, 0, 1, 1, 1]}
            >>> summary = jl.fit_formula("cured ~ dose", frame).summary()
            >>> summary.vif.round(6).to_dict()
            {'dose': 1.0}
        """
        import pandas

        return pandas.Series(inflation_by_term(self.model), name="vif", dtype=float).rename_axis("term")

    @property
    def term_tests(self) -> "pandas.DataFrame":
        """The likelihood-ratio test for dropping each whole term. It needs a fit with `term_tests=True`.

        Example:
            >>> frame = {"dose": [0, 0, 0, 0, 1, 1, 1, 1], "cured": [0, 0, 0, 1, 0, 1, 1, 1]}
            >>> summary = jl.fit_formula("cured ~ dose", frame, term_tests=True).summary()
            >>> print(summary.term_tests.loc["dose", "statistic"].round(2))
            2.09
        """
        import pandas

        if not self.tests_by_term:
            raise ValueError("Term tests need the training rows. Fit with term_tests=True.")
        return pandas.DataFrame(self.tests_by_term.values(), pandas.Index(self.tests_by_term, name="term"))

    @property
    def tests_by_term(self) -> dict[str, LikelihoodRatio]:
        """`term_tests` as a plain dict, which is empty unless the fit asked for them.

        Example:
            >>> frame = {"dose": [0, 0, 0, 0, 1, 1, 1, 1], "cured": [0, 0, 0, 1, 0, 1, 1, 1]}
            >>> summary = jl.fit_formula("cured ~ dose", frame, term_tests=True).summary()
            >>> summary.tests_by_term["dose"].df
            1
        """
        return tests_by_term(self.model)

    @property
    def proportional_odds(self) -> "pandas.DataFrame":
        """For each term of an ordinal fit with `term_tests=True`, the test that it acts alike at every threshold.

        Example:
            >>> frame = {"dose": [0, 0, 0, 0, 1, 1, 1, 1], "relief": [0, 0, 1, 2, 0, 1, 2, 2]}
            >>> summary = jl.fit_formula("relief ~ dose", frame, ordinal=True, term_tests=True).summary()
            >>> print(summary.proportional_odds.loc["dose", "df"])
            1
        """
        import pandas

        if not (tests := tests_of_proportional_odds(self.model)):
            raise ValueError("Tests of proportional odds need a model with terms, ordinal=True and term_tests=True.")
        return pandas.DataFrame(tests.values(), pandas.Index(tests, name="term"))

    def __repr__(self) -> str:
        return as_text(page_for(self.model))

    def _repr_html_(self) -> str:
        return as_html(page_for(self.model))
