"""One form for a column from NumPy, pandas, polars or a file: numbers with NaN, or codes into levels."""

import numbers
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from ..runtime.errors import listed


@dataclass(frozen=True)
class Coded:
    codes: np.ndarray  # -1 where the value is missing
    levels: np.ndarray
    declared: bool = True  # as categories, by the user; otherwise it is merely text

    def __getitem__(self, rows: Any) -> "Coded":
        return Coded(self.codes[rows], self.levels, self.declared)

    def __len__(self) -> int:
        return len(self.codes)

    def totals(self, weights: np.ndarray | None = None) -> dict[Any, float]:
        """Each level's count or weight, in the levels' order. No value may be missing."""
        if self.codes.dtype == bool and weights is None:
            ones = np.count_nonzero(self.codes)
            sums: Any = [len(self.codes) - ones, ones]
        else:
            sums = np.bincount(self.codes, weights, len(self.levels)).tolist()
        return dict(zip(self.levels.tolist(), sums))

    def recoded(self, levels: Iterable[Any]) -> np.ndarray:
        """Codes into other levels: -1 where missing, -2 where the value is not among them."""
        place = {level: index for index, level in enumerate(levels)}
        table = [place.get(level, -2) for level in self.levels.tolist()]
        if table == list(range(len(table))):
            return self.codes
        return np.array([*table, -1], np.int32)[self.codes.astype(np.intp, copy=False)]


Column = Any  # a Coded, or an array of numbers
Frame = Mapping[str, Column]


def library_of(value: Any) -> str:
    for name, kinds in (
        ("pandas", ("DataFrame", "Series", "Index", "api.extensions.ExtensionArray")),
        ("polars", ("DataFrame", "Series")),
    ):
        if name in sys.modules and isinstance(value, attrgetter(*kinds)(sys.modules[name])):
            return name
    return ""


def is_frame(value: Any) -> bool:
    return isinstance(value, Mapping) or (bool(library_of(value)) and hasattr(value, "columns"))


def by_name(frame: Any) -> dict[str, Any]:
    """A frame's columns, not yet converted."""
    if not is_frame(frame):
        raise ValueError(f"Expected a pandas or polars DataFrame, or a dict of columns; got {type(frame).__name__}.")
    pairs = list(frame.to_dict().items() if library_of(frame) == "polars" else frame.items())
    repeated = [name for name, count in Counter(str(name) for name, _ in pairs).items() if count > 1]
    if repeated:
        raise ValueError(f"More than one column is named {listed(repeated)}. Rename or drop the extra ones.")
    return {str(name): values for name, values in pairs}


def check_same_order(given: Mapping[str, Any]) -> None:
    """Rows pair up by position. If pandas indexes would pair them otherwise, either might be meant."""
    indexes = [
        (name, each.index) for name, each in given.items() if library_of(each) == "pandas" and hasattr(each, "index")
    ]
    for name, index in indexes[1:]:
        first_name, first = indexes[0]
        if len(index) == len(first) and not index.equals(first) and index.isin(first).all():
            raise ValueError(
                f"{first_name} and {name} have the same index labels in different orders. To pair rows by label, "
                f"reindex {name} like {first_name}; to pair them by position, pass it with .to_numpy()."
            )


def as_column(values: Any, name: str) -> Column:
    """Numbers stay numbers; text and categories are coded."""
    if isinstance(values, Coded):
        return values
    library = library_of(values)
    if library and hasattr(values, "columns"):
        columns = list(by_name(values).values())
        return as_column(columns[0] if len(columns) == 1 else values.to_numpy(), name)
    if library == "polars":
        if values.dtype.base_type().__name__ in ("String", "Categorical", "Enum"):
            import polars

            declared = values.dtype != polars.String
            if values.dtype != polars.Enum:
                values = values.cast(polars.String)
                values = values.cast(polars.Enum(values.drop_nulls().unique().sort()))
            codes = values.to_physical().cast(polars.Int32).fill_null(-1).to_numpy()
            return Coded(codes, np.array(values.dtype.categories.to_list(), object), declared)
    elif library == "pandas":
        import pandas

        if values.dtype.kind in "biuf":  # nullable types become floats only if something is missing
            plain = isinstance(values.dtype, np.dtype) or not values.isna().any()
            return (
                values.to_numpy(getattr(values.dtype, "numpy_dtype", None))
                if plain
                else values.to_numpy(float, na_value=np.nan)
            )
        if isinstance(values.dtype, pandas.CategoricalDtype):
            return Coded(pandas.Categorical(values).codes, level_array(values.dtype.categories))
        if values.dtype.kind == "O":
            codes, uniques = pandas.factorize(values)
            return _from_objects(Coded(codes, np.asarray(uniques, object)), name)
    if np.ma.isMaskedArray(values):
        values = values.astype(object).filled(np.nan)
    array = np.asarray(values)
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        array = np.asarray(values, object)  # NumPy would turn a NaN among words into "nan"
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.dtype.kind in "biuf":
        return array
    if array.ndim == 0:
        raise ValueError(f"{name} must be a column, not the single value {values!r:.40}. Put it in a list.")
    if array.ndim != 1 or array.dtype.kind not in "OUST":
        raise ValueError(
            f"{name} must be one column of numbers, text or categories, not {array.dtype} of shape {array.shape}. "
            "Convert it (dates to a number of days, say), or leave it out."
        )
    first_seen: dict[Any, int] = {}
    try:
        codes = np.array([first_seen.setdefault(value, len(first_seen)) for value in array.tolist()], np.int32)
    except TypeError as error:
        raise ValueError(f"{name} must hold single numbers or words ({error}).") from error
    return _from_objects(Coded(codes, np.fromiter(first_seen, object)), name)


def _from_objects(column: Coded, name: str) -> Column:
    """Sort the levels, drop the missing ones, and give numbers that were boxed as objects their own type."""
    present = [level for level in column.levels if level is not None and str(level == level) == "True"]  # not NaN or NA
    try:
        levels = level_array(sorted(present))
    except TypeError as error:
        kinds = {type(level).__name__: level for level in present}
        raise ValueError(
            f"{name} mixes kinds of value, such as {listed(kinds.values())}. Convert it to one."
        ) from error
    coded = Coded(np.maximum(column.recoded(sorted(present)), -1), levels, declared=False)
    if levels.dtype.kind == "O" and len(levels):
        return coded
    return (
        levels[coded.codes] if coded.codes.min(initial=0) >= 0 else np.append(levels.astype(float), np.nan)[coded.codes]
    )


def level_array(levels: Iterable[Any]) -> np.ndarray:
    """Numbers as a numeric array, anything else as objects."""
    values = [value.item() if isinstance(value, np.generic) else value for value in levels]
    if all(isinstance(value, numbers.Number) for value in values):
        array = np.array(values)
        return array if array.dtype.kind in "biuf" else array.astype(float)
    return np.fromiter(values, object, len(values))


def as_coded(column: Column) -> Coded:
    """Any column as categories. Two values, the usual labels, take no sort."""
    if isinstance(column, Coded):
        return column
    if len(column):
        low, high = column.min(), column.max()
        is_high = column == high
        if low < high and np.count_nonzero(is_high) + np.count_nonzero(column == low) == len(column):
            return Coded(is_high, np.array([low, high]))
    levels = np.unique(column)
    levels = levels[levels == levels]
    return Coded(np.where(column == column, np.searchsorted(levels, column), -1), levels)


def missing(column: Column) -> np.ndarray:
    if isinstance(column, Coded):
        return column.codes < 0
    return column != column if column.ndim == 1 else (column != column).any(1)


def merged_totals(a: dict[Any, float], b: dict[Any, float]) -> dict[Any, float]:
    """Add `b` into `a`. A declared order of levels survives where both share it; otherwise they sort."""
    try:
        levels = list(a or b) if not a or not b or list(a) == list(b) else sorted(a.keys() | b.keys())
    except TypeError as error:
        raise ValueError(
            f"Values such as {listed(b, 2)} do not go with earlier ones such as {listed(a, 2)}."
        ) from error
    return {level: a.get(level, 0) + b.get(level, 0) for level in levels}
