"""Where users' frames and columns arrive: pandas, polars and Arrow through narwhals; NumPy, lists and dicts."""

import datetime
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ..runtime.checks import EXTENSION_DTYPE, as_numbers, check_same_index, is_sparse
from ..runtime.errors import listed
from .columns import UNNAMED_INDEX, Coded, Column, Kind, as_values, level_array

if TYPE_CHECKING:
    import narwhals
    import pandas
    from numpy.typing import ArrayLike
    from scipy.sparse import sparray, spmatrix

# What users pass. A library's frame or series is `ArrayLike` too.
Data: TypeAlias = "ArrayLike | sparray | spmatrix | Mapping[str, ArrayLike] | Sequence[Mapping[str, object]]"
ByRow: TypeAlias = "ArrayLike | str | None"  # a value for each row, or a column's name
Groups: TypeAlias = "ArrayLike | str | Sequence[ArrayLike | str] | Mapping[str, ArrayLike] | None"  # one or several

FRAME_LIBRARIES = ("pandas", "polars", "pyarrow")


def _wrapped(value: Any) -> "narwhals.DataFrame[Any] | narwhals.Series[Any] | None":
    """A library's frame or series in narwhals' terms. A program that passes only arrays never imports it."""
    if isinstance(value, np.ndarray | list | dict | str | Coded | None) or sys.modules.keys().isdisjoint(
        FRAME_LIBRARIES
    ):
        return None
    import narwhals

    if narwhals.dependencies.is_pandas_dataframe(value):
        _check_unique(value.columns)
    elif _is_a(value, "pandas", "Index") or _is_a(value, "pandas.api.extensions", "ExtensionArray"):
        value = sys.modules["pandas"].Series(value)
    elif _is_a(value, "pyarrow", "RecordBatch"):
        value = sys.modules["pyarrow"].table(value)
    elif _is_a(value, "pyarrow", "Array"):
        value = sys.modules["pyarrow"].chunked_array([value])
    wrapped = narwhals.from_native(value, allow_series=True, pass_through=True)
    if isinstance(wrapped, narwhals.LazyFrame):
        raise ValueError("A lazy frame has no rows yet. Collect it first, or pass its batches to fit_stream.")
    if isinstance(wrapped, narwhals.DataFrame):
        return _as_meant(wrapped)
    return wrapped if isinstance(wrapped, narwhals.Series) else None


def _as_meant(frame: "narwhals.DataFrame[Any]") -> "narwhals.DataFrame[Any]":
    """Without a pandas index among its columns, and with no order of levels that the writer did not declare."""
    import narwhals

    if frame.implementation.is_pandas():
        return frame
    if frame.implementation.is_pyarrow():
        from .arrow import has_accidental_order, index_names, is_text

        schema = frame.to_native().schema
        index = index_names(schema)
        words = [each.name for each in schema if has_accidental_order(each, schema) and is_text(each.type.value_type)]
        frame = frame.with_columns(frame[name].cast(narwhals.String) for name in words) if words else frame
    else:
        index = list(filter(UNNAMED_INDEX.fullmatch, frame.columns))
    return frame.drop(index) if index else frame


def _is_a(value: object, module: str, name: str) -> bool:
    """`isinstance`, without importing a library that the user has not."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _check_unique(names: Iterable[object]) -> None:
    if repeated := [name for name, count in Counter(map(str, names)).items() if count > 1]:
        raise ValueError(f"More than one column is named {listed(repeated)}. Rename or drop the extra ones.")


def is_frame(value: Any) -> bool:
    if isinstance(value, np.ndarray) or is_sparse(value):  # SciPy's DOK matrix is a dict too
        return False
    return isinstance(value, Mapping) or hasattr(_wrapped(value), "columns")


def column_names(frame: Any) -> list[str]:
    return list(by_name(frame)) if isinstance(frame, Mapping) else list(map(str, _as_frame(frame).columns))


def by_name(frame: Any) -> dict[str, Any]:
    """A frame's columns, not yet converted."""
    if isinstance(frame, Mapping):
        _check_unique(frame)
        return {str(name): values for name, values in frame.items()}
    return {str(series.name): series for series in _as_frame(frame).iter_columns()}


def _as_frame(frame: Any) -> "narwhals.DataFrame[Any]":
    wrapped: Any = _wrapped(frame)
    if not hasattr(wrapped, "columns"):
        raise ValueError(f"Expected a pandas, polars or Arrow table, or a dict of columns; got {type(frame).__name__}.")
    return wrapped


def float_frame_as_array(frame: Any) -> np.ndarray | None:
    """A pandas frame of one float type as the array that it already is, if no value is missing."""
    if not _is_a(frame, "pandas", "DataFrame") or set(map(str, set(frame.dtypes))) not in ({"float64"}, {"float32"}):
        return None
    x = frame.to_numpy()
    return None if np.isnan(x.min(initial=0)) else x


def check_same_order(given: Mapping[str, Any]) -> None:
    """`check_same_index`, also for series that narwhals has wrapped."""
    check_same_index(
        {name: each.to_native() if _is_a(each, "narwhals", "Series") else each for name, each in given.items()}
    )


def as_column(values: Any, name: str) -> Column:
    """Numbers and booleans stay what they are; text, categories and dates are coded. `name` is for messages."""
    if isinstance(values, Coded):
        return values
    wrapped: Any = _wrapped(values)
    if wrapped is None:
        return _from_sequence(values, name)
    if not hasattr(wrapped, "columns"):
        return _from_series(wrapped, name)
    if len(wrapped.columns) == 1:
        return _from_series(wrapped.get_column(wrapped.columns[0]), name)
    return _from_sequence(wrapped.to_numpy(), name)


def _from_series(series: "narwhals.Series[Any]", name: str) -> Column:
    import narwhals

    native = series.to_native()
    if series.implementation.is_pandas():  # whose levels and objects may be of types that Arrow lacks
        if native.dtype == "category":
            kind = Kind.ORDERED if native.cat.ordered else Kind.CATEGORY
            return Coded(native.array.codes, level_array(native.cat.categories), kind)
        if native.dtype == object:
            codes, distinct = sys.modules["pandas"].factorize(native)
            return _from_objects(Coded(codes, np.asarray(distinct, object)), name)
        if isinstance(native.dtype, np.dtype) and native.dtype.kind in "biuf":
            return native.to_numpy()
        if series.dtype == narwhals.Unknown:
            return _from_sequence(series.to_numpy(), name)
    if series.implementation.is_polars() and series.dtype == narwhals.Categorical:
        # Unlike an Enum's, the order of its levels is an accident of what the process has seen.
        text = _from_series(series.cast(narwhals.String), name)
        return Coded(text.codes, text.levels) if isinstance(text, Coded) else text
    return checked_from_arrow(series.to_arrow(), name)


def checked_from_arrow(array: Any, name: str) -> Column:
    from .arrow import from_arrow

    column = from_arrow(array)
    if column is None:
        raise _wrong_type(name, str(array.type))
    return column


def _wrong_type(name: str, found: str) -> ValueError:
    return ValueError(
        f"{name} must be one column of numbers, text or categories, not {found}. "
        "Convert it (a duration to a number of days, say), or leave it out."
    )


def _from_sequence(values: Any, name: str) -> Column:
    if _is_a(values, "numpy.ma", "MaskedArray"):
        values = np.ma.filled(values.astype(object), np.nan)
    array = np.asarray(values)
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        array = np.asarray(values, object)  # NumPy would turn a NaN among words into "nan"
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.dtype.kind in "biuf" or array.dtype.isbuiltin == EXTENSION_DTYPE:
        return as_numbers(array, name)
    if array.ndim == 0:
        raise ValueError(f"{name} must be a column, not the single value {values!r:.40}. Put it in a list.")
    if array.ndim == 1 and array.dtype.kind == "M":
        return _from_dates(array.astype("datetime64[us]"), name)
    if array.ndim != 1 or array.dtype.kind not in "OUST":
        raise _wrong_type(name, f"{array.dtype} of shape {array.shape}")
    first_seen: dict[Any, int] = {}
    try:
        codes = np.array([first_seen.setdefault(value, len(first_seen)) for value in array.tolist()], np.int32)
    except TypeError as error:
        raise ValueError(f"{name} must hold single numbers or words ({error}).") from error
    return _from_objects(Coded(codes, np.fromiter(first_seen, object)), name)


def _from_dates(dates: np.ndarray, name: str) -> Column:
    import pyarrow

    return checked_from_arrow(pyarrow.array(dates, from_pandas=True), name)


def _from_objects(column: Coded, name: str) -> Column:
    """Sort the levels, drop the missing ones, and give numbers, booleans and dates their own type."""
    present = [level for level in column.levels if not _is_missing(level)]
    try:
        text = column.with_levels(sorted(present))
    except TypeError as error:
        examples = {type(level): level for level in present}.values()
        raise ValueError(f"{name} mixes kinds of value, such as {listed(examples)}. Convert it to one.") from error
    if text.levels.dtype == bool and text.codes.min() < 0:
        return Coded(text.recoded([False, True]), np.array([False, True]), Kind.BOOLEAN)
    if text.holds_numbers:
        return as_values(text)
    if isinstance(present[0], datetime.date):
        return _from_dates(text.looked_up(text.levels, None), name)
    if _is_a(present[0], "pandas", "Period"):
        return Coded(text.codes, np.array(list(map(str, text.levels)), object), Kind.DATE)
    return Coded(text.codes, text.levels, Kind.TEXT)


def _is_missing(value: object) -> bool:
    """None, and what does not equal itself: NaN, NaT and pandas' NA, which has no truth value."""
    return value is None or str(value == value) != "True"


def as_pandas(column: Column, plain_text: bool = False) -> "pandas.Series":
    """A column as pandas would hold it. With `plain_text`, unordered levels are not made a categorical."""
    import pandas

    if not isinstance(column, Coded):
        return pandas.Series(column, copy=not column.flags.writeable)
    if column.kind is Kind.BOOLEAN:
        return pandas.Series(pandas.array(as_values(column), "boolean"))
    if column.kind is Kind.DATE:
        return pandas.to_datetime(pandas.Series(column.looked_up(column.levels, None)), format="ISO8601")
    ordered = column.kind is Kind.ORDERED
    if plain_text and not ordered:
        return pandas.Series(column.looked_up(column.levels, np.nan))
    return pandas.Series(pandas.Categorical.from_codes(column.codes.astype(np.int32), column.levels, ordered))
