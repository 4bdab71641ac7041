"""Joining the blocks of a text table into whole columns.

Touching new memory takes about as long as parsing does, so numbers go to their final place as each block arrives.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from ..columns import Coded
from .cells import PlainNumbers, Words, joined_words
from .scan import Part

SPARE_ROOM = 1.25  # since later rows may be shorter


class Gathered:
    def __init__(self, characters: int = 0) -> None:
        """`characters` is a guess at the file's length. Room that is never filled takes no memory."""
        self.rows, self._room, self._characters = 0, 0, characters
        self._lines = np.empty(0, np.int64)
        self._numbers: dict[str, np.ndarray] = {}
        self._words: dict[str, list[tuple[slice, Words]]] = defaultdict(list)  # which wait for their column's type

    @classmethod
    def of(cls, parts: Iterable[Part]) -> "Gathered":
        gathered = cls()
        for part in parts:
            gathered.add(part)
        return gathered

    def add(self, part: Part) -> None:
        rows = slice(self.rows, self.rows + len(part.lines))
        if rows.stop > self._room:
            expected = len(part.lines) * self._characters / part.characters
            self._room = max(int(SPARE_ROOM * expected), self.rows + rows.stop)
            self._lines = self._enlarged(self._lines)
            for name, values in self._numbers.items():
                self._numbers[name] = self._enlarged(values)
        self._lines[rows], self.rows = part.lines, rows.stop
        for name, cells in part.cells.items():
            if isinstance(cells, PlainNumbers):
                if name not in self._numbers:
                    self._numbers[name] = np.empty(self._room)
                self._numbers[name][rows] = cells.values
            else:
                self._words[name].append((rows, cells))

    def _enlarged(self, values: np.ndarray) -> np.ndarray:
        larger = np.empty(self._room, values.dtype)
        larger[: self.rows] = values[: self.rows]
        return larger

    @property
    def lines(self) -> np.ndarray:
        return self._lines[: self.rows]

    def lacks_words(self, name: str) -> bool:
        """Whether some block of this column held only numbers, whose spelling is not kept."""
        return name in self._numbers

    def replace_words(self, again: "Gathered") -> None:
        """With those of a second reading of some columns."""
        self._words.update(again._words)

    def take_numbers(self, name: str, mark: str) -> np.ndarray:
        values = self._numbers.pop(name) if name in self._numbers else np.empty(self.rows)
        for rows, words in self._words.pop(name, ()):
            values[rows] = words.numbers(mark)
        return values[: self.rows]

    def take_words(self, name: str) -> Coded:
        return joined_words([words for _, words in self._words.pop(name)])
