"""Four stand-ins for the Hessian, from exact to cheap. Each turns a gradient into a step.

Each holds the loss's curvature, and `prepare` adds an objective's penalty, so one estimate serves a whole path.
"""

import numpy as np

from ..runtime.arrays import Array, ByLogit, Flat, Hessians, PerFit
from .factoring import Inverse
from .objective import Objective

LEAST_OWN_SHARE = 1e-3  # of a column's variance, beside the shared directions
LEAST_CLASS_CURVATURE = 1e-12  # of the mean, for a class that no row is in doubt about
LEAST_VARIANCE = 1e-12  # of a column's squared mean, so that rounding cannot leave a constant column negative
FLATTEST = 1e-20  # of the diagonal: the gradient along a flatter direction is rounding


class Full:
    """Every entry of the Hessian, from all rows or from a sample."""

    def __init__(self, hessian: Hessians, float32: bool = False) -> None:
        self.hessian, self.diagonal = hessian, hessian.diagonal(0, 1, 2)
        self._unchecked_float32 = float32

    def matrix(self, objective: Objective) -> Hessians:
        """With the ridge, and with fixed columns cut loose from the rest."""
        ridge, size = objective.penalty.ridge, self.hessian.shape[-1]
        matrix = np.empty((max(len(self.hessian), len(ridge), len(objective.free)), size, size))
        matrix[:] = self.hessian
        diagonal = matrix.reshape(len(matrix), -1)[:, :: size + 1]
        diagonal += ridge
        if objective.likelihood.redundant_logits and objective.span is None:
            _curve_the_common_shift(matrix, diagonal, objective)
        if not objective.all_free:
            free = objective.free_parameters
            matrix *= free[:, None] & free[:, :, None]
            diagonal += ~free
        return matrix

    def check_precision(self, objective: Objective) -> None:
        """For a direction that factors only parts of the matrix: raises `NeedsFloat64` as `prepare` would."""
        if self._unchecked_float32:
            self.prepare(objective)
            self._unchecked_float32 = False

    def prepare(self, objective: Objective) -> None:
        matrix, span = self.matrix(objective), objective.span
        self._span, self._free = span, None if objective.all_free else objective.free_parameters
        self._inverse = Inverse(matrix if span is None else span.mT @ matrix @ span, self._unchecked_float32)

    def solve(self, gradient: Flat) -> Flat:
        if self._span is None:
            return self._inverse(gradient if self._free is None else gradient * self._free)
        within = self._inverse((gradient[:, None] @ self._span)[:, 0])
        return (self._span @ within[..., None])[..., 0]


def _curve_the_common_shift(matrix: Hessians, diagonal: Flat, objective: Objective) -> None:
    """Adding one vector to every logit changes no probability, so the matrix is singular that way.

    The gradient has no part that way, so any curvature will do, except in columns whose kinks tell the logits apart.
    """
    logits, columns = objective.likelihood.logits, np.arange(objective.free.shape[1])
    level = objective.by_logit(diagonal).mean(1) / logits * objective.smooth_columns
    blocks = matrix.reshape(len(matrix), logits, len(columns), logits, len(columns))
    blocks[:, :, columns, :, columns] += level.T[..., None, None]


class Kronecker:
    """(the classes' mean curvature) x (one Gram matrix), for many classes. Two small eigenproblems invert it."""

    def __init__(self, products: Array, gram: Array, float32: bool) -> None:
        count = len(products)
        between = products - np.diag(products.diagonal())
        classes = np.diag(between.sum(1)) - between
        classes /= np.trace(classes)
        values, self._class_vectors = np.linalg.eigh(classes + 1 / count**2)  # which curves the common shift
        self._class_values = np.maximum(values * count, LEAST_CLASS_CURVATURE)
        self._gram, self._float32 = gram / count, float32
        self.diagonal = np.outer(classes.diagonal(), gram.diagonal()).reshape(1, -1)

    def prepare(self, objective: Objective) -> None:
        free, ridge = objective.free.max(0), objective.penalty.ridge[:, : len(self._gram)]
        typical = np.median(ridge, axis=0)[free]
        inverse = Inverse((self._gram[np.ix_(free, free)] + np.diag(typical))[None], self._float32)
        # In this basis the Gram matrix and the ridge are both diagonal, and add up to 1.
        whitening = np.linalg.inv(inverse.factor[0]) * inverse.scale
        ridge_share, rotation = np.linalg.eigh((whitening * typical) @ whitening.T)
        ridge_share = ridge_share.clip(0, 1)
        self._vectors = np.zeros((len(free), len(ridge_share)))
        self._vectors[free] = whitening.T @ rotation
        strength = ridge.sum(1) / typical.sum() if typical.any() else np.ones(1)
        self._values = self._class_values[:, None] * (1 - ridge_share) + strength[:, None, None] * ridge_share
        self._free, self._likelihood = objective.free[:, None], objective.likelihood

    def solve(self, gradient: Flat) -> Flat:
        by_logit = self._likelihood.by_logit(gradient) * self._free
        rotated = self._class_vectors.T @ by_logit @ self._vectors / self._values
        step = self._class_vectors @ rotated @ self._vectors.T * self._free
        return self._likelihood.balanced(step).reshape(gradient.shape)


class Diagonal:
    """The Hessian's diagonal, after taking each column's weighted mean out through the intercept."""

    _own_share: Array | float = 1.0  # of each column's variance, on the diagonal

    def __init__(self, squares: ByLogit, sums: ByLogit) -> None:
        self._squares, self._sums = squares, sums

    def prepare(self, objective: Objective) -> None:
        free = objective.free[:, None]
        self._means, self._variances = means_and_variances(self._squares, self._sums, free[..., :1])
        diagonal = self._variances * self._own_share + objective.by_logit(objective.penalty.ridge)
        self._inverse = free / np.where(diagonal > 0, diagonal, np.inf)
        self._smooth, self._likelihood = objective.smooth_columns, objective.likelihood

    def widest_gap(self, objective: Objective, slope: Flat) -> PerFit:
        """Where columns nearly stand in for each other, little but the ridge curves, however large the diagonal is."""
        slope, ridge = objective.by_logit(slope), objective.by_logit(objective.penalty.ridge)
        least = np.where(ridge > 0, ridge + FLATTEST * abs(self._variances), np.inf)
        # A coefficient that a kink holds has no slope, and is not centred.
        centred = (slope - self._means * slope[..., :1]) * (slope != 0) * objective.free[:, None]
        return 0.5 * (centred**2 / least).sum((1, 2))

    def _solve_centred(self, gradient: ByLogit) -> ByLogit:
        return gradient * self._inverse

    def solve(self, gradient: Flat, movable: Flat | None = None) -> Flat:
        by_logit = self._likelihood.by_logit(gradient)
        step = self._solve_centred(by_logit - self._means * by_logit[..., :1])
        if movable is not None:
            step *= movable.reshape(step.shape)
        step[..., 0] -= np.vecdot(self._means, step)
        return self._likelihood.balanced(step, self._smooth).reshape(gradient.shape)


class Factored(Diagonal):
    """The diagonal, and the few strongest directions that the columns share. All logits and fits use the same."""

    def __init__(self, squares: ByLogit, sums: ByLogit, loadings: Array) -> None:
        """`loadings` (k, columns), times their own transpose, are the shared part of the columns' correlations."""
        super().__init__(squares, sums)
        self.loadings, self._own_share = loadings, np.maximum(1 - (loadings**2).sum(0), LEAST_OWN_SHARE)

    def prepare(self, objective: Objective) -> None:
        super().prepare(objective)
        loadings = self.loadings
        self._scale = np.sqrt(self._variances.clip(0))
        inner = (loadings * (self._scale**2 * self._inverse)[..., None, :]) @ loadings.T
        self._core = np.linalg.inv(np.eye(len(loadings)) + inner)

    def _solve_centred(self, gradient: ByLogit) -> ByLogit:
        """By Woodbury's identity."""
        shared = self._core @ ((gradient * self._inverse * self._scale) @ self.loadings.T)[..., None]
        return (gradient - shared[..., 0] @ self.loadings * self._scale) * self._inverse


def means_and_variances(squares: Array, sums: Array, has_intercept: Array) -> tuple[Array, Array]:
    """Each column's weighted mean, where an intercept can absorb it, and its sum of squares about that."""
    means = sums / np.maximum(sums[..., :1], np.finfo(float).tiny) * has_intercept
    means[..., 0] = 0
    return means, squares - means * sums * (1 - LEAST_VARIANCE)


Curvature = Full | Kronecker | Diagonal
