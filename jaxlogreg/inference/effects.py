"""Marginal effects: how each variable moves the probabilities, on average, with delta-method errors."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..data.frames import as_column, check_same_order
from ..runtime.arrays import Matrix
from ..runtime.checks import as_numbers, check_finite, one_per_row
from .changes import Jumps, Slope, changes
from .distributions import wald_columns
from .fitted import Design, Fitted

DIFFERENCE_PRECISION = 1e-6  # of a derivative that was found by central differences


class Average(NamedTuple):
    """Of each class's probability, or of a change in it."""

    value: np.ndarray  # (classes,)
    gradient: np.ndarray  # (classes, classes - 1, 1 + columns), with respect to the coefficients


def marginal_effects(model: Fitted, x: Any, level: float, offset: Any, weights: Any) -> pd.DataFrame:
    design = model.design(x, offset).on_host()
    if not design.matrix.shape[0]:
        raise ValueError("There are no complete rows to average over.")
    averager = _Averager(model, design, _shares(model, x, design, weights))
    names, effects, errors = [], [], []
    for change in changes(model, x, design):
        signs = model.statistics.signs
        unbounded = signs is not None and bool(signs[:, 1:][:, change.places].any())
        for name, (effect, gradient), moves_unbounded in averager.effects(change, unbounded):
            names.append(name)
            effects.append(effect)
            known = model.statistics.centred_covariance is not None and not moves_unbounded
            variance = model.statistics.covariance_of(gradient).diagonal() if known else effect * np.nan
            errors.append(np.sqrt(np.where((variance >= 0) & ~np.isnan(effect), variance, np.nan)))

    shape = (len(names), len(model.classes))
    columns = wald_columns(np.reshape(effects, shape).T, np.reshape(errors, shape).T, level)
    if model.likelihood.logits == 1:  # the other class loses what the event gains
        return pd.DataFrame({key: values[1] for key, values in columns.items()}, pd.Index(names, name="variable"))
    index = pd.MultiIndex.from_product([model.classes.tolist(), names], names=["class", "variable"])
    return pd.DataFrame({key: values.ravel() for key, values in columns.items()}, index)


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
    """Means over the rows, with their gradients with respect to the contrasts."""

    def __init__(self, model: Fitted, design: Design, shares: np.ndarray) -> None:
        self._statistics, self._likelihood, self._shares = model.statistics, model.likelihood, shares
        self._coef = model.by_logit[:, 1:]
        self._z, self._x = model.logits(design), design.matrix

    def effects(self, change: Slope | Jumps, any_unbounded: bool) -> Iterator[tuple[str, Average, bool]]:
        """Each one's name, its average, and whether it moves a column whose coefficient is unbounded."""
        if isinstance(change, Slope):
            unbounded = any_unbounded and self._moves_unbounded(change.places, change.rates)
            slope = self._slope(change)
            yield change.name, slope._replace(value=slope.value * np.nan) if unbounded else slope, unbounded
            return
        _, base = next(change.settings)
        start = self._probability(change.places, base)
        for name, setting in change.settings:
            end = self._probability(change.places, setting)
            unbounded = any_unbounded and self._moves_unbounded(change.places, setting - base)
            yield name, Average(end.value - start.value, end.gradient - start.gradient), unbounded

    def _moves_unbounded(self, places: list[int], change: Matrix) -> bool:
        assert self._statistics.signs is not None
        return bool((abs(change) @ abs(self._statistics.signs[:, 1:][:, places]).sum(0)).any())

    def _probability(self, places: list[int], columns: Matrix) -> Average:
        """With the model's columns at `places` replaced."""
        own = self._x[:, places]
        predicted = self._likelihood.predicted(self._z + self._shift(places, columns) - self._shift(places, own))
        gradients = []
        for index in range(self._likelihood.classes):
            by_contrast = self._shared_out(predicted.jacobian(index))
            gradient = self._by_coefficient(by_contrast)
            gradient[:, 1:][:, places] = by_contrast.T @ columns
            gradients.append(gradient)
        is_open = self._has_aliases and self._is_open(self._x + self._widened(places, columns - own), 1.0)
        return Average(self._shares @ predicted.probabilities * (np.nan if is_open else 1), np.stack(gradients))

    def _slope(self, change: Slope) -> Average:
        """A coefficient moves it twice: through the logits, and through the rates at which they move."""
        predicted, logit_rates = self._likelihood.predicted(self._z), self._shift(change.places, change.rates)
        gradients = []
        for index in range(self._likelihood.classes):
            gradient = self._by_coefficient(self._shared_out(predicted.rate_jacobian(logit_rates, index)))
            gradient[:, 1:][:, change.places] += self._shared_out(predicted.jacobian(index)).T @ change.rates
            gradients.append(gradient)
        is_open = self._has_aliases and (
            self._is_open(self._x, 1.0) or self._is_open(self._widened(change.places, change.rates), 0.0)
        )
        return Average(self._shares @ predicted.rates(logit_rates) * (np.nan if is_open else 1), np.stack(gradients))

    def _shift(self, places: list[int], columns: Matrix) -> np.ndarray:
        """What these columns add to each logit."""
        return columns @ self._coef[:, places].T

    def _shared_out(self, by_logit: np.ndarray) -> np.ndarray:
        """(rows, contrasts): each row's part in the average of these derivatives."""
        return self._shares[:, None] * by_logit[:, self._likelihood.redundant_logits :]

    def _by_coefficient(self, by_contrast: np.ndarray) -> np.ndarray:
        return np.column_stack([by_contrast.sum(0), by_contrast.T @ self._x])

    @property
    def _has_aliases(self) -> bool:
        return self._statistics.aliased_combinations is not None

    def _widened(self, places: list[int], columns: Matrix) -> Matrix:
        """These columns in their places, and zeros in the others."""
        return columns @ sparse.eye_array(self._x.shape[1], format="csr")[places]

    def _is_open(self, rows: Matrix, intercept: float) -> bool:
        """Whether the data cannot determine the logit, or its change, in some row that counts."""
        return bool(self._statistics.is_undetermined(rows, intercept, DIFFERENCE_PRECISION)[self._shares > 0].any())
