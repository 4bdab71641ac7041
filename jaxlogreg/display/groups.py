"""What a summary says of a model's groups."""

import math
from collections.abc import Iterator

from ..inference.fitted import Fitted
from ..inference.grouping import Grouping, GroupKind
from ..likelihoods import Binary
from . import digits
from .measures import Term
from .rendering import Table

FEW_ROWS = 30  # in an absorbed level. The estimates are too large by about 1 / rows, which is then over 3%
MODEL_NAMES = {
    GroupKind.CONDITIONAL: "conditional",
    GroupKind.ABSORBED: "fixed-effects",
    GroupKind.RANDOM: "random-intercept",
}


def variance_rows(model: Fitted) -> list[Term]:
    """For each random factor. The intraclass correlation is its share of the variance on the latent scale."""
    grouping = model.grouping
    if grouping is None or grouping.kind is not GroupKind.RANDOM:
        return []
    assert isinstance(model.likelihood, Binary)
    total = grouping.variance + model.likelihood.link.latent_variance
    return [
        {
            "factor": factor.name,
            "groups": factor.used,
            "sd": factor.sd,
            **dict(zip(("ci_low", "ci_high"), factor.sd_interval or (math.nan, math.nan))),
            "icc": factor.variance / total,
        }
        for factor in grouping.factors
    ]


def variance_tables(model: Fitted) -> Iterator[Table]:
    if rows := variance_rows(model):
        ends = digits.interval_ends(model.statistics.level)
        keys = ("sd", "ci_low", "ci_high", "icc")
        cells = [[row["factor"], f"{row['groups']:,}", *(digits.number(row[key], 4) for key in keys)] for row in rows]
        yield Table("Random intercepts", ["", "Groups", "Std dev", *ends, "ICC"], cells)


def about_groups(grouping: Grouping) -> Iterator[str]:
    factors = grouping.factors
    if grouping.kind is GroupKind.RANDOM:
        method = "Laplace's approximation"
        if grouping.points > 1:
            method = f"adaptive quadrature, {grouping.points} points"
        outermost = " crossed with ".join(each.name for each in factors if not each.nested_in)
        nested = [f"{each.name} within {' and '.join(each.nested_in)}" for each in factors if each.nested_in]
        yield f"Groups: {', '.join([outermost, *nested])}; {method}"
        return
    unit = "strata" if grouping.kind is GroupKind.CONDITIONAL else "levels"
    used = ", ".join(f"{each.name} ({each.used:,} {unit})" for each in factors)
    yield f"Conditional on: {used}" if grouping.kind is GroupKind.CONDITIONAL else f"Absorbed: {used}"
    if grouping.dropped_rows:
        dropped = ", ".join(f"{each.dropped:,} {unit} of {each.name}" for each in factors if each.dropped)
        yield f"Dropped for having only one outcome: {dropped} ({grouping.dropped_rows:,} rows)"


def unbounded_variances(grouping: Grouping) -> Iterator[str]:
    for factor in grouping.factors:
        if factor.is_unbounded:
            yield (
                f"The groups of {factor.name} and the columns together predict nearly every row, so the standard "
                f"deviation has no finite estimate, and was stopped at {factor.sd:g}. Use fewer terms, or a penalty."
            )


def missing_ends(grouping: Grouping) -> Iterator[str]:
    for factor in grouping.factors:
        if any(map(math.isnan, factor.sd_interval or ())):
            yield (
                f"An end of the interval for the standard deviation of {factor.name} could not be found, since the "
                "data is nearly separated there. Use fewer terms or factors."
            )


def notes_on_groups(model: Fitted, grouping: Grouping) -> Iterator[str]:
    if grouping.kind is GroupKind.RANDOM:
        if flat := [each.name for each in grouping.factors if each.sd == 0]:
            yield f"The groups of {' and '.join(flat)} differ no more than chance would make them: the variance is 0."
        yield from unbounded_variances(grouping)
        yield from missing_ends(grouping)
        if model.likelihood.has_odds_ratios:
            yield "Odds ratios compare rows within one group."
    elif grouping.kind is GroupKind.ABSORBED:
        yield from _notes_on_absorbed(model, grouping)


def _notes_on_absorbed(model: Fitted, grouping: Grouping) -> Iterator[str]:
    if grouping.decided_rows:
        yield (
            f"The effects alone predict {grouping.decided_rows:,} of the rows used perfectly, so some effects have no "
            "finite estimate. Those rows say nothing of the coefficients."
        )
    if model.statistics.class_counts is None:
        return
    finest = max(grouping.factors, key=lambda each: each.used)
    size = sum(model.statistics.class_counts) / finest.used
    if size < FEW_ROWS:
        link = "" if model.likelihood.has_odds_ratios else ", but needs the logit link"
        yield (
            f"With only {size:.3g} rows in a level of {finest.name}, the estimates are biased away from 0, "
            f"typically by {1 / max(size - 1, 1):.0%}. conditional={finest.name!r} has no such bias{link}."
        )
