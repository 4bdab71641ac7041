"""Where users' frames and columns arrive: pandas; polars and Arrow through narwhals; NumPy, lists and dicts.

pandas is read directly, since wrapping a small frame takes longer than answering a question about it.
"""

import datetime
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..runtime.checks import EXTENSION_DTYPE, as_numbers, check_same_index, is_sparse
from ..runtime.errors import listed
from .columns import UNNAMED_INDEX, Coded, Column, Kind, as_values, level_array

if TYPE_CHECKING:
    import narwhals
    import pandas
    import pyarrow
    from numpy.typing import ArrayLike
    from scipy.sparse import sparray, spmatrix

# What users pass. A library's frame or series is `ArrayLike` too.
type Data = ArrayLike | sparray | spmatrix | Mapping[str, object] | Sequence[Mapping[str, object]]
type ByRow = ArrayLike | Coded | str | None  # a value for each row, or a column's name
type Groups = ArrayLike | str | Sequence[ArrayLike | str] | Mapping[str, ArrayLike] | None  # one or several

FRAME_LIBRARIES = ("polars", "pyarrow", "modin", "cudf")


def _wrapped(value: object) -> "narwhals.DataFrame[Any] | narwhals.Series[Any] | None":
    """A frame or series of a library other than pandas. A program that passes none never imports narwhals."""
    if isinstance(value, np.ndarray | list | dict | str | Coded | None) or sys.modules.keys().isdisjoint(
        FRAME_LIBRARIES
    ):
        return None
    import narwhals

    if _is_a(value, "pyarrow", "RecordBatch"):
        value = sys.modules["pyarrow"].table(value)
    elif _is_a(value, "pyarrow", "Array"):
        value = sys.modules["pyarrow"].chunked_array([value])
    wrapped = narwhals.from_native(value, allow_series=True, pass_through=True)
    if isinstance(wrapped, narwhals.LazyFrame):
        raise ValueError("A lazy frame has no rows yet. Collect it first, or pass its batches to fit_stream.")
    return wrapped if isinstance(wrapped, narwhals.DataFrame | narwhals.Series) else None


def _as_meant(frame: "narwhals.DataFrame[Any]") -> "narwhals.DataFrame[Any]":
    """Without a pandas index among its columns, and with no order of levels that the writer did not declare."""
    import narwhals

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


def _is_pandas_column(value: object) -> bool:
    kinds = ("pandas", "Series"), ("pandas", "Index"), ("pandas.api.extensions", "ExtensionArray")
    return any(_is_a(value, *kind) for kind in kinds)


def is_frame(value: object) -> bool:
    if isinstance(value, np.ndarray) or is_sparse(value):  # SciPy's DOK matrix is a dict too
        return False
    if isinstance(value, Mapping) or _is_a(value, "pandas", "DataFrame"):
        return True
    return not _is_pandas_column(value) and hasattr(_wrapped(value), "columns")


class ByName(Mapping[str, Any]):
    """A frame's columns as its library holds them. Each is taken out only when it is asked for."""

    def __init__(self, frame: Any) -> None:
        self._is_pandas = _is_a(frame, "pandas", "DataFrame")
        if self._is_pandas:
            keys = frame.columns.tolist()
        elif isinstance(frame, Mapping):
            keys = list(frame)
        elif is_frame(frame):
            frame = _as_meant(_wrapped(frame))  # type: ignore[arg-type]
            keys = frame.columns
        else:
            found = type(frame).__name__
            raise ValueError(f"Expected a pandas, polars or Arrow table, or a dict of columns; got {found}.")
        self._frame, self._keys = frame, keys
        self._places = {str(key): place for place, key in enumerate(keys)}
        if len(self._places) < len(keys):
            repeated = [name for name, count in Counter(map(str, keys)).items() if count > 1]
            raise ValueError(f"More than one column is named {listed(repeated)}. Rename or drop the extra ones.")

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __getitem__(self, name: str) -> Any:
        place = self._places[name]
        return self._frame.iloc[:, place] if self._is_pandas else self._frame[self._keys[place]]

    def column(self, name: str, called: str | None = None) -> Column:
        """`called` is for messages."""
        called = called or f"Column {name!r}"
        # pandas has no public way to a column's values that does not build a Series, which takes 25 times as long.
        if self._is_pandas and hasattr(self._frame, "_get_column_array"):
            return _from_pandas(self._frame._get_column_array(self._places[name]), called)
        return as_column(self[name], called)

    def columns(self, names: Collection[str]) -> dict[str, Column]:
        return {name: self.column(name) for name in names}

    def to_numpy(self) -> np.ndarray:
        """Of a library's frame."""
        return self._frame.to_numpy()

    def check_same_index(self, names: Collection[str]) -> None:
        """Only in a dict can they differ."""
        if isinstance(self._frame, Mapping):
            check_same_index({name: self[name] for name in names})

    def row_count(self, names: Collection[str]) -> int:
        """In a dict, that of the longest of these columns, or of all if it has none of them."""
        if not isinstance(self._frame, Mapping):
            return len(self._frame)
        columns = [self[name] for name in names if name in self] or self.values()
        sized = (each for each in columns if hasattr(each, "__len__") and getattr(each, "ndim", None) != 0)
        return max(map(len, sized), default=1)


def by_name(frame: object) -> ByName:
    return frame if isinstance(frame, ByName) else ByName(frame)


def column_names(frame: object) -> list[str]:
    return list(by_name(frame))


def float_frame_as_array(frame: Any) -> np.ndarray | None:
    """A pandas frame of one float type as the array that it already is, if no value is missing."""
    if not _is_a(frame, "pandas", "DataFrame") or set(map(str, set(frame.dtypes))) not in ({"float64"}, {"float32"}):
        return None
    x = frame.to_numpy()
    return None if np.isnan(x.min(initial=0)) else x


def as_column(values: Any, name: str) -> Column:
    """Numbers and booleans stay what they are; text, categories and dates are coded. `name` is for messages."""
    if isinstance(values, Coded):
        return values
    if isinstance(values, np.ndarray | list):
        return _from_sequence(values, name)
    if _is_pandas_column(values):
        return _from_pandas(sys.modules["pandas"].Series(values, copy=False).array, name)
    if is_frame(values) and not isinstance(values, Mapping):
        if len(given := by_name(values)) == 1:
            return given.column(next(iter(given)), name)
        return _from_sequence(given.to_numpy(), name)
    series: Any = _wrapped(values)
    return _from_sequence(values, name) if series is None else _from_series(series, name)


def _from_pandas(array: Any, name: str) -> Column:
    """From the array behind a column. Its levels and objects may be of types that Arrow lacks."""
    if isinstance(array, np.ndarray) and array.dtype.kind in "biuf":
        numbers = array.view()
        numbers.flags.writeable = False  # it is the user's
        return numbers
    pandas = sys.modules["pandas"]
    if isinstance(array, pandas.Categorical):
        kind = Kind.ORDERED if array.ordered else Kind.CATEGORY
        return Coded(array.codes, level_array(array.categories.tolist()), kind)
    if isinstance(array, pandas.arrays.NumpyExtensionArray) and not isinstance(array.dtype, pandas.StringDtype):
        return _from_pandas(np.asarray(array), name)
    if isinstance(array, np.ndarray) and array.dtype == object:
        codes, distinct = pandas.factorize(array)
        return _from_objects(Coded(codes, distinct), name)
    is_for_arrow = hasattr(array, "__arrow_array__") or array.dtype.kind in "mM"
    if not is_for_arrow or isinstance(array.dtype, pandas.PeriodDtype | pandas.IntervalDtype):
        return _from_sequence(np.asarray(array), name)
    import pyarrow

    return _from_arrow(pyarrow.array(array, from_pandas=True), name)


def _from_series(series: "narwhals.Series[Any]", name: str) -> Column:
    import narwhals

    if series.implementation.is_polars() and series.dtype == narwhals.Categorical:
        # Unlike an Enum's, the order of its levels is an accident of what the process has seen.
        text = _from_series(series.cast(narwhals.String), name)
        return Coded(text.codes, text.levels) if isinstance(text, Coded) else text
    return _from_arrow(series.to_arrow(), name)


def _from_arrow(array: "pyarrow.Array | pyarrow.ChunkedArray", name: str) -> Column:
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

    return _from_arrow(pyarrow.array(dates, from_pandas=True), name)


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
        is_utc = column.zone is not None or any(str(each).endswith("Z") for each in column.levels)
        dates = pandas.to_datetime(pandas.Series(column.looked_up(column.levels, None)), format="ISO8601", utc=is_utc)
        return dates if column.zone is None else dates.dt.tz_convert(column.zone)
    ordered = column.kind is Kind.ORDERED
    if plain_text and not ordered:
        return pandas.Series(column.looked_up(column.levels, np.nan))
    return pandas.Series(pandas.Categorical.from_codes(column.codes.astype(np.int32), column.levels, ordered))
