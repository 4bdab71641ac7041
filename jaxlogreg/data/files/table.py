"""What text and Parquet tables have in common: named columns, read whole or in chunks."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...runtime.errors import listed
from ..columns import Coded, Column, Kind, Level, as_coded, as_whole_numbers
from .evidence import Example
from .formats import naming, report
from .options import Reading, ReadOptions
from .spellings import MISSING_WORDS, is_number, label_key

if TYPE_CHECKING:
    import pyarrow


@dataclass(frozen=True)
class Selection:
    """Which columns to read, and what is known of them beforehand."""

    names: Sequence[str]
    labels: Collection[str] = ()  # in which spellings of one label are merged
    identifiers: Collection[str] = ()  # read as text, since long ones would lose digits as numbers
    numbers: Collection[str] = ()  # that a model needs as numbers
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)  # that a model knows, of columns of text


class Table(ABC):
    """Call `load` once. It returns the first chunk, which is every row unless the table is streamed."""

    names: list[str]
    index_names: Sequence[str] = ()  # read only when asked for by name
    has_header = True
    is_text = False

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.options = path, options
        self.rows = 0
        self.skipped: dict[str, int] = {}  # records that are not rows, by cause
        self.problems: list[str] = []
        self.infinite: dict[str, Example] = {}  # of text: each column's first infinite number
        self._selection = Selection(())
        self._held: dict[str, Column] | None = None
        self._spellings: dict[str, dict[str, str]] = {}

    @abstractmethod
    def _load(self, streamed: bool) -> dict[str, Column] | None:
        """Count the rows and find the file's problems. Return all rows, unless streamed."""

    @abstractmethod
    def _chunks(self) -> Iterator[dict[str, Column]]:
        """Read the rows again, a few at a time."""

    @abstractmethod
    def as_written(self, names: Sequence[str]) -> Iterator[Sequence["pyarrow.Array"]]:
        """The text of these columns' cells, a few rows at a time."""

    @property
    def reading(self) -> Reading:
        return Reading(missing=list(self.options.missing), ignore_case=self.options.ignore_case)

    def check_has(self, names: Collection[str]) -> None:
        if absent := sorted(set(names).difference(self.names, self.index_names)):
            raise ValueError(f"{self.path} has no column {listed(absent)}; it has {listed(self.names, 30)}.")

    def load(self, selection: Selection, streamed: bool = False) -> dict[str, Column]:
        """The file's `problems` are not raised until `check`, so that the caller can add its own."""
        self.check_has([*selection.names, *self.options.categories])
        self._selection = selection
        self._spellings = {
            name: {label_key(each): each for each in levels} for name, levels in selection.levels.items()
        }
        with naming(self.path, self.options.encoding):
            whole = self._load(streamed)
            if not self.rows:
                report(self.problems or ["there are no rows."])
            if whole is None:
                return self._finished(next(self._chunks()))
            self._held = self._finished(whole)
            return self._held

    def check(self) -> None:
        with naming(self.path):
            report(self.problems)

    def chunks(self) -> Iterator[dict[str, Column]]:
        if self._held is not None:
            yield self._held
            return
        with naming(self.path):
            yield from map(self._finished, self._chunks())

    def _finished(self, frame: dict[str, Column]) -> dict[str, Column]:
        return {name: self._with_options(name, column) for name, column in frame.items()}

    def _with_options(self, name: str, column: Column) -> Column:
        options = self.options
        if options.missing:
            column = _without(column, options.missing)
        if name in options.categories:
            return _as_categories(column)
        if name in self._selection.numbers and isinstance(column, Coded) and column.kind is Kind.TEXT:
            return _as_numbers(column)
        has_spellings = options.ignore_case or (self.is_text and name in self._selection.labels)
        if has_spellings and isinstance(column, Coded) and not column.holds_numbers:
            return _merged_spellings(column, self._spellings.setdefault(name, {}))
        return column


def _plain_number(word: Level) -> float:
    """NaN for any other word."""
    try:
        return float(str(word))
    except ValueError:
        return np.nan


def _as_numbers(column: Coded) -> Column:
    """If they all are, as in a Parquet file that has a number as text."""
    numbers = np.array([_plain_number(word) for word in column.levels], float)
    return column.looked_up(numbers, np.nan) if MISSING_WORDS.issuperset(column.levels[np.isnan(numbers)]) else column


def _without(column: Column, words: Sequence[str]) -> Column:
    """With gaps for the user's missing words; -999 also stands for -999.0."""
    if isinstance(column, Coded):
        return column.with_levels([level for level in column.levels.tolist() if str(level) not in words])
    is_code = np.isin(column, [_plain_number(word) for word in words])
    return np.where(is_code, np.nan, column) if is_code.any() else column


def _as_categories(column: Column) -> Coded:
    """Levels are text. Those that are all numbers are in numerical order, as in a formula's C()."""
    if not isinstance(column, Coded):
        coded = as_coded(column)
        return Coded(coded.codes, as_whole_numbers(coded.levels)).respelled(str)
    if column.kind is Kind.TEXT and all(map(is_number, column.levels)):
        column = column.with_levels(sorted(column.levels, key=_plain_number))
    return column if column.kind is Kind.ORDERED else Coded(column.codes, column.levels)


def _merged_spellings(column: Coded, known: dict[str, str]) -> Coded:
    """The commonest spelling wins, and `known` keeps it for later chunks."""
    for word in column.levels[np.argsort(-column.counts(), kind="stable")]:
        known.setdefault(label_key(word), word)
    merged = column.respelled(lambda word: known[label_key(word)])
    # By their keys, "no" comes before "Yes".
    return merged.with_levels(sorted(merged.levels, key=label_key)) if column.kind is Kind.TEXT else merged
