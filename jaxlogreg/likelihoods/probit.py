"""The probit link: an event's probability is the normal distribution function of the logit."""

import math
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array, RowValues, namespace
from .base import FARTHEST

LOG_PEAK = -0.5 * math.log(2 * math.pi)  # of the normal density
FLOOR_DISTANCE = math.sqrt(2 * FARTHEST)
# From here on, so many terms of Laplace's continued fraction are exact in float64. The hazard less the distance
# would lose its digits there, and JAX's erfcx underflows further out.
FAR, FRACTION_TERMS = 10.0, 14


def _erfcx(values: Array) -> Array:
    """exp(x^2) erfc(x), from the library that the array belongs to."""
    if isinstance(values, np.ndarray | np.generic):
        import scipy.special

        return scipy.special.erfcx(values)
    import jax.scipy.special

    return jax.scipy.special.erfcx(values)


def _hazard_and_excess(distance: Array) -> tuple[Array, Array]:
    """The density over the tail's probability, at `distance` >= 0; and by how much that exceeds the distance."""
    xp = namespace(distance)
    hazard = math.sqrt(2 / math.pi) / _erfcx(xp.minimum(distance, FAR) * math.sqrt(0.5))
    if xp is np and distance.max(initial=0) <= FAR:
        return hazard, hazard - distance
    denominator = far = xp.maximum(distance, FAR)
    for term in range(FRACTION_TERMS, 1, -1):
        denominator = far + term / denominator
    excess = xp.where(distance > FAR, 1 / denominator, hazard - distance)
    return distance + excess, excess


class _ProbitTerms:
    """In terms of the likelier outcome and the rarer one, so that one special function serves both."""

    def __init__(self, z: RowValues, y: RowValues) -> None:
        xp = self._xp = namespace(z)
        self._distance = abs(z)
        positive = (z >= 0).astype(z.dtype)
        self._sign = 2 * positive - 1
        self._wrong = abs(positive - y)  # the rarer outcome's share of the row
        self._log_density = LOG_PEAK - 0.5 * z * z
        density = xp.exp(xp.maximum(self._log_density, -FARTHEST))
        # How fast the log of each outcome's probability moves.
        self._rarer_rate, self._excess = _hazard_and_excess(self._distance)
        self._rarer = density / self._rarer_rate
        self._likelier_rate = density / (1 - self._rarer)

    def loss_and_residual(self) -> tuple[RowValues, RowValues]:
        xp, wrong, right = self._xp, self._wrong, 1 - self._wrong
        loss = wrong * (xp.log(self._rarer_rate) - self._log_density) - right * xp.log1p(-self._rarer)
        return loss, self._sign * (wrong * self._rarer_rate - right * self._likelier_rate)

    def curvature(self) -> RowValues:
        # Where the density is held at its floor, so is this: a wild row's distance would outgrow the floor.
        if_right = self._likelier_rate * (self._likelier_rate + self._xp.minimum(self._distance, FLOOR_DISTANCE))
        return self._wrong * self._rarer_rate * self._excess + (1 - self._wrong) * if_right

    def information(self) -> RowValues:
        return self._rarer_rate * self._likelier_rate

    def information_slope(self) -> RowValues:
        return self._sign * (self._excess - self._likelier_rate - self._distance)


class Probit(NamedTuple):
    name: str = "probit"
    is_canonical: bool = False
    latent_variance: float = 1.0

    def terms(self, z: RowValues, y: RowValues) -> _ProbitTerms:
        return _ProbitTerms(z, y)

    def probabilities(self, z: Array) -> tuple[Array, Array]:
        xp = namespace(z)
        rarer = xp.exp(self._log_rarer(z))
        return xp.where(z >= 0, rarer, 1 - rarer), xp.where(z >= 0, 1 - rarer, rarer)

    def log_probabilities(self, z: Array) -> tuple[Array, Array]:
        xp, rarer = namespace(z), self._log_rarer(z)
        likelier = xp.log1p(-xp.exp(rarer))
        return xp.where(z >= 0, rarer, likelier), xp.where(z >= 0, likelier, rarer)

    def derivatives(self, z: Array) -> tuple[Array, Array]:
        density = np.exp(LOG_PEAK - 0.5 * z * z)
        return density, -z * density

    def inverse(self, events: float, others: float) -> float:
        from statistics import NormalDist  # `logits` would import SciPy for one number

        rarer = min(events, others) / (events + others)
        return math.copysign(NormalDist().inv_cdf(rarer) if rarer else math.inf, events - others)

    def logits(self, against: Array, event: Array) -> Array:
        from scipy.special import ndtri

        return np.copysign(ndtri(np.minimum(against, event)), event - against)

    @staticmethod
    def _log_rarer(z: Array) -> Array:
        hazard, _ = _hazard_and_excess(abs(z))
        return LOG_PEAK - 0.5 * z * z - namespace(z).log(hazard)
