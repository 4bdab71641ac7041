"""The plain inverse of a small matrix that is far from singular. It serves most fits, and `factoring.py` the rest."""

import numpy as np

from ..runtime.arrays import Array
from .factoring import FLOAT32_LEAST_DIAGONAL, FLOAT32_PIVOT

LARGEST_SIZE = 64  # a larger matrix's arithmetic outweighs the calls that this spares
MOST_INFLATION = 1e6  # of a variance, by the other columns. The inverse loses about as many digits as it has zeros


def whole_inverse(matrix: Array, float32: bool = False) -> Array | None:
    """For a matrix that is positive semi-definite but for rounding. None if it is large, or nearly singular.

    One that was summed in `float32` must be further from singular, and from underflow.
    """
    least_diagonal, most_inflation = (FLOAT32_LEAST_DIAGONAL, 1 / FLOAT32_PIVOT) if float32 else (0, MOST_INFLATION)
    if not (isinstance(matrix, np.ndarray) and 0 < len(matrix) <= LARGEST_SIZE):
        return None
    diagonal = matrix.diagonal()
    if not min(diagonal.tolist()) > least_diagonal:
        return None
    roots = np.sqrt(diagonal)
    scales = roots[:, None] * roots  # so that no column's units decide the pivots
    try:
        inverse = np.linalg.inv(matrix / scales)
    except np.linalg.LinAlgError:
        return None
    for inflation in inverse.diagonal().tolist():
        if not 0 < inflation < most_inflation:
            return None
    return inverse / scales
