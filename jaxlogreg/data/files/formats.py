"""Which format a file has, and how its faults are reported."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from itertools import islice
from pathlib import Path
from typing import TextIO

import pyarrow as pa

MOST_PROBLEMS = 20  # listed in one message
SMALL_BYTES = 2**26  # a file that surely fits in memory
PACKED_GROWTH = 5  # of a compressed file's size when it is unpacked
MEMORY_GROWTH = 10  # from a file's size to the peak of reading and fitting it
CONTAINER_MEMORY = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")

_LIBSVM_ROW = re.compile(r"[-+\d.eE]+\s+(qid:\d+\s+)?\d+:[-+\d.eE]+(\s|$)")
_OTHER_FORMATS = {
    "an Excel or OpenDocument spreadsheet": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "a Stata file": (".dta",),
    "an SPSS file": (".sav", ".zsav", ".por"),
    "a SAS file": (".sas7bdat", ".xpt"),
    "an R data file": (".rds", ".rda", ".rdata"),
    "a Weka ARFF file": (".arff",),
    "a JSON file": (".json", ".jsonl", ".ndjson"),
    "an Arrow or Feather file": (".arrow", ".feather", ".ipc"),
    "a NumPy, MATLAB, HDF5 or pickle file": (".npy", ".npz", ".mat", ".h5", ".hdf5", ".pkl", ".pickle"),
    "an SQLite or DuckDB database": (".db", ".sqlite", ".sqlite3", ".duckdb"),
}
_ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".tgz", ".bz2", ".xz", ".zst")


class Format(Enum):
    TEXT = auto()
    PARQUET = auto()
    LIBSVM = auto()


def report(problems: list[str]) -> None:
    """Raise all of a file's problems at once, so that one round of corrections is enough."""
    if len(problems) == 1:
        raise ValueError(problems[0])
    if problems:
        numbered = [f"({number}) {problem}" for number, problem in enumerate(problems[:MOST_PROBLEMS], 1)]
        rest = [f"And {len(problems) - MOST_PROBLEMS:,} more."] if len(problems) > MOST_PROBLEMS else []
        raise ValueError(" ".join([f"{len(problems):,} problems.", *numbered, *rest]))


@contextmanager
def naming(path: Path, encoding: str | None = None) -> Iterator[None]:
    """Whatever goes wrong with a file becomes one line that starts with its name."""
    try:
        yield
    except UnicodeError as error:
        advice = (
            f"{encoding}, the --encoding given now or when the model was fitted. Name its own, as in --encoding utf-8"
            if encoding
            else "UTF-8. Save it as UTF-8 CSV, or name its encoding, as in --encoding cp1252 or --encoding utf-16"
        )
        raise ValueError(f"{path}: this is not text in {advice}.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{path}: this gzip file is damaged or cut short ({error}). Copy it again.") from error
    except (ValueError, LookupError, pa.ArrowNotImplementedError) as error:
        raise ValueError(f"{path}: {error}") from error


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def open_text(path: Path, encoding: str | None) -> TextIO:
    """Every kind of line end reads as a line feed, and a byte-order mark is dropped."""
    name = "utf-8-sig" if encoding is None or encoding.lower() in ("utf-8", "utf8") else encoding
    return gzip.open(path, "rt", encoding=name) if _is_gzip(path) else path.open(encoding=name)


def file_format(path: Path, encoding: str | None) -> Format:
    if str(path) == "-" or (path.exists() and not path.is_file()):
        raise ValueError(f"{path} is not a file. A pipe cannot be read twice: save it first.")
    with path.open("rb") as file, naming(path, encoding):
        start = file.read(4)
        if start == b"PAR1":
            return Format.PARQUET
        suffix = (path.with_suffix("") if _is_gzip(path) else path).suffix.lower()
        if suffix in _ARCHIVES:
            raise ValueError(f"a {suffix} archive is not read. Unpack it first; only .gz is read as it is.")
        other = next((name for name, suffixes in _OTHER_FORMATS.items() if suffix in suffixes), None)
        if other or start == b"PK\x03\x04":
            raise ValueError(
                f"this is {other or 'a zip file or a spreadsheet'}, which is not read. "
                "Save the table as CSV or Parquet, or load it with pandas and fit the frame."
            )
        with open_text(path, encoding) as text:
            lines = [line.partition("#")[0].strip() for line in islice(text, 20)]
    only_pairs = all(":" in cell for line in lines for cell in line.split()[1:])
    return Format.LIBSVM if only_pairs and any(map(_LIBSVM_ROW.match, lines)) else Format.TEXT


def is_too_large(path: Path, kind: Format) -> bool:
    """Whether the file may not fit in the memory of this machine, or of its container."""
    size = path.stat().st_size * (PACKED_GROWTH if kind is Format.PARQUET or _is_gzip(path) else 1)
    if size <= SMALL_BYTES:
        return False
    import psutil

    memory = psutil.virtual_memory().total
    for limit in map(Path, CONTAINER_MEMORY):
        with suppress(OSError, ValueError):  # no such file, or "max"
            memory = min(memory, int(limit.read_text()))
    return MEMORY_GROWTH * size > memory
