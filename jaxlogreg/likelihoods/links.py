"""Links: how one logit becomes the probability of an event. A new link is a `Link`, and an entry in `LINKS`."""

from collections.abc import Hashable
from typing import NamedTuple, Protocol

import numpy as np

from ..runtime.arrays import Array, RowValues, namespace
from .base import FARTHEST
from .cloglog import Cloglog
from .probit import Probit

LARGEST_EXPONENT = 700  # exp of more overflows


class LinkTerms(Protocol):
    """For logits z and shares of events y: the loss -y log(p) - (1 - y) log(1 - p), on NumPy or JAX."""

    def loss_and_residual(self) -> tuple[RowValues, RowValues]:
        """The loss and its derivative."""

    def curvature(self) -> RowValues:
        """Its second derivative, which must be positive."""

    def information(self) -> RowValues:
        """The second derivative's mean over the labels that the model predicts."""

    def information_slope(self) -> RowValues:
        """The derivative of the log of that, which Firth's correction needs."""


class Link(Hashable, Protocol):
    """`probabilities` and `log_probabilities` run on NumPy or JAX."""

    @property
    def name(self) -> str: ...

    @property
    def is_canonical(self) -> bool: ...

    def terms(self, z: RowValues, y: RowValues) -> LinkTerms: ...

    def probabilities(self, z: Array) -> tuple[Array, Array]:
        """Of no event and of an event, each to its own relative precision."""

    def log_probabilities(self, z: Array) -> tuple[Array, Array]: ...

    def derivatives(self, z: Array) -> tuple[Array, Array]:
        """The first and second of the event's probability."""

    def inverse(self, events: float, others: float) -> float:
        """The logit at which events have this share."""

    def logits(self, against: Array, event: Array) -> Array:
        """The inverse of `probabilities`, on NumPy."""

    @property
    def latent_variance(self) -> float:
        """Of the distribution whose distribution function gives the probabilities."""


class _LogitTerms:
    def __init__(self, z: RowValues, y: RowValues) -> None:
        self._z, self._y, self._xp = z, y, namespace(z)
        self._odds = self._xp.exp(self._xp.maximum(-abs(z), -FARTHEST))  # of the less likely outcome
        self._total = 1 + self._odds
        self._smaller = self._odds / self._total  # min(p, 1 - p)

    def loss_and_residual(self) -> tuple[RowValues, RowValues]:
        positive = (self._z >= 0).astype(self._z.dtype)
        wrong = positive - self._y
        return self._xp.log1p(self._odds) + wrong * self._z, wrong + (1 - 2 * positive) * self._smaller

    def curvature(self) -> RowValues:
        return self._smaller / self._total

    information = curvature

    def information_slope(self) -> RowValues:
        """1 - 2p."""
        return self._xp.copysign(1 - 2 * self._smaller, -self._z)


class Logit(NamedTuple):
    name: str = "logit"
    is_canonical: bool = True
    latent_variance: float = np.pi**2 / 3

    def terms(self, z: RowValues, y: RowValues) -> LinkTerms:
        return _LogitTerms(z, y)

    def probabilities(self, z: Array) -> tuple[Array, Array]:
        xp = namespace(z)
        odds = xp.exp(xp.minimum(z, LARGEST_EXPONENT))
        against = 1 / (1 + odds)
        return against, xp.minimum(odds * against, 1)

    def log_probabilities(self, z: Array) -> tuple[Array, Array]:
        xp = namespace(z)
        return -xp.logaddexp(0, z), -xp.logaddexp(0, -z)

    def derivatives(self, z: Array) -> tuple[Array, Array]:
        against, event = self.probabilities(z)
        return event * against, event * against * (against - event)

    def inverse(self, events: float, others: float) -> float:
        return float(self.logits(np.asarray(others), np.asarray(events)))

    def logits(self, against: Array, event: Array) -> Array:
        return np.log(event) - np.log(against)


LINKS: dict[str, Link] = {"logit": Logit(), "probit": Probit(), "cloglog": Cloglog()}
