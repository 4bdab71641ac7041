"""Between Arrow's arrays and our columns.

Arrow's own `to_numpy` and `array` import pandas, which takes longer than reading and fitting a small file.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .columns import MISSING, UNNAMED_INDEX, Coded, Column, Kind, level_array


def text_array(texts: list[bytes]) -> pa.Array:
    """UTF-8 texts as an Arrow array."""
    ends = np.cumsum([0, *map(len, texts)], dtype=np.int64)
    return pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(ends), pa.py_buffer(b"".join(texts)))


def text_bytes(array: pa.Array) -> bytes:
    """The texts of an array that is no slice of another, end to end."""
    return bytes(array.buffers()[2] or b"")


def trimmed(array: pa.Array) -> pa.Array:
    """Without padding. Seeing that there is none takes a tenth of the time of removing it."""
    signed = np.frombuffer(array.buffers()[2] or b"", np.int8)  # so that whatever is not ASCII is below zero
    return array if signed.min(initial=127) > ord(" ") else pc.utf8_trim_whitespace(array)


def number_array(values: np.ndarray, present: np.ndarray) -> pa.Array:
    """An Arrow array that is null where `present` is false."""
    buffers = [np.packbits(present, bitorder="little"), np.ascontiguousarray(values)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), list(map(pa.py_buffer, buffers)))


def mask_array(mask: np.ndarray) -> pa.Array:
    return pa.Array.from_buffers(pa.bool_(), len(mask), [None, pa.py_buffer(np.packbits(mask, bitorder="little"))])


def as_numpy(array: pa.Array, gap: float = np.nan) -> np.ndarray:
    """An array of numbers or booleans, with `gap` for each null."""
    if not array.null_count:
        is_boolean = pa.types.is_boolean(array.type)
        return np.from_dlpack(array.cast(pa.uint8())).view(bool) if is_boolean else np.from_dlpack(array)
    present = as_numpy(array.drop_null())
    values = np.full(len(array), gap, np.result_type(present, gap))
    values[as_numpy(array.is_valid())] = present
    return values


def is_text(data_type: pa.DataType) -> bool:
    return pa.types.is_string(data_type) or pa.types.is_large_string(data_type) or pa.types.is_string_view(data_type)


def index_names(schema: pa.Schema) -> list[str]:
    """The columns that hold a pandas index, and so are not data."""
    stored = (schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in schema.names if name in stored or UNNAMED_INDEX.fullmatch(name)]


def has_accidental_order(field: pa.Field, schema: pa.Schema) -> bool:
    """A dictionary lists its values as they first appear, unless it is ordered, an Enum, or pandas' or R's factor."""
    if not pa.types.is_dictionary(field.type) or field.type.ordered:
        return False
    is_enum = any(key.startswith(b"_PL_ENUM") for key in field.metadata or ())
    return not is_enum and {b"pandas", b"r"}.isdisjoint(schema.metadata or ())


def from_arrow(values: pa.Array | pa.ChunkedArray) -> Column | None:
    """Numbers, booleans, dates, text or categories as a column; None for any other type."""
    array = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    data_type = array.type
    if pa.types.is_dictionary(data_type):
        kind = Kind.ORDERED if data_type.ordered else Kind.CATEGORY
        return Coded(_codes(array), level_array(array.dictionary.to_pylist()), kind)
    if is_text(data_type):
        return coded_text(array)
    if pa.types.is_date(data_type) or pa.types.is_timestamp(data_type):
        return _sorted_levels(array, Kind.DATE)
    if pa.types.is_boolean(data_type) and array.null_count:
        return Coded(as_numpy(array.cast(pa.int8()), MISSING), np.array([False, True]), Kind.BOOLEAN)
    if pa.types.is_decimal(data_type) or pa.types.is_null(data_type):
        return as_numpy(array.cast(pa.string()).cast(pa.float64()))  # through text, 0.1 is the float 0.1
    if pa.types.is_integer(data_type) or pa.types.is_floating(data_type) or pa.types.is_boolean(data_type):
        return as_numpy(array)
    return None


def coded_text(array: pa.Array) -> Coded:
    return _sorted_levels(array.cast(pa.large_string()), Kind.TEXT)


def _codes(dictionary_array: pa.DictionaryArray) -> np.ndarray:
    return as_numpy(dictionary_array.indices.cast(pa.int32()), MISSING)


def _sorted_levels(array: pa.Array, kind: Kind) -> Coded:
    encoded = array.dictionary_encode()
    order = pc.sort_indices(encoded.dictionary)
    levels = encoded.dictionary.take(order)
    ranks = np.append(np.argsort(as_numpy(order)), MISSING).astype(np.int32)
    words = _iso_text(levels) if kind is Kind.DATE else levels.to_pylist()
    return Coded(ranks[_codes(encoded)], np.array(words, object), kind, getattr(array.type, "tz", None))


def _iso_text(dates: pa.Array) -> list[str]:
    """As short as each allows: a midnight is a plain date. Times with a zone are in UTC."""
    if pa.types.is_date(dates.type):
        dates = dates.cast(pa.timestamp("s"))
    instants = as_numpy(dates.cast(pa.int64())).view(f"datetime64[{dates.type.unit}]")
    return np.datetime_as_string(instants, "auto", "naive" if dates.type.tz is None else "UTC").tolist()
