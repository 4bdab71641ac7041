"""Separation: a direction in which some rows' fit improves for ever, and no row's gets worse.

At the end of a fit such rows have a huge margin. So have some rows of a steep but finite fit; the
difference is whether the other, undecided rows pin every coefficient down. If they do not, a direction
that they leave open and that decides the rest is the proof of separation.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..rows.base import Rows
from . import kernels
from .aliasing import Dependence, dependence, sample_first
from .families import DECIDED_MARGIN, from_pairs
from .minimise import minimise
from .objective import Objective
from .step import UNPENALISED_TOLERANCE

PROOF_MARGIN = 0.01  # any margin that is clearly not rounding


class Separation(NamedTuple):
    signs: np.ndarray  # (parameters,): +1 or -1 where the user's coefficient, against the first class, is unbounded
    pinned: np.ndarray  # positions to hold fixed, so that the rest have a finite covariance


def identified(free: np.ndarray, classes: int) -> np.ndarray:
    """The parameters that the data can determine: those of every class but the first."""
    return free[0] if classes == 1 else np.concatenate([free[0] & False, np.tile(free[0], classes - 1)])


def against_first_class(theta: np.ndarray, classes: int) -> np.ndarray:
    shaped = theta.reshape(len(theta), classes, -1)
    return theta if classes == 1 else (shaped - shaped[:, :1]).reshape(theta.shape)


def undecided_grams(objective: Objective, rows: Rows, theta: np.ndarray, proof: bool = False) -> np.ndarray:
    kernel, margin = (
        (kernels.plain(kernels.undecided_gram), PROOF_MARGIN) if proof else (kernels.undecided_gram, DECIDED_MARGIN)
    )
    (grams,) = rows.sum(kernel, objective.unflatten(theta), margin, work=objective.work(len(theta), True))
    return from_pairs(grams, objective.classes)


def find_separation(objective: Objective, theta: np.ndarray, among: np.ndarray) -> Separation | None:
    """Look among the unpenalised columns `among` of a finished fit."""
    classes, unknowns = objective.classes, identified(among, objective.classes)

    def left_open(rows: Rows, theta: np.ndarray, proof: bool = False) -> Dependence:
        return dependence(undecided_grams(objective, rows, theta, proof)[0], unknowns)

    theta = against_first_class(theta, classes)
    open_ = sample_first(objective.rows, theta.shape[1], partial(left_open, theta=theta))
    while len(open_.columns):
        # Usually the fit itself, cut down to the open directions, is the proof. If not, fit those alone.
        witness = (open_.vectors @ theta[0, open_.columns])[None]
        if len(left_open(objective.rows, witness, proof=True).columns) != len(open_.columns):
            restricted = replace(
                objective, ridge=0 * objective.ridge, kinks=None, basis=open_.vectors[None], plain=True
            )
            theta = witness = minimise(restricted, 0 * theta, UNPENALISED_TOLERANCE).theta
            narrower = left_open(objective.rows, witness, proof=True)
            if len(narrower.columns) < len(open_.columns):
                open_ = narrower
                continue
        return Separation(_signs(open_.vectors, witness[0], objective.rows.center), open_.columns)
    return None


def _signs(vectors: np.ndarray, witness: np.ndarray, center: np.ndarray) -> np.ndarray:
    directions = np.column_stack([witness, vectors]).reshape(-1, len(center) + 1, vectors.shape[1] + 1)
    size = abs(directions[:, 0]) + abs(center) @ abs(directions[:, 1:])
    directions[:, 0] -= center @ directions[:, 1:]  # to the user's intercept
    directions[:, 0] *= abs(directions[:, 0]) > 1e-7 * size
    unbounded = directions[..., 1:].any(-1)
    return (np.where(directions[..., 0] < 0, -1, 1) * unbounded).ravel()
