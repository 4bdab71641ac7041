"""What a model remembers about its fit, beyond the coefficients."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from ..rows.centring import uncentred
from ..runtime.arrays import Matrix, all_true
from ..runtime.checks import is_sparse
from .distributions import Distribution

BLOCK_VALUES = 2**20  # in the products for one block of rows
ROW_PRECISION = 1e-12  # of the values in a design row: a few roundings in a formula's arithmetic


class CovarianceKind(StrEnum):
    MODEL = "model"
    SURVEY = "survey"  # the sandwich that strata, or survey or class weights, bring
    QUASI = "quasi"  # the model's, times the dispersion
    HC0 = "HC0"
    HC1 = "HC1"
    HC2 = "HC2"
    HC3 = "HC3"


@dataclass(frozen=True, eq=False)
class Statistics:
    """Per-coefficient arrays are (classes - 1, 1 + columns): each class against the first, intercept first."""

    rows: int
    observations: float
    class_totals: list[float]
    grouped: bool  # y counted successes
    dropped: int
    missing: dict[str, int]
    log_likelihood: float
    deviance: float
    null_deviance: float
    parameters: int  # that were estimated
    sweeps: int
    alpha: float
    l1_ratio: float
    bounded: bool
    firth: bool
    survey: bool  # strata, and weights that are not counts, leave no likelihood to test with
    level: float
    center: np.ndarray
    free: np.ndarray  # (1 + columns,): False where aliased, and for an absent intercept
    signs: np.ndarray | None = None  # +1 or -1 where unbounded
    covariance_kind: CovarianceKind | None = None
    cluster_counts: list[int] = field(default_factory=list)  # in each way that the errors are clustered
    centred_covariance: np.ndarray | None = None  # its intercepts are the logits at `center`
    intervals: np.ndarray | None = None  # profile intervals, on a last axis of 2
    p_values: np.ndarray | None = None  # Firth's penalised likelihood-ratio tests
    term_tests: dict[str, list[float]] = field(default_factory=dict)  # statistic and degrees of freedom
    weightless: int = 0  # complete rows of weight zero
    values_seen: np.ndarray | None = None  # `indicators.Values` for each variable
    undetermined: np.ndarray | None = None  # True where `signs` is arbitrary: separation leaves even the sign open
    covariance_root: np.ndarray | None = None  # R with R R' = `centred_covariance`, if columns are nearly dependent
    # (aliased, 1 + columns): combinations of the centred columns that vanish on every training row.
    aliased_combinations: np.ndarray | None = None
    # (1 + columns,): how far each combination may be from zero, for each unit of each centred column.
    aliased_tolerance: np.ndarray | None = None
    proportions: bool = False  # y held shares, with no number of trials
    dispersion: float | None = None  # Pearson's, for counts, proportions and quasi fits
    strata: int = 0
    test_degrees: float | None = None  # of the t distribution, for a quasi fit or a survey's design
    class_counts: list[float] | None = None  # `class_totals` without survey or class weights
    inflation: np.ndarray | None = None  # each term's, where a sandwich has replaced the covariance that gives it
    standardized: bool = False  # the penalty was on columns of unit standard deviation
    searched_alphas: np.ndarray | None = None  # where cross-validation chose `alpha`
    fold_losses: np.ndarray | None = None  # (folds, alphas): their mean log-loss on held-out rows

    @property
    def contrast_count(self) -> int:
        return len(self.class_totals) - 1

    def for_table(self, by_column: np.ndarray, of_thresholds: np.ndarray | float) -> np.ndarray:
        """A per-coefficient array. An ordinal model has, for its intercept, the leading entries `of_thresholds`."""
        return by_column

    @property
    def is_estimated(self) -> np.ndarray:
        """Shaped `for_table`, as is the next."""
        return self.for_table(self.free[None].repeat(self.contrast_count, 0), True)

    @property
    def is_unbounded(self) -> np.ndarray:
        return np.zeros_like(self.is_estimated) if self.signs is None else self.signs != 0

    @property
    def residual_degrees(self) -> float:
        return self.observations * self.contrast_count - self.parameters

    @property
    def distribution(self) -> Distribution:
        """What every Wald test and interval of this fit refers to."""
        return Distribution(self.test_degrees)

    @property
    def variance_scale(self) -> float:
        """The multiple of the binomial variance that the fit assumes."""
        return self.dispersion if self.is_quasi and self.dispersion is not None else 1.0

    @property
    def has_sandwich(self) -> bool:
        """Whether the errors doubt the model's own variance, on which likelihood-ratio tests rely."""
        return self.covariance_kind not in (None, CovarianceKind.MODEL, CovarianceKind.QUASI)

    @property
    def is_quasi(self) -> bool:
        return self.covariance_kind is CovarianceKind.QUASI

    @property
    def covariance(self) -> np.ndarray | None:
        if self.centred_covariance is None:
            return None
        if self.covariance_root is None:
            covariance = self.uncentred(self.uncentred(self.centred_covariance).T)
        else:
            half = self.uncentred(self.covariance_root.T)
            covariance = half.T @ half
        if self.signs is not None or not all_true(self.free):
            unknown = (~self.is_estimated | self.is_unbounded).ravel()
            covariance[unknown] = covariance[:, unknown] = np.nan
        return covariance

    def uncentred(self, parameters: np.ndarray) -> np.ndarray:
        """(n, parameters): from those of `centred_covariance` to the user's."""
        return uncentred(parameters, self.center)

    def centred_gradients(self, gradients: np.ndarray) -> np.ndarray:
        """(n, parameters): the transpose of that."""
        centred = np.array(gradients, float)
        centred[..., 1:] -= centred[..., :1] * self.center
        return centred.reshape(len(centred), self.is_estimated.size)

    def is_undetermined(
        self, x: Matrix, intercept: float | np.ndarray = 1.0, precision: float = ROW_PRECISION
    ) -> np.ndarray:
        """Which linear functions of one class's coefficients the data cannot determine, because of aliasing.

        Args:
            x: (n, columns), dense or sparse: design rows, changes in them, or gradients.
            intercept: their entry for the intercept, one number or (n,). It is 1 for a design row, even in a
                model with no intercept, and 0 for a change in one.
            precision: the relative error in `x`. Finite differences need about 1e-6.

        Returns:
            (n,) booleans. No training row is marked.
        """
        marked = np.zeros(x.shape[0], bool)
        combinations, tolerance = self.aliased_combinations, self.aliased_tolerance
        if combinations is None or tolerance is None:
            return marked
        allowances = tolerance + precision * abs(combinations)
        for part, rows in self._centred_blocks(x, intercept, len(combinations)):
            marked[part] = (abs(rows @ combinations.T) > abs(rows) @ allowances.T).any(1)
        return marked

    def covariance_of(self, gradients: np.ndarray) -> np.ndarray:
        """The covariance (n, n) of the linear functions with these `gradients` (n, classes - 1, 1 + columns).

        Aliased and unbounded coefficients count as known: see `is_undetermined` and `signs` for those.
        """
        covariance, flat = self._known_covariance(), self.centred_gradients(gradients)
        if self.covariance_root is None:
            return flat @ covariance @ flat.T
        half = flat @ self.covariance_root
        return half @ half.T

    def logit_covariances(self, x: Matrix) -> np.ndarray:
        """For each design row of `x` (n, columns), dense or sparse, the covariance of its logits.

        The shape is (n, classes - 1, classes - 1). Aliased and unbounded coefficients count as known.
        """
        covariance, size = self._known_covariance(), len(self.center) + 1
        others = len(covariance) // size
        by_class = (covariance if self.covariance_root is None else self.covariance_root).reshape(others, size, -1)
        result = np.empty((x.shape[0], others, others))
        for part, rows in self._centred_blocks(x, 1.0, others * len(covariance)):
            products = np.stack([rows @ each for each in by_class], axis=1)
            if self.covariance_root is None:
                dense = rows.toarray() if is_sparse(rows) else rows
                result[part] = np.vecdot(products.reshape(-1, others, others, size), dense[:, None, None])
            else:
                result[part] = products @ products.mT
        return result

    def _known_covariance(self) -> np.ndarray:
        if self.centred_covariance is None:
            raise ValueError("This model has no covariance: it is penalised or bounded, or was fitted with cov=None.")
        return self.centred_covariance

    def _centred_blocks(
        self, x: Matrix, intercept: float | np.ndarray, products: int
    ) -> Iterator[tuple[slice, Matrix]]:
        """Centred rows with the intercept's entry in front, few enough at a time to have `products` values each."""
        ones = np.broadcast_to(np.asarray(intercept, float), x.shape[:1])[:, None]
        step = max(1, BLOCK_VALUES // (products + (0 if is_sparse(x) else x.shape[1])))
        x = x.tocsr() if is_sparse(x) else x
        for start in range(0, x.shape[0], step):
            part = slice(start, start + step)
            if is_sparse(x):
                from scipy.sparse import csr_array, hstack

                first = csr_array(ones[part])
                yield part, hstack([first, csr_array(x[part]) - first @ csr_array(self.center[None])], format="csr")
            else:
                yield part, np.hstack([ones[part], np.asarray(x[part]) - ones[part] * self.center])
