"""The labels of the textbook model, which are class numbers, and how to recode any others."""

from typing import Any

import numpy as np

from .arrays import namespace
from .checks import as_numbers, check_finite

NUMBER_THEM = "names, y = np.unique(y, return_inverse=True)"


def as_labels(y: Any, name: str = "y") -> Any:
    try:
        return as_numbers(y, name)
    except ValueError as error:
        raise ValueError(f"{error} Recode text, as in y == 'yes', or number the classes: {NUMBER_THEM}.") from error


def is_label(y: Any, classes: int, fractions: bool = False) -> Any:
    """Which values are from 0 to `classes` - 1, and whole unless `fractions`. On NumPy or JAX."""
    in_range = (y >= 0) & (y <= np.int32(classes - 1))  # a Python number could overflow labels of eight bits
    return in_range if fractions or y.dtype.kind in "biu" else in_range & (y == namespace(y).floor(y))


def check_labels(y: Any, classes: int, name: str = "y", fractions: bool = False, for_more: str = "") -> None:
    """`for_more` tells the user how to get a model of more classes."""
    if is_label(y, classes, fractions).all():
        return
    y = np.ravel(np.asarray(y))
    check_finite(y, name)
    row = np.argmin(is_label(y, classes, fractions))
    allowed = "0 and 1" if classes == 2 else f"the class numbers 0 to {classes - 1}"
    raise ValueError(f"{name} must hold only {allowed}, but row {row} is {y[row]:g}. {how_to_recode(y, for_more)}")


def how_to_recode(y: np.ndarray, for_more: str = "") -> str:
    values = np.unique(y)
    if (values != np.floor(values)).any():
        return "Labels are classes, not amounts: recode it with a threshold, as in y > 0.5."
    if len(values) <= 2:
        return f"Recode it, as in y == {max(values[-1], 1):g}."
    if values[0] == 0 and for_more:
        return for_more.format(classes=int(values[-1]) + 1)
    return f"Recode it: {NUMBER_THEM}."
