"""Saved models: a zip of one JSON document and NumPy arrays. docs/saved-models.md describes the format."""

import json
import math
import zipfile
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from ..data.encoding import Dummies, Positional, check_width
from ..inference.statistics import Statistics
from ..runtime.atomic import replacing
from .model import Model

FORMAT, VERSION, DOCUMENT = "jaxlogreg model", 1, "model.json"


def save(model: Model, path: str | Path) -> None:
    kind = {"Positional": "array", "Dummies": "frame", "FormulaEncoding": "formula"}[type(model.encoding).__name__]
    model.encoding.check_storable()
    content = _fields(model) | {
        "encoding": {"kind": kind, **_fields(model.encoding)},
        "statistics": _fields(model.statistics),
    }
    arrays: list[np.ndarray] = []
    document = json.dumps({"format": FORMAT, "version": VERSION, "model": _plain(content, arrays)}, indent=1)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DOCUMENT), document)
        for index, array in enumerate(arrays):
            with archive.open(f"{index}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load(path: str | Path) -> Model:
    """Open a model that `Model.save` wrote. Nothing in the file is ever run."""
    with Path(path).open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
                raise ValueError("it is compressed")  # which could hide any size
            document = json.loads(archive.read(DOCUMENT))
            if document["format"] != FORMAT or document["version"] < 1:
                raise ValueError("it is some other format")
            if document["version"] <= VERSION:
                return _model(_restored(document["model"], archive))
        except Exception as error:  # a damaged file can fail anywhere
            raise ValueError(
                f"{path} is not a jaxlogreg model, or is cut short or damaged ({error}). Copy or save it again."
            ) from error
    raise ValueError(
        f"{path} has format version {document['version']}, and this release reads up to {VERSION}. Upgrade jaxlogreg."
    )


def _fields(instance: Any) -> dict[str, Any]:
    return {each.name: getattr(instance, each.name) for each in fields(instance) if each.name != "context"}


def _plain(value: Any, arrays: list[np.ndarray]) -> Any:
    """As strict JSON. What JSON lacks becomes an object with a single key that starts with $."""
    match value:
        case np.ndarray() if value.dtype.kind == "O":
            return {"$objects": _plain(value.tolist(), arrays)}
        case np.ndarray():
            arrays.append(value)
            return {"$array": len(arrays) - 1}
        case np.generic():
            return _plain(value.item(), arrays)
        case float() if not math.isfinite(value):
            return {"$float": str(value)}
        case None | str() | int() | float():
            return value
        case list():
            return [_plain(each, arrays) for each in value]
        case dict() if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _plain(each, arrays) for key, each in value.items()}
        case dict():
            return {"$pairs": _plain([list(pair) for pair in value.items()], arrays)}
    raise ValueError(
        f"Only text, numbers and booleans can be saved as labels or levels, not {value!r}. Convert them to text."
    )


def _restored(value: Any, archive: zipfile.ZipFile) -> Any:
    match value:
        case {"$array": int(index)}:
            with archive.open(f"{index}.npy") as member:
                return np.lib.format.read_array(member, allow_pickle=False)
        case {"$objects": list(items)}:
            return np.fromiter(_restored(items, archive), object)
        case {"$float": str(text)}:
            return float(text)
        case {"$pairs": list(pairs)}:
            return dict(_restored(pairs, archive))
        case dict():
            return {key: _restored(each, archive) for key, each in value.items()}
        case list():
            return [_restored(each, archive) for each in value]
    return value


def _model(content: dict[str, Any]) -> Model:
    kind = content["encoding"].pop("kind")
    encoding_type: Any
    if kind == "formula":
        from ..data.formulas.formula import FormulaEncoding

        encoding_type = FormulaEncoding
        content["encoding"]["context"] = {}
    else:
        encoding_type = {"array": Positional, "frame": Dummies}[kind]
    encoding = encoding_type(**content["encoding"])
    encoding.check_storable()
    check_width(getattr(encoding, "estimated_width", 0))
    content |= {"encoding": encoding, "statistics": Statistics(**content["statistics"])}
    model = Model(**content)
    leading = () if len(model.classes) == 2 else (len(model.classes),)
    shapes = (model.coef.shape, np.shape(model.intercept), model.statistics.free.shape)
    if shapes != ((*leading, encoding.width), leading, (encoding.width + 1,)) or model.coef.dtype.kind != "f":
        raise ValueError("its parts do not fit together")
    return model
