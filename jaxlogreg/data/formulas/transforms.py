"""Transforms that learn from the training rows. Each becomes a frozen record that can only be applied.

They learn from rows with weights as they would from the rows repeated.
"""

import ast
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...runtime.limits import MOST_BASIS_COLUMNS, MOST_DEGREE, check_limit

EXTRAPOLATIONS = ("raise", "clip", "na", "zero", "extend")


def _check_size(columns: float, degree: float = 0) -> None:
    check_limit(columns, MOST_BASIS_COLUMNS, "columns in a spline", "Use fewer degrees of freedom.")
    check_limit(degree, MOST_DEGREE, "as a degree", "Use a lower one.")
    if degree < 0 or columns < 0:
        raise ValueError("a degree, or a number of degrees of freedom, cannot be negative")


@dataclass(frozen=True)
class Scaling:
    center: np.ndarray
    scale: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return (x - self.center) / self.scale


@dataclass(frozen=True)
class Powers:
    degree: int

    def __post_init__(self) -> None:
        _check_size(0, self.degree)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return _one_column(x)[:, None] ** np.arange(1, self.degree + 1)


@dataclass(frozen=True)
class OrthogonalPolynomials:
    """P[k+1] = (x - means[k]) P[k] - norms[k] / norms[k-1] P[k-1], each then scaled to length 1, as in R's poly."""

    means: np.ndarray
    norms: np.ndarray  # the sum of squares of each P[k] over the training rows, from k = 0

    def __post_init__(self) -> None:
        _check_size(0, len(self.means))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        basis = [np.ones(len(_one_column(x)))]
        for mean in self.means:
            basis.append(_next_polynomial(x, basis, mean, self.norms))
        return np.column_stack(basis[1:]) / np.sqrt(self.norms[1:])


def _next_polynomial(
    x: np.ndarray, basis: list[np.ndarray], mean: float, norms: np.ndarray | list[float]
) -> np.ndarray:
    degree = len(basis) - 1
    earlier = norms[degree] / norms[degree - 1] * basis[-2] if degree else 0
    return (x - mean) * basis[-1] - earlier


@dataclass(frozen=True)
class Spline:
    knots: np.ndarray  # with the ends of its range first and last
    extrapolation: str

    def __post_init__(self) -> None:
        check_limit(len(self.knots), MOST_BASIS_COLUMNS + MOST_DEGREE + 2, "knots", "Use fewer.")
        if self.extrapolation not in EXTRAPOLATIONS:
            raise ValueError(f"extrapolation must be one of {', '.join(map(repr, EXTRAPOLATIONS))}")

    def __call__(self, x: np.ndarray) -> np.ndarray:
        low, high = self.knots[0], self.knots[-1]
        outside = (_one_column(x) < low) | (x > high)
        if self.extrapolation == "raise" and outside.any():
            raise ValueError(
                f"{x[outside][0]:g} is outside the spline's range, {low:g} to {high:g}. "
                'Give it extrapolation="clip" or "extend", or a wider lower_bound and upper_bound'
            )
        inside = np.where(np.isnan(x), low, x if self.extrapolation == "extend" else x.clip(low, high))
        basis = np.column_stack(self._basis(inside, {"lower_bound": low, "upper_bound": high, "knots": self.knots}))
        basis[np.isnan(x)] = np.nan
        if self.extrapolation in ("zero", "na"):
            basis[outside] = 0.0 if self.extrapolation == "zero" else np.nan
        return basis

    def _basis(self, x: np.ndarray, state: dict[str, object]) -> list[np.ndarray]:
        raise NotImplementedError


@dataclass(frozen=True)
class BSpline(Spline):
    degree: int
    include_intercept: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_size(0, self.degree)

    def _basis(self, x: np.ndarray, state: dict[str, object]) -> list[np.ndarray]:
        from formulaic.transforms import basis_spline

        extrapolation = "extend" if self.extrapolation == "extend" else "raise"
        options = {"degree": self.degree, "include_intercept": self.include_intercept, "extrapolation": extrapolation}
        return list(basis_spline(x, **options, _state=state).values())


@dataclass(frozen=True)
class CubicSpline(Spline):
    cyclic: bool
    constraints: np.ndarray | None

    def _basis(self, x: np.ndarray, state: dict[str, object]) -> list[np.ndarray]:
        from formulaic.transforms import natural_cubic_spline

        state |= {"cyclic": self.cyclic, "constraints": self.constraints}
        return list(natural_cubic_spline(x, _state=state).values())


Transform = Scaling | Powers | OrthogonalPolynomials | BSpline | CubicSpline


def _one_column(x: np.ndarray) -> np.ndarray:
    if x.ndim != 1:
        raise ValueError("a spline or polynomial takes one column")
    return x


def _scaling(x: np.ndarray, weights: np.ndarray, center: Any = True, scale: Any = True, ddof: float = 1) -> Scaling:
    """`center` and `scale` are numbers, or say whether to learn one."""
    if isinstance(center, bool):
        center = np.average(x, 0, weights) if center else 0.0
    if isinstance(scale, bool):
        scale = np.sqrt(weights @ (x - center) ** 2 / (weights.sum() - ddof)) if scale else 1.0
    if not np.all(scale):
        raise ValueError("a constant column cannot be scaled. Leave it out")
    return Scaling(np.asarray(center, float), np.asarray(scale, float))


def _centring(x: np.ndarray, weights: np.ndarray) -> Scaling:
    return _scaling(x, weights, scale=False)


def _standardising(
    x: np.ndarray, weights: np.ndarray, center: Any = True, rescale: Any = True, ddof: float = 0
) -> Scaling:
    return _scaling(x, weights, center, rescale, ddof)


def _polynomial(x: np.ndarray, weights: np.ndarray, degree: int = 1, raw: bool = False) -> Transform:
    _check_size(0, degree)
    if raw:
        return Powers(degree)
    if degree >= (different := len(np.unique(_one_column(x)))):
        raise ValueError(f"the degree must be less than the column's {different} different value(s)")
    basis, means, norms = [np.ones(len(x))], [], [weights.sum()]
    for _ in range(degree):
        means.append(weights @ (x * basis[-1] ** 2) / norms[-1])
        basis.append(_next_polynomial(x, basis, means[-1], norms))
        norms.append(weights @ basis[-1] ** 2)
    return OrthogonalPolynomials(np.array(means), np.array(norms))


def quantiles(x: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """NumPy's default quantiles of the repeated rows."""
    if (weights == 1).all():
        return np.quantile(x, shares)
    order = np.argsort(x)
    ends = np.cumsum(weights[order])
    ranks = shares * (ends[-1] - 1)
    below, above = (x[order][np.searchsorted(ends[:-1], np.floor(ranks) + step, "right")] for step in (0, 1))
    return below + (above - below) * (ranks % 1)


def _b_spline(
    x: np.ndarray,
    weights: np.ndarray,
    df: int | None = None,
    knots: Sequence[float] | None = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "raise",
) -> BSpline:
    _check_size(df or 0, degree)
    low = _one_column(x).min() if lower_bound is None else lower_bound
    high = x.max() if upper_bound is None else upper_bound
    inner = np.sort(np.asarray(() if knots is None else knots, float))
    if df is not None:
        least = degree + include_intercept
        if knots is not None or df < least:
            raise ValueError(f"give either knots, or df of at least {least}")
        counted = (extrapolation == "extend") | ((low <= x) & (x <= high))
        inner = quantiles(x[counted], weights[counted], np.linspace(0, 1, df - least + 2)[1:-1])
    return BSpline(
        np.pad([low, *inner, high], degree, "edge").astype(float), extrapolation, degree, bool(include_intercept)
    )


def _cubic_spline(
    x: np.ndarray,
    weights: np.ndarray,
    df: int | None = None,
    knots: Sequence[float] | None = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    constraints: Any = None,
    cyclic: bool = False,
    extrapolation: str = "extend",
) -> CubicSpline:
    """Its knots are quantiles of the different values, as in mgcv, so weights do not move them."""
    from formulaic.transforms import natural_cubic_spline

    _check_size(df or len(() if knots is None else knots))
    state: dict[str, Any] = {"cyclic": cyclic}
    natural_cubic_spline(np.unique(_one_column(x)), df, knots, lower_bound, upper_bound, constraints, _state=state)
    placed = np.array(state["knots"], float)
    if isinstance(constraints, str):  # "center"
        free_basis = CubicSpline(placed, "clip" if extrapolation == "clip" else "extend", cyclic, None)(x)
        state["constraints"] = np.average(free_basis, 0, weights)[None]
    return CubicSpline(
        placed, extrapolation, bool(cyclic), None if constraints is None else np.asarray(state["constraints"], float)
    )


def _natural_spline(
    x: np.ndarray, weights: np.ndarray, df: int | None = None, knots: Sequence[float] | None = None
) -> Transform:
    """The curves of R's `ns`, in another basis. Its knots are quantiles of the rows; those that coincide are one."""
    _check_size(df or 0)
    if (df is None) == (knots is None) or df == 0:
        raise ValueError("give either knots, or df of at least 1")
    if df is None:
        inner = np.array(knots, float, ndmin=1)
    else:
        inner = np.unique(quantiles(_one_column(x), weights, np.linspace(0, 1, df + 1)))[1:-1]
    return _cubic_spline(x, weights, knots=inner.tolist(), constraints="center") if len(inner) else Powers(1)


_LEARNERS: dict[str, Callable[..., Transform]] = {
    "center": _centring,
    "scale": _scaling,
    "standardize": _standardising,
    "poly": _polynomial,
    "bs": _b_spline,
    "cr": _cubic_spline,
    "cs": _cubic_spline,
    "ns": _natural_spline,
    "cc": partial(_cubic_spline, cyclic=True),
}


def settings_of(name: str, call: ast.Call, value: Callable[[ast.expr], object]) -> dict[str, Any]:
    """A transform's settings by name, defaults included. `value` computes each."""
    named = {str(each.arg): value(each.value) for each in call.keywords}
    bound = inspect.signature(_LEARNERS[name]).bind(None, None, *map(value, call.args[1:]), **named)
    bound.apply_defaults()
    return {key: each for key, each in bound.arguments.items() if key not in ("x", "weights")}


def learn(name: str, x: np.ndarray, weights: np.ndarray | None, settings: dict[str, Any]) -> Transform:
    """From the finite rows of `x`. Weights that are not counts are scaled to average 1."""
    finite = np.isfinite(x).reshape(len(x), -1).all(1)
    weights = np.ones(np.count_nonzero(finite)) if weights is None else weights[finite]
    if (weights % 1).any():
        weights = weights / weights.mean()
    return _LEARNERS[name](x[finite], weights, **settings)
