"""How the solver sees a grouped model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ..runtime.arrays import Array, Flat, Hessians
from ..solvers.objective import Objective, Precision
from ..solvers.penalties import Point

# For each group. Conditional and absorbed losses are known to 1e-16 of 1 in each, however near 0 a separated fit takes
# them. The solver judges rounding by the objective's size, so this is added to that.
ALLOWANCE = 0.25
ROUNDING = 1e-12  # of a loss


class Evaluation(NamedTuple):
    value: float
    gradient: Array
    hessian: Array


class Loss(ABC):
    """Of one fit's parameters. The solver asks again where it wants a Hessian, so the last answer is kept."""

    allowance = 0.0  # a constant that is part of the value, but not of the likelihood
    _last: tuple[Array, Evaluation] | None = None
    _lowest: tuple[Array, Evaluation] | None = None

    def __call__(self, theta: Array) -> Evaluation:
        if self._last is None or not np.array_equal(self._last[0], theta):
            self._last = theta.copy(), self._evaluate(theta.copy())
            if self._lowest is None or self._last[1].value <= self._lowest[1].value:
                self._lowest = self._last
        return self._last[1]

    def trusted(self, theta: Array, value: float) -> Array:
        """Where to end. The solver takes its last step, to `theta`, on trust that the loss there is `value`.

        Along a flat direction that step can be long enough to undo a separation. Then, the lowest point so far.
        """
        is_sound = self(theta).value <= value * (1 + ROUNDING)
        return theta if is_sound or self._lowest is None else self._lowest[0]

    @abstractmethod
    def _evaluate(self, theta: Array) -> Evaluation: ...


@dataclass(frozen=True, eq=False, repr=False)
class GroupedObjective(Objective):
    """Its `rows` only tell the solver the job's size, until the fit is over and they give each row's score."""

    is_sum_of_rows: ClassVar[bool] = False

    loss: Loss = field(kw_only=True)

    @classmethod
    def like(cls, objective: Objective, loss: Loss) -> Self:
        return cls(**{each.name: getattr(objective, each.name) for each in fields(Objective)}, loss=loss)

    def evaluate(self, theta: Flat, hessian: bool, dtype: Precision = np.float64) -> tuple[Point, Hessians | None]:
        values, gradients, hessians = map(np.array, zip(*map(self.loss, theta)))
        return self.penalty.added_to(theta, values, gradients), hessians if hessian else None
