"""How the model's columns change with each of the user's variables."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..data.columns import Coded, Column, Frame, Kind, as_values, take_rows
from ..data.encoding import Named
from ..data.frames import is_frame
from ..data.indicators import Values, values_seen
from ..runtime.checks import is_sparse
from ..runtime.errors import warn
from .fitted import Design, Fitted

RELATIVE_STEP = 1e-5  # near the cube root of float64's precision, where a central difference is most accurate
LEAST_STEP = 1e-11  # relative to the value, so that a column far from zero still moves


class Slope(NamedTuple):
    name: str
    places: list[int]  # the model's columns that depend on the variable
    rates: Any  # (rows, places): their derivatives


class Jumps(NamedTuple):
    places: list[int]
    settings: Iterator[tuple[str, Any]]  # those columns with every row set to each value; the first is the base


def changes(model: Fitted, x: Any, design: Design) -> Iterator[Slope | Jumps]:
    """A category, and a variable that holds only 0 and 1, jump. Any other has a slope."""
    encoding, rows = model.encoding, design.matrix.shape[0]
    frame = _frame(model, x, design)
    seen = values_seen(design.matrix if frame is None else frame, sample=False)
    if model.statistics.values_seen is not None:
        seen = np.maximum(seen, model.statistics.values_seen)
    elif rows == 1:  # one row cannot show what kind of variable it is
        seen[:] = Values.OTHERS
    for place, (name, variable) in enumerate(encoding.variables.items()):
        is_indicator = seen[place] == Values.ZEROS_AND_ONES or variable.kind is Kind.BOOLEAN
        if frame is None:
            ends = iter([(name, np.zeros((rows, 1))), (name, np.ones((rows, 1)))])
            yield Jumps([place], ends) if is_indicator else Slope(name, [place], np.ones((rows, 1)))
            continue
        part, places = encoding.as_terms.involving(name)
        if variable.levels is not None or is_indicator:
            yield Jumps(places, _settings(part, frame, name))
        elif variable.kind is Kind.DATE or _has_steps(part, name):
            remedy = "For the effect of crossing a threshold, make the groups a text column and refit."
            warn(f"{name!r} enters the formula in steps, so it has no slope and is left out. {remedy}", UserWarning)
        else:
            yield Slope(name, places, _derivative(part, frame, name))


def _frame(model: Fitted, x: Any, design: Design) -> Frame | None:
    """The variables of the design's rows; None where they are simply its columns."""
    if not isinstance(model.encoding, Named) or not is_frame(x):
        return None
    frame, complete = model.encoding.complete_rows(x)
    return frame if design.complete is None else take_rows(frame, design.complete[complete])


def _has_steps(part: Named, name: str) -> bool:
    factors = [each for each in part.factors.values() if name in each.expression.columns]
    return any(each.levels is not None or each.expression.has_steps for each in factors)


def _settings(part: Named, frame: Frame, name: str) -> Iterator[tuple[str, Any]]:
    column, variable, rows = frame[name], part.variables[name], len(frame[name])
    values: list[tuple[str, Column]] = [(name, np.broadcast_to(truth, rows)) for truth in (False, True)]
    if isinstance(column, Coded) and variable.levels is not None:
        used = [code for code in range(len(variable.levels)) if not variable.checksums or variable.checksums[code]]
        values = [
            (f"{name}[T.{variable.levels[code]}]", replace(column, codes=np.broadcast_to(code, rows))) for code in used
        ]
    return ((label, part.matrix({**frame, name: value}, rows)) for label, value in values)


def _derivative(part: Named, frame: Frame, name: str) -> Any:
    """By central differences, since a formula may hold any function."""
    values = as_values(frame[name]).astype(float)
    size = np.nan_to_num(abs(values))
    scale = np.minimum(np.where(size == 0, np.inf, size), np.nan_to_num(np.nanstd(values)) or np.inf)
    step = np.maximum(RELATIVE_STEP * np.where(np.isinf(scale), 1, scale), LEAST_STEP * size)

    def at(steps: np.ndarray | int) -> Any:
        return part.matrix({**frame, name: values + steps * step}, len(values), lenient=True)

    low, high = at(-1), at(1)
    # A spline or a square root stops at the end of its range, so there the three points lie on one side.
    inward = 1 * ~np.isfinite(low @ np.ones(part.width)) - 1 * ~np.isfinite(high @ np.ones(part.width))
    difference = high - low
    if inward.any():
        low, middle, high = (at(inward + side) for side in (-1, 0, 1))
        difference = high - low - _by_row(high - 2 * middle + low, 2 * inward)
    width = np.nan_to_num((values + step) - (values - step), nan=1.0)
    return _by_row(difference, 1 / width)


def _by_row(matrix: Any, factors: np.ndarray) -> Any:
    return matrix.multiply(factors[:, None]).tocsr() if is_sparse(matrix) else matrix * factors[:, None]
