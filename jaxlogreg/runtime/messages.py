"""Plain data as bytes, for another process. It is JSON, so reading a message can never run code.

None, booleans, numbers, text and lists are JSON's own. A tuple, a dict (whose keys need not be text) or an
array is an object with one member, named for its type.
"""

import json
from base64 import b64decode, b64encode
from typing import Any

import numpy as np

SCALARS = frozenset({type(None), bool, int, float, str})
NUMBER_KINDS = "biuf"


def encode(value: object) -> bytes:
    """Raises ValueError for anything but plain data."""
    return json.dumps(_to_json(value), separators=(",", ":")).encode()


def decode(message: bytes) -> Any:
    try:
        return json.loads(message, object_hook=_from_json)
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(
            f"Another process sent a message that is not plain data ({error}). Run the same version everywhere."
        ) from error


def _to_json(value: Any) -> object:
    # Exact types, since a subclass such as an enum would arrive as something else.
    if type(value) in SCALARS:
        return value
    if type(value) is list:
        all_scalars = SCALARS.issuperset(map(type, value))  # spares a call for each of millions of clusters
        return value if all_scalars else [_to_json(each) for each in value]
    if type(value) is tuple:
        return {"tuple": _to_json(list(value))}
    if type(value) is dict:
        return {"dict": [_to_json(list(value)), _to_json(list(value.values()))]}
    if type(value) is np.ndarray and value.dtype.kind in NUMBER_KINDS:
        return {"array": [value.dtype.str, value.shape, b64encode(value.tobytes()).decode()]}
    if isinstance(value, np.generic) and type(value.item()) in SCALARS and value.dtype.kind in NUMBER_KINDS + "U":
        return value.item()
    raise ValueError(
        f"{value!r:.60} is of type {type(value).__name__}, which processes cannot exchange. "
        "With distributed=True, convert labels, levels and clusters to numbers, booleans or text."
    )


def _from_json(tagged: dict[str, Any]) -> object:
    ((tag, content),) = tagged.items()
    if tag == "tuple":
        return tuple(content)
    if tag == "dict":
        keys, values = content
        return dict(zip(keys, values, strict=True))
    if tag == "array":
        dtype, shape, data = content
        if np.dtype(dtype).kind not in NUMBER_KINDS:
            raise ValueError(f"an array of {dtype!r:.40}")
        return np.frombuffer(b64decode(data), dtype).reshape(shape).copy()
    raise ValueError(f"a value of type {tag!r:.40}")
