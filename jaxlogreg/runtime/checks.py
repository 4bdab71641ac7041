"""Checks of user input that every entry point shares."""

import math
import numbers
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from .devices import is_off_host, with_automatic_axes
from .settings import jax_settings_for

if TYPE_CHECKING:
    from scipy.sparse import csr_array

EXTENSION_DTYPE = 2  # `isbuiltin` of a type that a library adds to NumPy, such as bfloat16
VALUES_CHECKED_AT_ONCE = 2**22  # bounds the temporary mask, yet makes each call worth its overhead


def is_sparse(x: object) -> "TypeGuard[csr_array]":
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(x)


def as_numbers(values: Any, name: str) -> Any:
    """`values` as a real NumPy array, without a copy where possible. An array on a GPU, or sharded, stays there."""
    if is_off_host(values):
        return with_automatic_axes(values)
    if is_sparse(values):
        raise ValueError(f"{name} must be dense here; convert it with .toarray().")
    if "numpy.ma" in sys.modules and np.ma.isMaskedArray(values):  # importing it would cost a first fit 5 ms
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        array = np.asarray(values)
        if array.dtype.isbuiltin == EXTENSION_DTYPE:
            array = array.astype(np.float32)
        elif array.dtype.kind in "OUSVT":
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold only numbers, in rows of equal length ({error}).") from error
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}. Convert it first.")
    return array


def float_type(x: Any) -> np.dtype:
    """float32 stays float32; float64, integers and booleans are computed in float64."""
    return np.dtype(np.float32 if x.dtype.kind == "f" and x.dtype.itemsize <= 4 else np.float64)


def check_matrix(x: Any) -> None:
    if x.ndim != 2:
        raise ValueError(
            f"x must have two dimensions (rows, columns); got shape {x.shape}. "
            "For a single column use x.reshape(-1, 1); for a single row, x.reshape(1, -1)."
        )


def one_per_row(values: Any, name: str, rows: int) -> Any:
    """`values` as a vector of length `rows`; a single column is accepted too."""
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        hint = " Put it in a list." if values.ndim == 0 else ""
        raise ValueError(f"{name} must have one value for each row; got shape {values.shape}.{hint}")
    if len(values) != rows:
        raise ValueError(f"x has {rows} rows but {name} has {len(values)}; they must match.")
    return values


def check_same_index(given: Mapping[str, Any]) -> None:
    """Rows pair up by position. If pandas indexes would pair them otherwise, either might be meant."""
    if (pandas := sys.modules.get("pandas")) is None:
        return
    indexes = [(name, each.index) for name, each in given.items() if isinstance(each, pandas.Series | pandas.DataFrame)]
    for name, index in indexes[1:]:
        first_name, first = indexes[0]
        if len(index) == len(first) and not index.equals(first) and index.isin(first).all():
            raise ValueError(
                f"{first_name} and {name} have the same index labels in different orders. To pair rows by label, "
                f"reindex {name} like {first_name}; to pair them by position, pass it with .to_numpy()."
            )


def check_finite(values: Any, name: str, columns: Sequence[str] | None = None, rows: Any = None) -> None:
    """Raise at the first NaN or infinity, and say where it is. `rows` are the user's numbers for the rows."""
    if values.dtype.kind != "f":
        return
    with jax_settings_for(values):
        place = _first_not_finite(values)
        if place is None:
            return
        value = float(values[place])
    row, *column = place
    where = f"row {row if rows is None else rows[row]}"
    if column:
        where += f", column {columns[column[0]]!r}" if columns else f", column {column[0]}"
    found = "NaN" if np.isnan(value) else value
    raise ValueError(f"{name} contains {found} at {where} (counted from 0). Drop that row or fill in the value.")


def _first_not_finite(values: Any) -> tuple[int, ...] | None:
    if is_sparse(values):
        bad = np.flatnonzero(~np.isfinite(values.data))
        if not len(bad):
            return None
        row = int(np.searchsorted(values.indptr, bad[0], "right")) - 1
        return row, int(values.indices[bad[0]])
    xp = values.__array_namespace__()
    step = max(1, VALUES_CHECKED_AT_ONCE * len(values) // max(1, values.size))
    for start in range(0, len(values), step):
        finite = xp.isfinite(values[start : start + step])
        if not finite.all():
            row, *column = map(int, np.unravel_index(int(xp.argmin(finite)), finite.shape))
            return (start + row, *column)
    return None


def check_count(value: object, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}; got {value!r}.")
    return int(value)


def check_number(value: object, name: str, low: float = 0.0, high: float = np.inf) -> float:
    """`value` as a finite float in [low, high]."""
    array = np.asarray(value)
    number = float(array) if not array.ndim and array.dtype.kind in "iuf" else math.nan
    if not (math.isfinite(number) and low <= number <= high):
        limits = f"at least {low:g}" if high == np.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a finite number, {limits}; got {value!r}.")
    return number
