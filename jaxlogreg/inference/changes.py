"""How the model's columns change with each of the user's variables."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product, repeat
from typing import Any

import numpy as np

from ..data.alignment import aligned
from ..data.columns import MISSING, Column, Frame, Kind, missing
from ..data.encoding import Encoding
from ..data.frames import as_column
from ..data.indicators import Values, values_seen
from ..data.named import Named
from ..data.terms import coded_as
from ..runtime.arrays import Matrix
from ..runtime.checks import check_finite, is_sparse
from ..runtime.errors import listed, warn
from ..runtime.limits import check_limit
from .sample import Block, Sample
from .slopes import derivative, has_steps

FEW_VALUES = 10  # of a number, that each get a margin of their own
QUARTILES = (0, 0.25, 0.5, 0.75, 1)
UNIT_RATE = np.ones((1, 1))  # of a column that is the variable itself
MOST_SETTINGS = 100_000  # each takes a pass over the rows


@dataclass(frozen=True)
class Slope:
    name: str
    places: list[int]  # the model's columns that depend on the variable
    rates: Callable[[Block], Matrix]  # (rows or 1, places): their derivatives
    moves_offset: bool = False  # the variable is the offset's column too

    count = 1


@dataclass(frozen=True)
class Settings:
    labels: list[Any]
    places: list[int]
    # The model's at `places`, with every row set to each value in turn; or one row, if all would be the same.
    columns: Callable[[Block], Iterator[Matrix]]
    offsets: list[float] | None = None  # under each setting, if a variable is the offset's column too

    @property
    def count(self) -> int:
        return len(self.labels)


def as_list(values: Any) -> list[Any]:
    """One value, or several."""
    return [values] if isinstance(values, str) or not np.iterable(values) else list(values)


def chosen_column(encoding: Encoding, name: str, values: list[Any]) -> Column:
    """Values that a user chose for a variable, coded as in training."""
    variable, column = encoding.variables[name], as_column(values, f"The values of {name!r}")
    if not values or getattr(column, "ndim", 1) != 1 or missing(column).any():
        raise ValueError(f"The values of {name!r} must be one or more numbers or levels, none missing; got {values!r}.")
    if variable.kind is Kind.BOOLEAN and not set(values) <= {False, True}:
        raise ValueError(f"{name!r} is true or false, so it cannot be {listed(values)}.")
    factors = encoding.factors.values() if isinstance(encoding, Named) else ()
    for levels in [variable.levels, *(list(each.codes) or None for each in factors if each.expression.column == name)]:
        if levels is None or all(value in levels for value in values):
            continue
        codes = coded_as(column, levels, name, lenient=True).codes
        if unseen := [value for value, code in zip(values, codes) if code == MISSING]:
            raise ValueError(f"{name!r} has no level {listed(unseen)}. Choose among {listed(levels, 20)}.")
    return aligned({name: column}, {name: variable})[name]


class Changes:
    """Of a sample's variables."""

    def __init__(self, sample: Sample) -> None:
        self._sample, self._encoding = sample, sample.model.encoding
        self._places = {name: place for place, name in enumerate(self._encoding.variables)}
        self._are_columns = not (sample.is_frame and isinstance(self._encoding, Named))

    def of(self, name: str, values: object = None) -> Slope | Settings | None:
        """A category, and a variable that holds only 0 and 1, jump from the first value. Any other has a slope."""
        variable = self._encoding.variables[name]
        if values is not None:
            settings = self.settings({name: values})
            if settings.count < 2:
                raise ValueError(f"An effect of {name!r} needs two values or more, such as (0, 1); got {values!r}.")
            return replace(settings, labels=[f"{name}: {settings.labels[0]} to {each}" for each in settings.labels])
        if variable.levels is not None:
            settings = self.settings({name: None})
            return replace(settings, labels=[f"{name}[T.{each}]" for each in settings.labels])
        if self._is_indicator(name):
            return replace(self.settings({name: None}), labels=[name, name])
        moves_offset = name == self._sample.offset_name
        place = (self._places if self._are_columns else self._encoding.as_terms.plain_places).get(name)
        if place is not None:
            return Slope(name, [place], lambda block: UNIT_RATE, moves_offset)
        part, places = self._encoding.as_terms.involving(name)
        if variable.kind is Kind.DATE or has_steps(part, self._sample.inputs, name):
            remedy = f"For the effect of a chosen change, pass variables={{{name!r}: (before, after)}}."
            warn(f"{name!r} enters the formula in steps, so it has no slope and is left out. {remedy}", UserWarning)
            return None
        return Slope(name, places, lambda block: derivative(part, block.frame, name), moves_offset)

    def settings(self, chosen: Mapping[str, object]) -> Settings:
        """Every combination of these variables' values. None stands for a variable's usual ones."""
        values = {name: self._usual(name) if each is None else as_list(each) for name, each in chosen.items()}
        check_limit(math.prod(map(len, values.values())), MOST_SETTINGS, "combinations of values", "Ask for fewer.")
        columns = {name: chosen_column(self._encoding, name, each) for name, each in values.items()}
        picks = list(product(*(range(len(each)) for each in values.values())))
        labels = list(product(*values.values())) if len(values) != 1 else next(iter(values.values()))

        def frame_of(pick: tuple[int, ...], rows: int) -> Frame:
            return {name: columns[name][np.full(rows, at)] for name, at in zip(columns, pick)}

        if self._are_columns or not values:
            constants = np.array([*product(*values.values())], dtype=np.float64).reshape(len(picks), 1, len(values))
            check_finite(constants[:, 0], "The list of chosen values")
            return Settings(labels, [self._places[name] for name in values], lambda block: iter(constants))
        part, places = self._encoding.as_terms, list(range(self._encoding.width))
        if len(values) == 1:
            part, places = part.involving(*values)

        def encoded(others: Frame, rows: int) -> Iterator[Matrix]:
            for label, pick in zip(labels, picks):
                yield finite_matrix(part, {**others, **frame_of(pick, rows)}, rows, f"{listed(values)} at {label}")

        offsets = None
        if self._sample.offset_name in values:
            place = list(values).index(self._sample.offset_name)
            offsets = [float(each[place]) for each in product(*values.values())]
        if all(name in values for factor in part.factors.values() for name in factor.expression.columns):
            shared = list(encoded({}, 1))
            return Settings(labels, places, lambda block: iter(shared), offsets)
        return Settings(labels, places, lambda block: encoded(block.frame, len(block.z)), offsets)

    def _usual(self, name: str) -> list[Any]:
        """A category's levels; or a number's values if they are few, and otherwise its quartiles and extremes."""
        variable = self._encoding.variables[name]
        if variable.levels is not None:
            return [level for level, rows in zip(variable.levels, variable.checksums or repeat(1.0)) if rows]
        if self._is_indicator(name):
            return [False, True] if variable.kind is Kind.BOOLEAN else [0, 1]
        if variable.kind is Kind.DATE:
            raise ValueError(f"{name!r} holds dates. Choose some, as in {{{name!r}: [first, second]}}.")
        values = self._sample.numbers_of(name)
        distinct = np.unique(values)
        return (distinct if len(distinct) <= FEW_VALUES else np.unique(np.quantile(values, QUARTILES))).tolist()

    def _is_indicator(self, name: str) -> bool:
        place, in_training = self._places[name], self._sample.model.statistics.values_seen
        if self._encoding.variables[name].kind is Kind.BOOLEAN:
            return True
        if in_training is not None and in_training.item(place) == Values.OTHERS:  # these rows need no look
            return False
        return self._seen.item(place) == Values.ZEROS_AND_ONES

    @cached_property
    def _seen(self) -> np.ndarray:
        seen, in_training = values_seen(self._sample.inputs, sample=False), self._sample.model.statistics.values_seen
        if in_training is not None:  # the inputs may end with indicators of gaps, which are no variables
            return np.maximum(seen[: len(in_training)], in_training)
        return seen if len(self._sample) > 1 else np.full_like(seen, Values.OTHERS)  # one row cannot show the kind


def finite_matrix(part: Named, frame: Frame, rows: int, where: str) -> Matrix:
    """The columns for values that a user chose."""
    x = part.matrix(frame, rows)
    if not np.isfinite(x.data if is_sparse(x) else x).all():
        raise ValueError(f"The model's terms are not finite with {where}. Choose values that they cover.")
    return x.astype(float, copy=False)
