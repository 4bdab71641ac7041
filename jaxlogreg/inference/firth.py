"""Firth's correction: the loss minus half the log-determinant of the information, which is always finite."""

from dataclasses import dataclass, field, fields
from typing import ClassVar

import numpy as np

from ..likelihoods import Binary
from ..rows.blocks import DesignBlock
from ..runtime.arrays import Array, ByLogit, Flat, Hessians, PerFit, Sums
from ..solvers import kernels
from ..solvers.curvature import Full
from ..solvers.factoring import unit_diagonal
from ..solvers.minimise import Solution, minimise
from ..solvers.objective import Objective, Precision
from ..solvers.penalties import Point
from ..solvers.schedule import Schedule
from ..solvers.stopping import UNPENALISED_TOLERANCE

FEW_ROWS_PER_PARAMETER = 50  # with more, the likelihood outweighs the penalty and leaves one peak
STEEPER = (2.0, 4.0)  # other peaks are steeper models, which give up on a row or two
SAME_PEAK = 1e-7  # in the objective
SEARCH_SWEEPS = 40  # enough to tell a higher peak, which is then climbed alone
MOST_START_VALUES = 2**22  # in one Hessian's products over all starts: more starts find rarer peaks, more slowly
LEAST_INFORMATION = 1e-200  # in a column; the inverse of less may overflow
LEAST_EIGENVALUE = 1e-13  # of the information scaled to a unit diagonal; less is rounding
MOST_INFORMATION = 1.0  # that one row can bring: 0.25 under the logit link, and under 0.65 for the usual others


def correction_gradient(likelihood: Binary, block: DesignBlock, theta: ByLogit, inverse: Hessians) -> Sums:
    """Under the logit link, the sum of leverage * (p - 1/2) * x."""
    terms = likelihood.link.terms(kernels.logits(block, theta), kernels.for_each_fit(block.y, len(theta)))
    leverage = kernels.weighted(block, terms.information()) * block.x.quadratic_forms(inverse)[:, None]
    return (block.x.transposed_times((-0.5 * leverage * terms.information_slope())[:, 0]),)


@dataclass(frozen=True, eq=False, repr=False)
class FirthObjective(Objective):
    exact_hessian: ClassVar[bool] = False

    columns: Array = field(kw_only=True)  # in the determinant: the whole model's, even when a test holds some fixed
    ceiling: float = field(kw_only=True)  # of the log-determinant; the solver expects a positive objective

    def evaluate(self, theta: Flat, hessian: bool, dtype: Precision = np.float64) -> tuple[Point, Hessians | None]:
        loss, gradient, pair_grams = self.sum(kernels.loss_gradient_and_information, theta, grams=True)
        information = self.likelihood.hessians(pair_grams)
        log_determinant, inverse = _inverted(information, self.columns)
        (pull,) = self.sum(correction_gradient, theta, inverse, grams=True)
        value = loss + 0.5 * (self.ceiling - log_determinant)
        return Point(theta, value, gradient.reshape(theta.shape) + pull), information if hessian else None

    def has_information(self, theta: Flat) -> PerFit:
        """Whether the objective can be evaluated. Under a very steep model, too few rows are in doubt."""
        information = self.matrices(kernels.information, theta)[:, self.columns[:, None], self.columns]
        is_finite = np.isfinite(information).all((1, 2)) & (information.diagonal(0, 1, 2) > LEAST_INFORMATION).all(1)
        scaled, _ = unit_diagonal(np.where(is_finite[:, None, None], information, 1))
        return is_finite & (np.linalg.eigvalsh(scaled)[:, 0] > LEAST_EIGENVALUE)

    @property
    def may_have_several_peaks(self) -> bool:
        return self.rows.count <= FEW_ROWS_PER_PARAMETER * self.free.shape[1]


def _inverted(information: Hessians, columns: Array) -> tuple[PerFit, Hessians]:
    """The log-determinants and inverses over these columns."""
    block = (slice(None), columns[:, None], columns)
    scaled, scale = unit_diagonal(information[block])
    sign, log_determinant = np.linalg.slogdet(scaled)
    scaled[~(sign > 0)] = np.eye(len(columns))  # a trial step went too far; its infinite value gets it refused
    inverse = np.zeros_like(information)
    inverse[block] = np.linalg.inv(scaled) * scale[:, None] * scale[:, :, None]
    return np.where(sign > 0, log_determinant - 2 * np.log(scale).sum(1), -np.inf), inverse


def _largest_information(block: DesignBlock) -> Sums:
    return (block.x.grams(kernels.weighted(block, MOST_INFORMATION * kernels.counted(block)[:, None])[:, 0]),)


def with_firth_penalty(objective: Objective) -> FirthObjective:
    columns = np.flatnonzero(objective.free[0])
    (largest,) = objective.rows.sum(_largest_information, work=objective.work(1, True))
    ceiling, _ = _inverted(largest, columns)
    shared = {each.name: getattr(objective, each.name) for each in fields(objective)}
    return FirthObjective(**shared, columns=columns, ceiling=ceiling[0])


def highest_peak(objective: FirthObjective, start: Flat) -> Solution:
    """The best of the peaks reached from `start`, from steeper models, and from the ends of each Wald interval."""
    best = minimise(objective, start, UNPENALISED_TOLERANCE)
    while objective.may_have_several_peaks:
        information = objective.matrices(kernels.information, best.theta)
        starts = _other_starts(objective, best.theta, information)
        schedule = Schedule(objective, len(starts), first=Full(information))  # a steep start has hardly any of its own
        others = minimise(objective, starts, SAME_PEAK / 10, schedule=schedule, most_sweeps=SEARCH_SWEEPS)
        winner = int(others.value.argmin())
        if others.value[winner] > best.value[0] - SAME_PEAK:
            break
        rival = minimise(objective, others.theta[winner, None], UNPENALISED_TOLERANCE)
        if rival.value[0] > best.value[0] - SAME_PEAK:  # the search's value was only an estimate
            break
        best = rival
    return best


def _other_starts(objective: FirthObjective, theta: Flat, information: Hessians) -> Flat:
    _, (inverse,) = _inverted(information, objective.columns)
    covariance = inverse[objective.columns]
    errors = np.sqrt(covariance[:, objective.columns].diagonal())
    margins = 2 * covariance / errors[:, None]  # how all parameters move as one goes up by two standard errors
    ends = np.concatenate([theta + margins, theta - margins])
    starts = np.concatenate([each * factor for each in (theta, ends) for factor in (1, *STEEPER)])
    affordable = MOST_START_VALUES // (objective.rows.count * theta.size**2)
    starts = starts[: max(affordable, 1 + len(STEEPER))]
    return np.concatenate([theta, starts[1:][objective.has_information(starts[1:])]])
