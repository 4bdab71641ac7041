"""Saving a model, and opening one of any format so far. docs/saved-models.md describes the file."""

from collections.abc import Callable
from pathlib import Path

from ..inference.fitted import Fitted
from ..runtime.atomic import replacing
from . import format1
from .archive import Archive, write_archive
from .record import Record, parts_of, record_of

FORMAT, VERSION = "jaxlogreg model", 2
MIGRATIONS: dict[int, Callable[[Record], Record]] = {1: format1.to_format_2}  # from each version to the next


def write(model: Fitted, path: str | Path) -> None:
    document = {"format": FORMAT, "version": VERSION, "model": record_of(model)}
    with replacing(path) as file:
        write_archive(file, document)


def read(path: str | Path) -> Fitted:
    with Path(path).open("rb") as file:
        try:
            archive = Archive(file)
            version = archive.document["version"]
            if archive.document["format"] != FORMAT or not isinstance(version, int) or version < 1:
                raise ValueError("it is some other format")
            if version <= VERSION:
                record = archive.restored(archive.document["model"])
                for older in range(version, VERSION):
                    record = MIGRATIONS[older](record)
                return parts_of(record)
        except Exception as error:  # a damaged file can fail anywhere
            raise ValueError(
                f"{path} is not a jaxlogreg model, or is cut short or damaged ({error}). Copy or save it again."
            ) from error
    raise ValueError(f"{path} has format version {version}, and this release reads up to {VERSION}. Upgrade jaxlogreg.")
