"""What a separation does to each of the user's coefficients.

The directions that decide all the separated rows form a cone. A coefficient that is positive throughout it tends to
+infinity. One that is zero somewhere in it takes both signs there, and the data says nothing about it.
"""

from dataclasses import replace

import numpy as np

from ..rows.blocks import DesignBlock
from ..rows.centring import uncentred
from ..rows.orthogonal import Basis
from ..runtime.arithmetic import ceil_div
from . import kernels
from .factoring import Inverse
from .objective import Objective
from .separation import PROOF_MARGIN, Proof, Separation, contests
from .triangular import lower_inverse

CANCELLED = 1e-7  # of its terms: a smaller sum is zero
ROUNDING_MARGIN = 1e-10  # where the squared margins add up to 1
KEPT_VALUES = 2**20  # of the margins that a proof may use
MOST_PRODUCTS = 1e9  # over all the proofs, which is a second or two; past it a sign stays unproved
BATCH_VALUES = 2**22  # bounds the memory of the directions that are tried together


def describe_separation(objective: Objective, proof: Proof, basis: Basis) -> Separation:
    """`objective` and `proof` are in the working columns of `basis`."""
    vectors = proof.open_.vectors
    readers = as_coefficients(vectors.T, objective, basis).T  # row j: coefficient j of each vector
    position = proof.witness[0, proof.open_.columns]  # the witness, as a combination of the vectors
    unbounded = readers.any(1)
    signs = np.where(readers @ position < 0, -1, 1) * unbounded
    undetermined = np.zeros(len(signs), bool)
    if len(position) > 1 and unbounded.any():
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
    for batch in np.array_split(np.arange(len(readers)), ceil_div(len(readers) * len(vectors), BATCH_VALUES)):
        moves = inverse(readers[batch])
        rises = np.vecdot(moves, readers[batch])[:, None]
        _, losses = contests(objective, moves / np.sqrt(rises) @ vectors.T, ROUNDING_MARGIN)
        at_zero = position - moves / rises * (readers[batch] @ position)[:, None]
        positive[batch] = losses == 0
        settled[batch] = positive[batch] | decide_all(at_zero @ vectors.T)

    if not settled.all() and len(position) ** 2 <= KEPT_VALUES:
        whitening = (lower_inverse(inverse.factor[0]) * inverse.scale).T
        margins = _tightest_margins(objective, proof.witness, (vectors @ whitening).T)
        positive[~settled] = _are_sums_of(margins, readers[~settled] @ whitening)
    return objective.rows.combine((1.0 * positive,))[0] > 0  # a proof from any process's rows holds for all


def _tightest_margins(objective: Objective, witness: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Of those that `witness` decides, as unit rows: how each changes along the `directions`.

    The tightest are the likeliest to bound the cone. Leaving others out can only lose a proof.
    """
    likelihood, theta = objective.likelihood, objective.by_logit(np.vstack([witness, directions]))

    def in_block(block: DesignBlock) -> np.ndarray:
        z = kernels.logits(block._replace(offset=None), theta)
        leads = likelihood.margins(z, kernels.labels(likelihood, block, len(theta))).leads()
        decided = leads[:, leads[0] * kernels.counted(block) > PROOF_MARGIN]
        return (decided / np.linalg.norm(decided[1:], axis=0)).T

    def tightest(margins: np.ndarray) -> np.ndarray:
        return margins[np.argsort(margins[:, 0])[:most]]

    most, kept = KEPT_VALUES // len(directions), []
    for margins in objective.rows.map(in_block, objective.work(len(theta))):
        kept.append(margins)
        if sum(map(len, kept)) > 2 * most:
            kept = [tightest(np.concatenate(kept))]
    return tightest(np.concatenate(kept))[:, 1:]


def _are_sums_of(margins: np.ndarray, readers: np.ndarray) -> np.ndarray:
    """With no negative weight. By Farkas' lemma, just those readers are positive throughout the cone.

    Each is fitted by a few margins. What they leave of it is a direction that lowers it, and none of them. The margins
    that this lowers most join the few; if there are none, it refutes every reader that it lowers.
    """
    from scipy.optimize import nnls

    readers, size = readers / np.linalg.norm(readers, axis=1, keepdims=True), margins.shape[1]
    is_sum, is_open = np.zeros(len(readers), bool), np.full(len(readers), len(margins) > 0)
    few = np.arange(len(margins))[:size]
    for _ in range(int(MOST_PRODUCTS / (margins.size + size**3))):
        if not is_open.any():
            break
        at = is_open.argmax()
        try:
            weights, distance = nnls(margins[few].T, readers[at])
        except RuntimeError:  # too many iterations
            is_open[at] = False
            continue
        if distance < CANCELLED:
            is_sum[at], is_open[at] = True, False
            continue
        direction = (weights @ margins[few] - readers[at]) / distance
        changes = margins @ direction
        changes[few] = 0  # but for rounding
        if len(lowered := np.flatnonzero(changes < -CANCELLED)):
            few = np.union1d(few[weights > 0], lowered[np.argsort(changes[lowered])[:size]])
        else:
            is_open &= readers @ direction > -CANCELLED
            is_open[at] = False
    return is_sum
