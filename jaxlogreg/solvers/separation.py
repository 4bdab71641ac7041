"""Separation: a direction in which some rows' fit improves for ever, and no row's gets worse.

At the end of a fit such rows have a huge margin. So have some rows of a steep but finite fit; the
difference is whether the other, undecided rows pin every coefficient down. If they do not, a direction
that they leave open and that decides the rest is the proof of separation. No weight enters that proof.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..rows.base import Rows
from ..rows.blocks import Work
from ..rows.sizes import ordinary_sizes
from . import kernels
from .dependence import Dependence, dependence, telling_sample, tempering_for
from .minimise import Solution, minimise
from .objective import Objective
from .penalties import Ridge
from .stopping import UNPENALISED_TOLERANCE

PROOF_MARGIN = 0.01  # any margin that is clearly not rounding
SIGN_KEEPING_MOVE = 0.01  # of a logit: anything under 1 would do for the logit link, and the others have steeper tails
# Of the objective. A fit can stop before a lighter row is decided, since its loss is then rounding.
LIGHTEST_SHARE = 1e-9
# On columns of size 1. It stops a witness at margins near 30, before it magnifies its own rounding into a margin.
WITNESS_RIDGE = 1e-14


class Proof(NamedTuple):
    witness: np.ndarray  # (1, parameters): a direction that decides every row that can be decided
    open_: Dependence  # the directions that the other rows leave open
    reached: bool  # whether the fit has already gone that way


class Separation(NamedTuple):
    """Flat parameters: the user's coefficients, against the first class."""

    signs: np.ndarray  # +1 or -1 where there is no finite best value
    undetermined: np.ndarray  # of those, where the other sign or any finite value would do as well
    pinned: np.ndarray  # positions to hold fixed, so that the rest have a finite covariance


def undecided_grams(
    objective: Objective,
    rows: Rows,
    theta: np.ndarray,
    values: np.ndarray | None,
    margin: float | None = None,
    tempering: np.ndarray | None = None,
) -> np.ndarray:
    """Over what fits that ended at `theta` and `values` surely left undecided.

    With no `values`, `theta` is a bare direction, which is judged without offsets or weights.
    """
    margin = margin or objective.likelihood.decided_margin
    sampling_weight = objective.rows.count / rows.count
    lightest = np.zeros(len(theta)) if values is None else LIGHTEST_SHARE * values.clip(0) * sampling_weight
    judged = replace(objective, rows=rows, unweighted=values is None)
    return judged.matrices(kernels.undecided_gram, theta, margin, lightest, tempering)


def contests(objective: Objective, directions: np.ndarray, margin: float = PROOF_MARGIN) -> tuple[np.ndarray, ...]:
    """For each direction, how many times a label beats a rival class, and how many times it loses to one."""
    return replace(objective, unweighted=True).sum(kernels.contests, directions, margin)


def _best_direction(objective: Objective, span: np.ndarray) -> np.ndarray:
    """Within `span` (parameters, k), a direction that decides all the rows that any there can."""
    rows = objective.rows
    (squares,) = rows.sum(kernels.squares, work=Work())
    ridge = WITNESS_RIDGE * np.minimum(ordinary_sizes(rows) ** 2, squares / rows.count)
    likelihood = objective.likelihood.for_directions
    penalty = Ridge(likelihood.for_each_logit(ridge))
    restricted = replace(objective, likelihood=likelihood, penalty=penalty, span=span[None], unweighted=True)
    solution = minimise(restricted, np.zeros((1, len(span))), UNPENALISED_TOLERANCE)
    # Rows that are won by far have less curvature than the ridge, so the last step may hand them back.
    return np.array(solution.evaluated)


def is_plainly_finite(objective: Objective, solution: Solution, norms: np.ndarray) -> bool:
    """A proof that takes no sweep, from the columns' `norms` over all rows.

    The residuals that Newton's step predicts are orthogonal to the columns. If the step moves no logit far, they keep
    their signs, and then no direction can improve some rows and harm none (Stiemke's theorem).
    """
    if solution.newton_step is None or not len(norms) or objective.likelihood.is_ordinal:
        return False
    farthest_move = sum((abs(objective.by_logit(solution.newton_step)[0]) @ norms).tolist())
    return bool(farthest_move < SIGN_KEEPING_MOVE)


def prove_separation(objective: Objective, theta: np.ndarray, value: np.ndarray, among: np.ndarray) -> Proof | None:
    """Look among the unpenalised columns `among` of a finished fit."""
    rows, unknowns = objective.rows, objective.likelihood.identified(among[0])

    def left_open(theta: np.ndarray, value: np.ndarray | None, margin: float | None = None) -> Dependence:
        (gram,) = undecided_grams(objective, rows, theta, value, margin)
        found = dependence(gram, unknowns)
        if not len(found.columns) or (tempering := tempering_for(rows, gram.diagonal())) is None:
            return found
        tempered = dependence(undecided_grams(objective, rows, theta, value, margin, tempering)[0], unknowns)
        return tempered if len(tempered.columns) <= len(found.columns) else found

    theta, sample = objective.likelihood.against_first(theta), telling_sample(rows, theta.shape[1])
    if sample is not None:
        (sampled,) = undecided_grams(objective, sample, theta, value)
        if not len(dependence(sampled, unknowns).columns):
            return None
    open_ = left_open(theta, value)
    if not len(open_.columns):
        return None

    # Usually the fit itself, cut down to the open directions, is the proof. If not, fit those alone.
    witness = (open_.vectors @ theta[0, open_.columns])[None]
    reached = len(left_open(witness, None).columns) == len(open_.columns)
    while not reached:
        witness = _best_direction(objective, open_.vectors)
        narrower = left_open(witness, None, PROOF_MARGIN)
        if len(narrower.columns) >= len(open_.columns):
            break
        if not len(narrower.columns):
            return None
        open_ = narrower
    wins, losses = contests(objective, witness)
    return Proof(witness, open_, reached) if wins[0] and not losses[0] else None
