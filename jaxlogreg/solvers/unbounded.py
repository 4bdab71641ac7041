"""What a separation does to each of the user's coefficients.

The directions that decide all the separated rows form a cone. A coefficient that is positive throughout it tends to
+infinity. One that is zero somewhere in it takes both signs there, and the data says nothing about it.
"""

from dataclasses import replace

import numpy as np

from ..rows.centring import uncentred
from ..rows.orthogonal import Basis
from . import kernels
from .factoring import Inverse
from .objective import Objective
from .separation import PROOF_MARGIN, Proof, Separation, best_directions, contests

CANCELLED = 1e-7  # of its terms: a smaller sum is zero
ROUNDING_MARGIN = 1e-10  # where the squared margins add up to 1
MOST_REFIT_PRODUCTS = 3e8  # in one Hessian of each refit, over all of them: more would prove more signs, slowly
BATCH_VALUES = 2**22  # bounds the memory of the directions that are tried together


def describe_separation(objective: Objective, proof: Proof, basis: Basis) -> Separation:
    """`objective` and `proof` are in the working columns of `basis`."""
    vectors = proof.open_.vectors
    readers = as_coefficients(vectors.T, objective, basis).T  # row j: coefficient j of each vector
    position = proof.witness[0, proof.open_.columns]  # the witness, as a combination of the vectors
    unbounded = readers.any(1)
    signs = np.where(readers @ position < 0, -1, 1) * unbounded
    undetermined = np.zeros(len(signs), bool)
    if len(position) > 1:
        undetermined[unbounded] = ~_always_positive(objective, proof, (readers * signs[:, None])[unbounded])
    return Separation(signs, undetermined, proof.open_.columns)


def as_coefficients(directions: np.ndarray, objective: Objective, basis: Basis) -> np.ndarray:
    center, as_reported = objective.rows.center, objective.likelihood.as_reported
    by_class = directions.reshape(-1, len(center) + 1)
    values = as_reported(uncentred(basis.to_plain(by_class), center))
    terms = uncentred(basis._replace(combinations=abs(basis.combinations)).to_plain(abs(by_class)), -abs(center))
    return (values * (abs(values) > CANCELLED * as_reported(terms, sizes=True))).reshape(directions.shape)


def _always_positive(objective: Objective, proof: Proof, readers: np.ndarray) -> np.ndarray:
    """Which of `readers`, linear functions of the open directions, are proved positive throughout the cone."""
    vectors, position = proof.open_.vectors, proof.witness[0, proof.open_.columns]
    (decided,) = replace(objective, unweighted=True).matrices(kernels.decided_gram, proof.witness, PROOF_MARGIN)
    gram = vectors.T @ decided @ vectors
    inverse = Inverse(gram[None])
    (all_wins,), _ = contests(objective, proof.witness)

    def decide_all(directions: np.ndarray) -> np.ndarray:
        wins, losses = contests(objective, directions)
        return (wins >= all_wins) & (losses == 0)

    # Two quick tests settle the levels of a category. Each `move` raises its reader with the least change in the
    # margins. If it lowers none, the reader is a sum of margins, with that move's changes as its positive weights.
    positive, settled = np.zeros(len(readers), bool), np.zeros(len(readers), bool)
    for batch in _batches(np.arange(len(readers)), len(vectors)):
        moves = inverse(readers[batch])
        rises = np.vecdot(moves, readers[batch])[:, None]
        _, losses = contests(objective, moves / np.sqrt(rises) @ vectors.T, ROUNDING_MARGIN)
        at_zero = position - moves / rises * (readers[batch] @ position)[:, None]
        positive[batch] = losses == 0
        settled[batch] = positive[batch] | decide_all(at_zero @ vectors.T)

    # The rest are each held at zero in a refit. Past the budget a sign stays unproved.
    products = objective.rows.count * (objective.rows.values_per_row + 1) ** 2 * objective.likelihood.pairs
    affordable = int(MOST_REFIT_PRODUCTS / (products + len(vectors) ** 3))
    scale = inverse.scale[0]
    for batch in _batches(np.flatnonzero(~settled)[:affordable], len(vectors) ** 2):
        others = np.linalg.qr((readers[batch] * scale)[..., None], mode="complete").Q[..., 1:]
        positive[batch] = ~decide_all(best_directions(objective, (vectors * scale) @ others))
    return positive


def _batches(items: np.ndarray, values_each: int) -> list[np.ndarray]:
    size = max(1, BATCH_VALUES // values_each)
    return [items[start : start + size] for start in range(0, len(items), size)]
