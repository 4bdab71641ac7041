"""The one form that a column takes inside the package: an array of numbers, or codes into levels."""

import numbers
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property, reduce

import numpy as np

from ..runtime.checks import one_per_row
from ..runtime.errors import listed
from .codes import LevelCodes, renumbered

MISSING, UNKNOWN = -1, -2  # the codes of a gap, and of a value that is not among the levels
FEW_LEVELS = 200  # looking up so many is quicker than finding which of them occur
UNNAMED_INDEX = re.compile(r"__index_level_\d+__")  # what pandas calls its index when it stores one

type Level = Hashable
type RowNumbers = range | np.ndarray  # the user's numbers for some rows
type Totals = dict[Level, float]  # a count or a weight for each level


class Kind(StrEnum):
    NUMBER = "number"
    BOOLEAN = "boolean"
    TEXT = "text"  # words that nobody has declared to be categories
    CATEGORY = "category"
    ORDERED = "ordered"
    DATE = "date"  # the levels are ISO 8601 text
    COMBINED = "combined"  # the levels are tuples, of a level from each of several columns


class Levels(list[Level]):
    """Levels that new rows are matched to again and again, so that a few rows must not cost a walk through them all."""

    @cached_property
    def codes(self) -> LevelCodes:
        return LevelCodes(self)

    @cached_property
    def array(self) -> np.ndarray:
        return level_array(self)


def as_levels(levels: Iterable[Level]) -> Levels:
    return levels if isinstance(levels, Levels) else Levels(levels)


@dataclass(frozen=True)
class Coded:
    """Row i holds `levels[codes[i]]`. The codes of two levels with no gaps may be booleans."""

    codes: np.ndarray
    levels: np.ndarray
    kind: Kind = Kind.CATEGORY
    zone: str | None = None  # of dates whose levels are in UTC: where their hours and days are counted

    def __getitem__(self, rows: slice | np.ndarray) -> "Coded":
        return Coded(self.codes[rows], self.levels, self.kind, self.zone)

    def __len__(self) -> int:
        return len(self.codes)

    def looked_up(self, by_level: np.ndarray | Sequence[object], gap: object) -> np.ndarray:
        """For each row, its level's entry in `by_level`, or `gap` where it is missing."""
        by_level = np.asarray(by_level)
        table = np.empty(len(by_level) + 1, np.result_type(by_level, np.min_scalar_type(gap)))  # type: ignore[arg-type]
        table[:-1], table[MISSING] = by_level, gap
        return table[self.codes.view(np.int8) if self.codes.dtype == bool else self.codes]

    def counts(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Each level's number of rows, or their total weight."""
        if self.codes.dtype == bool and weights is None:
            ones = np.count_nonzero(self.codes)
            return np.array([len(self.codes) - ones, ones])
        if self.codes.min(initial=0) == MISSING:
            return np.bincount(self.codes.astype(np.intp) + 1, weights, len(self.levels) + 1)[1:]
        return np.bincount(self.codes, weights, len(self.levels))

    def totals(self, weights: np.ndarray | None = None) -> Totals:
        return dict(zip(self.levels.tolist(), self.counts(weights).tolist()))

    def recoded(self, levels: Iterable[Level]) -> np.ndarray:
        """Codes into other levels."""
        if len(self.levels) > max(len(self), FEW_LEVELS):  # only those that occur are looked up
            used, codes = np.unique(np.concatenate([self.codes, [MISSING]]), return_inverse=True)
            return Coded(codes[:-1] - 1, self.levels[used[1:]]).recoded(levels)
        table = as_levels(levels).codes.of(self.levels.tolist(), UNKNOWN)
        if table == list(range(len(table))):
            return self.codes
        return self.looked_up(np.array(table, np.int32), MISSING)

    def with_levels(self, levels: Sequence[Level]) -> "Coded":
        """The same rows over these levels. Any other value becomes missing."""
        codes = self.recoded(levels)
        codes = codes if codes is self.codes else np.maximum(codes, MISSING)
        return Coded(codes, level_array(levels), self.kind, self.zone)

    def respelled(self, spell: Callable[[str], Level]) -> "Coded":
        """With each level respelled, or missing for None. Levels that become equal merge, where the first was."""
        spellings = [spell(level) for level in self.levels.tolist()]
        levels = [level for level in dict.fromkeys(spellings) if level is not None]
        return replace(self, levels=np.fromiter(spellings, object, len(spellings))).with_levels(levels)

    @property
    def holds_numbers(self) -> bool:
        return self.levels.dtype.kind != "O"


type Column = Coded | np.ndarray  # numbers have NaN for a gap; booleans with gaps are Coded
type Frame = Mapping[str, Column]


def kind_of(column: Column) -> Kind:
    if isinstance(column, Coded):
        return column.kind
    return Kind.BOOLEAN if column.dtype == bool else Kind.NUMBER


def check_length(column: Column, name: str, rows: int) -> None:
    one_per_row(column.codes if isinstance(column, Coded) else column, name, rows)


def level_array(levels: Iterable[Level]) -> np.ndarray:
    """Numbers as a numeric array, anything else as objects."""
    values = list(levels)
    if any(issubclass(kind, np.generic) for kind in set(map(type, values))):
        values = [value.item() if isinstance(value, np.generic) else value for value in values]
    if all(issubclass(kind, numbers.Number) for kind in set(map(type, values))):
        array = np.array(values)
        return array if array.dtype.kind in "biuf" else array.astype(float)
    return np.fromiter(values, object, len(values))


def as_coded(column: Column) -> Coded:
    """Any column as categories."""
    if isinstance(column, Coded):
        return column
    if len(column):  # two values, the usual labels, take no sort
        low, high = column.min(), column.max()
        is_high = column == high
        if low < high and np.count_nonzero(is_high) + np.count_nonzero(column == low) == len(column):
            return Coded(is_high, np.array([low, high]))
        if column.dtype.kind in "iu" and int(high) - int(low) < 4 * len(column):  # nor do numbered groups
            places = column.astype(np.intp) - low.astype(np.intp)
            occurs = np.bincount(places) > 0
            return Coded(renumbered(places, occurs), np.flatnonzero(occurs).astype(column.dtype) + low)
    levels = np.unique(column)
    levels = levels[~missing(levels)]
    return Coded(np.where(missing(column), MISSING, np.searchsorted(levels, column)), levels)


def as_values(column: Column) -> np.ndarray:
    """A column whose levels are numbers or booleans, as a plain array."""
    if not isinstance(column, Coded):
        return column
    if missing(column).any():
        return column.looked_up(column.levels.astype(float), np.nan)
    return column.levels[column.codes.astype(np.intp, copy=False)]


def as_whole_numbers(values: np.ndarray) -> np.ndarray:
    """Integers where every value is one, so that labels and levels read 1 and not 1.0."""
    head = values[:100]  # most columns of fractions show it at once
    if values.dtype.kind != "f" or (head != np.floor(head)).any():
        return values
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    return whole if (whole == values).all() else values


def missing(column: Column) -> np.ndarray:
    if isinstance(column, Coded):
        return column.codes == MISSING
    is_nan = column != column
    return is_nan if column.ndim == 1 else is_nan.any(1)


def gaps_in(frame: Frame) -> dict[str, np.ndarray]:
    """For each column that has missing values, where they are."""
    return {name: gaps for name, column in frame.items() if (gaps := missing(column)).any()}


def none_of(masks: Iterable[np.ndarray]) -> np.ndarray:
    return ~reduce(np.logical_or, masks)


def take_rows(frame: Frame, rows: slice | np.ndarray) -> dict[str, Column]:
    return {name: column[rows] for name, column in frame.items()}


def spread_out(column: Column, present: np.ndarray) -> Column:
    """The column's values in the rows marked `present`, and gaps in the others."""
    if isinstance(column, Coded):
        codes = np.full(len(present), MISSING)
        codes[present] = column.codes
        return replace(column, codes=codes)
    values = np.full((len(present), *column.shape[1:]), np.nan)
    values[present] = column
    return values


def combined(columns: Sequence[Column]) -> Column:
    """One column as it is; several as one whose levels are the tuples that occur."""
    if len(columns) == 1:
        return columns[0]
    parts = [as_coded(column) for column in columns]
    present, sizes = none_of(map(missing, parts)), [len(part.levels) or 1 for part in parts]
    cells, codes = np.unique(np.ravel_multi_index([part.codes[present] for part in parts], sizes), return_inverse=True)
    members = [part.levels[places].tolist() for part, places in zip(parts, np.unravel_index(cells, sizes))]
    return spread_out(Coded(codes, np.fromiter(zip(*members), object, len(cells)), Kind.COMBINED), present)


def merged_totals(earlier: Totals, later: Totals) -> Totals:
    """Both added up. A declared order survives where one has all the levels in the other's order; else they sort."""
    shorter, longer = sorted((earlier, later), key=len)
    try:
        same_order = list(shorter) == [level for level in longer if level in shorter]
        levels = list(longer) if same_order else sorted(earlier.keys() | later.keys())  # type: ignore[type-var]
    except TypeError as error:
        raise ValueError(
            f"Values such as {listed(later, 2)} do not go with earlier ones such as {listed(earlier, 2)}."
        ) from error
    return {level: earlier.get(level, 0) + later.get(level, 0) for level in levels}
