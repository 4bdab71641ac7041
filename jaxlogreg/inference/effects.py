"""Marginal effects: how each variable moves the probabilities, on average, with delta-method errors."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..data.frames import as_column, check_same_order
from ..likelihoods.base import Predicted
from ..runtime.arrays import Matrix
from ..runtime.checks import as_numbers, check_finite, one_per_row
from .changes import Jumps, Slope, changes
from .distributions import wald_columns
from .fitted import Design, Fitted
from .statistics import Statistics

BATCH_VALUES = 2**22  # bounds the memory of the effects whose errors are found together
MOST_IN_A_BATCH = 256  # more make the products no faster
DIFFERENCE_PRECISION = 1e-6  # of a derivative that was found by central differences


class Effect(NamedTuple):
    """On one class's probability. Its gradient is `by_row`' times the design, plus `direct` at `places`."""

    name: str
    value: float
    by_row: np.ndarray  # (rows, contrasts)
    direct: np.ndarray  # (contrasts, places)
    places: list[int]
    has_error: bool  # not if it moves a column whose coefficient is unbounded


def marginal_effects(model: Fitted, x: Any, level: float, offset: Any, weights: Any) -> pd.DataFrame:
    design = model.design(x, offset).on_host()
    if not design.matrix.shape[0]:
        raise ValueError("There are no complete rows to average over.")
    # With one logit, the other class loses what the event gains.
    shown = [1] if model.likelihood.logits == 1 else list(range(len(model.classes)))
    averager = _Averager(model, design, _shares(model, x, design, weights), shown)
    effects = chain.from_iterable(map(averager.effects, changes(model, x, design)))
    size = min(max(1, BATCH_VALUES // (design.matrix.shape[0] * len(model.classes))), MOST_IN_A_BATCH)
    names, values, errors = [], [], []
    while batch := list(islice(effects, size)):
        names += [each.name for each in batch]
        values += [each.value for each in batch]
        errors += _errors(model.statistics, design.matrix, batch).tolist()

    names, shape = names[:: len(shown)], (-1, len(shown))
    columns = wald_columns(np.reshape(values, shape).T.ravel(), np.reshape(errors, shape).T.ravel(), level)
    if len(shown) == 1:
        return pd.DataFrame(columns, pd.Index(names, name="variable"))
    index = pd.MultiIndex.from_product([model.classes.tolist(), names], names=["class", "variable"])
    return pd.DataFrame(columns, index)


def _errors(statistics: Statistics, x: Matrix, effects: list[Effect]) -> np.ndarray:
    """Together, so that one pass over `x` and one over the covariance serve them all."""
    if statistics.centred_covariance is None:
        return np.full(len(effects), np.nan)
    by_row = np.concatenate([each.by_row.T for each in effects])
    gradients = np.column_stack([by_row.sum(1), by_row @ x]).reshape(len(effects), -1, 1 + x.shape[1])
    for gradient, effect in zip(gradients, effects):
        gradient[:, 1:][:, effect.places] += effect.direct
    variances = statistics.covariance_of(gradients).diagonal()
    is_known = np.array([each.has_error and not np.isnan(each.value) for each in effects])
    return np.sqrt(np.where(is_known & (variances >= 0), variances, np.nan))


def _shares(model: Fitted, x: Any, design: Design, weights: Any) -> np.ndarray:
    """Each complete row's part in the average."""
    complete = np.ones(design.matrix.shape[0], bool) if design.complete is None else design.complete
    check_same_order({"x": x, "weights": weights})
    if weights is None:
        roles = [
            role for role in ("weights", "survey_weights", "trials") if role in model.per_row and len(complete) > 1
        ]
        factors = [model.per_row_values(role, x) for role in roles]
        if absent := [role for role, values in zip(roles, factors) if values is None]:
            raise ValueError(
                f"This model was fitted with {' and '.join(absent)}, which count in the average. "
                "Pass how much each of these rows counts as weights=, or weights=1 to count them alike."
            )
        weights = np.prod([values for values in factors if values is not None], axis=0)
    weights = as_numbers(as_column(model.named_values(x, weights, "weights"), "weights"), "weights")
    weights = one_per_row(weights if weights.ndim else np.full(len(complete), weights), "weights", len(complete))
    weights = np.where(np.isnan(weights), 0.0, weights)[complete]  # as in the fit, such a row is left out
    check_finite(weights, "weights")
    if weights.min() < 0 or not weights.any():
        raise ValueError("weights must not be negative, or all zero.")
    return weights / weights.sum()


class _Averager:
    """Means over the rows, with their derivatives with respect to the contrasts."""

    def __init__(self, model: Fitted, design: Design, shares: np.ndarray, classes: list[int]) -> None:
        self._statistics, self._likelihood, self._classes = model.statistics, model.likelihood, classes
        self._coef, self._shares = model.by_logit[:, 1:], shares
        self._z, self._x = model.logits(design), design.matrix
        self._as_they_are = self._likelihood.predicted(self._z)

    def effects(self, change: Slope | Jumps) -> Iterator[Effect]:
        """Each of its names, on each class."""
        return self._slope(change) if isinstance(change, Slope) else self._jumps(change)

    def _jumps(self, change: Jumps) -> Iterator[Effect]:
        places, own = change.places, self._x[:, change.places]
        _, base = next(change.settings)
        to_base = base - own
        start, start_is_open = self._moved(places, to_base)
        for name, setting in change.settings:
            to_setting = setting - own
            end, is_open = self._moved(places, to_setting)
            values = self._shares @ (end.probabilities - start.probabilities)
            has_error = not self._moves_unbounded(places, setting, base)
            for index in self._classes:
                after, before = self._shared_out(end.jacobian(index)), self._shared_out(start.jacobian(index))
                direct = after.T @ to_setting - before.T @ to_base
                value = np.nan if is_open or start_is_open else values[index]
                yield Effect(name, value, after - before, direct, places, has_error)

    def _moved(self, places: list[int], change: Matrix) -> tuple[Predicted, bool]:
        """With this added to the model's columns at `places`, and whether the data leaves that open."""
        is_open = self._has_aliases and self._is_open(self._x + self._widened(places, change), 1.0)
        return self._likelihood.predicted(self._z + self._shift(places, change)), is_open

    def _slope(self, change: Slope) -> Iterator[Effect]:
        """A coefficient moves it twice: through the logits, and through the rates at which they move."""
        predicted, places = self._as_they_are, change.places
        logit_rates = self._shift(places, change.rates)
        is_unknown = self._moves_unbounded(places, change.rates) or (
            self._has_aliases and (self._rows_are_open or self._is_open(self._widened(places, change.rates), 0.0))
        )
        values = self._shares @ predicted.rates(logit_rates)
        for index in self._classes:
            by_row = self._shared_out(predicted.rate_jacobian(logit_rates, index))
            direct = self._shared_out(predicted.jacobian(index)).T @ change.rates
            yield Effect(change.name, np.nan if is_unknown else values[index], by_row, direct, places, has_error=True)

    def _moves_unbounded(self, places: list[int], columns: Matrix, base: "Matrix | None" = None) -> bool:
        signs = self._statistics.signs
        if signs is None or not (unbounded := abs(signs[:, 1:][:, places]).sum(0)).any():
            return False
        return bool((abs(columns if base is None else columns - base) @ unbounded).any())

    def _shift(self, places: list[int], columns: Matrix) -> np.ndarray:
        """What these columns add to each logit."""
        return columns @ self._coef[:, places].T

    def _shared_out(self, by_logit: np.ndarray) -> np.ndarray:
        """(rows, contrasts): each row's part in the average of these derivatives."""
        return self._shares[:, None] * by_logit[:, self._likelihood.redundant_logits :]

    @cached_property
    def _rows_are_open(self) -> bool:
        return self._is_open(self._x, 1.0)

    @property
    def _has_aliases(self) -> bool:
        return self._statistics.aliased_combinations is not None

    def _widened(self, places: list[int], columns: Matrix) -> Matrix:
        """These columns in their places, and zeros in the others."""
        return columns @ sparse.eye_array(self._x.shape[1], format="csr")[places]

    def _is_open(self, rows: Matrix, intercept: float) -> bool:
        """Whether the data cannot determine the logit, or its change, in some row that counts."""
        return bool(self._statistics.is_undetermined(rows, intercept, DIFFERENCE_PRECISION)[self._shares > 0].any())
