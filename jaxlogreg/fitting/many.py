"""`fit_many`."""

from typing import Any

import numpy as np

from ..data.columns import as_coded
from ..data.complete import Setup
from ..data.frames import as_column
from ..runtime.checks import as_numbers, check_finite
from ..runtime.devices import DeviceChoice
from .batches import Fits, as_fits, fit_all
from .sources import Source, make_problem


def fit_many(
    x: Any,
    y: Any,
    alpha: float = 0.0,
    l1_ratio: float = 0.0,
    *,
    weights: Any = None,
    intercept: bool = True,
    offset: Any = None,
    device: DeviceChoice = None,
) -> Fits:
    """Many fits to the same `x`, which share each pass over it.

    Args:
        y: labels, or (rows, fits) for a fit to each column.
        weights: for each row, or (fits, rows) for a fit with each row of them. They may be paired with many `y`.
        x, alpha, l1_ratio, intercept, offset, device: as for `fit`.

    Example:
        >>> fits = jl.fit_many([[0], [0], [1], [1]], [0, 1, 0, 1], weights=[[1, 1, 1, 1], [1, 1, 1, 3]])
        >>> np.exp(fits.coef).round(6).tolist()
        [[1.0], [3.0]]
    """
    many_y = np.asarray(y).T if _has_two_axes(y) else None
    many_weights = as_numbers(weights, "weights") if _has_two_axes(weights) else None
    if many_y is not None and len(many_y) == 1 and many_weights is not None:
        many_y = None  # one label, given as a column
    counts = {len(each) for each in (many_y, many_weights) if each is not None}
    if len(counts) != 1 or 0 in counts:
        raise ValueError(
            "fit_many needs weights of shape (fits, rows) or y of shape (rows, fits); if both, equally many."
        )
    by_fit = {}
    if many_y is not None:
        by_fit["y"], y = _numbered(many_y)
    if many_weights is not None:
        by_fit["weights"], weights = many_weights, None
    setup = Setup({"weights": weights, "offset": offset}, intercept, device=device, penalised=bool(alpha))
    problem = make_problem(Source(x, y), setup)
    if many_weights is not None:
        _check_weights(many_weights, problem.tally.stored_rows + problem.tally.dropped)
    kept = slice(None) if isinstance(problem.kept, range) else problem.kept

    def per_row(start: int, stop: int) -> dict[str, np.ndarray]:
        return {name: np.asarray(values[start:stop])[:, kept] for name, values in by_fit.items()}

    return as_fits(fit_all(problem, alpha, l1_ratio, counts.pop(), per_row, warm=many_y is None), problem)


def _has_two_axes(values: Any) -> bool:
    return not isinstance(values, str) and np.ndim(values) == 2


def _numbered(many_y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each fit's class numbers, and one stand-in label for each row, among which every class occurs."""
    rows = many_y.shape[1]
    labels = as_coded(as_column(many_y.ravel(), "y"))
    if (labels.codes < 0).any():
        raise ValueError(f"y has a missing value at row {labels.codes.argmin() % rows}. Drop that row.")
    return labels.codes.reshape(many_y.shape), np.resize(labels.levels, rows)


def _check_weights(weights: np.ndarray, rows: int) -> None:
    if weights.shape[1] != rows:
        raise ValueError(f"weights must have shape (fits, {rows}), a row for each fit; got {weights.shape}.")
    check_finite(weights, "weights")
    if weights.min() < 0 or not weights.any(1).all():
        fit = np.flatnonzero((weights.min(1) < 0) | ~weights.any(1))[0]
        raise ValueError(f"Fit {fit}'s weights are negative or all zero. Give it some positive ones, and none below 0.")
