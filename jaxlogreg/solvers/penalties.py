"""What is added to the loss, and where the parameters may lie. Each array broadcasts against flat parameters."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from ..runtime.arrays import Array, Flat, PerFit, any_true


class Point(NamedTuple):
    theta: Flat
    value: PerFit  # the whole objective's
    gradient: Flat  # of its smooth part


class Penalty(Protocol):
    @property
    def ridge(self) -> Flat:
        """The curvature of its smooth part."""

    @property
    def strength(self) -> Flat:
        """Positive for each parameter that it holds back."""

    @property
    def is_smooth(self) -> bool: ...

    @property
    def has_kink(self) -> Flat:
        """Which parameters have a lasso or a bound."""

    @property
    def has_bound(self) -> Flat: ...

    @property
    def is_zero(self) -> bool:
        """Whether it leaves the loss as it is."""

    def value(self, theta: Flat) -> PerFit: ...

    def added_to(self, theta: Flat, loss: PerFit, gradient: Array) -> Point: ...

    def steepest_slope(self, theta: Flat, gradient: Flat) -> Flat:
        """The whole objective's slope along each coordinate's way down; 0 where a kink holds it."""

    def nearest_allowed(self, theta: Flat) -> Flat: ...

    def is_at_bound(self, theta: Flat) -> Flat: ...

    def of_parameters(self, chosen: Array) -> Self: ...

    def with_kinks(self) -> "Kinked":
        """The same penalty in the general form."""


class Ridge(NamedTuple):
    """ridge / 2 * theta**2, which may be zero. `added_to` runs on NumPy or JAX."""

    ridge: Flat

    @property
    def is_smooth(self) -> bool:
        return True

    @staticmethod
    def zero(parameters: int) -> "Ridge":
        return _NoPenalty(np.zeros((1, parameters)))

    @property
    def strength(self) -> Flat:
        return self.ridge

    @property
    def has_kink(self) -> Flat:
        return np.zeros((1, self.ridge.shape[1]), bool)

    @property
    def has_bound(self) -> Flat:
        return self.has_kink

    @property
    def is_zero(self) -> bool:
        return not any_true(self.ridge)

    def value(self, theta: Flat) -> PerFit:
        return 0.5 * np.vecdot(self.ridge * theta, theta)

    def added_to(self, theta: Flat, loss: PerFit, gradient: Array) -> Point:
        pull = self.ridge * theta
        penalty = 0.5 * (pull * theta).sum(1)  # a GPU may round `vecdot` to TF32
        return Point(theta, loss + penalty, gradient.reshape(theta.shape) + pull)

    def steepest_slope(self, theta: Flat, gradient: Flat) -> Flat:
        return gradient

    def nearest_allowed(self, theta: Flat) -> Flat:
        return theta

    def is_at_bound(self, theta: Flat) -> Flat:
        return np.zeros(theta.shape, bool)

    def of_parameters(self, chosen: Array) -> "Ridge":
        return Ridge(self.ridge[:, chosen])

    def with_kinks(self) -> "Kinked":
        unlimited = np.full((1, self.ridge.shape[1]), np.inf)
        return Kinked(self.ridge, np.zeros_like(unlimited), -unlimited, unlimited)


class _NoPenalty(Ridge):
    is_zero = True

    def added_to(self, theta: Flat, loss: PerFit, gradient: Array) -> Point:
        return Point(theta, loss, gradient.reshape(theta.shape))


class Stretch(NamedTuple):
    """For each coordinate, the smooth piece between kinks that it is on, or is about to enter."""

    slope: Array  # of the whole objective along it; 0 where a kink holds the coordinate
    low: Array
    high: Array
    inside: Array  # not at a kink


class Kinked(NamedTuple):
    """A ridge, plus lasso * |theta|, within bounds."""

    ridge: Flat
    lasso: Flat
    lower: Flat
    upper: Flat

    @property
    def is_smooth(self) -> bool:
        return False

    @property
    def is_zero(self) -> bool:
        return False

    @property
    def strength(self) -> Flat:
        return self.ridge + self.lasso

    @property
    def has_bound(self) -> Flat:
        return np.isfinite(self.lower) | np.isfinite(self.upper)

    @property
    def has_kink(self) -> Flat:
        return (self.lasso != 0) | self.has_bound

    def value(self, theta: Flat) -> PerFit:
        return Ridge(self.ridge).value(theta) + self._lasso_value(theta)

    def _lasso_value(self, theta: Flat) -> PerFit:
        return (self.lasso * abs(theta)).sum(1)

    def added_to(self, theta: Flat, loss: PerFit, gradient: Array) -> Point:
        return Ridge(self.ridge).added_to(theta, loss + self._lasso_value(theta), gradient)

    def stretch(self, theta: Array, gradient: Array) -> Stretch:
        lasso, lower, upper = self.lasso, self.lower, self.upper
        rightward = np.where(theta < upper, gradient + np.where(theta < 0, -lasso, lasso), np.inf)
        leftward = np.where(theta > lower, gradient + np.where(theta > 0, lasso, -lasso), -np.inf)
        slope = np.minimum(rightward, 0) + np.maximum(leftward, 0)
        side = np.where(theta == 0, -slope, theta)
        low = np.where((lasso > 0) & (side >= 0), np.maximum(lower, 0), lower)
        high = np.where((lasso > 0) & (side <= 0), np.minimum(upper, 0), upper)
        return Stretch(slope, low, high, (low < theta) & (theta < high))

    def steepest_slope(self, theta: Flat, gradient: Flat) -> Flat:
        return self.stretch(theta, gradient).slope

    def predicted_change(self, point: Point, direction: Flat) -> PerFit:
        """In the objective over the whole direction, with the smooth part taken as linear."""
        return (point.gradient * direction + self.lasso * (abs(point.theta + direction) - abs(point.theta))).sum(1)

    def nearest_allowed(self, theta: Flat) -> Flat:
        return theta.clip(self.lower, self.upper)

    def is_at_bound(self, theta: Flat) -> Flat:
        return (theta <= self.lower) | (theta >= self.upper)

    def of_parameters(self, chosen: Array) -> "Kinked":
        return Kinked(self.ridge[:, chosen], self.lasso[:, chosen], self.lower[:, chosen], self.upper[:, chosen])

    def of_fit(self, fit: int) -> "Kinked":
        """With no axis of fits."""
        return Kinked(*(each[fit % len(each)] for each in (self.ridge, self.lasso, self.lower, self.upper)))

    def with_kinks(self) -> "Kinked":
        return self
