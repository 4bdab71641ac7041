"""Columns that earlier columns explain: wholly, so that they are set aside, or nearly, so that they are replaced.

A Gram matrix cannot tell the two apart. So a column with a small pivot has the earlier ones subtracted from it in
the rows themselves, where what is left can be measured, and the matrix is formed again.
"""

from typing import NamedTuple

import numpy as np

from ..rows.base import Rows
from ..rows.blocks import Work
from ..rows.orthogonal import Basis
from ..runtime.arrays import all_finite, any_true
from . import kernels
from .bordered import Bordered
from .dependence import SMALL_PIVOT, eliminate, regression_on_earlier, small_pivots, telling_sample, tempering_for
from .factoring import submatrix
from .objective import NotFinite
from .whole_inverse import whole_inverse

# A column is aliased when what is left of it is below both of these.
R_TOLERANCE = 1e-11  # of its size: the test of R's glm
SPREAD_TOLERANCE = 3e-7  # of its spread, so that a large offset alone loses no column. Also float32's rounding
ROUNDING = 5e-15  # of the sizes of a combination's terms: a remainder below this is no part of the data
NEGLIGIBLE_SHARE = 1e-9  # of a column: a smaller share in explaining it is the Gram matrix's rounding
UNDERFLOW = 1e-280  # a smaller sum of squares has lost its digits
MOST_ROUNDS = 12  # each resolves three digits or more
NOTHING = np.zeros(0)


class Aliasing(NamedTuple):
    columns: np.ndarray  # (k,): the positions of those set aside
    combinations: np.ndarray  # (k, 1 + columns): for each, the centred columns' combination that vanishes
    remainders: np.ndarray  # (k,): the norm over the rows that each combination has left
    norms: np.ndarray  # (1 + columns,): of the centred columns; empty unless all rows were read
    basis: Basis  # in which the other columns are far from dependent

    @classmethod
    def none(cls, size: int, norms: np.ndarray = NOTHING) -> "Aliasing":
        plain = Basis.plain(size)
        return cls(plain.places, plain.combinations, NOTHING, norms, plain)

    def without_aliased(self, free: np.ndarray) -> np.ndarray:
        kept = free.copy()
        kept[:, self.columns] = False
        return kept


def find_aliasing(rows: Rows, among: np.ndarray, exact: bool = False) -> Aliasing:
    """Look `among` (1 + columns,). Of two columns that match, the later goes, as in R.

    With `exact`, a column goes only if nothing but rounding is left of it.
    """
    sample = telling_sample(rows, len(among))
    if sample is not None and _far_from_dependent(_gram(sample), among, rows.center):
        return Aliasing.none(len(among))
    gram = _gram(rows)
    if _far_from_dependent(gram, among, rows.center):
        return Aliasing.none(len(among), np.sqrt(gram.diagonal()))
    found = _orthogonalise(rows, gram, among, exact, None)
    if len(found.columns) and (tempering := tempering_for(rows, gram.diagonal())) is not None:
        tempered = _orthogonalise(rows, _gram(rows, tempering), among, exact, tempering)
        if len(tempered.columns) < len(found.columns):
            return tempered
    return found


def _gram(rows: Rows, tempering: np.ndarray | None = None) -> np.ndarray:
    gram = rows.sum(kernels.gram, tempering, work=Work(1, 1))[0][0]
    if not all_finite(gram):
        raise NotFinite
    if any_true(gram[0][gram.diagonal() < UNDERFLOW]):
        raise ValueError("Values in x are so small that their squares underflow. Rescale them.")
    return gram


def _norms_and_sizes(gram: np.ndarray, center: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's norm about its centre, and about zero."""
    norms, count = np.sqrt(gram.diagonal()), gram[0, 0]
    means = gram[0] / count
    about_mean = np.sqrt((gram.diagonal() - count * means**2).clip(0))
    return norms, np.hypot(about_mean, np.sqrt(count) * (means + np.append(0, center)))


def _far_from_dependent(gram: np.ndarray, among: np.ndarray, center: np.ndarray) -> bool:
    constant = gram.diagonal()[1:] <= gram[0, 0] * (ROUNDING * center) ** 2  # but for its last bits
    if any_true(constant & among[1:]):
        return False
    if whole_inverse(gram := submatrix(gram, among)) is not None or Bordered.of(gram, SMALL_PIVOT):
        return True
    return not small_pivots(eliminate(gram)).any()


def _orthogonalise(
    rows: Rows, gram: np.ndarray, among: np.ndarray, exact: bool, tempering: np.ndarray | None
) -> Aliasing:
    norms, sizes = _norms_and_sizes(gram, rows.center)
    of_size = SPREAD_TOLERANCE if rows.dtype == np.float32 else R_TOLERANCE
    negligible = np.zeros_like(norms) if exact else np.minimum(of_size * sizes, SPREAD_TOLERANCE * norms)

    aliased = among & (norms <= ROUNDING * sizes)
    replaced, remainders = np.zeros_like(among), norms.copy()
    working = np.eye(len(among))  # row j is working column j, as a combination of the plain ones
    basis = Basis.plain(len(among))
    for _ in range(MOST_ROUNDS):
        places = np.flatnonzero(among & ~aliased)
        small = small_pivots(eliminate(gram[np.ix_(places, places)]))
        if not small.any():
            break
        suspects = places[small]
        subtractions = regression_on_earlier(gram, suspects, places[~small], NEGLIGIBLE_SHARE)
        working[suspects] -= basis.to_plain(subtractions)
        combinations = working[suspects]
        (squares,) = rows.sum(kernels.squared_norms, combinations, tempering, work=Work(len(suspects), 1))
        remainders[suspects] = np.sqrt(squares)
        rounding = ROUNDING * (abs(combinations) @ sizes)
        aliased[suspects] = remainders[suspects] <= np.maximum(negligible[suspects], rounding)
        replaced[suspects] = ~aliased[suspects]
        basis = Basis(np.flatnonzero(replaced), working[replaced])
        if aliased[suspects].all():
            break
        gram = _gram(basis.applied_to(rows), tempering)
    return Aliasing(np.flatnonzero(aliased), working[aliased], remainders[aliased], norms, basis)
