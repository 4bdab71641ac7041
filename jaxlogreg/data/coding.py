"""Choosing each term's columns, so that together they span the model and repeat nothing.

A category's 0/1 columns add up to the intercept, so beside one it loses a column. In general a term stands for
every subset of its categories, reduced, times its numbers; it gets the subsets that no earlier term has. A subset
with a category and the same subset without it then merge into one in which that category keeps every level.
"""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ..runtime.limits import MOST_CROSSED_CATEGORIES, MOST_ENCODED_COLUMNS, check_limit
from .columns import Level
from .formulas.transforms import BSpline, OrthogonalPolynomials, Spline
from .specification import Category, Reduction, WantedTerm
from .terms import Coding, Factor, Product, Term


class Labelled(NamedTuple):
    coding: Coding
    labels: list[str]  # what follows the factor's text in each column's name


class Options(NamedTuple):
    """The ways in which one factor can be coded."""

    full: Labelled
    reduced: Labelled | None = None  # if its full columns add up to 1, and one of them may go


Subset = dict[str, bool]  # some of a term's factors, and whether each is reduced


def check_width(columns: float) -> None:
    remedy = "Leave out identifiers and free text, or pool rare levels with min_count."
    check_limit(columns, MOST_ENCODED_COLUMNS, "columns after encoding", remedy)


def category_options(text: str, levels: list[Level], category: Category, penalised: bool) -> Options:
    """A penalty makes the coefficients unique with every level kept, and then no level's name can matter."""
    check_width(len(levels))
    full = Labelled(Coding(text, np.arange(len(levels))), [f"[{level}]" for level in levels])
    if not category.spans_intercept or (penalised and category.reduce is None):
        return Options(full)
    if len(levels) == 1:  # its column stays, and the table shows it as aliased
        return Options(full, full)
    labels, kept, contrasts = category.reduce(levels) if category.reduce else Reduction.against(levels, 0)
    reduced = Labelled(Coding(text, kept, contrasts), labels)
    return Options(reduced if category.always_reduced else full, reduced)


def number_options(text: str, factor: Factor, shape: tuple[int, ...]) -> Options:
    """`shape` is that of one row's value: empty, or its number of columns."""
    if not shape:
        return Options(Labelled(Coding(text), [""]))
    last = factor.learned[-1] if factor.learned else None
    adds_up_to_one = isinstance(last, BSpline) and last.include_intercept
    is_basis = isinstance(last, OrthogonalPolynomials) or any(isinstance(each, Spline) for each in factor.learned)
    first = 1 if is_basis and not adds_up_to_one else 0  # column 0 of a basis is the constant
    places, labels = np.arange(shape[0]), [f"[{first + place}]" for place in range(shape[0])]
    reduced = Labelled(Coding(text, places[1:]), labels[1:]) if adds_up_to_one else None
    return Options(Labelled(Coding(text, places), labels), reduced)


def coded_terms(
    wanted: Iterable[WantedTerm], options: Mapping[str, Options], intercept: bool
) -> tuple[list[Term], list[str]]:
    """The terms with their products, and the name of each column."""
    spanned: set[frozenset[str]] = {frozenset()} if intercept else set()
    terms: list[Term] = []
    names: list[str] = []
    for name, factors, scale in wanted:
        subsets = [each for each in _subsets(factors, options) if frozenset(each) not in spanned]
        spanned.update(map(frozenset, subsets))
        products = []
        for subset in _merged(subsets):
            parts = [
                (reduced and options[factor].reduced) or options[factor].full for factor, reduced in subset.items()
            ]
            check_width(len(names) + math.prod(len(part.labels) for part in parts))
            products.append(Product(tuple(part.coding for part in parts), scale))
            pieces = [[part.coding.factor + label for label in part.labels] for part in reversed(parts)]
            names += [":".join(reversed(each)) for each in itertools.product(*pieces)]
        terms.append(Term(name, factors, tuple(products)))
    return terms, names


def _subsets(factors: tuple[str, ...], options: Mapping[str, Options]) -> list[Subset]:
    reducible = [factor for factor in factors if options[factor].reduced]
    check_limit(len(reducible), MOST_CROSSED_CATEGORIES, "categories in one term", "Cross fewer.")
    subsets = []
    for included in itertools.product((True, False), repeat=len(reducible)):
        left_out = {factor for factor, is_in in zip(reducible, included) if not is_in}
        subsets.append({factor: factor in reducible for factor in factors if factor not in left_out})
    return subsets


def _merged(subsets: list[Subset]) -> list[Subset]:
    merged: list[Subset] = []
    for subset in sorted(subsets, key=len):
        for smaller in merged:
            extra = subset.items() - smaller.items()
            if len(subset) == len(smaller) + 1 and len(extra) == 1 and (factor := extra.pop())[1]:
                merged.remove(smaller)
                merged = _merged([*merged, subset | {factor[0]: False}])
                break
        else:
            merged.append(subset)
    return merged
