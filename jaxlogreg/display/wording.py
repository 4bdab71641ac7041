"""What a summary says around its tables."""

import math
from collections.abc import Iterator

from ..data.named import Named
from ..data.policies import RARE_LEVEL
from ..inference.fitted import Fitted
from ..inference.statistics import CovarianceKind, Statistics
from ..runtime.errors import listed
from . import digits
from .codings import reference_levels
from .groups import MODEL_NAMES, about_groups, notes_on_groups, variance_tables
from .measures import (
    against_the_null,
    aic,
    bic,
    events_and_trials,
    log_likelihood,
    pseudo_r2,
    residual_df,
    table_rows,
    tests_of_proportional_odds,
)
from .rendering import Page
from .separation import finite_remedy, separation_details
from .tables import coefficient_tables, term_test_tables

MOST_ROWS = 300  # nobody reads a longer table, and `summary.table` has it all
MOST_LISTED = 20  # classes, or reference levels
# For each link: the model's name, and that of the scale of its coefficients.
LINK_WORDS = {
    "logit": ("logistic", "log-odds"),
    "probit": ("probit", "probit"),
    "cloglog": ("complementary log-log", "log hazard"),
}
ORDINAL_SCALES = {"log hazard": "minus the log hazard"}  # a class's hazard is that of going no higher


def page_for(model: Fitted, odds_ratios: bool = False) -> Page:
    """With `odds_ratios`, there is one table of coefficients, whose intervals are for the odds ratios."""
    terms = table_rows(model)
    tables = [
        *coefficient_tables(model, terms[:MOST_ROWS], odds_ratios),
        *variance_tables(model),
        *term_test_tables(model),
    ]
    return Page(list(_heading(model, odds_ratios)), tables, list(_footing(model, len(terms))))


def _heading(model: Fitted, odds_ratios: bool) -> Iterator[str]:
    found = model.statistics
    yield title(model)
    yield _rows(found)
    if model.grouping is not None:
        yield from about_groups(model.grouping)
    yield from _outcomes(model)
    yield from penalties(found)
    if found.covariance_kind is not None:
        intervals = "Wald" if found.intervals is None else "profile-likelihood"
        scale = " for the odds ratio" if odds_ratios and model.likelihood.has_odds_ratios else ""
        tests = "" if found.test_degrees is None else f"; t on {digits.count(found.test_degrees)} df"
        scale += " (Wald for thresholds)" if model.likelihood.is_ordinal and found.intervals is not None else ""
        yield f"Covariance: {covariance_name(found)}; {intervals} intervals{scale}{tests}"
    yield from references(model)
    yield from policies(model)


def penalties(found: Statistics) -> Iterator[str]:
    if found.alpha:
        chosen = "" if found.fold_losses is None else f", chosen by {len(found.fold_losses)}-fold cross-validation"
        columns = " on standardised columns" if found.standardized else ""
        yield f"Penalty: {_penalty_name(found.l1_ratio)}{columns}, alpha={found.alpha:g}{chosen}"
    if found.bounded:
        yield "Coefficients are held within bounds"
    if found.firth:
        tests = "" if found.p_values is None else "; penalised likelihood-ratio p-values"
        yield f"Penalty: Firth's correction{tests}"


def references(model: Fitted) -> Iterator[str]:
    if levels := reference_levels(model.encoding):
        yield "Reference levels: " + _some([f"{name} = {level!r}" for name, level in levels.items()])


def policies(model: Fitted) -> Iterator[str]:
    encoding = model.encoding
    if isinstance(encoding, Named):
        imputed = [
            f"{name} ({each.rows:,} rows, {'a level' if each.median is None else f'median {each.median:g}'})"
            for name, each in encoding.imputed.items()
            if each.rows
        ]
        if encoding.imputed:
            yield "Imputed: " + (_some(imputed) or "nothing in training, which had no gaps")
        pooled = {text: len(factor.pooled) for text, factor in encoding.factors.items() if factor.pooled}
        if pooled:
            yield f"Pooled as {RARE_LEVEL}: " + _some([f"{text} ({count:,} levels)" for text, count in pooled.items()])
    if encoding.unseen != "error":
        yield "Unseen levels: " + ("averaged over" if encoding.unseen == "average" else "no prediction")


def title(model: Fitted) -> str:
    found, (first, *others) = model.statistics, model.classes.tolist()
    name, scale = LINK_WORDS[model.likelihood.link_name]
    if model.likelihood.is_ordinal:
        name, scale = f"ordinal {name}", ORDINAL_SCALES.get(scale, scale)
        what = "a higher class, in " + _some([repr(each) for each in (first, *others)], " < ")
    elif len(others) > 1:
        name, what = f"multinomial {name}", f"each class against {first!r}"
    elif found.grouped:
        what = "success, from counts"
    elif found.proportions and [first, *others] == [0, 1]:
        what = "the expected proportion"
    else:
        what = f"{others[0]!r} against {first!r}"
    name = f"fractional {name}" if found.proportions else name
    name = name if model.grouping is None else f"{MODEL_NAMES[model.grouping.kind]} {name}"
    outcome = "" if model.outcome is None else f" of {model.outcome}"
    return f"{name.capitalize()} regression{outcome}: {scale} of {what}"


def _rows(found: Statistics) -> str:
    rows = f"Rows: {found.rows:,} used"
    if found.observations != found.rows:
        rows += f" (weighted count {found.observations:,.10g})"
    if found.weightless:
        rows += f", {found.weightless:,} of weight zero"
    if found.dropped:
        causes = ", ".join(f"{name}: {count:,}" for name, count in found.missing.items())
        rows += f", {found.dropped:,} dropped for missing values ({causes})"
    return rows


def _outcomes(model: Fitted) -> Iterator[str]:
    found, classes = model.statistics, model.classes.tolist()
    if found.class_counts is None:
        return
    unweighted = ", before weighting" if found.class_counts != found.class_totals else ""
    shares = [count / sum(found.class_counts) for count in found.class_counts]
    if len(classes) > 2:
        values = [f"{share:.4f}" for share in shares] if found.proportions else map(digits.count, found.class_counts)
        by_class = _some([f"{label!r} ({value})" for label, value in zip(classes, values)])
        yield f"{'Mean shares' if found.proportions else 'Classes'}{unweighted}: {by_class}"
    elif found.proportions:
        yield f"Mean proportion{unweighted}: {shares[1]:.4g}"
    else:
        events, trials = map(digits.count, events_and_trials(model))
        yield f"Events{unweighted}: {events} in {trials} trials ({100 * shares[1]:.3g}%)"


def _some(items: list[str], between: str = ", ") -> str:
    rest = f", and {len(items) - MOST_LISTED:,} more" if len(items) > MOST_LISTED else ""
    return between.join(items[:MOST_LISTED]) + rest


def _penalty_name(l1_ratio: float) -> str:
    if l1_ratio == 0:
        return "L2 (ridge)"
    return "L1 (lasso)" if l1_ratio == 1 else f"elastic net, l1_ratio={l1_ratio:g}"


def _footing(model: Fitted, terms: int) -> Iterator[str]:
    if terms > MOST_ROWS:
        yield f"{terms - MOST_ROWS:,} more rows are in summary.table (--json on the command line)."
    yield from _goodness_of_fit(model)
    if model.is_shrunk:
        yield "A penalised or bounded fit has no valid standard errors or p-values."
    if model.grouping is not None:
        yield from notes_on_groups(model, model.grouping)
    if unknown := [name for name, test in tests_of_proportional_odds(model).items() if math.isnan(test.statistic)]:
        yield (
            f"With thresholds of its own for {listed(unknown)}, the model could not be fitted, so there is no test. "
            "Merge rare classes or levels."
        )
    if model.aliased:
        within = " within groups" if model.grouping is not None and not model.encoding.intercept else ""
        yield f"Aliased{within}, so set aside: {listed(model.aliased)}."
    if model.separated:
        yield f"Separated, so unbounded: {listed(model.separated)}. For finite values, use {finite_remedy(model)}."
        yield from separation_details(model)
    elif not model.converged:
        yield "THE FIT DID NOT CONVERGE."


def _goodness_of_fit(model: Fitted) -> Iterator[str]:
    found, degrees = model.statistics, residual_df(model)
    if math.isnan(found.deviance):
        yield "This is one of many fits, which keep no deviance or errors. For those, refit it with init=."
        return
    on_degrees = "" if math.isnan(degrees) or found.strata else f" on {digits.count(degrees)} residual df"
    yield f"Deviance {found.deviance:,.2f}{on_degrees}; null deviance {found.null_deviance:,.2f}"
    if found.dispersion is not None:
        yield f"Dispersion {found.dispersion:.4g} (Pearson's){_use_of_dispersion(found, found.dispersion)}"
    kind = "Pseudo-log-likelihood" if found.survey else "Log-likelihood"
    criteria = {kind: log_likelihood(model), "AIC": aic(model), "BIC": bic(model)}
    if known := [f"{name} {value:,.2f}" for name, value in criteria.items() if not math.isnan(value)]:
        yield "; ".join(known)
    if not math.isnan(share := pseudo_r2(model)):
        yield f"McFadden's pseudo R-squared {share:.4f}"
    statistic, constraints, p_value = against_the_null(model)
    if not math.isnan(p_value):
        test = "Scaled likelihood-ratio test" if found.is_quasi else "Likelihood-ratio test"
        yield f"{test} against the null: {statistic:,.2f} on {constraints} df, p {digits.p_value(p_value)}"


def _use_of_dispersion(found: Statistics, dispersion: float) -> str:
    if found.is_quasi:
        return ", which scales the covariance"
    if found.has_sandwich:
        return ""
    is_too_large = dispersion > 1 + 2 * math.sqrt(2 / found.residual_degrees)  # by two of its standard errors
    return ', but these errors assume 1. Consider cov="quasi".' if is_too_large else "; these errors assume 1"


def covariance_name(found: Statistics) -> str | None:
    kind = found.covariance_kind
    counts = " and ".join(f"{count:,}" for count in found.cluster_counts)
    if found.strata:
        strata = f"{found.strata:,} strata" if found.strata > 1 else "1 stratum"
        return f"survey design, {strata}" + (f", {counts} clusters" if counts else "")
    if counts:
        return f"clustered, {counts} clusters" + (", HC1" if kind is CovarianceKind.HC1 else "")
    names = {
        None: None,
        CovarianceKind.MODEL: "model-based",
        CovarianceKind.QUASI: "quasi-binomial",
        CovarianceKind.SURVEY: "sandwich, for survey or class weights",
    }
    return names.get(kind, f"robust, {kind}")
