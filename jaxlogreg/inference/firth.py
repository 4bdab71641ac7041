"""Firth's correction: the loss minus half the log-determinant of the information, which is always finite."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..rows.base import Block
from ..solvers import kernels
from ..solvers.families import Binary
from ..solvers.objective import Objective, Point


def correction_gradient(block: Block, theta: Any, inverse: Any) -> tuple[Any]:
    """The sum of leverage * (p - 1/2) * x."""
    rows = Binary(kernels.logits(block, theta))
    leverage = kernels.weighted(block, rows.variances()) * block.x.quadratic_forms(inverse)[:, None]
    return (block.x.transposed_times((leverage * rows.centred_probabilities())[:, 0]),)


@dataclass(frozen=True)
class FirthObjective(Objective):
    exact_hessian: ClassVar[bool] = False

    columns: Any = None  # those in the determinant: the whole model's, even when a test holds some fixed
    ceiling: float = 0.0  # of the log-determinant; the solver expects a positive objective

    def evaluate(self, theta: np.ndarray, hessian: bool, dtype: Any = np.float64) -> tuple[Point, np.ndarray | None]:
        point, information = super().evaluate(theta, True)
        assert information is not None
        log_determinant, inverse = _inverted(information, self.columns)
        (pull,) = self.rows.sum(correction_gradient, self.unflatten(theta), inverse, work=self.work(len(theta), True))
        value = point.value + 0.5 * (self.ceiling - log_determinant)
        return Point(theta, value, point.gradient + pull), information if hessian else None


def _inverted(information: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    block = (slice(None), columns[:, None], columns)
    diagonal = information[block].diagonal(0, 1, 2)
    scale = diagonal[:, None] ** -0.5 * diagonal[:, :, None] ** -0.5
    scaled = information[block] * scale
    sign, log_determinant = np.linalg.slogdet(scaled)
    scaled[~(sign > 0)] = np.eye(len(columns))  # a trial step went too far; its infinite value gets it refused
    inverse = np.zeros_like(information)
    inverse[block] = np.linalg.inv(scaled) * scale
    return np.where(sign > 0, log_determinant + np.log(diagonal).sum(1), -np.inf), inverse


def _largest_information(block: Block) -> tuple[Any]:
    return (block.x.grams(kernels.weighted(block, 0.25 * kernels.counted(block)[:, None])[:, 0]),)


def with_firth_penalty(objective: Objective) -> FirthObjective:
    columns = np.flatnonzero(objective.free[0])
    (largest,) = objective.rows.sum(_largest_information, work=objective.work(1, True))
    return FirthObjective(**vars(objective), columns=columns, ceiling=_inverted(largest, columns)[0][0])
