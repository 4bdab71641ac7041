"""A fitted model."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..inference.fitted import Fitted
from . import prediction

if TYPE_CHECKING:
    import pandas

    from ..display.summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class Model(Fitted):
    """Immutable, and holds no training rows.

    For two classes `coef` is (columns,) and `intercept` a number, and they give the log-odds of `classes[1]`.
    For more they are (classes, columns) and (classes,). An aliased column's coefficient is 0.
    """

    def __repr__(self) -> str:
        return f"<Model: {self.encoding.width:,} columns, {len(self.classes):,} classes, converged={self.converged}>"

    def predict_proba(self, x: Any, offset: Any = None, device: Any = None) -> np.ndarray:
        """(rows, classes). NaN for a frame's row with a missing value, and for a row that the fit cannot determine."""
        return self._predict(x, offset, device, prediction.probabilities, np.nan)

    def predict_log_proba(self, x: Any, offset: Any = None, device: Any = None) -> np.ndarray:
        return self._predict(x, offset, device, prediction.log_probabilities, np.nan)

    def decision_function(self, x: Any, offset: Any = None, device: Any = None) -> np.ndarray:
        """The logits: (rows,) for two classes, else (rows, classes)."""
        z = self._predict(x, offset, device, prediction.unchanged, np.nan)
        return z[:, 0] if self.coef.ndim == 1 else z

    def predict(self, x: Any, offset: Any = None, device: Any = None) -> np.ndarray:
        """The likeliest label. None where `predict_proba` gives NaN."""
        best = self._predict(x, offset, device, prediction.best_class, -1)
        return (
            self.classes[best] if best.min(initial=0) >= 0 else np.array([*self.classes.tolist(), None], object)[best]
        )

    def predict_interval(self, x: Any, level: float = 0.95, offset: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper confidence limits for `predict_proba`."""
        from ..inference.intervals import probability_intervals

        return probability_intervals(self, self.determined(self.design(x, offset).on_host()), level)

    def marginal_effects(
        self, x: Any, level: float = 0.95, offset: Any = None, weights: Any = None
    ) -> "pandas.DataFrame":
        """Each original variable's effect on the probability, averaged over the rows of `x`.

        Each row counts as much as `weights` says; by default, as the columns that held the fit's weights and trials.
        """
        from ..inference.effects import marginal_effects

        return marginal_effects(self, x, level, offset, weights)

    def summary(self) -> "Summary":
        from ..display.summary import Summary

        return Summary(self)

    def save(self, path: str | Path) -> None:
        """Write one plain-data file, atomically. `jaxlogreg.load` reads it."""
        from .storage import write

        write(self, path)

    def probabilities_where_known(self, x: Any, offset: Any, device: Any) -> np.ndarray:
        """Like `predict_proba`, but NaN and no error for a level or a spline's value that training never saw."""
        return self._predict(x, offset, device, prediction.probabilities, np.nan, lenient=True)

    def _predict(
        self, x: Any, offset: Any, device: Any, finish: prediction.Finish, gap: float, lenient: bool = False
    ) -> np.ndarray:
        matrix, offset, complete = self.determined(self.design(x, offset, lenient))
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


def load(path: str | Path) -> Model:
    """Open a model that `Model.save` wrote, in this release or an earlier one. Nothing in the file is ever run."""
    from .storage import read

    return Model(**vars(read(path)))
