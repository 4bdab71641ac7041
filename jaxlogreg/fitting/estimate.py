"""One fit's coefficients: set aside aliased columns, minimise, look for separation."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data.encoding import Encoding
from ..data.problem import Problem
from ..runtime.arrays import Array, Flat, any_true
from ..runtime.heap import reuse_freed_memory
from ..runtime.limits import MOST_COVARIANCE_SIDE
from ..runtime.threads import blas_threads
from ..solvers.aliasing import Aliasing, find_aliasing
from ..solvers.minimise import Solution
from ..solvers.objective import NotFinite, Objective
from ..solvers.separation import Proof, Separation, is_plainly_finite, prove_separation
from ..solvers.solve import solve

# In a Hessian. BLAS hardly uses its threads for so few, and finding it to hold it back takes longer than such a fit.
UNTHREADED_PRODUCTS = 2**18


class Estimate(NamedTuple):
    """`objective` and `solution` are in the working columns of `aliasing.basis`."""

    objective: Objective  # its `free` leaves out the aliased columns
    solution: Solution
    separation: Separation | None
    aliasing: Aliasing

    @property
    def theta(self) -> Flat:
        """The parameters of the plain, centred columns."""
        return self.aliasing.basis.to_plain(self.solution.theta)


@contextmanager
def solving(problem: Problem) -> Iterator[None]:
    """Where the solver runs. Sums that come out NaN or infinite are turned into the reason why."""
    parameters = problem.likelihood.logits * (len(problem.rows.center) + 1)
    reuse_freed_memory()
    is_tiny = max(problem.rows.count, parameters) * parameters**2 <= UNTHREADED_PRODUCTS
    try:
        with np.errstate(all="ignore"), nullcontext() if is_tiny else blas_threads.one():
            yield
    except (NotFinite, FloatingPointError):
        problem.find_bad_value()
        raise ValueError("Values in x or the weights are so large that their squares overflow. Rescale them.") from None


def estimate(
    objective: Objective, start: Flat, cold: bool = True, firth: bool = False, encoding: Encoding | None = None
) -> Estimate:
    """One fit from `start`. Past the largest matrix, `encoding` helps to find a separated reference level."""
    if not any_true(objective.unpenalised_columns[0, 1:]) and not firth:
        return Estimate(objective, solve(objective, start, cold), None, Aliasing.none(objective.free.shape[1]))
    objective, aliasing = without_aliased(objective)
    start = aliasing.basis.from_plain(start * objective.free_parameters)
    if firth:
        from ..inference.firth import highest_peak, with_firth_penalty

        objective = with_firth_penalty(objective)
        return Estimate(objective, highest_peak(objective, start), None, aliasing)

    solution = solve(objective, start, cold)
    if start.shape[1] > MOST_COVARIANCE_SIDE:
        from ..solvers.wide_separation import find_wide_separation

        terms = [] if encoding is None else list(encoding.terms.values())
        among = objective.unpenalised_columns[0] & ~_bounded_columns(objective)
        return Estimate(objective, solution, find_wide_separation(objective, solution.theta, among, terms), aliasing)
    is_finite = aliasing.basis.is_plain and is_plainly_finite(objective, solution, aliasing.norms)
    proof = None if is_finite else separation_proof(objective, solution)
    if proof is None:
        return Estimate(objective, solution, None, aliasing)
    from ..solvers.unbounded import describe_separation

    if not proof.reached:
        solution = _moved_along(objective, solution, proof.witness)
    return Estimate(objective, solution, describe_separation(objective, proof, aliasing.basis), aliasing)


def without_aliased(objective: Objective) -> tuple[Objective, Aliasing]:
    """In working columns, and with the aliased ones held at zero."""
    (unpenalised,) = objective.unpenalised_columns
    if len(unpenalised) > MOST_COVARIANCE_SIDE or not any_true(unpenalised[1:]):
        return objective, Aliasing.none(len(unpenalised))
    # A bounded column cannot stand in for another, nor another for it.
    among = unpenalised if objective.penalty.is_smooth else unpenalised & ~_bounded_columns(objective)
    aliasing = find_aliasing(objective.rows, among)
    if aliasing.basis.is_plain and not len(aliasing.columns):
        return objective, aliasing
    rows = aliasing.basis.applied_to(objective.rows)
    return replace(objective, rows=rows, free=aliasing.without_aliased(objective.free)), aliasing


def separation_proof(objective: Objective, solution: Solution) -> Proof | None:
    # A fit that stopped short may have left any row undecided, so none is taken to pin a coefficient down.
    value = np.where(solution.converged, solution.value, np.inf)
    return prove_separation(objective, solution.theta, value, unrestrained(objective, solution.theta))


def _bounded_columns(objective: Objective) -> Array:
    return objective.in_any_parameter(objective.penalty.has_bound)


def unrestrained(objective: Objective, theta: Flat) -> Array:
    """(1, 1 + columns): those that could grow without end. A coefficient that its bound has stopped cannot."""
    columns = objective.unpenalised_columns
    if not _bounded_columns(objective).any():
        return columns
    columns = columns & ~objective.in_any_parameter(objective.penalty.is_at_bound(theta))
    return find_aliasing(objective.rows, columns[0]).without_aliased(columns)


def _moved_along(objective: Objective, solution: Solution, witness: Flat) -> Solution:
    """The fit with its separated rows decided, even those too light to have moved it. No bound may be crossed."""
    step = objective.likelihood.balanced(objective.by_logit(witness), ~_bounded_columns(objective))
    theta = solution.theta + step.reshape(witness.shape)
    is_allowed = np.array_equal(objective.penalty.nearest_allowed(theta), theta)
    return solution._replace(theta=theta, hessian=None) if is_allowed else solution
