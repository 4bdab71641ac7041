"""Quantiles and tail probabilities, for intervals and p-values."""

import math
import numbers
from typing import NamedTuple

import numpy as np


def check_level(level: float) -> None:
    if not (isinstance(level, numbers.Real) and 0 < level < 1):
        raise ValueError(f"level must lie between 0 and 1, such as 0.95; got {level!r}.")


def normal_quantile(level: float) -> float:
    """Half the width of a central interval, in standard errors."""
    from statistics import NormalDist

    check_level(level)
    return NormalDist().inv_cdf(0.5 + level / 2)


def chi_squared_tail(statistic: np.ndarray | float, degrees: int) -> np.ndarray:
    """Whole degrees have a closed form, and importing SciPy's would double the time to a first table."""
    half = np.clip(np.asarray(statistic), 1e-300, 1e300)[..., None] / 2
    roots = np.sqrt(half).ravel().tolist() if degrees % 2 else [math.inf] * half.size
    of_odd_degree = np.array([*map(math.erfc, roots)]).reshape(half.shape[:-1])
    if degrees == 1:
        return of_odd_degree[()]
    powers = np.arange(degrees / 2 - 1, -0.25, -1)
    terms = np.exp(powers * np.log(half) - half - np.fromiter(map(math.lgamma, powers + 1), float))
    return np.minimum(terms.sum(-1) + of_odd_degree, 1)


class Distribution(NamedTuple):
    """That of an estimate over its standard error: Student's t with these degrees of freedom, or if None the normal."""

    degrees: float | None = None

    @property
    def name(self) -> str:
        return "z" if self.degrees is None else "t"

    def quantile(self, level: float) -> float:
        """Half the width of a central interval, in standard errors."""
        normal = normal_quantile(level)
        if self.degrees is None:
            return normal
        from scipy.special import stdtrit

        return float(stdtrit(self.degrees, 0.5 + level / 2))

    def joint_p_value(self, statistic: np.ndarray | float, constraints: int) -> np.ndarray:
        """For a statistic on the scale of chi-squared. Beside t, the test is of F = statistic / constraints."""
        if self.degrees is None:
            return chi_squared_tail(statistic, constraints)
        from scipy.special import fdtrc

        return fdtrc(constraints, self.degrees, np.asarray(statistic) / constraints)

    def columns(self, estimate: np.ndarray, error: np.ndarray, level: float) -> dict[str, np.ndarray]:
        """A table's Wald tests and intervals. The ratio's column is "z" under either distribution."""
        with np.errstate(divide="ignore", invalid="ignore"):
            z, margin = estimate / error, self.quantile(level) * error
            return {
                "estimate": estimate,
                "std_error": error,
                "z": z,
                "p_value": self.joint_p_value(z**2, 1),
                "ci_low": estimate - margin,
                "ci_high": estimate + margin,
            }
