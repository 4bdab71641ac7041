"""Probabilities averaged over a normal shift of the logit, as for a group whose random intercept is not known."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Array
from .binary import Binary

REACH = 8.5  # standard deviations, past which the normal density is below float64's rounding
# Between nodes of the trapezoid rule, whose error falls exponentially with them: in standard deviations, and logits.
WIDEST_STEP, WIDEST_SHIFT = 0.7, 0.3
VALUES_AT_ONCE = 2**14  # a few rows take all their nodes in one call, and many rows stay in cache


@dataclass(frozen=True)
class Averaged(Binary):
    """For prediction only, on NumPy."""

    variance: float

    def probabilities(self, z: Array) -> Array:
        return np.minimum(np.hstack(self._mean(self.link.probabilities, z)), 1)

    def derivatives(self, z: Array) -> tuple[Array, Array]:
        return self._mean(self.link.derivatives, z)

    def _mean(self, pair: Callable[[Array], tuple[Array, Array]], z: Array) -> tuple[Array, Array]:
        sd = math.sqrt(self.variance)
        step = WIDEST_SHIFT / max(sd, WIDEST_SHIFT / WIDEST_STEP)
        count = math.ceil((REACH + min(sd, REACH)) / step)  # a rare outcome comes mostly from groups about sd out
        nodes = step * np.arange(-count, count + 1)
        weights = np.exp(-0.5 * nodes**2)
        weights /= weights.sum()
        first, second, at_once = np.zeros(z.shape), np.zeros(z.shape), max(1, VALUES_AT_ONCE // max(1, z.size))
        for start in range(0, len(nodes), at_once):
            some = slice(start, start + at_once)
            values = pair(z[..., None] + sd * nodes[some])
            first += np.einsum("...n,n", values[0], weights[some])
            second += np.einsum("...n,n", values[1], weights[some])
        return first, second
