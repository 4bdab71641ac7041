"""Probabilities and their slopes, averaged over rows and within groups, as functions of the coefficients."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from ..likelihoods.base import Predicted
from ..runtime.arrays import Matrix
from ..runtime.checks import is_sparse
from ..runtime.limits import check_limit
from .changes import Settings, Slope
from .delta import Estimates
from .fitted import Fitted
from .sample import Block, Sample
from .thresholds import OrdinalStatistics

BATCH_VALUES = 2**21  # bounds the memory of the quantities whose gradients come from one product
MOST_GRADIENT_VALUES = 2**28
VANISHED = 1e-9  # in a separated fit, a smaller probability shows only where the solver stopped on its way to 0
DIFFERENCE_PRECISION = 1e-6  # of a derivative that was found by central differences


class Weighting(NamedTuple):
    shares: np.ndarray  # each row's part in its group's average
    groups: np.ndarray | None
    count: int  # type: ignore[assignment]  # of groups

    def take(self, rows: slice) -> "Weighting":
        return Weighting(self.shares[rows], None if self.groups is None else self.groups[rows], self.count)

    def means(self, values: np.ndarray) -> np.ndarray:
        """(groups, ...) from (..., rows)."""
        if self.groups is None:
            return (values @ self.shares)[None]
        sums = [
            np.bincount(self.groups, each * self.shares, self.count) for each in values.reshape(-1, len(self.groups))
        ]
        return np.transpose(sums).reshape(self.count, *values.shape[:-1])

    def products(self, values: np.ndarray, x: Matrix) -> np.ndarray:
        """(groups, ..., columns): the means of `values` (..., rows) times the columns of `x` (rows or 1, columns)."""
        if x.shape[0] == 1:
            return self.means(values)[..., None] * (x.toarray() if is_sparse(x) else x)[0]
        rows, shape = len(self.shares), (self.count, *values.shape[:-1], x.shape[1])
        shared = values.reshape(-1, rows) * self.shares
        if self.groups is None:
            return (shared @ x).reshape(shape)
        from scipy.sparse import csc_array

        many = len(shared)
        places = (self.groups[:, None] * many + np.arange(many)).ravel()
        sums = csc_array((shared.T.ravel(), places, np.arange(rows + 1) * many), (self.count * many, rows)) @ x
        return (sums.toarray() if is_sparse(sums) else sums).reshape(shape)


class _Quantity(NamedTuple):
    """Something of each row. Its gradient is `by_logit` times the row, but for the model's columns at `places`."""

    values: np.ndarray  # (classes shown, rows)
    by_logit: np.ndarray  # (classes shown, contrasts, rows)
    by_rate: np.ndarray | None  # a slope's: times `columns`, it is added there. Otherwise `columns` replace the row's
    columns: Matrix  # (rows or 1, places)
    places: list[int]
    is_decided: np.ndarray | None  # (rows,): by separation


def shown_classes(model: Fitted) -> list[int]:
    """Of two classes, the other loses what the event gains."""
    return [1] if len(model.classes) == 2 else list(range(len(model.classes)))


def averages(sample: Sample, weighting: Weighting, changes: Sequence[Slope | Settings]) -> Estimates:
    """(quantities, groups, classes shown): the probability under each setting, and each slope, in their order."""
    model = sample.model
    has_errors = model.statistics.centred_covariance is not None
    shape = sum(each.count for each in changes), weighting.count, len(shown_classes(model))
    logits = 2 if model.likelihood.is_ordinal else len(model.classes) - 1  # that a class's probability depends on
    parameters = (logits, 1 + model.encoding.width) if has_errors else (0, 0)
    size = math.prod(shape) * max(1, math.prod(parameters))
    check_limit(size, MOST_GRADIENT_VALUES, "derivatives of averages", "Ask for fewer variables, values or groups.")
    values, gradients, undecided = np.zeros(shape), np.zeros(shape + parameters), np.zeros(shape[:2])
    per_row = shape[2] * max(1, parameters[0])
    for block in sample.blocks(per_row):
        own, start = weighting.take(block.rows), 0
        quantities = chain.from_iterable(map(_Asked(model, block, has_errors).quantities, changes))
        while batch := list(islice(quantities, max(1, BATCH_VALUES // (per_row * len(block.z))))):
            places = slice(start, start + len(batch))
            values[places] += own.means(np.array([each.values for each in batch])).swapaxes(0, 1)
            for at, each in enumerate(batch, start):
                undecided[at] += 1 if each.is_decided is None else own.means(~each.is_decided)
            if has_errors:
                _add_gradients(gradients[places], batch, own, block.x)
            start += len(batch)
    if has_errors and isinstance(model.statistics, OrdinalStatistics):
        gradients = model.statistics.from_cuts(gradients, shown_classes(model))
    gradients[undecided == 0] = np.nan  # such certainty comes from coefficients that have no error
    if model.statistics.signs is not None:
        are_probabilities = np.array([isinstance(each, Settings) for each in changes for _ in range(each.count)], bool)
        values[(values < VANISHED) & are_probabilities[:, None, None]] = 0
    return Estimates(values, gradients)


def _add_gradients(gradients: np.ndarray, batch: list[_Quantity], weighting: Weighting, x: Matrix) -> None:
    by_logit = np.array([each.by_logit for each in batch])
    gradients[..., 0] += weighting.means(by_logit).swapaxes(0, 1)
    by_column = weighting.products(by_logit, x).swapaxes(0, 1)
    for gradient, each in zip(by_column, batch):
        if each.by_rate is None:
            gradient[..., each.places] = weighting.products(each.by_logit, each.columns)
        else:
            gradient[..., each.places] += weighting.products(each.by_rate, each.columns)
    gradients[..., 1:] += by_column


class _Asked:
    """What one block's rows give for each change."""

    def __init__(self, model: Fitted, block: Block, has_errors: bool) -> None:
        self._model, self._block, self._statistics = model, block, model.statistics
        self._shown = shown_classes(model)
        self._with_errors = self._shown if has_errors else []

    def quantities(self, change: Slope | Settings) -> Iterator[_Quantity]:
        if isinstance(change, Slope):
            yield self._slope(change.places, change.rates(self._block), change.moves_offset)
            return
        own = self._block.x[:, change.places]
        without = self._block.z - self._shift(change.places, own)
        for index, columns in enumerate(change.columns(self._block)):
            z = without + self._shift(change.places, columns)
            if change.offsets is not None:
                assert self._block.offset is not None
                z += change.offsets[index] - self._block.offset
            yield self._probability(z, change.places, columns, own)

    def _probability(self, z: np.ndarray, places: list[int], columns: Matrix, own: Matrix) -> _Quantity:
        """With `columns` instead of the rows' `own` at `places`."""
        predicted, is_decided = self._model.likelihood.predicted(z), self._model.decided(z)
        values = predicted.probabilities.T[self._shown]
        jacobians = self._of_contrasts([predicted.jacobian(index) for index in self._with_errors])
        if self._has_aliases or is_decided is not None:
            change = (columns[np.zeros(len(z), int)] if columns.shape[0] == 1 else columns) - own
        if self._has_aliases:
            values[:, self._is_open(self._block.x + self._widened(places, change), 1.0)] = np.nan
        if is_decided is not None:
            jacobians[..., is_decided & self._moves_unbounded(places, change)] = np.nan
        return _Quantity(values, jacobians, None, columns, places, is_decided)

    def _slope(self, places: list[int], rates: Matrix, moves_offset: bool) -> _Quantity:
        """A coefficient moves it twice: through the logits, and through the rates at which they move."""
        predicted, logit_rates = self._as_they_are, self._shift(places, rates)
        if moves_offset:
            logit_rates = logit_rates + 1
        values = predicted.rates(logit_rates).T[self._shown]
        by_logit = self._of_contrasts([predicted.rate_jacobian(logit_rates, index) for index in self._with_errors])
        if self._has_aliases:
            values[:, self._rows_are_open | self._is_open(self._widened(places, rates), 0.0)] = np.nan
        if self._are_decided is not None:
            values = np.where(self._moves_unbounded(places, rates), np.nan, values)
        return _Quantity(values, by_logit, self._jacobians, rates, places, self._are_decided)

    @cached_property
    def _as_they_are(self) -> Predicted:
        return self._model.likelihood.predicted(self._block.z)

    @cached_property
    def _jacobians(self) -> np.ndarray:
        return self._of_contrasts([self._as_they_are.jacobian(index) for index in self._with_errors])

    @cached_property
    def _are_decided(self) -> np.ndarray | None:
        return self._model.decided(self._block.z)

    def _of_contrasts(self, by_class: list[np.ndarray]) -> np.ndarray:
        """(classes, contrasts, rows), from each class's derivatives (rows, logits)."""
        first = self._model.likelihood.redundant_logits
        return np.array([each.T[first:] for each in by_class]) if by_class else np.empty((0, 0, len(self._block.z)))

    def _shift(self, places: list[int], columns: Matrix) -> np.ndarray:
        """What these columns add to each logit."""
        coef = self._model.by_logit[:, 1:].take(places, axis=1).T
        return columns * coef if len(places) == 1 and not is_sparse(columns) else columns @ coef

    def _moves_unbounded(self, places: list[int], columns: Matrix) -> np.ndarray:
        assert self._statistics.signs is not None
        return abs(columns) @ abs(self._statistics.signs[:, 1:][:, places]).sum(0) > 0

    @property
    def _has_aliases(self) -> bool:
        return self._statistics.aliased_combinations is not None

    @cached_property
    def _rows_are_open(self) -> np.ndarray:
        return self._is_open(self._block.x, 1.0)

    def _widened(self, places: list[int], columns: Matrix) -> Matrix:
        """These columns in their places, and zeros in the others."""
        from scipy.sparse import eye_array

        return columns @ eye_array(self._block.x.shape[1], format="csr")[places]

    def _is_open(self, rows: Matrix, intercept: float) -> np.ndarray:
        """Where the data cannot determine the logit, or its change."""
        return self._statistics.is_undetermined(rows, intercept, DIFFERENCE_PRECISION)
