"""L-BFGS on top of a curvature estimate: recent steps correct what the estimate got wrong. For NumPy or JAX."""

from collections import deque
from collections.abc import Callable

import numpy as np

from ..runtime.arrays import Array, Flat, PerFit, fused, namespace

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
        for pair in reversed(pairs):
            rest, share = take_out(rest, *pair)
            shares.append(share)
        _, change, reciprocal = pairs[-1]
        result = _rescaled(inverse(rest), inverse(change), change, reciprocal)
        for pair, share in zip(pairs, reversed(shares)):
            result = put_back(result, share, *pair)
        return result


@fused()
def take_out(rest: Flat, step: Flat, change: Flat, reciprocal: Array) -> tuple[Flat, Array]:
    share = reciprocal * _dot(step, rest)
    rest -= share * change
    return rest, share


@fused()
def _rescaled(result: Flat, expected_step: Flat, change: Flat, reciprocal: Array) -> Flat:
    mismatch = reciprocal * _dot(change, expected_step)  # 1 if the estimate was right along the last step
    return result / namespace(result).where(mismatch > 0, mismatch, 1)


@fused()
def put_back(result: Flat, share: Array, step: Flat, change: Flat, reciprocal: Array) -> Flat:
    result += (share - reciprocal * _dot(change, result)) * step
    return result


@fused()
def dots(a: Flat, b: Flat) -> PerFit:
    return namespace(a).vecdot(a, b)


def _dot(a: Flat, b: Flat) -> Array:
    return namespace(a).vecdot(a, b)[:, None]


@fused()
def _pair(step: Flat, change: Flat) -> tuple[Array, ...]:
    """A fit that stood still, or saw no curvature, gets a pair that changes nothing."""
    curvature = _dot(step, change)
    return step, change, 1 / namespace(step).where(curvature > History.LEAST_CURVATURE, curvature, np.inf)
