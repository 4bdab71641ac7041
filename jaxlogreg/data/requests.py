"""Rows as a service receives them: one as a dict or a pandas Series, or several as a list of dicts."""

import sys
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ..runtime.errors import listed
from .columns import Coded

USUAL_VALUES = frozenset({str, int, float, bool, type(None)})


def single_row(x: Any, names: Collection[str]) -> Mapping[Any, Any] | None:
    """`x` as a mapping, if it is one row. Only the values of `names` count, where it has any of those."""
    if not isinstance(x, dict):
        if "pandas" in sys.modules and isinstance(x, sys.modules["pandas"].Series):
            x = dict(zip(map(str, x.index.tolist()), x.tolist()))
        elif not isinstance(x, Mapping):
            return None
    elif hasattr(x, "shape"):  # SciPy's DOK matrix is a dict too
        return None
    values = [x[name] for name in names if name in x] or x.values()
    return x if values and all(type(each) in USUAL_VALUES or _is_single(each) for each in values) else None


def _is_single(value: object) -> bool:
    return isinstance(value, str | bytes) or not (isinstance(value, Coded) or np.iterable(value))


def _check_is_no_mixture(x: Mapping[str, object], names: Collection[str]) -> None:
    singles = [name for name in names if name in x and _is_single(x[name])]
    if singles and (columns := [name for name in names if name in x and name not in singles]):
        raise ValueError(
            f"x has a single value for {listed(singles, 3)}, but a list or column for {listed(columns, 3)}. "
            "Give every key a single value for one row, or a list for several."
        )


def as_columns(x: object, names: Collection[str]) -> object:
    """A dict of columns, if `x` is a row or a list of rows; anything else as it is. Every row must have `names`."""
    if (row := single_row(x, names)) is not None:
        return {key: [value] for key, value in row.items()}
    if isinstance(x, dict):
        _check_is_no_mixture(x, names)
    if not isinstance(x, list) or not all(isinstance(row, Mapping) for row in x):
        return x
    keys = dict.fromkeys(key for row in x for key in row) if x else names
    for index, row in enumerate(x):
        if absent := [name for name in names if name in keys and name not in row]:
            raise ValueError(f"Row {index} (counted from 0) lacks {listed(absent)}. For a missing value, give None.")
    return {key: [row.get(key) for row in x] for key in keys}
