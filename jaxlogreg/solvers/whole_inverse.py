"""The plain inverse of a small matrix that is far from singular. It serves most fits, and `factoring.py` the rest."""

import numpy as np

from ..runtime.arrays import Array

LARGEST_SIZE = 64  # a larger matrix's arithmetic outweighs the calls that this spares
MOST_INFLATION = 1e6  # of a variance, by the other columns. The inverse loses about as many digits as it has zeros


def whole_inverse(matrix: Array) -> Array | None:
    """For a matrix that is positive semi-definite but for rounding. None if it is large, or nearly singular."""
    if not (isinstance(matrix, np.ndarray) and 0 < len(matrix) <= LARGEST_SIZE):
        return None
    diagonal = matrix.diagonal()
    if not min(diagonal.tolist()) > 0:
        return None
    roots = np.sqrt(diagonal)
    scales = roots[:, None] * roots  # so that no column's units decide the pivots
    try:
        inverse = np.linalg.inv(matrix / scales)
    except np.linalg.LinAlgError:
        return None
    for inflation in inverse.diagonal().tolist():
        if not 0 < inflation < MOST_INFLATION:
            return None
    return inverse / scales
