"""A row of totals, which a spreadsheet's table often has, would be fitted as its largest group."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrow import as_numpy, text_bytes
from ..columns import Frame, Kind, kind_of

LABEL = r"(?i)^\W*(?:(?:grand|sub)[ -]?)?total|total\W*$|\b(?:sum|summe|all|overall|gesamt|mean|average)\b"
LABEL_LETTERS = b"lmvLMV"  # each of those words has one, and no number does
LABEL_COLUMNS = 3  # the word comes at the start of its row
MOST_LABELLED, MOST_COLUMNS = 100, 50  # that are compared; more would only take time
EDGE = 3  # rows at each end of the table, where a total may have any label or none
LONGEST_GROUP = 1000  # rows of one subtotal
ROUNDING = 1e-4  # of a total that is shown to fewer digits than it has
MEAN_ROUNDING = 1e-2


def labelled_lines(columns: list[pa.Array], lines: np.ndarray) -> list[int]:
    """Of the first rows with a word such as "total"."""
    is_labelled = np.zeros(len(lines), bool)
    for column in columns[:LABEL_COLUMNS]:
        if any(map(text_bytes(column).__contains__, LABEL_LETTERS)):
            encoded = column.dictionary_encode()
            is_labelled |= as_numpy(pc.match_substring_regex(encoded.dictionary, LABEL))[as_numpy(encoded.indices)]
    return lines[is_labelled][:MOST_LABELLED].tolist()


class _Suspect(NamedTuple):
    place: int  # among the rows that have numbers
    cells: np.ndarray
    above: np.ndarray  # the tally of all rows above it
    sums_a_group: bool


class TotalsCheck:
    """Compares the rows at each end, and those labelled as totals, with the sums of the others."""

    def __init__(self, labelled: Sequence[int]) -> None:
        self._labelled, self._rows = labelled, 0
        self._tally = np.zeros((2, 1))
        self._suspects: dict[int, _Suspect] = {}  # by line

    def add(self, frame: Frame, lines: np.ndarray) -> None:
        columns = [each for each in frame.values() if isinstance(each, np.ndarray) and kind_of(each) is Kind.NUMBER]
        del columns[MOST_COLUMNS:]
        filled = _have_numbers(columns, len(lines))
        if not filled.any():
            return
        places = np.searchsorted(lines, self._labelled).clip(max=len(lines) - 1)
        labelled = set(places[filled[places] & (lines[places] == self._labelled)].tolist())
        ends = [*_first_rows(filled), *(len(lines) - 1 - row for row in _first_rows(filled[::-1]))]
        start = 0
        for row in sorted(labelled.union(ends)):
            self._count(columns, filled, start, row)
            cells, start = np.array([column[row] for column in columns], float), row
            sums_a_group = row in labelled and _sums_a_group(columns, row, cells)
            self._suspects[int(lines[row])] = _Suspect(self._rows, cells, self._tally, sums_a_group)
        self._count(columns, filled, start, len(lines))

    def _count(self, columns: list[np.ndarray], filled: np.ndarray, start: int, stop: int) -> None:
        self._tally = self._tally + _tally(columns, start, stop)
        self._rows += int(np.count_nonzero(filled[start:stop]))

    def problems(self) -> list[str]:
        subtotals = [line for line, each in self._suspects.items() if each.sums_a_group]
        if 2 * len(subtotals) < len(self._labelled):  # the word is a level, and a few of its rows are sums by chance
            subtotals = []
        return [
            f"line {line:,} holds the totals or means of other rows. "
            f"Pass --skip {line}, or --keep-totals if it is data."
            for line, suspect in self._suspects.items()
            if line in subtotals or self._sums_the_table(suspect, line in self._labelled)
        ]

    def _sums_the_table(self, suspect: _Suspect, labelled: bool) -> bool:
        """Without a label it takes more rows and more columns, since fewer too often agree by chance."""
        cells, rows_above, rows_below = suspect.cells, suspect.place, self._rows - suspect.place - 1
        filled = np.isfinite(cells)
        others = self._tally - np.array([np.where(filled, cells, 0), filled])
        sides = [(others, self._rows - 1)] if labelled else []
        sides += [(suspect.above, rows_above)] if rows_below < EDGE else []
        sides += [(others - suspect.above, rows_below)] if rows_above < EDGE else []
        fewest_rows, fewest_columns = (2, 1) if labelled else (3, 2)
        may_be_mean = labelled and len(self._labelled) <= EDGE and filled.sum() > 1
        return any(
            _agrees(cells, sums, fewest_columns)
            or (may_be_mean and _are_means_or_sums(cells, sums, counts)[filled].all())
            for (sums, counts), rows in sides
            if rows >= fewest_rows
        )


def _have_numbers(columns: list[np.ndarray], rows: int) -> np.ndarray:
    """A footnote has none."""
    filled = np.zeros(rows, bool)
    for column in columns:
        filled |= np.isfinite(column)
        if filled.all():
            break
    return filled


def _first_rows(filled: np.ndarray) -> list[int]:
    """The first `EDGE` that are filled. They nearly always come at once, which spares listing them all."""
    return np.flatnonzero(filled[:EDGE] if filled[:EDGE].all() else filled)[:EDGE].tolist()


def _tally(columns: list[np.ndarray], start: int, stop: int) -> np.ndarray:
    """Over these rows, the sum of each column's finite values, and below that their count."""
    tally = np.zeros((2, len(columns)))
    with np.errstate(invalid="ignore", over="ignore"):
        for place, column in enumerate(columns):
            values = column[start:stop]
            if not np.isfinite(total := values.sum(dtype=float)):
                values = values[np.isfinite(values)]
                total = values.sum()
            tally[:, place] = total, len(values)
    return tally


def _sums_a_group(columns: list[np.ndarray], row: int, cells: np.ndarray) -> bool:
    """Whether the row is the sum of two or more rows right above it, or right below."""
    for step in (-1, 1):
        beside = np.column_stack([column[row::step][1:LONGEST_GROUP] for column in columns])
        if _agrees(cells, np.where(np.isfinite(beside), beside, 0).cumsum(0)[1:], 2):
            return True
    return False


def _are_means_or_sums(cells: np.ndarray, sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A summary row may sum the counts and average the measurements."""
    return np.isclose(cells * counts, sums, MEAN_ROUNDING) | _are_sums(cells, sums)


def _are_sums(cells: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """A 0 or 1 is too easily one by chance."""
    return np.isclose(cells, sums, ROUNDING) & (abs(cells) > 1)


def _agrees(cells: np.ndarray, sums: np.ndarray, fewest: int) -> bool:
    """Whether half of the filled cells are the sums, or some row of them."""
    agreements = _are_sums(cells, sums).sum(-1)
    return bool(np.any(agreements >= max(fewest, np.isfinite(cells).sum() / 2)))
