"""What a summary says, and how it writes each number."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..inference.fitted import Fitted
from ..inference.statistics import CovarianceKind, Statistics
from ..runtime.errors import listed
from .measures import Term, against_the_null, aic, bic, pseudo_r2, table_rows, tests_by_term
from .rendering import Page, Table
from .separation import separation_details

MOST_ROWS = 300  # nobody reads a longer table, and `summary.table` has it all
LARGEST_EXPONENT = 709  # math.exp raises beyond it


def page_for(model: Fitted, odds_ratios: bool = False) -> Page:
    """With `odds_ratios`, the intervals follow the odds ratio and are on its scale."""
    terms = table_rows(model)
    tables = [*_coefficient_tables(model, terms[:MOST_ROWS], odds_ratios), *_test_tables(model)]
    return Page(list(_heading(model, odds_ratios)), tables, list(_footing(model, len(terms))))


def _number(value: float) -> str:
    if math.isnan(value):
        return ""
    if math.isinf(value):
        return f"{value:+}"
    size = abs(value)
    if value and not 1e-3 <= size < 1e5:
        return f"{value:.2e}"
    if size < 0.1:
        return f"{value:.5f}"
    return f"{value:.4f}" if size < 100 else f"{value:.1f}"


def _exponential(value: float) -> str:
    return _number(math.inf if value > LARGEST_EXPONENT else math.exp(value))


def _p_value(value: float) -> str:
    if math.isnan(value):
        return ""
    if value < 1e-99:
        return "<1e-99"
    return f"{value:.0e}" if value < 1e-4 else f"{value:.4f}"


def _z(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"{value:.2f}" if abs(value) < 1000 else f"{value:.0e}"


def _penalty_name(l1_ratio: float) -> str:
    if l1_ratio == 0:
        return "L2 (ridge)"
    return "L1 (lasso)" if l1_ratio == 1 else f"elastic net, l1_ratio={l1_ratio:g}"


def _heading(model: Fitted, odds_ratios: bool) -> Iterator[str]:
    found = model.statistics
    first, *others = model.classes.tolist()
    outcome = "" if model.outcome is None else f" of {model.outcome}"
    if found.grouped:
        yield f"Logistic regression{outcome}: log-odds of success, from counts"
    elif len(others) == 1:
        yield f"Logistic regression{outcome}: log-odds of {others[0]!r} against {first!r}"
    else:
        yield f"Multinomial logistic regression{outcome}: log-odds of each class against {first!r}"
    rows = f"Rows: {found.rows:,} used"
    if found.observations != found.rows:
        rows += f" (weighted count {found.observations:,.10g})"
    if found.weightless:
        rows += f", {found.weightless:,} of weight zero"
    if found.dropped:
        causes = ", ".join(f"{name}: {count:,}" for name, count in found.missing.items())
        rows += f", {found.dropped:,} dropped for missing values ({causes})"
    yield rows
    if found.alpha:
        yield f"Penalty: {_penalty_name(found.l1_ratio)}, alpha={found.alpha:g}"
    if found.bounded:
        yield "Coefficients are held within bounds"
    if found.firth:
        tests = "" if found.p_values is None else "; penalised likelihood-ratio p-values"
        yield f"Penalty: Firth's correction{tests}"
    if found.covariance_kind is not None:
        intervals = "Wald" if found.intervals is None else "profile-likelihood"
        scale = "odds ratio" if odds_ratios else "log-odds"
        yield f"Covariance: {covariance_name(found)}; {intervals} intervals for the {scale}"


class _Column(NamedTuple):
    title: str
    key: str  # in a `Term`
    show: Callable[[float], str]


def _columns(model: Fitted, odds_ratios: bool) -> list[_Column]:
    estimate = _Column("Estimate", "estimate", _number)
    ratio = _Column("Odds ratio", "odds_ratio", _number)
    if model.statistics.covariance_kind is None:
        return [estimate, ratio]
    test = [_Column("Std err", "std_error", _number), _Column("z", "z", _z), _Column("p", "p_value", _p_value)]
    half, show = 50 * model.statistics.level, _exponential if odds_ratios else _number
    interval = [_Column(f"{50 - half:.4g}%", "ci_low", show), _Column(f"{50 + half:.4g}%", "ci_high", show)]
    return [estimate, *test, ratio, *interval] if odds_ratios else [estimate, *test, *interval, ratio]


def _coefficient_tables(model: Fitted, terms: list[Term], odds_ratios: bool) -> Iterator[Table]:
    """One for each class but the first."""
    columns, aliased = _columns(model, odds_ratios), set(model.aliased)
    for label, of_class in itertools.groupby(terms, lambda term: term.get("class")):
        rows = []
        for term in of_class:
            estimate, *others = (column.show(term[column.key]) for column in columns)
            why_blank = "aliased" if term["term"] in aliased else "unknown"
            rows.append([term["term"], estimate or why_blank, *others])
        title = f"{label!r} against {model.classes.tolist()[0]!r}" if len(model.classes) > 2 else ""
        yield Table(title, ["", *(column.title for column in columns)], rows)


def _test_tables(model: Fitted) -> Iterator[Table]:
    if tests := tests_by_term(model):
        rows = [[name, f"{test.statistic:.3f}", str(test.df), _p_value(test.p_value)] for name, test in tests.items()]
        yield Table("Likelihood-ratio tests of each term (type II)", ["", "Statistic", "df", "p"], rows)


def _footing(model: Fitted, terms: int) -> Iterator[str]:
    found = model.statistics
    if terms > MOST_ROWS:
        yield f"{terms - MOST_ROWS:,} more rows are in summary.table (--json on the command line)."
    deviances = f"Deviance {found.deviance:,.2f}; null deviance {found.null_deviance:,.2f}"
    yield f"{deviances}; log-likelihood {found.log_likelihood:,.2f}"
    criteria = "" if math.isnan(aic(model)) else f"AIC {aic(model):,.2f}; BIC {bic(model):,.2f}; "
    yield f"{criteria}McFadden's pseudo R-squared {pseudo_r2(model):.4f}"
    statistic, degrees, p_value = against_the_null(model)
    if not math.isnan(p_value):
        yield f"Likelihood-ratio test against the null: {statistic:,.2f} on {degrees} df, p {_p_value(p_value)}"
    if found.alpha or found.bounded:
        yield "A penalised or bounded fit has no valid standard errors or p-values."
    if model.aliased:
        yield f"Aliased, so set aside: {listed(model.aliased)}."
    if model.separated:
        yield f"Separated, so unbounded: {listed(model.separated)}. For finite values, use Firth or a penalty."
        yield from separation_details(model)
    elif not model.converged:
        yield "THE FIT DID NOT CONVERGE."


def covariance_name(found: Statistics) -> str | None:
    kind = found.covariance_kind
    if found.cluster_counts:
        counts = " and ".join(f"{count:,}" for count in found.cluster_counts)
        return f"clustered, {counts} clusters" + (", HC1" if kind is CovarianceKind.HC1 else "")
    names = {
        None: None,
        CovarianceKind.MODEL: "model-based",
        CovarianceKind.SURVEY: "sandwich, for survey or class weights",
    }
    return names.get(kind, f"robust, {kind}")
