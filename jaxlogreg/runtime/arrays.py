"""The arrays that the parts hand each other, with their shapes stated once.

Code that both array libraries share is typed as NumPy's. In compiled code the same arrays are JAX's.
"""

from collections.abc import Callable, Sequence
from functools import cache, wraps
from types import ModuleType
from typing import TYPE_CHECKING, cast

import numpy as np

if TYPE_CHECKING:
    from scipy import sparse

type Array = np.ndarray
type Matrix = np.ndarray | sparse.csr_array  # (rows, columns), as the user stores it

type Flat = np.ndarray  # (fits, parameters): each logit's intercept and coefficients, end to end
type ByLogit = np.ndarray  # (fits, logits, 1 + columns): the same, unflattened
type PerFit = np.ndarray  # (fits,)
type Hessians = np.ndarray  # (fits, parameters, parameters)
type RowValues = np.ndarray  # (fits, 1 or logits or pairs, rows): rows come last, so that loops over them are long
type Sums = tuple[np.ndarray, ...]


def namespace(array: Array) -> ModuleType:
    """NumPy or jax.numpy, whichever the array belongs to."""
    return np if isinstance(array, np.ndarray) else array.__array_namespace__()


def all_true(flags: Array) -> bool:
    """`flags.all()` on NumPy, in a third of the time, which a small fit notices."""
    return np.count_nonzero(flags) == flags.size


def any_true(values: Array) -> bool:
    """Likewise. JAX's array stays on its device."""
    return bool(np.count_nonzero(values) if isinstance(values, np.ndarray) else values.any())


def all_finite(values: Array) -> bool:
    if isinstance(values, np.ndarray):
        return all_true(np.isfinite(values))
    return bool(namespace(values).isfinite(values).all())


def held_apart(values: Array) -> Array:
    """The same values. A GPU's compiler must finish them before it starts on what follows.

    After a softmax's maximum, that keeps it from a ready-made kernel which cannot share its pass with later sums.
    """
    if isinstance(values, np.ndarray):
        return values
    from jax import lax

    return lax.platform_dependent(values, cpu=lambda same: same, default=lax.optimization_barrier)


def fused[Function: Callable[..., object]](static: Sequence[str] = ()) -> Callable[[Function], Function]:
    """For a pure function of either library's arrays: if its first argument is JAX's, it runs as one program.

    Left alone, JAX would compile and launch each operation by itself. `static` names the arguments that are no arrays.
    """

    def decorate(function: Function) -> Function:
        @cache
        def compiled() -> Callable[..., object]:
            import jax

            return jax.jit(function, static_argnames=static)

        @wraps(function)
        def call(first: Array, *rest: object, **named: object) -> object:
            return (function if isinstance(first, np.ndarray) else compiled())(first, *rest, **named)

        return cast(Function, call)

    return decorate


def added_at(array: Array, index: object, values: Array | float) -> Array:
    """`array[index] += values`. NumPy's array is changed in place; JAX's cannot be, so always use the result."""
    if isinstance(array, np.ndarray):
        array[index] += values  # type: ignore[call-overload]
        return array
    return array.at[index].add(values)


def set_at(array: Array, index: object, values: Array | float) -> Array:
    """`array[index] = values`, as in `added_at`."""
    if isinstance(array, np.ndarray):
        array[index] = values  # type: ignore[call-overload]
        return array
    return array.at[index].set(values)
