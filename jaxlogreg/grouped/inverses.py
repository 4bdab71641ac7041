"""The determinant of a sparse matrix over the levels of some factors, and its inverse at its own entries.

A factor whose block is diagonal is eliminated, and leaves a sparse matrix again. That is always so for the first, and
then for each that it is nested in. What remains of crossed factors is factored whole.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ..runtime.arithmetic import ceil_div
from ..runtime.arrays import Array
from ..runtime.limits import MOST_COVARIANCE_SIDE, check_limit
from ..solvers.factoring import Inverse

PRODUCT_VALUES = 2**22  # that are formed at a time


def determinant_and_inverse(matrix: sparse.csr_array, sizes: Sequence[int]) -> tuple[float, sparse.csr_array]:
    """The log of the determinant, and the inverse wherever `matrix` is not zero."""
    first = sizes[0]
    if matrix[:first, :first].nnz > first:
        return _whole(matrix)
    pivots = matrix.diagonal()[:first]
    if len(sizes) == 1:
        return float(np.log(pivots).sum()), sparse.diags_array(1 / pivots, format="csr")
    border, corner = matrix[:first, first:], matrix[first:, first:]
    shares = sparse.diags_array(1 / pivots, format="csr") @ border
    log_determinant, of_corner = determinant_and_inverse((corner - border.T @ shares).tocsr(), sizes[1:])
    of_border = -_product_on_pattern(shares, of_corner)
    of_first = sparse.diags_array(1 / pivots - (of_border * shares).sum(1))
    inverse = sparse.block_array([[of_first, of_border], [of_border.T, of_corner]], format="csr")
    return log_determinant + float(np.log(pivots).sum()), inverse


def _whole(matrix: sparse.csr_array) -> tuple[float, sparse.csr_array]:
    check_limit(
        matrix.shape[0],
        MOST_COVARIANCE_SIDE,
        "levels in crossed random factors, the largest aside,",
        "Merge rare levels, or absorb the factors instead.",
    )
    inverse = Inverse(matrix.toarray()[None])
    log_determinant = 2 * np.log(inverse.factor[0].diagonal() / inverse.scale[0]).sum()
    return float(log_determinant), _on_pattern(inverse.matrix(), matrix)


def _product_on_pattern(left: sparse.csr_array, right: sparse.csr_array) -> sparse.csr_array:
    """left @ right, where `left` is not zero."""
    rows, columns = left.shape
    factor = right.toarray() if 4 * right.nnz > columns**2 else right
    values = rows * columns if factor is not right else min(rows * columns, np.diff(right.indptr)[left.indices].sum())
    step = ceil_div(rows, ceil_div(int(values) + 1, PRODUCT_VALUES))
    parts = (left[start : start + step] for start in range(0, rows, step))
    return sparse.vstack([_on_pattern(part @ factor, part) for part in parts], format="csr")


def _on_pattern(values: Array | sparse.csr_array, pattern: sparse.csr_array) -> sparse.csr_array:
    rows = np.repeat(np.arange(pattern.shape[0]), np.diff(pattern.indptr))
    return sparse.csr_array((values[rows, pattern.indices], pattern.indices, pattern.indptr), pattern.shape)
