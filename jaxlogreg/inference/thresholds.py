"""What an ordinal model remembers about its fit."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..runtime.arrays import Array, Matrix
from .statistics import Statistics


@dataclass(frozen=True, eq=False)
class OrdinalStatistics(Statistics):
    """Per-coefficient arrays are (1, 1 + columns).

    A covariance is of the thresholds and then the coefficients, so grows with their sum and not with their product.
    """

    threshold_signs: Array | None = None  # (cuts,), if separated: +1 or -1 where unbounded, NaN where even that is open
    proportional_odds: dict[str, list[float]] = field(default_factory=dict)  # statistic and degrees of freedom

    @classmethod
    def without_gaps(cls, found: Statistics) -> "OrdinalStatistics":
        """From those whose arrays are as long as the solver's parameters."""
        cuts = len(found.class_totals) - 1
        size = len(found.free) - cuts + 1
        by_column = ("free", "aliased_combinations", "aliased_tolerance")
        shorter: dict[str, Any] = {
            name: each[..., :size] for name in by_column if (each := getattr(found, name)) is not None
        }
        result = replace(cls(**vars(found)), center=found.center[: size - 1], **shorter)
        if found.signs is None or found.undetermined is None:
            return result
        own = np.where(found.undetermined, np.nan, found.signs)[0, :cuts]
        # Thresholds that all run off one way are an intercept that runs off the other.
        signs = np.insert(found.signs[:, cuts:], 0, -own[0] if (own == own[0]).all() else 0, axis=1)
        undetermined = np.insert(found.undetermined[:, cuts:], 0, False, axis=1)
        return replace(result, signs=signs, undetermined=undetermined, threshold_signs=own)

    @property
    def contrast_count(self) -> int:
        return 1

    @property
    def cuts(self) -> int:
        return len(self.class_totals) - 1

    def for_table(self, by_column: Array, of_thresholds: Array | float) -> Array:
        return np.append(np.resize(of_thresholds, self.cuts), by_column[..., 1:])[None]

    @property
    def is_unbounded(self) -> Array:
        if self.signs is None or self.threshold_signs is None:
            return np.zeros_like(self.is_estimated)
        return self.for_table(self.signs, self.threshold_signs) != 0

    def uncentred(self, parameters: Array) -> Array:
        thresholds, coef = np.split(parameters, [self.cuts], axis=1)
        return np.hstack([thresholds + (coef @ self.center)[:, None], coef])

    def centred_gradients(self, gradients: Array) -> Array:
        """A function of the coefficients alone may have a single 0 for all the thresholds."""
        centred = np.pad(gradients[:, 0].astype(float), ((0, 0), (self.is_estimated.size - gradients.shape[-1], 0)))
        centred[:, self.cuts :] += centred[:, : self.cuts].sum(1, keepdims=True) * self.center
        return centred

    def from_cuts(self, gradients: Array, classes: list[int]) -> Array:
        """(..., classes, 1, parameters), from (..., classes, 2, 1 + columns) at each class's lower and upper cut."""
        is_cut = np.eye(self.cuts + 2)[:, 1:-1]
        lower, upper = np.moveaxis(gradients[..., :1], -2, 0)
        of_thresholds = -lower * is_cut[:-1][classes] - upper * is_cut[1:][classes]
        return np.concatenate([of_thresholds, gradients[..., 1:].sum(-2)], axis=-1)[..., None, :]

    def logit_covariances(self, x: Matrix) -> Array:
        """(n, 2, cuts): the variance of the logit at each cut, and its covariance with that at the next.

        A class lies between two neighbouring cuts, so needs no others.
        """
        covariance, root, cuts = self._known_covariance(), self.covariance_root, self.cuts
        of_columns = np.pad((covariance if root is None else root)[cuts:], ((1, 0), (0, 0)))
        among_cuts = covariance[:cuts, :cuts]
        result = np.zeros((x.shape[0], 2, cuts))
        for part, rows in self._centred_blocks(x, 1.0, len(covariance)):
            products = rows @ of_columns
            if root is None:
                own, with_cuts = (rows[:, 1:] * products[:, cuts:]).sum(1), products[:, :cuts]
            else:
                own, with_cuts = np.vecdot(products, products), products @ root[:cuts].T
            result[part, 0] = own[:, None] - 2 * with_cuts + among_cuts.diagonal()
            result[part, 1, :-1] = own[:, None] - with_cuts[:, :-1] - with_cuts[:, 1:] + among_cuts.diagonal(1)
        return result
