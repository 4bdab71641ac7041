"""What a model of rows in groups remembers of them."""

import math
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from ..data.codes import LevelCodes
from ..runtime.limits import LARGEST_SD


class GroupKind(StrEnum):
    """Each is also the name of `fit`'s option."""

    CONDITIONAL = "conditional"
    ABSORBED = "absorb"
    RANDOM = "random"

    @property
    def described(self) -> str:
        return {"conditional": "conditional model", "absorb": "model with absorbed effects"}.get(
            self, "model with random intercepts"
        )


@dataclass(frozen=True, eq=False)
class GroupFactor:
    name: str
    used: int  # levels in the fit
    dropped: int = 0  # others, which had only one outcome
    columns: tuple[str, ...] = ()  # that gave it, if a frame's did
    levels: np.ndarray | None = None  # a conditional model keeps none
    effects: np.ndarray | None = None  # by level; NaN where dropped
    islands: np.ndarray | None = None  # by level, if rows do not connect all the absorbed levels: its connected set
    sd: float | None = None  # of random intercepts
    sd_interval: tuple[float, float] | None = None
    nested_in: tuple[str, ...] = ()  # the other random factors whose level each of its own implies

    @cached_property
    def codes(self) -> LevelCodes:
        return LevelCodes(() if self.levels is None else self.levels.tolist())

    @property
    def is_unbounded(self) -> bool:
        """Whether the fit was stopped on its way to an infinite variance."""
        return self.sd is not None and self.sd >= LARGEST_SD

    def holds_text(self, column: int) -> bool:
        """In that one of its columns, as far as is known."""
        first = "" if self.levels is None else self.levels[0]
        return isinstance(first[column] if isinstance(first, tuple) else first, str)

    @property
    def variance(self) -> float:
        return 0.0 if self.sd is None else self.sd**2


@dataclass(frozen=True, eq=False)
class Grouping:
    kind: GroupKind
    factors: tuple[GroupFactor, ...]
    dropped_rows: int = 0  # in levels with only one outcome
    parameters: int = 0  # that the groups have: effects, or variances
    points: int = 0  # of the quadrature; 1 is Laplace's approximation
    # The error of `variance` is these (1 + columns,) times the coefficients' errors, plus an independent part.
    variance_slopes: np.ndarray | None = None
    variance_error: float = 0.0
    decided_rows: int = 0  # of those in the fit, the ones that absorbed effects alone predict perfectly

    @property
    def variance(self) -> float:
        """Of the sum of a row's random intercepts."""
        return math.fsum(factor.variance for factor in self.factors)
