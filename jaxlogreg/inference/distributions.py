"""Quantiles and tail probabilities, for intervals and p-values."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike


def normal_quantile(level: float) -> float:
    """Half the width of a central interval, in standard errors."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95; got {level!r}.")
    return NormalDist().inv_cdf(0.5 + level / 2)


def chi_squared_tail(statistic: ArrayLike, degrees: int) -> np.ndarray:
    """Whole degrees have a closed form, and importing SciPy's would double the time to a first table."""
    half = np.clip(np.asarray(statistic), 1e-300, 1e300)[..., None] / 2
    powers = np.arange(degrees / 2 - 1, -0.25, -1)
    terms = np.exp(powers * np.log(half) - half - np.fromiter(map(math.lgamma, powers + 1), float))
    roots = np.sqrt(half).ravel().tolist() if degrees % 2 else [math.inf] * half.size
    return np.minimum(terms.sum(-1) + np.reshape([*map(math.erfc, roots)], half.shape[:-1]), 1)


def wald_columns(estimate: np.ndarray, error: np.ndarray, level: float) -> dict[str, np.ndarray]:
    with np.errstate(divide="ignore", invalid="ignore"):
        z, margin = estimate / error, normal_quantile(level) * error
        return {
            "estimate": estimate,
            "std_error": error,
            "z": z,
            "p_value": chi_squared_tail(z**2, 1),
            "ci_low": estimate - margin,
            "ci_high": estimate + margin,
        }
