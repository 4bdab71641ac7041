"""What a model remembers about its fit, beyond the coefficients."""

import math
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any

import numpy as np


@dataclass(frozen=True)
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
    survey: bool  # weights that are not counts leave no likelihood to test with
    level: float
    center: np.ndarray
    free: np.ndarray  # (1 + columns,): False where aliased, and for an absent intercept
    signs: np.ndarray | None = None  # +1 or -1 where unbounded
    covariance_kind: str | None = None
    centred_covariance: np.ndarray | None = None  # its intercepts are the logits at `center`
    intervals: np.ndarray | None = None  # profile intervals, on a last axis of 2
    p_values: np.ndarray | None = None  # Firth's penalised likelihood-ratio tests
    term_tests: dict[str, list[float]] = field(default_factory=dict)  # statistic and degrees of freedom

    @property
    def covariance(self) -> np.ndarray | None:
        if self.centred_covariance is None:
            return None
        size = len(self.center) + 1
        covariance = self.centred_covariance.copy().reshape(-1, size, len(self.centred_covariance) // size, size)
        covariance[..., 0] -= covariance[..., 1:] @ self.center
        covariance[:, 0] -= np.tensordot(self.center, covariance[:, 1:], (0, 1))
        covariance = covariance.reshape(self.centred_covariance.shape)
        unknown = (
            ~self.free | (np.zeros((len(covariance) // size, 1), bool) if self.signs is None else self.signs != 0)
        ).ravel()
        covariance[unknown] = covariance[:, unknown] = np.nan
        return covariance


def uncentring(center: np.ndarray, classes: int) -> np.ndarray:
    """The matrix that turns centred parameters into the user's."""
    one_class = np.eye(len(center) + 1)
    one_class[0, 1:] = -center
    return np.kron(np.eye(classes), one_class)


def normal_quantile(level: float) -> float:
    """Half the width of a central interval, in standard errors."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95; got {level!r}.")
    return NormalDist().inv_cdf(0.5 + level / 2)


def chi_squared_tail(statistic: Any, degrees: int) -> Any:
    """Whole degrees have a closed form, and importing SciPy's would double the time to a first table."""
    half = np.clip(statistic, 1e-300, 1e300)[..., None] / 2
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
