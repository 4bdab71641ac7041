"""Filling gaps: which variables can be filled, with what, and the indicators that mark where."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..runtime.errors import listed
from .columns import Column, Frame, Kind, as_values, kind_of, missing
from .formulas.expressions import Expression
from .policies import Imputed, indicator_name
from .specification import Specification, WantedFactor, WantedTerm
from .terms import Variable


def imputable(specification: Specification, frame: Frame) -> list[str]:
    """All columns but those whose gaps the formula deals with itself, and categories that it computes with."""
    left_alone = set()
    for _, expression, category in specification.factors.values():
        left_alone |= expression.optional_columns
        for name in expression.columns:
            is_number = kind_of(frame[name]) in (Kind.NUMBER, Kind.BOOLEAN)
            is_category = name in specification.categories or not is_number
            takes_its_levels = expression.column is not None and (category is not None or not is_number)
            if is_category and not takes_its_levels:
                left_alone.add(name)
    return [name for name in frame if name not in left_alone]


def learn_imputation(
    specification: Specification, frame: Frame, variables: Mapping[str, Variable], copies: np.ndarray | None
) -> dict[str, Imputed]:
    """`copies` is how many observations each row stands for."""
    imputed = {}
    for name in imputable(specification, frame):
        gaps = missing(frame[name])
        if gaps.all():
            raise ValueError(f"Column {name!r} has no value in any row, so there is none to impute. Leave it out.")
        median = None
        if variables[name].levels is None and variables[name].kind is not Kind.DATE:
            median = _median(as_values(frame[name][~gaps]), None if copies is None else copies[~gaps])
            median = float(median > 0.5) if variables[name].kind is Kind.BOOLEAN else median
        imputed[name] = Imputed(median, int(gaps.sum()))
    return imputed


def _median(values: np.ndarray, copies: np.ndarray | None) -> float:
    """That of the rows, each repeated so many times."""
    values = values.astype(float)
    if copies is None:
        return float(np.median(values))
    lower, upper = (sign * np.quantile(sign * values, 0.5, weights=copies, method="inverted_cdf") for sign in (1, -1))
    return float(lower + upper) / 2


def with_indicators(specification: Specification, imputed: Mapping[str, Imputed]) -> Specification:
    """With a term for each number that had gaps, after the others."""
    names = [indicator_name(name) for name, each in imputed.items() if each.has_indicator]
    if taken := [name for name in names if name in specification.order]:
        raise ValueError(f'missing="impute" would add {listed(taken)}, and the data has such a column. Rename it.')
    factors = {name: WantedFactor(name, Expression.of_column(name)) for name in names}
    terms = [WantedTerm(name, (name,)) for name in names]
    return replace(specification, factors=specification.factors | factors, terms=specification.terms + terms)


def filled(frame: Frame, imputed: Mapping[str, Imputed], variables: Mapping[str, Variable]) -> Frame:
    """With medians in the gaps of numbers, and with their indicators."""
    result: dict[str, Column] = dict(frame)
    for name, each in imputed.items():
        if each.median is None or name not in frame:
            continue
        gaps = missing(frame[name])
        if gaps.any():
            values = np.where(gaps, np.float64(each.median), as_values(frame[name]))
            is_boolean = variables[name].kind is Kind.BOOLEAN and np.isin(values, (0, 1)).all()
            result[name] = values.astype(bool) if is_boolean else values
        if each.has_indicator:
            result[indicator_name(name)] = gaps
    return result
