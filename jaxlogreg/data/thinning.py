"""An even random sample of rows that arrive in parts, in bounded memory."""

from abc import ABC, abstractmethod

import numpy as np

FEWEST_ROWS = 100  # so few are kept however wide they are: a smaller sample would say nothing


class ThinnedSample[Part](ABC):
    """Keeps each row with the probability `share`, which halves whenever the sample outgrows `most_values`."""

    def __init__(self, most_values: int) -> None:
        self.parts: list[Part] = []
        self.share = 1.0
        self._most_values = most_values
        self._values = 0
        self._random = np.random.default_rng(0)

    @abstractmethod
    def count_rows(self, part: Part) -> int: ...

    @abstractmethod
    def count_values(self, part: Part) -> int: ...

    @abstractmethod
    def take(self, part: Part, rows: np.ndarray) -> Part:
        """Only these rows, which are in order."""

    def add(self, part: Part) -> None:
        self._keep(part, self.share)
        while self._values > self._most_values and sum(map(self.count_rows, self.parts)) > FEWEST_ROWS:
            self._halve()

    def _halve(self) -> None:
        parts, self.parts = self.parts, []
        self._values = 0
        self.share /= 2
        for part in parts:
            self._keep(part, 0.5)

    def _keep(self, part: Part, share: float) -> None:
        count = self.count_rows(part)
        rows = np.arange(count) if share == 1 else np.flatnonzero(self._random.random(count) < share)
        if len(rows):
            kept = self.take(part, rows)
            self.parts.append(kept)
            self._values += self.count_values(kept)
