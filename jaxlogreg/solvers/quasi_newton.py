"""L-BFGS on top of a curvature estimate: recent steps correct what the estimate got wrong."""

from collections import deque
from collections.abc import Callable

import numpy as np

MEMORY, LEAST_MEMORY = 20, 5  # steps remembered: more save sweeps, and make each step dearer
MEMORY_VALUES = 2**24  # in those steps, so that a very wide fit remembers fewer


class History:
    """Recent steps and the changes in the gradient that they caused."""

    LEAST_CURVATURE = 1e-280  # along a step; the reciprocal of less may overflow

    def __init__(self, values: int) -> None:
        self.pairs: deque[tuple[np.ndarray, ...]] = deque(
            maxlen=min(max(MEMORY_VALUES // values, LEAST_MEMORY), MEMORY)
        )
        self.landing: np.ndarray | None = None  # the minimum of the last model with kinks

    def add(self, step: np.ndarray, change: np.ndarray) -> None:
        if step.any():
            self.pairs.append(_pair(step, change))

    def solve(
        self, gradient: np.ndarray, inverse: Callable[[np.ndarray], np.ndarray], movable: np.ndarray | None = None
    ) -> np.ndarray:
        """H^-1 g by the two-loop recursion, for each fit; with `movable`, in those coordinates alone."""
        pairs = self.pairs if movable is None else [_pair(s * movable, y * movable) for s, y, _ in self.pairs]
        if not pairs:
            return inverse(gradient)
        rest, shares = gradient.copy(), []
        for step, change, reciprocal in reversed(pairs):
            shares.append(reciprocal * _dot(step, rest))
            rest -= shares[-1] * change
        _, change, reciprocal = pairs[-1]
        mismatch = reciprocal * _dot(change, inverse(change))  # 1 if the estimate was right along the last step
        result = inverse(rest) / np.where(mismatch > 0, mismatch, 1)
        for (step, change, reciprocal), share in zip(pairs, reversed(shares)):
            result += (share - reciprocal * _dot(change, result)) * step
        return result


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.vecdot(a, b)[:, None]


def _pair(step: np.ndarray, change: np.ndarray) -> tuple[np.ndarray, ...]:
    """A fit that stood still, or saw no curvature, gets a pair that changes nothing."""
    curvature = _dot(step, change)
    return step, change, 1 / np.where(curvature > History.LEAST_CURVATURE, curvature, np.inf)
