"""A row of totals, which a spreadsheet's table often ends with, would be fitted as its largest group."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrow import as_numpy
from ..columns import Frame, Kind, kind_of

TOTAL_WORD = r"(?i)^\W*(?:(?:grand|sub)[ -]?)?total|total\W*$"
LABEL_COLUMNS = 3  # the word comes at the start of its row
FEWEST_ROWS = 4  # among fewer, one row is too often the sum of the others by chance
ROUNDING = 1e-4  # of a total that is shown to fewer digits than it has


def first_labelled_total(text: str, columns: list[pa.Array], lines: np.ndarray) -> int | None:
    """The line of the first row that says "total". `text` is the block that the columns came from."""
    if "otal" not in text and "OTAL" not in text:
        return None
    matches = [as_numpy(pc.match_substring_regex(column, TOTAL_WORD)) for column in columns[:LABEL_COLUMNS]]
    labelled = np.any(matches, axis=0)
    return int(lines[labelled.argmax()]) if labelled.any() else None


class TotalsCheck:
    """Compares the last row, and the first that is labelled as a total, with the sums of the others."""

    def __init__(self, labelled_line: int | None) -> None:
        self._labelled_line, self._rows = labelled_line, 0
        self._sums: np.ndarray | float = 0.0
        self._labelled: tuple[np.ndarray, np.ndarray] | None = None  # the row, and the sums above it
        self._last: tuple[int, np.ndarray] | None = None

    def add(self, frame: Frame, lines: np.ndarray) -> None:
        columns = [each for each in frame.values() if isinstance(each, np.ndarray) and kind_of(each) is Kind.NUMBER]
        for row in np.flatnonzero(lines == self._labelled_line):
            above = self._sums + np.array([_sum(column[:row]) for column in columns])
            self._labelled = np.array([column[row] for column in columns], float), above
        self._sums, self._rows = self._sums + np.array([_sum(column) for column in columns]), self._rows + len(lines)
        self._last = int(lines[-1]), np.array([column[-1] for column in columns], float)

    def problems(self) -> list[str]:
        line = None
        if self._last is not None and self._rows >= FEWEST_ROWS:
            agree = _agreements(self._last[1], self._sums - self._last[1])
            line = self._last[0] if len(agree) > 1 and agree.all() else None
        if self._labelled is not None:
            row, above = self._labelled
            agree = _agreements(row, above) | _agreements(row, self._sums - row)
            line = self._labelled_line if 2 * agree.sum() >= len(agree) > 0 else line
        if line is None:
            return []
        return [f"line {line:,} holds the totals of other rows. Pass --skip {line}, or --keep-totals if it is data."]


def _sum(values: np.ndarray) -> float:
    with np.errstate(invalid="ignore", over="ignore"):
        total = values.sum(dtype=float)
        return float(np.nansum(values) if np.isnan(total) else total)


def _agreements(row: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """For each filled cell, whether it is that sum. A 0 or 1 is too easily one by chance."""
    return (np.isclose(row, sums, ROUNDING) & (abs(row) > 1))[np.isfinite(row)]
