"""A level's code is its place among the levels."""

from collections.abc import Hashable, Iterable
from functools import cached_property

import numpy as np


def renumbered(codes: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """Codes into only the levels that are kept."""
    return (is_kept.cumsum() - 1)[codes]


class LevelCodes:
    """Finds values among some levels. A fraction is the same level whether it was kept as float32 or as float64."""

    def __init__(self, levels: Iterable[Hashable]) -> None:
        self._exact = {level: code for code, level in enumerate(levels)}

    def of(self, values: Iterable[Hashable], unknown: int) -> list[int]:
        exact = self._exact
        return [exact[value] if value in exact else self._in_other_precision(value, unknown) for value in values]

    def _in_other_precision(self, value: Hashable, unknown: int) -> int:
        if not _has_fraction(value):
            return unknown
        if (rounded := _as_float32(value)) != value:
            return self._exact.get(rounded, unknown)
        level, *others = self._by_rounding.get(rounded, [None])
        if others:
            raise ValueError(
                f"The level {value} was kept as float32, which cannot tell {level} from {others[0]}. "
                "Give the column as float64, or as text."
            )
        return unknown if level is None else self._exact[level]

    @cached_property
    def _by_rounding(self) -> dict[Hashable, list[Hashable]]:
        found: dict[Hashable, list[Hashable]] = {}
        for level in filter(_has_fraction, self._exact):
            found.setdefault(_as_float32(level), []).append(level)
        return found


def _has_fraction(level: Hashable) -> bool:
    """Whole numbers are identifiers, and a large one must not pass for its neighbour."""
    if isinstance(level, tuple):
        return any(map(_has_fraction, level))
    return isinstance(level, float | np.floating) and not float(level).is_integer()


def _as_float32(level: Hashable) -> Hashable:
    if isinstance(level, tuple):
        return tuple(map(_as_float32, level))
    if not (isinstance(level, float | np.floating) and _has_fraction(level)):
        return level
    rounded = float(np.float32(level))
    return level if rounded.is_integer() else rounded
