"""What an encoding is made of: variables, the factors computed from them, and the products that are its columns."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..runtime.errors import listed
from .columns import (
    MISSING,
    UNKNOWN,
    Coded,
    Column,
    Frame,
    Kind,
    Level,
    Levels,
    as_coded,
    as_levels,
    as_values,
)
from .formulas.evaluation import Evaluation, computing
from .formulas.expressions import Expression
from .formulas.transforms import Transform

LEADING_ZERO = re.compile(r"0\d+")  # such a code is not the same once it has been read as a number


class Variable(NamedTuple):
    """One of the user's columns, as it was in training."""

    kind: Kind = Kind.NUMBER
    levels: list[Level] | None = None
    # With these, two models can be compared without their rows.
    checksums: list[float] | None = None  # of the row numbers that had each level, or false and true
    span: list[float] | None = None  # the least and greatest value, of a number that a formula transforms
    zone: str | None = None  # of dates. Only code that cannot be saved reads it


@dataclass(frozen=True)
class Factor:
    """A variable, or an expression of some: either numbers, or a category with these `levels`."""

    expression: Expression
    learned: tuple[Transform, ...] = ()
    levels: list[Level] | None = None  # its own; then one for those `pooled`, and one for gaps, where it has them
    counts: list[float] | None = None  # of each level's training rows. Format 1 has none
    pooled: Sequence[Level] = ()
    imputed: bool = False  # whether a gap has a code: that of its level, or else the average's
    has_gap_level: bool = False
    unseen: str = "error"

    @property
    def may_average(self) -> bool:
        return self.counts is not None and (self.unseen == "average" or (self.imputed and not self.has_gap_level))

    @property
    def shares(self) -> np.ndarray:
        counts = np.array(self.counts, float)
        return counts / counts.sum()

    @property
    def average_code(self) -> int:
        """One past its levels."""
        return len(self.counts or self.levels or ())

    @property
    def gap_code(self) -> int:
        return self.average_code - self.has_gap_level if self.imputed else MISSING

    @property
    def unseen_code(self) -> int:
        return self.average_code if self.unseen == "average" and self.counts else MISSING

    @cached_property
    def codes(self) -> dict[Level, int]:
        """Of each value that training saw."""
        own = (self.levels or [])[: self.average_code - self.has_gap_level - bool(self.pooled)]
        return dict(zip(own, range(len(own)))) | dict.fromkeys(self.pooled, len(own))

    @cached_property
    def _seen(self) -> tuple[Levels, np.ndarray]:
        """The keys and the values of `codes`."""
        return Levels(self.codes), np.fromiter(self.codes.values(), np.int32)

    def computed(self, text: str, frame: Frame, lenient: bool = False) -> Column:
        if self.expression.column is not None:
            return frame[self.expression.column]
        with computing(text):
            return Evaluation(self.expression, frame, self.learned, lenient).result()

    def values(self, text: str, frame: Frame, lenient: bool = False) -> np.ndarray:
        """Codes into the levels, or numbers. If `lenient`, what training never saw is missing, and not an error."""
        column = self.computed(text, frame, lenient)
        if self.levels is not None:
            return self._coded(column, self.expression.column or text, lenient)
        if isinstance(column, Coded) and not column.holds_numbers:
            raise ValueError(f"{text!r} gave numbers in training, but here gives {listed(column.levels, 3)}.")
        return as_values(column)

    def _coded(self, column: Column, name: str, lenient: bool) -> np.ndarray:
        keep_unseen = self.unseen != "error" or (lenient and self.imputed)  # as a gap, it would be imputed
        seen, codes = self._seen
        coded = coded_as(column, seen, name, lenient, keep_unseen)
        if not (self.pooled or self.imputed or len(coded.levels) > len(self.codes)):
            return coded.codes
        unseen = np.full(len(coded.levels) - len(seen), self.unseen_code, np.int32)
        return coded.looked_up(np.concatenate([codes, unseen]), self.gap_code)


def spelled_out(column: Coded) -> Coded:
    """Numbers as the text that a file would have for them."""
    return column.respelled(lambda code: str(code).removesuffix(".0"))


def coded_as(column: Column, levels: list[Level], name: str, lenient: bool, keep_unseen: bool = False) -> Coded:
    """The column over the levels of training. Any others follow them if `keep_unseen`, or are missing if `lenient`."""
    given = column = as_coded(column)
    levels = as_levels(levels)
    if column.holds_numbers and isinstance(levels[0], str):  # codes that training read as text
        column = spelled_out(column)
    codes = column.recoded(levels)
    if codes is not column.codes and (unknown := codes == UNKNOWN).any():
        places, among_unseen = np.unique(column.codes[unknown], return_inverse=True)
        unseen = column.levels[places.astype(np.intp)]
        if keep_unseen:
            _check_same_type(given, levels, name)
            codes[unknown] = len(levels) + among_unseen
            return Coded(codes, np.concatenate([levels.array, unseen]), column.kind)
        if not lenient:
            raise ValueError(
                f"Column {name!r} has the level {listed(unseen)} in {unknown.sum():,} row(s), which training never "
                f'saw; it saw {listed(levels)}. Fit or predict with unseen="average", or "blank" for no prediction '
                "there (--unseen on the command line, where --ignore-case also forgives capitals)."
            )
        codes = np.maximum(codes, MISSING)
    same_levels = codes is column.codes and len(levels) == len(column.levels)
    return Coded(codes.view(np.int8) if codes.dtype == bool else codes, column.levels if same_levels else levels.array)


def _check_same_type(column: Coded, levels: Levels, name: str) -> None:
    """Text for numbers, or numbers that have lost their leading zeros, would pass for levels that are new."""
    if column.holds_numbers:
        differs = levels.array.dtype == object and any(
            isinstance(level, str) and LEADING_ZERO.fullmatch(level) for level in levels
        )
    else:
        differs = levels.array.dtype != object
    if differs:
        raise ValueError(
            f"Column {name!r} held {'text' if column.holds_numbers else 'numbers'} in training, such as "
            f"{listed(levels[:1])}, but here holds {listed(column.levels[:1])}. Convert it."
        )


@dataclass(frozen=True)
class Coding:
    """The columns that one factor brings to a product. By default, its one column of numbers."""

    factor: str
    kept: np.ndarray | None = None  # a category's levels that get a 0/1 column, or those of a factor's several columns
    contrasts: np.ndarray | None = None  # (levels, columns), for any other coding of a category
    complement: bool = False  # a boolean as two columns, for false and true

    @property
    def width(self) -> int:
        if self.contrasts is not None:
            return self.contrasts.shape[1]
        if self.kept is not None:
            return len(self.kept)
        return 2 if self.complement else 1


@dataclass(frozen=True)
class Product:
    """A column for each combination of its codings' columns, the first coding's varying fastest."""

    codings: tuple[Coding, ...]
    scale: float = 1.0

    @cached_property
    def width(self) -> int:
        return math.prod(coding.width for coding in self.codings)

    @cached_property
    def is_unchanged(self) -> bool:
        """Whether its one column is a factor's values as they are."""
        coding = self.codings[0]
        is_recoded = coding.complement or coding.kept is not None or coding.contrasts is not None
        return len(self.codings) == 1 and self.scale == 1 and not is_recoded


class Term(NamedTuple):
    name: str
    factors: tuple[str, ...]
    products: tuple[Product, ...]  # several where the terms within it are absent from the model

    @property
    def width(self) -> int:
        return sum(product.width for product in self.products)
