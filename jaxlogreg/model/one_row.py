"""One row's logits, without the calls to NumPy that a frame's columns take.

Each level's columns are looked up in tables that the frame's own encoder fills. Whatever is not plainly an ordinary
value is left to that encoder, so it alone raises errors, converts types and decides which rows are blank.
"""

import ast
import math
from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ..data.columns import MISSING, Kind, Level
from ..data.design import own_entries
from ..data.formulas.transforms import BSpline, Spline
from ..data.frames import as_column
from ..data.named import Named
from ..data.policies import indicator_name
from ..data.terms import Coding, Factor
from ..inference.fitted import Fitted
from ..inference.grouping import GroupFactor
from ..likelihoods import Binary

Row = Mapping[str, Any]
Entries = list[tuple[int, float]]  # columns, and their values
Reader = Callable[[Row], Any]  # a factor's code, its number, or for several columns a list of them
Encoder = Callable[[Any], Entries]  # from what a `Reader` gives

NUMBERS = (int, float, np.integer, np.floating, np.bool_)
CUBIC = 3
PLACES_IN_A_PIECE = np.array([0.04, 0.31, 0.69, 0.96])  # Chebyshev's, which magnify rounding least


class Unusual(Exception):
    """The row is one for the frame's encoder."""


class RowScorer:
    def __init__(self, encoding: Named, by_logit: np.ndarray) -> None:
        self._by_column = np.ascontiguousarray(by_logit.T)
        self._readers = [_reader(encoding, text) for text in encoding.factors]
        places = {text: place for place, text in enumerate(encoding.factors)}
        self._products: list[tuple[Entries, list[tuple[int, int, Encoder]]]] = []
        start = 1  # after the intercept
        for product in (each for each in encoding.products if each.width):
            parts, stride = [], 1
            for coding in product.codings:
                parts.append((places[coding.factor], stride, _encoder(coding, encoding.factors[coding.factor])))
                stride *= coding.width
            self._products.append(([(start, product.scale)], parts))
            start += product.width

    def logits(self, row: Row) -> np.ndarray | None:
        """(1, logits), or None for an unusual row."""
        try:
            values = [read(row) for read in self._readers]
        except (Unusual, KeyError, TypeError, ValueError, OverflowError):
            return None
        columns, numbers = [0], [1.0]
        for entries, parts in self._products:
            for place, stride, encoded in parts:
                entries = [(a + stride * b, x * y) for b, y in encoded(values[place]) for a, x in entries]
            for column, number in entries:
                columns.append(column)
                numbers.append(number)
        if not abs(sum(map(abs, numbers))) < 1e150:  # not finite, or the logits might overflow
            return None
        return np.dot([numbers], self._by_column.take(columns, axis=0))


def with_groups_of_row(model: Fitted, z: np.ndarray, row: Row) -> np.ndarray | None:
    """As `with_groups`, for one row's logit (1, 1); or None where its groups are unusual."""
    assert model.grouping is not None and isinstance(model.likelihood, Binary)
    shift = variance = 0.0
    for factor in model.grouping.factors:
        parts = tuple(row.get(name) for name in factor.columns)
        if factor.effects is None or factor.islands is not None or not _are_as_in_training(parts, factor):
            return None
        (place,) = factor.codes.of([parts if len(parts) > 1 else parts[0]], MISSING)
        if place != MISSING and math.isfinite(effect := factor.effects.item(place)):
            shift += effect
        elif factor.sd is not None:
            variance += factor.variance
        else:
            return None
    if not variance:
        return z + shift
    from ..inference.group_logits import averaged_logits

    return averaged_logits(model.likelihood, z[0] + shift, variance)[None]


def _are_as_in_training(parts: tuple[object, ...], factor: GroupFactor) -> bool:
    return bool(parts) and all(
        isinstance(part, str if factor.holds_text(at) else NUMBERS) for at, part in enumerate(parts)
    )


def _encoder(coding: Coding, factor: Factor) -> Encoder:
    if factor.levels is None and coding.kept is None and not coding.complement:
        return lambda number: [(0, number)]
    if factor.levels is None:
        if coding.kept is None:
            return lambda truth: [(0, 1.0 - truth), (1, truth)]
        places = list(enumerate(coding.kept.tolist()))
        return lambda numbers: [(place, numbers[kept]) for place, kept in places]
    entries = own_entries(coding, factor, np.arange(len(factor.levels)))
    by_entry = [zip(np.broadcast_to(column, values.shape).tolist(), values.tolist()) for column, values in entries]
    by_level: list[Entries] = list(map(list, zip(*by_entry)))
    return by_level.__getitem__


def _reader(encoding: Named, text: str) -> Reader:
    factor, name = encoding.factors[text], encoding.factors[text].expression.column
    match factor.expression.tree, factor.learned:
        case ast.Call(_, [ast.Name()]), [Spline() as spline] if _is_low_in_degree(spline):
            (source,) = factor.expression.columns
            if encoding.inputs[source].levels is None:  # or else a value must be one of those
                return _spline(spline, source, _computed(encoding, text))
    if name is None or (name in encoding.inputs and encoding.inputs[name].kind is Kind.DATE):
        return _computed(encoding, text)
    if name not in encoding.inputs:
        (source,) = (each for each in encoding.imputed if indicator_name(each) == name)
        return lambda row: float(_is_gap(row[source]))
    if factor.levels is not None:
        return _category(name, factor)
    variable = encoding.inputs[name]
    if variable.levels is not None:  # a number that another term takes as a category
        return _computed(encoding, text)
    return _number(name, encoding.imputed[name].median if name in encoding.imputed else None, variable.kind)


def _is_gap(value: object) -> bool:
    return value is None or (isinstance(value, NUMBERS) and value != value)


def _number(name: str, median: float | None, kind: Kind) -> Reader:
    def read(row: Row) -> float:
        value = row[name]
        if isinstance(value, NUMBERS) and value == value:
            if kind is Kind.BOOLEAN and value not in (0, 1):
                raise Unusual
            return float(value)
        if median is None or not _is_gap(value):
            raise Unusual
        return median

    return read


def _category(name: str, factor: Factor) -> Reader:
    codes: Mapping[Level, int] = factor.codes
    same_type = str if isinstance(next(iter(codes)), str) else NUMBERS
    gap, unseen = factor.gap_code, factor.unseen_code

    def read(row: Row) -> int:
        value = row[name]
        if isinstance(value, same_type) and value == value:
            is_fraction = same_type is not str and not float(value).is_integer()  # may be a level in another precision
            code = codes.get(value, MISSING if is_fraction else unseen)
        else:
            code = gap if _is_gap(value) else MISSING
        if code == MISSING:
            raise Unusual
        return code

    return read


def _is_low_in_degree(spline: Spline) -> bool:
    return not isinstance(spline, BSpline) or spline.degree <= CUBIC


def _spline(spline: Spline, name: str, elsewhere: Reader) -> Reader:
    """Between two knots each column is a cubic, which its values at four points determine."""
    edges = np.unique(spline.knots.clip(spline.knots[0], spline.knots[-1])).tolist()

    @cache
    def cubics(piece: int) -> np.ndarray:
        left, right = edges[piece - 1 : piece + 1]
        points = left + (right - left) * PLACES_IN_A_PIECE
        return np.linalg.lstsq(np.vander((points - left) / (right - left)), spline(points))[0]

    def read(row: Row) -> list[float]:
        value = row[name]
        if not (isinstance(value, NUMBERS) and edges[0] <= float(value) < edges[-1]):
            return elsewhere(row)
        piece = bisect_right(edges, value := float(value))
        place = (value - edges[piece - 1]) / (edges[piece] - edges[piece - 1])
        return np.dot((place**3, place**2, place, 1.0), cubics(piece)).tolist()

    return read


def _computed(encoding: Named, text: str) -> Reader:
    factor = encoding.factors[text]
    own = replace(encoding, inputs={name: encoding.inputs[name] for name in factor.expression.columns})

    def read(row: Row) -> Any:
        if any(_is_gap(row[name]) and name not in encoding.imputed for name in own.inputs):
            raise Unusual
        frame = {}
        for name in own.inputs:
            value = row[name]
            if not (value is None or isinstance(value, (str, *NUMBERS))):
                raise Unusual
            frame[name] = as_column([math.nan if value is None else value], name)
        values = factor.values(text, own.aligned(frame))
        if factor.levels is None:
            return values[0].astype(float).tolist()
        if values[0] == MISSING:
            raise Unusual
        return int(values[0])

    return read
