"""The derivatives of a formula's columns with respect to one variable, and whether they have any."""

import ast
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from ..data.columns import Column, Frame, as_coded, as_values, take_rows
from ..data.named import Named
from ..runtime.arrays import Matrix

RELATIVE_STEP = 1e-5  # near the cube root of float64's precision, where a central difference is most accurate
LEAST_STEP = 1e-11  # relative to the value, so that a column far from zero still moves
WIDE_STEP = 1e-3  # relative to the value
ROUNDING = 8 * np.finfo(float).eps  # of a factor's value
SEARCHED_VALUES, HALVINGS = 32, 45  # in the search for a jump: values of each variable, and halvings between two
LEAST_JUMP = 1e-6  # relative to the factor's values around it


def has_steps(part: Named, frame: Frame, name: str) -> bool:
    factors = {text: each for text, each in part.factors.items() if name in each.expression.columns}
    return any(
        each.levels is not None or (each.expression.may_have_steps and _jumps(part, text, frame, name))
        for text, each in factors.items()
    )


def _jumps(part: Named, text: str, frame: Frame, name: str) -> bool:
    """Whether a factor is discontinuous within the variable's range. A hinge such as (x > 0) * x is not.

    Each interval is narrowed to its more bent half, again and again. Only at a jump does the bend not die away.
    """
    factor, values = part.factors[text], as_values(frame[name]).astype(float)
    constants = [each.value for each in ast.walk(factor.expression.tree) if isinstance(each, ast.Constant)]
    marks = [sign * each for each in constants if isinstance(each, int | float) for sign in (-1, 1)]
    span = part.variables[name].span or [min(marks, default=0) - 1, max(marks, default=0) + 1]  # format 1 has none
    seen = np.append(values[_varied_rows(values)], span)
    if not len(seen := seen[np.isfinite(seen)]):
        return False
    edges = np.unique(np.clip([*seen, *marks, *np.linspace(seen.min(), seen.max())], seen.min(), seen.max()))
    others = {each: frame[each] for each in factor.expression.columns if each != name}
    rows = np.unique([0, *(row for column in others.values() for row in _varied_rows(column))])
    low, high = np.tile(edges[:-1], len(rows)), np.tile(edges[1:], len(rows))
    beside = take_rows(others, np.tile(rows.repeat(len(edges) - 1), 5))
    if not len(low):
        return False
    least, bends = None, []
    for _ in range(HALVINGS):
        points = np.linspace(low, high, 5)
        found = factor.values(text, {**beside, name: points.ravel()}, lenient=True).reshape(*points.shape, -1)
        found = np.where(np.isfinite(found), found, np.nan)
        least = LEAST_JUMP * np.nan_to_num(abs(found)).max((0, 2)) if least is None else least
        left, right = np.nan_to_num(abs(np.diff(found, 2, axis=0)[::2])).max(2)
        low, high = np.where(left >= right, points[[0, 2]], points[[2, 4]])
        bends.append(np.maximum(left, right))
    return bool((bends[-1] > np.maximum(least, bends[HALVINGS // 2] / 4)).any())


def _varied_rows(column: Column) -> np.ndarray:
    """A few rows that cover its values, from the least to the greatest."""
    firsts = np.unique(as_coded(column).codes, return_index=True)[1]
    return firsts[np.linspace(0, len(firsts) - 1, min(len(firsts), SEARCHED_VALUES)).astype(int)]


def derivative(part: Named, frame: Frame, name: str) -> Matrix:
    """By the product rule: each column is a product of factors, and linear in each."""
    rows = len(frame[name])
    values = {text: factor.values(text, frame, lenient=True) for text, factor in part.factors.items()}

    def through(text: str) -> Matrix:
        rates = _factor_derivative(part, text, frame, name)
        if all(text in term.factors for term in part.coded_terms):
            return part.matrix_of(values | {text: rates}, rows)
        moved, still = (part.matrix_of(values | {text: each}, rows) for each in (rates, np.zeros_like(rates)))
        return moved - still  # which clears the columns that lack this factor

    first, *others = (through(text) for text, factor in part.factors.items() if name in factor.expression.columns)
    return sum(others, first)


def _factor_derivative(part: Named, text: str, frame: Frame, name: str) -> np.ndarray:
    """By central differences, since a formula may hold any function."""
    factor, values = part.factors[text], as_values(frame[name]).astype(float)
    if factor.expression.column is not None:
        return np.ones(len(values))

    def at(change: np.ndarray) -> np.ndarray:
        """With the rows along the last axis."""
        return factor.values(text, {**frame, name: values + change}, lenient=True).astype(float).T

    size = np.nan_to_num(abs(values))
    spread = np.nan_to_num(np.nanstd(values)) or np.ptp(part.variables[name].span or [0]) or np.inf
    scale = np.minimum(np.where(size == 0, np.inf, size), spread)
    step = np.maximum(RELATIVE_STEP * np.where(np.isinf(scale), 1, scale), LEAST_STEP * size)
    step = (size + step) - size  # as it is once added
    rates = _narrow_difference(at, step)
    if (size > 10 * spread).any():
        # Far from zero, rounding swamps a narrow step, as in the cube of a year. A wide one is exact for low powers,
        # and is believed where the two differ by no more than that rounding.
        with suppress(ValueError), np.errstate(all="ignore"):  # a user's function may refuse values so far out
            wide = WIDE_STEP * size
            better = (8 * (at(wide) - at(-wide)) - (at(2 * wide) - at(-2 * wide))) / (12 * wide)
            rates = np.where(abs(better - rates) <= ROUNDING * abs(at(0 * step)) / step, better, rates)
    return rates.T


def _narrow_difference(at: Callable[[np.ndarray], np.ndarray], step: np.ndarray) -> np.ndarray:
    low, high = at(-step), at(step)
    # A spline or a square root stops at the end of its range, so there the three points lie on one side.
    inward = 1 * ~np.isfinite(np.atleast_2d(low)).all(0) - 1 * ~np.isfinite(np.atleast_2d(high)).all(0)
    if not inward.any():
        return (high - low) / (2 * step)
    low, middle, high = (at((inward + side) * step) for side in (-1, 0, 1))
    bend, rise = high - 2 * middle + low, high - low
    # Where the first step rises much further than the second, as a square root's does from 0, the slope is infinite.
    is_steep = (inward * bend * np.sign(rise) < -0.1 * abs(rise)) & (abs(bend) > LEAST_JUMP * np.nanmax(abs(middle)))
    return np.where(is_steep, np.nan, (rise - 2 * inward * bend) / (2 * step))
