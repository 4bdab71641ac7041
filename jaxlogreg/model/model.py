"""A fitted model."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.columns import as_column, by_name, check_same_order, is_frame
from ..data.encoding import Encoding
from ..inference.statistics import Statistics
from ..runtime.checks import as_numbers, check_finite
from . import prediction

if TYPE_CHECKING:
    from pathlib import Path

    import pandas

    from ..display.summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Immutable, and holds no training rows.

    For two classes `coef` is (columns,) and `intercept` a number, and they give the log-odds of `classes[1]`.
    For more they are (classes, columns) and (classes,). An aliased column's coefficient is 0.
    """

    coef: np.ndarray
    intercept: Any
    classes: np.ndarray
    converged: bool
    encoding: Encoding
    statistics: Statistics
    offset: str | bool  # whether the fit had one; its column's name, if it had that
    outcome: str | None = None  # the label's name, where it had one
    reading: dict[str, Any] = field(default_factory=dict)  # how the command line read the training file

    def __post_init__(self) -> None:
        for name in ("coef", "intercept", "classes"):
            values = np.array(getattr(self, name), order="C")
            values.flags.writeable = False
            object.__setattr__(self, name, values if values.ndim else values[()])

    def __repr__(self) -> str:
        return f"<Model: {self.encoding.width:,} columns, {len(self.classes):,} classes, converged={self.converged}>"

    @property
    def names(self) -> list[str]:
        """The name of each coefficient's column."""
        return list(self.encoding.names)

    @property
    def aliased(self) -> list[str]:
        """Columns set aside because earlier ones already explain them."""
        return [self.encoding.names[index] for index in np.flatnonzero(~self.statistics.free[1:])]

    @property
    def separated(self) -> list[str]:
        """Columns with no finite best coefficient. `coef` holds values large enough to predict with."""
        signs = self.statistics.signs
        return [] if signs is None else [self.encoding.names[index] for index in np.flatnonzero(signs[:, 1:].any(0))]

    @property
    def covariance(self) -> np.ndarray | None:
        """Of the intercept and coefficients, class by class against the first; NaN where there is no estimate."""
        return self.statistics.covariance

    @property
    def contrasts(self) -> np.ndarray:
        """(classes - 1, 1 + columns): each class's intercept and coefficients against the first class."""
        theta = np.column_stack([np.atleast_1d(self.intercept), np.atleast_2d(self.coef)])
        return theta if len(theta) == 1 else theta[1:] - theta[0]

    def predict_proba(self, x: Any, offset: Any = None, device: Any = None) -> np.ndarray:
        """(rows, classes). A frame's row with a missing value gets NaN."""
        return self._predict(x, offset, device, prediction.probabilities, np.nan)

    def predict_log_proba(self, x: Any, offset: Any = None, device: Any = None) -> np.ndarray:
        return self._predict(x, offset, device, prediction.log_probabilities, np.nan)

    def decision_function(self, x: Any, offset: Any = None, device: Any = None) -> np.ndarray:
        """The logits: (rows,) for two classes, else (rows, classes)."""
        z = self._predict(x, offset, device, prediction.unchanged, np.nan)
        return z[:, 0] if self.coef.ndim == 1 else z

    def predict(self, x: Any, offset: Any = None, device: Any = None) -> np.ndarray:
        """The likeliest label. A frame's row with a missing value gets None."""
        best = self._predict(x, offset, device, prediction.best_class, -1)
        return (
            self.classes[best] if best.min(initial=0) >= 0 else np.array([*self.classes.tolist(), None], object)[best]
        )

    def predict_interval(self, x: Any, level: float = 0.95, offset: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper confidence limits for `predict_proba`."""
        from ..inference.effects import probability_intervals

        return probability_intervals(self, x, level, offset)

    def marginal_effects(self, x: Any, level: float = 0.95, offset: Any = None) -> "pandas.DataFrame":
        """Each original variable's effect on the probability, averaged over the rows of `x`."""
        from ..inference.effects import marginal_effects

        return marginal_effects(self, x, level, offset)

    def summary(self) -> "Summary":
        from ..display.summary import Summary

        return Summary(self)

    def save(self, path: "str | Path") -> None:
        """Write one plain-data file, atomically. `jaxlogreg.load` reads it."""
        from .storage import save

        save(self, path)

    def design(self, x: Any, offset: Any) -> tuple[Any, np.ndarray | None, np.ndarray | None]:
        """The model's columns and offsets for the complete rows of `x`, and which those are, or None for all."""
        matrix, complete = self.encoding.encode(x)
        if offset is None and self.offset is False:
            return matrix, None, complete
        check_same_order({"x": x, "offset": offset})
        offset = self.offset if offset is None else offset
        if isinstance(offset, str) and is_frame(x) and offset in by_name(x):
            offset = as_column(by_name(x)[offset], "offset")
        if offset is True or isinstance(offset, str):
            raise ValueError("This model was fitted with an offset. Pass these rows' offset, or offset=0 for none.")
        shape = (matrix.shape[0] if complete is None else len(complete), len(np.atleast_2d(self.coef)))
        values = np.asarray(as_numbers(offset, "offset"), float)
        values = values[:, None] if values.ndim == 1 else values
        if values.shape not in ((), shape):
            raise ValueError(f"offset must be one number or have shape {shape}; got {values.shape}.")
        values = np.broadcast_to(values, shape)
        if is_frame(x) and (gaps := np.isnan(values).any(1)).any():
            matrix = matrix[~gaps if complete is None else ~gaps[complete]]
            complete = ~gaps if complete is None else complete & ~gaps
        values = values if complete is None else values[complete]
        check_finite(values, "offset")
        return matrix, values, complete

    def _predict(self, x: Any, offset: Any, device: Any, finish: prediction.Finish, gap: float) -> np.ndarray:
        matrix, offset, complete = self.design(x, offset)
        coef = self.coef if self.coef.ndim == 2 else self.coef[None]
        result = prediction.predict_rows(matrix, coef, self.intercept, offset, finish, device)
        if result is None:
            self.encoding.check_finite(matrix, None if complete is None else np.flatnonzero(complete))
            raise ValueError("Values in x are so large that the logits overflow. Check their units.")
        if complete is None:
            return result
        filled = np.full((len(complete), *result.shape[1:]), gap, result.dtype)
        filled[complete] = result
        return filled
