"""The user's penalty and bounds, as the solver's objective."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..data.encoding import Encoding
from ..data.problem import Problem
from ..runtime.checks import as_numbers, check_number
from ..runtime.errors import listed
from ..solvers.objective import Objective
from ..solvers.penalties import Kinked, Penalty, Ridge


class Regularisation(NamedTuple):
    l1_ratio: float
    factors: np.ndarray  # for the intercept, always 0, and each column
    lower: np.ndarray
    upper: np.ndarray
    bounded: bool  # whether any of those is finite
    scales: np.ndarray | None = None  # each coefficient is penalised as if multiplied by its own

    def for_every_column(self, problem: Problem) -> "Regularisation":
        """An ordinal problem's last columns are the gaps between thresholds, which are as free as the intercept."""
        if not (more := len(problem.spread) - len(self.factors)):
            return self
        factors, lower, upper = (np.append(each, [each[0]] * more) for each in (self.factors, self.lower, self.upper))
        scales = None if self.scales is None else np.append(self.scales, np.ones(more))
        return self._replace(factors=factors, lower=lower, upper=upper, scales=scales)

    def objective(self, problem: Problem, alphas: float | np.ndarray) -> Objective:
        """One fit for each alpha."""
        penalty = self._penalty(problem, alphas)
        return Objective(problem.rows, problem.likelihood, penalty, problem.free, spread=problem.spread)

    def _penalty(self, problem: Problem, alphas: float | np.ndarray) -> Penalty:
        if isinstance(alphas, float) and not (alphas or self.bounded):
            return Ridge.zero(problem.likelihood.logits * len(problem.spread))
        for_each_logit, own = problem.likelihood.for_each_logit, self.for_every_column(problem)
        strength = np.asarray(alphas).reshape(-1, 1) * for_each_logit(own.factors)
        scales = 1.0 if own.scales is None else for_each_logit(own.scales)
        ridge = strength * ((1 - self.l1_ratio) * scales**2)
        if not (self.bounded or (self.l1_ratio and strength.any())):
            return Ridge(ridge)
        lower, upper = for_each_logit(own.lower[None]), for_each_logit(own.upper[None])
        return Kinked(ridge, strength * (self.l1_ratio * scales), lower, upper)


def standardised(regularisation: Regularisation, problem: Problem) -> Regularisation:
    from .standardising import standard_deviations

    return regularisation._replace(scales=standard_deviations(problem))


def terms_with_a_reference(factors: Any, bounds: Any) -> set[str]:
    """Those that keep a reference level in a penalised fit: they have no penalty, or bounds against that level."""
    unpenalised = [name for name, factor in factors.items() if factor == 0] if isinstance(factors, Mapping) else []
    return {*unpenalised, *(bounds if isinstance(bounds, Mapping) else ())}


def checked_regularisation(
    encoding: Encoding, l1_ratio: float, factors: Any = None, bounds: Any = None
) -> Regularisation:
    if isinstance(bounds, Mapping):
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in bounds.values()):
            raise ValueError("bounds must map each name to (lower, upper), with None for no limit.")
        bounds = [{name: pair[side] for name, pair in bounds.items()} for side in (0, 1)]
    if bounds is not None and not (isinstance(bounds, tuple | list) and len(bounds) == 2):
        raise ValueError("bounds must be (lower, upper), or a dict from a column's name to such a pair.")
    lower, upper = (None, None) if bounds is None else bounds
    l1_ratio = check_number(l1_ratio, "l1_ratio", high=1)
    strengths = _per_column(factors, "penalty_factors", encoding, default=1.0, for_intercept=0.0)
    lower = _per_column(lower, "the lower bound", encoding, default=-np.inf, for_intercept=-np.inf)
    upper = _per_column(upper, "the upper bound", encoding, default=np.inf, for_intercept=np.inf)
    if factors is not None and not ((strengths >= 0) & (strengths < np.inf)).all():
        raise ValueError("penalty_factors must be finite and not negative; 0 leaves a column unpenalised.")
    if bounds is not None and not ((lower <= upper) & (lower < np.inf) & (upper > -np.inf)).all():
        raise ValueError("Each lower bound must be at most its upper bound, with some finite value between them.")
    bounded = bounds is not None and bool(np.isfinite(lower).any() or np.isfinite(upper).any())
    return Regularisation(l1_ratio, strengths, lower, upper, bounded)


def _per_column(choice: Any, what: str, encoding: Encoding, default: float, for_intercept: float) -> np.ndarray:
    """From one number, one for each column, or a dict by the name of a column or of a whole term."""
    values = np.full(encoding.width + 1, default)
    values[0] = for_intercept
    if isinstance(choice, Mapping):
        places = encoding.terms | {name: [index] for index, name in enumerate(encoding.names)}
        for name, value in choice.items():
            if name not in places:
                raise ValueError(f"{what} names {name!r}, but the model has {listed(places, 20)}.")
            values[1:][places[name]] = default if value is None else value
    elif choice is not None:
        given = as_numbers(
            [default if each is None else each for each in choice] if isinstance(choice, list) else choice, what
        )
        if given.shape not in ((), (encoding.width,)):
            raise ValueError(f"{what} must be one number, or one for each of the {encoding.width} columns.")
        values[1:] = given
    return values
