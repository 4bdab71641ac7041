"""Firth's correction: the loss minus half the log-determinant of the information, which is always finite."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..rows.base import Block
from ..solvers import kernels
from ..solvers.curvature import Full
from ..solvers.directions import Directions
from ..solvers.families import Binary
from ..solvers.minimise import Solution, minimise
from ..solvers.objective import Objective, Point
from ..solvers.step import UNPENALISED_TOLERANCE

FEW_ROWS_PER_PARAMETER = 50  # with more, the likelihood outweighs the penalty and leaves one peak
STEEPER = (2.0, 4.0)  # other peaks are steeper models, which give up on a row or two
SAME_PEAK = 1e-7  # in the objective
SEARCH_SWEEPS = 40  # enough to tell a higher peak, which is then climbed alone
MOST_START_VALUES = 2**22  # in one Hessian's products over all starts: more starts find rarer peaks, more slowly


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

    @property
    def may_have_several_peaks(self) -> bool:
        return self.rows.count <= FEW_ROWS_PER_PARAMETER * self.free.shape[1]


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


def highest_peak(objective: FirthObjective, start: np.ndarray) -> Solution:
    """The best of the peaks reached from `start`, from steeper models, and from the ends of each Wald interval."""
    best = minimise(objective, start, UNPENALISED_TOLERANCE)
    while objective.may_have_several_peaks:
        _, information = objective.evaluate(best.theta, True)
        assert information is not None
        starts = _other_starts(objective, best.theta, information)
        directions = Directions(objective, len(starts))
        directions.curvature = Full(information)  # a steep start has hardly any of its own
        others = minimise(objective, starts, SAME_PEAK / 10, directions=directions, most_sweeps=SEARCH_SWEEPS)
        winner = int(others.value.argmin())
        if others.value[winner] > best.value[0] - SAME_PEAK:
            break
        rival = minimise(objective, others.theta[winner, None], UNPENALISED_TOLERANCE)
        if rival.value[0] > best.value[0] - SAME_PEAK:  # the search's value was only an estimate
            break
        best = rival
    return best


def _other_starts(objective: FirthObjective, theta: np.ndarray, information: np.ndarray) -> np.ndarray:
    covariance = _inverted(information, objective.columns)[1][0, objective.columns]
    errors = np.sqrt(covariance[:, objective.columns].diagonal())
    margins = 2 * covariance / errors[:, None]  # how all parameters move as one goes up by two standard errors
    ends = np.concatenate([theta + margins, theta - margins])
    starts = np.concatenate([each * factor for each in (theta, ends) for factor in (1, *STEEPER)])
    affordable = MOST_START_VALUES // (objective.rows.count * theta.size**2)
    starts = starts[: max(affordable, 1 + len(STEEPER))]
    point, _ = objective.evaluate(starts, False)
    return starts[np.isfinite(point.value) & np.isfinite(point.gradient).all(1)]  # some leave no row any information
