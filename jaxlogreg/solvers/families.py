"""The maths of one row, from its logits z (fits, classes, rows) and label y (fits, 1, rows).

Written for NumPy and JAX alike, and so that a nearly certain row keeps its relative precision:
separated and rare-event fits are decided by those rows.

A row's Hessian is a sum over pairs of classes, of p_k p_l (e_k - e_l)(e_k - e_l)'. A binary model has
one pair, whose second logit is fixed at zero.
"""

from typing import Any

import numpy as np

from ..rows.matrices import upper_triangle

FARTHEST = 60.0  # exp(-60) is nothing beside any sum, but keeps every curvature positive and normal
DECIDED_MARGIN = 9.0  # a probability of 0.9999; a separated row ends far beyond it


class Binary:
    def __init__(self, z: Any) -> None:
        self.z, self.xp = z, z.__array_namespace__()
        self._odds = self.xp.exp(self.xp.maximum(-abs(z), -FARTHEST))
        self._smaller = self._odds / (1 + self._odds)  # min(p, 1 - p)

    def loss_and_residual(self, y: Any) -> tuple[Any, Any]:
        """The log-loss and its derivative, p - y."""
        positive = (self.z >= 0).astype(self.z.dtype)
        wrong = positive - y
        return self.xp.log1p(self._odds) + wrong * self.z, wrong + (1 - 2 * positive) * self._smaller

    def variances(self) -> Any:
        return self._smaller * (1 - self._smaller)

    pair_curvatures = variances

    def centred_probabilities(self) -> Any:
        """p - 1/2."""
        return self.xp.copysign(0.5 - self._smaller, self.z)

    def undecided(self, y: Any, margin: float) -> Any:
        """1 where the label does not win by `margin`."""
        return ~(((self.z > margin) & (y == 1)) | ((self.z < -margin) & (y == 0)))

    def margins(self, y: Any) -> Any:
        """By how much the label's logit leads. A row with both outcomes loses by any logit but 0."""
        return self.xp.where(y == 1, self.z, self.xp.where(y == 0, -self.z, -abs(self.z)))

    def won_pairs(self, y: Any, margin: float) -> Any:
        """1 where the label wins by `margin`."""
        return self.margins(y) > margin


class Multinomial:
    def __init__(self, z: Any) -> None:
        self.xp = z.__array_namespace__()
        self.z = z - z.max(1, keepdims=True)
        self._odds = self.xp.exp(self.xp.maximum(self.z, -FARTHEST))

    def _is_label(self, y: Any) -> Any:
        return (y == self.xp.arange(self.z.shape[1], dtype=y.dtype)[:, None]).astype(self.z.dtype)

    def loss_and_residual(self, y: Any) -> tuple[Any, Any]:
        is_label = self._is_label(y)
        rivals = self._odds * (1 - is_label)
        against, own_logit = rivals.sum(1, keepdims=True), (self.z * is_label).sum(1, keepdims=True)
        own = self.xp.exp(own_logit)
        return self.xp.log1p(against + (own - 1)) - own_logit, (rivals - is_label * against) * (1 / (own + against))

    def probabilities(self) -> Any:
        return self._odds * (1 / self._odds.sum(1, keepdims=True))

    def variances(self) -> Any:
        p = self.probabilities()
        return p * (1 - p) + 1e-16 * p

    def pair_curvatures(self) -> Any:
        return pair_products(self.probabilities())

    def undecided(self, y: Any, margin: float) -> Any:
        """1 for each pair among the label and the classes within `margin` of the likeliest."""
        return pair_products(self.xp.maximum(self._is_label(y), self.z >= -margin))

    def margins(self, y: Any) -> Any:
        """By how much the label's logit leads each class's."""
        return (self.z * self._is_label(y)).sum(1, keepdims=True) - self.z

    def won_pairs(self, y: Any, margin: float) -> Any:
        """1 for each pair of the label and a class that it beats by `margin`."""
        beaten = (self.margins(y) > margin).astype(self.z.dtype)
        return pair_products(beaten + self._is_label(y)) - pair_products(beaten)


def family(z: Any) -> Binary | Multinomial:
    return Binary(z) if z.shape[1] == 1 else Multinomial(z)


def pair_count(classes: int) -> int:
    return max(1, classes * (classes - 1) // 2)


def pair_products(p: Any) -> Any:
    left, right = upper_triangle(p.shape[1], 1)
    return p[:, left] * p[:, right]


def from_pairs(grams: Any, classes: int) -> Any:
    """Each pair's Gram matrix (fits, pairs, d, d) to the Hessian (fits, classes x d, classes x d)."""
    if classes == 1:
        return grams[:, 0]
    fits, _, size, _ = grams.shape
    left, right = upper_triangle(classes, 1)
    place, same = np.zeros((classes, classes), int), np.eye(classes)[:, :, None, None]
    place[left, right] = place[right, left] = np.arange(len(left))
    between = grams[:, place] * (1 - same)
    hessian = between.sum(2, keepdims=True) * same - between
    return hessian.transpose(0, 1, 3, 2, 4).reshape(fits, classes * size, classes * size)
