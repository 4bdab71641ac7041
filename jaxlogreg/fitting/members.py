"""What a path and a batch of fits have in common: predictions from all their fits, and a `Model` for any one."""

import math
import operator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..data.frames import ByRow, Data
from ..data.problem import Problem
from ..data.requests import as_columns
from ..inference.statistics import Statistics
from ..model.model import Model
from ..model.prediction import finished
from ..runtime.devices import DeviceChoice
from .report import described
from .request import Request


class Shared(NamedTuple):
    """What the fits' models are made from. It holds no rows."""

    model: Model  # with all that they have in common
    statistics: dict[str, Any]  # of those that differ, each fit's; or None for one that is not known


def shared_by(problem: Problem, request: Request, by_fit: dict[str, Any]) -> Shared:
    found: Statistics = described(problem, request, math.nan, math.nan, problem.free[0], problem.rows.center)
    return Shared(Model(**problem.model_parts(problem.start()), converged=True, statistics=found), by_fit)


@dataclass(frozen=True)
class Members:
    coef: np.ndarray
    intercept: np.ndarray
    converged: np.ndarray
    classes: np.ndarray
    names: list[str]
    thresholds: np.ndarray | None
    _shared: Shared = field(repr=False)

    def __len__(self) -> int:
        return len(self.coef)

    def __getitem__(self, index: int) -> Model:
        """One fit as a `Model`, which predicts and can be saved. It has no deviance or standard errors."""
        index, (model, by_fit) = range(len(self))[operator.index(index)], self._shared
        own: dict[str, Any] = {name: values if values is None else values[index] for name, values in by_fit.items()}
        likelihood = model.likelihood
        return replace(
            model,
            coef=self.coef[index],
            intercept=self.intercept[index],
            likelihood=likelihood if self.thresholds is None else likelihood.with_thresholds(self.thresholds[index]),  # type: ignore[attr-defined]
            converged=bool(self.converged[index]),
            statistics=replace(model.statistics, **own),
        )

    def predict_proba(self, x: Data, offset: ByRow = None, device: DeviceChoice = None) -> np.ndarray:
        """(fits, rows, classes): each fit's `Model.predict_proba(x, offset, device)`, from one pass over `x`.

        Example:
            >>> x, y = jl.read_xy("data/generated_police.txt")
            >>> jl.fit_path(x, y, alphas=[10, 1]).predict_proba(x[:5]).shape
            (2, 5, 2)
        """
        model = self._shared.model
        encoding, coef = model.encoding.with_average_levels(self.coef.reshape(self.intercept.size, len(self.names)))
        design = replace(model, encoding=encoding).design(as_columns(x, encoding.input_names), offset, compact=True)
        by_logit = np.column_stack([self.intercept.ravel(), coef])
        z = finished(encoding, design._replace(offset=None), by_logit, lambda z: z, device)
        by_fit = z.reshape(len(z), len(self), model.likelihood.logits).swapaxes(0, 1)
        rows = len(z) if design.complete is None else len(design.complete)
        p = np.empty((len(self), rows, len(self.classes)))
        for index, own in enumerate(by_fit):
            likelihood = model.likelihood if self.thresholds is None else self[index].likelihood
            own = own if design.offset is None else own + design.offset
            p[index] = design.spread_out(likelihood.probabilities(own), np.nan)
        return p

    def predict(self, x: Data, offset: ByRow = None, device: DeviceChoice = None) -> np.ndarray:
        """(fits, rows): each fit's likeliest label by `predict_proba(x, offset, device)`, or None where that is NaN.

        Example:
            >>> x, y = jl.read_xy("data/generated_police.txt")
            >>> jl.fit_path(x, y, alphas=[10, 1]).predict(x[:5]).shape
            (2, 5)
        """
        p = self.predict_proba(x, offset, device)
        return self._shared.model.labels_at(np.where(np.isnan(p[..., 0]), -1, p.argmax(-1)))
