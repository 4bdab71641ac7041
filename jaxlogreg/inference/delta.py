"""Functions of the coefficients, carried with their gradients, and the delta method that gives their errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from ..runtime.errors import listed, warn
from .fitted import Fitted
from .statistics import Statistics

ERRORS_AT_ONCE = 128  # their whole covariance is formed, of which only the diagonal is wanted


@dataclass(frozen=True)
class Estimates:
    """A value is NaN where the data cannot determine it, and a gradient where the value has no error."""

    values: np.ndarray  # of any shape
    gradients: np.ndarray  # that shape, then (classes - 1, 1 + columns); or then (0, 0) if there is no covariance

    @classmethod
    def joined(cls, parts: Sequence["Estimates"]) -> "Estimates":
        return cls(np.concatenate([each.values for each in parts]), np.concatenate([each.gradients for each in parts]))

    def __getitem__(self, index: slice) -> "Estimates":
        return Estimates(self.values[index], self.gradients[index])

    def __sub__(self, other: "Estimates") -> "Estimates":
        return Estimates(self.values - other.values, self.gradients - other.gradients)

    def __truediv__(self, other: "Estimates") -> "Estimates":
        ratios = self.values / np.where(other.values == 0, np.nan, other.values)
        return Estimates(ratios, (self.gradients - _spread(ratios) * other.gradients) / _spread(other.values))

    def log(self) -> "Estimates":
        return Estimates(np.log(self.values), self.gradients / _spread(self.values))

    def errors(self, statistics: Statistics) -> np.ndarray:
        """A variance clustered in two ways can come out negative, and is then unknown."""
        variances = np.full(self.values.size, np.nan)
        if statistics.centred_covariance is not None:
            gradients = self.gradients.reshape(-1, *self.gradients.shape[-2:])
            for start in range(0, len(variances), ERRORS_AT_ONCE):
                part = slice(start, start + ERRORS_AT_ONCE)
                variances[part] = statistics.covariance_of(gradients[part]).diagonal()
        variances = variances.reshape(self.values.shape)
        is_known = variances >= 0 if statistics.signs is None else variances > 0  # unbounded coefficients add none
        return np.sqrt(np.where(np.isfinite(self.values) & is_known, variances, np.nan))

    def columns(self, statistics: Statistics, level: float) -> dict[str, np.ndarray]:
        """A table's, with the last axis of the values, that of the classes, varying slowest."""
        values, errors = (each.reshape(-1, each.shape[-1]).T.ravel() for each in (self.values, self.errors(statistics)))
        return statistics.distribution.columns(values, errors, level)


def warn_if_undetermined(model: Fitted, estimates: np.ndarray, remedy: str) -> None:
    """A NaN that aliasing causes looks like a fault, since the summary has a coefficient for the variable."""
    if model.statistics.aliased_combinations is not None and (count := np.isnan(estimates).sum()):
        warn(
            f"{count:,} of {estimates.size:,} estimates are NaN. The data cannot determine a combination of values "
            f"that it never had, and so the fit set aside {listed(model.aliased, 3)}. {remedy}",
            UserWarning,
        )


def as_table(columns: Mapping[str, np.ndarray], index: pd.Index, classes: Sequence[object]) -> pd.DataFrame:
    """Several `classes` lead the index."""
    if len(classes) > 1:
        index = crossed(pd.Index(classes, name="class"), index)
    return pd.DataFrame(np.array([*columns.values()]).T, index, header(*columns).view(), copy=False)


def row_names(names: list[str], heading: str) -> pd.Index:
    """Held as objects, since converting them to pandas' own text type takes several times as long."""
    return pd.Index(np.array(names, object), object, name=heading)


@cache
def header(*names: str) -> pd.Index:
    """Making one takes as long as a contrast does."""
    return pd.Index(names)


def _spread(values: np.ndarray) -> np.ndarray:
    return values[..., None, None]


def crossed(outer: pd.Index, inner: pd.Index) -> pd.MultiIndex:
    """Every entry of `inner` within each of `outer`."""
    sides = outer.repeat(len(inner)), inner[np.tile(np.arange(len(inner)), len(outer))]
    return pd.MultiIndex.from_arrays([side.get_level_values(at) for side in sides for at in range(side.nlevels)])
