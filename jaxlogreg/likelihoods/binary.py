"""Two classes: one logit, and a link. A label is the row's share of events, so counts of successes fit too."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..runtime.arrays import Array, Hessians, RowValues, namespace
from .base import DECIDED_MARGIN, Likelihood, Margins, Predicted, RowTerms
from .links import Link, LinkTerms


@cache
def _decided_margin(link: Link) -> float:
    """The link's nearer tail sets it: a separated row goes no further than its loss can show."""
    odds = math.exp(DECIDED_MARGIN)
    return min(link.inverse(events=odds, others=1), -link.inverse(events=1, others=odds))


@dataclass(frozen=True)
class Binary(Likelihood):
    link: Link

    classes = 2
    logits = 1

    @property
    def link_name(self) -> str:
        return self.link.name

    @property
    def is_canonical(self) -> bool:
        return self.link.is_canonical

    @property
    def decided_margin(self) -> float:
        return _decided_margin(self.link)

    def labels(self, codes: Array) -> Array:
        return codes == 1

    def members(self, y: Array) -> Array:
        return np.stack([y < 1, y > 0])

    def intercept_only(self, totals: Array) -> Array:
        return np.array([self.link.inverse(events=totals[1], others=totals[0])])

    def row_terms(self, z: RowValues, y: RowValues) -> RowTerms:
        return _Terms(self.link.terms(z, y))

    def margins(self, z: RowValues, y: RowValues) -> Margins:
        return _Margins(z, y)

    def score_products(self, scores: RowValues) -> RowValues:
        return scores**2

    def hessians(self, pair_grams: Array) -> Hessians:
        return pair_grams[:, 0]

    def probabilities(self, z: Array) -> Array:
        return namespace(z).stack(self.link.probabilities(z[:, 0]), axis=1)

    def log_probabilities(self, z: Array) -> Array:
        return namespace(z).stack(self.link.log_probabilities(z[:, 0]), axis=1)

    def derivatives(self, z: Array) -> tuple[Array, Array]:
        """The first and second of the event's probability."""
        return self.link.derivatives(z)

    def likeliest(self, z: Array) -> Array:
        return (z[:, 0] > self.link.inverse(1, 1)).astype(np.intp)

    def predicted(self, z: Array) -> Predicted:
        return _Predicted(self, z)


class _Terms:
    def __init__(self, terms: LinkTerms) -> None:
        self.loss_and_residual = terms.loss_and_residual
        self.curvatures = self.pair_curvatures = terms.curvature
        self.pair_information = terms.information


class _Margins:
    def __init__(self, z: RowValues, y: RowValues) -> None:
        self._z, self._y = z, y

    def leads(self) -> RowValues:
        """A row with both outcomes loses by any logit but 0."""
        xp, z = namespace(self._z), self._z
        return xp.where(self._y == 1, z, xp.where(self._y == 0, -z, -abs(z)))

    def open_pairs(self, margin: float) -> RowValues:
        return ~(((self._z > margin) & (self._y == 1)) | ((self._z < -margin) & (self._y == 0)))

    def won_pairs(self, margin: float) -> RowValues:
        return self.leads() > margin


class _Predicted:
    SIGNS = np.array([-1.0, 1.0])  # what the event gains, the other class loses

    def __init__(self, likelihood: Binary, z: Array) -> None:
        self._likelihood, self._z = likelihood, z
        self.probabilities = likelihood.probabilities(z)
        self._first, self._second = likelihood.derivatives(z)

    def jacobian(self, index: int) -> Array:
        return self.SIGNS[index] * self._first

    def rates(self, logit_rates: Array) -> Array:
        return self._first * logit_rates * self.SIGNS

    def rate_jacobian(self, logit_rates: Array, index: int) -> Array:
        return self.SIGNS[index] * self._second * logit_rates

    def bounds(self, covariances: Array, quantile: float) -> Array:
        """Found on the scale of the logit, so they stay within 0 and 1."""
        variances = covariances[:, 0]
        margin = quantile * np.sqrt(np.where(variances >= 0, variances, np.nan))
        low, high = (self._likelihood.probabilities(self._z + side * margin) for side in (-1, 1))
        return np.stack([np.minimum(low, high), np.maximum(low, high)])
