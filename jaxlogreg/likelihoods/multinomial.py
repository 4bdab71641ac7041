"""Three or more classes: a logit for each, and the softmax. A label is a class's number, or each one's share."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..runtime.arrays import Array, Hessians, RowValues, held_apart, namespace
from .base import FARTHEST, Likelihood, Margins, Predicted
from .links import Logit

LEAST_VARIANCE = 1e-16  # of p: where 1 - p rounds to zero, the curvature still does not


@dataclass(frozen=True)
class Multinomial(Likelihood):
    count: int
    soft: bool = False

    link_name = "logit"
    is_canonical = True

    @property
    def classes(self) -> int:
        return self.count

    @property
    def logits(self) -> int:
        return self.count

    @property
    def has_soft_labels(self) -> bool:
        return self.soft

    def labels(self, codes: Array) -> Array:
        return namespace(codes).maximum(codes, 0).astype(np.int16)

    def members(self, y: Array) -> Array:
        return y > 0 if self.soft else np.equal.outer(np.arange(self.count), y)

    def intercept_only(self, totals: Array) -> Array:
        return np.log(totals) - np.log(totals).mean()

    def row_terms(self, z: RowValues, y: RowValues) -> "SoftmaxTerms":
        return _SoftLabelTerms(z, y) if self.soft else SoftmaxTerms(z, y)

    def margins(self, z: RowValues, y: RowValues) -> Margins:
        return _SoftLabelMargins(z, y) if self.soft else _Margins(z, _is_label(z, y))

    def score_products(self, scores: RowValues) -> RowValues:
        return -_pair_products(scores)  # since a row's scores add up to zero

    def hessians(self, pair_grams: Array) -> Hessians:
        fits, _, size, _ = pair_grams.shape
        left, right = _pairs(self.count)
        pair_of = np.zeros((self.count, self.count), int)
        pair_of[left, right] = pair_of[right, left] = np.arange(len(left))
        same = np.eye(self.count)[:, :, None, None]
        between = pair_grams[:, pair_of] * (1 - same)
        blocks = between.sum(2, keepdims=True) * same - between
        return blocks.transpose(0, 1, 3, 2, 4).reshape(fits, self.count * size, self.count * size)

    def probabilities(self, z: Array) -> Array:
        odds = namespace(z).exp(z - z.max(1, keepdims=True))
        return odds / odds.sum(1, keepdims=True)

    def log_probabilities(self, z: Array) -> Array:
        xp, z = namespace(z), z - z.max(1, keepdims=True)
        return z - xp.log(xp.exp(z).sum(1, keepdims=True))

    def likeliest(self, z: Array) -> Array:
        return z.argmax(1)

    def predicted(self, z: Array) -> Predicted:
        return _Predicted(z, self.probabilities(z))


@lru_cache(8)  # asked for in every block
def _pairs(classes: int) -> tuple[Array, Array]:
    """As int32, which JAX can index with whether or not x64 is on."""
    left, right = np.triu_indices(classes, 1)
    return left.astype(np.int32), right.astype(np.int32)


def _pair_products(values: RowValues) -> RowValues:
    left, right = _pairs(values.shape[1])
    return values[:, left] * values[:, right]


def _is_label(z: RowValues, y: RowValues) -> RowValues:
    return (y == namespace(z).arange(z.shape[1], dtype=y.dtype)[:, None]).astype(z.dtype)


class SoftmaxTerms:
    def __init__(self, z: RowValues, y: RowValues) -> None:
        self._xp, self._y = namespace(z), y
        self._z = z - held_apart(z.max(1, keepdims=True))
        self._odds = self._xp.exp(self._xp.maximum(self._z, -FARTHEST))

    def loss_and_residual(self) -> tuple[RowValues, RowValues]:
        """The rivals' odds are summed apart from the label's, which would round them away."""
        is_label = _is_label(self._z, self._y)
        rivals = self._odds * (1 - is_label)
        against, own_logit = rivals.sum(1, keepdims=True), (self._z * is_label).sum(1, keepdims=True)
        own = self._xp.exp(own_logit)
        return self._xp.log1p(against + (own - 1)) - own_logit, (rivals - is_label * against) * (1 / (own + against))

    def probabilities(self) -> RowValues:
        return self._odds * (1 / self._odds.sum(1, keepdims=True))

    def curvatures(self) -> RowValues:
        p = self.probabilities()
        return p * (1 - p) + LEAST_VARIANCE * p

    def pair_curvatures(self) -> RowValues:
        return _pair_products(self.probabilities())

    pair_information = pair_curvatures


class _SoftLabelTerms(SoftmaxTerms):
    def loss_and_residual(self) -> tuple[RowValues, RowValues]:
        """The likeliest class's odds of 1 are kept apart from the others', which they would round away."""
        is_likeliest = (self._z == 0).astype(self._z.dtype)
        ties = is_likeliest.sum(1, keepdims=True) - 1
        others = (self._odds * (1 - is_likeliest)).sum(1, keepdims=True) + ties
        loss = self._xp.log1p(others) - (self._y * self._z).sum(1, keepdims=True)
        return loss, (self._odds - self._y - self._y * others) * (1 / (1 + others))


class _Margins:
    def __init__(self, z: RowValues, is_label: RowValues) -> None:
        self._z, self._is_label = z - z.max(1, keepdims=True), is_label

    def leads(self) -> RowValues:
        return (self._z * self._is_label).sum(1, keepdims=True) - self._z

    def open_pairs(self, margin: float) -> RowValues:
        """The pairs among the label and the classes within `margin` of the likeliest."""
        return _pair_products(namespace(self._z).maximum(self._is_label, self._z >= -margin))

    def won_pairs(self, margin: float) -> RowValues:
        beaten = (self.leads() > margin).astype(self._z.dtype)
        return _pair_products(beaten + self._is_label) - _pair_products(beaten)


class _SoftLabelMargins(_Margins):
    """Every class with a share is a label, and the least likely of them speaks for all."""

    def __init__(self, z: RowValues, shares: RowValues) -> None:
        super().__init__(z, (shares > 0).astype(z.dtype))

    def leads(self) -> RowValues:
        return (self._z * self._is_label).min(1, keepdims=True) - self._z

    def won_pairs(self, margin: float) -> RowValues:
        return super().won_pairs(margin) - _pair_products(self._is_label)


class _Predicted:
    def __init__(self, z: Array, probabilities: Array) -> None:
        self._z, self.probabilities = z, probabilities
        self._is_class = np.eye(z.shape[1])

    def jacobian(self, index: int) -> Array:
        p = self.probabilities
        return p[:, [index]] * (self._is_class[index] - p)

    def rates(self, logit_rates: Array) -> Array:
        p = self.probabilities
        return p * (logit_rates - np.vecdot(p, logit_rates)[:, None])

    def rate_jacobian(self, logit_rates: Array, index: int) -> Array:
        p, rates = self.probabilities, self.rates(logit_rates)
        return rates[:, [index]] * (self._is_class[index] - p) - p[:, [index]] * rates

    def bounds(self, covariances: Array, quantile: float) -> Array:
        """Each class's are found on the scale of its own log-odds against the rest, so they stay within 0 and 1."""
        rivals = np.where(self._is_class, -np.inf, self._z[:, None, :])  # (rows, own class, other class)
        largest = rivals.max(2, keepdims=True)
        odds = np.exp(rivals - largest)
        totals = odds.sum(2, keepdims=True)
        log_odds = self._z - (largest + np.log(totals))[..., 0]
        slopes = (self._is_class - odds / totals)[..., 1:]
        variances = np.vecdot(slopes @ covariances, slopes)
        margin = quantile * np.sqrt(np.where(variances >= 0, variances, np.nan))
        return Logit().probabilities(np.stack([log_odds - margin, log_odds + margin]))[1]
