"""Minimising the marginal loss of random intercepts, and its exact Hessian."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..runtime.arrays import Array, Flat
from ..solvers.factoring import Inverse
from ..solvers.minimise import Solution, minimise
from ..solvers.schedule import Schedule
from ..solvers.step import State
from ..solvers.stopping import Goal
from .marginal import Marginal
from .objective import Evaluation, GroupedObjective, Loss

STEERED_SWEEPS, NEWTON_SWEEPS = 25, 60  # an ordinary fit takes 10 of the first
REBUILDING_SWEEPS = 8
STEP = 1e-5  # in standard errors, for differences of the exact gradient
FLATTEST = 1e-6  # of the approximate Hessian


@dataclass(frozen=True, eq=False, repr=False)
class MarginalObjective(GroupedObjective):
    exact_hessian: ClassVar[bool] = False


def minimise_marginal(objective: MarginalObjective, start: Flat, tolerance: float) -> Solution:
    """By the approximate Hessian; and where that steers badly, as it does with a large variance, by the exact one."""
    steered = minimise(
        objective, start, tolerance, schedule=_Steering(objective, len(start)), most_sweeps=STEERED_SWEEPS
    )
    if steered.converged.all():
        return steered
    assert isinstance(objective.loss, Marginal)
    exact = GroupedObjective.like(objective, _WithExactHessian(objective.loss, objective.free[0]))
    solution = minimise(exact, steered.theta, tolerance, most_sweeps=NEWTON_SWEEPS)
    return solution._replace(sweeps=steered.sweeps + solution.sweeps)


class _Steering(Schedule):
    """A slow fit keeps its curvature. A new one would be as approximate, and forget how the steps have corrected it."""

    def review(self, state: State, goal: Goal) -> bool:
        return self._sweeps < REBUILDING_SWEEPS and super().review(state, goal)


class _WithExactHessian(Loss):
    def __init__(self, loss: Marginal, free: Array) -> None:
        self._loss, self._free = loss, free

    def _evaluate(self, theta: Array) -> Evaluation:
        found = self._loss(theta)
        is_sound = np.isfinite(found.value) and np.isfinite(found.hessian).all()
        return found._replace(hessian=exact_hessian(self._loss, theta, self._free)) if is_sound else found


def exact_hessian(loss: Marginal, theta: Array, among: Array) -> Array:
    """Over the parameters `among`, with zeros elsewhere. Away from a minimum, negative curvature is made positive.

    The differences run along directions in which the approximate Hessian is the identity, so that correlated columns
    do not magnify their error. No variance falls along any.
    """
    _, gradient, approximate = loss(theta)
    hessian, block = np.zeros_like(approximate), np.ix_(among, among)
    if not among.any():
        return hessian
    factored = Inverse(approximate[block][None])
    (factor,), (scale,) = factored.factor, factored.scale
    is_curved = scale > 0
    directions = np.zeros((len(factor), len(theta)))
    directions[:, among] = np.linalg.inv(factor) * scale
    changes = np.array([loss.value_and_gradient(theta + STEP * each)[1] - gradient for each in directions])
    whitened = np.nan_to_num(changes @ directions.T / STEP)
    values, vectors = np.linalg.eigh(whitened + whitened.T)
    root = factor @ vectors * np.sqrt(np.maximum(abs(values) / 2, FLATTEST))
    root[is_curved] /= scale[is_curved, None]
    hessian[block] = root @ root.T
    return hessian
