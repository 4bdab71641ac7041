"""The container of a saved model: an uncompressed zip of one JSON document and the NumPy arrays that it names."""

import json
import math
import zipfile
from typing import Any, BinaryIO

import numpy as np

from ..runtime.limits import MOST_COEFFICIENTS

DOCUMENT = "model.json"


def write_archive(file: BinaryIO, document: dict[str, object]) -> None:
    arrays: list[np.ndarray] = []
    text = json.dumps(_as_json(document, arrays), indent=1)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DOCUMENT), text)
        for index, array in enumerate(arrays):
            with archive.open(f"{index}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def _as_json(value: object, arrays: list[np.ndarray]) -> object:
    """What strict JSON lacks becomes an object with a single key that starts with $."""
    match value:
        case np.ndarray() if value.dtype.kind == "O":
            return {"$objects": _as_json(value.tolist(), arrays)}
        case np.ndarray():
            arrays.append(value)
            return {"$array": len(arrays) - 1}
        case np.generic():
            return _as_json(value.item(), arrays)
        case float() if not math.isfinite(value):
            return {"$float": str(value)}
        case None | str() | int() | float():
            return value
        case list():
            return [_as_json(each, arrays) for each in value]
        case dict() if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _as_json(each, arrays) for key, each in value.items()}
        case dict():
            return {"$pairs": _as_json([list(pair) for pair in value.items()], arrays)}
    raise TypeError(f"{value!r} cannot be saved")


class Archive:
    """Whatever it reads takes memory in proportion to the file's size."""

    def __init__(self, file: BinaryIO) -> None:
        self._zip = zipfile.ZipFile(file)
        members = self._zip.infolist()
        if any(member.compress_type != zipfile.ZIP_STORED for member in members):
            raise ValueError("it is compressed")  # which could hide any size
        if sum(member.file_size for member in members) > file.seek(0, 2):
            raise ValueError("its parts overlap")
        self.document = json.loads(self._zip.read(DOCUMENT))
        self._unread = set(self._zip.namelist())

    def restored(self, value: Any) -> Any:
        """A part of the document, with its arrays."""
        match value:
            case {"$array": int(index)}:
                return self._array(f"{index}.npy")
            case {"$objects": list(items)}:
                return np.fromiter(self.restored(items), object)
            case {"$float": str(text)}:
                return float(text)
            case {"$pairs": list(pairs)}:
                return dict(self.restored(pairs))
            case dict():
                return {key: self.restored(each) for key, each in value.items()}
            case list():
                return [self.restored(each) for each in value]
        return value

    def _array(self, name: str) -> np.ndarray:
        if name not in self._unread:
            raise ValueError(f"{name} is absent, or is named twice")
        self._unread.remove(name)
        with self._zip.open(name) as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
        if array.dtype.kind not in "biuf" or max(array.shape, default=0) > MOST_COEFFICIENTS:
            raise ValueError(f"{name} is not an array of numbers of a possible size")
        return array
