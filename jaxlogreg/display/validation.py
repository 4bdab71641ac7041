"""Scores that are corrected for optimism."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..inference.scores import NullScores
from .evaluation import SCORE_NAMES, figure
from .rendering import Page, Table, as_html, as_text

if TYPE_CHECKING:
    import pandas


def _corrected(name: str) -> property:
    return property(lambda self: self.apparent[name] - self.optimism[name], doc=f"{SCORE_NAMES[name]}, corrected.")


@dataclass(frozen=True, repr=False)
class Validation:
    """What `validate` returns. It has `Evaluation`'s scores, each less its optimism, but no Hosmer-Lemeshow test.

    Attributes:
        apparent, optimism: dicts by score: on the training rows, and how much of that is owed to having seen them.
        null: as in an `Evaluation`.
        auc_margin, level: half the width of `auc_interval`, and its confidence.
        rows, draws, separated: how many rows, resamples, and separated resamples.

    Example:
        >>> scores = jl.validate(*jl.read_xy("data/generated_boundary.csv"), draws=50, alpha=1)
        >>> list(scores.table.columns)
        ['apparent', 'optimism', 'corrected', 'null']
    """

    apparent: dict[str, float]
    optimism: dict[str, float]
    null: NullScores
    auc_margin: float
    level: float
    rows: int
    draws: int
    separated: int

    auc = _corrected("auc")
    brier = _corrected("brier")
    log_loss = _corrected("log_loss")
    accuracy = _corrected("accuracy")
    calibration_slope = _corrected("calibration_slope")
    calibration_intercept = _corrected("calibration_intercept")

    @property
    def auc_interval(self) -> tuple[float, float]:
        """The apparent AUC's DeLong interval, moved by the optimism."""
        low, high = np.clip([self.auc - self.auc_margin, self.auc + self.auc_margin], 0, 1).tolist()
        return low, high

    @property
    def table(self) -> "pandas.DataFrame":
        """A row for each score."""
        import pandas

        index = pandas.Index(SCORE_NAMES, name="score")
        return pandas.DataFrame(map(self._row, SCORE_NAMES), index, ["apparent", "optimism", "corrected", "null"])

    def _row(self, name: str) -> list[float]:
        return [self.apparent[name], self.optimism[name], getattr(self, name), getattr(self.null, name, math.nan)]

    def _page(self) -> Page:
        known = {name: label for name, label in SCORE_NAMES.items() if not math.isnan(self.apparent[name])}
        rows = [[label, *map(figure, self._row(name))] for name, label in known.items()]
        notes, (low, high) = [], self.auc_interval
        if not math.isnan(low):
            notes.append(f"Corrected AUC's {100 * self.level:g}% interval: {low:.4f} to {high:.4f}")
        if self.separated:
            notes.append(f"The log-loss and calibration leave out {self.separated:,} separated resample(s).")
        heading = f"Scores on {self.rows:,} rows, corrected for optimism by {self.draws:,} resamples"
        return Page([heading], [Table("", ["", "apparent", "optimism", "corrected", "null model"], rows)], notes)

    def __repr__(self) -> str:
        return as_text(self._page())

    def _repr_html_(self) -> str:
        return as_html(self._page())
