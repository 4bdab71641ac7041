"""The complementary log-log link: the logit is the log of a hazard, and no event has the probability exp(-hazard)."""

import math
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array, RowValues, namespace
from .base import FARTHEST

# Past this logit the loss goes on as a parabola, so that a bad trial step cannot overflow float32. A row with no
# event loses 1e13 here, so no optimum has one beyond it.
STEEPEST = 30.0
SMALL_HAZARD = 0.1  # below it, four terms of a series beat a subtraction


def _minus_log_event(z: Array, other: Array, event: Array) -> Array:
    """From both outcomes' probabilities, which may stop falling at the logit -FARTHEST."""
    xp = namespace(z)
    if_rare = xp.maximum(-z - FARTHEST, 0) - xp.log(event)
    return xp.where(other < 0.5, -xp.log1p(-xp.minimum(other, 0.5)), if_rare)


class _CloglogTerms:
    def __init__(self, z: RowValues, y: RowValues) -> None:
        xp = self._xp = namespace(z)
        self._z, self._y = z, y.astype(z.dtype)
        self._hazard = xp.exp(xp.clip(z, -FARTHEST, STEEPEST))
        self._capped = xp.minimum(self._hazard, FARTHEST)
        self._other, self._event = xp.exp(-self._capped), -xp.expm1(-self._capped)
        self._event_rate = self._capped / self._event * self._other  # how fast the log of its probability moves

    def loss_and_residual(self) -> tuple[RowValues, RowValues]:
        beyond, hazard = self._xp.maximum(self._z - STEEPEST, 0), (1 - self._y) * self._hazard
        of_events = self._y * _minus_log_event(self._z, self._other, self._event)
        loss = hazard * (1 + beyond * (1 + 0.5 * beyond)) + of_events
        return loss, hazard * (1 + beyond) - self._y * self._event_rate

    def curvature(self) -> RowValues:
        hazard, square = self._capped, self._capped**2
        series = hazard / 2 + square * (1 / 12 - square * (1 / 720 - square / 30240))
        excess = self._xp.where(hazard < SMALL_HAZARD, series, hazard / self._event - 1)
        return (1 - self._y) * self._hazard + self._y * self._event_rate * excess

    def information(self) -> RowValues:
        return self._capped * self._event_rate

    def information_slope(self) -> RowValues:
        return 2 - self._capped / self._event


class Cloglog(NamedTuple):
    name: str = "cloglog"
    is_canonical: bool = False
    latent_variance: float = math.pi**2 / 6

    def terms(self, z: RowValues, y: RowValues) -> _CloglogTerms:
        return _CloglogTerms(z, y)

    def probabilities(self, z: Array) -> tuple[Array, Array]:
        xp, hazard = namespace(z), self._hazard(z)
        return xp.exp(-hazard), -xp.expm1(-hazard)

    def log_probabilities(self, z: Array) -> tuple[Array, Array]:
        other, event = self.probabilities(namespace(z).maximum(z, -FARTHEST))
        return -self._hazard(z), -_minus_log_event(z, other, event)

    def derivatives(self, z: Array) -> tuple[Array, Array]:
        hazard = self._hazard(z)
        density = hazard * np.exp(-hazard)
        return density, density * (1 - hazard)

    def inverse(self, events: float, others: float) -> float:
        return float(self.logits(np.asarray(others), np.asarray(events)))

    def logits(self, against: Array, event: Array) -> Array:
        return np.log(np.log1p(event / against))

    @staticmethod
    def _hazard(z: Array) -> Array:
        """As large as the dtype allows, and no larger."""
        xp = namespace(z)
        return xp.exp(xp.minimum(z, math.floor(math.log(xp.finfo(z.dtype).max))))
