"""What is minimised: the loss summed over rows, plus a penalty, within bounds."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..rows.base import Rows, Work
from . import kernels
from .families import from_pairs, pair_count


class NotFinite(Exception):
    """The first sweep gave NaN or infinity. Looking for the cause only now spares good data a pass."""


class Point(NamedTuple):
    """Parameters are flat here: (fits, classes x (1 + columns))."""

    theta: Any
    value: Any  # (fits,), penalties included
    gradient: Any  # of everything but the L1 penalty


class Kinks(NamedTuple):
    """Where the objective is not smooth. Each array broadcasts against flat parameters."""

    lasso: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def penalised(theta: Any, loss: Any, gradient: Any, ridge: Any) -> Point:
    pull = ridge * theta
    return Point(theta, loss + 0.5 * (pull * theta).sum(1), gradient.reshape(theta.shape) + pull)


@dataclass(frozen=True)
class Objective:
    exact_hessian: ClassVar[bool] = True

    rows: Rows
    classes: int  # 1 for a binary model
    ridge: np.ndarray  # (fits or 1, parameters)
    free: np.ndarray  # (fits or 1, 1 + columns); the other columns keep their starting values in every class
    kinks: Kinks | None = None
    basis: np.ndarray | None = None  # (fits, parameters, k): if given, steps are combinations of these k alone
    spread: np.ndarray | None = None  # (1 + columns,): what is typical of each, whatever its outliers
    plain: bool = False  # leave out the offsets, and count each row once

    def unflatten(self, theta: np.ndarray) -> np.ndarray:
        return theta.reshape(len(theta), self.classes, -1)

    def work(self, fits: int, hessian: bool = False, dtype: Any = np.float64) -> Work:
        return Work(fits * self.classes, fits * pair_count(self.classes) * hessian, dtype)

    def evaluate(self, theta: np.ndarray, hessian: bool, dtype: Any = np.float64) -> tuple[Point, np.ndarray | None]:
        """One sweep. The Hessian, if asked for, leaves out the penalty."""
        kernel = kernels.loss_gradient_and_hessian if hessian else kernels.loss_and_gradient
        kernel, work = kernels.plain(kernel) if self.plain else kernel, self.work(len(theta), hessian, dtype)
        loss, gradient, *grams = self.rows.sum(kernel, self.unflatten(theta), work=work)
        return self.with_penalty(theta, loss, gradient), from_pairs(grams[0], self.classes) if grams else None

    def with_penalty(self, theta: np.ndarray, loss: np.ndarray, gradient: np.ndarray) -> Point:
        if self.kinks is not None:
            loss = loss + (self.kinks.lasso * abs(theta)).sum(1)
        return penalised(theta, loss, gradient, self.ridge)
