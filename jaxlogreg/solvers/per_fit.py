"""Arithmetic on one number for each fit, on NumPy or JAX.

A lone fit's numbers are NumPy scalars. An operation on an array takes twenty times as long, and a step has a hundred.
"""

from typing import cast

import numpy as np

from ..runtime.arrays import Array, PerFit, namespace

_FLAG = (np.bool_, bool)


def is_lone(by_fit: Array) -> bool:
    """Whether there is only one fit, and NumPy holds it."""
    return isinstance(by_fit, np.ndarray) and len(by_fit) == 1


def unpacked(values: PerFit) -> PerFit:
    """The scalar of a lone fit."""
    return cast(PerFit, values[0]) if is_lone(values) else values


def at_least(values: PerFit, floor: PerFit | float) -> PerFit:
    if isinstance(values, float):
        return values if values >= floor or values != values else floor  # either one's NaN survives, as in NumPy
    return cast(PerFit, namespace(values).maximum(values, floor))


def at_most(values: PerFit, ceiling: PerFit | float) -> PerFit:
    if isinstance(values, float):
        return ceiling if values > ceiling else values
    return cast(PerFit, namespace(values).minimum(values, ceiling))


def either(chosen: PerFit, new: PerFit | float, old: PerFit | float) -> PerFit:
    if isinstance(chosen, _FLAG):
        return new if chosen else old
    return cast(PerFit, namespace(chosen).where(chosen, new, old))


def some(flags: PerFit) -> bool:
    """On the host."""
    return bool(flags if isinstance(flags, _FLAG) else np.count_nonzero(flags))


def surely_all(flags: PerFit) -> bool:
    """True only if that is known now; under jit it never is."""
    if isinstance(flags, _FLAG):
        return bool(flags)
    return isinstance(flags, np.ndarray) and np.count_nonzero(flags) == len(flags)


def where[Fields: tuple](chosen: PerFit, new: Fields, old: Fields) -> Fields:
    """Field by field, `new` for the chosen fits and `old` for the others."""
    if isinstance(chosen, _FLAG):
        return new if chosen else old
    if surely_all(chosen):
        return new
    return cast(Fields, tuple([_of_each_fit(chosen, a, b) for a, b in zip(new, old)]))


def _of_each_fit(chosen: PerFit, new: Array, old: Array) -> Array:
    """The host may choose between parameters that are on a device."""
    if new.ndim == 1:
        return either(chosen, new, old)
    return cast(Array, namespace(new).where(chosen.reshape(-1, *[1] * (new.ndim - 1)), new, old))
