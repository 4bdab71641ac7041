"""A model's table and fit statistics."""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..inference.fitted import Fitted
from .codings import reference_levels
from .groups import variance_rows
from .measures import (
    LikelihoodRatio,
    Term,
    against_the_null,
    aic,
    bic,
    events_and_trials,
    inflation_by_term,
    log_likelihood,
    pseudo_r2,
    residual_df,
    table_rows,
    tests_by_term,
    tests_of_proportional_odds,
)
from .rendering import as_html, as_text
from .wording import page_for

if TYPE_CHECKING:
    import pandas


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
