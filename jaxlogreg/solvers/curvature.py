"""Four stand-ins for the Hessian, from exact to cheap. Each turns a gradient into a step.

Each holds the loss's curvature, and `prepare` adds an objective's penalty, so one estimate serves a whole path.
"""

from functools import cached_property
from typing import Any

import numpy as np

from ..runtime.threads import blas_threads
from .objective import Objective

LAPACK_SIZE = 96  # above this a Cholesky factor from SciPy repays importing it
JITTERS = [10.0**power for power in range(-15, 6, 2)]
LEAST_OWN_SHARE = 1e-3  # of a column's variance, beside the shared directions
FLATTEST = 1e-20  # of the diagonal: the gradient along a flatter direction is rounding
FLOAT32_PIVOT = 1e-4  # a smaller pivot of a float32 Hessian is mostly rounding


class NeedsFloat64(Exception):
    """The columns are too nearly dependent, or too extreme, for float32 sums."""


class Inverse:
    """Solves with a batch of symmetric matrices that rounding may have left barely indefinite."""

    def __init__(self, matrices: np.ndarray, float32: bool = False, least_jitter: float = 0.0) -> None:
        size = matrices.shape[-1]
        diagonal = matrices.diagonal(0, 1, 2)
        if float32 and not (np.isfinite(matrices).all() and diagonal.min(initial=1) > 1e-25):
            raise NeedsFloat64
        self.scale = np.where(diagonal > 0, diagonal, np.inf) ** -0.5  # a flat direction gets no step
        scaled = np.multiply(matrices, self.scale[:, None], order="C")
        scaled *= self.scale[:, :, None]
        for jitter in JITTERS:
            scaled.reshape(len(matrices), size * size)[:, :: size + 1] = 1 + max(jitter, least_jitter)
            try:
                with blas_threads.all_for(size):
                    self.factor = np.linalg.cholesky(scaled)
                break
            except np.linalg.LinAlgError:
                if float32:
                    raise NeedsFloat64 from None
                scaled.clip(-1, 1, out=scaled)  # anything larger is rounding in a nearly flat direction
        else:
            raise FloatingPointError
        if float32 and self.factor.diagonal(0, 1, 2).min(initial=1) ** 2 < FLOAT32_PIVOT:
            raise NeedsFloat64

    def matrix(self) -> np.ndarray:
        """The first matrix's inverse."""
        if self.factor.shape[-1] <= LAPACK_SIZE:
            inverse = self._halves[0].T @ self._halves[0]
        else:
            from scipy.linalg.lapack import dpotri

            upper = np.triu(dpotri(self.factor[0].T)[0])
            inverse = upper + np.triu(upper, 1).T
        return inverse * self.scale[0] * self.scale[0][:, None]

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """(fits, size) to the same; one matrix may serve all fits."""
        right, factor = vectors * self.scale, self.factor
        size = factor.shape[-1]
        if size > LAPACK_SIZE:
            from scipy.linalg import cho_solve

            groups = right.reshape(len(factor), -1, size)
            solved = [cho_solve((each.T, False), group.T, check_finite=False).T for each, group in zip(factor, groups)]
            return np.concatenate(solved) * self.scale
        return (self._halves.mT @ (self._halves @ right[..., None]))[..., 0] * self.scale

    @cached_property
    def _halves(self) -> np.ndarray:
        """The factors' inverses. With dependent columns, a whole inverse would spread its rounding everywhere."""
        return np.linalg.inv(self.factor)


class Full:
    """Every entry of the Hessian, from all rows or from a sample."""

    def __init__(self, hessian: np.ndarray, float32: bool = False) -> None:
        self.hessian, self.float32, self.diagonal = hessian, float32, hessian.diagonal(0, 1, 2)

    def matrix(self, objective: Objective) -> np.ndarray:
        """With the ridge, and with fixed columns cut loose from the rest."""
        classes, size = objective.classes, self.hessian.shape[-1]
        fits = max(len(self.hessian), len(objective.ridge), len(objective.free))
        matrix = np.empty((fits, size, size))
        matrix[:] = self.hessian
        diagonal = matrix.reshape(fits, -1)[:, :: size + 1]
        diagonal += objective.ridge
        if classes > 1 and objective.basis is None:
            # Adding one vector to every class changes no probability. The gradient has no part that way,
            # so any curvature will do there, except in columns whose kinks tell the classes apart.
            level = diagonal.reshape(fits, classes, -1).mean(1) / classes * smooth_columns(objective)
            columns = np.arange(size // classes)
            matrix.reshape(fits, classes, -1, classes, len(columns))[:, :, columns, :, columns] += level.T[
                ..., None, None
            ]
        if not objective.free.all():
            free = np.tile(objective.free, classes)
            matrix *= free[:, None] & free[:, :, None]
            diagonal += ~free
        return matrix

    def prepare(self, objective: Objective) -> None:
        matrix, self._basis = self.matrix(objective), objective.basis
        self._free = True if objective.free.all() else np.tile(objective.free, objective.classes)
        self._inverse = Inverse(matrix if self._basis is None else self._basis.mT @ matrix @ self._basis, self.float32)

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        if self._basis is None:
            return self._inverse(gradient * self._free)
        return (self._basis @ self._inverse((gradient[:, None] @ self._basis)[:, 0])[..., None])[..., 0]


class Kronecker:
    """(the classes' mean curvature) x (one Gram matrix), for many classes. Two small eigenproblems invert it."""

    def __init__(self, products: np.ndarray, gram: np.ndarray, float32: bool) -> None:
        between = products - np.diag(products.diagonal())
        classes = np.diag(between.sum(1)) - between
        classes /= np.trace(classes)
        self._class_values, self._class_vectors = np.linalg.eigh(classes + 1 / len(classes) ** 2)
        self._gram, self._float32 = gram / len(classes), float32
        self.diagonal = np.outer(classes.diagonal(), gram.diagonal()).reshape(1, -1)
        self._class_values = np.maximum(self._class_values * len(classes), 1e-12)

    def prepare(self, objective: Objective) -> None:
        free, ridge = objective.free.max(0), objective.ridge[:, : len(self._gram)]
        typical = np.median(ridge, axis=0)[free]
        inverse = Inverse((self._gram[np.ix_(free, free)] + np.diag(typical))[None], self._float32)
        # In this basis the Gram matrix and the ridge are both diagonal, and add up to 1.
        whitening = np.linalg.inv(inverse.factor[0]) * inverse.scale
        share, rotation = np.linalg.eigh((whitening * typical) @ whitening.T)
        self._vectors = np.zeros((len(free), len(share)))
        self._vectors[free] = whitening.T @ rotation
        strength = ridge.sum(1) / typical.sum() if typical.any() else np.ones(1)
        share = share.clip(0, 1)
        self._values = self._class_values[:, None] * (1 - share) + strength[:, None, None] * share
        self._free = objective.free[:, None]

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        shaped = gradient.reshape(len(gradient), len(self._class_values), -1) * self._free
        rotated = self._class_vectors.T @ shaped @ self._vectors / self._values
        return _balanced(self._class_vectors @ rotated @ self._vectors.T * self._free, True).reshape(gradient.shape)


class Diagonal:
    """The Hessian's diagonal, after taking each column's weighted mean out through the intercept."""

    _own_share: Any = 1.0  # of each column's variance, on the diagonal

    def __init__(self, squares: np.ndarray, sums: np.ndarray) -> None:
        self._squares, self._sums = squares, sums

    def prepare(self, objective: Objective) -> None:
        free = objective.free[:, None]
        self._means, self._variances = means_and_variances(self._squares, self._sums, free[..., :1])
        diagonal = self._variances * self._own_share + objective.unflatten(objective.ridge)
        self._inverse = free / np.where(diagonal > 0, diagonal, np.inf)
        self._smooth = smooth_columns(objective)

    def widest_gap(self, objective: Objective, slope: np.ndarray) -> np.ndarray:
        """Where columns nearly stand in for each other, little but the ridge curves, however large the diagonal is."""
        shaped, ridge = objective.unflatten(slope), objective.unflatten(objective.ridge)
        least = np.where(ridge > 0, ridge + FLATTEST * abs(self._variances), np.inf)
        # A coefficient that a kink holds has no slope, and is not centred.
        centred = (shaped - self._means * shaped[..., :1]) * (shaped != 0) * objective.free[:, None]
        return 0.5 * (centred**2 / least).sum((1, 2))

    def _solve_centred(self, gradient: np.ndarray) -> np.ndarray:
        return gradient * self._inverse

    def solve(self, gradient: np.ndarray, movable: Any = None) -> np.ndarray:
        shaped = gradient.reshape(len(gradient), *self._inverse.shape[1:])
        step = self._solve_centred(shaped - self._means * shaped[..., :1])
        if movable is not None:
            step *= movable.reshape(step.shape)
        step[..., 0] -= np.vecdot(self._means, step)
        return _balanced(step, self._smooth).reshape(gradient.shape)


class Factored(Diagonal):
    """The diagonal, and the few strongest directions that the columns share. All classes and fits use the same."""

    def __init__(self, squares: np.ndarray, sums: np.ndarray, loadings: np.ndarray) -> None:
        """`loadings` (k, columns), times their own transpose, are the shared part of the columns' correlations."""
        super().__init__(squares, sums)
        self.loadings, self._own_share = loadings, np.maximum(1 - (loadings**2).sum(0), LEAST_OWN_SHARE)

    def prepare(self, objective: Objective) -> None:
        super().prepare(objective)
        loadings = self.loadings
        self._scale = np.sqrt(self._variances.clip(0))
        inner = (loadings * (self._scale**2 * self._inverse)[..., None, :]) @ loadings.T
        self._core = np.linalg.inv(np.eye(len(loadings)) + inner)

    def _solve_centred(self, gradient: np.ndarray) -> np.ndarray:
        """By Woodbury's identity."""
        shared = self._core @ ((gradient * self._inverse * self._scale) @ self.loadings.T)[..., None]
        return (gradient - shared[..., 0] @ self.loadings * self._scale) * self._inverse


def means_and_variances(squares: np.ndarray, sums: np.ndarray, intercept: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each column's weighted mean, where an intercept can absorb it, and its sum of squares about that."""
    means = sums / np.maximum(sums[..., :1], 1e-300) * intercept
    means[..., 0] = 0
    return means, squares - means * sums * (1 - 1e-12)


def smooth_columns(objective: Objective) -> Any:
    if objective.kinks is None:
        return True
    lasso, lower, upper = objective.kinks
    return objective.unflatten((lasso == 0) & np.isinf(lower) & np.isinf(upper)).all((0, 1))


def _balanced(step: np.ndarray, columns: Any) -> np.ndarray:
    """A step whose coefficients add up to zero over the classes, as the optimum's do."""
    return step if step.shape[1] == 1 else step - step.mean(1, keepdims=True) * columns


Curvature = Full | Kronecker | Diagonal
