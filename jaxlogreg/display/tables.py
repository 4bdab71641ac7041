"""Which tables a summary prints, and their columns."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from ..inference.fitted import Fitted
from . import digits
from .measures import LikelihoodRatio, Term, tests_by_term, tests_of_proportional_odds
from .rendering import Table

LARGEST_EXPONENT = 709  # math.exp raises beyond it


class _Column(NamedTuple):
    title: str
    key: str  # in a `Term`
    show: Callable[[float], str]


def coefficient_tables(model: Fitted, terms: list[Term], odds_ratios: bool) -> Iterator[Table]:
    """For each class but the first.

    Odds ratios with intervals get a table of their own, so that each interval follows what it is for. With
    `odds_ratios` there is one table, in which only they have intervals.
    """
    found, has_ratios = model.statistics, model.likelihood.has_odds_ratios
    terms = [_with_ratio_interval(term) for term in terms] if has_ratios else terms
    decimals = digits.decimals_for(term[key] for term in terms for key in ("estimate", "std_error"))
    ratio_decimals = digits.decimals_for_ratios(term.get("odds_ratio", math.nan) for term in terms)
    number, ratio = (partial(digits.number, decimals=each) for each in (decimals, ratio_decimals))
    low, high = digits.interval_ends(found.level)

    estimate, odds_ratio = _Column("Estimate", "estimate", number), _Column("Odds ratio", "odds_ratio", ratio)
    tests = [
        _Column("Std err", "std_error", number),
        _Column(found.distribution.name, "z", digits.statistic),
        _Column("p", "p_value", digits.p_value),
    ]
    interval = [_Column(low, "ci_low", number), _Column(high, "ci_high", number)]
    ratios = [odds_ratio, _Column(low, "ratio_low", ratio), _Column(high, "ratio_high", ratio)]
    for label, group in itertools.groupby(terms, lambda term: term.get("class")):
        rows = list(group)
        title = f"{label!r} against {model.classes.tolist()[0]!r}" if model.likelihood.contrast_count > 1 else ""
        if found.covariance_kind is None:
            yield _table(model, title, rows, [estimate, odds_ratio] if has_ratios else [estimate])
        elif odds_ratios and has_ratios:
            yield _table(model, title, rows, [estimate, *tests, *ratios])
        else:
            yield _table(model, title, rows, [estimate, *tests, *interval])
            if with_ratios := [term for term in rows if not math.isnan(term.get("odds_ratio", math.nan))]:
                yield _table(model, "", with_ratios, ratios)


def _with_ratio_interval(term: Term) -> Term:
    def ratio(limit: float) -> float:
        if math.isnan(term["odds_ratio"]):
            return math.nan
        return math.inf if limit > LARGEST_EXPONENT else math.exp(limit)

    return term | {"ratio_low": ratio(term["ci_low"]), "ratio_high": ratio(term["ci_high"])}


def _table(model: Fitted, title: str, terms: list[Term], columns: list[_Column]) -> Table:
    aliased, rows = set(model.aliased), []
    for term in terms:
        first, *others = (column.show(term[column.key]) for column in columns)
        why_blank = "aliased" if term["term"] in aliased else "unknown"
        rows.append([term["term"], first or why_blank, *others])
    return Table(title, ["", *(column.title for column in columns)], rows)


def term_test_tables(model: Fitted) -> Iterator[Table]:
    if tests := tests_by_term(model):
        title = "Likelihood-ratio tests of each term (type II)"
        if model.statistics.is_quasi:
            title = "Scaled likelihood-ratio tests of each term (type II), with p from F"
        yield _test_table(title, tests)
    if tests := tests_of_proportional_odds(model):
        yield _test_table("Likelihood-ratio tests that each term acts alike at every threshold", tests)


def _test_table(title: str, tests: dict[str, LikelihoodRatio]) -> Table:
    rows = [
        [name, "unknown" if math.isnan(value) else f"{value:.3f}", str(degrees), digits.p_value(p_value)]
        for name, (value, degrees, p_value) in tests.items()
    ]
    return Table(title, ["", "Statistic", "df", "p"], rows)
