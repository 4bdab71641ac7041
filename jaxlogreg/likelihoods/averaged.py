"""Probabilities averaged over a normal shift of the logit, as for a group whose random intercept is not known."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..runtime.arrays import Array
from .binary import Binary

REACH = 8.5  # standard deviations, past which the normal density is below float64's rounding
# Between nodes of the trapezoid rule, whose error falls exponentially with them: in standard deviations, and logits.
WIDEST_STEP, WIDEST_SHIFT = 0.7, 0.3
VALUES_AT_ONCE = 2**14  # so that the temporaries stay in cache


@dataclass(frozen=True)
class Averaged(Binary):
    """For prediction only, on NumPy."""

    variance: float

    def probabilities(self, z: Array) -> Array:
        return np.minimum(np.concatenate(self._mean(self.link.probabilities, z), axis=1), 1)

    def derivatives(self, z: Array) -> tuple[Array, Array]:
        return self._mean(self.link.derivatives, z)

    def _mean(self, pair: Callable[[Array], tuple[Array, Array]], z: Array) -> tuple[Array, Array]:
        shifts, weights = _nodes(self.variance)
        logits, means = z.reshape(-1, 1), np.empty((2, z.size))
        at_once = max(1, VALUES_AT_ONCE // len(shifts))
        for start in range(0, z.size, at_once):
            rows = slice(start, start + at_once)
            for mean, values in zip(means, pair(logits[rows] + shifts)):
                mean[rows] = np.vecdot(values, weights)
        return means[0].reshape(z.shape), means[1].reshape(z.shape)


@lru_cache(8)  # a service asks for one row at a time
def _nodes(variance: float) -> tuple[Array, Array]:
    """The shifts of the logit, and their weights."""
    sd = math.sqrt(variance)
    step = WIDEST_SHIFT / max(sd, WIDEST_SHIFT / WIDEST_STEP)
    count = math.ceil((REACH + min(sd, REACH)) / step)  # a rare outcome comes mostly from groups about sd out
    nodes = step * np.arange(-count, count + 1)
    weights = np.exp(-0.5 * nodes**2)
    return sd * nodes, weights / weights.sum()
