"""`fit_many`."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from ..data.classes import class_factors
from ..data.columns import as_coded
from ..data.frames import Data, as_column
from ..data.problem import Problem
from ..runtime.checks import as_numbers, check_finite, is_sparse
from .batches import Fits, as_fits, fit_all
from .options import ClassWeight, Options, checked_options, showing_options
from .request import request_of_batch
from .sources import Source, make_problem

if TYPE_CHECKING:
    from .keywords import ManyKeywords

Labels = Callable[[slice], np.ndarray]  # the class numbers of some fits, as (fits, rows)


@showing_options
def fit_many(
    x: Data, y: "Data | str", alpha: float = 0.0, l1_ratio: float = 0.0, **options: "Unpack[ManyKeywords]"
) -> Fits:
    """Many fits to the same `x`, which share each pass over it.

    Args:
        y: labels, or (rows, fits) for a fit to each column. That may be a sparse matrix, whose absent entries are 0.
        weights: for each row, or (fits, rows) for a fit with each row of them. They may be paired with many `y`.
        class_weight: as for `fit`. "balanced" is worked out for each fit.
        x, alpha, l1_ratio: as for `fit`.
        **options: others of `fit`. Levels, medians and standard deviations are learned once, from all rows alike.

    Example:
        >>> fits = jl.fit_many([[0], [0], [1], [1]], [0, 1, 0, 1], weights=[[1, 1, 1, 1], [1, 1, 1, 3]])
        >>> np.exp(fits.coef).round(6).tolist()
        [[1.0], [3.0]]
    """
    return _fit_each(x, y, checked_options("fit_many", options, alpha=alpha, l1_ratio=l1_ratio))


def _fit_each(x: Data, y: Any, options: Options) -> Fits:
    weights, class_weight = options.weights, options.class_weight
    many_y = (y.T.tocsr() if is_sparse(y) else np.asarray(y).T) if _has_two_axes(y) else None
    many_weights = as_numbers(weights, "weights") if _has_two_axes(weights) else None
    if many_y is not None and many_y.shape[0] == 1 and many_weights is not None:
        many_y, y = None, y.toarray() if is_sparse(y) else y  # one label, given as a column
    counts = {each.shape[0] for each in (many_y, many_weights) if each is not None}
    if len(counts) != 1 or 0 in counts:
        raise ValueError(
            "fit_many needs weights of shape (fits, rows) or y of shape (rows, fits); if both, equally many."
        )
    labels_of = None
    if many_y is not None:
        labels_of, y = _sparse_numbered(many_y) if is_sparse(many_y) else _numbered(many_y)
    shared = options._replace(weights=weights if many_weights is None else None, class_weight=None)
    (count,) = counts
    problem = make_problem(Source(x, y), shared.setup(penalised=options.checked_alpha() > 0, fits=count))
    request = request_of_batch(options, problem)
    if many_weights is not None:
        _check_weights(many_weights, problem.tally.stored_rows + problem.tally.dropped)
    fits = _EachFit(problem, labels_of, many_weights, class_weight)
    batch = fit_all(problem, request, count, fits.per_row, warm=many_y is None and class_weight is None)
    return as_fits(batch, problem, request, fits.statistics)


class _EachFit:
    """The labels and weights of a few fits at a time, and what their models say of them."""

    def __init__(self, problem: Problem, labels: Labels | None, weights: Any, class_weight: ClassWeight) -> None:
        self._problem, self._labels, self._weights, self._class_weight = problem, labels, weights, class_weight
        self.statistics: dict[str, list[Any]] = defaultdict(list)

    def per_row(self, start: int, stop: int) -> dict[str, np.ndarray]:
        problem, table, arrays = self._problem, self._problem.rows_in_memory.table, {}
        kept = slice(None) if isinstance(problem.kept, range) else problem.kept
        if self._labels is not None:
            arrays["y"] = self._labels(slice(start, stop))[:, kept]
        if self._weights is not None:
            arrays["weights"] = np.asarray(self._weights[start:stop])[:, kept]
        y, weights = np.asarray(arrays.get("y", table.y)), arrays.get("weights", table.weights)
        shape, classes = (stop - start, y.shape[1]), problem.classes.tolist()
        counts = _class_totals(y, weights, len(classes), stop - start)
        factors: np.ndarray = np.ones(counts.shape)
        if self._class_weight is not None:
            by_label = [class_factors(self._class_weight, dict(zip(classes, each))) for each in counts.tolist()]
            factors = np.array([[each.get(label, 1.0) for label in classes] for each in by_label])
            by_row = np.take_along_axis(factors, np.broadcast_to(y, shape).astype(np.intp), axis=1)
            arrays["weights"] = by_row if weights is None else by_row * weights
        self.statistics["class_counts"] += counts.tolist()
        self.statistics["class_totals"] += (counts * factors).tolist()
        self.statistics["observations"] += counts.sum(1).tolist()
        if self._weights is not None and weights is not None:
            rows = np.count_nonzero(weights, axis=1)
            self.statistics["rows"] += rows.tolist()
            self.statistics["weightless"] += (shape[1] - rows).tolist()
        return arrays


def _class_totals(y: np.ndarray, weights: np.ndarray | None, classes: int, fits: int) -> np.ndarray:
    """(fits, classes). Either array may have one row for all fits."""
    totals = np.empty((fits, classes))
    for label in range(classes):
        has_label = y == label
        totals[:, label] = (
            np.count_nonzero(has_label, axis=1) if weights is None else np.vecdot(weights, 1.0 * has_label)
        )
    return totals


def _has_two_axes(values: Any) -> bool:
    return not isinstance(values, str) and np.ndim(values) == 2


def _numbered(many_y: np.ndarray) -> tuple[Labels, np.ndarray]:
    """The fits' class numbers, and one stand-in label for each row, among which every class occurs."""
    rows = many_y.shape[1]
    labels = as_coded(as_column(many_y.ravel(), "y"))
    if (labels.codes < 0).any():
        raise ValueError(f"y has a missing value at row {labels.codes.argmin() % rows}. Drop that row.")
    return labels.codes.reshape(many_y.shape).__getitem__, np.resize(labels.levels, rows)


def _sparse_numbered(many_y: Any) -> tuple[Labels, np.ndarray]:
    """Likewise, with only one batch of fits ever dense."""
    many_y = many_y.copy()
    many_y.sum_duplicates()
    check_finite(many_y.data, "y")
    has_zeros = many_y.nnz < math.prod(many_y.shape)
    levels = np.unique(np.append(many_y.data, np.zeros(int(has_zeros), many_y.dtype)))

    def numbered(fits: slice) -> np.ndarray:
        dense = many_y[fits].toarray()
        return dense == levels[1] if len(levels) == 2 else np.searchsorted(levels, dense)

    return numbered, np.resize(levels, many_y.shape[1])


def _check_weights(weights: np.ndarray, rows: int) -> None:
    if weights.shape[1] != rows:
        raise ValueError(f"weights must have shape (fits, {rows}), a row for each fit; got {weights.shape}.")
    check_finite(weights, "weights")
    if weights.min() < 0 or not weights.any(1).all():
        fit = np.flatnonzero((weights.min(1) < 0) | ~weights.any(1))[0]
        raise ValueError(f"Fit {fit}'s weights are negative or all zero. Give it some positive ones, and none below 0.")
