"""The mean probability along one variable, at a cost that does not multiply the rows by the values."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.columns import Column, Kind, Level, as_coded, as_values, take_rows
from .averages import Weighting
from .changes import Changes, chosen_column
from .effects import Population
from .sample import matrix_column
from .slopes import has_steps

EVEN_POINTS, QUANTILE_POINTS = 33, 15  # the second follow the rows where they crowd into one end of the range
TAIL = 0.001  # the share of rows left off each end, so that one wild value does not set the range
RUG_POINTS = 200
FEWEST_KEPT_ROWS = 5000  # in each group
KEPT_ROWS_FOR_A_COLUMN = 20  # a sample adds about columns / rows to the curve's variance


class Grid(NamedTuple):
    values: list[Any]  # numbers, where it is continuous
    is_continuous: bool
    rug: np.ndarray  # where the rows lie along a number
    levels: int = 0  # how many a category has, of which `values` may be only the commonest


class Curves(Population):
    def keys(self, others: list[str]) -> list[tuple[Level, ...]]:
        """What tells the curves apart, in the order of `along`: the other variables' values, then the group."""
        groups = [()] if self._groups is None else list(self._groups.to_frame().itertuples(index=False))
        return [(*values, *group) for values in product(*self._usual(others).values()) for group in groups]

    def _usual(self, names: list[str]) -> dict[str, list[Level]]:
        return {name: self._changes.settings({name: None}).labels for name in names}

    def grid(self, name: str, chosen: list[Level] | None, most_levels: int) -> Grid:
        """The `chosen` values, or else those that cover the rows."""
        variable, inputs = self._model.encoding.variables[name], self._sample.inputs
        if variable.levels is not None or variable.kind in (Kind.BOOLEAN, Kind.DATE):
            column = inputs[name] if self._sample.is_frame else matrix_column(self._model, inputs, name)
            return self._levels(name, chosen, column, most_levels)
        numbers = np.sort(self._sample.numbers_of(name).astype(float))
        distinct = 1 + np.count_nonzero(np.diff(numbers))
        is_stepped = self._sample.is_frame and has_steps(self._model.encoding.as_terms.involving(name)[0], inputs, name)
        if distinct <= 2 or (is_stepped and distinct <= most_levels):
            return Grid(chosen or np.unique(numbers).tolist(), False, np.empty(0))

        if chosen is not None:  # a line is drawn from left to right
            chosen = np.sort(as_values(chosen_column(self._model.encoding, name, chosen))).tolist()

        def quantiles(count: int) -> np.ndarray:
            return np.unique(numbers[np.rint(np.linspace(TAIL, 1 - TAIL, count) * (len(numbers) - 1)).astype(int)])

        rug = quantiles(RUG_POINTS)
        low, high = rug[[0, -1]] if len(rug) > 1 else numbers[[0, -1]]
        even = np.linspace(low, high, EVEN_POINTS)
        if is_stepped:  # a number that the formula makes a category of has no values between those of the rows
            even = numbers[np.searchsorted(numbers, even)]
        return Grid(chosen or np.union1d(even, quantiles(QUANTILE_POINTS)).tolist(), True, rug)

    def _levels(self, name: str, chosen: list[Level] | None, column: Column, most: int) -> Grid:
        if chosen is not None:
            return Grid(chosen, False, np.empty(0))
        levels = self._usual([name])[name]
        totals = as_coded(column).totals(self._weighting.shares)
        commonest = set(sorted(levels, key=lambda level: -totals.get(level, 0))[:most])
        return Grid([level for level in levels if level in commonest], False, np.empty(0), len(levels))

    def along(self, name: str, values: list[Level], others: list[str], level: float) -> pd.DataFrame:
        """`margins` at these values. A large group is first replaced by a weighted sample that stands for it."""
        chosen = {name: values, **self._usual(others)}
        most = max(FEWEST_KEPT_ROWS, KEPT_ROWS_FOR_A_COLUMN * self._model.encoding.width)
        if len(self._sample) > most * (1 if self._groups is None else len(self._groups)):
            self._thin(self._risks({name: [each[len(each) // 2]] for name, each in chosen.items()}), most)
        return self.margins(chosen, level)

    def _table(self, columns: Mapping[str, np.ndarray], index: pd.Index | None) -> pd.DataFrame:
        if np.isnan(columns["estimate"]).all():
            raise ValueError(
                "There is nothing to draw: this variable is aliased with others, so each value of it makes rows unlike "
                "any in training. Pass only the rows and values that can go together, or merge those variables."
            )
        return super()._table(columns, index)

    def _risks(self, fixed: dict[str, list[Level]]) -> np.ndarray:
        """Each row's chance of the rarest class, with the variables fixed. Rows alike in it have like curves."""
        model, setting = self._model, self._changes.settings(fixed)
        coefficients, rarest = model.by_logit[:, 1:][:, setting.places], np.argmin(model.statistics.class_totals)
        risks = np.empty(len(self._sample))
        for block in self._sample.blocks():
            (columns,) = setting.columns(block)
            z = block.z - block.x[:, setting.places] @ coefficients.T + columns @ coefficients.T
            risks[block.rows] = model.likelihood.probabilities(z)[:, rarest]
        return risks

    def _thin(self, risks: np.ndarray, most: int) -> None:
        sample, (shares, groups, count) = self._sample, self._weighting
        shares = shares.copy()
        for group in range(count):
            rows = np.arange(len(sample)) if groups is None else np.flatnonzero(groups == group)
            if len(rows) > most:
                shares[rows] = _thinned_shares(shares[rows], risks[rows], most)
        kept = np.flatnonzero(shares)
        self._sample = replace(
            sample,
            inputs=take_rows(sample.inputs, kept) if sample.is_frame else sample.inputs[kept],
            offset=None if sample.offset is None else sample.offset[kept],
            numbers=sample.numbers[kept],
        )
        self._weighting = Weighting(shares[kept], None if groups is None else groups[kept], count)
        self._changes = Changes(self._sample)


def _thinned_shares(shares: np.ndarray, risks: np.ndarray, count: int) -> np.ndarray:
    """Zero for all but `count` rows, taken at even steps in order of risk.

    The steps are closer among high risks, since a few such rows make most of a rare event's mean.
    """
    order = np.argsort(risks)
    emphasis = 1 + risks / max(shares @ risks, np.finfo(float).tiny)
    reached = np.cumsum((shares * emphasis)[order])
    picks = order[np.searchsorted(reached, (np.arange(count) + 0.5) / count * reached[-1])]
    thinned = np.bincount(picks, 1 / emphasis[picks], len(shares))
    return thinned / thinned.sum()
