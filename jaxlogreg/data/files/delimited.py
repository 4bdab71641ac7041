"""Text and Parquet tables, read by DuckDB. No name or value from a file is ever part of a query."""

import csv
import glob
import gzip
import itertools
import re
import tempfile
import weakref
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import duckdb
import numpy as np

from ..columns import Coded
from .cells import decimal_mark
from .layout import Layout, find_layout

HEAD_ROWS = 200
SAMPLE_ROWS = 20_000
FEWEST_ROWS = 2048
CHUNK_VALUES = 2**22
NUMERIC_TYPES = re.compile(r"BOOLEAN|U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL.*")


def connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    return connection.execute("SET enable_progress_bar = false")


def memory_limit() -> float:
    """Bytes that this machine, or its container, can spare."""
    size, unit = connect().sql("SELECT current_setting('memory_limit')").fetchall()[0][0].split()
    return float(size) * 1024 ** ("BKMGTP".index(unit[0].upper()))


def opener(path: Path) -> Any:
    return gzip.open if path.suffix.lower() == ".gz" else open


def open_text(path: Path, encoding: str) -> IO[str]:
    return opener(path)(path, "rt", encoding="utf-8-sig" if encoding == "utf-8" else encoding)


class Scan:
    """A table whose columns DuckDB knows as c0, c1, ...: each either DOUBLE or text."""

    names: list[str | None]
    _numeric: list[bool]
    _source: str
    _arguments: dict[str, Any]

    def __init__(self) -> None:
        self._connection = connect()
        self._as_text: set[str] = set()

    def _types(self) -> dict[str, str]:
        described = self._connection.execute(f"DESCRIBE FROM {self._source}", self._bound()).fetchall()
        return {name: kind for name, kind, *_ in described}

    def _bound(self) -> dict[str, Any]:
        return self._arguments

    def read_as_text(self, names: Collection[str]) -> None:
        self._as_text |= set(names)

    @property
    def is_number(self) -> list[bool]:
        return [each and name not in self._as_text for each, name in zip(self._numeric, self.names)]

    def chunks(self, places: list[int], whole: bool) -> Iterator[tuple[list[Any], np.ndarray]]:
        """These columns, as numbers or `Coded` text, and whether each row has a value in any other column."""
        is_number = self.is_number
        selected = [
            f"coalesce(c{n}::DOUBLE, 'nan')" if is_number[n] else f"coalesce(c{n}::VARCHAR, '')" for n in places
        ]
        others = [f"c{place} IS NOT NULL" for place in sorted(set(range(len(self.names))) - set(places))]
        selected.append(f"({' OR '.join(others or ['false'])})::UTINYINT")
        relation = self._connection.sql(f"SELECT {', '.join(selected)} FROM {self._source}", params=self._bound())
        batches = relation.to_arrow_reader(max(FEWEST_ROWS, CHUNK_VALUES // (len(places) + 1) // (8 if whole else 1)))
        while True:
            columns = [_Collected() for _ in range(len(places) + 1)]
            for batch in itertools.islice(_checked(batches), None if whole else 1):
                for column, values in zip(columns, batch.columns):
                    column.add(values)
            if not columns[-1].stored:
                return
            yield [column.result() for column in columns[:-1]], columns[-1].result() > 0


def _checked(batches: Any) -> Iterator[Any]:
    try:
        yield from iter(batches.read_next_batch, None)
    except OSError as error:  # how DuckDB's errors come out through Arrow
        raise duckdb.InvalidInputException(str(error)) from error


class _Collected:
    """One column's batches, end to end. A bytearray grows in place, so each batch's memory serves the next."""

    def __init__(self) -> None:
        self.stored, self._dtype = bytearray(), np.dtype(np.int32)
        self._levels: dict[str, int] = {}

    def add(self, values: Any) -> None:
        if "string" in str(values.type):
            coded = values.dictionary_encode()
            places = [self._levels.setdefault(word, len(self._levels)) for word in coded.dictionary.to_pylist()]
            array = np.array(places, np.int32)[np.from_dlpack(coded.indices)]
        else:
            array = np.from_dlpack(values)
        self._dtype = array.dtype
        self.stored += array.data

    def result(self) -> Any:
        array = np.frombuffer(self.stored, self._dtype)
        return Coded(array, np.array(list(self._levels), object)) if self._levels else array


class ParquetScan(Scan):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._source, self._arguments = (
            "read_parquet($path, hive_partitioning = false)",
            {"path": glob.escape(str(path))},
        )
        types = self._types()
        self.names, self._numeric = list(types), [bool(NUMERIC_TYPES.fullmatch(kind)) for kind in types.values()]
        self._source += f" AS t({', '.join(f'c{place}' for place in range(len(self.names)))})"


class TextScan(Scan):
    def __init__(self, path: Path, options: Any, missing: list[str], keep_empty: bool) -> None:
        """`options` are `files.ReadOptions`. With `keep_empty`, a row of empty cells is still a row."""
        super().__init__()
        self._path, self._options, self._missing = path, options, missing
        self._keep_empty = keep_empty
        self._separator = options.separator or self._sniffed_separator()
        rows = list(itertools.islice((row for row in self._rows() if any(row[1])), HEAD_ROWS))
        if not rows:
            raise ValueError("there are no rows.")
        with open_text(path, options.encoding) as file:
            self.layout: Layout = find_layout(rows, options.header, set(missing), quoted=file.read(1) == '"')
        self.names, self.tidied = self.layout.names, False
        cells = [cell for _, row in rows[len(rows) // 2 :] for cell in row]
        if not options.separator and sum(bool(re.fullmatch(r"[-\d]+[;\t].*", cell)) for cell in cells) >= len(rows) / 2:
            raise ValueError(
                "both commas and semicolons or tabs could separate the columns. Say which with --separator."
            )
        data = [cell for line, row in rows if line > self.layout.first_line for cell in row]
        self.decimal = options.decimal or decimal_mark(data, self._separator)
        try:
            if self._separator == " " or options.encoding != "utf-8" or path.suffix == ".GZ":
                self.tidy()
            else:
                self._prepare(path, self._separator, self.layout.first_line, SAMPLE_ROWS)
        except duckdb.Error:
            self.tidy()

    @cached_property
    def _folder(self) -> Path:
        folder = tempfile.TemporaryDirectory(prefix="jaxlogreg-")
        weakref.finalize(self, folder.cleanup)
        return Path(folder.name)

    def _sniffed_separator(self) -> str:
        """DuckDB's choice, from the first lines; whitespace where it finds a single column."""
        with open_text(self._path, self._options.encoding) as file:
            lines = list(itertools.islice((line for line in file if line.strip()), HEAD_ROWS))
        head = self._folder / "head.csv"
        query = "SELECT Delimiter, len(Columns) FROM sniff_csv($1, quote = '\"', comment = '', ignore_errors = $2)"
        for first, lenient in ((0, False), (min(len(lines) // 3, 10), True)):  # then without a title, and ragged rows
            head.write_text("".join(lines[first:]), encoding="utf-8")
            with suppress(duckdb.InvalidInputException):
                separator, columns = self._connection.execute(query, [glob.escape(str(head)), lenient]).fetchall()[0]
                if columns > 1:
                    return separator
        return " "

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        with open_text(self._path, self._options.encoding) as file:
            lines = (line.replace("\t", " ").strip() for line in file) if self._separator == " " else file
            reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
            yield from ((reader.line_num, [cell.strip() for cell in row]) for row in reader)

    def tidy(self) -> None:
        """Rewrite as plain CSV what DuckDB cannot take: runs of spaces, another encoding, stray blank lines."""
        copy, width = self._folder / "tidy.csv", len(self.names)
        with copy.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter=";")
            for line, cells in self._rows():
                is_row = any(cells) or (self._keep_empty and (len(cells) > 1 or width == 1))
                if line > self.layout.first_line and is_row:
                    if any(cells) and (any(cells[width:]) or any(self.names[len(cells) :])):
                        raise ValueError(
                            f"line {line:,} has {len(cells)} cells, but the table has {width}. Correct or delete it."
                        )
                    writer.writerow((cells + [""] * width)[:width])
        self.tidied = True
        self._prepare(copy, ";", 0, -1)

    def _prepare(self, path: Path, separator: str, skip: int, sample: int) -> None:
        self._arguments = {
            "path": glob.escape(str(path)),
            "separator": separator,
            "skip": skip,
            "missing": self._missing,
        }
        dialect = (
            "read_csv($path, delim = $separator, skip = $skip, nullstr = $missing, decimal_separator = $point, "
            "quote = '\"', escape = '\"', comment = '', header = false, hive_partitioning = false, "
        )
        self._source = dialect + f"sample_size = {sample}, auto_type_candidates = ['DOUBLE', 'VARCHAR'])"

        self._arguments["point"] = "." if separator == "," else self.decimal or "."
        found = [kind == "DOUBLE" for kind in self._types().values()]
        if len(found) != len(self.names):
            raise duckdb.InvalidInputException("its rows differ in length")
        self._numeric = [each and self._arguments["point"] == (self.decimal or ".") for each in found]
        self._source = dialect + "auto_detect = false, columns = $columns)"

    def _bound(self) -> dict[str, Any]:
        if "$columns" not in self._source:
            return self._arguments
        types = {f"c{place}": "DOUBLE" if each else "VARCHAR" for place, each in enumerate(self.is_number)}
        return self._arguments | {"columns": types}
