"""The arrays that the parts hand each other, with their shapes stated once.

Code that both array libraries share is typed as NumPy's. In compiled code the same arrays are JAX's.
"""

from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from scipy import sparse

Array: TypeAlias = np.ndarray
Matrix: TypeAlias = "np.ndarray | sparse.csr_array"  # (rows, columns), as the user stores it

Flat: TypeAlias = np.ndarray  # (fits, parameters): each logit's intercept and coefficients, end to end
ByLogit: TypeAlias = np.ndarray  # (fits, logits, 1 + columns): the same, unflattened
PerFit: TypeAlias = np.ndarray  # (fits,)
Hessians: TypeAlias = np.ndarray  # (fits, parameters, parameters)
RowValues: TypeAlias = (
    np.ndarray
)  # (fits, 1 or logits or pairs, rows): rows come last, so that loops over them are long
Sums: TypeAlias = tuple[np.ndarray, ...]


def namespace(array: Array) -> ModuleType:
    """NumPy or jax.numpy, whichever the array belongs to."""
    return np if isinstance(array, np.ndarray) else array.__array_namespace__()
