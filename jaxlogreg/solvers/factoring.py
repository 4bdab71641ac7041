"""Symmetric matrices are scaled to a unit diagonal before they are factored, so no column's units cost digits."""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array, fused, namespace
from ..runtime.threads import blas_threads
from .bordered import FEWEST_COLUMNS, Bordered
from .triangular import lower_inverse

LAPACK_SIZE = 96  # above this, SciPy's triangular solves repay importing it
ONE_INVERSE_SIZE = 192  # up to here NumPy inverts a factor in under a millisecond, and that import takes over 100
JITTERS = [10.0**power for power in range(-15, 6, 2)]  # added to the diagonal in turn, until the factor exists
FLOAT32_PIVOT = 1e-4  # a smaller pivot of a float32 Hessian is mostly rounding
BORDERED_PIVOT = 1e-9  # with a smaller one, the whole matrix is factored, since that allows for rounding
FLOAT32_LEAST_DIAGONAL = 1e-25  # below this its products have underflowed


class NeedsFloat64(Exception):
    """The columns are too nearly dependent, or too extreme, for float32 sums."""


@fused(static=["flat_scale"])
def unit_diagonal(matrices: Array, flat_scale: float = 1.0) -> tuple[Array, Array]:
    """S M S and the diagonal of S, for a matrix or a batch, on NumPy or JAX. A zero row is given `flat_scale`."""
    diagonal = matrices.diagonal(0, -2, -1)
    scale = namespace(matrices).where(diagonal > 0, diagonal, flat_scale**-2 if flat_scale else np.inf) ** -0.5
    scaled = matrices * scale[..., None, :]
    scaled *= scale[..., None]
    return scaled, scale


class Cholesky(NamedTuple):
    """L, where L L' is a matrix scaled to a unit diagonal, with `jitter` added to that."""

    factor: Array
    scale: Array
    jitter: float

    @property
    def pivots(self) -> Array:
        """The share of each column that the earlier ones leave."""
        return self.factor.diagonal(0, -2, -1) ** 2


def cholesky(matrices: Array, jitters: list[float], flat_scale: float = 1.0) -> Cholesky:
    """With the first of `jitters` that makes all the matrices positive. A zero row's pivot is that jitter."""
    scaled, scale = unit_diagonal(matrices, flat_scale)
    ones = 1.0 if not flat_scale else scaled.diagonal(0, -2, -1).copy()
    for jitter in jitters:
        factor, exists = factor_with_diagonal(scaled, ones + jitter)
        if exists:
            return Cholesky(factor, scale, jitter)
        scaled = scaled.clip(-1, 1)  # anything larger is rounding in a nearly flat direction
    raise FloatingPointError


@fused()
def factor_with_diagonal(matrices: Array, diagonal: Array | float) -> tuple[Array, bool]:
    """And whether they all have one: NumPy raises where JAX gives NaN. NumPy's matrices keep the new diagonal."""
    if not isinstance(matrices, np.ndarray):
        xp = namespace(matrices)
        on_diagonal = xp.eye(matrices.shape[-1], dtype=bool)
        factor = xp.linalg.cholesky(xp.where(on_diagonal, xp.asarray(diagonal)[..., None], matrices))
        return factor, xp.isfinite(factor.diagonal(0, -2, -1)).all()
    np.einsum("...ii->...i", matrices)[...] = diagonal  # a view that can be written to
    try:
        with blas_threads.all_for(matrices.shape[-1]):
            return np.linalg.cholesky(matrices), True
    except np.linalg.LinAlgError:
        return matrices, False


def submatrix(matrix: Array, among: Array) -> Array:
    """The marked rows and columns; not a copy if all are."""
    return matrix if among.all() else matrix[among][:, among]


def solve_triangular(factor: Array, right: Array, lower: bool) -> Array:
    if len(factor) <= LAPACK_SIZE:
        return np.linalg.solve(factor, right)
    from scipy import linalg

    return linalg.solve_triangular(factor, right, lower=lower, check_finite=False)


def inverse_of(matrices: Array, float32: bool = False) -> "Inverse | Bordered":
    """As `Inverse`, for those who need no factor. Much faster where one matrix is mostly diagonal."""
    is_one_large = isinstance(matrices, np.ndarray) and len(matrices) == 1 and matrices.shape[-1] >= FEWEST_COLUMNS
    if not is_one_large or (float32 and not _is_within_float32(matrices)):
        return Inverse(matrices, float32)
    return Bordered.of(matrices[0], FLOAT32_PIVOT if float32 else BORDERED_PIVOT) or Inverse(matrices, float32)


class Inverse:
    """Solves with a batch of symmetric matrices that rounding may have left barely indefinite.

    A direction with no curvature at all gets no step.
    """

    def __init__(self, matrices: Array, float32: bool = False, least_jitter: float = 0.0) -> None:
        """If the matrices were summed in `float32`, raises `NeedsFloat64` where that was not enough."""
        jitters = [max(jitter, least_jitter) for jitter in JITTERS] if least_jitter else JITTERS
        found = _float32_cholesky(matrices, jitters[0]) if float32 else cholesky(matrices, jitters, flat_scale=0.0)
        self.factor, self.scale = found.factor, found.scale
        is_large = matrices.shape[-1] > (ONE_INVERSE_SIZE if len(matrices) == 1 else LAPACK_SIZE)
        self._by_scipy = is_large and isinstance(matrices, np.ndarray)

    def matrix(self) -> Array:
        """The first matrix's inverse."""
        if not self._by_scipy:
            inverse = self._halves[0].T @ self._halves[0]
        else:
            from scipy.linalg.lapack import dpotri

            upper = np.triu(dpotri(self.factor[0].T)[0])
            inverse = upper + np.triu(upper, 1).T
        return inverse * self.scale[0] * self.scale[0][:, None]

    def __call__(self, vectors: Array) -> Array:
        """(fits, size) to the same; one matrix may serve all fits."""
        if not self._by_scipy:
            return through_halves(vectors, self._halves, self.scale)
        from scipy.linalg import cho_solve

        factor = self.factor
        groups = (vectors * self.scale).reshape(len(factor), -1, factor.shape[-1])
        solved = [cho_solve((each.T, False), group.T, check_finite=False).T for each, group in zip(factor, groups)]
        return np.concatenate(solved) * self.scale

    @cached_property
    def _halves(self) -> Array:
        """The factors' inverses. With dependent columns, a whole inverse would spread its rounding everywhere."""
        return lower_inverse(self.factor)


@fused()
def through_halves(vectors: Array, halves: Array, scale: Array) -> Array:
    return (halves.mT @ (halves @ (vectors * scale)[..., None]))[..., 0] * scale


@fused()
def _is_within_float32(matrices: Array) -> bool:
    is_finite = namespace(matrices).isfinite(matrices).all()
    return is_finite & (matrices.diagonal(0, 1, 2).min(initial=1) > FLOAT32_LEAST_DIAGONAL)


def _float32_cholesky(matrices: Array, jitter: float) -> Cholesky:
    if _is_within_float32(matrices):
        with suppress(FloatingPointError):
            found = cholesky(matrices, [jitter], flat_scale=0.0)
            if found.pivots.min(initial=1) >= FLOAT32_PIVOT:
                return found
    raise NeedsFloat64
