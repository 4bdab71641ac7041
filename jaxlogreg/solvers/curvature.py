"""Four stand-ins for the Hessian, from exact to cheap. Each turns a gradient into a step.

Each holds the loss's curvature, and `prepare` adds an objective's penalty, so one estimate serves a whole path.
Each works in the library of its sums, NumPy or JAX.
"""

from collections.abc import Callable

import numpy as np

from ..likelihoods import Likelihood
from ..runtime.arrays import Array, ByLogit, Flat, Hessians, PerFit, added_at, fused, namespace, set_at
from .factoring import Inverse, inverse_of
from .objective import Objective
from .whole_inverse import whole_inverse

LEAST_OWN_SHARE = 1e-3  # of a column's variance, beside the shared directions
LEAST_CLASS_CURVATURE = 1e-12  # of the mean, for a class that no row is in doubt about
LEAST_VARIANCE = 1e-12  # of a column's squared mean, so that rounding cannot leave a constant column negative
FLATTEST = 1e-20  # of the diagonal: the gradient along a flatter direction is rounding


class Full:
    """Every entry of the Hessian, from all rows or from a sample."""

    def __init__(self, hessian: Hessians, float32: bool = False) -> None:
        self.hessian, self.diagonal = hessian, hessian.diagonal(0, 1, 2)
        self._unchecked_float32, self.is_far_from_singular = float32, False

    def matrix(self, objective: Objective) -> Hessians:
        """With the ridge, and with fixed columns cut loose from the rest."""
        can_shift = objective.likelihood.redundant_logits and objective.span is None
        logits = objective.likelihood.logits if can_shift else 0
        free = None if objective.all_free else objective.free_parameters
        fits = max(len(self.hessian), len(objective.penalty.ridge), len(objective.free))
        return penalised(self.hessian, objective.penalty.ridge, free, objective.smooth_columns, fits, logits)

    def check_precision(self, objective: Objective) -> None:
        """For a direction that factors only parts of the matrix: raises `NeedsFloat64` as `prepare` would."""
        if self._unchecked_float32:
            self.prepare(objective)
            self._unchecked_float32 = False

    def prepare(self, objective: Objective) -> None:
        matrix, span = self.hessian if objective.is_bare_loss else self.matrix(objective), objective.span
        self._span, self._free = span, None if objective.all_free else objective.free_parameters
        is_plain = len(matrix) == 1 and span is None and objective.is_sum_of_rows
        whole = whole_inverse(matrix[0], self._unchecked_float32) if is_plain else None
        self.is_far_from_singular = whole is not None
        self._inverse: Callable[[Flat], Flat] = (
            inverse_of(matrix if span is None else span.mT @ matrix @ span, self._unchecked_float32)
            if whole is None
            else lambda gradient: gradient.dot(whole)
        )

    def solve(self, gradient: Flat) -> Flat:
        if self._span is None:
            return self._inverse(gradient if self._free is None else gradient * self._free)
        within = self._inverse((gradient[:, None] @ self._span)[:, 0])
        return (self._span @ within[..., None])[..., 0]


@fused(static=["fits", "shifting_logits"])
def penalised(
    hessian: Hessians, ridge: Flat, free: Flat | None, smooth: Array | bool, fits: int, shifting_logits: int
) -> Hessians:
    size = hessian.shape[-1]
    shape, diagonal = (fits, size, size), (..., slice(None, None, size + 1))
    flat = hessian.reshape(len(hessian), -1).repeat(fits // len(hessian), axis=0)
    matrix = added_at(flat, diagonal, ridge).reshape(shape)
    if shifting_logits:
        matrix = _curving_the_common_shift(matrix, shifting_logits, smooth, ridge)
    if free is None:
        return matrix
    matrix *= free[:, None] & free[:, :, None]
    return added_at(matrix.reshape(fits, -1), diagonal, ~free).reshape(shape)


def _curving_the_common_shift(matrix: Hessians, logits: int, smooth_columns: Array | bool, ridge: Flat) -> Hessians:
    """Adding one vector to every logit changes no probability, so the matrix is singular that way.

    Nor does it change the penalty, which is of the balanced parameters, except in columns whose kinks tell the logits
    apart. So any curvature will do. With this one the stiffest logits move least: a huge value ties its rows' classes
    together, and only coefficients near zero can hold their tiny differences.
    """
    stiffness = matrix.diagonal(0, 1, 2).reshape(len(matrix), logits, -1)
    shares = stiffness / namespace(matrix).maximum(stiffness.sum(1, keepdims=True), np.finfo(float).tiny)
    columns = np.arange(stiffness.shape[2])
    added = (shares[:, None] * stiffness[:, :, None] - ridge[:, None, None, : len(columns)] / logits) * smooth_columns
    blocks = matrix.reshape(len(matrix), logits, len(columns), logits, len(columns))
    return added_at(blocks, np.s_[:, :, columns, :, columns], added.transpose(3, 0, 1, 2)).reshape(matrix.shape)


class Kronecker:
    """(the classes' mean curvature) x (one Gram matrix), for many classes. Two small eigenproblems invert it."""

    def __init__(self, products: Array, gram: Array, float32: bool) -> None:
        self._class_values, self._class_vectors, self.diagonal = class_spectrum(products, gram)
        self._gram, self._float32 = gram / len(products), float32

    def prepare(self, objective: Objective) -> None:
        free, ridge = np.flatnonzero(objective.free.max(0)), np.asarray(objective.penalty.ridge[:, : len(self._gram)])
        typical = np.median(ridge, axis=0)[free]
        strength = ridge.sum(1) / typical.sum() if typical.any() else np.ones(1)
        inverse = Inverse(_free_part(self._gram, free, typical), self._float32)
        self._vectors, self._values = joint_spectrum(
            inverse.factor[0], inverse.scale, typical, strength, self._class_values, free, len(self._gram)
        )
        self._free, self._likelihood = objective.free[:, None], objective.likelihood

    def solve(self, gradient: Flat) -> Flat:
        return rotated_solve(gradient, self._class_vectors, self._vectors, self._values, self._free, self._likelihood)


@fused()
def class_spectrum(products: Array, gram: Array) -> tuple[Array, Array, Flat]:
    """The eigenvalues and vectors of the classes' curvature, and the whole product's diagonal."""
    xp, count = namespace(products), len(products)
    between = products - xp.diag(products.diagonal())
    classes = xp.diag(between.sum(1)) - between
    classes /= xp.trace(classes)
    values, vectors = xp.linalg.eigh(classes + 1 / count**2)  # which curves the common shift
    diagonal = xp.outer(classes.diagonal(), gram.diagonal()).reshape(1, -1)
    return xp.maximum(values * count, LEAST_CLASS_CURVATURE), vectors, diagonal


@fused()
def _free_part(gram: Array, free: Array, ridge: Array) -> Hessians:
    return (gram[free[:, None], free] + namespace(gram).diag(ridge))[None]


@fused(static=["size"])
def joint_spectrum(
    factor: Array, scale: Array, ridge: Array, strength: PerFit, class_values: Array, free: Array, size: int
) -> tuple[Array, ByLogit]:
    """A basis in which the Gram matrix and the ridge are both diagonal and add up to 1; and each fit's curvatures."""
    xp = namespace(factor)
    whitening = xp.linalg.inv(factor) * scale
    ridge_share, rotation = xp.linalg.eigh((whitening * ridge) @ whitening.T)
    ridge_share = ridge_share.clip(0, 1)
    vectors = set_at(xp.zeros((size, len(free))), free, whitening.T @ rotation)
    return vectors, class_values[:, None] * (1 - ridge_share) + strength[:, None, None] * ridge_share


@fused(static=["likelihood"])
def rotated_solve(
    gradient: Flat, class_vectors: Array, vectors: Array, values: ByLogit, free: Array, likelihood: Likelihood
) -> Flat:
    rotated = class_vectors.T @ (likelihood.by_logit(gradient) * free) @ vectors / values
    return likelihood.balanced(class_vectors @ rotated @ vectors.T * free).reshape(gradient.shape)


class Diagonal:
    """The Hessian's diagonal, after taking each column's weighted mean out through the intercept."""

    _own_share: Array | float = 1.0  # of each column's variance, on the diagonal

    def __init__(self, squares: ByLogit, sums: ByLogit) -> None:
        self._squares, self._sums = squares, sums

    def prepare(self, objective: Objective) -> None:
        free = objective.free[:, None]
        self._means, self._variances = means_and_variances(self._squares, self._sums, free[..., :1])
        diagonal = self._variances * self._own_share + objective.by_logit(objective.penalty.ridge)
        self._inverse = free / namespace(diagonal).where(diagonal > 0, diagonal, np.inf)
        self._smooth, self._likelihood = objective.smooth_columns, objective.likelihood

    def widest_gap(self, objective: Objective, slope: Flat) -> PerFit:
        """Where columns nearly stand in for each other, little but the ridge curves, however large the diagonal is."""
        slope, ridge = objective.by_logit(slope), objective.by_logit(objective.penalty.ridge)
        least = namespace(slope).where(ridge > 0, ridge + FLATTEST * abs(self._variances), np.inf)
        # A coefficient that a kink holds has no slope, and is not centred.
        centred = (slope - self._means * slope[..., :1]) * (slope != 0) * objective.free[:, None]
        return np.asarray(0.5 * (centred**2 / least).sum((1, 2)))

    def _solve_centred(self, gradient: ByLogit) -> ByLogit:
        return gradient * self._inverse

    def solve(self, gradient: Flat, movable: Flat | None = None) -> Flat:
        by_logit = self._likelihood.by_logit(gradient)
        step = self._solve_centred(by_logit - self._means * by_logit[..., :1])
        if movable is not None:
            step *= movable.reshape(step.shape)
        step = added_at(step, np.s_[..., 0], -namespace(step).vecdot(self._means, step))
        return self._likelihood.balanced(step, self._smooth).reshape(gradient.shape)


class Factored(Diagonal):
    """The diagonal, and the few strongest directions that the columns share. All logits and fits use the same."""

    def __init__(self, squares: ByLogit, sums: ByLogit, loadings: Array) -> None:
        """`loadings` (k, columns), times their own transpose, are the shared part of the columns' correlations."""
        super().__init__(squares, sums)
        self.loadings, self._own_share = loadings, np.maximum(1 - (loadings**2).sum(0), LEAST_OWN_SHARE)

    def prepare(self, objective: Objective) -> None:
        super().prepare(objective)
        xp, loadings = namespace(self._variances), self.loadings
        self._scale = xp.sqrt(self._variances.clip(0))
        inner = (loadings * (self._scale**2 * self._inverse)[..., None, :]) @ loadings.T
        self._core = xp.linalg.inv(np.eye(len(loadings)) + inner)

    def _solve_centred(self, gradient: ByLogit) -> ByLogit:
        """By Woodbury's identity."""
        shared = self._core @ ((gradient * self._inverse * self._scale) @ self.loadings.T)[..., None]
        return (gradient - shared[..., 0] @ self.loadings * self._scale) * self._inverse


def means_and_variances(squares: Array, sums: Array, has_intercept: Array) -> tuple[Array, Array]:
    """Each column's weighted mean, where an intercept can absorb it, and its sum of squares about that."""
    means = sums / namespace(sums).maximum(sums[..., :1], np.finfo(float).tiny) * has_intercept
    means = set_at(means, np.s_[..., 0], 0)
    return means, squares - means * sums * (1 - LEAST_VARIANCE)


Curvature = Full | Kronecker | Diagonal
