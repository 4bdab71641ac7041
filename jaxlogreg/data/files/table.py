"""The one file reader: CSV, TSV, whitespace tables and Parquet, gzipped or not."""

import csv
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import numpy as np

from ...runtime.errors import listed
from ..columns import Coded, Column, missing
from . import cells
from .delimited import ParquetScan, Scan, TextScan
from .libsvm import is_libsvm

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class ReadOptions:
    separator: str | None = None
    header: bool | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    missing: Sequence[str] = ()
    categories: Collection[str] = ()
    ignore_case: bool = False

    def __post_init__(self) -> None:
        if self.separator is not None and len(self.separator) != 1:
            raise ValueError(
                f"The separator must be one character, or a space for any whitespace; got {self.separator!r}."
            )
        if self.decimal not in (None, ".", ","):
            raise ValueError(f'The decimal mark must be "." or ","; got {self.decimal!r}.')
        if isinstance(self.missing, str) or isinstance(self.categories, str):
            raise ValueError("missing and categories must be lists, even of one item.")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever goes wrong with a file becomes one line that starts with its name."""
    try:
        yield
    except UnicodeError as error:
        raise ValueError(
            f"{path}: this is not text in the expected encoding. Save it as UTF-8 CSV, "
            "or name its encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from error
    except (ValueError, LookupError, EOFError, csv.Error, zlib.error, duckdb.Error) as error:
        lines = [line for line in str(error).splitlines() if line.strip()]
        raise ValueError(
            f"{path}: {' '.join(lines[: 3 if isinstance(error, duckdb.Error) else None])[:500]}"
        ) from error


def file_format(path: Path, options: ReadOptions) -> str:
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a file. A pipe cannot be read twice: save it first.")
    with path.open("rb") as file, reading(path):
        start = file.read(4)
        if start == b"PK\x03\x04":
            raise ValueError("this is a zip file or a spreadsheet. Unpack it, or save the sheet as CSV.")
        return "parquet" if start == b"PAR1" else "libsvm" if is_libsvm(path, options.encoding) else "text"


class TableFile:
    """A table's `names`, and its columns whole or in chunks. The first chunk settles which hold numbers."""

    def __init__(self, path: str | Path, options: ReadOptions, keep_empty: bool = False) -> None:
        self._keep_empty = keep_empty
        self.path, self._options, self._missing = Path(path), options, [*cells.MISSING, *options.missing]
        kind = file_format(self.path, options)
        with reading(self.path):
            if kind == "libsvm":
                raise ValueError("this is a LIBSVM file, which has no named columns. In Python, use read_xy.")
            whole_path, self.notes = self.path.resolve(), []
            self._scan: Scan = (
                ParquetScan(whole_path)
                if kind == "parquet"
                else TextScan(whole_path, options, self._missing, keep_empty)
            )
        self.names = [name for name in self._scan.names if name is not None]
        self.has_header = not isinstance(self._scan, TextScan) or self._scan.layout.has_header
        if isinstance(self._scan, TextScan):
            if self._scan.layout.title_lines:
                self.notes.append(f"Skipped {self._scan.layout.title_lines} title line(s) above the table.")
            if not self.has_header:
                self.notes.append(
                    f"No header: the columns are called {self.names[0]} to {self.names[-1]}. Or pass --header."
                )
        self.check_has(options.categories)
        self.numeric: dict[str, bool] = {}
        self.keep_as_text(options.categories)
        self._missing_numbers = [float(word) for word in options.missing if cells.is_plain_number(word)]
        self.labels: set[str] = set()  # columns in which spellings of one label are merged
        self.spellings: dict[str, dict[str, str]] = {}

    def check_has(self, names: Collection[str]) -> None:
        if absent := [name for name in names if name not in self.names]:
            raise ValueError(f"{self.path} has no column {listed(absent)}; it has {listed(self.names, 30)}.")

    def keep_as_text(self, names: Collection[str]) -> None:
        self.numeric |= dict.fromkeys(names, False)
        self._scan.read_as_text(names)

    def chunks(self, names: Sequence[str], whole: bool = False) -> Iterator[dict[str, Column]]:
        self.check_has(names)
        places, done = [self._scan.names.index(name) for name in names], 0
        with reading(self.path):
            try:
                for columns, other in self._scan.chunks(places, whole):
                    frame = self._frame(dict(zip(names, columns)), other, done)
                    done += len(other)
                    yield frame
            except duckdb.Error:
                if not isinstance(self._scan, TextScan) or self._scan.tidied:
                    raise
                self._scan.tidy()  # names the line if the fault is the file's
                skip = done
                for frame in self.chunks(names, whole):
                    size = len(frame[names[0]])
                    if skip < size:
                        yield {name: column[skip:] for name, column in frame.items()}
                    skip = max(0, skip - size)

    def read(self, names: Sequence[str]) -> dict[str, Column]:
        for frame in list(self.chunks(names, whole=True)):
            return frame
        raise ValueError(f"{self.path}: there are no rows.")

    def _frame(self, frame: dict[str, Column], other: np.ndarray, first_row: int) -> dict[str, Column]:
        frame = {name: self._trimmed(column) for name, column in frame.items()}
        if isinstance(self._scan, TextScan) and not (self._scan.tidied or self._keep_empty):
            void = ~other
            for column in frame.values():
                void = void & missing(column) if void.any() else void
            if void.any():  # DuckDB reads an empty row, which is to be skipped, and a row of NA alike
                raise duckdb.InvalidInputException("a row has no values")
        return {name: self._interpreted(name, column, first_row) for name, column in frame.items()}

    def _trimmed(self, column: Column) -> Column:
        absent = set(self._missing)
        return (
            cells.respelled(column, lambda word: None if word.strip() in absent else cells.cleaned(word))
            if isinstance(column, Coded)
            else column
        )

    def _interpreted(self, name: str, column: Column, first_row: int) -> Column:
        if isinstance(column, Coded):
            words = len(column.levels)
            if name not in self.labels and self.numeric.get(name) is not False:
                column = cells.with_booleans_as_digits(column)
            column = cells.interpreted(
                column, name, getattr(self._scan, "decimal", None), self.numeric.get(name), first_row
            )
            if words:
                self.numeric[name] = not isinstance(column, Coded)
        if not isinstance(column, Coded):
            if self._missing_numbers:
                column = np.where(np.isin(column, self._missing_numbers), np.nan, column)
            return cells.with_whole_numbers(column)
        if name in self._options.categories or not (name in self.labels or self._options.ignore_case):
            return column
        key, known = cells.label_key, self.spellings.setdefault(name, {})
        for code in np.argsort(-np.bincount(column.codes + 1, minlength=len(column.levels) + 1)[1:], kind="stable"):
            known.setdefault(key(column.levels[code]), column.levels[code])  # the commonest spelling wins
        merged = cells.respelled(column, lambda word: known[key(word)])
        order = np.array(sorted(merged.levels, key=key), object)  # so that "no" comes before "Yes"
        return Coded(merged.recoded(order), order)


def as_pandas(column: Column) -> Any:
    import pandas

    return (
        pandas.Categorical.from_codes(column.codes.astype(np.int32), column.levels)
        if isinstance(column, Coded)
        else column
    )


def read_table(path: str | Path, **options: Any) -> "pandas.DataFrame":
    """Every column of a CSV, TSV, whitespace or Parquet file, with text as categories and gaps as NaN.

    The options settle what a file leaves ambiguous: `separator`, `header`, `decimal`, `encoding`,
    `missing` (more words that mean missing), `categories` (columns to read as text) and `ignore_case`.
    """
    import pandas

    file = TableFile(path, ReadOptions(**options))
    return pandas.DataFrame({name: as_pandas(column) for name, column in file.read(file.names).items()}, copy=False)
