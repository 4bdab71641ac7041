"""The terms that a fit asks for, before anything is learned. A plain frame asks for each of its columns."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .columns import Level
from .formulas.expressions import Expression


class Reduction(NamedTuple):
    """A category's columns where the model already has its overall level."""

    labels: list[str]
    kept: np.ndarray | None  # the levels that get a 0/1 column
    contrasts: np.ndarray | None  # or else each level's value in each column

    @classmethod
    def against(cls, levels: Sequence[Level], reference: int) -> "Reduction":
        kept = np.delete(np.arange(len(levels)), reference)
        return cls([f"[T.{levels[place]}]" for place in kept.tolist()], kept, None)


class Category(NamedTuple):
    """The settings of a formula's C()."""

    levels: list[Level] | None = None
    reduce: Callable[[list[Level]], Reduction] | None = None  # where the user chose the contrasts
    spans_intercept: bool = True
    always_reduced: bool = False


class WantedFactor(NamedTuple):
    text: str
    expression: Expression
    category: Category | None = None


class WantedTerm(NamedTuple):
    name: str
    factors: tuple[str, ...]
    scale: float = 1.0


@dataclass(frozen=True)
class Specification:
    factors: dict[str, WantedFactor]
    terms: list[WantedTerm]
    order: Sequence[str]  # of the frame's columns
    intercept: bool = True
    outcome: WantedFactor | None = None
    named_columns: Collection[str] = ()  # as opposed to those that a dot stands for

    @classmethod
    def of_columns(cls, names: Iterable[str]) -> "Specification":
        factors = {name: WantedFactor(name, Expression.of_column(name)) for name in names}
        return cls(factors, [WantedTerm(name, (name,)) for name in factors], list(factors))

    @cached_property
    def columns(self) -> list[str]:
        """Those that the terms use."""
        used = {name for factor in self.factors.values() for name in factor.expression.columns}
        return [name for name in self.order if name in used]

    @cached_property
    def categories(self) -> set[str]:
        """The columns that some term takes as categories, whatever their type."""
        return {each.expression.column for each in self.factors.values() if each.category and each.expression.column}

    def own_columns(self, rows: int) -> dict[str, object]:
        return {}

    def bind(self, columns: Sequence[str], available: Sequence[str]) -> "Specification":
        """So that one that is already bound can stand in for its `Formula`."""
        return self
